#!/usr/bin/env bash
# windows.sh FOLDER builds static libraries for Windows from Debian's source packages, with only the parts that
# Octavo uses. Their licences go to FOLDER/licences.
set -euo pipefail

scripts=$(cd "$(dirname "$0")/.." && pwd)
prefix=$1/usr
host=x86_64-w64-mingw32
sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT
export CC=$host-gcc-posix CXX=$host-g++-posix CFLAGS="-O2 -w -ffunction-sections"
export CXXFLAGS="-O2 -w -DNDEBUG -fno-ipa-ra" # cmake/cross/windows.cmake explains the last.
export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

with_cmake() {
  cmake -S "$sources/$1" -B "$sources/$1/out" -G Ninja -Wno-dev -DCMAKE_SYSTEM_NAME=Windows \
    -DCMAKE_SYSTEM_PROCESSOR=AMD64 -DCMAKE_RC_COMPILER=$host-windres -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_FIND_ROOT_PATH="$prefix" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR:PATH=lib -DBUILD_SHARED_LIBS=OFF "${@:2}"
  cmake --build "$sources/$1/out" --target install
}

with_autotools() {
  cd "$sources/$1"
  [ -x configure ] || autoreconf --install
  ./configure --host=$host --prefix="$prefix" --disable-shared --disable-dependency-tracking "${@:3}"
  for folder in $2; do make -C "$folder" install; done
  cp "$1.pc" "$prefix/lib/pkgconfig"
}

# describe NAME LINE... writes a library's file for pkg-config.
describe() {
  printf '%s\n' "Name: $1" "Description: $1" "Version: 0" "${@:2}" > "$prefix/lib/pkgconfig/$1.pc"
}

# These are only headers, which are the same on every system.
"$scripts/debian-packages.sh" "$(dpkg --print-architecture)" "$sources/headers" \
  nlohmann-json3-dev libcli11-dev rapidjson-dev libboost-dev
mkdir -p "$prefix"/{include,share,lib/pkgconfig} "$1/licences"
mv "$sources"/headers/usr/include/{boost,CLI,nlohmann,rapidjson} "$prefix/include"
mv "$sources/headers/usr/share/cmake" "$prefix/share"
describe RapidJSON
for file in "$sources"/headers/usr/share/doc/{nlohmann,libcli11,rapidjson,libboost[0-9]}*/copyright; do
  cp "$file" "$1/licences/$(basename "$(dirname "$file")").txt"
done

packages=(zlib fmtlib googletest pcre2 utf8proc xxhash pugixml libzip libjpeg-turbo libspng libwebp libexif hwloc
  openssl curl)
"$scripts/debian-packages.sh" source "$sources" "${packages[@]}"
for package in "${packages[@]}"; do cp "$sources/$package/debian/copyright" "$1/licences/$package.txt"; done

(cd "$sources/zlib" && CHOST=$host ./configure --static --prefix="$prefix" && make install)
with_cmake fmtlib -DFMT_TEST=OFF -DFMT_DOC=OFF
with_cmake googletest -DBUILD_GMOCK=OFF
with_cmake pcre2 -DPCRE2_SUPPORT_JIT=ON -DPCRE2_BUILD_{PCRE2GREP,TESTS}=OFF
with_cmake utf8proc
make -C "$sources/xxhash" AR=$host-ar PREFIX="$prefix" libxxhash.a libxxhash.pc
(cd "$sources/xxhash" && cp libxxhash.a "$prefix/lib" && cp xxhash.h "$prefix/include" &&
  cp libxxhash.pc "$prefix/lib/pkgconfig")
with_cmake pugixml
with_cmake libzip -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA,ZSTD}=OFF \
  -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF
with_cmake libjpeg-turbo -DENABLE_SHARED=OFF -DREQUIRE_SIMD=ON
# Its CMake file cannot make a static library alone.
(cd "$sources/libspng/spng" && $CC -O2 -DSPNG_STATIC -I"$prefix/include" -c spng.c &&
  $host-ar rcs "$prefix/lib/libspng.a" spng.o && cp spng.h "$prefix/include")
describe spng "Cflags: -DSPNG_STATIC" "Libs: -L$prefix/lib -lspng -lz"
with_cmake libwebp -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,LIBWEBPMUX,WEBPMUX,EXTRAS}=OFF
(with_autotools libexif libexif --disable-nls --disable-docs)
(with_autotools hwloc "hwloc include" --disable-{io,libxml2,cairo,plugins})
# Only its hashes and base64 are used. curl has the system's TLS, and so the system's certificates.
(cd "$sources/openssl" &&
  ./Configure mingw64 --prefix="$prefix" --libdir=lib AR=$host-ar RANLIB=$host-ranlib RC=$host-windres \
    no-{shared,module,dso,engine,legacy,tests,autoload-config,sock,ui-console,comp,cmp,cms,ct,ocsp,srp,ts} \
    no-{ec,dh,dsa,aria,bf,blake2,camellia,cast,chacha,des,idea,md4,mdc2,rc2,rc4,seed,sm3,sm4,whirlpool} &&
  make build_generated && make libcrypto.a && cp libcrypto.a "$prefix/lib" && cp -r include/openssl "$prefix/include")
with_cmake curl -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON -DBUILD_{CURL_EXE,TESTING}=OFF -DENABLE_UNICODE=ON \
  -DCURL_USE_{LIBSSH2,LIBPSL}=OFF -DUSE_LIBIDN2=OFF
