"""Django's SQLite backend, with its large aggregations computed by hashagg."""

import sqlite3
from typing import Any

import django
from django.core.exceptions import ImproperlyConfigured
from django.db.backends.sqlite3 import base

from .._connection import Connection, combine_classes
from .operations import DatabaseOperations, get_day_offset

if django.VERSION < (4, 2):
    raise ImproperlyConfigured(
        f"hashagg.django requires Django 4.2 or later, not {django.get_version()}.")


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations

    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        factory = combine_classes(conn_params.get("factory", sqlite3.Connection), Connection)
        db: sqlite3.Connection = super().get_new_connection({**conn_params, "factory": factory})
        db.create_function("django_day_offset", 3, get_day_offset, deterministic=True)
        return db
