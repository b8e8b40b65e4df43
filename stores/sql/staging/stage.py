"""Rows on their way into a SQL table, inside the load's transaction."""

from collections.abc import Collection, Sequence

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity
from rowmill.schema.overriding import override
from rowmill.stores.ledger import Entry
from rowmill.stores.sql.existing.catalog import CONSTRAINTS, LOAD, MADE, Catalog
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.staging.constraints import publish_constrained, use_jsonb
from rowmill.stores.sql.staging.load import SqlLoad
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, quoted, scratch_table
from rowmill.stores.sql.syntax.values import RowEncoder
from rowmill.stores.store import LOAD_ID, StoreStage


class SqlStage(StoreStage):
    """What a stage does whether its table is new or stored."""

    table: TableName

    def __init__(self, load: SqlLoad, name: str, entity: Entity, encode: RowEncoder, notices: list[str]) -> None:
        self._load, self._session, self._name, self._notices = load, load.session, name, notices
        self._entity, self._entries = entity, list[Entry]()
        self.encode, self._columns = encode, encode.columns
        self._session.notices.clear()  # Those of a stage that was aborted.
        load.add(self)

    @override
    def finish(self, entity: Entity, entries: Sequence[Entry] = ()) -> None:
        self._entity, self._entries = entity, list(entries)
        self.seal()
        if self.table in self._load.moved:
            Catalog(self._session.database, self.table).copy_to(scratch_table(None).name)
        # Parents finish first, and must be published first.
        self._load.stages.append(self._load.stages.pop(self._load.stages.index(self)))
        if self._load.undoable:
            self._load.delete_children_first()
            self.verify()
            self.publish()
        self._notices += [f"{self._name}: {notice}" for notice in self._session.notices]
        self._session.notices.clear()

    def release_old_rows(self, is_free: bool) -> bool:
        """Let go early of the rows that will go, if that can be done. True if none is left that refers to a parent.

        `is_free` says that no row of another table refers to this one any more.
        """
        return False

    def seal(self) -> None:
        """All the rows have been given."""

    def verify(self) -> None:
        """The refusals that can come before anything is changed."""

    def publish(self) -> None:
        raise NotImplementedError

    def conclude(self) -> None:
        """Called for the children first, once every table of the load has its rows."""

    def drop_scratch(self) -> None:
        raise NotImplementedError

    def _index(self, table: StoredTable, key: Sequence[str]) -> None:
        """By these two, later loads find the rows that they change."""
        for names in (key, [LOAD_ID] * (LOAD_ID in table.columns)):
            if names:
                self._session.index(table.table, [table.columns[name] for name in names])

    @override
    def commit(self) -> None:
        self._load.commit()

    @override
    def abort(self) -> None:
        if self in self._load.stages:
            self._load.abort()


class NewTableStage(SqlStage):
    """Fills a scratch table, which then takes the name. So a table that it replaces stays readable until then."""

    is_constrained = False

    def __init__(
        self, load: SqlLoad, name: str, entity: Entity, encode: RowEncoder, notices: list[str], table: TableName
    ) -> None:
        self.table = table
        self._table, self._filled, self._new_schema = table, scratch_table(table.schema), False
        self._has_scratch = False
        super().__init__(load, name, entity, encode, notices)
        self._replaces = self._session.database.locate(table) is not None
        self.create()

    def create(self) -> None:
        database, schema = self._session.database, str(self._table.schema)
        if schema != database.dialect.temporary_schema and schema not in database.schemas():
            # A load to another table may be making it too. Whoever makes a schema also makes its catalog.
            self._session.claim(TableName(schema, OWN_PREFIX))
            if schema not in database.schemas():
                database.run(f"CREATE SCHEMA {quoted(schema)}")
                self._new_schema = True
        waiting = (attrs.evolve(c, declared=database.dialect.spell(c.sent)) if c.parsed else c for c in self._columns)
        self._session.create(self._filled, list(waiting))
        self._has_scratch = True

    @override
    def write(self, encoded: pa.Table, lacking: Collection[str] = ()) -> None:
        if encoded.num_rows:
            self._session.insert(self._filled, self._columns, encoded)

    @override
    def remove(self, keys: pa.Table) -> None:
        """No rows are stored yet."""

    @override
    def seal(self) -> None:
        self._session.end_inserts(self._filled)
        if self._new_schema:
            self._notices.append(f"{self._session.database.name}: created the schema {self._table.schema!r}.")

    @override
    def release_old_rows(self, is_free: bool) -> bool:
        self._session.release_parents(self._table)
        self._replaces = self._session.database.locate(self._table) is not None
        return True

    @override
    def publish(self) -> None:
        # A type that the driver cannot carry has waited as text.
        if parsed := {column.name: column.declared for column in self._columns if column.parsed}:
            self._session.retype_texts(self._filled, parsed)
        if "JSONB" in self._session.text_types and not self.is_constrained:
            use_jsonb(self._session, self._table, self._filled, self._entity, self._columns)
        if self.is_constrained:
            publish_constrained(self._session, self._table, self._filled, self._entity, self._columns)
        elif self._replaces:
            self._session.replace(self._table, self._filled)
        else:
            self._session.rename(self._filled, self._table.name)
        self._has_scratch = self._new_schema = False
        self.record(self._table)

    def record(self, table: TableName) -> None:
        made = StoredTable(self._session.database, table)
        self._index(made, self._entity.key)
        made.remember(self._session, self._entity, self._entries, (LOAD, MADE, CONSTRAINTS), self.is_constrained)

    @override
    def drop_scratch(self) -> None:
        if self._has_scratch:
            self._session.drop(self._filled)
        if self._new_schema:
            self._session.database.run(f"DROP SCHEMA {quoted(str(self._table.schema))}")
        self._has_scratch = self._new_schema = False
