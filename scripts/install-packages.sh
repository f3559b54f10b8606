#!/usr/bin/env bash
# install-packages.sh [--check] GROUP... installs the missing Debian packages of those groups.
# With --check it installs nothing: it names the missing packages and fails. On other systems it lists them all.
set -euo pipefail

packages_of() {
  case $1 in
    required) echo g++ cmake ninja-build pkg-config patch ca-certificates libfmt-dev nlohmann-json3-dev \
      libcli11-dev libpcre2-dev libutf8proc-dev libcurl4-openssl-dev libssl-dev libxxhash-dev libedit-dev \
      libhwloc-dev libzip-dev libpugixml-dev rapidjson-dev libboost-dev python3-venv \
      libturbojpeg0-dev libspng-dev libwebp-dev libexif-dev ;;
    build) packages_of required && echo ccache ;;
    test) echo mold python3-dev libgtest-dev jargon-text time luajit chromium fonts-dejavu-core ;;
    lint) echo clang-format clang-tidy ;;
    full) echo libsimde-dev qemu-user g++-aarch64-linux-gnu clang libclang-rt-dev ;;
    npu) echo wine wine64 ;;
    *) echo "unknown group of packages: $1" >&2 && return 2 ;;
  esac
}

may_install=yes
if [ "${1:-}" = --check ]; then
  may_install=no
  shift
fi

wanted=$(for group in "$@"; do packages_of "$group"; done | xargs)
if ! command -v apt-get > /dev/null || ! command -v dpkg-query > /dev/null; then
  echo "This is not Debian or Ubuntu. If the build fails, install your system's equivalents of: $wanted" >&2
  exit 0
fi

missing=()
for package in $wanted; do
  # Any of libcurl's three flavours will do, and installing one removes another.
  status=$(dpkg-query -W -f='${db:Status-Abbrev}\n' "${package/libcurl4-openssl/libcurl4-*}" 2> /dev/null || true)
  grep -q '^.i' <<< "$status" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
if [ "$(id -u)" != 0 ]; then
  as_root=(sudo)
  command -v sudo > /dev/null || may_install=no
fi
if [ $may_install = no ]; then
  echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
  exit 1
fi
echo "Installing: ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq >&2 || echo "Some package lists could not be updated; going on." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
  "${missing[@]}" > /dev/null
