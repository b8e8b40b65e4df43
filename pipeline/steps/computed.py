"""Steps that compute with expressions: filter and derive."""

from collections.abc import Mapping
from typing import Any

import attrs
import pyarrow as pa

from rowmill.pipeline.expressions.expression import WRITTEN, bind_column, bind_condition, made_text
from rowmill.pipeline.expressions.syntax import parse, passed_through
from rowmill.pipeline.steps.step import Bound, Rows, Step, Written
from rowmill.pipeline.steps.values import by_column
from rowmill.schema.arrays import take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.types import is_number


def _expressions(value: Mapping[str, str]) -> Mapping[str, str]:
    return dict(by_column(value, "{total: price * count}"))


def _with_written(rows: Rows, expression: str) -> pa.Table:
    """The table, with the file's spelling of the numbers that the expression makes text of."""
    table = rows.table
    for name in made_text(parse(expression)):
        if is_number(table[name].type) and (texts := rows.as_written(name)) is not None:
            table = table.append_column(WRITTEN + name, texts)
    return table


def _rewritten(written: dict[str, Any], name: str, expression: str) -> None:
    """Only a plain copy of a column keeps its spelling."""
    tree = parse(expression)
    if tree.form == "column" and tree.value in written:
        written[name] = written[tree.value]
    else:
        written.pop(name, None)


@attrs.frozen
class Filter(Step):
    """Keep the rows for which an expression is true. Null is not true."""

    drops_rows = True
    expression: str = attrs.field(metadata=about("A condition, such as: value >= 0 and site != 'test'"))

    @override
    def bind(self, entity: Entity) -> Bound:
        condition = bind_condition(self.expression, entity)

        def apply(rows: Rows) -> Rows:
            kept = to_numpy(condition(_with_written(rows, self.expression)))
            return rows if kept.all() else Rows(take(rows.table, kept), rows.origin[kept], rows.absent)

        return Bound(entity, apply)

    @override
    def uses(self, column: str) -> bool:
        return column in parse(self.expression).columns

    @override
    def recipe(self) -> object:
        return {"filter": self.expression}


@attrs.frozen
class Derive(Step):
    """Add columns at the end, or replace them in place. Each expression may use the ones before it."""

    columns: Mapping[str, str] = attrs.field(converter=_expressions, metadata=about("Names with their expressions."))

    @override
    def bind(self, entity: Entity) -> Bound:
        computed = {}
        for name, expression in self.columns.items():
            field, computed[name] = bind_column(name, expression, entity)
            fields = {old.name: old for old in entity} | {name: field}
            entity = Entity(fields.values(), () if name in entity.key else entity.key)

        def apply(rows: Rows) -> Rows:
            table, written, absent = rows.table, dict(rows.written), set(rows.absent)
            for name, compute in computed.items():
                given = _with_written(rows._replace(table=table, written=written), self.columns[name])
                position, values = table.schema.get_field_index(name), compute(given)
                _rewritten(written, name, self.columns[name])
                # Nulls that come only from a column that the file lacks must not erase stored values in a merge.
                is_absent = values.null_count == len(values) and not absent.isdisjoint(
                    parse(self.columns[name]).columns
                )
                absent = absent | {name} if is_absent else absent - {name}
                table = table.append_column(name, values) if position < 0 else table.set_column(position, name, values)
            table = pa.Table.from_arrays(table.columns, schema=entity.schema)
            return Rows(table, rows.origin, frozenset(absent))

        return Bound(entity, apply)

    @override
    def destination(self, column: str) -> str | None:
        return None if column in self.columns else column

    @override
    def carried(self, written: Written) -> Written:
        after = dict(written)
        for name, expression in self.columns.items():
            _rewritten(after, name, expression)
        return after

    @override
    def copies(self, column: str) -> set[str]:
        holders = {column}
        for name, expression in self.columns.items():
            holders = holders - {name} if holders.isdisjoint(passed_through(parse(expression))) else holders | {name}
        return holders.intersection(self.columns)

    @override
    def uses(self, column: str) -> bool:
        return any(column in parse(expression).columns for expression in self.columns.values())

    @override
    def recipe(self) -> object:
        return {"derive": [list(pair) for pair in self.columns.items()]}
