# octavo_sources(VARIABLE FOLDER) lists the files at any depth of a folder, without those for other systems.
function(octavo_sources variable folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    ${folder}/*.cpp ${folder}/*.h ${folder}/*.rc)
  foreach(system posix linux macos windows)
    if(NOT system IN_LIST OCTAVO_SYSTEM_FOLDERS)
      list(FILTER sources EXCLUDE REGEX "(^|/)${system}/")
    endif()
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# octavo_layer(NAME FOLDER [RECURSIVE] [DEPENDENCY...]) makes the static library octavo_NAME from one folder's
# files. With RECURSIVE it also takes those of the subfolders.
function(octavo_layer name folder)
  cmake_parse_arguments(layer RECURSIVE "" "" ${ARGN})
  if(layer_RECURSIVE)
    octavo_sources(sources ${folder})
  else()
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  endif()
  add_library(octavo_${name} STATIC ${sources})
  set_target_properties(octavo_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(octavo_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(octavo_${name} PUBLIC ${layer_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND PROPERTY OCTAVO_LAYERS octavo_${name})
endfunction()

# octavo_embed(OUTPUT FILE...) writes each file's name and text as C++ pairs, for a source to include.
function(octavo_embed output)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(entries "")
  foreach(path ${ARGN})
    get_filename_component(name ${path} NAME)
    file(READ ${path} text)
    string(APPEND entries "{\"${name}\", R\"octavo(${text})octavo\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
endfunction()
