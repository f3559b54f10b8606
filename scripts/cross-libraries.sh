#!/usr/bin/env bash
# cross-libraries.sh aarch64|windows prints the folder of Octavo's dependencies for that system, and first makes it
# if it is missing. Both come from Debian's packages, so every system has the same versions.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
recipe=$here/cross-libraries/$1.sh
folder=$cache/libraries-$1-$(sha256sum < "$recipe" | cut -c1-8)

if [ ! -f "$folder/complete" ]; then
  echo "Getting the libraries for $1 into $folder; this takes some minutes, once" >&2
  rm -rf "$folder"
  mkdir -p "$folder"
  "$recipe" "$folder" > "$folder/log" 2>&1 || { tail -n 40 "$folder/log" >&2 && exit 1; }
  touch "$folder/complete"
fi
echo "$folder"
