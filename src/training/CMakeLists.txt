# The trainer and the default prompts are embedded in the program, so that it needs no files beside it.
file(GLOB shipped CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/trainer/*.py prompts.json)
octavo_embed(generated/training/shipped_files.inc ${shipped})

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(octavo_training STATIC ${sources})
target_include_directories(octavo_training PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(octavo_training PUBLIC octavo_engine)
