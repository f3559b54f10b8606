# Makes liboctavo.so or octavo.dll, the target octavo::shared, from the objects that the layers have already compiled.
get_property(layers GLOBAL PROPERTY OCTAVO_LAYERS)

add_library(octavo_shared SHARED)
add_library(octavo::shared ALIAS octavo_shared)
foreach(layer ${layers})
  target_sources(octavo_shared PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(octavo_shared PRIVATE ${layers}) # Links what the layers depend on.
if(WIN32)
  # Windows compilers do not share a C++ ABI, so the DLL has only the C API.
  set(header ${PROJECT_SOURCE_DIR}/include/octavo/c.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} declarations)
  string(REGEX MATCHALL "octavo_[a-z_]+\\(" functions "${declarations}")
  list(REMOVE_DUPLICATES functions)
  list(JOIN functions "\n" functions)
  string(REPLACE "(" "" functions "${functions}")
  set(exports ${PROJECT_BINARY_DIR}/octavo.def)
  file(CONFIGURE OUTPUT ${exports} CONTENT "LIBRARY octavo.dll\nEXPORTS\n${functions}\n")
  target_sources(octavo_shared PRIVATE ${exports})
  set_target_properties(octavo_shared PROPERTIES PREFIX "")
else()
  set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  target_link_options(octavo_shared PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections)
  if(NOT OCTAVO_SANITIZE) # Clang leaves a sanitizer's runtime for the program to link.
    target_link_options(octavo_shared PRIVATE LINKER:--no-undefined)
  endif()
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
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
