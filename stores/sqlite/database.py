"""A connection to SQLite: its catalog, and its results as Arrow columns."""

import re
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any, ClassVar

import attrs
import pyarrow as pa

from rowmill.schema.overriding import override
from rowmill.stores.sql.connection.access import IN_MEMORY
from rowmill.stores.sql.connection.database import Database, ForeignKey, Listed, Stream, Trouble
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.dialect import SqlDialect
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, quoted
from rowmill.stores.sqlite.columns import partitions
from rowmill.stores.sqlite.dialect import SQLiteDialect, StrictDialect
from rowmill.stores.sqlite.moments import MomentSpelling
from rowmill.writers.atomic import signals

_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary()}
_SAMPLE_ROWS = 1000
_WAIT_AT_ONCE = 0.2
_NOT_KEYWORDS = r"""(?s)"[^"]*"|'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/"""
_CLAUSES = r"\b(?:PRIMARY KEY|UNIQUE|CHECK|REFERENCES|COLLATE|VIRTUAL TABLE|STRICT(?![^)]*\)))\b"


def uri_of(path: PurePath) -> str:
    """SQLite refuses a host, so the server of a Windows share goes in the path."""
    return re.sub(r"^file://(?!/)", "file:////", path.as_uri())


class SQLiteDatabase(Database):
    dialect = SQLiteDialect()
    is_file = True
    driver = ("sqlite3",)
    troubles: ClassVar[Mapping[object, Trouble]] = {
        sqlite3.SQLITE_BUSY: Trouble.LOCKED,
        sqlite3.SQLITE_LOCKED: Trouble.LOCKED,
    }

    @override
    def connect(self, address: str, read_only: bool) -> None:
        # A connection that is truly read-only cannot roll back the journal that a killed writer left.
        uri = address if address == IN_MEMORY else f"{uri_of(Path(address).absolute())}?mode=rw{'c' * (not read_only)}"
        self.connection = sqlite3.connect(
            uri, timeout=min(self.wait, _WAIT_AT_ONCE), isolation_level=None, check_same_thread=False, uri=True
        )

    @override
    def code_of(self, error: Exception) -> object:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF  # The higher bits only add detail.

    @override
    def wording(self, error: Exception) -> str:
        if self.code_of(error) == sqlite3.SQLITE_NOTADB:
            return (
                "this is not a SQLite database. If it is DuckDB's, use `format=FORMAT`, or `to_format=FORMAT` to write"
            )
        return str(error)

    @override
    def begin_reading(self) -> None:
        self.run("PRAGMA query_only = ON")
        self.run("BEGIN")

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with self.explained():
            cursor = self.connection.cursor()
            cursor.row_factory = None
            with closing(cursor):
                yield cursor

    def _execute(self, cursor: Any, sql: str) -> Any:
        """No signal is handled while SQLite waits for a lock. So it waits only briefly, and is asked again."""
        deadline = time.monotonic() + (0 if self.borrowed else self.wait)
        while True:
            try:
                return cursor.execute(sql)
            except sqlite3.OperationalError as error:
                if self.code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
                signals.let_through()
                time.sleep(0.01)

    @override
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            return list(self._execute(cursor, sql))

    @override
    def fetch(self, sql: str) -> Stream:
        with self.cursor() as cursor:
            yield from partitions(self._execute(cursor, sql))

    @override
    def selected(self, column: SqlColumn, sql: str) -> str:
        # An expression has no declared type, so the converters of a borrowed connection leave it alone.
        # SQLite's own import leaves an empty cell as empty text, whatever the column's type.
        return f"+{sql}" if column.dtype in (pa.string(), pa.binary()) else f"CASE WHEN {sql} <> '' THEN {sql} END"

    @override
    def first_rows(self, table: TableName, columns: Sequence[SqlColumn], count: int) -> list[tuple[Any, ...]]:
        # The driver refuses text that is not UTF-8, but a table that has some can still be loaded.
        with suppress(self.failure):
            return super().first_rows(table, columns, count)
        return []

    @override
    def scanned(self, table: TableName) -> str:
        return f"{self.reference(table)} NOT INDEXED"

    @override
    def searched(self, scanned: str) -> str:
        return scanned.removesuffix(" NOT INDEXED")

    def lacks_module(self, table: TableName) -> str | None:
        """The module of a virtual table, if only the program that made it has that."""
        using = re.search(r"^CREATE VIRTUAL TABLE .*?\bUSING (\w+)", self.keywords(table))
        known = {name.upper() for (name,) in self.rows("PRAGMA module_list")} if using else ()
        return using[1].lower() if using and using[1] not in known else None

    def statements(self, table: TableName) -> list[tuple[str, str, str]]:
        """The kind, name and SQL of a table, and then of its indexes and triggers."""
        return self.rows(
            f"SELECT type, name, sql FROM {quoted(str(table.schema))}.sqlite_master WHERE sql IS NOT NULL "
            f"AND tbl_name = {self.dialect.literal(table.name)} COLLATE NOCASE ORDER BY type NOT IN ('table', 'view')"
        )

    def keywords(self, table: TableName) -> str:
        """The statement that made a table, in capitals, without its comments and all that is quoted."""
        return " ".join(re.sub(_NOT_KEYWORDS, " ", self.statements(table)[0][2]).upper().split())

    @override
    def dialect_of(self, table: TableName) -> SqlDialect:
        return StrictDialect() if re.search(r"\)[^)]*\bSTRICT\b[^)]*$", self.keywords(table)) else self.dialect

    @override
    def user_objects(self, table: TableName) -> list[str]:
        found = re.findall(_CLAUSES, self.keywords(table))
        found += [
            f"the {kind} {name}" for kind, name, _ in self.statements(table)[1:] if not name.startswith(OWN_PREFIX)
        ]
        # A full-text index may keep only the row ids of the table that has its content.
        content = rf"""(?i)\bcontent\s*=\s*['"`[]?{re.escape(table.name)}(?!\w)"""
        virtual = f"SELECT name, sql FROM {quoted(str(table.schema))}.sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"
        return found + [f"the full-text index {name}" for name, sql in self.rows(virtual) if re.search(content, sql)]

    @override
    def foreign_keys(self, table: TableName) -> list[ForeignKey]:
        schema, literal = str(table.schema), self.dialect.literal
        tables = f"SELECT name FROM {quoted(schema)}.sqlite_master WHERE type = 'table' AND rootpage"
        # Asking a table for its keys is slow, so only those are asked that mention this one. Quotes may be doubled.
        mention = literal(max(re.split("[\"'`]", table.name), key=len))
        children = f"{tables} AND instr(lower(sql), 'references') AND instr(lower(sql), lower({mention})) LIMIT -1"
        rows = self.rows(
            "SELECT c.name, k.id, p.name, k.on_delete NOT IN ('NO ACTION', 'RESTRICT'), k.\"from\", COALESCE(k.\"to\", "
            f"(SELECT name FROM pragma_table_info(p.name, {literal(schema)}) WHERE pk = k.seq + 1), 'rowid') "
            f"FROM ({children}) c, pragma_foreign_key_list(c.name, {literal(schema)}) k "
            f'JOIN ({tables}) p ON p.name = k."table" COLLATE NOCASE '
            f"WHERE {literal(table.name)} IN (c.name, p.name) ORDER BY 1, 2, k.seq"
        )
        keys = []
        for (child, _, parent, cascades), pairs in groupby(rows, lambda row: row[:4]):
            own, other = zip(*(pair[4:] for pair in pairs), strict=True)
            keys.append(ForeignKey(TableName(schema, child), own, TableName(schema, parent), other, bool(cascades)))
        return [key.named_as_in(self) for key in keys]

    @override
    def is_part(self, table: TableName) -> bool:
        """A virtual table, such as a full-text index, keeps its data in tables that are named after it."""
        virtual = f"SELECT name FROM {quoted(str(table.schema))}.sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"
        endings = "content|data|idx|docsize|config|segments|segdir|stat|node|parent|rowid"
        return any(re.fullmatch(f"{re.escape(name)}_({endings})", table.name) for (name,) in self.rows(virtual))

    @override
    def tables(self) -> list[Listed]:
        return self._tables("TRUE")

    @override
    def tables_named(self, name: str) -> list[Listed]:
        return self._tables(f"name = {self.dialect.literal(name)} COLLATE NOCASE") if "\0" not in name else []

    def _tables(self, condition: str) -> list[Listed]:
        listed = (
            f"WHERE type IN ('table', 'view') AND {condition} AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name"
        )
        return [
            Listed(TableName(schema, name), kind == "view")
            for schema in self.schemas()
            for name, kind in self.rows(f"SELECT name, type FROM {quoted(schema)}.sqlite_master {listed}")
        ]

    @override
    def unbound_views(self) -> dict[TableName, str]:
        return {
            TableName(schema, name): sql
            for schema in self.schemas()
            for name, sql in self.rows(f"SELECT name, sql FROM {quoted(schema)}.sqlite_master WHERE type = 'view'")
        }

    @override
    def schemas(self) -> list[str]:
        return [name for _, name, _ in self.rows("PRAGMA database_list")]

    @override
    def search_path(self) -> list[str]:
        return ["main"]

    @override
    def columns(self, table: TableName) -> list[SqlColumn]:
        rows = self.rows(f"PRAGMA {quoted(str(table.schema))}.table_xinfo({quoted(table.name)})")
        keys = [declared.upper() for _, _, declared, _, _, in_key, _ in rows if in_key]
        # To look at a view's first values may be as much work as to read it.
        is_view = Listed(table, is_view=True) in self.tables_named(table.name)
        columns, dialect = [], self.dialect_of(table)
        for _, name, declared, not_null, default, in_key, hidden in rows:
            # SQLite numbers the rows in an INTEGER PRIMARY KEY, even when it is given a null.
            numbered = bool(in_key) and keys == ["INTEGER"]
            details: dict[str, Any] = {
                "not_null": bool(not_null) or numbered,
                "default": "NULL" if numbered else default,
            }
            if hidden != 1:
                column = dialect.parse(name, declared)
                column = column if is_view else self._as_used(table, column)
                columns.append(attrs.evolve(column, generated=bool(hidden), in_key=bool(in_key), **details))
        return columns

    def _as_used(self, table: TableName, column: SqlColumn) -> SqlColumn:
        """Where a declared type leaves open what a column holds, its first values say."""
        is_moment = pa.types.is_timestamp(column.dtype) or pa.types.is_time(column.dtype)
        if not (is_moment or (column.loose and column.dtype == pa.string())):
            return column
        name = quoted(column.name)
        found = self.rows(f"SELECT +{name} FROM {self.reference(table)} WHERE {name} <> '' LIMIT {_SAMPLE_ROWS}")
        values = [value for (value,) in found]
        kinds = set(map(type, values))
        if kinds in ({int}, {float}, {int, float}, {bytes}):
            return SqlColumn(column.name, column.declared, _TYPES[float if float in kinds else kinds.pop()], loose=True)
        spelling = MomentSpelling.of(value for value in values if isinstance(value, str)) if is_moment else None
        if spelling and spelling.utc and pa.types.is_timestamp(column.dtype):
            column = attrs.evolve(column, dtype=pa.timestamp("us", "UTC"))
        return attrs.evolve(column, spelling=spelling)

    @override
    def describe(self, query: str) -> list[SqlColumn]:
        with self.cursor() as cursor:
            self._execute(cursor, f"SELECT * FROM {query} LIMIT 0")
            return [self.dialect.parse(name, "") for name, *_ in cursor.description]
