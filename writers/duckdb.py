"""Load into a DuckDB file or connection."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.duckdb import DuckDB
from rowmill.schema.errors import WriteError
from rowmill.schema.sql_dialect import Column, TableName, name_list
from rowmill.writers.sql import SqlWriter
from rowmill.writers.sql_session import Session

_VIEW = "_rowmill_rows"
_TURNS: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
"""DuckDB's lock on a file keeps out other processes, but not other threads."""


class _Stream:
    """Given a pyarrow table itself, DuckDB imports pyarrow.dataset, and with it pandas."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__()


class DuckDBSession(Session):
    store = DuckDB
    has_savepoints = False

    def _connect(self, stack: ExitStack) -> None:
        turn = _TURNS[self.identity]
        if not turn.acquire(timeout=self.database.wait):
            raise WriteError(f"{self.database.name} is locked by another thread's load. Try again, or raise `wait`.")
        stack.callback(turn.release)
        super()._connect(stack)

    def in_transaction(self) -> bool:
        # A BEGIN that fails would abort the user's transaction.
        return self.database.rows("SELECT txid_current()") == self.database.rows("SELECT txid_current()")

    def commit_transaction(self) -> None:
        try:
            super().commit_transaction()
        except WriteError as error:
            # The checkpoint that follows a commit can fail by itself. The next connection repeats it.
            if "COMMIT succeeded" not in str(error):
                raise

    def seal(self) -> None:
        self.database.run("CHECKPOINT")

    def scratch_schema(self, table: TableName) -> str | None:
        # A temporary table would spill into files that outlive a killed load.
        return table.schema

    def insert(self, table: TableName, columns: Sequence[Column], rows: pa.Table) -> None:
        database = self.database
        with database.explained():
            database.connection.register(_VIEW, _Stream(rows.rename_columns([f"c{n}" for n in range(len(columns))])))
            database.run(f"INSERT INTO {database.reference(table)} ({name_list(rows.column_names)}) FROM {_VIEW}")
            database.connection.unregister(_VIEW)


@attrs.frozen(slots=False)
class DuckDBWriter(SqlWriter):
    """Loads a table of a DuckDB database."""

    session = DuckDBSession
