"""Times hashagg against native SQLite, after checking that their results are equal.

Exits with 1 if a result differs. A missed target is only marked SHORT, since times vary.
"""

import argparse
import os
import sqlite3
import sys

import breadth
import chart
import duck
import switches
import targets
from report import Report
from workload import CACHE_DIRECTORY, ROOT_DIRECTORY


def draw_chart(report: Report, machine: str) -> None:
    """Only a run of every H2O query at full size replaces the README's chart."""
    names = {f"h2o/{name}": query.sql for name, query in breadth.H2O.queries.items()}
    if not names.keys() <= report.ratios.keys():
        return
    path = (ROOT_DIRECTORY / "docs" if report.scale == 1 else CACHE_DIRECTORY) / "speed.svg"
    path.parent.mkdir(exist_ok=True)
    title = f"GROUP BY on {breadth.H2O.get_row_count(report.scale):,} rows ({machine})"
    ratios = [(sql, report.ratios[name]) for name, sql in names.items()]
    path.write_text(chart.draw_svg(title, ratios), encoding="utf-8")
    print(f"\nDrew {path.relative_to(ROOT_DIRECTORY)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX",
                        help="run the cases whose name matches, such as h2o/q1 or ^threads")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    args = parser.parse_args()

    machine = f"SQLite {sqlite3.sqlite_version}, {len(os.sched_getaffinity(0))} cores"
    print(machine)
    report = Report(args.only, args.scale)
    for section in [*breadth.SECTIONS, *targets.SECTIONS, *switches.SECTIONS,
                    duck.compare_with_duckdb]:
        section(report)
    report.print_summary()
    draw_chart(report, machine)
    return int(bool(report.failures) or not (report.ratios or report.figures))


if __name__ == "__main__":
    sys.exit(main())
