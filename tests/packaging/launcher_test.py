"""Tests the hashagg-run script that the variable HASHAGG_RUN names."""

import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from support import GROUPING, TEST_DIRECTORY, SalesTestCase

LAUNCHER = os.environ["HASHAGG_RUN"]
LAST_PATH = "SELECT DISTINCT path FROM hashagg_last_run;"
ROLLUP = "SELECT region, count(*) FROM sales WHERE region IS NOT ';' GROUP BY ROLLUP(region);"

PRINT_SUITES = """
import sqlite3, support
for sql, result in support.run_suites(sqlite3.connect):
    print(ascii((sql, result)))
"""

# Python looks each function up in the global scope, as the dynamic linker does for a C program.
CALL_C_API = f"""
import ctypes, sys
ctypes.CDLL("libsqlite3.so.0", ctypes.RTLD_GLOBAL)
api = ctypes.CDLL(None)
api.sqlite3_sql.restype = ctypes.c_char_p
db, statement, tail = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
api.sqlite3_open(sys.argv[1].encode(), ctypes.byref(db))
sql = b"{ROLLUP} rest"
print(api.sqlite3_prepare_v2(db, sql, -1, ctypes.byref(statement), ctypes.byref(tail)), tail.value)
api.sqlite3_exec(db, b"CREATE INDEX by_price ON sales(price)", None, None, None)
print(api.sqlite3_step(statement), api.sqlite3_sql(statement).decode())
print(api.sqlite3_finalize(statement), api.sqlite3_exec(db, b"{ROLLUP}", None, None, None))
print(api.sqlite3_close(db))
"""


def run_program(*command: str | Path, script: str = "", **variables: str) -> tuple[str, str]:
    result = subprocess.run(command, input=script, env={**os.environ, **variables},
                            cwd=TEST_DIRECTORY, capture_output=True, text=True)
    return result.stdout, result.stderr


class LauncherTest(SalesTestCase):
    def run_shell(self, script: str, *launcher: str | Path, **variables: str) -> tuple[str, str]:
        return run_program(*launcher, "sqlite3", "-batch", "-init", "/dev/null", self.file,
                           script=script, **variables)

    def test_shell(self) -> None:
        script = (f".headers on\n{GROUPING};\nSELECT nothing FROM sales GROUP BY 1;\n"
                  f"CREATE VIEW prices AS {GROUPING};\nSELECT * FROM prices;\nDROP VIEW prices;\n"
                  "PRAGMA table_info(sales);\n.schema\n.headers off\n")
        output, errors = self.run_shell(script)
        self.assertEqual(self.run_shell(script + LAST_PATH, LAUNCHER),
                         (output + "direct\n", errors))

    def test_grouping_sets(self) -> None:
        output, errors = self.run_shell(f"{ROLLUP} {LAST_PATH}", LAUNCHER)
        self.assertEqual((output.splitlines()[-2:], errors), (["|50000", "direct"], ""))

    def test_c_api(self) -> None:
        self.assertEqual(run_program(LAUNCHER, sys.executable, "-c", CALL_C_API, self.file),
                         (f"0 b' rest'\n100 {ROLLUP}\n0 0\n0\n", ""))

    def test_log(self) -> None:
        script = (".parameter set :p 'secret'\n"
                  "SELECT region, count(*)\nFROM sales WHERE region != :p GROUP BY 1;\n"
                  "SELECT * FROM sales WHERE rowid = 1;\n"
                  "SELECT count(random()) FROM sales GROUP BY region;\n")
        _, errors = self.run_shell(script, LAUNCHER, HASHAGG_LOG="1")
        self.assertRegex(errors, r'\Ahashagg: path=direct ms=[\d.]+ reason="" sql="SELECT .*"\n'
                         r'hashagg: path=native ms=[\d.]+ reason="volatile_function: .*"\n\Z')
        self.assertNotIn("secret", errors)

    def test_suites(self) -> None:
        expected, _ = run_program(sys.executable, "-c", PRINT_SUITES)
        actual, log = run_program(LAUNCHER, sys.executable, "-c", PRINT_SUITES,
                                  HASHAGG_MIN_ROWS="0", HASHAGG_LOG="1")
        self.assertEqual(actual.splitlines(), expected.splitlines())
        self.assertGreater(log.count("path=direct"), 300)

    def test_unavailable_extension(self) -> None:
        output, errors = self.run_shell(f"{GROUPING};\n" * 2, LAUNCHER, HASHAGG_THREADS="0")
        self.assertEqual(output, self.run_shell(f"{GROUPING};\n" * 2)[0])
        self.assertRegex(errors, r"\Ahashagg-run: .*HASHAGG_THREADS=0 must be .*\n\Z")
        copy = shutil.copy(LAUNCHER, self.directory)
        self.assertRegex(run_program(copy, "true")[1], r"\Ahashagg-run: cannot read .*\n\Z")


if __name__ == "__main__":
    unittest.main()
