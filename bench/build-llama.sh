#!/usr/bin/env bash
# Builds llama.cpp for this machine's processor, once, and prints the folder of its programs.
set -euo pipefail

source_dir=$("$(dirname "$0")/../scripts/fetch-llama-source.sh")
# A native build is only valid, and only fair, on the processor that it was made on.
processor=$(grep -m1 -E '^(flags|Features)' /proc/cpuinfo | sha256sum | cut -c1-12)
build_dir=$source_dir-build-$processor

# GCC 12 thinks that _tile_loadconfig reads 8 of its 64 bytes, and drops the rest. AMX then traps.
amx=$source_dir/ggml/src/ggml-cpu/amx/mmq.cpp
if grep -q '^ *_tile_loadconfig(&tc);' "$amx"; then
  sed -i 's/^ *_tile_loadconfig(&tc);/__asm__ volatile("" : : "m"(tc)); &/' "$amx"
fi

if [ ! -f "$build_dir/build.ninja" ]; then
  cmake -S "$source_dir" -B "$build_dir" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF >&2
fi
cmake --build "$build_dir" --parallel "$(nproc)" \
  --target llama-bench llama-batched-bench llama-quantize llama-perplexity llama-server llama-completion >&2
echo "$build_dir/bin"
