# This folder also builds by itself, against an installed Octavo.
cmake_minimum_required(VERSION 3.22)
project(octavo_examples LANGUAGES C CXX)

if(NOT TARGET octavo::octavo)
  find_package(octavo REQUIRED)
endif()

foreach(example answer branch tools)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE octavo::octavo)
endforeach()

add_executable(chat chat.c)
target_link_libraries(chat PRIVATE octavo::shared)
