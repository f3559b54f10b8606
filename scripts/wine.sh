#!/usr/bin/env bash
# wine.sh PROGRAM ARGUMENT... runs a Windows program under Wine, in a Windows 10 of Octavo's own.
set -euo pipefail

cache=${OCTAVO_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octavo-dev}
export WINEPREFIX=$cache/wine WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEDLLOVERRIDES=winedbg.exe=d # A crash ends the program, instead of waiting in a debugger.

if [ ! -f "$WINEPREFIX/installed" ]; then
  "$(dirname "$0")/install-packages.sh" wine
  mkdir -p "$WINEPREFIX"
  { wineboot --init && winecfg -v win10; } < /dev/null > /dev/null 2>&1
  touch "$WINEPREFIX/installed"
fi
# The first program starts Wine's services, which would keep its pipes open long after it has ended.
wine cmd /c exit < /dev/null > /dev/null 2>&1
exec wine "$@"
