"""The step that turns one column per device into one row per reading."""

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.steps.step import Bound, Rows, Step, Written
from rowmill.schema import arrays
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, listing
from rowmill.schema.options.declaring import about, as_names
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import refuse
from rowmill.schema.widening import widen

# What a field says of its values' meaning and spelling, which holds for the stack if every column agrees.
_SHARED = ("zone", "unit", "date_order", "decimal", "grouping", "json", "geometry", "crs", "edges", "epoch")
_CELL_BYTES = 16
"""A value, its name's offset and its origin."""
_MOST_TEXT = 2**31 - 1


@attrs.frozen
class Unpivot(Step):
    """Make a row of each cell outside `keep`, nulls included. A file gives rows only for the columns that it has."""

    keep: tuple[str, ...] = attrs.field(default=(), converter=as_names, metadata=about("Columns repeated on each row."))
    names_to: str = attrs.field(default="name", metadata=about("The new column for the other columns' names."))
    values_to: str = attrs.field(default="value", metadata=about("The new column for their values."))

    @override
    def bind(self, entity: Entity) -> Bound:
        kept = [attrs.evolve(entity[name], unique=False) for name in self.keep]
        stacked = [field for field in entity if field.name not in self.keep]
        if not stacked:
            raise OptionError("unpivot keeps every column, so there is none to turn into rows. Shorten `keep`.")
        value = _stacked_field(self.values_to, stacked)
        key = (*entity.key, self.names_to) if entity.key and set(entity.key) <= set(self.keep) else ()
        result = Entity([*kept, Field(self.names_to), value], key)

        def apply(rows: Rows) -> Rows:
            table, names = rows.table, [field.name for field in stacked if field.name not in rows.absent]
            if not names or not table.num_rows:
                return Rows(arrays.empty_table(result.schema), rows.origin[:0])
            cast = [cast_column(table[name], value) for name in names]
            refuse([attrs.evolve(m, column=name) for name, (_, found) in zip(names, cast, strict=True) for m in found])
            columns = [_repeat(arrays.whole(table[name]), len(names)) for name in self.keep]
            columns += [_cycle(names, table.num_rows), _interleave([arrays.whole(column) for column, _ in cast])]
            origin = np.repeat(rows.origin, len(names))
            return Rows(pa.Table.from_arrays(columns, schema=result.schema), origin, rows.absent & set(self.keep))

        return Bound(result, apply)

    @override
    def carried(self, written: Written) -> Written:
        return {name: texts for name, texts in written.items() if name in self.keep}

    @override
    def size_after(self, rows: Rows) -> int:
        table = rows.table
        stacked = [name for name in table.column_names if name not in self.keep and name not in rows.absent]
        kept = sum(table[name].nbytes for name in self.keep)
        return int(len(stacked) * kept + table.num_rows * sum(len(name) + _CELL_BYTES for name in stacked))

    @override
    def destination(self, column: str) -> str | None:
        return column if column in self.keep else self.values_to

    @override
    def recipe(self) -> object:
        return {"unpivot": {"keep": list(self.keep), "names_to": self.names_to, "values_to": self.values_to}}


def _stacked_field(name: str, fields: list[Field]) -> Field:
    typed = [field for field in fields if not field.untyped]
    if not typed:
        return Field(name, untyped=True)
    units = {field.unit: field.name for field in typed if field.unit}
    if len(units) > 1:
        raise OptionError(
            f"unpivot would mix the units {listing(units)} of {listing(units.values())}. Keep or drop some of them."
        )
    dtype = pa.null()
    for spelling in dict.fromkeys(field.type for field in typed):
        # The cast checks each long, so one that DOUBLE would round is refused.
        dtype = widen(dtype, Field(name, spelling).arrow, small_longs=True)
        if dtype is None:
            return Field(name)
    seen = {option: {getattr(field, option) for field in typed} for option in _SHARED}
    return Field(name, dtype, **{option: values.pop() for option, values in seen.items() if len(values) == 1})


def _is_plain(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(dtype) and not pa.types.is_boolean(dtype) and not pa.types.is_null(dtype))


def _repeat(values: pa.Array, times: int) -> pa.Array:
    if _is_plain(values.type) and not values.null_count:
        return arrays.from_numpy(np.repeat(arrays.to_numpy(values), times), values.type)
    _refuse_past_limit(values.nbytes * times)
    return arrays.take(values, np.repeat(np.arange(len(values)), times))


def _cycle(names: list[str], times: int) -> pa.Array:
    offsets, data = arrays.text_buffers(arrays.strings(names))
    _refuse_past_limit(len(data) * times)
    starts = np.arange(times + 1, dtype=np.int32)[:, None] * len(data) + offsets[:-1]
    return arrays.from_text_buffers(starts.ravel()[: times * len(names) + 1], np.tile(data, times))


def _refuse_past_limit(size: int) -> None:
    if size > _MOST_TEXT:
        raise OptionError("unpivot would repeat over 2 GB of text at once. Drop long kept columns, or shorten names.")


def _interleave(columns: list[pa.Array]) -> pa.Array:
    """The first value of each column, then the second of each, and so on."""
    joined, width = pa.concat_arrays(columns), len(columns)
    if not _is_plain(joined.type):
        return arrays.take(joined, np.arange(len(joined)).reshape(width, -1).T.ravel())
    valid = arrays.validity(joined).reshape(width, -1).T.ravel() if joined.null_count else None
    return arrays.from_numpy(arrays.to_numpy(joined).reshape(width, -1).T.ravel(), joined.type, valid)
