"""Load into a DuckDB file or connection."""

import attrs

from rowmill.stores.duckdb.session import DuckDBSession
from rowmill.stores.sql.connection.access import address_option
from rowmill.stores.sql.writer import SqlWriter


@attrs.frozen(slots=False)
class DuckDBWriter(SqlWriter):
    """Loads a table of a DuckDB database."""

    session = DuckDBSession

    path: str = address_option(is_file=True)
