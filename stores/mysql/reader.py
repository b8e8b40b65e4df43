"""Read a MySQL or MariaDB database, through PyMySQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import attrs

from rowmill.readers.partitions import Input
from rowmill.schema.entity import Entity
from rowmill.schema.overriding import override
from rowmill.stores.mysql.database import NO_LIMIT, MySQLDatabase, enforced_type
from rowmill.stores.sql.connection.access import DatabaseAccess
from rowmill.stores.sql.existing.catalog import MADE, Catalog
from rowmill.stores.sql.reader import SqlReader
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import TableName
from rowmill.stores.storage import physical_type

_TOKEN = re.compile(
    r"""(?s)'(?:\\.|[^'\\])*'|`[^`]*`|"(?P<text>(?:\\.|""|[^"\\])*)"|/\*.*?\*/|(?P<remark>(?:--(?=\s|$)|#)[^\n]*)"""
)
_ENDS_IN_A_LIMIT = re.compile(r"(?i)\b(LIMIT\s+\d+(\s*(,|OFFSET)\s*\d+)?|\d\s+ROWS?|ROWS?\s+(ONLY|WITH\s+TIES))$")


class MySQLSource(MySQLDatabase):
    is_source = True

    @classmethod
    @override
    @contextmanager
    def for_reading(cls, address: str, access: DatabaseAccess) -> Iterator[Self]:
        with super().for_reading(address, access) as database:
            limit = access.limit if isinstance(access, SqlReader) else None
            database.settling_rows = NO_LIMIT if limit is None else limit
            yield database

    @override
    def as_declared(self, columns: list[SqlColumn], table: TableName | None) -> list[SqlColumn]:
        """Each column has room for all that it may ever hold, unless rowmill made it for something less."""
        if all(enforced_type(column) == column.dtype for column in columns):
            return columns
        catalog = Catalog(self, table) if table else None
        entity = catalog.entity() if catalog else None
        known = entity if entity and catalog and catalog.read(MADE, str) else Entity(())
        loaded = {field.name: physical_type(field.arrow, self.dialect.native) for field in known}
        types = (
            column.dtype if loaded.get(column.name) == column.dtype else enforced_type(column) for column in columns
        )
        return [attrs.evolve(column, dtype=dtype, sent=dtype) for column, dtype in zip(columns, types, strict=True)]


@attrs.frozen(slots=False)
class MySQLReader(SqlReader):
    """Reads a table, a view or a query of a MySQL or MariaDB database."""

    store = MySQLSource

    @override
    def inputs(self) -> list[Input]:
        if self.query is None:
            return super().inputs()
        with self.store.for_reading(self.path, self) as database:
            quotes_names = "ANSI_QUOTES" in database.rows("SELECT @@global.sql_mode")[0][0]
        return SqlReader.inputs(attrs.evolve(self, query=as_subquery(self.query, quotes_names)))


def as_subquery(query: str, quotes_names: bool) -> str:
    """The query, so that it means the same inside another, in a session where double quotes are for names."""

    def respelled(token: re.Match[str]) -> str:
        if token["text"] is None or quotes_names:
            return "" if token["remark"] else token[0]
        return "'" + re.sub(r"""(?s)\\.|""|'""", lambda m: {'""': '"', "'": "''"}.get(m[0], m[0]), token["text"]) + "'"

    query = _TOKEN.sub(respelled, query).strip().rstrip("; \t\r\n")
    # The server ignores the order of a subquery that has no limit.
    is_ordered = re.search(r"(?i)\bORDER\s+BY\b", query) and not _ENDS_IN_A_LIMIT.search(query)
    return f"{query} LIMIT {NO_LIMIT}" if is_ordered else query
