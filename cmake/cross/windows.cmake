# Builds for 64-bit Windows with MinGW-w64. Everything is linked statically. The tests run under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
cmake_path(SET CMAKE_CROSSCOMPILING_EMULATOR NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../scripts/wine.sh)
set(OCTAVO_CROSS windows)
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

set(ENV{PKG_CONFIG_LIBDIR} ${OCTAVO_LIBRARIES}/usr/lib/pkgconfig)
set(PKG_CONFIG_ARGN --static)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${OCTAVO_LIBRARIES}/usr/include)
# With ipa-ra, GCC keeps values in the registers that its own copy of an inline function leaves alone. On Windows
# the linker may choose another file's copy, which does not.
set(CMAKE_CXX_FLAGS_INIT "-fno-ipa-ra -Wa,-mbig-obj -DCURL_STATICLIB -DPCRE2_STATIC -DUTF8PROC_STATIC -DZIP_STATIC")
set(CMAKE_CXX_STANDARD_LIBRARIES "-lz -lws2_32 -lmswsock -lcrypt32 -lbcrypt -ladvapi32 -luser32 -lgdi32" CACHE STRING "")
# The stack is as large as Linux's, for which the limits on nesting are set. Threads get the same.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -Wl,--stack,0x800000")
set(CMAKE_SHARED_LINKER_FLAGS_INIT -static)
