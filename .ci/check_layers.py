"""Checks the #include directives of core/ and extension/ against the layer order.

A file may include only its own layer and those before it in LAYERS, headers must not form an
include cycle, and core/ must not include a SQLite header. Prints one line per violation, and exits
with status 1 if there are any.
"""

import graphlib
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Lowest first. A layer includes its subdirectories.
LAYERS = [
    "core/common",
    "core/parallel",
    "core/storage",
    "core/expressions",
    "core/hash",
    "core/aggregates",
    "core/operators",
    "extension/sql",
    "extension/sqlite",
    "extension/snapshot",
    "extension/planner",
    "extension/runtime",
    "extension/api",
    "extension/bindings",
]

# (including file, included file) pairs that are exempt from the layer order.
ALLOWED_INCLUDES = {
    # Only the static library compiles this include and links its implementation.
    ("extension/api/entry.cc", "extension/bindings/c/linked_routines.h"),
}

SOURCE_DIRECTORIES = ("core", "extension")
SOURCE_SUFFIXES = (".c", ".cc", ".h")
INCLUDE_PATTERN = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


@dataclass(frozen=True)
class Include:
    line_number: int
    target: str  # Relative to the repository root if the file is in the repository.


# Maps the path of each source file, relative to the repository root, to its includes.
IncludeGraph = dict[str, list[Include]]


def read_includes(root: Path, source: str) -> Iterator[Include]:
    lines = (root / source).read_text(encoding="utf-8").splitlines()
    for line_number, line in enumerate(lines, start=1):
        if match := INCLUDE_PATTERN.match(line):
            relative = posixpath.normpath(posixpath.join(posixpath.dirname(source), match[1]))
            yield Include(line_number, relative if (root / relative).is_file() else match[1])


def read_include_graph(root: Path) -> IncludeGraph:
    sources = sorted(path.relative_to(root).as_posix() for directory in SOURCE_DIRECTORIES
                     for path in (root / directory).rglob("*") if path.suffix in SOURCE_SUFFIXES)
    return {source: list(read_includes(root, source)) for source in sources}


def find_layer_index(path: str) -> int | None:
    return next((index for index, layer in enumerate(LAYERS) if path.startswith(layer + "/")), None)


def find_layer_violations(root: Path, graph: IncludeGraph) -> Iterator[str]:
    for source, includes in graph.items():
        source_index = find_layer_index(source)
        if source_index is None:
            yield f"{source}: its directory is not listed in LAYERS"
            continue
        for include in includes:
            target = include.target
            location = f"{source}:{include.line_number}"
            if source.startswith("core/") and posixpath.basename(target).startswith("sqlite3"):
                yield f"{location}: core/ must not include the SQLite header {target}"
            elif (root / target).is_file() and (source, target) not in ALLOWED_INCLUDES:
                target_index = find_layer_index(target)
                if target_index is None or target_index > source_index:
                    yield f"{location}: {LAYERS[source_index]} must not include {target}"


def find_include_cycles(graph: IncludeGraph) -> Iterator[str]:
    targets = {source: [include.target for include in graph[source]] for source in graph}
    while True:
        try:
            graphlib.TopologicalSorter(targets).prepare()
            return
        except graphlib.CycleError as error:
            # CycleError lists each file before the file that includes it.
            cycle: list[str] = error.args[1][::-1]
            yield f"{cycle[0]}: include cycle: {' -> '.join(cycle)}"
            targets[cycle[0]].remove(cycle[1])


def main() -> int:
    root = Path(__file__).resolve().parents[1]
    graph = read_include_graph(root)
    violations = [*find_layer_violations(root, graph), *find_include_cycles(graph)]
    for violation in violations:
        print(violation, file=sys.stderr)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
