"""The rows of a SELECT, as tables in their logical types."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from rowmill.readers.files.spool import Blocks, table_block
from rowmill.schema import arrays
from rowmill.schema.casting import plain_layout
from rowmill.schema.entity import Entity
from rowmill.schema.errors import RowmillError
from rowmill.schema.types import is_calendar
from rowmill.stores.sql.connection.database import Database, FetchedColumns
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.storage import outside_years, restore


def streamed(database: Database, sql: str, columns: Sequence[SqlColumn]) -> Iterator[pa.Table]:
    """The rows of a SELECT of these columns, in the store's types.

    A table's metadata names its columns of doubles in which the store has some values as integers.
    """
    names = [column.name for column in columns]
    for values in database.stream(sql):
        table = pa.Table.from_arrays([spelling_intervals(each) for each in values], names)
        mixed = values.with_integers if isinstance(values, FetchedColumns) else ()
        yield table.replace_schema_metadata({names[at]: "" for at in mixed} or None)


def in_logical_types(table: pa.Table, entity: Entity, source: str, failure: type[RowmillError]) -> pa.Table:
    """The columns in the entity's types, where they fit."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_calendar(column.type) and outside_years(name, arrays.whole(plain_layout(column))):
            raise failure(
                f"{source}: column {name!r} holds infinity, or a date outside the years 1 to 9999. "
                "Read it with a `query=SQL` that casts it to text."
            )
    return restore(table, entity)


def restored(database: Database, sql: str, columns: Sequence[SqlColumn], entity: Entity) -> Iterator[pa.Table]:
    for table in streamed(database, sql, columns):
        yield in_logical_types(table, entity, database.name, database.failure)


def spooled(tables: Iterable[pa.Table], name: str) -> Blocks:
    """Each table is a block of its own, since their types may differ."""
    return Blocks((table_block([table], "lz4") for table in tables), name)


def spelling_intervals(values: pa.Array) -> pa.Array:
    if values.type != pa.month_day_nano_interval():
        return values
    from rowmill.readers.columnar.logical_types import interval_text

    return interval_text(values)
