# All that needs OpenVINO is in this library, which the program opens when it is asked for that backend.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(octavo_openvino_objects OBJECT ${sources})
set_target_properties(octavo_openvino_objects PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(octavo_openvino_objects PUBLIC octavo_openvino openvino::runtime)

add_library(octavo_openvino_module MODULE)
set_target_properties(octavo_openvino_module PROPERTIES
  OUTPUT_NAME octavo_openvino
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON)
target_link_libraries(octavo_openvino_module PRIVATE octavo_openvino_objects)
target_link_options(octavo_openvino_module PRIVATE LINKER:--exclude-libs,ALL)
