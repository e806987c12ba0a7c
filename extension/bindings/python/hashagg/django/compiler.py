"""Django's compilers, of which the one for SELECT enables the SQL forms of date functions.

A schema must not depend on hashagg, so indexes, constraints and generated columns keep Django's
functions. So does a query of a table whose index may be on one of those.
"""

from typing import Any

from django.db.models.sql import compiler
from django.db.models.sql.compiler import (SQLAggregateCompiler, SQLDeleteCompiler,
                                           SQLInsertCompiler, SQLUpdateCompiler)

__all__ = ["SQLAggregateCompiler", "SQLCompiler", "SQLDeleteCompiler", "SQLInsertCompiler",
           "SQLUpdateCompiler"]


class SQLCompiler(compiler.SQLCompiler):
    def as_sql(self, *args: Any, **kwargs: Any) -> Any:
        operations = self.connection.ops
        outer_value = operations.inlines_dates
        operations.inlines_dates = not self._has_expression_index()
        try:
            return super().as_sql(*args, **kwargs)
        finally:
            operations.inlines_dates = outer_value

    def _has_expression_index(self) -> bool:
        fields = [getattr(join, "join_field", None) for join in self.query.alias_map.values()]
        models = [self.query.model, *(field.related_model for field in fields if field)]
        options = [model._meta.concrete_model._meta for model in models if model is not None]
        return any(getattr(index, "contains_expressions", False)
                   for meta in options for index in (*meta.indexes, *meta.constraints))
