# Gives the target octavo::octavo. It is static, so its user links its libraries too.
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/octavo-targets.cmake)
