"""Tests the Django backend, with Django's own SQLite backend on the same file as the oracle."""

import datetime
import os
import random
import tempfile
import unittest
from typing import Any
from zoneinfo import ZoneInfo

import django
from django.conf import settings
from django.db import OperationalError, connections, models, transaction
from django.db.models import Count, Sum, functions
from django.utils import timezone

DIRECTORY = tempfile.TemporaryDirectory()
NATIVE = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{DIRECTORY.name}/shop.db"}
ACCELERATED = {**NATIVE, "ENGINE": "hashagg.django"}
os.environ["HASHAGG_MIN_ROWS"] = "0"
settings.configure(USE_TZ=True, TIME_ZONE="America/New_York", DATABASES={
    "default": ACCELERATED, "native": NATIVE,
    "chicago": {**ACCELERATED, "TIME_ZONE": "America/Chicago"},
    "chicago native": {**NATIVE, "TIME_ZONE": "America/Chicago"}})
django.setup()

ZONES = [*map(ZoneInfo, ["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu",
                         "Pacific/Apia", "Africa/Monrovia", "Africa/Casablanca"]),
         datetime.timezone(-datetime.timedelta(hours=3, minutes=30))]
# Days on which one of ZONES, or Chicago, changes its offset, and the edges of ISO years.
DAYS = ["2024-03-10", "2024-11-03", "2024-04-06", "2011-12-30", "1972-01-07", "1883-11-18",
        "2020-12-31", "2021-01-03", "2024-12-30", "2024-02-29", "2450-03-13", "0900-06-01"]
UNUSUAL_VALUES = [
    None, "", "text", "2024-05-06T07:08:09", "2024-05-06 07:08:09+02:00", "2024-05-06 07:08:09Z",
    "2024-5-6 7:08:09", "2024-05-06 07:08:09.5", "2024-05-06 23:59:59.999999",
    "2023-02-29 10:00:00", "2024-05-06 24:00:00", "2024-05-06 07:60:00", "2024-05-06 07:08:60",
    "2024-05-06", "2024-05-06 07:08:09.12345x", b"2024-05-06 07:08:09", 20240506]
TRUNCATIONS = ["year", "quarter", "month", "week", "day"]
TIME_UNITS = ["hour", "minute", "second"]


class Event(models.Model):
    at = models.DateTimeField(null=True)
    kind = models.IntegerField()
    price = models.DecimalField(max_digits=8, decimal_places=2)
    day = models.DateField()

    class Meta:
        app_label = "shop"


class IndexedEvent(models.Model):
    at = models.DateTimeField()

    class Meta:
        app_label = "shop"
        indexes = [models.Index(functions.TruncMonth("at"), name="by_month")]


USUAL_EVENTS = Event.objects.filter(id__gt=len(UNUSUAL_VALUES))


def setUpModule() -> None:
    generator = random.Random(1)
    times = [datetime.datetime.fromisoformat(day) + datetime.timedelta(hours=half / 2, seconds=-odd)
             for day in DAYS for half in range(-24, 72, 3) for odd in (0, 1)]
    times += [datetime.datetime(1960, 1, 1) + datetime.timedelta(seconds=generator.uniform(0, 3e9))
              for _ in range(300)]
    values = [*UNUSUAL_VALUES, *map(str, times)]
    with connections["default"].schema_editor() as editor:
        editor.create_model(Event)
        editor.create_model(IndexedEvent)
    with transaction.atomic(), connections["default"].cursor() as cursor:
        cursor.executemany(
            "INSERT INTO shop_event(at, kind, price, day) VALUES (%s, %s, %s, %s)",
            [(value, index % 5, index / 100, DAYS[index % len(DAYS)])
             for index, value in enumerate(values)])


def tearDownModule() -> None:
    connections.close_all()
    DIRECTORY.cleanup()


