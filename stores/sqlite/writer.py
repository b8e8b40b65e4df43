"""Load into a SQLite file or connection."""

import attrs

from rowmill.stores.sql.connection.access import address_option
from rowmill.stores.sql.writer import SqlWriter
from rowmill.stores.sqlite.session import SQLiteSession


@attrs.frozen(slots=False)
class SQLiteWriter(SqlWriter):
    """Loads a table of a SQLite database."""

    session = SQLiteSession

    path: str = address_option(is_file=True)
