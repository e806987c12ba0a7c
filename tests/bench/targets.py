"""Figures other than a ratio to native: threads, NULLs, fixed costs, growth and spilling."""

import multiprocessing
import re
import sqlite3
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from breadth import BY_KEY, H2O, make_h2o_case
from report import Report
from timing import (EXTENSION, Case, Run, connect, create_result_table, measure_hashagg,
                    measure_native, measure_seconds, quote_text, run_once, verify_result)
from workload import BENCH_DIRECTORY, BUILD_DIRECTORY, build_uniform_table

MIB = 1 << 20


def measure_thread_scaling(report: Report) -> None:
    def measure(query: str, name: str) -> None:
        serial_seconds, parallel_seconds = (
            measure_hashagg(make_h2o_case(report, query, threads=thread_count)).seconds
            for thread_count in (1, 2))
        speedup = serial_seconds / parallel_seconds
        # Amdahl's law for 2 threads: 1 / speedup = serial_fraction + (1 - serial_fraction) / 2.
        serial_fraction = min(1, max(0, 2 / speedup - 1))
        report.add_figure(
            name, f"1 thread {serial_seconds:.3f} s, 2 threads {parallel_seconds:.3f} s: "
            f"{speedup:.2f}x, serial fraction {serial_fraction:.0%}  target 1.7x", speedup >= 1.7)

    for query in H2O.queries:
        report.measure(f"threads/{query}", partial(measure, query))


def measure_null_cost(report: Report) -> None:
    def measure(key: str, name: str) -> None:
        sql = f"SELECT {key}, count(*), avg(v) FROM t GROUP BY 1"
        row_count = report.scale_count(4_000_000)
        tables = (build_uniform_table(row_count, 100, percent) for percent in (0, 5))
        without, with_nulls = (measure_hashagg(Case(table, sql)).seconds for table in tables)
        cost = with_nulls / without - 1
        report.add_figure(name, f"5% NULL keys cost {cost:+.1%}  target 5%", cost <= 0.05)

    report.measure("null-cost/integer", partial(measure, "k"))
    report.measure("null-cost/text", partial(measure, "name"))


def measure_median_ms(db: sqlite3.Connection, sql: str) -> float:
    return 1e3 * statistics.median(
        measure_seconds(lambda: db.execute(sql).fetchall()) for _ in range(200))


def measure_tiny_tables(report: Report) -> None:
    def measure(row_count: int, name: str) -> None:
        case = Case(build_uniform_table(row_count, 5), BY_KEY)
        verify_result(case)
        with closing(connect(case.database)) as db:
            create_result_table(db, case)
            function_sql = f"SELECT c1, c2, c3 FROM hashagg_query({quote_text(BY_KEY)})"
            native_ms, table_ms, function_ms = (
                measure_median_ms(db, sql) for sql in (BY_KEY, case.read_sql, function_sql))
        report.add_figure(
            name, f"native {1e3 * native_ms:.0f} us; with a cached plan, table "
            f"{1e3 * (table_ms - native_ms):+.0f} us, hashagg_query "
            f"{1e3 * (function_ms - native_ms):+.0f} us  target +30 us",
            max(table_ms, function_ms) <= native_ms + 0.03)

    for row_count in (1, 10, 100, 1000, 10_000):
        report.measure(f"tiny/{row_count}", partial(measure, row_count))


def run_in_new_process(function: Callable[[], Run]) -> tuple[Run, int]:
    """Returns the result of `function` and the peak resident set size of its process in bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_with_peak_rss, function).result()


def run_with_peak_rss(function: Callable[[], Run]) -> tuple[Run, int]:
    run = function()
    # getrusage would include the parent's peak.
    match = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return run, int(match[1]) * 1024


def load_once() -> Run:
    with closing(sqlite3.connect(":memory:")) as db:
        db.enable_load_extension(True)
        return Run(measure_seconds(lambda: db.load_extension(EXTENSION)))


def measure_load_time(report: Report) -> None:
    def measure(name: str) -> None:
        ms = 1e3 * statistics.median(run_in_new_process(load_once)[0].seconds for _ in range(7))
        report.add_figure(name, f"{ms:.2f} ms in a new process  target 5 ms", ms < 5)

    report.measure("load", measure)


def measure_growth(report: Report) -> None:
    def measure(group_counts: tuple[int, int], name: str) -> None:
        row_count = report.scale_count(500_000)
        small, large = (measure_hashagg(Case(build_uniform_table(size, count), BY_KEY))
                        for size, count in zip((row_count, 10 * row_count), group_counts))
        report.add_figure(
            name, f"time {small.seconds:.3f} s to {large.seconds:.3f} s "
            f"({large.seconds / small.seconds:.1f}x), peak {small.peak_bytes / MIB:.1f} "
            f"MiB to {large.peak_bytes / MIB:.1f} MiB")

    group_count = report.scale_count(100_000)
    report.measure("growth/10x-rows", partial(measure, (1000, 1000)))
    report.measure("growth/10x-rows-and-groups", partial(measure, (group_count, 10 * group_count)))


def measure_spill(report: Report) -> None:
    def measure(name: str) -> None:
        case = make_h2o_case(report, "q10", memory_limit=128 * MIB)
        run, peak_rss = run_in_new_process(partial(run_once, case, verify_result(case)))
        speedup = measure_native(case) / run.seconds
        report.add_figure(
            name, f"limit 128 MiB: {run.seconds:.2f} s, {speedup:.1f}x, {run.path}, "
            f"spilled {run.spilled_bytes / MIB:.0f} MiB, peak resident "
            f"{peak_rss / MIB:.0f} MiB including Python  target 2x and 192 MiB",
            speedup >= 2 and peak_rss < 192 * MIB and "native" not in run.path)

    report.measure("spill/q10", measure)


def run_core_benchmarks(report: Report) -> None:
    """Runs the benchmarks of core/, which print their own results."""
    def measure(program: str, name: str) -> None:
        process = subprocess.run(
            [BUILD_DIRECTORY / "tests" / program], stdout=subprocess.PIPE, text=True)
        report.add_figure(name, "\n" + process.stdout.rstrip())
        if process.returncode != 0:
            report.failures.append(f"{name:36} FAILED with status {process.returncode}")

    for source in sorted(BENCH_DIRECTORY.glob("*_bench.cc")):
        report.measure("core/" + source.stem.removesuffix("_bench"), partial(measure, source.stem))


SECTIONS: list[Callable[[Report], None]] = [
    measure_thread_scaling, measure_null_cost, measure_tiny_tables, measure_load_time,
    measure_growth, measure_spill, run_core_benchmarks]
