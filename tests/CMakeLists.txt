find_package(GTest REQUIRED)

# octavo_test(NAME FOLDER [DEPENDENCY...]) makes the program test_NAME from one folder's *_test.cpp, and the
# program NAME from each of its NAME_probe.cpp, through which the Python tests reach that layer.
function(octavo_test name folder)
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(tests)
    add_executable(test_${name} ${tests})
    target_include_directories(test_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(test_${name} PRIVATE GTest::gtest_main ${ARGN})
    add_test(NAME ${name} COMMAND test_${name} --gtest_filter=-OpenVino.*)
  endif()
  file(GLOB probes CONFIGURE_DEPENDS ${folder}/*_probe.cpp)
  foreach(probe ${probes})
    get_filename_component(program ${probe} NAME_WE)
    add_executable(${program} ${probe})
    target_include_directories(${program} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${program} PRIVATE GTest::gtest ${ARGN})
  endforeach()
endfunction()

octavo_test(base base octavo_base)
octavo_test(options options octavo_options)
octavo_test(reply text/reply octavo_reply)
octavo_test(model model octavo_model)
octavo_test(cache cache octavo_cache)
octavo_test(cpu backend/cpu octavo_cpu)
octavo_test(openvino backend/openvino octavo_openvino)
if(OCTAVO_OPENVINO)
  octavo_test(graphs backend/openvino/module octavo_openvino_objects)
endif()
octavo_test(sampling sampling octavo_sampling)
octavo_test(draft draft octavo_draft)
octavo_test(engine engine octavo_engine)
# allocations_test.cpp counts the calls of these.
target_link_options(test_engine PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=mmap)
octavo_test(formats formats octavo_engine)

# libFuzzer's targets. Other builds only compile them, so that they stay in step with the code.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cpp)
add_custom_target(fuzzers)
foreach(fuzzer ${fuzzers})
  get_filename_component(program ${fuzzer} NAME_WE)
  if(OCTAVO_SANITIZE MATCHES fuzzer)
    add_executable(${program} ${fuzzer})
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${program} OBJECT ${fuzzer})
  endif()
  target_include_directories(${program} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${program} PRIVATE octavo_model octavo_chat octavo_cache octavo_reply)
  add_dependencies(fuzzers ${program})
endforeach()

# The engine's tests again, on OpenVINO. Each of their runtimes compiles its graphs, so those that make dozens
# are left to `make test-device`. The others that it leaves out hold for the CPU backend alone.
set(too_slow Head.Changes*:Head.AFixed*:Head.Random*:*Sixteen*:*NoDrafter*:*Misplaced*)
if(OCTAVO_SANITIZE)
  set(filter OpenVino.*:Sequence.*:Head.Accepted*)
else()
  set(filter -${too_slow}:*Allocat*:*Killed*:Sparse.*:Window.*)
endif()
add_test(NAME engine_on_openvino COMMAND test_engine --gtest_filter=${filter})
# The sanitizers' dlopen does not search the program's own path, and refuses the RTLD_DEEPBIND that TBB asks for.
set_tests_properties(engine_on_openvino PROPERTIES
  ENVIRONMENT "OCTAVO_TEST_DEVICE=CPU;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR};TBB_ENABLE_SANITIZERS=1")
