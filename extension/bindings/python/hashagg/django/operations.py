"""Trunc, Extract and date lookups as SQL.

Django calls a Python function for every row. For a column, this backend emits

    coalesce(CASE WHEN <the value has Django's format> THEN <strftime of the local time> END,
             <Django's call>)

The local time adds django_day_offset(), which hashagg calls once for each distinct day. It is NULL
for a day on which an offset changes, so Django's own function computes those rows, and any value
in another format.
"""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Sequence
from typing import Any

from django.db.backends.sqlite3 import operations
from django.db.backends.sqlite3._functions import _sqlite_datetime_parse

Sql = tuple[str, Sequence[Any]]

# Only a column is cheap and safe to evaluate several times.
_COLUMN = re.compile(r'(?:(?:"\w+"|\w+)\.)?"\w+"')
# strftime() and django_day_offset() check the digits, except that SQLite accepts the hour 24.
_HAS_DJANGO_FORMAT = ("({0} GLOB '?????????? ??:??:??.[0-9][0-9][0-9][0-9][0-9][0-9]' "
                      "OR {0} GLOB '?????????? ??:??:??') AND substr({0}, 12, 2) != '24'")
_LOCAL_TIME = ("strftime('%%s', substr({0}, 1, 19)) + "
               "django_day_offset(substr({0}, 1, 10), %s, %s), 'unixepoch'")

# In these templates, {0} is the local time as arguments of strftime().
_ISO_THURSDAY = "{0}, '-3 days', 'weekday 4'"
_DATE_TRUNCATIONS = {
    "year": "strftime('%Y-01-01', {0})",
    "quarter": "strftime('%Y-', {0}) || "
               "substr('01040710', (strftime('%m', {0}) - 1) / 3 * 2 + 1, 2) || '-01'",
    "month": "strftime('%Y-%m-01', {0})",
    "week": "date({0}, '-6 days', 'weekday 1')",
    "day": "date({0})",
}
_TIME_FORMATS = {"hour": "%H:00:00", "minute": "%H:%M:00", "second": "%H:%M:%S"}
_TIME_TRUNCATIONS = {name: f"strftime('{text}', {{0}})" for name, text in _TIME_FORMATS.items()}
_DATETIME_TRUNCATIONS = {
    **{name: f"{sql} || ' 00:00:00'" for name, sql in _DATE_TRUNCATIONS.items()},
    **{name: f"strftime('%Y-%m-%d {text}', {{0}})" for name, text in _TIME_FORMATS.items()},
}
_EXTRACTIONS = {
    "year": "strftime('%Y', {0}) + 0",
    "iso_year": f"strftime('%Y', {_ISO_THURSDAY}) + 0",
    "quarter": "(strftime('%m', {0}) + 2) / 3",
    "month": "strftime('%m', {0}) + 0",
    "week": f"(strftime('%j', {_ISO_THURSDAY}) + 6) / 7",
    "day": "strftime('%d', {0}) + 0",
    "week_day": "strftime('%w', {0}) + 1",
    "iso_week_day": "(strftime('%w', {0}) + 6) % 7 + 1",
    "hour": "strftime('%H', {0}) + 0",
    "minute": "strftime('%M', {0}) + 0",
    "second": "strftime('%S', {0}) + 0",
}


@functools.lru_cache(maxsize=1 << 14)
def get_day_offset(day: object, tzname: str | None, connection_tzname: str | None) -> int | None:
    """Returns the seconds that Django adds to each time of `day` to get local time.

    Returns None if they vary during the day, or if `day` is not a date from 1000 to 9998.
    """
    if not isinstance(day, str) or not "1000" <= day < "9999":
        return None
    offsets = set()
    for text in (f"{day} 00:00:00", f"{day} 23:59:59"):
        local = _sqlite_datetime_parse(text, tzname, connection_tzname)
        if local is None:
            return None
        # The zone's own offset is included, since both zones may change on the same day.
        offsets.add((local.replace(tzinfo=None) - _sqlite_datetime_parse(text), local.utcoffset()))
    seconds: int = offsets.pop()[0] // datetime.timedelta(seconds=1)
    return None if offsets else seconds


class DatabaseOperations(operations.DatabaseOperations):
    compiler_module = "hashagg.django.compiler"
    inlines_dates = False  # Set by the compiler.

    def _inline_call(self, call: Sql, template: str | None, column: str, tzname: str | None) -> Sql:
        """Returns `call`, with `template` as a faster form for the usual values of `column`."""
        if template is None or not self.inlines_dates or not _COLUMN.fullmatch(column):
            return call
        value = template.replace("%", "%%").format(_LOCAL_TIME.format(column))
        return (f"coalesce(CASE WHEN {_HAS_DJANGO_FORMAT.format(column)} THEN {value} END, "
                f"{call[0]})",
                (*self._convert_tznames_to_sql(tzname) * template.count("{0}"), *call[1]))

    def date_trunc_sql(self, lookup_type: str, sql: str, params: Any,
                       tzname: str | None = None) -> Sql:
        call: Sql = super().date_trunc_sql(lookup_type, sql, params, tzname)
        # Without a time zone the column usually holds dates, of which few are distinct.
        template = _DATE_TRUNCATIONS.get(lookup_type.lower()) if tzname else None
        return self._inline_call(call, template, sql, tzname)

    def time_trunc_sql(self, lookup_type: str, sql: str, params: Any,
                       tzname: str | None = None) -> Sql:
        return self._inline_call(super().time_trunc_sql(lookup_type, sql, params, tzname),
                                 _TIME_TRUNCATIONS.get(lookup_type.lower()), sql, tzname)

    def datetime_trunc_sql(self, lookup_type: str, sql: str, params: Any,
                           tzname: str | None) -> Sql:
        return self._inline_call(super().datetime_trunc_sql(lookup_type, sql, params, tzname),
                                 _DATETIME_TRUNCATIONS.get(lookup_type.lower()), sql, tzname)

    def datetime_extract_sql(self, lookup_type: str, sql: str, params: Any,
                             tzname: str | None) -> Sql:
        return self._inline_call(super().datetime_extract_sql(lookup_type, sql, params, tzname),
                                 _EXTRACTIONS.get(lookup_type.lower()), sql, tzname)

    def datetime_cast_date_sql(self, sql: str, params: Any, tzname: str | None) -> Sql:
        return self._inline_call(super().datetime_cast_date_sql(sql, params, tzname),
                                 _DATE_TRUNCATIONS["day"], sql, tzname)
