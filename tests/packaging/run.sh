#!/usr/bin/env bash
# Usage: run.sh BUILD_DIRECTORY [CHECK...]
# Installs each package in an empty directory outside the checkout, and compares a grouping through
# it with native SQLite. The checks from a git URL build the last commit. The checks `node`, `python`
# and `launcher` run only if named, and test BUILD_DIRECTORY/hashagg.so instead of a package.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
build=$(realpath "$1")
dist=$build/dist
version=$(sed -n 's/^project(hashagg VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")
amalgamation=$build/node/node_modules/better-sqlite3/deps/sqlite3
python=${PYTHON:-/usr/bin/python3}
frameworks=$build/conda/frameworks/bin
export CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-2}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Usage: assert_equal EXPECTED ACTUAL
assert_equal() { [[ $1 == "$2" ]] || { echo "Expected '$1', but got '$2'" >&2 && exit 1; }; }

# The output of hashagg_verify in the shell and in app/main.c.
expected_row="$version|1|700|direct"
# The row count and path of the ROLLUP in app/main.c.
expected_prepare_row="8|direct"

# Usage: verify_in_shell LIBRARY
verify_in_shell() {
  assert_equal "$expected_row" "$(sqlite3 -bail -init /dev/null sales.db ".load $1" \
    ".read '$here/sales.sql'" "SELECT hashagg_version(), same, \"rows\", path
     FROM hashagg_verify('SELECT region, product, avg(price) FROM sales GROUP BY 1, 2')")"
}

# Usage: run_examples PAGE
run_examples() { "$python" "$root/tests/docs/check_examples.py" --installed "$root/docs/$1"; }

# Usage: verify_in_application CMAKE_OPTION...
verify_in_application() {
  cmake -S "$here/app" -B app --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DSQLite3_INCLUDE_DIR="$amalgamation" "$@" >/dev/null
  cmake --build app >log || { cat log && exit 1; }
  for program in app/with_loading app/without_loading; do
    rm -f sales.db
    assert_equal "$expected_row"$'\n'"$expected_row"$'\n'"$expected_prepare_row" \
      "$($program "$(<"$here/sales.sql")")"
  done
}

# Usage: run_launcher_tests HASHAGG_RUN
run_launcher_tests() { HASHAGG_RUN=$1 "$python" "$here/launcher_test.py"; }

# Usage: run_python_tests PYTHON
run_python_tests() { for test in python connect; do "$1" "$here/${test}_test.py"; done; }

# Requires the package hashagg in ./site.
run_framework_tests() {
  for test in connect frameworks django; do
    PYTHONPATH=$PWD/site "$frameworks/python" "$here/${test}_test.py"
  done
}

check_launcher() { run_launcher_tests "$build/hashagg-run"; }

check_python() {
  local info=site/hashagg-$version.dist-info sources=$root/extension/bindings/python
  install -D -m 644 -t "$info" "$sources/entry_points.txt"
  sed "s/@VERSION@/$version/" "$sources/METADATA.in" >"$info/METADATA"
  cp -r "$sources/hashagg" site
  cp "$build/hashagg.so" site/hashagg
  PYTHONPATH=$PWD/site run_python_tests "$python"
  run_framework_tests
}

check_tarball() {
  tar -xzf "$dist/hashagg-$version-linux-$(uname -m).tar.gz" --strip-components=1
  assert_equal "" "$(objdump -p ./*.so | awk '$1 == "NEEDED" && $2 !~ /^(lib[cm]\.|ld-linux)/')"
  assert_equal sqlite3_hashagg_init "$(nm -D --defined-only --format=just-symbols hashagg.so)"
  grep -q "Apache License" NOTICES
  grep -q "GCC RUNTIME LIBRARY EXCEPTION" NOTICES
  verify_in_shell ./hashagg
  run_launcher_tests "$PWD/hashagg-run"
  PATH=$PWD:$PATH run_examples shell.md
}

# Unpacked and not installed, since a test should not change the machine.
check_deb() {
  dpkg-deb --extract "$dist/hashagg_${version}_"*.deb root
  local library_directory
  library_directory=$(cd root && find . -name hashagg.so -printf '/%P' | xargs dirname)
  [[ $(ld.so --help) == *" $library_directory (system search path)"* ]]
  LD_LIBRARY_PATH=$PWD/root$library_directory verify_in_shell hashagg
  run_launcher_tests "$PWD/root/usr/bin/hashagg-run"
  CMAKE_PREFIX_PATH=$PWD/root/usr run_examples c.md
}

check_static() {
  mkdir hashagg
  tar -xzf "$dist/hashagg-$version-linux-"*.tar.gz --strip-components=1 -C hashagg
  assert_equal $'hashagg_prepare\nsqlite3_hashagg_init' \
    "$(nm -g --defined-only --format=just-symbols hashagg/lib/*.a)"
  verify_in_application -DCMAKE_PREFIX_PATH="$PWD/hashagg"
}

check_wheel() {
  "$python" -m venv venv
  venv/bin/pip install --quiet --no-index "$dist/hashagg-$version-"*.whl
  run_python_tests venv/bin/python
  PATH=$PWD/venv/bin:$PATH run_examples python.md
  venv/bin/pip install --quiet --no-index --target site "$dist/hashagg-$version-"*.whl
  run_framework_tests
  for page in django.md datasette.md; do
    PATH=$frameworks:$PATH PYTHONPATH=$PWD/site run_examples "$page"
  done
}

# Requires sqlite-hashagg in ./node_modules.
run_node_tests() {
  ln -s "$build"/node/node_modules/{better-sqlite3,drizzle-orm,kysely} node_modules/
  cp "$here"/{*_test.mjs,sales.sql} .
  SUITE_DIRECTORY=$root/tests/suites node --test ./*_test.mjs
}

check_node() {
  local package=node_modules/sqlite-hashagg sources=$root/extension/bindings/node
  install -D -m 644 -t "$package" "$build/hashagg.so" "$sources"/*.{js,ts}
  sed "s/@VERSION@/$version/" "$sources/package.json.in" >"$package/package.json"
  run_node_tests
}

check_npm() {
  echo '{}' >package.json
  npm install --silent --offline "$dist/sqlite-hashagg-$version.tgz"
  run_node_tests
  cp "$here/types_test.ts" .
  "$build/node/node_modules/.bin/tsc" --strict --noEmit types_test.ts
  run_examples node.md
}

# These two compile without optimisation, which is several times quicker.
check_pip() {
  "$build/conda/python/bin/python" -m venv --system-site-packages venv
  venv/bin/pip install --quiet --no-index --no-build-isolation \
    --config-settings=cmake.build-type=None "git+file://$root"
  run_python_tests venv/bin/python
  mkdir site
  cp -r "$(venv/bin/python -c 'import site; print(site.getsitepackages()[0])')"/hashagg* site
  run_framework_tests
}

check_fetchcontent() {
  verify_in_application -DHASHAGG_URL="file://$root" -DHASHAGG_COMMIT="$(git -C "$root" rev-parse HEAD)"
}

checks=("${@:2}")
((${#checks[@]})) || checks=(tarball deb static wheel npm pip fetchcontent)
for check in "${checks[@]}"; do
  echo "== $check"
  mkdir "$work/$check"
  cd "$work/$check"
  "check_$check"
done
echo "== passed: ${checks[*]}"
