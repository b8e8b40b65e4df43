"""Load into Vertica with COPY. This follows Vertica's documentation, and has met no server."""

from contextlib import AbstractContextManager
from typing import Any

import attrs

from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, WriteError, listing
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.types import is_bytes
from rowmill.stores.sql.existing.catalog import Catalog
from rowmill.stores.sql.staging.load import SqlLoad
from rowmill.stores.sql.staging.store import SqlStore
from rowmill.stores.sql.writer import SqlWriter
from rowmill.stores.store import StoreStage
from rowmill.stores.vertica.database import VerticaDatabase
from rowmill.stores.vertica.session import VerticaSession
from rowmill.stores.vertica.stages import HiddenTableStage, LockingStage, drop_leftovers
from rowmill.writers.writer import Job


class VerticaStore(SqlStore):
    def __init__(self, writer: "VerticaWriter", load: SqlLoad, job: Job) -> None:
        super().__init__(writer, load, job)
        assert isinstance(self._database, VerticaDatabase)
        self._flex = self._database.is_flex(self._table) if self._target else writer.flex
        if self._flex and self._target and writer.mode != "append":
            raise OptionError(f"{self.name}: a flex table takes only appends, or a replace with `recreate=True`.")
        if writer.temporary and self._exists and not self._target:
            raise OptionError(f"{self.name}: Vertica cannot replace a temporary table in one step. Drop it first.")

    @override
    def check(self, entity: Entity) -> None:
        super().check(entity)
        if self._target and (altered := self._evolution_of(self._target.table, entity).columns):
            raise WriteError(
                f"{self.name}: Vertica cannot alter column {listing(altered)} in the same commit as the rows. "
                "Alter the table yourself, and load again."
            )
        columns = self._columns(entity)
        if self._flex and (unfit := [column.name for column in columns if is_bytes(column.sent) or column.parsed]):
            raise WriteError(
                f"{self.name}: a flex table cannot take column {listing(unfit)} exactly. Drop it with a step."
            )

    @override
    def stage(self, entity: Entity) -> StoreStage:
        assert isinstance(self._session, VerticaSession)
        Catalog(self._database, self._table).create(self._session)
        drop_leftovers(self._session, self._table)
        shared = self._load, self.name, entity, self._encoder(entity), self._job.notices
        if self._target is None:
            return HiddenTableStage(*shared, self._table, self._flex)
        if self._flex:
            self._session.flex_tables.add(self._table)
        return LockingStage(*shared, self._target)


@attrs.frozen(slots=False)
class VerticaWriter(SqlWriter):
    """Loads a table of a Vertica database."""

    session = VerticaSession

    flex: bool = attrs.field(
        default=False, kw_only=True, metadata=about("Make a flex table, in which each column is also a typed one.")
    )

    @override
    def destination(self, load: SqlLoad, job: Job) -> SqlStore:
        return VerticaStore(self, load, job)

    @override
    def transaction(self) -> AbstractContextManager[Any]:  # type: ignore[override]
        raise OptionError(
            "Vertica commits whenever a table is created, so it cannot commit several loads together. "
            "Give all the files to one load."
        )
