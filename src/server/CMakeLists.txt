file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
octavo_embed(generated/page_files.inc ${page})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(octavo_server STATIC ${sources})
target_include_directories(octavo_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(octavo_server PUBLIC octavo_chat Boost::headers)
# Boost 1.74 would use std::result_of, which libc++ has removed.
target_compile_definitions(octavo_server PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:BOOST_ASIO_HAS_STD_INVOKE_RESULT>)
