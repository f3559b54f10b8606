#!/usr/bin/env bash
# aarch64.sh FOLDER makes a system root of Debian's packages for 64-bit ARM.
set -euo pipefail

scripts=$(cd "$(dirname "$0")/.." && pwd)
mapfile -t libraries < <("$scripts/install-packages.sh" --list libraries)
"$scripts/debian-packages.sh" arm64 "$1" "${libraries[@]}" libc6-dev libstdc++6 libgtest-dev

# An absolute link would lead out of the folder.
find "$1" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfn "$1$(readlink "$link")" "$link"
done
