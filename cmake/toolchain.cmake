# Flags and tools that every target shares.

# A contracted multiply-add rounds differently from a separate one, and the compiler would choose
# differently in each tile shape. Kernels ask for every FMA by name instead.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # false alarms inside std::string
endif()
if(OCTAVO_WERROR)
  add_compile_options(-Werror)
endif()

# The kernels set their own level. Elsewhere -O3 only lengthens the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(OCTAVO_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -D_GLIBCXX_ASSERTIONS") # the tests run for less time than -O1 would compile
  if(OCTAVO_SANITIZE MATCHES fuzzer)
    string(REPLACE -O0 -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  endif()
  add_compile_options(-fsanitize=${OCTAVO_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${OCTAVO_SANITIZE})
endif()

# Most of a file's time goes on the standard library's and JSON's templates, so a target's files are compiled
# together. Names in their unnamed namespaces must therefore differ.
option(CMAKE_UNITY_BUILD "Compile each target's files together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
