#!/usr/bin/env bash
# debian-packages.sh KIND FOLDER PACKAGE... unpacks packages of the system's own archives into FOLDER. It installs
# nothing, and needs no root. KIND is `source`, or an architecture, whose packages come with their dependencies.
set -euo pipefail

kind=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists/partial,cache/archives/partial,sources}
touch "$state/status"
shopt -s nullglob
for file in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}; do
  cp "$file" "$state/sources/"
done

apt=(apt-get -qq -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" -o Dir::Etc::SourceList=/dev/null
  -o "Dir::Etc::SourceParts=$state/sources" -o "Dir::State::Lists=$state/lists"
  -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state/cache")
if [ "$kind" = source ]; then
  sed -i -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$state"/sources/*
else
  apt+=(-o "APT::Architecture=$kind" -o "APT::Architectures=$kind")
fi
# Archives of other vendors often lack that kind. A package that is really missing fails below.
"${apt[@]}" update 2> /dev/null || true

if [ "$kind" = source ]; then
  for package in "${@:3}"; do
    mkdir "$state/$package"
    (cd "$state/$package" && "${apt[@]}" source --download-only "$package" &&
      dpkg-source --no-check --no-copy --extract ./*.dsc "$folder/$package") > /dev/null
  done
else
  "${apt[@]}" install --yes --download-only --no-install-recommends "${@:3}" > /dev/null
  for file in "$state"/cache/archives/*.deb; do dpkg-deb --extract "$file" "$folder"; done
fi
