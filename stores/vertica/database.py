"""A connection to Vertica: its catalog, and its results as Arrow columns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit

import attrs
import pyarrow as pa

from rowmill.schema.errors import OptionError, require
from rowmill.schema.overriding import override
from rowmill.stores.sql.connection.database import Database, ForeignKey, Listed, Stream, Trouble, next_count
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import TableName
from rowmill.stores.vertica.dialect import VerticaDialect

_FLEX_COLUMNS = ("__raw__", "__identity__")


class VerticaDatabase(Database):
    dialect = VerticaDialect()
    driver = ("vertica_python",)
    names_ledgers = False
    troubles: ClassVar[Mapping[object, Trouble]] = {"55V03": Trouble.LOCKED}

    @override
    def connect(self, address: str, read_only: bool) -> None:
        driver = require("vertica_python", "vertica")
        try:
            parts = urlsplit(address)
            # The driver leaves %40 in a password as it is.
            login = {
                key: unquote(value) for key, value in (("user", parts.username), ("password", parts.password)) if value
            }
            # As text, a FLOAT has only 15 digits.
            settings = driver.parse_dsn(address) | login | {"autocommit": False, "binary_transfer": True}
        except ValueError:
            raise OptionError(f"{self.name} is not like vertica://user:password@host:5433/database.") from None
        self.connection = driver.connect(**settings)

    @override
    def wording(self, error: Exception) -> str:
        return str(getattr(getattr(error, "error_response", None), "message", error))

    @override
    def begin_reading(self) -> None:
        self.run("BEGIN TRANSACTION READ ONLY")

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with self.explained():
            # A connection has one cursor, which its owner may go on using.
            cursor = self.connection.cursor()
            yield cursor
            cursor.flush_to_query_ready()

    @override
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()]

    @override
    def fetch(self, sql: str) -> Stream:
        with self.cursor() as cursor:
            cursor.execute(sql)
            count = 16
            while rows := cursor.fetchmany(count):
                columns = [pa.array(values) for values in zip(*rows, strict=True)]
                yield columns
                count = next_count(count, len(rows), columns)

    @override
    def selected(self, column: SqlColumn, sql: str) -> str:
        if self.borrowed and column.declared.upper() == "FLOAT" and not self.connection.options.get("binary_transfer"):
            raise self.failure(
                f"{self.name} would round the FLOAT column {column.name!r}. Open the connection with binary_transfer."
            )
        return super().selected(column, sql)

    @override
    def tables(self) -> list[Listed]:
        rows = self.rows(
            "SELECT table_schema, table_name, false FROM v_catalog.tables "
            "UNION ALL SELECT table_schema, table_name, true FROM v_catalog.views ORDER BY 1, 2"
        )
        return [Listed(TableName(schema, name), is_view) for schema, name, is_view in rows]

    @override
    def schemas(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT schema_name FROM v_catalog.schemata")]

    @override
    def search_path(self) -> list[str]:
        return [self.rows("SELECT current_schema()")[0][0]]

    def _row_of(self, table: TableName, prefix: str = "") -> str:
        literal = self.dialect.literal
        return f"{prefix}table_schema = {literal(str(table.schema))} AND {prefix}table_name = {literal(table.name)}"

    @override
    def ledger_key(self, table: TableName) -> str:
        """The table's id, which a rename keeps. So a new table and its ledger appear in one step."""
        found = self.rows(f"SELECT table_id FROM v_catalog.tables WHERE {self._row_of(table)}")
        return str(found[0][0]) if found else ""

    @override
    def user_objects(self, table: TableName) -> list[str]:
        schema, name = map(self.dialect.literal, (str(table.schema), table.name))
        queries = [
            "SELECT 'the constraint ' || constraint_name FROM v_catalog.constraint_columns "
            f"WHERE {self._row_of(table)} AND constraint_type <> 'n'",
            f"SELECT 'the grant to ' || grantee FROM v_catalog.grants WHERE object_schema = {schema} "
            f"AND object_name = {name} AND grantee <> CURRENT_USER",
            f"SELECT 'an access policy' FROM v_catalog.access_policy WHERE table_name = {schema} || '.' || {name}",
            "SELECT 'the projection ' || projection_basename FROM v_catalog.projections "
            f"WHERE projection_schema = {schema} AND anchor_table_name = {name} "
            "AND create_type IN ('CREATE PROJECTION', 'DESIGNER')",
            f"SELECT 'partitioning' FROM v_catalog.tables WHERE {self._row_of(table)} AND partition_expression <> ''",
        ]
        return [fixture for query in queries for (fixture,) in self.rows(query)]

    @override
    def foreign_keys(self, table: TableName) -> list[ForeignKey]:
        rows = self.rows(
            "SELECT constraint_id, table_schema, table_name, reference_table_schema, reference_table_name, "
            f"column_name, reference_column_name FROM v_catalog.foreign_keys WHERE {self._row_of(table)} "
            f"OR {self._row_of(table, 'reference_')} ORDER BY constraint_id, ordinal_position"
        )
        keys = []
        for ends, pairs in groupby(rows, lambda row: row[:5]):
            own, other = zip(*(pair[5:] for pair in pairs), strict=True)
            keys.append(ForeignKey(TableName(*ends[1:3]), own, TableName(*ends[3:]), other))
        return keys

    def is_flex(self, table: TableName) -> bool:
        return self.rows(f"SELECT is_flextable FROM v_catalog.tables WHERE {self._row_of(table)}") == [(True,)]

    @override
    def columns(self, table: TableName) -> list[SqlColumn]:
        rows = self.rows(
            "SELECT column_name, data_type, is_nullable, column_default, is_identity "
            f"FROM v_catalog.columns WHERE {self._row_of(table)} ORDER BY ordinal_position"
        )
        columns = [
            attrs.evolve(
                self.dialect.parse(name, declared),
                not_null=not nullable,
                default="DEFAULT" if default else None,
                generated=identity,
            )
            for name, declared, nullable, default, identity in rows
            if name not in _FLEX_COLUMNS
        ]
        return columns or self.describe(self.reference(table))

    @override
    def describe(self, query: str) -> list[SqlColumn]:
        with self.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {query} AS q LIMIT 0")
            described = [(column.name, column.type_name) for column in cursor.description]
        # Arrow takes the driver's own objects for all but these.
        textual = ("Uuid", "Interval", "TimeTz")
        return [
            SqlColumn(name, kind, pa.string(), loose=True, parsed=kind.startswith(textual)) for name, kind in described
        ]
