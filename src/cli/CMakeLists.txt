find_package(CLI11 REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(octavo_cli ${sources})
set_target_properties(octavo_cli PROPERTIES OUTPUT_NAME octavo RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The program finds liboctavo_openvino.so on this path. The build and the installation share it, because CMake
# would pad a separate build path with empty entries, which the loader takes for the working directory.
set_target_properties(octavo_cli PROPERTIES
  INSTALL_RPATH "$ORIGIN;$ORIGIN/../${CMAKE_INSTALL_LIBDIR}" BUILD_WITH_INSTALL_RPATH ON)
target_compile_definitions(octavo_cli PRIVATE OCTAVO_VERSION="${PROJECT_VERSION}")
target_link_libraries(octavo_cli PRIVATE octavo_engine octavo_server octavo_training CLI11::CLI11 PkgConfig::libedit)
