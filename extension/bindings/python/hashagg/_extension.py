"""Loads the extension, and calls its SQL functions."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any, Union

Parameters = Union[Sequence[Any], Mapping[str, Any]]


def loadable_path() -> str:
    """The path of the extension, for a driver's own way of loading it."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "hashagg.so")


def load(db: sqlite3.Connection) -> None:
    """Adds hashagg to the connection, and leaves extension loading disabled."""
    if not hasattr(db, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            "This Python's sqlite3 module was built without extension loading, so it cannot load "
            "hashagg. Use your distribution's Python (/usr/bin/python3) or conda-forge's, or build "
            "Python with --enable-loadable-sqlite-extensions (for pyenv, put that in "
            "PYTHON_CONFIGURE_OPTS).")
    db.enable_load_extension(True)
    try:
        db.load_extension(loadable_path())
    except sqlite3.OperationalError as error:
        raise sqlite3.OperationalError(f"cannot load {loadable_path()}: {error}") from None
    finally:
        db.enable_load_extension(False)


def query_rewrite(db: sqlite3.Connection, sql: str,
                  min_rows: int | None = None) -> tuple[str | None, int]:
    """Returns the result of hashagg_rewrite(sql, min_rows), and the min_rows setting."""
    # A plain cursor and a blob bypass the connection's row_factory and text_factory.
    blob, setting = sqlite3.Cursor(db).execute(
        "SELECT CAST(hashagg_rewrite(?, ifnull(?, hashagg_config('min_rows'))) AS BLOB), "
        "hashagg_config('min_rows')", (sql, min_rows)).fetchall()[0]
    if blob is None:
        return None, setting
    # The blob has the database's encoding, and starts with an ASCII keyword.
    encoding = "utf-16-be" if blob[0] == 0 else "utf-16-le" if blob[1] == 0 else "utf-8"
    return blob.decode(encoding), setting


def is_stale_rewrite(error: Exception) -> bool:
    """Whether a rewritten query failed because a schema change altered its column count."""
    return isinstance(error, sqlite3.OperationalError) and str(error).startswith("table #columns ")


def execute(db: sqlite3.Connection, sql: str, parameters: Parameters = ()) -> sqlite3.Cursor:
    """Like db.execute() for one SELECT, but through hashagg whatever the size of its tables.

    It loads hashagg if necessary, and also works on read-only and query_only connections.
    """
    try:
        rewritten, _ = query_rewrite(db, sql, min_rows=0)
    except sqlite3.OperationalError as error:
        if not str(error).startswith("no such function: hashagg_"):
            raise
        load(db)
        rewritten, _ = query_rewrite(db, sql, min_rows=0)
    if rewritten is None:
        # Raises the error of an invalid query, or of a statement that is not a query.
        sqlite3.Cursor(db).execute("SELECT hashagg_signature(?)", (sql,)).fetchall()
        return db.execute(sql, parameters)
    try:
        return db.execute(rewritten, parameters)
    except sqlite3.OperationalError as error:
        if not is_stale_rewrite(error):
            raise
    return execute(db, sql, parameters)
