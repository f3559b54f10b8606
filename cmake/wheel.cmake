# Settings for a build by pip, before which no Makefile has run.

# pip must not change the system, so missing packages are only named.
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-packages.sh --check required
  RESULT_VARIABLE status ERROR_VARIABLE advice ECHO_ERROR_VARIABLE)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${advice}")
endif()
set(OCTAVO_PYTHON ${Python_EXECUTABLE})
set(CMAKE_INSTALL_LIBDIR lib)
