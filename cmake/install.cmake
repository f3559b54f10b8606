# Installs the program, the public headers, the shared library and the layers' static libraries,
# for find_package(octavo) and pkg-config.
include(CMakePackageConfigHelpers)

get_property(layers GLOBAL PROPERTY OCTAVO_LAYERS)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/octavo)

install(TARGETS octavo_cli)
# The unit names the program's path, which is known only once the prefix is.
install(CODE "set(bin_folder \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH bin_folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  cmake_path(ABSOLUTE_PATH bin_folder)
  set(program \"\${bin_folder}/octavo\")
  configure_file(\"${PROJECT_SOURCE_DIR}/packaging/octavo.service\" \"${PROJECT_BINARY_DIR}/octavo.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/octavo.service DESTINATION ${CMAKE_INSTALL_DATADIR}/systemd/user)
install(TARGETS octavo octavo_kernels ${layers} EXPORT octavo-targets)
install(TARGETS octavo_shared EXPORT octavo-shared-targets)
install(FILES ${xgrammar_folder}/lib/libxgrammar.a DESTINATION ${package_folder})
install(DIRECTORY include/octavo TYPE INCLUDE)
install(EXPORT octavo-targets NAMESPACE octavo:: DESTINATION ${package_folder})
install(EXPORT octavo-shared-targets NAMESPACE octavo:: DESTINATION ${package_folder})
# pkg-config finds the prefix from the file's own place, so an installation can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE includes_from_libraries)
configure_file(packaging/octavo.pc octavo.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/octavo.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
write_basic_package_version_file(octavo-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/octavo-config.cmake cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/octavo-config-version.cmake
  DESTINATION ${package_folder})
