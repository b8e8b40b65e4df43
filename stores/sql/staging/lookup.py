"""Find the stored rows that have certain keys, at a cost in step with the keys."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import pyarrow as pa

from rowmill.readers.files.spool import block_table
from rowmill.schema.errors import WriteError
from rowmill.schema.row_errors import ConversionError
from rowmill.stores.sql.connection.results import spooled
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.staging.scratch import KeyTable
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import quoted


def look_up(
    session: Session, stored: StoredTable, names: Sequence[str], keys: Iterable[pa.Table], may_stray: Collection[str]
) -> Iterator[pa.Table]:
    """These columns of the matching rows, or of all rows if the store cannot match these keys exactly."""
    tables = iter(keys)
    if (first := next(tables, None)) is None:
        return iter(())
    columns = [stored.columns[name] for name in first.column_names]
    if any(column.is_moment_as_text for column in columns):
        return stored.rows(names, may_stray=may_stray)
    scratch = KeyTable(session, stored, columns)
    try:
        for table in chain([first], tables):
            scratch.add_keys(table)
        scratch.seal()
        # Read to the end, so that nothing is left behind if the caller stops early.
        return map(block_table, spooled(_matches(stored, scratch, names, may_stray), stored.database.name))
    except ConversionError:
        return stored.rows(names, may_stray=may_stray)
    finally:
        with suppress(WriteError):
            scratch.drop()


def _matches(
    stored: StoredTable, scratch: KeyTable, names: Sequence[str], may_stray: Collection[str]
) -> Iterator[pa.Table]:
    def picked(column: SqlColumn) -> str:
        # The store may take two texts for equal, by a collation. The caller knows only the one that it gave.
        if column.name in scratch.columns and column.dtype == pa.string():
            return f"s.{quoted(column.name)}"
        return stored.database.selected(column, f"t.{quoted(column.name)}")

    values = ", ".join(picked(stored.columns[name]) for name in names)
    for key, nulls in scratch.patterns():
        yield from stored.rows(names, f"SELECT {values} FROM {scratch.joined(key, nulls)}", may_stray)
