"""A transaction that changes a Vertica database.

Every CREATE, ALTER and DROP commits there. So rows wait in a local file until all tables have been created, and scratch
tables are dropped only once the transaction has ended.
"""

import tempfile
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import IO

import pyarrow as pa

from rowmill.schema.errors import WriteError
from rowmill.schema.overriding import override
from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName
from rowmill.stores.vertica.copy import copy_statement, copy_stream
from rowmill.stores.vertica.database import VerticaDatabase
from rowmill.stores.vertica.dialect import VerticaDialect


class VerticaSession(Session):
    store = VerticaDatabase
    takes_constraints = False
    has_savepoints = False
    has_schemas = False
    enforces_foreign_keys = False
    database: VerticaDatabase

    def __init__(self, database: Database, identity: Hashable) -> None:
        super().__init__(database, identity)
        self.flex_tables: set[TableName] = set()
        self._streams: dict[tuple[TableName, str], IO[bytes]] = {}
        self._litter: list[TableName] = []

    @override
    def in_transaction(self) -> bool:
        # The driver learns the status only when it has read the last answer to its end.
        with self.database.cursor():
            connection = self.database.connection
        if connection.autocommit or connection.transaction_status != "no_transaction":
            raise WriteError(
                f"{self.database.name} must have autocommit off and no transaction open, because a load in Vertica "
                "would commit that transaction."
            )
        return False

    @override
    def begin(self) -> None:
        """The first statement begins it."""

    @override
    def insert(self, table: TableName, columns: Sequence[SqlColumn], rows: pa.Table) -> None:
        """All of a table's rows go in one COPY, since each makes a storage container, of which it may have 1,024."""
        flex = table in self.flex_tables
        key = table, copy_statement(self.database.reference(table), columns, flex)
        with self.database.explained():
            if key not in self._streams:
                self._streams[key] = tempfile.TemporaryFile()  # noqa: SIM115 - closed once sent, or with the session
            self._streams[key].write(copy_stream(rows, flex))

    @override
    def end_inserts(self, table: TableName) -> None:
        for key in [key for key in self._streams if key[0] == table]:
            with self._streams.pop(key) as stream, self.database.cursor() as cursor:
                stream.seek(0)
                cursor.copy(key[1], stream)

    @override
    def create(self, table: TableName, columns: Sequence[SqlColumn]) -> None:
        # Loads to other tables may be making the catalog too.
        reference = "IF NOT EXISTS " * (table.name == OWN_PREFIX) + self.database.reference(table)
        self.database.run(VerticaDialect().create(table, columns, reference, flex=table in self.flex_tables))
        if table.name.startswith(f"{OWN_PREFIX}_") and table.schema == self.dialect.temporary_schema:
            self._litter.append(table)

    @override
    def discard(self, scratch: TableName) -> None:
        """That is left to the end."""

    def _tidy(self) -> None:
        while self._streams:
            self._streams.popitem()[1].close()
        # Unless the rollback is known to have worked, a DROP could commit the rows.
        with suppress(WriteError):
            while self._litter and not self.spoiled:
                self.drop(self._litter.pop())

    @override
    def commit(self) -> None:
        super().commit()
        self._tidy()

    @override
    def _roll_back(self) -> None:
        if self._open:
            self.undo("session")
        self._open = False
        super()._roll_back()
        self._tidy()

    @override
    def undo(self, name: str) -> None:
        super().undo(name)
        self._tidy()
