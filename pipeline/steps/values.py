"""Steps that change the values of the columns that they name: cast and fill_null."""

from collections.abc import Mapping
from typing import Any

import attrs
import pyarrow as pa

from rowmill.pipeline.steps.step import Bound, Rows, Step
from rowmill.schema import compute as pc
from rowmill.schema.casting import cast_table
from rowmill.schema.constraints import broken_rules
from rowmill.schema.entity import Entity, Field, type_spelling
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.inference.conventions import doubtful_grouping
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.literals import as_written, natural_type, values_for
from rowmill.schema.row_errors import refuse
from rowmill.schema.types import is_number


def by_column(value: Any, example: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise OptionError(f"expected column names with values, like {example}, not {quote(value)}.")
    return value


def _types(value: Mapping[str, Any]) -> Mapping[str, str]:
    types = {name: type_spelling(dtype) for name, dtype in by_column(value, "{price: DOUBLE}").items()}
    for name, spelling in types.items():
        Field(name, spelling)
    return types


def _values(value: Mapping[str, Any]) -> Mapping[str, str]:
    return {name: as_written(filler) for name, filler in by_column(value, "{tolls: 0}").items()}


@attrs.frozen
class Cast(Step):
    """Give columns other types. A value that would change does not fit."""

    types: Mapping[str, str] = attrs.field(converter=_types, metadata=about("Columns with their new types."))

    @override
    def bind(self, entity: Entity) -> Bound:
        changed = {name: self._cast(entity[name]) for name in self.types}
        result = Entity([changed.get(field.name, field) for field in entity], entity.key)
        sized = Entity(Field(name, field.type, max_length=field.max_length) for name, field in changed.items())

        def apply(rows: Rows) -> Rows:
            table, sources = rows.table, {name: entity[name] for name in changed}
            for name, field in changed.items():
                if field.type == "STRING" != sources[name].type and (texts := rows.as_written(name)) is not None:
                    table = table.set_column(table.schema.get_field_index(name), name, texts)
                    sources[name] = field
            table = cast_table(table, result, sources)
            refuse(broken_rules(table, sized))
            return rows._replace(table=table)

        return Bound(result, apply)

    def _cast(self, old: Field) -> Field:
        new = Field(old.name, self.types[old.name], lenient=True, description=old.description)
        if new.type == old.type and not old.untyped:
            return attrs.evolve(old, lenient=True, max_length=new.max_length)
        if new.type == "STRING":
            return attrs.evolve(new, grouping=doubtful_grouping(old))
        return attrs.evolve(new, unit=old.unit if is_number(new.arrow) else None)

    @override
    def destination(self, column: str) -> str | None:
        return None if column in self.types else column

    @override
    def declares(self, column: str) -> Field | None:
        return Field(column, self.types[column], lenient=True) if column in self.types else None

    @override
    def recipe(self) -> object:
        return {"cast": self.types}


@attrs.frozen
class FillNull(Step):
    """Put a value in place of each null. A column of nulls alone takes the value's type."""

    values: Mapping[str, str] = attrs.field(
        converter=_values, metadata=about("Columns with the value for their nulls.")
    )

    @override
    def bind(self, entity: Entity) -> Bound:
        fields, fillers = {}, {}
        for name, text in self.values.items():
            field = entity[name]
            if field.untyped or pa.types.is_null(field.arrow):
                field = attrs.evolve(field, type=natural_type(text), untyped=False)
            advice = "Write a value of that type, or cast the column first."
            fields[name], fillers[name] = field, values_for(field, [text], "the fill value", advice)[0]
        result = Entity([fields.get(field.name, field) for field in entity], entity.key)

        def apply(rows: Rows) -> Rows:
            columns = [
                pc.coalesce(column, fillers[name]) if name in fillers and column.null_count else column
                for name, column in zip(result.names, cast_table(rows.table, result).columns, strict=True)
            ]
            return rows._replace(table=pa.Table.from_arrays(columns, schema=result.schema))

        return Bound(result, apply)

    @override
    def recipe(self) -> object:
        return {"fill_null": self.values}
