"""Usage: overhead.py DATABASE QUERIES_JSON. Times small statements for switches.py."""

import json
import sqlite3
import sys
import time

import hashagg

RUN_COUNT = 100
ROUND_COUNT = 100


def measure_microseconds(db: sqlite3.Connection, sql: str, first_number: int) -> float:
    calls = [(sql.replace("$", str(number)), (number,) * sql.count("?"))
             for number in range(first_number, first_number + RUN_COUNT)]
    start = time.perf_counter()
    for text, parameters in calls:
        db.execute(text, parameters).fetchall()
    return (time.perf_counter() - start) / RUN_COUNT * 1e6


def main() -> None:
    for name, sql in json.loads(sys.argv[2]).items():
        connections = [sqlite3.connect(sys.argv[1]), hashagg.connect(sys.argv[1])]
        rounds = [[measure_microseconds(db, sql, index * RUN_COUNT) for db in connections]
                  for index in range(ROUND_COUNT)]
        print(json.dumps({"name": name, "microseconds": [min(times) for times in zip(*rounds)]}))


if __name__ == "__main__":
    main()
