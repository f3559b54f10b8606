find_package(GTest REQUIRED)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12) # The engine's tests would be one compilation of minutes.

add_library(octavo_gtest_main STATIC selection/gtest_main.cpp)
target_link_libraries(octavo_gtest_main PUBLIC GTest::gtest)
# GoogleTest's macros take long to optimise, and the tests spend their time in the libraries.
target_compile_options(octavo_gtest_main PUBLIC -O0)
add_executable(sample_suite selection/sample_suite.cpp)
target_link_libraries(sample_suite PRIVATE octavo_gtest_main)

add_custom_target(test_programs) # Builds every program that ctest runs.

# octavo_test(NAME FOLDER [DEPENDENCY...] [ARGUMENTS ARGUMENT...]) makes the program test_NAME from one folder's
# *_test.cpp, for ctest to run with those arguments. It also makes a program from each *_probe.cpp there, through
# which the Python tests reach that layer.
function(octavo_test name folder)
  cmake_parse_arguments(test "" "" ARGUMENTS ${ARGN})
  set(dependencies ${test_UNPARSED_ARGUMENTS})
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(tests)
    add_executable(test_${name} ${tests})
    target_include_directories(test_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(test_${name} PRIVATE octavo_gtest_main ${dependencies})
    add_dependencies(test_programs test_${name})
    add_test(NAME ${name} COMMAND test_${name} ${test_ARGUMENTS})
  endif()
  file(GLOB probes CONFIGURE_DEPENDS ${folder}/*_probe.cpp)
  foreach(probe ${probes})
    get_filename_component(program ${probe} NAME_WE)
    add_executable(${program} ${probe})
    target_include_directories(${program} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${program} PRIVATE GTest::gtest ${dependencies})
  endforeach()
endfunction()

octavo_test(base base octavo_base)
octavo_test(options options octavo_options)
octavo_test(reply text/reply octavo_text)
octavo_test(pictures pictures octavo_picture)
octavo_test(model model octavo_model)
octavo_test(cache cache octavo_cache)
octavo_test(cpu backend/cpu octavo_cpu)
octavo_test(calibration backend/calibration octavo_calibration)
octavo_test(openvino backend/openvino octavo_openvino)
if(OCTAVO_OPENVINO OR WIN32)
  octavo_test(graphs backend/openvino/run octavo_openvino)
  # The sanitizers refuse the RTLD_DEEPBIND that TBB asks for.
  set(with_openvino TBB_ENABLE_SANITIZERS=1)
  if(WIN32)
    set(with_openvino OCTAVO_OPENVINO=${PROJECT_BINARY_DIR}/openvino)
  endif()
  set_tests_properties(graphs PROPERTIES ENVIRONMENT ${with_openvino})
endif()
octavo_test(sampling sampling octavo_sampling)
octavo_test(draft draft octavo_draft)
octavo_test(engine engine octavo_engine ARGUMENTS --gtest_filter=-OpenVino.* --at-least=99)
# allocations_test.cpp counts the calls of these.
if(NOT WIN32)
  target_link_options(test_engine PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=mmap)
endif()
octavo_test(c c octavo_c)
octavo_test(formats formats octavo_engine)

# libFuzzer's targets. Other builds only compile them, so that a change of the code cannot break them unseen.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cpp)
add_custom_target(fuzzers)
foreach(fuzzer ${fuzzers})
  get_filename_component(program ${fuzzer} NAME_WE)
  if(OCTAVO_SANITIZE MATCHES fuzzer)
    add_executable(${program} ${fuzzer})
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${program} OBJECT ${fuzzer})
    target_compile_options(${program} PRIVATE -O0)
  endif()
  target_include_directories(${program} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${program} PRIVATE octavo_model octavo_text octavo_cache octavo_sampling)
  add_dependencies(fuzzers ${program})
endforeach()

if(NOT with_openvino)
  return()
endif()

# The engine's tests run again on OpenVINO. Every runtime there compiles its graphs, so the tests that create
# dozens of runtimes are left to `make test-device`.
set(too_slow Head.Changes*:Head.AFixed*:Head.Random*:*Sixteen*:*NoDrafter*:*Misplaced*)
string(APPEND too_slow :Recurrent.Every*:RecurrentChat.A*:RecurrentChat.States*:Assistant.Changes*)
set(cpu_backend_only *Allocat*:*Killed*:Sparse.*)
if(OCTAVO_SANITIZE OR WIN32)
  set(selection --gtest_filter=OpenVino.*:Sequence.*:Head.Accepted*:Window.Random* --at-least=24)
else()
  set(selection --gtest_filter=-${too_slow}:${cpu_backend_only} --at-least=81)
endif()
add_test(NAME engine_on_openvino COMMAND test_engine ${selection})
set_tests_properties(engine_on_openvino PROPERTIES ENVIRONMENT "OCTAVO_TEST_DEVICE=CPU;${with_openvino}")
