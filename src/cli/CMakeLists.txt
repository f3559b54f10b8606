find_package(CLI11 REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(octavo_cli ${sources})
set_target_properties(octavo_cli PROPERTIES OUTPUT_NAME octavo RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(octavo_cli PRIVATE OCTAVO_VERSION="${PROJECT_VERSION}")
target_link_libraries(octavo_cli PRIVATE octavo_engine octavo_training CLI11::CLI11 PkgConfig::libedit)
