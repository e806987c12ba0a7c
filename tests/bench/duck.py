"""The H2O queries in DuckDB, on its own format, where Python can import it."""

import csv
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from breadth import H2O, make_h2o_case
from report import Report
from timing import Run, make_count_cells_query, find_fastest_run, measure_hashagg, measure_seconds

try:
    import duckdb
    INSTALLED = True
except ImportError:
    INSTALLED = False


def import_database(source: Path) -> Path:
    target = source.with_suffix(f".{duckdb.__version__}.duckdb")
    if target.exists():
        return target
    csv_path, temporary_path = source.with_suffix(".csv"), source.with_suffix(".importing")
    temporary_path.unlink(missing_ok=True)
    with closing(sqlite3.connect(source)) as db, csv_path.open("w", newline="") as file:
        rows = db.execute("SELECT * FROM x")
        writer = csv.writer(file)
        writer.writerow(column[0] for column in rows.description)
        writer.writerows(rows)
    with duckdb.connect(temporary_path) as duckdb_connection:
        duckdb_connection.execute(
            "CREATE TABLE x AS SELECT * FROM read_csv(?, header = true)", [str(csv_path)])
    csv_path.unlink()
    return temporary_path.rename(target)


def compare_with_duckdb(report: Report) -> None:
    def measure(query: str, name: str) -> None:
        case = make_h2o_case(report, query)
        with duckdb.connect(import_database(case.database), read_only=True) as duckdb_connection:
            column_count = len(duckdb_connection.sql(case.sql).columns)
            read_sql = make_count_cells_query(case.sql, column_count)
            run = find_fastest_run(lambda: Run(
                measure_seconds(lambda: duckdb_connection.execute(read_sql).fetchall())))
        report.add_figure(name, f"DuckDB {duckdb.__version__} after an import {run.seconds:.3f} s, "
                          f"hashagg {measure_hashagg(case).seconds:.3f} s")

    if not INSTALLED:
        report.measure(
            "duckdb", lambda name: report.add_figure(name, "not installed for this Python"))
        return
    for query in H2O.queries:
        report.measure(f"duckdb/{query}", partial(measure, query))
