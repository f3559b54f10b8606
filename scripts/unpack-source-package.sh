#!/usr/bin/env bash
# unpack-source-package.sh PACKAGE VERSION FOLDER TARGET downloads a Python source package, and moves one of its
# folders to TARGET.
set -euo pipefail

mkdir -p "$(dirname "$4")"
scratch=$(mktemp -d "$(dirname "$4")/download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" download --quiet --no-deps --no-binary "$1" --dest "$scratch" "$1==$2" >&2
mkdir "$scratch/package"
tar -xzf "$scratch"/*.tar.gz -C "$scratch/package" --strip-components=1
rm -rf "$scratch/package/$3/.git" # A submodule's link dangles, which makes Ninja run CMake again without end.
mv "$scratch/package/$3" "$4"
