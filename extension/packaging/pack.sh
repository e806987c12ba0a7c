#!/usr/bin/env bash
# Usage: pack.sh BUILD_DIRECTORY ABSEIL_PREFIX OUTPUT_DIRECTORY
# Wraps one release build as a tarball, a .deb, a wheel and an npm package.
set -euo pipefail
umask 022

here=$(dirname "$(realpath "$0")")
bindings=$here/../bindings
docs=$here/../../docs
build=$(realpath "$1")
abseil=$(realpath "$2")
output=$(realpath -m "$3")
stage=$build/stage
rm -rf "$output" "$stage"
mkdir -p "$output" "$stage"
cd "$stage"

version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
glibc=$(objdump -p "$build"/hashagg{,_preload}.so | grep -oP 'GLIBC_\K\d+\.\d+' | sort -V | tail -n 1)
arch=$(uname -m)
triplet=$arch-linux-gnu
case $arch in
  x86_64) debian_arch=amd64 node_arch=x64 ;;
  aarch64) debian_arch=arm64 node_arch=arm64 ;;
  *) echo "There are no packages for $arch." >&2 && exit 1 ;;
esac

# Usage: expand_template TEMPLATE
expand_template() {
  sed -e "s/@VERSION@/$version/; s/@GLIBC@/$glibc/; s/@DEBIAN_ARCH@/$debian_arch/" \
    -e "s/@NODE_ARCH@/$node_arch/; s/@MANYLINUX@/manylinux_${glibc/./_}_$arch/" "$1"
}

# Usage: create_archive FILE DIRECTORY
create_archive() { tar --create --gzip --sort=name --owner=0 --group=0 --file "$output/$1" "$2"; }

write_notices() {
  expand_template "$here/NOTICES.in"
  cat /usr/share/common-licenses/{Apache-2.0,GPL-3}
  sed -n '/^GCC RUNTIME LIBRARY EXCEPTION/,/requirements of the license of GCC/p' \
    /usr/share/doc/libstdc++6/copyright | grep .
}

# One object file that includes the abseil code it uses and exports only the C API, so it
# cannot conflict with the application's own abseil or with other extensions.
write_static_library() {
  ld --relocatable --force-group-allocation -o hashagg.o \
    --undefined=sqlite3_hashagg_init --undefined=hashagg_prepare \
    "$build/libhashagg.a" --start-group "$abseil"/lib*/libabsl_*.a --end-group
  # Unique symbols must be weakened before they can be made local.
  nm --defined-only hashagg.o | awk '$2 == "u" { print $3 } END { print "#" }' >unique
  objcopy --weaken-symbols=unique hashagg.o
  objcopy --keep-global-symbol={sqlite3_hashagg_init,hashagg_prepare} hashagg.o
  ar rcsD libhashagg.a hashagg.o
}

# Usage: install_c_library PREFIX LIBRARY_DIRECTORY
install_c_library() {
  install -D -m 644 -t "$1/include" "$bindings/c/hashagg.h"
  install -D -m 644 -t "$2" libhashagg.a
  install -D -m 644 -t "$2/cmake/hashagg" "$bindings/c/hashaggConfig.cmake" \
    "$build/hashaggConfigVersion.cmake"
}

# Usage: install_launcher PROGRAM_DIRECTORY RELATIVE_LIBRARY_DIRECTORY
install_launcher() {
  install -D -m 644 -t "$1/$2" "$build/hashagg_preload.so"
  sed "s|@LIBRARY_DIRECTORY@|$2|" "$bindings/preload/hashagg-run.in" >"$1/hashagg-run"
  chmod 755 "$1/hashagg-run"
}

pack_tarball() {
  local name=hashagg-$version-linux-$arch
  install -D -m 644 -t "$name" "$build/hashagg.so" NOTICES "$docs"/../{README,CHANGELOG}.md
  cp -r "$docs" "$name"
  install_launcher "$name" .
  install_c_library "$name" "$name/lib"
  create_archive "$name.tar.gz" "$name"
}

pack_deb() {
  install -D -m 644 -t "deb/usr/lib/$triplet" "$build/hashagg.so"
  install -D -m 644 -t deb/usr/share/doc/hashagg NOTICES "$docs"/../{README,CHANGELOG}.md
  cp -r "$docs" deb/usr/share/doc/hashagg
  mkdir deb/usr/bin
  install_launcher deb/usr/bin "../lib/$triplet"
  install_c_library deb/usr "deb/usr/lib/$triplet"
  mkdir deb/DEBIAN
  expand_template "$here/deb/control.in" >deb/DEBIAN/control
  dpkg-deb --root-owner-group --build deb "$output/hashagg_${version}_$debian_arch.deb" >/dev/null
}

pack_wheel() {
  local info=python/hashagg-$version.dist-info
  install -D -m 644 -t python/hashagg "$build/hashagg.so" "$bindings"/python/hashagg/{*.py,py.typed}
  install -D -m 644 -t python/hashagg/django "$bindings"/python/hashagg/django/*.py
  install -D -m 644 -t "$info" NOTICES "$bindings/python/entry_points.txt"
  expand_template "$bindings/python/METADATA.in" | cat - "$docs/python.md" >"$info/METADATA"
  expand_template "$bindings/python/WHEEL.in" >"$info/WHEEL"
  "${PYTHON:-python3}" -m wheel pack python --dest-dir "$output" >/dev/null
}

pack_npm() {
  install -D -m 644 -t package "$build/hashagg.so" NOTICES "$bindings"/node/*.{js,ts}
  cp "$docs/node.md" package/README.md
  expand_template "$bindings/node/package.json.in" >package/package.json
  create_archive "sqlite-hashagg-$version.tgz" package
}

write_notices >NOTICES
write_static_library
pack_tarball
pack_deb
pack_wheel
pack_npm
ls -1 "$output"
