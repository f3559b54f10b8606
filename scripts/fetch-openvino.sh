#!/usr/bin/env bash
# Prints the folder of OpenVINO Runtime's CMake files, first getting its Python package if that is missing.
# If it cannot, it says so and prints nothing: Octavo builds without it.
# fetch-openvino.sh windows prints the folder of Intel's DLLs, or fails.
set -euo pipefail

version=2026.4.1
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
folder=$cache/openvino-$version${1:+-$1}

unset PYTHONPATH # Inside pip's own build, it would hide the new environment's packages.

fetch() {
  mkdir -p "$cache" && scratch=$(mktemp -d "$cache/download.XXXXXX") || return
  trap 'rm -rf "$scratch"' EXIT
  python3 -m venv "$scratch/venv" &&
    "$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 --no-deps --no-compile \
      --only-binary :all: ${1:+--platform win_amd64 --python-version 3.12} --target "$scratch/package" "openvino==$version" &&
    mv -T "$scratch/package" "$folder"
}

if [ ! -d "$folder" ]; then
  echo "Getting OpenVINO Runtime $version into $folder" >&2
  if ! fetch "$@" >&2 && [ ! -d "$folder" ]; then
    [ $# = 0 ] || exit 1
    echo "OpenVINO could not be downloaded, so the openvino backend needs one that is installed. OPENVINO=no skips this step." >&2
    exit 0
  fi
fi
if [ $# = 0 ]; then echo "$folder/openvino/cmake"; else echo "$folder/openvino/libs"; fi
