#!/usr/bin/env bash
# conda-program.sh NAME SPEC prints the path of a program from conda-forge, and installs it if need be.
set -euo pipefail

cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
folder=$cache/conda-${2//[^A-Za-z0-9.]/-}

if [ ! -x "$folder/bin/$1" ]; then
  if ! command -v micromamba > /dev/null; then
    echo "$1 comes from conda-forge; install micromamba, and run this again" >&2
    exit 1
  fi
  echo "Installing $2 into $folder" >&2
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$2" >&2
fi
echo "$folder/bin/$1"
