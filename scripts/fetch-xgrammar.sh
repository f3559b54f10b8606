#!/usr/bin/env bash
# Prints the folder of XGrammar's headers and static library, first building them if they are missing.
# Its wheel has no headers, so they come from its source package.
set -euo pipefail

version=0.2.9
checksum=87b466bca2475e29bb0323abc62c6c33cbcbcff47e5fb800a3e2099ac9620b90
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
folder=$cache/xgrammar-$version-$(sha256sum < "$0" | cut -c1-8)

build() {
  echo "Building XGrammar $version into $folder; this takes a minute or two, once" >&2
  mkdir -p "$cache"
  scratch=$(mktemp -d "$cache/download.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  # Inside pip's own build, PYTHONPATH would hide the new environment's packages.
  env -u PYTHONPATH python3 -m venv "$scratch/venv"
  env -u PYTHONPATH "$scratch/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps \
    --no-binary xgrammar --dest "$scratch" "xgrammar==$version"
  echo "$checksum  $scratch/xgrammar-$version.tar.gz" | sha256sum --check --quiet
  tar -xzf "$scratch/xgrammar-$version.tar.gz" -C "$scratch"
  # Two ways to invalid JSON are closed: control characters in a string of bounded length, and a pattern that
  # is matched with no regard to JSON's quoting, which now gives a warning and so is refused.
  converter=$scratch/xgrammar-$version/cpp/json_schema_converter.cc
  sed -i -e "2777s/{'.r', '.r'}, {'.n', '.n'}/{0, 31}/" \
    -e '2388s/^/if (json_string) { XGRAMMAR_LOG(WARNING) << "the pattern needs an escape in JSON, or is not supported"; }/' \
    "$converter"
  mkdir "$scratch/build"
  echo "set(XGRAMMAR_BUILD_PYTHON_BINDINGS OFF)" > "$scratch/build/config.cmake"
  # Without link-time optimisation, any compiler can link it. Octavo takes its messages; see grammar.cpp.
  cmake -S "$scratch/xgrammar-$version" -B "$scratch/build" -G Ninja --log-level=ERROR -Wno-dev \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG -fno-lto -w -DXGRAMMAR_LOG_CUSTOMIZE=1" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_PREFIX="$scratch/installed" > /dev/null
  cmake --build "$scratch/build" --target install > "$scratch/log" || { cat "$scratch/log" && return 1; }
  cp "$scratch/xgrammar-$version"/{LICENSE,NOTICE} "$scratch/installed"
  mv -T "$scratch/installed" "$folder" || [ -d "$folder" ]
}

if [ ! -d "$folder" ]; then build >&2; fi
echo "$folder"
