#!/usr/bin/env bash
# Runs a command with address randomisation off, where the system allows that.
# GCC 12's ThreadSanitizer cannot start under the wider address randomisation of recent kernels.
if setarch --addr-no-randomize true 2> /dev/null; then
  exec setarch --addr-no-randomize "$@"
fi
exec "$@"
