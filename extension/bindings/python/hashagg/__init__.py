"""Exact, fast GROUP BY for SQLite.

    db = hashagg.connect("flights.db")
    db.execute("SELECT carrier, count(*) FROM flights GROUP BY carrier").fetchall()
"""

from ._connection import connect, install
from ._extension import execute, load, loadable_path

__all__ = ["connect", "execute", "install", "load", "loadable_path"]
