"""A connection to DuckDB: its catalog, and its results as Arrow columns."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import attrs

from rowmill.readers.cores import allowed_cores
from rowmill.readers.machine import available_cores
from rowmill.readers.reader import PARTITION_BYTES
from rowmill.schema.errors import require
from rowmill.schema.overriding import override
from rowmill.stores.duckdb.dialect import DuckDBDialect
from rowmill.stores.sql.connection.access import IN_MEMORY
from rowmill.stores.sql.connection.database import Database, ForeignKey, Listed, Stream, Trouble
from rowmill.stores.sql.connection.interrupting import interruptibly
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import TableName, quoted

T = TypeVar("T")
LEAST_MEMORY = 32 * 2**20
MEMORY_PER_COLUMN = 2 * 2**20
_BLOCK_BYTES = 2**18


class DuckDBDatabase(Database):
    dialect = DuckDBDialect()
    is_file = True
    driver = ("duckdb", "_duckdb")
    _old_limit: str | None = None
    _allowed: int | None = 0
    _threads: int | None = None

    @override
    def connect(self, address: str, read_only: bool) -> None:
        duckdb = require("duckdb", "duckdb")
        if address == IN_MEMORY:
            self.connection = duckdb.connect()
            return
        # DuckDB would take a name that starts with md: for a service.
        self._open(duckdb, str(Path(address).absolute()), read_only)
        # It also opens a CSV or SQLite file as if that were a database of its own.
        if not self.rows(
            "FROM duckdb_databases() WHERE database_name = current_database() AND path IS NOT NULL AND type = 'duckdb'"
        ):
            self.close()
            raise self.failure(f"{self.name} is not a DuckDB file.")

    def _open(self, duckdb: Any, path: str, read_only: bool) -> None:
        deadline = time.monotonic() + self.wait
        while True:
            try:
                self.connection = duckdb.connect(path, read_only=read_only)
                return
            except duckdb.ConnectionException:
                # One process cannot have a file open both ways. A read-only transaction guards it instead.
                if not read_only:
                    raise
                read_only = False
            except duckdb.IOException as error:
                if self.trouble_in(error) is not Trouble.LOCKED or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    @override
    def trouble_in(self, error: Exception) -> Trouble | None:
        """DuckDB's errors have no codes, and on Windows it has other words for a lock."""
        is_locked = re.search("set lock|is already open in|used by another process", str(error))
        return Trouble.LOCKED if is_locked else super().trouble_in(error)

    @override
    def wording(self, error: Exception) -> str:
        # What follows points into rowmill's own SQL.
        return re.split(r"\nLINE \d+:", str(error))[0]

    def allow_memory(self, size: int | None) -> None:
        """DuckDB keeps every block that it touches, up to most of the machine's memory, unless it is told not to.

        The limit only ever rises, because an earlier load of the transaction may still need what it was allowed.
        """
        if self._allowed is not None and (size is None or size > self._allowed) and self._owns_settings:
            self._allowed = size
            self.run(f"SET memory_limit = '{self._old_limit if size is None else f'{size}B'}'")

    def use_threads(self, count: int) -> None:
        if count != (self._threads or available_cores()) and self._owns_settings:
            self.run(f"SET threads = {count}")
            self._threads = count

    @cached_property
    def _owns_settings(self) -> bool:
        """They are the whole database's, so they are left alone if someone else in this process is using it."""
        if not self.borrowed:
            ((limit, others),) = self.rows(
                "SELECT current_setting('memory_limit'), count > 1 FROM duckdb_connection_count()"
            )
            self._old_limit = None if others else limit
        return self._old_limit is not None

    @override
    def close(self) -> None:
        if self._old_limit:
            # For any connection that has joined since.
            for statement in ("ROLLBACK", "RESET threads", f"SET memory_limit = '{self._old_limit}'"):
                with suppress(self.failure):
                    self.run(statement)
        super().close()

    @override
    def begin_scan(self, table: TableName, columns: int, more_memory: int = 0) -> None:
        # A view may join or sort, and a value may be of any size. Blocks on disk say how much a row group needs.
        if Listed(table, is_view=False) in self.tables():
            place = self.dialect.literal(self.reference(table))
            ((blocks,),) = self.rows(
                "SELECT coalesce(max(blocks), 0) FROM ("
                "SELECT count(DISTINCT block_id) + sum(coalesce(len(additional_block_ids), 0)) AS blocks "
                f"FROM pragma_storage_info({place}) GROUP BY row_group_id)"
            )
            self.allow_memory(LEAST_MEMORY * 4 + columns * MEMORY_PER_COLUMN + 4 * blocks * _BLOCK_BYTES + more_memory)

    @override
    def first_rows(self, table: TableName, columns: Sequence[SqlColumn], count: int) -> list[tuple[Any, ...]]:
        """DuckDB reads 2,048 values at once, however long they are. So a lowered memory limit is lifted meanwhile."""
        with self.memory_lifted():
            return super().first_rows(table, columns, count)

    @contextmanager
    def memory_lifted(self) -> Iterator[None]:
        """Afterwards DuckDB lets go of what it took meanwhile. It cannot if a statement has failed."""
        if allowed := self._allowed:
            self.allow_memory(None)
        yield
        if allowed:
            self._allowed = 0
            self.allow_memory(allowed)

    @override
    def begin_reading(self) -> None:
        self.run("BEGIN TRANSACTION READ ONLY")

    def call(self, action: Callable[[], T]) -> T:
        """In the main thread, DuckDB would turn an interrupt into an error of its own."""
        with self.explained():
            return interruptibly(action, self.connection.interrupt)

    @override
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.call(lambda: list(self.connection.execute(sql).fetchall()))

    @override
    def fetch(self, sql: str) -> Stream:
        self.use_threads(allowed_cores())
        result = self.call(lambda: self.connection.sql(sql))
        rows = max(2048, PARTITION_BYTES // (16 * len(result.columns)))
        with self.explained(), self.call(lambda: result.to_arrow_reader(rows)) as batches:
            while (batch := self.call(lambda: next(batches, None))) is not None:
                yield batch.columns

    @cached_property
    def _catalog(self) -> str:
        return str(self.rows("SELECT current_database()")[0][0])

    @override
    def reference(self, table: TableName) -> str:
        # With the catalog left out, a schema that is called like the file would be ambiguous.
        return ".".join(map(quoted, self._place(table)))

    def _place(self, table: TableName) -> tuple[str, str, str]:
        if table.schema == self.dialect.temporary_schema:
            return "temp", "main", table.name
        return self._catalog, table.schema or self.search_path()[0], table.name

    @override
    def tables(self) -> list[Listed]:
        rows = self.rows(
            "SELECT if(temporary, 'temp', schema_name), name, is_view FROM ("
            "SELECT database_name, schema_name, temporary, table_name AS name, false AS is_view FROM duckdb_tables() "
            "UNION ALL SELECT database_name, schema_name, temporary, view_name, true FROM duckdb_views() "
            "WHERE NOT internal) WHERE temporary OR database_name = current_database() ORDER BY ALL"
        )
        return [Listed(TableName(schema, name), is_view) for schema, name, is_view in rows]

    @override
    def unbound_views(self) -> dict[TableName, str]:
        rows = self.rows(
            "SELECT schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal "
            "AND database_name = current_database()"
        )
        return {TableName(schema, name): sql or "" for schema, name, sql in rows}

    @override
    def schemas(self) -> list[str]:
        rows = self.rows("SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()")
        return [name for (name,) in rows]

    @override
    def search_path(self) -> list[str]:
        return [self.rows("SELECT current_schema()")[0][0]]

    def row_of(self, table: TableName, kind: str = "table") -> str:
        """The condition that finds it in one of the catalog's functions."""
        return (
            f"(database_name, schema_name, {kind}_name) = ({', '.join(map(self.dialect.literal, self._place(table)))})"
        )

    @override
    def columns(self, table: TableName) -> list[SqlColumn]:
        here = self.row_of(table)
        keys = self.rows(
            f"SELECT unnest(constraint_column_names) FROM duckdb_constraints() WHERE {here} "
            "AND constraint_type = 'PRIMARY KEY'"
        )
        rows = self.rows(
            "SELECT column_name, data_type, is_nullable, column_default, is_generated "
            f"FROM duckdb_columns() WHERE {here} ORDER BY column_index"
        )
        return [
            attrs.evolve(
                self.dialect.parse(name, declared),
                not_null=not nullable,
                default=default,
                generated=bool(generated),
                in_key=(name,) in keys,
            )
            for name, declared, nullable, default, generated in rows
        ]

    @override
    def foreign_keys(self, table: TableName) -> list[ForeignKey]:
        # Both ends of one are in the same schema, and none cascades.
        catalog, schema, _ = map(self.dialect.literal, self._place(table))
        rows = self.rows(
            "SELECT c.table_name, constraint_column_names, p.table_name, referenced_column_names "
            "FROM duckdb_constraints() c JOIN duckdb_tables() p ON p.schema_oid = c.schema_oid "
            "AND p.database_oid = c.database_oid AND lower(p.table_name) = lower(referenced_table) "
            f"WHERE (c.database_name, c.schema_name) = ({catalog}, {schema}) "
            f"AND {self.dialect.literal(table.name)} IN (c.table_name, p.table_name)"
        )
        keys = (
            ForeignKey(TableName(table.schema, child), tuple(own), TableName(table.schema, parent), tuple(other))
            for child, own, parent, other in rows
        )
        return [key.named_as_in(self) for key in keys]

    @override
    def user_objects(self, table: TableName) -> list[str]:
        rows = self.rows(
            " UNION ALL ".join(
                f"SELECT {shown} FROM duckdb_{kind}() WHERE {self.row_of(table)} AND {condition}"
                for kind, shown, condition in [
                    ("constraints", "constraint_text", "constraint_type <> 'NOT NULL'"),
                    ("indexes", "'the index ' || index_name", "true"),
                    ("triggers", "'the trigger ' || trigger_name", "true"),
                    ("tables", "'a comment'", "comment IS NOT NULL"),
                    ("columns", "'the comment on ' || column_name", "comment IS NOT NULL"),
                    ("tables", "'a collation'", """regexp_replace(sql, '"[^"]*"', '', 'g') LIKE '% COLLATE %'"""),
                ]
            )
        )
        return [fixture for (fixture,) in rows]

    @override
    def selected(self, column: SqlColumn, sql: str) -> str:
        return sql if column.is_interval else super().selected(column, sql)

    @override
    def compile(self, query: str) -> None:
        # A statement that fails would abort the transaction. A relation is bound without being run.
        self.call(lambda: self.connection.sql(query))

    @override
    def describe(self, query: str) -> list[SqlColumn]:
        return [self.dialect.parse(name, declared) for name, declared, *_ in self.rows(f"DESCRIBE FROM {query}")]
