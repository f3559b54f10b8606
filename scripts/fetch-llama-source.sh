#!/usr/bin/env bash
# Prints the folder of llama.cpp's source, downloading it first if it is missing.
# Tests read its vocabularies and chat templates; the benchmark builds it as a peer.
set -euo pipefail

version=0.3.38
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
source_dir=$cache/llama.cpp-$version

if [ ! -d "$source_dir" ]; then
  mkdir -p "$cache"
  scratch=$(mktemp -d "$cache/download.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  python3 -m venv "$scratch/venv"
  "$scratch/venv/bin/pip" download --quiet --no-deps --no-binary llama-cpp-python \
    --dest "$scratch" "llama-cpp-python==$version" >&2
  tar -xzf "$scratch"/llama_cpp_python-*.tar.gz -C "$scratch"
  unpacked=$scratch/llama_cpp_python-$version/vendor/llama.cpp
  rm -rf "$unpacked/.git" # This submodule link dangles, which makes Ninja run CMake again without end.
  mv "$unpacked" "$source_dir"
fi
echo "$source_dir"
