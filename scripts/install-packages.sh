#!/usr/bin/env bash
# install-packages.sh [--check] GROUP... installs the missing Debian packages of those groups.
# With --check it installs nothing: it names the missing packages and fails. On other systems it lists them all.
# install-packages.sh --list GROUP prints a group's packages, one on each line.
set -euo pipefail

packages_of() {
  case $1 in
    libraries) echo libfmt-dev nlohmann-json3-dev libcli11-dev libpcre2-dev libutf8proc-dev libcurl4-openssl-dev \
      libssl-dev libxxhash-dev libedit-dev libhwloc-dev libzip-dev libpugixml-dev rapidjson-dev libboost-dev \
      libturbojpeg0-dev libspng-dev libwebp-dev libexif-dev ;;
    required) packages_of libraries && echo g++ cmake ninja-build pkg-config patch ca-certificates python3-venv ;;
    build) packages_of required && echo ccache ;;
    test) echo mold python3-dev libgtest-dev jargon-text time luajit chromium fonts-dejavu-core ;;
    lint) echo clang-format clang-tidy ;;
    full) echo libsimde-dev qemu-user clang libclang-rt-dev ;;
    libcxx) echo clang-22 libc++-22-dev libc++abi-22-dev ;;
    mca) echo llvm-19 ;;
    wine) echo wine wine64 wine64-preloader ;; # Without the last, one start in 500 finds its addresses taken.
    aarch64) echo g++-aarch64-linux-gnu qemu-user ;;
    windows) echo g++-mingw-w64-x86-64-posix dpkg-dev nasm autoconf automake autopoint libtool ;;
    *) echo "unknown group of packages: $1" >&2 && return 2 ;;
  esac
}

if [ "${1:-}" = --list ]; then
  packages_of "$2" | xargs -n 1
  exit
fi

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
