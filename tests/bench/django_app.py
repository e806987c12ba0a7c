"""A Django shop with 25 aggregations. switches.py runs it once for each ENGINE.

Usage: django_app.py ENGINE DATABASE ORDER_COUNT REGEX
Creates DATABASE if it is missing. Prints a JSON line for each query whose name matches REGEX.
"""

import datetime
import hashlib
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django
from django.apps import AppConfig
from django.conf import settings
from django.db import connection, models
from django.db.models import Avg, Case, Count, F, Max, Min, Q, Sum, Value, When, functions
from django.db.models.fields.json import KT

ENGINE, DATABASE, ORDER_COUNT, REGEX = sys.argv[1:]


class ShopConfig(AppConfig):
    name = __name__
    label = "shop"


settings.configure(USE_TZ=True, TIME_ZONE="America/New_York",
                   INSTALLED_APPS=[f"{__name__}.ShopConfig"],
                   DATABASES={"default": {"ENGINE": ENGINE, "NAME": DATABASE}})
django.setup()


class Customer(models.Model):
    name = models.CharField(max_length=40)
    country = models.CharField(max_length=2)


class Product(models.Model):
    name = models.CharField(max_length=40)
    category = models.CharField(max_length=20)


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    product = models.ForeignKey(Product, models.CASCADE)
    created = models.DateTimeField(db_index=True)
    status = models.CharField(max_length=10)
    quantity = models.IntegerField()
    total = models.DecimalField(max_digits=10, decimal_places=2)
    coupon = models.CharField(max_length=10, null=True)
    details = models.JSONField()


def create_database(order_count: int) -> None:
    def insert(table: str, row_count: int, values: str) -> None:
        connection.connection.execute(
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {row_count})"
            f" INSERT INTO shop_{table} SELECT {values} FROM n")

    with connection.schema_editor() as editor:
        for model in (Customer, Product, Order):
            editor.create_model(model)
    customer_count = max(1, order_count // 20)
    insert("customer(name, country)", customer_count,
           "'Customer ' || i, char(65 + abs(random() % 6), 65 + abs(random() % 5))")
    insert("product(name, category)", 2000, "'Product ' || i, 'Category ' || (i % 25)")
    insert("order(customer_id, product_id, created, status, quantity, total, coupon, details)",
           order_count, f"""
        1 + abs(random() % {customer_count}), 1 + abs(random() % 2000),
        datetime(1640995200 + i * 94608000 / {order_count}, 'unixepoch')
          || printf('.%06d', 1 + abs(random() % 999999)),
        CASE abs(random() % 10) WHEN 0 THEN 'refunded' WHEN 1 THEN 'open' ELSE 'paid' END,
        1 + abs(random() % 5), abs(random() % 50000) / 100.0,
        iif(random() % 4, NULL, 'SAVE' || abs(random() % 30)),
        printf('{{"channel": "channel %d", "gift": %s, "shipping": {{"days": %d}}}}',
               abs(random() % 6), iif(random() % 9, 'false', 'true'), abs(random() % 8))""")


orders = Order.objects
count, revenue = Count("id"), Sum("total")
since = datetime.datetime(2023, 1, 1, tzinfo=datetime.timezone.utc)
size = Case(When(total__lt=50, then=Value("small")), When(total__lt=250, then=Value("medium")),
            default=Value("large"))


def group(source: Any, *names: str, **expressions: Any) -> Any:
    return source.values(*names, **expressions).order_by(*names, *expressions)


QUERIES: dict[str, Callable[[], Any]] = {
    "totals": lambda: orders.aggregate(revenue, Avg("quantity"), Max("total")).items(),
    "status": lambda: group(orders, "status").annotate(n=count, revenue=revenue),
    "two-keys": lambda: group(orders, "status", "quantity").annotate(Avg("total")),
    "coupons": lambda: group(orders.exclude(coupon=None), "coupon").annotate(n=count),
    "distinct": lambda: group(orders, "status").annotate(Count("customer", distinct=True)),
    "conditional": lambda: group(orders, "quantity").annotate(
        paid=Sum("total", filter=Q(status="paid")), n=Count("id", filter=Q(status="refunded"))),
    "case": lambda: group(orders, size=size).annotate(n=count),
    "expression": lambda: group(orders, "status").annotate(value=Sum(F("total") * F("quantity"))),
    "top-customers": lambda: orders.values("customer").annotate(revenue=revenue)
    .order_by("-revenue", "customer")[:20],
    "having": lambda: group(orders, "customer").annotate(n=count).filter(n__gt=32),
    "country": lambda: group(orders, "customer__country").annotate(revenue=revenue),
    "category": lambda: group(orders.filter(status="paid"), "product__category")
    .annotate(Sum("quantity")),
    "two-joins": lambda: group(orders, "customer__country", "product__category").annotate(n=count),
    "reverse-count": lambda: Customer.objects.annotate(n=Count("order"))
    .order_by("-n", "id").values_list("name", "n")[:20],
    "reverse-sum": lambda: Product.objects.annotate(revenue=Sum("order__total"))
    .order_by("-revenue", "id").values_list("name", "revenue")[:20],
    "reverse-dates": lambda: group(Customer.objects, "country")
    .annotate(Min("order__created"), Max("order__created")),
    "json-key": lambda: group(orders, "details__channel").annotate(n=count),
    "json-text": lambda: group(orders, days=KT("details__shipping__days")).annotate(Avg("total")),
    "json-filter": lambda: group(orders.filter(details__gift=True), "status").annotate(n=count),
    "month": lambda: group(orders, month=functions.TruncMonth("created")).annotate(revenue=revenue),
    "month-status": lambda: group(orders, "status", month=functions.TruncMonth("created"))
    .annotate(n=count),
    "day-since": lambda: group(orders.filter(created__gte=since),
                               day=functions.TruncDate("created")).annotate(n=count),
    "week": lambda: group(orders, week=functions.TruncWeek("created")).annotate(Avg("quantity")),
    "hour-weekday": lambda: group(orders, "created__week_day", "created__hour").annotate(n=count),
    "date-lookup": lambda: group(orders.filter(created__month=12), "status")
    .annotate(revenue=revenue),
}


def run_query(name: str) -> dict[str, Any]:
    """Times a first run on a new connection, as in a web request."""
    connection.close()
    start = time.perf_counter()
    rows = list(QUERIES[name]())
    seconds = time.perf_counter() - start
    paths = connection.connection.execute(
        "SELECT DISTINCT path FROM hashagg_last_run").fetchall() if "hashagg" in ENGINE else []
    return {"name": name, "seconds": seconds, "path": "+".join(path for path, in paths) or "native",
            "digest": hashlib.sha256(repr(rows).encode()).hexdigest()}


if __name__ == "__main__":
    if not Path(DATABASE).exists():
        create_database(int(ORDER_COUNT))
    Path(DATABASE).read_bytes()  # Fills the page cache.
    for query_name in QUERIES:
        if re.search(REGEX, f"django/{query_name}"):
            print(json.dumps(run_query(query_name)), flush=True)