def fetch_raw_rows(query: Any, alias: str) -> str:
    """Returns the rows as SQLite gives them, before Django converts any value."""
    with connections[alias].cursor() as cursor:
        return repr(cursor.execute(*query.query.get_compiler(alias).as_sql()).fetchall())


def fetch_raw_rows_or_error(query: Any, alias: str) -> str:
    try:
        return fetch_raw_rows(query, alias)
    except OperationalError as error:
        return repr(error)


def get_last_path() -> str:
    with connections["default"].cursor() as cursor:
        return str(cursor.execute("SELECT path FROM hashagg_last_run").fetchone()[0])


class DjangoTest(unittest.TestCase):
    def assert_native_values(self, expression: Any, alias: str, native_alias: str) -> None:
        query = USUAL_EVENTS.annotate(value=expression).values_list("id", "value")
        self.assertIn("django_day_offset", query.query.get_compiler(alias).as_sql()[0])
        self.assertEqual(fetch_raw_rows(query, alias), fetch_raw_rows(query, native_alias))

    def test_date_functions_in_each_zone(self) -> None:
        for zone in ZONES:
            expressions = [
                functions.TruncDate("at", tzinfo=zone),
                *(functions.Trunc("at", unit, tzinfo=zone) for unit in TRUNCATIONS + TIME_UNITS),
                *(functions.Trunc("at", unit, models.DateField(), zone) for unit in TRUNCATIONS),
                *(functions.Extract("at", unit, zone) for unit in [
                    *TRUNCATIONS, *TIME_UNITS, "iso_year", "week_day", "iso_week_day"]),
                *(functions.Trunc("at", unit, models.TimeField(), zone) for unit in TIME_UNITS)]
            for expression in expressions:
                with self.subTest(expression.deconstruct()):
                    self.assert_native_values(expression, "default", "native")

    def test_database_in_a_local_zone(self) -> None:
        for zone in ZONES:
            with self.subTest(zone):
                self.assert_native_values(
                    functions.TruncSecond("at", tzinfo=zone), "chicago", "chicago native")

    def test_values_in_other_formats(self) -> None:
        for event_id, value in enumerate(UNUSUAL_VALUES, 1):
            for zone in ZONES[:2]:
                query = Event.objects.filter(id=event_id).values_list(
                    functions.TruncSecond("at", tzinfo=zone), functions.ExtractDay("at", zone))
                with self.subTest(value=value, zone=zone):
                    self.assertEqual(fetch_raw_rows_or_error(query, "default"),
                                     fetch_raw_rows_or_error(query, "native"))

    def test_aggregations(self) -> None:
        events = USUAL_EVENTS.filter(at__gt=datetime.datetime(1950, 1, 1, tzinfo=ZONES[0]))
        queries = [
            events.values("kind").annotate(total=Sum("price")).order_by("kind"),
            events.values("day").annotate(count=Count("id")).order_by("-count", "day"),
            events.values(month=functions.TruncMonth("at")).annotate(total=Sum("price")),
            events.filter(at__hour__gte=9, at__date__gt="2000-01-01").values("at__week_day")
            .annotate(count=Count("id")),
            events.values(month=functions.TruncMonth("day")).annotate(count=Count("id")),
        ]
        for query in queries:
            with self.subTest(str(query.query)), timezone.override("Europe/London"):
                connections["default"].cursor().execute("SELECT * FROM hashagg_query('SELECT 1')")
                self.assertEqual(repr(list(query.all())), repr(list(query.using("native"))))
                self.assertEqual(get_last_path(), "direct")

    def test_schema_does_not_depend_on_hashagg(self) -> None:
        with connections["native"].cursor() as cursor:
            cursor.execute("SELECT sql FROM sqlite_master WHERE name = 'by_month'")
            self.assertRegex(cursor.fetchone()[0], r'\(\(django_datetime_trunc\(.month., "at"')
        query = IndexedEvent.objects.values(month=functions.TruncMonth("at"))
        self.assertNotIn("django_day_offset", str(query.query))


if __name__ == "__main__":
    unittest.main()
