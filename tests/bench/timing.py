"""Checks and times one query, natively and through hashagg."""

import hashlib
import marshal
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workload import BUILD_DIRECTORY

EXTENSION = str(BUILD_DIRECTORY / "hashagg")

# A measurement repeats until its runs total MIN_TOTAL_SECONDS. The fastest run is reported.
MIN_TOTAL_SECONDS = 1.5
MAX_RUN_COUNT = 25


class ResultMismatchError(Exception):
    pass


@dataclass(frozen=True)
class Case:
    database: Path
    sql: str
    native_sql: str = ""  # Defaults to `sql`.
    # The hashagg table `result` is created only if read_sql references it.
    read_sql: str = "SELECT * FROM result"
    config: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Run:
    seconds: float
    path: str = ""
    peak_bytes: int = 0
    spilled_bytes: int = 0


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def connect(database: Path, config: tuple[tuple[str, int], ...] = ()) -> sqlite3.Connection:
    db = sqlite3.connect(database, isolation_level=None, cached_statements=0)
    db.enable_load_extension(True)
    db.load_extension(EXTENSION)
    for setting in config:
        db.execute("SELECT hashagg_config(?, ?)", setting)
    return db


def create_result_table(db: sqlite3.Connection, case: Case) -> None:
    if "result" in case.read_sql:
        db.execute(f"CREATE VIRTUAL TABLE temp.result USING hashagg({quote_text(case.sql)})")


def compute_digest(cursor: sqlite3.Cursor) -> str:
    """A digest of the rows, their order, their types and their bits."""
    digest = hashlib.sha256()
    while rows := cursor.fetchmany(1000):
        digest.update(marshal.dumps(rows, 2))  # Later formats also record object identity.
    return digest.hexdigest()


def make_count_cells_query(sql: str, column_count: int) -> str:
    """Returns a query that counts every cell of `sql`, which excludes Python's per-row cost."""
    columns = [f"c{index}" for index in range(column_count)]
    counts = ", ".join(f"count({column})" for column in columns)
    return f"WITH answer({', '.join(columns)}) AS ({sql}) SELECT {counts} FROM answer"


def measure_seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def find_fastest_run(run: Callable[[], Run], min_run_count: int = 3) -> Run:
    runs: list[Run] = []
    while len(runs) < min_run_count or (
            len(runs) < MAX_RUN_COUNT and sum(each.seconds for each in runs) < MIN_TOTAL_SECONDS):
        runs.append(run())
    return min(runs, key=lambda each: each.seconds)


@cache
def get_native_digest(database: Path, sql: str) -> tuple[str, int]:
    """Returns the digest and column count of the native result. Also warms the page cache."""
    with closing(connect(database)) as db:
        cursor = db.execute(sql)
        return compute_digest(cursor), len(cursor.description)


@cache
def measure_native_query(database: Path, sql: str) -> float:
    read_sql = make_count_cells_query(sql, get_native_digest(database, sql)[1])

    def run() -> Run:
        with closing(connect(database)) as db:
            return Run(measure_seconds(lambda: db.execute(read_sql).fetchall()))

    return find_fastest_run(run, min_run_count=1).seconds


def measure_native(case: Case) -> float:
    return measure_native_query(case.database, case.native_sql or case.sql)


def verify_result(case: Case) -> int:
    """Raises ResultMismatchError if hashagg differs from native. Returns the column count."""
    expected, column_count = get_native_digest(case.database, case.native_sql or case.sql)
    with closing(connect(case.database, case.config)) as db:
        create_result_table(db, case)
        if compute_digest(db.execute(case.read_sql)) != expected:
            raise ResultMismatchError(f"differs from native: {case.sql}")
    return column_count


def run_once(case: Case, column_count: int) -> Run:
    """Times one run, including table creation, on a new connection with no cached state."""
    with closing(connect(case.database, case.config)) as db:
        seconds = measure_seconds(lambda: create_result_table(db, case))
        read_sql = make_count_cells_query(case.read_sql, column_count)
        seconds += measure_seconds(lambda: db.execute(read_sql).fetchall())
        groupings = db.execute(
            "SELECT path, peak_bytes, spilled_bytes FROM hashagg_last_run").fetchall()
    return Run(seconds, "+".join(sorted({row[0] for row in groupings})),
               max((row[1] or 0 for row in groupings), default=0),
               sum(row[2] or 0 for row in groupings))


@cache
def measure_hashagg(case: Case) -> Run:
    column_count = verify_result(case)
    return find_fastest_run(lambda: run_once(case, column_count))
