"""Ratios to native: the workloads, the feed path, table sizes, interfaces and subtotals."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial

from report import Report
from timing import Case, connect, quote_text
from workload import Workload, read_workload, build_uniform_table, list_workload_names

H2O = read_workload("h2o")
H2O_SMALL_RESULTS = [name for name in H2O.queries if name != "q10"]
BY_KEY = "SELECT k, count(*), avg(v) FROM t GROUP BY k"


def make_h2o_case(report: Report, name: str, **config: int) -> Case:
    database = H2O.build_database(report.scale)
    return Case(database, H2O.queries[name].sql, config=tuple(config.items()))


def is_syntax_supported(db: sqlite3.Connection, sql: str) -> bool:
    try:
        db.execute("EXPLAIN " + sql)
    except sqlite3.OperationalError as error:
        if "syntax error" in str(error):
            return False
    return True


def run_workload(report: Report, workload: Workload) -> None:
    queries = {f"{workload.name}/{name}": query for name, query in workload.queries.items()}
    if not any(map(report.is_selected, queries)):
        return
    database = workload.build_database(report.scale)
    # While this connection is open, what it wrote stays in the WAL.
    with closing(connect(database)) as db:
        db.executescript("PRAGMA wal_autocheckpoint = 0;" + workload.get_directive("writer"))
        for name, query in queries.items():
            if is_syntax_supported(db, query.sql):
                report.measure_ratio(name, partial(Case, database, query.sql), query.target)
            elif report.is_selected(name):
                report.add_figure(name, "needs a newer SQLite")


def measure_workloads(report: Report) -> None:
    for name in list_workload_names():
        run_workload(report, read_workload(name))
    report.add_geometric_mean("h2o/q[1-7]", 40)
    report.add_geometric_mean("applications/.*", 10)
    report.add_geometric_mean("tpch/.*", 5)
    report.add_geometric_mean("ssb/.*", 7)
    report.add_geometric_mean("clickbench/.*")


def measure_feed_path(report: Report) -> None:
    for name in H2O_SMALL_RESULTS:
        make_case = partial(make_h2o_case, report, name, direct_scan=0)
        report.measure_ratio(f"feed/{name}", make_case, 3.5)
    report.add_geometric_mean("feed/q[1-7]", 4.5)


def measure_table_sizes(report: Report) -> None:
    def make_case(row_count: int) -> Case:
        return Case(build_uniform_table(row_count, 100), BY_KEY)

    for row_count in (1_000, 10_000, 100_000, 1_000_000):
        report.measure_ratio(f"size/{row_count}", partial(make_case, row_count))


def measure_interfaces(report: Report) -> None:
    def make_case(sql: str, native_sql: str, read_sql: str) -> Case:
        database = build_uniform_table(report.scale_count(2_000_000), 10_000)
        return Case(database, sql, native_sql, read_sql)

    since = "SELECT k, count(*), avg(v) FROM t WHERE k >= {} GROUP BY k"
    counts = "SELECT k, count(*) AS n FROM t GROUP BY k"
    join = "SELECT t.k, n FROM t CROSS JOIN {} AS g ON g.k = t.k WHERE t.rowid <= 20000"
    as_json = ("WITH g AS MATERIALIZED ({}) "
               "SELECT json_object('k', k, 'n', n) FROM g").format(counts)
    for name, *parts in [
        ("table", BY_KEY, "", "SELECT * FROM result"),
        ("parameters", since.format(":since"), since.format(10), "SELECT * FROM result(10)"),
        ("query", BY_KEY, "", f"SELECT c1, c2, c3 FROM hashagg_query({quote_text(BY_KEY)})"),
        ("query-json", counts, as_json, f"SELECT row FROM hashagg_query({quote_text(counts)})"),
        ("join", counts, join.format(f"({counts})"), join.format("result")),
    ]:
        report.measure_ratio(f"interface/{name}", partial(make_case, *parts))


def measure_sets_and_statistics(report: Report) -> None:
    def make_case(sql: str, native_sql: str = "") -> Case:
        return Case(H2O.build_database(report.scale), sql, native_sql)

    keys = ["id1", "id2", "id4", "id5"]
    select = "SELECT {}, count(*), sum(v1) FROM x GROUP BY {}"
    sets = select.format(", ".join(keys), f"GROUPING SETS({', '.join(keys)})")
    arms = [select.format(", ".join(k if k == key else "NULL" for k in keys), key) for key in keys]
    report.measure_ratio("sets/four", partial(make_case, sets, " UNION ALL ".join(arms)), 80)
    for name, sql in [
        ("q6", "SELECT id4, id5, median(v3), stddev(v3) FROM x GROUP BY id4, id5"),
        ("q9", "SELECT id2, id4, corr(v1, v2) * corr(v1, v2) FROM x GROUP BY id2, id4"),
    ]:
        report.measure_ratio(f"statistics/{name}", partial(make_case, sql), 20)


SECTIONS: list[Callable[[Report], None]] = [
    measure_workloads, measure_feed_path, measure_table_sizes, measure_interfaces,
    measure_sets_and_statistics]
