"""Rewrites the expected path of every suite query. suites_test.cc describes the format.

Usage: record_paths.py build/tests/hashagg_tests build/hosts/*/lib/libsqlite3.so.0

The system's SQLite is always recorded. Review the result with `git diff`.
"""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

DIRECTORY = Path(__file__).resolve().parent
HOSTS_FILE = DIRECTORY / "recorded_hosts.txt"
QUERIES_MARKER = "-- queries\n"
PATH_MARKER = " -- path: "

SuitePaths = dict[str, list[str]]  # For each suite's file name, the path of each query.


def collect_paths(test_program: str, library: str) -> tuple[str, SuitePaths]:
    """Returns the SQLite version of `library`, and the paths that queries take on it."""
    output = subprocess.run([test_program, "[print_paths]"], stdout=subprocess.PIPE, text=True,
                            check=True, env=os.environ | {"LD_PRELOAD": library}).stdout
    records = [line.split()[1:] for line in output.splitlines() if line.startswith("path ")]
    paths: SuitePaths = defaultdict(list)
    for _, suite, path, feed_path in records:
        is_implied = feed_path == path.replace("direct", "feed")
        paths[suite].append(path if is_implied else f"{path}/{feed_path}")
    return records[0][0], paths


def format_annotation(path_by_version: dict[str, str]) -> str:
    """`path_by_version` is in ascending order. The newest version's path is the default."""
    default = list(path_by_version.values())[-1]
    exceptions = defaultdict(list)
    for version, path in path_by_version.items():
        if path != default:
            exceptions["unsupported" if path == "error" else path].append(version)
    entries = [f"{' '.join(versions)}: {path}" for path, versions in exceptions.items()]
    return ", ".join([default, *entries])


def rewrite_suite(file: Path, hosts: dict[str, SuitePaths]) -> None:
    setup, queries = file.read_text(encoding="utf-8").split(QUERIES_MARKER)
    lines = queries.split("\n")
    line_indexes = [i for i, line in enumerate(lines) if line and not line.startswith("--")]
    for query_index, line_index in enumerate(line_indexes):
        annotation = format_annotation(
            {version: paths[file.name][query_index] for version, paths in hosts.items()})
        lines[line_index] = lines[line_index].partition(PATH_MARKER)[0] + PATH_MARKER + annotation
    file.write_text(setup + QUERIES_MARKER + "\n".join(lines), encoding="utf-8")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    results = [collect_paths(sys.argv[1], library) for library in ["", *sys.argv[2:]]]
    hosts = dict(sorted(results, key=lambda result: [int(part) for part in result[0].split(".")]))
    for file in DIRECTORY.glob("*.sql"):
        rewrite_suite(file, hosts)
    HOSTS_FILE.write_text("".join(f"{version}\n" for version in hosts), encoding="utf-8")


if __name__ == "__main__":
    main()
