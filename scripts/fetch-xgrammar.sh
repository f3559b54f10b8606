#!/usr/bin/env bash
# fetch-xgrammar.sh [SYSTEM] prints the folder of XGrammar's headers and static library, and first builds them if
# they are missing. SYSTEM names a file of cmake/cross.
# They are built from its source package, because its wheel has no headers and because Octavo patches it.
set -euo pipefail

version=0.2.9
checksum=87b466bca2475e29bb0323abc62c6c33cbcbcff47e5fb800a3e2099ac9620b90
here=$(cd "$(dirname "$0")" && pwd)
patches=("$here"/xgrammar-patches/*.patch)
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
# A change to this script or to a patch gives a new folder, and so a new build.
folder=$cache/xgrammar-$version${1:+-$1}-$(cat "$0" "${patches[@]}" | sha256sum | cut -c1-8)

# Without link-time optimisation, any compiler can link the library. XGRAMMAR_LOG_CUSTOMIZE sends its
# messages to the functions in src/sampling/grammar.cpp.
flags="-O2 -DNDEBUG -fno-lto -fsigned-char -w -DXGRAMMAR_LOG_CUSTOMIZE=1"

build() {
  echo "Building XGrammar $version into $folder; this takes a few minutes, once" >&2
  scratch=$(mktemp -d "$cache/download.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  local source=$scratch/xgrammar-$version

  # Inside pip's own build, PYTHONPATH would hide the new environment's packages.
  env -u PYTHONPATH python3 -m venv "$scratch/venv"
  env -u PYTHONPATH "$scratch/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps \
    --no-binary xgrammar --dest "$scratch" "xgrammar==$version"
  echo "$checksum  $source.tar.gz" | sha256sum --check --quiet
  tar -xzf "$source.tar.gz" -C "$scratch"
  for file in "${patches[@]}"; do
    patch --quiet --forward --fuzz=0 --strip=1 --directory="$source" --input="$file"
  done

  mkdir "$scratch/build"
  # Files that are compiled together take half the time. One of them repeats a name of another.
  printf '%s\n' "set(XGRAMMAR_BUILD_PYTHON_BINDINGS OFF)" "set(CMAKE_UNITY_BUILD ON)" "set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)" \
    "set_source_files_properties(cpp/converter_ext/minimax_m3.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)" \
    > "$scratch/build/config.cmake"
  cmake -S "$source" -B "$scratch/build" -G Ninja --log-level=ERROR -Wno-dev ${1:+--toolchain "$here/../cmake/cross/$1.cmake"} \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="$flags" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_PREFIX="$scratch/installed" > /dev/null
  cmake --build "$scratch/build" --target install > "$scratch/log" || { cat "$scratch/log" && return 1; }
  cp "$source"/{LICENSE,NOTICE} "$scratch/installed"
  mv -T "$scratch/installed" "$folder"
}

if [ ! -d "$folder" ]; then
  mkdir -p "$cache"
  # If another checkout is building the library, this one waits for it.
  exec {lock}> "$cache/xgrammar.lock"
  flock "$lock"
  if [ ! -d "$folder" ]; then build "$@" >&2; fi
fi
echo "$folder"
