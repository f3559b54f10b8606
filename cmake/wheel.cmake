# When pip builds, no Makefile has run. Missing system packages are installed only for root, and otherwise named.
execute_process(COMMAND ${CMAKE_COMMAND} -E env OCTAVO_NO_SUDO=1 ${PROJECT_SOURCE_DIR}/scripts/install-packages.sh build
  COMMAND_ERROR_IS_FATAL ANY)
if(NOT "$ENV{OPENVINO}" STREQUAL no)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-openvino.sh
    OUTPUT_VARIABLE OCTAVO_OPENVINO OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
set(OCTAVO_PYTHON ${Python_EXECUTABLE})
set(CMAKE_INSTALL_LIBDIR lib)
