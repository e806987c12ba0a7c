"""Subclasses of sqlite3's Connection and Cursor that run each query in its faster form."""

from __future__ import annotations

import functools
import sqlite3
import types
from contextlib import closing
from time import perf_counter
from typing import Any

from ._decisions import SLOW_RUN_SECONDS, DecisionCache
from ._extension import is_stale_rewrite, load

# install() replaces sqlite3.connect. The others avoid the cost of super() in every statement.
_connect = sqlite3.connect
_create_cursor: Any = sqlite3.Connection.cursor
_execute = sqlite3.Cursor.execute

_FACTORY_ARGUMENT_INDEX = 5


class Cursor(sqlite3.Cursor):
    connection: Connection

    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        cache = self.connection._hashagg_decisions
        start = perf_counter()
        decision = cache.entries.get(sql)
        if decision is None or start > decision.expires_at:
            decision = cache.decide(self.connection, sql)
            start = perf_counter()
        try:
            if decision is None:
                _execute(self, sql, parameters)
                if perf_counter() - start > SLOW_RUN_SECONDS and self.description:
                    cache.forget(sql)
            elif decision.rewritten is None:
                _execute(self, sql, parameters)
                decision.native_budget -= perf_counter() - start
                if decision.native_budget < 0:
                    decision.expires_at = 0
            elif decision.prefers_native():
                _execute(self, sql, parameters)
                decision.native_seconds = perf_counter() - start
            else:
                _execute(self, decision.rewritten, parameters)
                decision.rewritten_seconds = perf_counter() - start
            return self
        except sqlite3.OperationalError as error:
            cache.forget(sql)
            if decision is None or decision.rewritten is None or not is_stale_rewrite(error):
                raise
        return Cursor.execute(self, sql, parameters)


class Connection(sqlite3.Connection):
    _hashagg_decisions: DecisionCache
    _hashagg_is_loaded = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Connection:
        self = super().__new__(cls)
        self._hashagg_decisions = DecisionCache()
        return self

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        try:
            load(self)
        except BaseException:
            sqlite3.Connection.close(self)
            raise
        self._hashagg_is_loaded = True

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return _create_cursor(
            self, Cursor if factory is sqlite3.Cursor else combine_classes(factory, Cursor))

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor: Cursor = _create_cursor(self, Cursor)
        return cursor.execute(sql, parameters)

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        self._hashagg_decisions.clear()  # The script may call hashagg_config.
        return super().executescript(script)

    def set_authorizer(self, *args: Any, **kwargs: Any) -> None:
        self._hashagg_decisions.clear()
        super().set_authorizer(*args, **kwargs)


@functools.lru_cache(maxsize=64)
def combine_classes(factory: Any, accelerated: type) -> Any:
    """Returns a subclass of `factory` whose calls of super() reach `accelerated`.

    A factory that is not such a class is returned unchanged, and its queries are not rewritten.
    """
    native = accelerated.__bases__[0]
    if factory is native:
        return accelerated
    if (not isinstance(factory, type) or not issubclass(factory, native)
            or issubclass(factory, accelerated)):
        return factory
    return types.new_class(factory.__name__, (factory, accelerated),
                           exec_body=lambda names: names.update(__module__=factory.__module__))


def connect(*args: Any, **kwargs: Any) -> sqlite3.Connection:
    """Like sqlite3.connect(), but the connection runs its large groupings through hashagg."""
    arguments = list(args)
    if len(arguments) > _FACTORY_ARGUMENT_INDEX:
        arguments[_FACTORY_ARGUMENT_INDEX] = combine_classes(
            arguments[_FACTORY_ARGUMENT_INDEX], Connection)
    else:
        kwargs["factory"] = combine_classes(kwargs.get("factory", sqlite3.Connection), Connection)
    db: sqlite3.Connection = _connect(*arguments, **kwargs)
    # The factory is a function, or a class that calls sqlite3.Connection.__init__ by name.
    if not getattr(db, "_hashagg_is_loaded", False):
        load(db)
    return db


def install() -> None:
    """Makes every later call of sqlite3.connect() a call of hashagg.connect()."""
    with closing(connect(":memory:")):  # Raises now if the extension is unavailable.
        for module in (sqlite3, sqlite3.dbapi2):
            setattr(module, "connect", connect)
