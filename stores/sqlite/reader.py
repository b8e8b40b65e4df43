"""Read a SQLite file or connection."""

import attrs

from rowmill.stores.sql.connection.access import address_option
from rowmill.stores.sql.reader import SqlReader
from rowmill.stores.sqlite.database import SQLiteDatabase


@attrs.frozen(slots=False)
class SQLiteReader(SqlReader):
    """Reads a table, a view or a query of a SQLite database."""

    store = SQLiteDatabase

    path: str = address_option(is_file=True)
