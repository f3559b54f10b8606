#!/usr/bin/env bash
# npu-compiler.sh ARGUMENT... runs a Python whose OpenVINO has Intel's NPU compiler, installing it if need be.
# Only OpenVINO's package for Windows has that compiler, so this Python runs under Wine. It needs no NPU.
set -euo pipefail

version=2026.4.1
here=$(cd "$(dirname "$0")" && pwd)
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
folder=$cache/npu-compiler-$version
export WINEPREFIX=$folder/wine WINEDEBUG=-all

install() {
  if ! command -v micromamba > /dev/null; then
    echo "The NPU compiler needs a Python for Windows, which comes from conda-forge. Install micromamba." >&2
    exit 1
  fi
  "$here/install-packages.sh" wine
  echo "Getting the NPU compiler of OpenVINO $version into $folder"
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder/python" --platform win-64 --override-channels \
    --channel conda-forge python=3.11
  "$here/python.sh" test -m pip install --quiet --no-deps --no-compile --only-binary :all: --platform win_amd64 \
    --python-version 3.11 --target "$folder/python/Lib/site-packages" "openvino==$version" numpy==1.26.4
  wineboot --init
  winecfg -v win10
  touch "$folder/installed"
}

[ -f "$folder/installed" ] || install < /dev/null >&2
# Under Wine, Python cannot open standard streams that are files.
wine "$folder/python/python.exe" "$@" < /dev/null 2> >(cat >&2) | cat
