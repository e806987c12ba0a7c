"""Databases and SQL suites for the tests of the Python switches and of hashagg-run."""

import sqlite3
import tempfile
import unittest
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

TEST_DIRECTORY = Path(__file__).resolve().parent
GROUPING = "SELECT region, product, avg(price) FROM sales GROUP BY 1, 2"


class SalesTestCase(unittest.TestCase):
    """Provides `self.file`, a database with the table of sales.sql, in `self.directory`."""

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.file = self.directory / "sales.db"
        with closing(sqlite3.Connection(self.file)) as db:
            db.executescript((TEST_DIRECTORY / "sales.sql").read_text())


def describe_result(db: Any, sql: str, parameters: Any = ()) -> str:
    """Returns the columns and rows of `sql`, or its error, in a form that distinguishes types."""
    try:
        cursor = db.execute(sql, parameters)
        return repr((cursor.description, cursor.fetchall()))
    except sqlite3.Error as error:
        return repr(error)


def run_suites(connect: Callable[[Path], sqlite3.Connection]) -> Iterator[tuple[str, str]]:
    """Yields each query of tests/suites with its result, on a connection from `connect`."""
    for suite in sorted((TEST_DIRECTORY.parent / "suites").glob("*.sql")):
        setup, queries = suite.read_text(encoding="utf-8").split("-- queries\n")
        with tempfile.TemporaryDirectory() as directory, \
                closing(connect(Path(directory, "suite.db"))) as db:
            db.text_factory = lambda text: text.decode(errors="surrogateescape")
            db.executescript("PRAGMA synchronous = OFF;" + setup)
            for line in queries.splitlines():
                if line and not line.startswith("--"):
                    sql = line.split(" -- path: ")[0]
                    yield sql, describe_result(db, sql)
