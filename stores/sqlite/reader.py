"""Read a SQLite file or connection."""

from typing import Any

import attrs

from rowmill.schema.overriding import override
from rowmill.stores.sql.connection.access import address_option
from rowmill.stores.sql.reader import SqlReader
from rowmill.stores.sql.syntax.names import TableName
from rowmill.stores.sqlite.database import SQLiteDatabase


@attrs.frozen(slots=False)
class SQLiteReader(SqlReader):
    """Reads a table, a view or a query of a SQLite database."""

    store = SQLiteDatabase

    path: str = address_option(is_file=True)

    @override
    def for_table(self, database: Any, table: TableName, notices: list[str]) -> SqlReader | None:
        if module := database.lacks_module(table):
            notices.append(f"{database.name}: passed over {table.name!r}, a virtual table of the module {module}.")
            return None
        return super().for_table(database, table, notices)
