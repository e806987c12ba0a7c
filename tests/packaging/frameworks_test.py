"""Tests pandas, SQLAlchemy and Datasette on accelerated connections."""

import asyncio
import sqlite3
import unittest
from contextlib import closing

import pandas
import sqlalchemy
from datasette.app import Datasette  # Imports the plugin, which calls hashagg.install().
from datasette.plugins import get_plugins

import hashagg
from support import GROUPING, SalesTestCase

LAST_PATH = "SELECT path FROM hashagg_last_run"


class FrameworksTest(SalesTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.native = self.enterContext(closing(sqlite3.Connection(self.file)))

    def test_pandas(self) -> None:
        db = self.enterContext(closing(hashagg.connect(self.file)))
        pandas.testing.assert_frame_equal(
            pandas.read_sql(GROUPING, db), pandas.read_sql(GROUPING, self.native), check_exact=True)
        self.assertEqual(db.execute(LAST_PATH).fetchall(), [("direct",)])

    def test_sqlalchemy(self) -> None:
        hashagg.install()
        engine = sqlalchemy.create_engine(f"sqlite:///{self.file}")
        self.addCleanup(engine.dispose)
        sales = sqlalchemy.Table("sales", sqlalchemy.MetaData(), autoload_with=engine)
        query = (sqlalchemy.select(sales.c.region, sqlalchemy.func.sum(sales.c.price))
                 .where(sales.c.product.in_(range(50))).group_by(sales.c.region))
        with engine.connect() as connection:
            self.assertEqual(connection.execute(query).all(), self.native.execute(
                "SELECT region, sum(price) FROM sales WHERE product < 50 GROUP BY 1").fetchall())
            self.assertEqual(connection.exec_driver_sql(LAST_PATH).scalar(), "direct")

    def test_datasette_facet(self) -> None:
        self.assertIn("hashagg", [plugin["name"] for plugin in get_plugins()])
        datasette = Datasette([str(self.file)], settings={
            "num_sql_threads": 0, "facet_time_limit_ms": 60_000, "sql_time_limit_ms": 60_000})
        database = datasette.get_database("sales")
        self.addCleanup(database.close)
        page = asyncio.run(datasette.client.get("/sales/sales.json?_facet=region&_nosuggest=1"))
        facet = page.json()["facet_results"]["region"]["results"]
        self.assertEqual([(row["value"], row["count"]) for row in facet], self.native.execute(
            "SELECT region, count(*) FROM sales WHERE region NOTNULL GROUP BY 1 ORDER BY 2 DESC, 1"
        ).fetchall())
        self.assertEqual(asyncio.run(database.execute(LAST_PATH)).single_value(), "direct")


if __name__ == "__main__":
    unittest.main()
