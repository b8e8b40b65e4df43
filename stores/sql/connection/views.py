"""Keep a table's views working, in a store that would let them break without a word."""

from collections.abc import Iterator
from contextlib import contextmanager

from rowmill.schema.errors import WriteError
from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.syntax.names import TableName


@contextmanager
def keeping_views(database: Database, table: TableName) -> Iterator[None]:
    """Raise WriteError after a change to the table, if a view that could be read before no longer can."""
    sound = [view for view in _built_on(database, table) if not _fault(database, view)]
    yield
    for view in sound:
        if fault := _fault(database, view):
            raise WriteError(
                f"{database.name}: replacing table {table.name!r} would break the view {database.short(view)!r}: "
                f'{fault} Change or drop that view first, or use `mode="merge"`.'
            )


def _built_on(database: Database, table: TableName) -> list[TableName]:
    """The views that mention it, or mention one that does. Others are left alone, as they may reach far away."""
    others, found = database.unbound_views(), [table]
    for each in found:
        name = each.name.lower()
        spellings = name, name.replace('"', '""')
        found += [v for v, sql in others.items() if v not in found and any(s in sql.lower() for s in spellings)]
    return found[1:]


def _fault(database: Database, view: TableName) -> str:
    try:
        database.compile(f"SELECT * FROM {database.reference(view)}")
    except database.failure:
        return database.last_failure
    return ""
