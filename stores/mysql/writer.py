"""Load into MySQL or MariaDB with LOAD DATA LOCAL, through PyMySQL."""

from contextlib import AbstractContextManager, nullcontext

import attrs

from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError
from rowmill.schema.overriding import override
from rowmill.stores.mysql.copies import refuse_uncopied
from rowmill.stores.mysql.load_data import CellEncoder
from rowmill.stores.mysql.session import MySQLSession
from rowmill.stores.sql.staging.evolve import Evolution
from rowmill.stores.sql.staging.load import SqlLoad
from rowmill.stores.sql.staging.stage import NewTableStage
from rowmill.stores.sql.staging.store import SqlStore
from rowmill.stores.sql.staging.stored_stage import StoredTableStage
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import quoted
from rowmill.stores.sql.writer import SqlWriter
from rowmill.stores.store import Store, StoreStage
from rowmill.writers.writer import Job


class StandInStage(NewTableStage):
    _session: MySQLSession

    @override
    def create(self) -> None:
        self._filled = self._session.hidden_name(self._table)
        super().create()


class MySQLEvolution(Evolution):
    @override
    def _text(self, column: SqlColumn) -> str:
        return self._stored.dialect.text_of(self._session.database.selected(column, quoted(column.name)))


class MySQLStoredStage(StoredTableStage):
    _session: MySQLSession
    evolution = MySQLEvolution

    @override
    def publish(self) -> None:
        refers_to_itself = any(key.parent == key.child for key in self._stored.references)
        with self._session.checking_keys_itself() if refers_to_itself else nullcontext():
            super().publish()


class MySQLStore(SqlStore):
    _session: MySQLSession

    @override
    def check(self, entity: Entity) -> None:
        super().check(entity)
        if self._target:
            self._session.use_utc_for([c for c in self._target.table.columns.values() if c.name in entity])
            if self._evolution_of(self._target.table, entity).columns:
                refuse_uncopied(self._session.database, self._table)

    @override
    def stage(self, entity: Entity) -> StoreStage:
        encode = CellEncoder(self._database.dialect, self._columns(entity))
        shared = self._load, self.name, entity, encode, self._job.notices
        return MySQLStoredStage(*shared, self._target) if self._target else StandInStage(*shared, self._table)


@attrs.frozen(slots=False)
class MySQLWriter(SqlWriter):
    """Loads a table of a MySQL or MariaDB database."""

    session = MySQLSession

    @override
    def open(self, job: Job) -> AbstractContextManager[Store]:  # type: ignore[override]
        if self.temporary:
            raise OptionError("in MySQL a temporary table would vanish with the load. Leave out `temporary`.")
        return super().open(job)

    @override
    def destination(self, load: SqlLoad, job: Job) -> SqlStore:
        return MySQLStore(self, load, job)
