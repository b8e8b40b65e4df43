"""Read a DuckDB file or connection."""

import attrs

from rowmill.stores.duckdb.database import DuckDBDatabase
from rowmill.stores.sql.connection.access import address_option
from rowmill.stores.sql.reader import SqlReader


@attrs.frozen(slots=False)
class DuckDBReader(SqlReader):
    """Reads a table, a view or a query of a DuckDB database."""

    store = DuckDBDatabase

    path: str = address_option(is_file=True)
