"""Digests of a table's first rows, by which it is known again under another name."""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import TableName

_ROWS, _COLUMNS = 20, 8


class RowSample(NamedTuple):
    names: list[str]
    """All of the table's columns."""
    compared: list[str]
    """If there is none, as in what earlier versions stored, any table that has the columns and a row matches."""
    digests: list[str]

    @classmethod
    def of(cls, database: Database, table: TableName, columns: Mapping[str, SqlColumn]) -> "RowSample":
        plain = [column for column in columns.values() if _is_plain(column)][:_COLUMNS]
        return cls(list(columns), [column.name for column in plain], _digests(database, table, plain))

    @classmethod
    def of_entity(cls, record: str) -> "RowSample":
        return cls([field["name"] for field in json.loads(record)["fields"]], [], [_digest(())])

    @classmethod
    def parse(cls, record: str) -> "RowSample":
        return cls(*json.loads(record))

    def is_in(self, database: Database, table: TableName, columns: Mapping[str, SqlColumn]) -> bool:
        """One row in common is enough, since others may have been edited or deleted."""
        if not (self.digests and columns.keys() >= set(self.names)):
            return False
        compared = [columns[name] for name in self.compared]
        return all(map(_is_plain, compared)) and not set(self.digests).isdisjoint(_digests(database, table, compared))


def _is_plain(column: SqlColumn) -> bool:
    """Whether any value of it can be fetched, and is the same under any settings of a session."""
    return not column.parsed and (pa.types.is_integer(column.sent) or column.sent in (pa.float64(), pa.string()))


def _digest(row: tuple[object, ...]) -> str:
    return hashlib.sha256(ascii(row).encode()).hexdigest()[:12]


def _digests(database: Database, table: TableName, columns: list[SqlColumn]) -> list[str]:
    if not database.may_read(table):
        return []
    if columns:
        return [_digest(row) for row in database.first_rows(table, columns, _ROWS)]
    return [_digest(())] if database.any_row(database.reference(table)) else []
