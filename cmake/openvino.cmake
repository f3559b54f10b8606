# OpenVINO is opened at run time. OCTAVO_OPENVINO_FOLDERS lists where to look for its libraries, relative to the
# program or the library that holds Octavo.
if(SKBUILD)
  set(OCTAVO_OPENVINO_FOLDERS ../openvino/libs ../../openvino/libs) # From the extension and from the command.
else()
  set(OCTAVO_OPENVINO_FOLDERS openvino .)
endif()
if(OCTAVO_CROSS STREQUAL windows)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-openvino.sh windows
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(CREATE_LINK ${folder} ${PROJECT_BINARY_DIR}/openvino SYMBOLIC)
endif()
if(OCTAVO_OPENVINO)
  unset(OpenVINO_DIR CACHE) # Otherwise CMake keeps the folder of an earlier configuration.
  find_package(OpenVINO REQUIRED COMPONENTS Runtime PATHS ${OCTAVO_OPENVINO} NO_DEFAULT_PATH)
  get_target_property(library openvino::runtime LOCATION)
  cmake_path(GET library PARENT_PATH folder)
  list(APPEND OCTAVO_OPENVINO_FOLDERS ${folder})
endif()
