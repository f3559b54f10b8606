# Gives the target octavo::octavo. It is static, so its user links its libraries too.
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
if(NOT TARGET octavo::xgrammar)
  add_library(octavo::xgrammar STATIC IMPORTED)
  set_target_properties(octavo::xgrammar PROPERTIES IMPORTED_LOCATION ${CMAKE_CURRENT_LIST_DIR}/libxgrammar.a)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/octavo-targets.cmake)
