# Makes liboctavo.so, the target octavo::shared, from the objects that the layers have already compiled.
get_property(layers GLOBAL PROPERTY OCTAVO_LAYERS)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)

add_library(octavo_shared SHARED)
add_library(octavo::shared ALIAS octavo_shared)
foreach(layer ${layers})
  target_sources(octavo_shared PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(octavo_shared PRIVATE ${layers}) # Links what the layers depend on.
target_link_options(octavo_shared PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections)
if(NOT OCTAVO_SANITIZE) # Clang leaves a sanitizer's runtime for the program to link.
  target_link_options(octavo_shared PRIVATE LINKER:--no-undefined)
endif()
target_include_directories(octavo_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(octavo_shared INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>) # A C project has none.

set_target_properties(octavo_shared PROPERTIES
  OUTPUT_NAME octavo
  EXPORT_NAME shared
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION}
  # The C++ API's structs may gain fields in any minor version, which changes their layout.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  # It opens liboctavo_openvino.so, which lies beside it in the build folder and in an installation.
  INSTALL_RPATH "$ORIGIN"
  BUILD_WITH_INSTALL_RPATH ON)
