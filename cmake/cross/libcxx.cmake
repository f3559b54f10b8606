# Builds for this machine with Clang and libc++, which are the tools of macOS.
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_CXX_FLAGS_INIT "-stdlib=libc++ -DFMT_HEADER_ONLY") # The system's fmt was built with libstdc++.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static-libstdc++) # Debian has this libc++ only as a static library.
set(OCTAVO_CROSS libcxx)
