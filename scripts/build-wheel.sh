#!/usr/bin/env bash
# build-wheel.sh FOLDER puts a wheel there that bundles the libraries it needs, but for OpenVINO.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
python=$("$root/scripts/python.sh" test -c 'import sys; print(sys.executable)')
"$root/scripts/install-packages.sh" build test
export CXX=${CXX:-c++} # With the compiler's name of the other builds, ccache can reuse their objects.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$scratch" \
  --config-settings build-dir="$root/build-wheel" "$root"
PATH=$(dirname "$python"):$PATH auditwheel repair --wheel-dir "$1" "$scratch"/*.whl
