file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
octavo_embed(generated/page_files.inc ${page})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(octavo_server STATIC ${sources})
target_include_directories(octavo_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(octavo_server PUBLIC octavo_conversation Boost::headers)
