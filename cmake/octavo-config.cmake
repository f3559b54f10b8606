# find_package(octavo) gives the targets octavo::octavo, which is static, and octavo::shared.
# With COMPONENTS shared it gives only the latter, and needs no development files of Octavo's dependencies.
foreach(component ${octavo_FIND_COMPONENTS})
  if(NOT component STREQUAL "shared")
    set(octavo_FOUND FALSE)
    set(octavo_NOT_FOUND_MESSAGE "Octavo has no component '${component}'; its only component is 'shared'.")
    return()
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/octavo-shared-targets.cmake)
if(octavo_FIND_COMPONENTS)
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
if(NOT TARGET octavo::xgrammar)
  add_library(octavo::xgrammar STATIC IMPORTED)
  set_target_properties(octavo::xgrammar PROPERTIES IMPORTED_LOCATION ${CMAKE_CURRENT_LIST_DIR}/libxgrammar.a)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/octavo-targets.cmake)
