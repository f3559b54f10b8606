# Builds for 64-bit ARM Linux. The tests run under qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(OCTAVO_CROSS aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

set(CMAKE_SYSROOT ${OCTAVO_LIBRARIES})
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
# A program names the loader and the libraries in that folder, so that qemu runs it with no further flag.
set(OCTAVO_LIBRARY_PATH ${CMAKE_SYSROOT}/lib/aarch64-linux-gnu:${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--dynamic-linker=${CMAKE_SYSROOT}/lib/ld-linux-aarch64.so.1")
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT
  " -Wl,--disable-new-dtags,-rpath,${OCTAVO_LIBRARY_PATH},-rpath-link,${OCTAVO_LIBRARY_PATH}")
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
