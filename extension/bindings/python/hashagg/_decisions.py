"""Caches hashagg_rewrite's answers for one connection. Node's decisions.js has the same rules."""

from __future__ import annotations

import math
import re
import sqlite3
from time import perf_counter

from ._extension import query_rewrite

MAX_DECISION_COUNT = 512
MAX_SQL_LENGTH = 1 << 16
# A decision about a grouping expires after this time, since its tables grow and shrink.
LIFETIME_SECONDS = 1.0
# A decision not to rewrite also expires once native runs have taken this multiple of its own cost.
NATIVE_TIME_FACTOR = 100
# An application may write values into its SQL, so that no text repeats. After this many texts of
# one shape were not rewritten, later ones get no decision until one has a slow run.
MAX_NATIVE_SHAPE_COUNT = 16
SLOW_RUN_SECONDS = 2e-3
# If a rewritten run takes less than min_rows times this, its bound values may select few rows.
SECONDS_PER_ROW = 1e-7

_QUERY_START = re.compile(r"\s*(?:select|with|values|--|/\*)", re.IGNORECASE)
_PARAMETER = re.compile(r"[?:@$]")
# These two are for text in lower case.
_GROUPING = re.compile(r"group|distinct|(?:count|sum|total|avg|min|max)\s*\(")
_GROUPING_SETS = re.compile(r"rollup|cube|grouping|\(\s*\)")


def _get_shape(sql: str) -> bytes:
    """Returns `sql` without its digits and the contents of its string literals."""
    if "'" in sql:
        sql = "".join(sql.split("'")[::2])
    return sql.encode().translate(None, b"0123456789")


class Decision:
    """How to run one SQL text until the perf_counter() value `expires_at`."""

    __slots__ = ("rewritten", "expires_at", "native_budget", "short_seconds", "rewritten_seconds",
                 "native_seconds")

    def __init__(self, rewritten: str | None, expires_at: float, native_budget: float) -> None:
        self.rewritten = rewritten
        self.expires_at = expires_at
        self.native_budget = native_budget  # In seconds.
        self.short_seconds = 0.0
        # The duration of the latest run of each form.
        self.rewritten_seconds = math.inf
        self.native_seconds = 0.0

    def prefers_native(self) -> bool:
        """Whether the bound values, which hashagg_rewrite does not see, select few rows."""
        return self.native_seconds < self.rewritten_seconds < self.short_seconds


class DecisionCache:
    def __init__(self) -> None:
        self.entries: dict[str, Decision] = {}
        self._native_counts: dict[bytes, int] = {}  # By shape.

    def decide(self, db: sqlite3.Connection, sql: str) -> Decision | None:
        """Makes and caches a decision. Returns None if `sql` is not worth the cost of one."""
        if not isinstance(sql, str) or not _QUERY_START.match(sql):
            return None
        shape = _get_shape(sql)
        native_count = self._native_counts.get(shape, 0)
        if native_count >= MAX_NATIVE_SHAPE_COUNT and sql not in self.entries:
            return None
        if "hashagg_config" in sql:
            self.clear()
            return None

        decision = _make_decision(db, sql)
        if len(sql) <= MAX_SQL_LENGTH:
            if len(self.entries) >= MAX_DECISION_COUNT:
                self.entries.clear()
            if len(self._native_counts) >= MAX_DECISION_COUNT:
                self._native_counts.clear()
            self._native_counts[shape] = (
                0 if decision.rewritten else native_count + (sql not in self.entries))
            self.entries[sql] = decision
        return decision

    def forget(self, sql: str) -> None:
        """Makes the next run of `sql`, or of a text with its shape, get a new decision."""
        self.entries.pop(sql, None)
        if self._native_counts.get(shape := _get_shape(sql), 0) >= MAX_NATIVE_SHAPE_COUNT:
            self._native_counts[shape] = MAX_NATIVE_SHAPE_COUNT - 1

    def clear(self) -> None:
        self.entries.clear()
        self._native_counts.clear()


def _make_decision(db: sqlite3.Connection, sql: str) -> Decision:
    start = perf_counter()
    try:
        rewritten, min_rows = query_rewrite(db, sql)
    except sqlite3.Error as error:
        # Running the statement would lose the interrupt, or wait for the lock a second time.
        if str(error) in ("interrupted", "database is locked"):
            raise
        rewritten, min_rows = None, 0
    end = perf_counter()
    lowered = sql.lower()
    decision = Decision(
        rewritten, end + LIFETIME_SECONDS if rewritten or _GROUPING.search(lowered) else math.inf,
        NATIVE_TIME_FACTOR * (end - start))
    # SQLite cannot run grouping sets itself.
    if rewritten and _PARAMETER.search(sql) and not _GROUPING_SETS.search(lowered):
        decision.short_seconds = min_rows * SECONDS_PER_ROW
    return decision
