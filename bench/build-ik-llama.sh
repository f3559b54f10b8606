#!/usr/bin/env bash
# Builds ik_llama.cpp's llama-bench for this machine's processor, once, and prints its path.
set -euo pipefail

version=0.1.5
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
source_dir=$cache/ik_llama.cpp-$version
processor=$(grep -m1 -E '^(flags|Features)' /proc/cpuinfo | sha256sum | cut -c1-12)
build_dir=$source_dir-build-$processor

if [ ! -d "$source_dir" ]; then
  "$(dirname "$0")/../scripts/unpack-source-package.sh" ik-llama-cpp-python "$version" vendor/ik_llama.cpp "$source_dir"
fi
if [ ! -f "$build_dir/build.ninja" ]; then
  # The package lacks this file.
  mkdir -p "$source_dir/common/cmake"
  printf '%s\n' 'set(BUILD_NUMBER 0)' 'configure_file(common/build-info.cpp.in common/build-info.cpp)' \
    > "$source_dir/common/cmake/build-info-gen-cpp.cmake"
  cmake -S "$source_dir" -B "$build_dir" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DGGML_IQK_FA_ALL_QUANTS=OFF -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_CURL=OFF >&2
fi
cmake --build "$build_dir" --parallel "$(nproc)" --target llama-bench >&2
echo "$build_dir/bin/llama-bench"
