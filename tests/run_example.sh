#!/usr/bin/env bash
# Usage: run_example.sh SHELL LIBRARY EXAMPLE
# Runs a file of sql/ in an empty directory. It must raise no error and report no DIFFERENT
# answers. A line of its output must match the regular expression EXPECTED_PATTERN, if that is set.
set -euo pipefail

work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
mkdir "$work_directory/build"
ln -s "$2" "$work_directory/build/"
cd "$work_directory"

"$1" -bail -init /dev/null <"$3" | tee output
grep -q -- "${EXPECTED_PATTERN:-.}" output
if grep -q DIFFERENT output; then exit 1; fi
