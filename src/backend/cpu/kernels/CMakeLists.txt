# Each instruction set is one source file with its own compiler flags, so these never join a unity build.
add_library(octavo_kernels STATIC portable.cpp)
set_target_properties(octavo_kernels PROPERTIES UNITY_BUILD OFF)
target_include_directories(octavo_kernels PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_compile_options(octavo_kernels PRIVATE -fno-math-errno)
if(NOT OCTAVO_UNOPTIMISED)
  target_compile_options(octavo_kernels PRIVATE -O2)
endif()

function(octavo_instruction_set file)
  target_sources(octavo_kernels PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # On Windows GCC spills wide vectors with aligned moves, to a stack that it does not align (its bug 54412).
    list(APPEND avx2 -Xassembler -muse-unaligned-vector-move)
  endif()
  # GCC 12 warns about the undefined vectors inside its own AVX-512 header.
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -Wno-uninitialized
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  octavo_instruction_set(avx2.cpp ${avx2})
  octavo_instruction_set(avx2_vnni.cpp ${avx2} -mavxvnni)
  octavo_instruction_set(avx512.cpp ${avx512})
  octavo_instruction_set(avx512_vnni.cpp ${avx512} -mavx512vnni)
  octavo_instruction_set(amx.cpp ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's scheduling before it allocates registers hoists so many loads that the sums spill.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  octavo_instruction_set(neon.cpp ${neon} -march=armv8.2-a+dotprod)
  octavo_instruction_set(neon_i8mm.cpp ${neon} -march=armv8.2-a+dotprod+i8mm)
endif()
