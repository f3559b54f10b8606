# A user's project, as docs/api.md shows it. The tests build it against an installed Octavo.
cmake_minimum_required(VERSION 3.22)
project(users_program LANGUAGES CXX)

option(SHARED "Link the shared library" OFF)

add_executable(program program.cpp)
if(SHARED)
  find_package(octavo REQUIRED COMPONENTS shared)
  target_link_libraries(program PRIVATE octavo::shared)
else()
  find_package(octavo REQUIRED)
  target_link_libraries(program PRIVATE octavo::octavo)
endif()
