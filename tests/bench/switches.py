"""The one-line switches: a Django application, and the cost to a statement that gains nothing."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from report import Ratio, Report
from timing import EXTENSION, Run
from workload import (BENCH_DIRECTORY, BUILD_DIRECTORY, CACHE_DIRECTORY, ROOT_DIRECTORY,
                      build_database)

FRAMEWORKS_PYTHON = BUILD_DIRECTORY / "conda/frameworks/bin/python"
PACKAGE_DIRECTORY = CACHE_DIRECTORY / "packages"

OVERHEAD_SETUP = """
    CREATE TABLE t(id INTEGER PRIMARY KEY, parent INTEGER, k INTEGER, v REAL);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
    INSERT INTO t SELECT i, i % 10000, i % 7, i / 8.0 FROM n;
    CREATE INDEX by_parent ON t(parent);"""
# Each run has another number, which is bound to `?`, or written in place of `$`.
OVERHEAD_QUERIES = {
    "lookup": "SELECT * FROM t WHERE id = ?",
    "lookup-literal": "SELECT * FROM t WHERE id = $",
    "grouping": "SELECT k, sum(v) FROM t WHERE parent = ? GROUP BY k",
    "grouping-literal": "SELECT k, sum(v) FROM t WHERE parent = $ GROUP BY k",
    "grouping-range": "SELECT k, sum(v) FROM t WHERE id > 199980 - ? % 10 GROUP BY k",
}


def stage_packages() -> None:
    """Copies the Python and Node packages, with the built extension, to PACKAGE_DIRECTORY."""
    for source, name in (("python/hashagg", "hashagg"), ("node", "sqlite-hashagg")):
        shutil.copytree(ROOT_DIRECTORY / "extension/bindings" / source, PACKAGE_DIRECTORY / name,
                        dirs_exist_ok=True)
        shutil.copy(EXTENSION + ".so", PACKAGE_DIRECTORY / name)


def read_json_lines(*command: str | Path) -> list[dict[str, Any]]:
    search_paths = {"PYTHONPATH": str(PACKAGE_DIRECTORY), "NODE_PATH": str(PACKAGE_DIRECTORY)}
    output = subprocess.check_output(command, env={**os.environ, **search_paths}, text=True)
    return [json.loads(line) for line in output.splitlines()]


def measure_django(report: Report) -> None:
    if not (report.is_selected("django/") or "django" in report.only):
        return
    if not FRAMEWORKS_PYTHON.exists():
        report.add_figure("django", f"not installed in {FRAMEWORKS_PYTHON.parents[1]}")
        return
    stage_packages()
    order_count = report.scale_count(1_000_000)
    native_runs, accelerated_runs = (
        read_json_lines(FRAMEWORKS_PYTHON, BENCH_DIRECTORY / "django_app.py", engine,
                        CACHE_DIRECTORY / f"django-{order_count}.db", str(order_count), report.only)
        for engine in ("django.db.backends.sqlite3", "hashagg.django"))
    for native, accelerated in zip(native_runs, accelerated_runs, strict=True):
        name = f"django/{native['name']}"
        if accelerated["digest"] != native["digest"]:
            report.failures.append(f"{name:36} FAILED: differs from Django's SQLite backend")
            continue
        run = Run(accelerated["seconds"], accelerated["path"])
        report.ratios[name] = Ratio(name, native["seconds"], run, None)
        print(report.ratios[name], flush=True)
    report.add_geometric_mean("django/.*", 10)


def measure_overhead(report: Report) -> None:
    def measure(name: str, *command: str | Path) -> None:
        stage_packages()
        for case in read_json_lines(*command, build_database("overhead", OVERHEAD_SETUP),
                                    json.dumps(OVERHEAD_QUERIES)):
            native_us, accelerated_us = case["microseconds"]
            target_us = 1.1 * native_us + 2
            report.add_figure(
                f"{name}/{case['name']}", f"native {native_us:.1f} us, accelerated "
                f"{accelerated_us:.1f} us  target {target_us:.1f} us", accelerated_us <= target_us)

    report.measure("overhead/python", lambda name: measure(
        name, sys.executable, BENCH_DIRECTORY / "overhead.py"))
    if shutil.which("node"):
        report.measure("overhead/node", lambda name: measure(
            name, "node", BENCH_DIRECTORY / "overhead.js"))


SECTIONS: list[Callable[[Report], None]] = [measure_overhead, measure_django]
