#!/usr/bin/env bash
# Usage: tests/safety/encrypted.sh SQLCIPHER LIBRARY
# Checks that an encrypted database uses the feed, and that its rows never reach a temporary file.
set -euo pipefail

temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

verify="SELECT same, path FROM hashagg_verify('SELECT k, sum(v), max(s) FROM t GROUP BY k');"
for setting in "journal_mode = DELETE" "journal_mode = WAL" "cipher_plaintext_header_size = 32"; do
  rm -f "$temp_directory"/*
  actual=$("$1" -bail "$temp_directory/secret.db" <<END | tail -n 3
PRAGMA key = 'secret';
PRAGMA $setting;
PRAGMA temp_store = FILE;
.load '$2'
CREATE TABLE t AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
  SELECT i % 20000 AS k, 1.0 / i AS v, 'plain text ' || i AS s FROM n;
$verify
SELECT hashagg_config('memory_limit', 100000);
$verify
END
  )
  diff <(printf '%s\n' '1|feed' 100000 '1|native') - <<<"$actual"
  if grep -rq 'plain text' "$temp_directory"; then
    echo "$1 did not encrypt the database" >&2
    exit 1
  fi
  echo "$setting: feed, and native instead of a spill"
done
