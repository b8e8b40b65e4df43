"""A transaction that changes a MySQL or MariaDB database.

Any CREATE, ALTER or DROP of a lasting table commits. So a second connection runs those, and only on hidden tables.
"""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import attrs
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.errors import WriteError, listing, plural, quote
from rowmill.schema.overriding import override
from rowmill.stores.mysql import queries, stand_ins
from rowmill.stores.mysql.copies import alterations, lacks_names, make_empty, refuse_uncopied, remember_names
from rowmill.stores.mysql.database import MySQLDatabase
from rowmill.stores.mysql.dialect import ROW_KEY, kind_of
from rowmill.stores.mysql.json_values import DOUBTFUL, misread
from rowmill.stores.mysql.load_data import insert_statements, lines, load_statement, spelled, unescaped
from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.existing.catalog import Catalog
from rowmill.stores.sql.syntax.column import Alteration, SqlColumn
from rowmill.stores.sql.syntax.dialect import with_clauses
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, name_list, quoted, scratch_table

_CATALOG_KEY = ("table_name", "kind", "load_number")
_TIDY_WAIT = 3
_Indexes = list[tuple[TableName, Sequence[SqlColumn]]]


class MySQLSession(Session):
    store = MySQLDatabase
    has_schemas = False
    takes_constraints = False
    enforces_foreign_keys: bool  # type: ignore[misc]
    database: MySQLDatabase

    def __init__(self, database: Database, identity: Hashable) -> None:
        super().__init__(database, identity)
        self._resources = ExitStack()
        self._claimed: set[TableName] = set()
        self._untidy: set[TableName] = set()
        self._copied: dict[TableName, object] = {}
        """For each table whose stand-in began as a copy, its fingerprint at that time."""
        self._indexes: _Indexes = []
        self._marks: dict[str, tuple[dict[TableName, TableName], dict[TableName, object], _Indexes]] = {}
        self._negative_zeros = Counter[str]()

    @cached_property
    def _side(self) -> MySQLDatabase:
        side = MySQLDatabase(self.database.address, self.database.wait, WriteError)
        self._resources.enter_context(side.connected(side.address, read_only=False))
        return side

    @property
    def _stand_ins(self) -> dict[TableName, TableName]:
        return self.database.connection.stand_ins

    @override
    def mark(self, name: str) -> None:
        super().mark(name)
        self._marks[name] = dict(self._stand_ins), dict(self._copied), list(self._indexes)

    @override
    def undo(self, name: str) -> None:
        super().undo(name)
        self.database.connection.stand_ins, self._copied, self._indexes = self._marks[name]
        self._negative_zeros.clear()

    @override
    def commit_transaction(self) -> None:
        database, waiting = self.database, self._stand_ins
        database.connection.stand_ins = {}
        new = {table: hidden for table, hidden in waiting.items() if table not in self._copied}
        late = [table.name for table in waiting]
        try:
            # A RENAME commits first. As that is one statement, no kill of this process comes between the two.
            database.run(stand_ins.renaming(database, new) if new else "COMMIT")
            for table, copied in self._copied.items():
                late = [name for name in late if name not in [each.name for each in new]]
                stand_ins.swap_copy(database, self._side, table, waiting[table], copied)
                late.remove(table.name)
        except WriteError as error:
            if not (database.connection.is_open and (not waiting or self._side.connection.is_open)):
                raise WriteError(
                    f"{error} The connection was lost during the commit, so each table has its load whole or not at "
                    "all. `rowmill history` tells which, and an append can safely be run again."
                ) from error
            if 0 < len(late) < len(self._claimed):
                raise WriteError(f"{error} Table {listing(late)} is as it was, but the others were loaded.") from error
            raise
        for table, columns in self._indexes:
            with suppress(WriteError):
                self._add_index(table, columns)

    @override
    def _roll_back(self) -> None:
        super()._roll_back()
        self.database.connection.stand_ins = {}
        # What cannot be tidied now, the next load tidies.
        with self._resources, suppress(WriteError):
            # A parent cannot be dropped before its children, so it may take another round.
            while done := {table for table in self._untidy if self._tidy(table)}:
                self._untidy -= done

    def _tidy(self, table: TableName) -> bool:
        database = self.database if self.database.connection.is_open else self._side
        database.run("ROLLBACK")
        # After an interrupt, the server may keep the first connection and its locks until that has done waiting.
        _lock(database, table, min(database.wait, _TIDY_WAIT))
        stand_ins.tidy(database, table)
        return not stand_ins.leftovers(database, table)

    @override
    def claim(self, table: TableName) -> None:
        database = self.database
        if table.name != OWN_PREFIX and table not in self._claimed:
            _lock(database, table, database.wait)
            self._claimed.add(table)
            if stand_ins.leftovers(database, table) or database.hidden_keys(table) or lacks_names(database, table):
                stand_ins.tidy(self._side, table)

    @override
    def hold(self, table: TableName, writers_too: bool) -> None:
        """Once a transaction has read a table, no one can alter it. LOCK TABLES would commit, so writers go on."""
        self.database.run(f"SELECT 1 FROM {self.database.reference(table)} LIMIT 0")

    @override
    def prepare(self, table: TableName, columns: int, memory: int | None) -> None:
        for engine, can_undo in self.database.ask(queries.ENGINE, table):
            if not can_undo:
                raise WriteError(
                    f"{self.database.name}: table {table.name!r} has the engine {engine}, which cannot undo a load "
                    f"that fails. Run ALTER TABLE {table.name} ENGINE=InnoDB first."
                )

    def use_utc_for(self, columns: Sequence[SqlColumn]) -> None:
        """A TIMESTAMP is given in the session's zone. That is left alone if it can be, as NOW() follows it too."""
        if any(kind_of(column) == "TIMESTAMP" for column in columns):
            self.database.run("SET time_zone = '+00:00'")

    @cached_property
    def _loads_locally(self) -> bool:
        return bool(self.database.rows("SELECT @@local_infile")[0][0])

    @override
    def insert(self, table: TableName, columns: Sequence[SqlColumn], rows: pa.Table) -> None:
        database, cells, reference = self.database, spelled(rows), self.database.reference(table)
        for name in (column.name for column in columns if pa.types.is_floating(column.sent)):
            self._negative_zeros[name] += pc.sum(pc.equal(cells[name], arrays.scalar("-0.0"))).as_py() or 0
        for name in (column.name for column in columns if kind_of(column) == "JSON"):
            doubtful = cells[name].filter(pc.match_substring_regex(cells[name], DOUBTFUL))
            for given, kept in misread(unescaped(doubtful), self._as_json):
                raise WriteError(
                    f"{database.name}, column {quote(name)}: MySQL's JSON would turn the number {given} into {kept}. "
                    "Round it to 15 digits or put it in quotes, or change the column to LONGTEXT."
                )
        if not self._loads_locally:
            for statement in insert_statements(reference, columns, cells):
                database.run(statement)
            return
        with database.explained():
            added, warnings = database.connection.load(load_statement(reference, columns), lines(cells))
        # With LOCAL, whatever sql_mode says, a bad value is changed and a repeated key is skipped.
        if warnings:
            database.refuse_warnings(warnings)
        if added != rows.num_rows:
            raise WriteError(f"{database.name} took {added:,} of {plural(rows.num_rows, 'row')}, and gave no reason.")

    def _as_json(self, text: str) -> str:
        return str(self.database.rows(f"SELECT CAST({self.dialect.literal(text)} AS JSON)")[0][0])

    @override
    def end_inserts(self, table: TableName) -> None:
        self.notices += [
            f"{self.dialect.title} has no -0.0, so column {quote(name)} has 0.0 for it in {plural(count, 'row')}."
            for name, count in (+self._negative_zeros).items()
        ]
        self._negative_zeros.clear()

    @contextmanager
    def checking_keys_itself(self) -> Iterator[None]:
        """InnoDB checks each row as it comes or goes, so in a table that refers to itself their order would matter."""
        self.database.run("SET foreign_key_checks = 0")
        self.enforces_foreign_keys = False
        try:
            yield
        finally:
            self.enforces_foreign_keys = True
            with self.spoiled_by_failure():
                self.database.run("SET foreign_key_checks = 1")

    def hidden_name(self, table: TableName) -> TableName:
        self._untidy.add(table)
        return stand_ins.hidden_name(self.database, table)

    @override
    def create(self, table: TableName, columns: Sequence[SqlColumn]) -> None:
        database, create = self.database, self.database.dialect.create
        row_key = [ROW_KEY] * bool(database.key_rules)
        if table.schema == self.dialect.temporary_schema:
            key = [column.name for column in columns if column.in_key]
            database.run(with_clauses(create(table, columns, database.reference(table), key), row_key))
            if not database.is_mariadb:
                database.temporaries.add(table.name)
        elif table.name == OWN_PREFIX:
            # Loads to other tables may be making it too. Without the key, they would wait for each other's rows.
            short = [attrs.evolve(c, declared="VARCHAR(64)") if c.name in _CATALOG_KEY[:2] else c for c in columns]
            creation = create(table, short, f"IF NOT EXISTS {self.database.reference(table)}")
            self._side.run(with_clauses(creation, [f"PRIMARY KEY ({name_list(_CATALOG_KEY)})"]))
        else:
            self._side.run(with_clauses(create(table, columns), row_key))

    @override
    def discard(self, scratch: TableName) -> None:
        self.database.temporaries.drop(scratch.name)

    @override
    def release_parents(self, table: TableName) -> None:
        """Until the commit, the table that is being replaced must stay as it is."""

    @override
    def rename(self, table: TableName, name: str) -> None:
        self._stand_ins[TableName(table.schema, name)] = table

    @override
    def replace(self, table: TableName, successor: TableName) -> None:
        self._copied.pop(table, None)
        self.rename(successor, table.name)

    @override
    def alter(self, table: TableName, retyped: Sequence[Alteration], added: Sequence[SqlColumn]) -> None:
        """The rows and the records go into a stand-in that has the new columns."""
        database, side = self.database, self._side
        refuse_uncopied(database, table)
        columns, copy = database.columns(table), self.hidden_name(table)
        old, new = database.reference(table), database.reference(copy)
        changes = alterations(side, database.real(table), [each[:2] for each in retyped], added)
        checks = make_empty(side, database.real(table), copy)
        side.run(f"ALTER TABLE {new} {changes}")
        # The fingerprint has the defaults, which are shown in the session's zone.
        self.use_utc_for(columns)
        if table not in self._stand_ins:
            self._copied[table] = stand_ins.fingerprint(database, table)
        names = [*database.row_keys(table), *(column.name for column in columns if not column.generated)]
        values = {name: quoted(name) for name in names}
        values |= {each.old.name: each.using for each in retyped}
        database.run(f"INSERT INTO {new} ({name_list(values)}) SELECT {', '.join(values.values())} FROM {old}")
        if (catalog := Catalog(database, table)).exists:
            catalog.copy_to(copy.name)
        self.rename(copy, table.name)
        if checks:
            remember_names(self, table, checks)

    @override
    def index(self, table: TableName, columns: Sequence[SqlColumn]) -> None:
        """That waits until after the commit. If it fails, a later load tries again."""
        self._indexes.append((table, columns))

    def _add_index(self, table: TableName, columns: Sequence[SqlColumn]) -> None:
        database, names, indexes = self.database, {column.name for column in columns[:16]}, dict[str, list[str]]()
        for index, name in database.ask(queries.INDEXES, table):
            indexes.setdefault(index, []).append(name)
        if all(set(each[: len(names)]) != names for each in indexes.values()):
            index, parts = quoted(scratch_table(None).name), database.dialect.index_parts(columns)
            database.run(f"CREATE INDEX {index} ON {database.reference(table)} ({parts})")


def _lock(database: MySQLDatabase, table: TableName, wait: int) -> None:
    """A lock on the name, which outlasts commits and ends with the connection."""
    name = hashlib.sha256(f"{str(table.schema).lower()} {database.hidden_prefix(table)}".encode()).hexdigest()[:40]
    if database.rows(f"SELECT GET_LOCK('rowmill {name}', {min(wait, 2**24)})") != [(1,)]:
        raise WriteError(
            f"{database.name}: table {table.name!r} is locked. Another program is using it. Try again, or raise `wait`."
        )
