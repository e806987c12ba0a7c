"""Tests the installed Python package, with db.execute() as the oracle."""

import importlib.metadata
import sqlite3
import tempfile
import unittest
from pathlib import Path
from typing import Any, cast

import hashagg

GROUPING = "SELECT region, product, avg(price) FROM sales GROUP BY 1, 2"

DIRECT_QUERIES: list[tuple[str, Any]] = [
    (GROUPING, ()),
    (GROUPING + " ORDER BY 3 DESC LIMIT 5; -- the highest prices", ()),
    ("SELECT region, count(*) FROM sales WHERE product BETWEEN ? AND ? GROUP BY 1", [10, 20]),
    ("SELECT region, sum(price * ?3) FROM sales WHERE product > ?1 GROUP BY 1", (5, None, 0.5)),
    ("SELECT region, sum(price * :b), :b FROM sales WHERE product > @a GROUP BY 1",
     {"a": 5, "b": 2, "unused": 0}),
    ("SELECT region, count(*), count(*), s.region, max(price) AS \"a\"\"b\" "
     "FROM sales s GROUP BY 1", ()),
    ("SELECT region, count(*) AS c2, 1 AS c1, 2 AS row FROM sales WHERE price < 0 GROUP BY 1", ()),
    ("SELECT region, count(*), '007', '[1]', ':x ? ''é''', ?, ? FROM sales GROUP BY 1",
     ("1.50", b"\0\xff")),
]

INVALID_QUERIES: list[tuple[str, Any]] = [
    ("SELECT nothing FROM sales GROUP BY 1", ()),
    ("SELECT sum(product * ?) FROM sales", ()),
    ("SELECT sum(product * ?) FROM sales", (1, 2)),
    ("SELECT sum(product * :a) FROM sales", {"b": 1}),
    ("SELECT sum(9223372036854775807) FROM sales GROUP BY region", ()),
]


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.file = Path(directory.name, "sales.db")
        self.db = self.connect()
        self.db.executescript(Path(__file__).with_name("sales.sql").read_text())
        hashagg.load(self.db)

    def connect(self, options: str = "") -> sqlite3.Connection:
        db = sqlite3.connect(self.file.as_uri() + options, uri=True)
        self.addCleanup(db.close)
        return db

    def assert_native(self, db: sqlite3.Connection, sql: str, parameters: Any = ()) -> None:
        actual = hashagg.execute(db, sql, parameters)
        native = db.execute(sql, parameters)
        self.assertEqual(repr(actual.fetchall()), repr(native.fetchall()))
        self.assertEqual(actual.description, native.description)

    def assert_direct(self, db: sqlite3.Connection) -> None:
        self.assertEqual(db.execute("SELECT path FROM hashagg_last_run").fetchall(), [("direct",)])

    def test_package(self) -> None:
        self.assertTrue(Path(hashagg.loadable_path()).is_file())
        self.assertTrue(Path(hashagg.loadable_path()).with_name("py.typed").is_file())
        self.assertEqual(self.db.execute("SELECT hashagg_version()").fetchone()[0],
                         importlib.metadata.version("hashagg"))

    def test_queries(self) -> None:
        for sql, parameters in DIRECT_QUERIES:
            with self.subTest(sql):
                self.assert_native(self.db, sql, parameters)
                self.assert_direct(self.db)

    def test_errors(self) -> None:
        for sql, parameters in INVALID_QUERIES:
            with self.subTest(sql):
                with self.assertRaises(sqlite3.Error) as native:
                    self.db.execute(sql, parameters)
                with self.assertRaises(type(native.exception)) as actual:
                    hashagg.execute(self.db, sql, parameters)
                self.assertEqual(str(actual.exception), str(native.exception))

    def test_rejects_writes(self) -> None:
        with self.assertRaisesRegex(sqlite3.OperationalError, "one SELECT"):
            hashagg.execute(self.db, "DELETE FROM sales")

    def test_grouping_sets(self) -> None:
        cursor = hashagg.execute(
            self.db, "SELECT region, count(*) FROM sales WHERE price >= :p GROUP BY ROLLUP(region)",
            {"p": 0})
        self.assertEqual([column[0] for column in cursor.description], ["region", "count(*)"])
        self.assertEqual(cursor.fetchall()[-1], (None, 50000))

    def test_many_columns_and_parameters(self) -> None:
        for results, parameters in ((", 1" * 300, []), (", ?" * 300, [None, 1] * 150)):
            self.assert_native(
                self.db, f"SELECT count(*){results} FROM sales GROUP BY region", parameters)
            self.assert_direct(self.db)

    def test_connections_that_cannot_write(self) -> None:
        db = self.connect("?mode=ro")
        db.execute("PRAGMA query_only = ON")
        self.assert_native(db, GROUPING)
        self.assert_direct(db)

    def test_open_cursors_leave_no_state(self) -> None:
        cursors = [hashagg.execute(self.db, GROUPING) for _ in range(3)]
        hashagg.load(self.db)
        self.assertEqual(list(zip(*cursors)), [(row,) * 3 for row in self.db.execute(GROUPING)])
        self.assertEqual(self.db.execute("SELECT * FROM temp.sqlite_master").fetchall(), [])
        self.assertFalse(self.db.in_transaction)
        self.connect().execute("DROP TABLE sales")

    def test_factories(self) -> None:
        self.db.text_factory = lambda text: text.upper()
        self.db.row_factory = lambda cursor, row: dict(zip(cursor.description, row))
        self.assert_native(self.db, GROUPING)

    def test_schema_change_by_another_connection(self) -> None:
        for index, results in enumerate(("*", "region, *")):
            sql = f"SELECT {results}, max(price) FROM sales GROUP BY region"
            self.assert_native(self.db, sql)
            self.connect().execute(f"ALTER TABLE sales ADD COLUMN note{index} DEFAULT 'new'")
            self.assert_native(self.db, sql)

    def test_extension_loading_stays_disabled(self) -> None:
        with self.assertRaisesRegex(sqlite3.OperationalError, "not authorized"):
            self.db.load_extension(hashagg.loadable_path())

    def test_python_that_cannot_load(self) -> None:
        with self.assertRaisesRegex(sqlite3.NotSupportedError, "enable-loadable-sqlite-extensions"):
            hashagg.load(cast(sqlite3.Connection, object()))


if __name__ == "__main__":
    unittest.main()
