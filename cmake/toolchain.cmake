# Flags and tools that every target shares.

# A fused multiply-add rounds differently from a multiplication and an addition. If the compiler chose where to
# fuse, the bits would differ between the kernels' tile shapes. The kernels call FMA intrinsics instead.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)
add_compile_options(-fsigned-char) # On ARM Linux it would be unsigned, and text would sort in another order.
if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00)
  set(OCTAVO_SYSTEM_FOLDERS windows)
elseif(APPLE)
  set(OCTAVO_SYSTEM_FOLDERS posix macos)
else()
  set(OCTAVO_SYSTEM_FOLDERS posix linux)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # It raises false alarms inside std::string.
  if(MINGW)
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-include${PROJECT_SOURCE_DIR}/src/base/os/windows/utf8_paths.h>)
  endif()
endif()
if(OCTAVO_WERROR)
  add_compile_options(-Werror)
endif()

# -O3 would only lengthen the build. A file that gains from it asks for it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(OCTAVO_SANITIZE)
  # -O1 would add more time to the build than it takes off the tests. Only the fuzzers run long enough for it.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -D_GLIBCXX_ASSERTIONS")
  if(OCTAVO_SANITIZE MATCHES fuzzer)
    string(REPLACE -O0 -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  endif()
  add_compile_options(-fsanitize=${OCTAVO_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${OCTAVO_SANITIZE})
endif()

# These builds only check the code. They compile even the kernels unoptimised, and link with mold, which is faster.
if(OCTAVO_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Debug)
  set(OCTAVO_UNOPTIMISED ON)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold OCTAVO_HAS_MOLD)
  if(OCTAVO_HAS_MOLD AND NOT OCTAVO_SANITIZE MATCHES fuzzer)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

# Most of the time to compile a file goes on the templates of the standard library and of JSON, so a target's
# files are compiled together. Names in their unnamed namespaces must therefore differ.
option(CMAKE_UNITY_BUILD "Compile each target's files together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 64 CACHE STRING "How many files are compiled together")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
