#!/usr/bin/env bash
# python.sh NAME ARGUMENT... runs Python with the packages of requirements-NAME.txt, installing them if need be.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
folder=$cache/python-$1
wanted=$(python3 --version && cat "$here"/requirements-*.txt)

if [ "$(cat "$folder/installed" 2> /dev/null)" != "$wanted" ]; then
  echo "Installing Python packages into $folder" >&2
  python3 -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet --requirement "$here/requirements-$1.txt" >&2
  if [ -f "$here/requirements-$1-alone.txt" ]; then
    "$folder/bin/python" -m pip install --quiet --no-deps --requirement "$here/requirements-$1-alone.txt" >&2
  fi
  # OpenVINO's Python package reports usage unless it is told not to.
  if [ -x "$folder/bin/opt_in_out" ]; then "$folder/bin/opt_in_out" --opt_out >&2; fi
  echo "$wanted" > "$folder/installed"
fi
exec "$folder/bin/python" "${@:2}"
