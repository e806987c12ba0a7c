"""Tests hashagg.connect(), install() and `python -m hashagg`, with sqlite3 as the oracle."""

import os
import sqlite3
import subprocess
import sys
import unittest
from typing import Any
from unittest import mock

import hashagg
from support import GROUPING, SalesTestCase, describe_result, run_suites

PROGRAM = f"""
import sqlite3.dbapi2, sys
db = sqlite3.dbapi2.connect(sys.argv[1])
db.execute({GROUPING!r}).fetchall()
print(__name__, *db.execute("SELECT path FROM hashagg_last_run").fetchone())
"""


class ConnectTest(SalesTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.native = sqlite3.connect(self.file, isolation_level=None)
        self.addCleanup(self.native.close)
        self.db = self.connect()

    def connect(self, *args: Any, **kwargs: Any) -> sqlite3.Connection:
        db = hashagg.connect(self.file, *args, **kwargs)
        self.addCleanup(db.close)
        return db

    def run_query(self, sql: str, parameters: Any = ()) -> str | None:
        """Compares `sql` with native, and returns its path, or None if it was not rewritten."""
        plain = sqlite3.Cursor(self.db)
        plain.execute("SELECT * FROM hashagg_query('SELECT 1')").fetchall()
        self.assertEqual(describe_result(self.db, sql, parameters),
                         describe_result(self.native, sql, parameters))
        path, code = plain.execute("SELECT path, code FROM hashagg_last_run").fetchall()[0]
        return None if code == "no_grouping" else str(path)

    def run_python(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([sys.executable, "-m", "hashagg", *arguments], cwd=self.directory,
                              env={**os.environ, **variables}, capture_output=True, text=True)

    def test_only_large_groupings_are_rewritten(self) -> None:
        self.assertIsInstance(self.db, sqlite3.Connection)
        self.native.execute(f"CREATE VIEW prices AS {GROUPING}")
        self.assertEqual(self.run_query(GROUPING), "direct")
        self.assertEqual(self.run_query("SELECT * FROM prices"), "direct")
        for sql in ("SELECT * FROM sales WHERE rowid = 5", "PRAGMA table_info(sales)",
                    "SELECT region, count(*) FROM sales WHERE rowid < 50 GROUP BY 1",
                    "SELECT nothing FROM sales GROUP BY 1", f"{GROUPING}; {GROUPING}", "-- none"):
            with self.subTest(sql):
                self.assertIsNone(self.run_query(sql))

    def test_parameters(self) -> None:
        sql = f"SELECT region, count(*) FROM sales WHERE product IN (?{', ?' * 499}) GROUP BY 1"
        self.assertEqual(self.run_query(sql, [None, 7] * 250), "direct")
        self.assertIsNone(self.run_query(sql, [1]))
        self.assertEqual(self.run_query(
            "SELECT region, sum(price * :b), :b FROM sales WHERE product > @a GROUP BY 1",
            {"a": 5, "b": 2}), "direct")

    def test_grouping_sets(self) -> None:
        sql = "SELECT k, count(*) FROM small WHERE k > ? GROUP BY ROLLUP(k)"
        self.assertRaises(sqlite3.OperationalError, self.db.execute, sql, (0,))
        self.db.execute("CREATE TABLE small AS SELECT 1 AS k")
        for _ in range(5):
            self.assertEqual(self.db.execute(sql, (0,)).fetchall(), [(1, 1), (None, 1)])

    def test_declared_types_and_factories(self) -> None:
        sqlite3.register_converter("LABEL", lambda text: ("label", text))
        self.native.execute("ALTER TABLE sales ADD COLUMN tag LABEL DEFAULT 'a'")
        db = self.connect(detect_types=sqlite3.PARSE_DECLTYPES)
        db.row_factory = sqlite3.Row
        db.text_factory = bytes
        row = db.execute("SELECT tag, max(region) AS last FROM sales GROUP BY tag").fetchone()
        self.assertEqual(dict(row), {"tag": ("label", b"a"), "last": b"r6"})
        self.assertEqual(db.execute("SELECT path FROM hashagg_last_run").fetchone()[0], b"direct")

    def test_connection_and_cursor_classes(self) -> None:
        class Cursor(sqlite3.Cursor):
            def execute(self, sql: str, parameters: Any = ()) -> "Cursor":
                return super().execute(sql.replace("%s", "?"), parameters)

        class Connection(sqlite3.Connection):
            def cursor(self, factory: Any = Cursor) -> Any:
                return super().cursor(factory)

        db = self.connect(factory=Connection)
        cursor = db.cursor()
        self.assertIsInstance(db, Connection)
        self.assertIsInstance(cursor, Cursor)
        self.assertEqual(cursor.execute(f"{GROUPING} LIMIT %s", (3,)).fetchall(),
                         self.native.execute(f"{GROUPING} LIMIT 3").fetchall())
        self.assertEqual(db.execute("SELECT path FROM hashagg_last_run").fetchall(), [("direct",)])

    def test_transactions_and_query_only(self) -> None:
        self.db.execute("SELECT hashagg_config('min_rows', 0)")
        self.db.execute("DELETE FROM sales WHERE product > 0")
        self.assertEqual(len(self.db.execute(GROUPING).fetchall()), 7)
        self.assertEqual(self.db.execute("SELECT path FROM hashagg_last_run").fetchone(), ("feed",))
        self.assertTrue(self.db.in_transaction)
        self.db.rollback()
        self.db.execute("PRAGMA query_only = ON")
        self.assertEqual(self.run_query(GROUPING), "direct")
        self.assertFalse(self.db.in_transaction)

    def test_wal_commits_of_another_connection(self) -> None:
        self.native.execute("PRAGMA journal_mode = WAL")
        for _ in range(3):
            self.native.execute("INSERT INTO sales VALUES (hex(randomblob(8)), 1, 0.1)")
            self.assertEqual(self.run_query(GROUPING), "direct")

    def test_interrupt(self) -> None:
        self.db.set_progress_handler(lambda: 1, 1000)
        with self.assertRaisesRegex(sqlite3.OperationalError, "^interrupted$"):
            self.db.execute(GROUPING)
        self.db.set_progress_handler(None, 1000)
        self.assertEqual(self.run_query(GROUPING), "direct")

    def test_schema_change(self) -> None:
        self.db.execute("SELECT hashagg_config('min_rows', 0)")
        for index, results in enumerate(("*", "region, *")):
            sql = f"SELECT {results}, max(price) FROM sales GROUP BY region"
            self.assertEqual(self.run_query(sql), "direct")
            self.native.execute(f"ALTER TABLE sales ADD COLUMN note{index} DEFAULT 'new'")
            self.assertEqual(self.run_query(sql), "direct")

    def test_decision_follows_a_growing_table(self) -> None:
        self.native.execute("CREATE TABLE log AS SELECT * FROM sales LIMIT 10")
        sql = "SELECT region, count(*) FROM log GROUP BY 1"
        self.assertIsNone(self.run_query(sql))
        self.native.execute("INSERT INTO log SELECT * FROM sales")
        self.assertTrue(any(self.run_query(sql) == "direct" for _ in range(200)))

    def test_decisions_are_bounded(self) -> None:
        for length in range(1, 1200):
            self.db.execute(f"SELECT count(*) AS {'n' * length} FROM sales WHERE rowid = 1")
        self.assertLessEqual(len(getattr(self.db, "_hashagg_decisions").entries), 512)
        self.assertEqual(self.run_query(GROUPING), "direct")

    def test_texts_that_differ_only_in_values(self) -> None:
        sql = "SELECT region, sum(price) FROM sales WHERE rowid < {} GROUP BY 1".format
        for rowid in range(100):
            self.assertIsNone(self.run_query(sql(rowid)))
        self.assertLess(len(getattr(self.db, "_hashagg_decisions").entries), 100)
        self.assertTrue(any(self.run_query(sql(60000 + run)) == "direct" for run in range(20)))

    def test_authorizer_that_denies_hashagg(self) -> None:
        self.assertEqual(self.run_query(GROUPING), "direct")
        self.db.set_authorizer(
            lambda *names: sqlite3.SQLITE_DENY if "hashagg" in str(names) else sqlite3.SQLITE_OK)
        self.assertEqual(describe_result(self.db, GROUPING), describe_result(self.native, GROUPING))

    def test_suites(self) -> None:
        expected = list(run_suites(sqlite3.connect))
        self.assertGreater(len(expected), 400)
        with mock.patch.dict(os.environ, HASHAGG_MIN_ROWS="0"):
            for native, actual in zip(expected, run_suites(hashagg.connect), strict=True):
                self.assertEqual(actual, native)

    def test_main_module(self) -> None:
        (self.directory / "program.py").write_text(PROGRAM)
        for arguments in (["program.py"], ["-m", "program"]):
            result = self.run_python(*arguments, str(self.file))
            self.assertEqual((result.stdout, result.stderr), ("__main__ direct\n", ""))

    def test_environment(self) -> None:
        (self.directory / "program.py").write_text(PROGRAM)
        result = self.run_python("program.py", str(self.file), HASHAGG_THREADS="many")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"\Ahashagg: .*HASHAGG_THREADS=many must be .*\n\Z")


if __name__ == "__main__":
    unittest.main()
