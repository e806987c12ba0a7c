"""Workloads, and the databases that they build.

A workload is set-up SQL, a line `-- queries`, then each query on one line under a comment with its
name and an optional target, such as `-- q1 >= 40x`. In the set-up, `$rows` is replaced by the count
in the comment `-- rows:`, and the statement in `-- writer:` leaves changes in the WAL. A workload
without `-- rows:` has one size at every scale.
"""

import hashlib
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

BENCH_DIRECTORY = Path(__file__).resolve().parent
WORKLOAD_DIRECTORY = BENCH_DIRECTORY / "workloads"
ROOT_DIRECTORY = BENCH_DIRECTORY.parents[1]
BUILD_DIRECTORY = ROOT_DIRECTORY / "build"
CACHE_DIRECTORY = BUILD_DIRECTORY / "bench"


@dataclass(frozen=True)
class Query:
    sql: str
    target: float | None = None


@dataclass(frozen=True)
class Workload:
    name: str
    setup: str
    queries: dict[str, Query]

    def get_directive(self, name: str) -> str:
        found = re.search(rf"^-- {name}: (.*)$", self.setup, re.M)
        return found[1] if found else ""

    def get_row_count(self, scale: float) -> int:
        return max(1, round(int(self.get_directive("rows") or 0) * scale))

    def build_database(self, scale: float) -> Path:
        row_count = self.get_row_count(scale)
        return build_database(Path(self.name).name, self.setup.replace("$rows", str(row_count)))


def list_workload_names() -> list[str]:
    return sorted(path.relative_to(WORKLOAD_DIRECTORY).with_suffix("").as_posix()
                  for path in WORKLOAD_DIRECTORY.rglob("*.sql"))


def read_workload(name: str) -> Workload:
    setup, body = (WORKLOAD_DIRECTORY / f"{name}.sql").read_text().split("-- queries\n")
    found = re.findall(r"^-- (\S+)(?: >= (.*)x)?\n(.*);$", body, re.M)
    queries = {label: Query(sql, float(target) if target else None) for label, target, sql in found}
    return Workload(name, setup, queries)


def build_database(name: str, setup: str) -> Path:
    """Returns the path of the database that `setup` builds, which is cached for later runs."""
    path = CACHE_DIRECTORY / f"{name}-{hashlib.sha256(setup.encode()).hexdigest()[:12]}.db"
    if not path.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".partial")
        temporary_path.unlink(missing_ok=True)
        with closing(sqlite3.connect(temporary_path, isolation_level=None)) as db:
            db.executescript("PRAGMA synchronous = OFF;\n" + setup)
        temporary_path.rename(path)
    return path


def build_uniform_table(row_count: int, group_count: int, null_percent: int = 0) -> Path:
    """Builds a table t(k, name, v) whose keys `k` and `name` each have `group_count` values."""
    is_not_null = f"abs(random() % 100) >= {null_percent}"
    return build_database("uniform", f"""
        CREATE TABLE t(k INTEGER, name TEXT, v REAL);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {row_count})
        INSERT INTO t SELECT
          CASE WHEN {is_not_null} THEN abs(random() % {group_count}) END,
          CASE WHEN {is_not_null} THEN printf('k%07d', abs(random() % {group_count})) END,
          random() / 1e15
        FROM n;""")
