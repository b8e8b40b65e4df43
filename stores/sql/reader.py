"""Stream a table or a query from a SQL store, with the types that went in."""

from contextlib import AbstractContextManager
from functools import partial
from typing import ClassVar

import attrs

from rowmill.readers.partitions import Input
from rowmill.readers.reader import NamedReader, Reader
from rowmill.schema.entity import Entity
from rowmill.schema.errors import ReadError, listing
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.stores.sql.connection.access import DatabaseAccess, address_option
from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.source import SqlSource
from rowmill.stores.sql.syntax.names import TableName


@attrs.frozen(slots=False)
class SqlReader(Reader, DatabaseAccess):
    """Reads one table, view or query."""

    store: ClassVar[type[Database]]

    path: str = address_option()
    query: str | None = attrs.field(default=None, kw_only=True, metadata=about("A SELECT to read in place of a table."))

    @override
    def inputs(self) -> list[Input]:
        with self.store.for_reading(self.path, self) as database:
            table = database.find(self) if self.query is None else None
            source = SqlSource(self, table, database)
            name = f"{database.name}, {f'table {database.short(table)}' if table else 'query'}"
            return [
                Input(
                    name=name,
                    partitions=source.select(),
                    part=str(table or ""),
                    table_name=table.name if table else "query",
                    queryable=source,
                    hides_rows=database.hides_rows(table, source.sql),
                    declared=partial(self._declared, table) if table else None,
                )
            ]

    def _declared(self, table: TableName) -> Entity:
        with self.store.for_reading(self.path, self) as database:
            return StoredTable(database, table).declared()

    def scanned(self, database: Database, table: TableName) -> str:
        return database.scanned(table)

    def for_table(self, database: Database, table: TableName, notices: list[str]) -> "SqlReader | None":
        """The reader for one of several tables, or None if it is passed over."""
        return attrs.evolve(self, table=database.dialect.qualified(table), schema=None)

    @override
    def tables(self, notices: list[str]) -> list[NamedReader]:
        """Those of one schema: the one that was named, or else the first on the search path that has any."""
        if self.table is not None or self.query is not None:
            return super().tables(notices)
        with self.store.for_reading(self.path, self) as database:
            listed = [each for each in database.user_tables(self.schema) if not database.is_part(each.table)]
            schemas = [each.table.schema for each in listed if not each.is_view]
            if not schemas:
                raise ReadError(
                    f"{database.name} has no tables{f' in the schema {self.schema!r}' * bool(self.schema)}."
                )
            schema = next((each for each in database.search_path() if each in schemas), schemas[0])
            taken = [each.table for each in listed if each.table.schema == schema and not each.is_view]
            if others := [database.short(each.table) for each in listed if each.table not in taken]:
                notices.append(f"{database.name}: passed over {listing(others)}, as views or as in other schemas.")
            readers = {table.name: self.for_table(database, table, notices) for table in taken}
        return [NamedReader(name, each, f"{database.name}, table {name}") for name, each in readers.items() if each]

    @override
    def snapshot(self) -> AbstractContextManager[object]:
        return self.store.snapshot(self.path, self)
