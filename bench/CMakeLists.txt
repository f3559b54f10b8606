add_executable(bench_bandwidth bandwidth.cpp)
target_compile_options(bench_bandwidth PRIVATE -O2 -march=native)
target_link_libraries(bench_bandwidth PRIVATE octavo_base)

add_executable(bench_cache cache.cpp)
target_link_libraries(bench_cache PRIVATE octavo::octavo fmt::fmt)

add_executable(bench_decode decode.cpp)
target_link_libraries(bench_decode PRIVATE octavo::octavo nlohmann_json::nlohmann_json)

add_executable(bench_commit commit.cpp)
target_link_libraries(bench_commit PRIVATE octavo_cache)

add_executable(bench_grammar grammar.cpp)
target_link_libraries(bench_grammar PRIVATE octavo::octavo octavo_sampling)

add_executable(bench_interfaces interfaces.cpp)
target_link_libraries(bench_interfaces PRIVATE octavo_c)
