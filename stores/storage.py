"""How an entity is kept in a store: which types stand in for which, and how the entity follows the table.

A store describes itself with one function, `native`, which gives the Arrow type that it keeps a type in
without loss, or None if it has none. The entity holds the logical types, and the table the physical ones.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.casting import cast_column, cast_table, plain_layout
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import WriteError, quote
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.types import TICKS_PER_SECOND, is_calendar

Native = Callable[[pa.DataType], pa.DataType | None]

_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31, counted from 1970


def physical_type(dtype: pa.DataType, native: Native) -> pa.DataType:
    """The store's type for a logical one: 64 bits for whole numbers, and text if nothing else holds it."""
    if pa.types.is_integer(dtype) and dtype != pa.uint64():
        dtype = pa.int64()
    found = None if pa.types.is_null(dtype) else native(dtype)
    return pa.string() if found is None else found


def to_physical(table: pa.Table, physical: Entity) -> pa.Table:
    """Rows in the store's types. Raises ConversionError for a value that would change or not read back."""
    as_text = {field.name for field in physical if field.type == "STRING"}
    refuse(
        [
            error
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name in as_text and is_calendar(column.type)
            for error in outside_years(name, arrays.whole(column))
        ]
    )
    return cast_table(table, physical)


def outside_years(name: str, moments: pa.Array) -> list[RowErrors]:
    """Dates and timestamps before the year 1 or after 9999, which ISO 8601 text cannot hold."""
    per_day = 1 if pa.types.is_date(moments.type) else 86_400 * TICKS_PER_SECOND[moments.type.unit]
    days = arrays.to_numpy(moments) // per_day
    outside = ((days < _FIRST_DAY) | (days > _LAST_DAY)) & arrays.validity(moments)
    counts = moments.view(pa.int32() if per_day == 1 else pa.int64())
    return RowErrors.where(outside, name, counts, "(counted from 1970) is outside the years 1 to 9999")


def restore(table: pa.Table, entity: Entity) -> pa.Table:
    """Stored rows in their logical types.

    Another program may have stored what the logical type cannot hold, such as 2**40 in an INT that is kept
    in 64 bits. Such a column stays as it is stored, and so does one that the entity does not know.
    """
    columns = []
    for name, column in zip(table.column_names, map(plain_layout, table.columns), strict=True):
        if (field := entity.get(name)) is not None:
            # The field's own format is that of the files. Stored text has one spelling.
            zero_or_one = field.type == "BOOLEAN" and pa.types.is_integer(column.type)
            logical, errors = cast_column(column, Field(name, field.type, exact=True, lenient=zero_or_one))
            column = column if errors or logical.null_count > column.null_count else logical
        columns.append(column)
    return pa.Table.from_arrays(columns, names=table.column_names)


def refuse_case_clashes(names: Iterable[str], store: str, fold: Callable[[str], object] = str.lower) -> None:
    """For stores that take `id` and `ID` for one column."""
    seen: dict[object, str] = {}
    for name in names:
        if (other := seen.setdefault(fold(name), name)) != name:
            raise WriteError(
                f"{store} cannot tell the columns {quote(other)} and {quote(name)} apart, because it ignores case. "
                "Rename one with a rename step, or leave it out with `columns=[A, B]`."
            )


def reconcile(stored: Entity | None, real: Entity, native: Native) -> Entity:
    """The entity of a table that anyone may have made or altered.

    `real` is what the store says of its columns. It decides which there are and in what order. A stored field
    counts only while its column still has the type that rowmill gave it.
    """

    def settle(column: Field) -> Field:
        field = stored.get(column.name) if stored else None
        if field is None or column.arrow not in (field.arrow, physical_type(field.arrow, native)):
            return attrs.evolve(column, exact=column.exact or column.type in ("FLOAT", "HALF"))
        lengths = [length for length in (field.max_length, column.max_length) if length is not None]
        max_length = min(lengths) if lengths and field.type == "STRING" else field.max_length
        rules = {rule: getattr(field, rule) or getattr(column, rule) for rule in ("required", "allowed", "pattern")}
        return attrs.evolve(field, max_length=max_length, **rules)

    key = stored.key if stored and stored.key and all(name in real for name in stored.key) else real.key
    return Entity(map(settle, real), key, stored.rules if stored else ())


def merged(stored: Entity | None, loaded: Entity) -> Entity:
    """The table's entity after a load, which may have lacked some stored columns and brought new ones."""
    if stored is None:
        return loaded
    kept = [loaded.get(field.name) or field for field in stored]
    added = [field for field in loaded if field.name not in stored]
    return Entity([*kept, *added], loaded.key or stored.key, [*stored.rules, *loaded.rules])


class Change(NamedTuple):
    """One column that a load adds, widens or types."""

    old: Field | None
    """None for a new column. If it is `untyped`, the column holds only nulls."""
    new: Field


def changes(stored: Entity, loaded: Entity) -> list[Change]:
    pairs = (Change(stored.get(field.name), field) for field in loaded)
    return [change for change in pairs if change.old is None or change.old.type != change.new.type]


def refuse_lossy_widening(values: pa.Array | pa.ChunkedArray, new: Field, store: str) -> None:
    """Check stored values, in their old logical type, against the wider one. DOUBLE does not hold every LONG."""
    for error in cast_column(values, Field(new.name, new.type, exact=True))[1]:
        raise WriteError(
            f"{store}: column {quote(new.name)} cannot become {new.type}, because the stored value "
            f"{quote(error.values[0])} would change. Declare a type that holds both, such as a DECIMAL."
        )
