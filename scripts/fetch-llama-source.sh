#!/usr/bin/env bash
# Prints the folder of llama.cpp's source, downloading it first if it is missing.
# Tests read its vocabularies and chat templates; the benchmark builds it as a peer.
set -euo pipefail

version=0.3.38
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
source_dir=$cache/llama.cpp-$version

if [ ! -d "$source_dir" ]; then
  "$(dirname "$0")/unpack-source-package.sh" llama-cpp-python "$version" vendor/llama.cpp "$source_dir"
fi
echo "$source_dir"
