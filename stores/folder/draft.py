"""Loads gather in a draft of the store, which one commit publishes."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity
from rowmill.schema.errors import WriteError
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import ConversionError
from rowmill.schema.spool import Spool
from rowmill.stores.folder.row_edits import NewRows, RowEdits, StoredRows
from rowmill.stores.folder.table_change import TableChange
from rowmill.stores.ledger import Entry
from rowmill.stores.storage import Native
from rowmill.stores.store import StoreStage
from rowmill.writers.writer import Job


class Draft:
    """An open store, as it will be once the loads that it has taken are published."""

    name: str
    native: Native
    exists = False
    entity: Entity
    real: Entity
    """The columns as the store has them."""
    ledger: Sequence[Entry]
    unique: tuple[str, ...] = ()
    """As for a Destination, and likewise set by `check`."""
    has_fixed_columns = False
    """Whether even `replace` must keep them."""
    is_changed = False
    is_emptied = False
    """Whether a load has dropped the rows and the ledger that were there."""
    is_rebuilt = False
    """Whether it has dropped the columns too."""

    def read(self) -> None:
        """Set `entity`, `real` and `ledger`."""
        raise NotImplementedError

    def foreign_parts(self) -> Sequence[str]:
        """What the table has that rowmill did not make, and that `replace` therefore keeps."""
        return ()

    def check(self, writer: Any, change: TableChange, job: Job) -> Callable[[pa.Table], Any]:
        """Raise WriteError if the load is impossible. Gives what raises ConversionError for rows that are."""
        raise NotImplementedError

    def stage(self, writer: Any, change: TableChange, job: Job) -> "DraftStage":
        raise NotImplementedError

    def tables(self, columns: Sequence[str], keys: Iterable[pa.Table] | None = None) -> Iterator[pa.Table]:
        """The rows, in the store's types. Those that match none of `keys` may be left out."""
        raise NotImplementedError

    def count_rows(self) -> int:
        return sum(table.num_rows for table in self.tables(self.real.names[:1]))

    def has_rows(self) -> bool:
        """True unless the store can tell at a glance that it has none."""
        return True

    def publish(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Remove what was staged outside the workspace and never published. Never raises."""


class DraftStage(StoreStage):
    """Its commit hands the rows to the draft."""

    def __init__(self, draft: Draft, change: TableChange, folder: Path, job: Job) -> None:
        """`folder` is the stage's own, in the workspace."""
        self.draft, self.change, self.folder, self.job = draft, change, folder, job
        self.publishes = True
        """False inside a transaction block."""
        self.held = ExitStack()
        """Closed once the stage is finished or aborted."""
        self.removals: dict[tuple[str, ...], Spool[pa.Table]] = {}
        """The keys to remove, by their columns."""

    @override
    def remove(self, keys: pa.Table) -> None:
        if keys.num_rows:
            self.removals.setdefault(tuple(keys.column_names), Spool(self.job.memory // 8)).append(keys)

    def edits(self, stored: StoredRows, new: Sequence[NewRows]) -> RowEdits:
        edits = RowEdits(self.change, stored, self.job.memory)
        for names, keys in self.removals.items():
            edits.remove(names, keys)
        if self.change.merge_key and new:
            edits.merge(new)
        return edits

    def seal(self) -> None:
        """Finish the staged files."""
        raise NotImplementedError

    def hand_over(self) -> None:
        """Give the draft the staged files. Changes nothing on disk, so that it cannot fail halfway."""
        raise NotImplementedError

    @override
    def finish(self, entity: Entity, entries: Sequence[Entry] = ()) -> None:
        self.change, self._entries = attrs.evolve(self.change, loaded=entity), entries
        try:
            with self.held:
                self.seal()
        except ConversionError as error:
            # Its row numbers are not the input's.
            raise WriteError(f"{self.draft.name}: a row would not fit once it is merged or evolved: {error}") from error

    @override
    def commit(self) -> None:
        draft, change = self.draft, self.change
        self.hand_over()
        draft.ledger = [*(draft.ledger if change.keeps_rows else ()), *self._entries]
        draft.exists, draft.is_changed, draft.entity, draft.real = True, True, change.entity, change.real
        draft.is_emptied |= not change.keeps_rows
        draft.is_rebuilt |= change.before is None
        if self.publishes:
            draft.publish()

    @override
    def abort(self) -> None:
        self.held.close()
        shutil.rmtree(self.folder, ignore_errors=True)
