"""A connection to MySQL or MariaDB: its settings, its catalog, and its results as Arrow columns."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import pyarrow as pa

from rowmill.schema.errors import OptionError
from rowmill.schema.overriding import override
from rowmill.stores.mysql import queries
from rowmill.stores.mysql.address import driver_settings
from rowmill.stores.mysql.dialect import EXACT, IN_UTC, ROW_KEYS, ZONED, MySQLDialect, backticked, kind_of, labels_of
from rowmill.stores.mysql.results import declared_type
from rowmill.stores.mysql.temporaries import Temporaries
from rowmill.stores.mysql.wire import MySQLConnection
from rowmill.stores.sql.connection.database import Database, ForeignKey, Listed, Stream, Trouble
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, name_list, quoted, scratch_table

NO_LIMIT = 2**64 - 1
_DAY = 86_400
_SETTINGS = (
    # Without NO_AUTO_VALUE_ON_ZERO a 0 becomes the next number, and without the last InnoDB may become MyISAM.
    "sql_mode = CONCAT('ANSI_QUOTES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "
    # In the user's query, || must mean what it does on that server.
    "IF(FIND_IN_SET('PIPES_AS_CONCAT', @@sql_mode), ',PIPES_AS_CONCAT', ''))",
    # A rounded decimal is only a note.
    "sql_notes = 1",
    f"foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0, sql_select_limit = {NO_LIMIT}",
    "completion_type = 'NO_CHAIN', sql_quote_show_create = 1, sql_auto_is_null = 0",
    # Either side may wait long for the other, while a large file is read or written.
    f"wait_timeout = {7 * _DAY}, net_write_timeout = {_DAY}",
)
"""In MySQL some settings, such as max_error_count, take an administrator. These do not."""
_HARMLESS = (1287, 1592, 1681)
"""Warnings of old syntax, and of a statement that a replica may repeat differently."""
_OLDEST = {True: (10, 6, 0), False: (8, 0, 17)}
"""By whether it is MariaDB: the first with both an exact collation and a RENAME that survives a crash."""
_EPOCH = "CAST('1970-01-01' AS DATETIME(6))"


class MySQLDatabase(Database):
    """A schema is what the server calls a database."""

    dialect: ClassVar[MySQLDialect] = MySQLDialect()
    driver = ("pymysql",)
    troubles: ClassVar[Mapping[object, Trouble]] = {
        1205: Trouble.LOCKED,
        **dict.fromkeys((1044, 1142, 1143), Trouble.DENIED),
        **dict.fromkeys((3819, 4025), Trouble.CONSTRAINT),  # A CHECK, in MySQL and in MariaDB.
    }
    connection: MySQLConnection
    is_source: ClassVar[bool] = False
    _may_write = False
    settling_rows = 1000
    """How many rows settle a type that the declaration leaves open."""

    @override
    def connect(self, address: str, read_only: bool) -> None:
        self.connection, self._may_write = MySQLConnection(driver_settings(address)), not read_only
        try:
            version = self.rows("SELECT VERSION()")[0][0]
            if tuple(map(int, re.findall(r"\d+", version)[:3])) < _OLDEST["MariaDB" in version]:
                raise self.failure(f"{self.name} is version {version}. rowmill needs MySQL 8.0.17 or MariaDB 10.6.")
            wait = min(max(1, self.wait), 365 * _DAY)
            self.run(f"SET NAMES utf8mb4 {EXACT}")
            self.run(f"SET {', '.join(_SETTINGS)}, lock_wait_timeout = {wait}, innodb_lock_wait_timeout = {wait}")
            # At a stricter level, a load would see neither the ledger after its wait for a lock, nor its hidden tables.
            self.run(f"SET SESSION TRANSACTION ISOLATION LEVEL {'REPEATABLE READ' if read_only else 'READ COMMITTED'}")
        except BaseException:
            self.connection.close()
            raise

    @override
    def borrow(self, connection: Any) -> None:
        if not isinstance(connection, MySQLConnection):
            raise OptionError(
                "MySQL takes an address and no `connection`, as rowmill needs connections with settings of its own. "
                "To commit several loads together, use rowmill.transaction."
            )
        self.connection, self.borrowed = connection, True

    @override
    def close(self) -> None:
        self.connection.quit()

    @override
    def code_of(self, error: Exception) -> object:
        return error.args[0] if self.made(error) and error.args else None

    @override
    def wording(self, error: Exception) -> str:
        return _plainly(str(error.args[1] if self.made(error) and len(error.args) == 2 else error))

    @override
    def begin_reading(self) -> None:
        self.run("START TRANSACTION READ ONLY")

    @cached_property
    def temporaries(self) -> Temporaries:
        return Temporaries(self.run)

    @override
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.explained():
            rows, warnings = self.connection.query(self.temporaries.opened_once(sql))
        if warnings and sql.startswith(("INSERT", "UPDATE")):
            self.refuse_warnings(warnings)
        return rows

    def refuse_warnings(self, count: int) -> None:
        """A warning means that the server changed a value, or skipped a row."""
        warnings = self.rows("SHOW WARNINGS")
        said = [text for _, code, text in warnings if code not in _HARMLESS]
        if said or count > len(warnings):
            first = said[0] if said else "it gave more warnings than its max_error_count lets it show"
            self.last_failure = f"{_plainly(first)[:500].rstrip('.')}."
            raise self.failure(f"{self.name} would not keep the rows as they are: {self.last_failure}")

    @override
    def fetch(self, sql: str) -> Stream:
        with self.explained():
            yield from self.connection.stream(self.temporaries.opened_once(sql))

    @override
    def selected(self, column: SqlColumn, sql: str) -> str:
        kind = kind_of(column)
        if kind == "TIMESTAMP":
            # As it is, it comes in the session's zone, where one hour of the year has two meanings.
            in_utc = f"{_EPOCH} + INTERVAL UNIX_TIMESTAMP({sql}) * 1000000 MICROSECOND"
            return f"IF(YEAR({sql}) = 0, CAST({sql} AS CHAR), CONCAT({in_utc}, 'Z'))"
        if column.dtype == ZONED:
            return f"CONCAT({sql}, 'Z')"
        if pa.types.is_duration(column.dtype):
            return f"CONCAT('PT', TIMESTAMPDIFF(MICROSECOND, {_EPOCH}, ADDTIME({_EPOCH}, {sql})) * 0.000001, 'S')"
        if kind in ("FLOAT", "BIT"):
            # A FLOAT would come with six digits.
            return f"CAST({sql} AS {'DOUBLE' if kind == 'FLOAT' else 'UNSIGNED'})"
        return f"{sql} + 0" if kind == "DECIMAL" and "zerofill" in column.declared else sql

    @cached_property
    def _server(self) -> tuple[str, bool, bool]:
        ((schema, folds, version),) = self.rows("SELECT DATABASE(), @@lower_case_table_names, VERSION()")
        return schema, bool(folds), "MariaDB" in version

    @property
    def is_mariadb(self) -> bool:
        return self._server[2]

    @cached_property
    def key_rules(self) -> set[str]:
        """The settings by which the server refuses a new table that has no primary key, or gives it one."""
        return {name for name, _ in self.rows(queries.KEY_RULES)}

    def _folded(self, name: str | None) -> str:
        return str(name).lower() if self._server[1] else str(name)

    def real(self, table: TableName) -> TableName:
        """The table that has this name at present."""
        return self.connection.stand_ins.get(table, table)

    @override
    def reference(self, table: TableName) -> str:
        return super().reference(self.real(table))

    def ask(self, query: str, table: TableName) -> list[tuple[Any, ...]]:
        schema, name = (self.dialect.literal(str(part)) for part in self.real(table))
        return self.rows(query.format(schema=schema, name=name))

    def listed(self, schema: str | None, name: str | None = None) -> list[Listed]:
        """The tables of a schema as the server has them, or just one."""
        literal = self.dialect.literal
        rows = self.rows(
            "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE LIKE '%VIEW' FROM information_schema.TABLES "
            f"WHERE TABLE_SCHEMA = {literal(schema or self._server[0])} AND TABLE_TYPE <> 'SEQUENCE' "
            + ("ORDER BY 2" if name is None else f"AND TABLE_NAME = {literal(name)}")
        )
        found = (Listed(TableName(schema, table), bool(is_view)) for schema, table, is_view in rows)
        return [each for each in found if name is None or self._folded(each.table.name) == self._folded(name)]

    @override
    def tables(self, schema: str | None = None) -> list[Listed]:
        schema = schema or self._server[0]
        coming = [Listed(table, False) for table in self.connection.stand_ins if table.schema == schema]
        return list(dict.fromkeys(self.listed(schema) + coming))

    @override
    def user_tables(self, schema: str | None = None) -> list[Listed]:
        return [each for each in self.tables(schema) if not each.table.name.startswith(OWN_PREFIX)]

    @override
    def locate(self, wanted: TableName, temporary_too: bool = False) -> Listed | None:
        schema = wanted.schema or self._server[0]
        for table in self.connection.stand_ins:
            if list(map(self._folded, table)) == [self._folded(schema), self._folded(wanted.name)]:
                return Listed(table, False)
        return next(iter(self.listed(schema, wanted.name)), None)

    @override
    def schemas(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA")]

    @override
    def search_path(self) -> list[str]:
        return [self._server[0]]

    @override
    def server(self) -> str:
        return "/".join(map(str, self.rows("SELECT @@hostname, @@port, MD5(@@datadir), DATABASE()")[0]))

    @override
    def may_read(self, table: TableName) -> bool:
        try:
            self.run(f"SELECT * FROM {self.reference(table)} LIMIT 0")
        except self.failure:
            if self.last_trouble is not Trouble.DENIED:
                raise
            return False
        return True

    def hidden_prefix(self, table: TableName) -> str:
        """How the names of a table's stand-ins start."""
        return f"{OWN_PREFIX}_{hashlib.sha256(self._folded(table.name).encode()).hexdigest()[:16]}_"

    def hidden_keys(self, table: TableName) -> list[str]:
        """The stand-ins of a table that have records."""
        catalog, prefix = TableName(table.schema, OWN_PREFIX), self.hidden_prefix(table)
        starts = self.dialect.literal(prefix.replace("_", "\\_") + "%")
        select = f"SELECT DISTINCT table_name FROM {self.reference(catalog)} WHERE table_name LIKE {starts}"
        return [key for (key,) in self.rows(select)] if self.locate(catalog) else []

    def settled_key(self, table: TableName) -> str:
        return self._folded(table.name)

    @override
    def ledger_key(self, table: TableName) -> str:
        """A stand-in's records are the table's from the moment at which the rename takes the stand-in's name away."""
        if table in self.connection.stand_ins:
            return self.real(table).name
        renamed = (key for key in self.hidden_keys(table) if not self.listed(table.schema, key))
        return next(renamed, self.settled_key(table))

    @override
    def user_objects(self, table: TableName) -> list[str]:
        own = [text for name in self.row_keys(table) for text in ("the primary key", f"INVISIBLE for {name}")]
        found = (fixture for query in queries.FIXTURES for (fixture,) in self.ask(query, table))
        return [fixture for fixture in found if fixture not in own]

    @override
    def foreign_keys(self, table: TableName) -> list[ForeignKey]:
        pairs: dict[tuple[TableName, TableName, str], list[tuple[str, str]]] = {}
        for row in self.ask(queries.FOREIGN_KEYS, table):
            pairs.setdefault((TableName(*row[:2]), TableName(*row[2:4]), row[4]), []).append(row[5:])
        keys = []
        for (child, parent, name), columns in pairs.items():
            other = parent if child == table else child
            # The catalog compares names without regard to case.
            if table in (child, parent):
                own, referred = zip(*columns, strict=True)
                cascades = dict(self.ask(queries.DELETE_RULES, child)).get(name) not in ("RESTRICT", "NO ACTION")
                visible = self.locate(other) is not None and self.may_read(other)
                keys.append(ForeignKey(child, own, parent, referred, cascades, visible))
        return keys

    def row_keys(self, table: TableName, listed: Sequence[tuple[Any, ...]] = ()) -> list[str]:
        """The column that only numbers the rows, if there is one. It is data once a foreign key refers to it."""
        return [
            name
            for name, *_, extra, in_key, _ in listed or self.ask(queries.COLUMNS, table)
            if name in ROW_KEYS and in_key and "auto_increment" in extra
            if name.startswith(OWN_PREFIX) or "INVISIBLE" in extra
            if not any(key.parent == table and name in key.parent_columns for key in self.foreign_keys(table))
        ]

    def stored_as(self, table: TableName, name: str, values: Sequence[object]) -> list[str]:
        """Literals for what a column of text makes of some SQL. The catalog shows a character past U+FFFF as ?."""
        scratch = quoted(scratch_table(None).name)
        empty = f"SELECT 0 AS n, {quoted(name)} AS v FROM {self.reference(table)} LIMIT 0"
        self.run(f"CREATE TEMPORARY TABLE {scratch} (n INT PRIMARY KEY) {empty}")
        self.run(f"INSERT INTO {scratch} (n, v) VALUES {', '.join(f'({n}, {v})' for n, v in enumerate(values))}")
        texts = self.rows(f"SELECT v FROM {scratch} ORDER BY n")
        self.run(f"DROP TEMPORARY TABLE {scratch}")
        return [self.dialect.literal(text) for (text,) in texts]

    def _with_true_labels(self, table: TableName, name: str, declared: str) -> str:
        """Each label of an ENUM or SET is fetched by its number. To a reader, which cannot do that, they are text."""
        kind = declared.partition("(")[0]
        numbers = [1 << at if kind == "set" else at + 1 for at in range(len(labels_of(declared)))]
        return f"{kind}({','.join(self.stored_as(table, name, numbers))})" if self._may_write else "longtext"

    @override
    def columns(self, table: TableName) -> list[SqlColumn]:
        is_mariadb, columns, listed = self.is_mariadb, [], self.ask(queries.COLUMNS, table)
        row_keys = self.row_keys(table, listed)
        checks = {check.lower() for (check,) in self.ask(queries.JSON_CHECKS, table)} if is_mariadb else set()
        for name, declared, collation, not_null, default, extra, in_key, comment in listed:
            if name in row_keys:
                continue
            if "?" in declared and (collation or "").startswith(("utf8mb4", "utf16", "utf32")):
                declared = self._with_true_labels(table, name, declared)
            column = self.dialect.parse(name, declared)
            dtype = ZONED if comment == IN_UTC and kind_of(column) == "DATETIME" else column.dtype
            has_default = "auto_increment" in extra or not (default is None or (is_mariadb and default == "NULL"))
            has_check = any(f"json_valid({mark(name)})".lower() in checks for mark in (quoted, backticked))
            columns.append(
                attrs.evolve(
                    column,
                    dtype=dtype,
                    sent=dtype,
                    collation=collation,
                    max_bytes=column.max_bytes if not collation or collation.startswith("utf8") else None,
                    json=column.json or has_check,
                    not_null=bool(not_null),
                    default="DEFAULT" if has_default else None,
                    generated=bool(re.search(r"\bGENERATED", extra)),
                    in_key=bool(in_key),
                )
            )
        return self._settled(self.reference(table), self.as_declared(columns, table))

    def as_declared(self, columns: list[SqlColumn], table: TableName | None) -> list[SqlColumn]:
        """A table that is loaded into takes booleans and times of day where its values allow."""
        return columns

    @override
    def describe(self, query: str) -> list[SqlColumn]:
        with self.explained():
            fields = self.connection.fields(query.removeprefix("(").removesuffix(")"))
        if not fields:
            raise OptionError("query must be one SELECT.")
        # Its own names may repeat.
        numbered = [self.dialect.parse(f"c{at}", declared_type(field)) for at, field in enumerate(fields)]
        start = f"WITH {OWN_PREFIX}_query({name_list(column.name for column in numbered)}) AS {query} "
        columns = self._settled(f"{OWN_PREFIX}_query", self.as_declared(numbered, None), start)
        return [attrs.evolve(column, name=field.name) for column, field in zip(columns, fields, strict=True)]

    def _settled(self, source: str, columns: Sequence[SqlColumn], start: str = "") -> list[SqlColumn]:
        """A column that holds more than its type's name says gets a type that has room for it."""
        open_ones = {column.name: found for column in columns if (found := self._wider(column))}
        if not open_ones:
            return list(columns)
        some = f"SELECT {name_list(open_ones)} FROM {source}"
        # With a limit, the server first copies the rows.
        some += f" LIMIT {self.settling_rows}" * (self.settling_rows < NO_LIMIT)
        tests = ", ".join(f"MAX({test})" for test, _ in open_ones.values())
        (answers,) = self.rows(f"{start}SELECT {tests} FROM ({some}) AS q")
        types = {name: dtype for (name, (_, dtype)), needs in zip(open_ones.items(), answers, strict=True) if needs}
        return [attrs.evolve(c, dtype=types[c.name], sent=types[c.name]) if c.name in types else c for c in columns]

    def _wider(self, column: SqlColumn) -> tuple[str, pa.DataType] | None:
        """The test for a value that needs another type, and that type."""
        kind, name = kind_of(column), quoted(column.name)
        if (dtype := enforced_type(column)) != column.dtype:
            return (
                f"{name} < TIME '00:00:00' OR HOUR({name}) > 23" if kind == "TIME" else f"{name} NOT IN (0, 1)",
                dtype,
            )
        if kind in ("DATE", "DATETIME", "TIMESTAMP") and self.is_source:
            is_day = f"YEAR({name}) > 0 AND DAYOFMONTH({name}) BETWEEN 1 AND DAYOFMONTH(LAST_DAY({name}))"
            return f"{name} IS NOT NULL AND ({is_day}) IS NOT TRUE", pa.string()
        return None


def enforced_type(column: SqlColumn) -> pa.DataType:
    """The server lets a BOOLEAN hold any small number, and a TIME any span of up to 838 hours."""
    if kind_of(column) == "TINYINT" and column.dtype == pa.bool_():
        return pa.uint8() if "unsigned" in column.declared else pa.int8()
    return pa.duration("us") if kind_of(column) == "TIME" else column.dtype


def _plainly(message: str) -> str:
    """Without the names of hidden tables, or the number of a row in one batch, and with why a key may repeat."""
    message = re.sub(
        r"(?s)^Duplicate entry .* for key '.*'$",
        r"\g<0>. That index's collation may take values that differ in case, accents or trailing spaces for one",
        message,
    )
    return re.sub(rf""" at row \d+|([`"])[^`"]+\1\.\1{OWN_PREFIX}_\w+\1\.""", "", message)
