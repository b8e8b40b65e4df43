"""What TileDB, Delta Lake and the Parquet folder share: their options, their lock and their transactions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.files.systems import is_remote
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, ReadError, RowmillError, WriteError
from rowmill.schema.options.declaring import about, as_path, at_least
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked
from rowmill.stores.folder.draft import Draft
from rowmill.stores.folder.table_change import TableChange
from rowmill.stores.folder.workspace import Workspace, place_of
from rowmill.stores.ledger import Entry
from rowmill.stores.storage import restore
from rowmill.stores.store import Store, StoreStage, StoreWriter
from rowmill.writers.writer import Job, Writer


@attrs.frozen(slots=False)
class FolderWriter(StoreWriter):
    """A store that is a folder. A format supplies `draft`."""

    path: str = attrs.field(converter=as_path, metadata=about("The store's folder or address.", path=True))
    wait: int = attrs.field(
        default=30, kw_only=True, validator=at_least(0), metadata=about("Seconds to wait for another load's lock.")
    )
    _block: Draft | None = attrs.field(default=None, init=False, repr=False, eq=False)

    def draft(self, workspace: Workspace, is_locked: bool) -> Draft:
        """Refuses a path that holds something else. With the lock, it first clears what a killed load left."""
        raise NotImplementedError

    def workspace(self) -> Workspace:
        place = place_of(self.path)
        return (
            Workspace.for_address(masked(self.path), place) if is_remote(place) else Workspace(self.path, Path(place))
        )

    @contextmanager
    def opened(self, for_writing: bool) -> Iterator[Draft]:
        workspace = self.workspace()
        lock = workspace.locked(self.wait) if for_writing else nullcontext()
        with lock, closing(self.draft(workspace, for_writing)) as draft:
            yield draft

    @override
    @contextmanager
    def open(self, job: Job) -> Iterator[Store]:
        block: AbstractContextManager[Draft] | None = nullcontext(self._block) if self._block else None
        with block or self.opened(not job.dry_run) as draft:
            store = _FolderStore(self, draft, job, in_block=block is not None)
            with self.advising_recreate(store):
                yield store

    @override
    @contextmanager
    def transaction(self) -> Iterator[Callable[[Any], Writer]]:
        def bind(writer: Writer) -> Writer:
            if not is_open:
                raise OptionError(f"the transaction on {draft.name} has ended. Load inside its `with` block.")
            bound = attrs.evolve(writer)
            object.__setattr__(bound, "_block", draft)
            return bound

        with self.opened(for_writing=True) as draft:
            is_open = True
            try:
                yield bind
            finally:
                is_open = False
            draft.publish()

    @contextmanager
    def existing(self) -> Iterator[Draft]:
        with self.opened(for_writing=False) as draft:
            if not draft.exists:
                raise ReadError(f"{draft.name}: nothing has been loaded here. Check the path.")
            draft.read()
            yield draft

    @override
    def records(self) -> list[Entry]:
        with self.existing() as draft:
            return list(draft.ledger)

    @override
    def stored_entity(self) -> Entity:
        with self.existing() as draft:
            return draft.entity


class _FolderStore(Store):
    def __init__(self, writer: FolderWriter, draft: Draft, job: Job, in_block: bool) -> None:
        self.name, self._writer, self._draft, self._job, self._in_block = draft.name, writer, draft, job, in_block
        if not draft.exists:
            return
        writer.refuse_existing(self.name)
        self.kept_for = () if writer.adds or writer.recreate else draft.foreign_parts()
        if writer.adds or self.kept_for or (draft.has_fixed_columns and not writer.recreate):
            draft.read()
            self.stored, self.ledger = draft.entity, draft.ledger if writer.adds else ()
            self.ints_grow = all(draft.real[field.name].type == "LONG" for field in self.stored if field.type == "INT")
            writer.note_emptied(self, draft.has_rows, job)
        # A table that cannot be read can still be replaced.
        with suppress(RowmillError):
            if not writer.adds:
                draft.read()
                self.was_tracked = not writer.recreate and any(entry.tracked for entry in draft.ledger)
                self.old_key = () if writer.recreate else draft.entity.key
                self.replaced_rows = draft.count_rows()

    @override
    def has_type(self, dtype: pa.DataType) -> bool:
        return self._draft.native(dtype) is not None

    def _change(self, entity: Entity) -> TableChange:
        return TableChange(
            name=self.name,
            loaded=entity,
            before=self.stored,
            real_before=None if self.stored is None else self._draft.real,
            native=self._draft.native,
            merges=self._writer.mode == "merge",
            keeps_rows=self.stored is not None and self._writer.adds,
        )

    @override
    def check(self, entity: Entity) -> None:
        if not len(entity):
            raise WriteError(f"{self.name} cannot hold a table with no columns. Check the source.")
        self._draft.check(self._writer, self._change(entity), self._job)
        self.unique = self._draft.unique

    @override
    def vet(self, entity: Entity) -> Callable[[pa.Table], Any]:
        change = self._change(entity)
        for stored in self._draft.tables(change.retyped) if change.retyped and change.keeps_rows else ():
            change.carried(stored)
        return self._draft.check(self._writer, change, self._job)

    @override
    def stage(self, entity: Entity) -> StoreStage:
        stage = self._draft.stage(self._writer, self._change(entity), self._job)
        stage.publishes = not self._in_block
        return stage

    @override
    def scan(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._logical(columns, None)

    @override
    def lookup(self, columns: Sequence[str], keys: Iterable[pa.Table]) -> Iterator[pa.Table]:
        return self._logical(columns, keys)

    def _logical(self, columns: Sequence[str], keys: Iterable[pa.Table] | None) -> Iterator[pa.Table]:
        tables = self._draft.tables(columns, keys) if self._writer.adds else ()
        return (restore(table, self._draft.entity) for table in tables)
