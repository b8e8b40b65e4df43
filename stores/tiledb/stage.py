"""Write one load's fragments into an array of its own, which nobody else can see."""

import os
import socket
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.readers.cores import has_every_core, thread_pool
from rowmill.schema.disk import token
from rowmill.schema.errors import WriteError
from rowmill.schema.overriding import override
from rowmill.stores.folder.draft import Draft, DraftStage
from rowmill.stores.folder.row_edits import NewRows, RowEdits
from rowmill.stores.folder.table_change import TableChange
from rowmill.stores.tiledb.array import StoredArray
from rowmill.stores.tiledb.cells import CellFormat
from rowmill.stores.tiledb.commit import empty_like, move_fragments
from rowmill.stores.tiledb.plan import ArrayPlan
from rowmill.writers.writer import Job

_FRAGMENT_BYTES = 24 * 2**20
_COLUMN_BYTES = 2**17
"""Each column of each fragment is a file or three, so wide tables gather more rows."""


class _Parked(NamedTuple):
    """Rows that wait in a file until their place is known."""

    path: Path
    num_rows: int

    def read(self) -> pa.Table:
        with pa.OSFile(str(self.path)) as stream:
            return pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=has_every_core())).read_all()

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        yield self.read().select(columns)


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


@attrs.frozen(eq=False)
class _Encoder:
    cells: CellFormat
    inbox: Path
    """An array that takes every fragment, wanted or not."""
    timestamp: int
    """The same for all fragments, whatever the workers' clocks say."""
    is_dense: bool
    merges: bool
    parks: bool
    """Whether all rows must wait for the stored ones."""
    fragment_bytes: int
    is_shared: bool
    """Whether workers in other processes can see the inbox."""
    home: tuple[str, int] = attrs.Factory(_this_process)

    def __call__(self, table: pa.Table) -> pa.Table | _Parked | str:
        """The rows go to disk and a name comes back, unless the stage wants them, or only it can write them."""
        table, is_home = self.cells.physical(table, self.merges), self.home == _this_process()
        is_gathered = is_home and not self.parks and (self.is_dense or table.nbytes < self.fragment_bytes // 3)
        if is_gathered or not table.num_rows or not (is_home or self.is_shared):
            return table
        return self.park(table) if self.is_dense or self.parks else self.write(table, None)

    def park(self, table: pa.Table) -> _Parked:
        parked = _Parked(self.inbox.parent / token(), table.num_rows)
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=has_every_core())
        with self.cells.client.library(), pa.ipc.new_stream(str(parked.path), table.schema, options=options) as stream:
            stream.write_table(table)
        return parked

    def write(self, table: pa.Table, first_row: int | None) -> str:
        return self.cells.write(str(self.inbox), self.timestamp, table, first_row)

    def place(self, task: tuple[_Parked, int | None]) -> str:
        with self.cells.client.library():
            return self.write(task[0].read(), task[1])


class ArrayStage(DraftStage):
    def __init__(
        self,
        draft: Draft,
        change: TableChange,
        folder: Path,
        job: Job,
        plan: ArrayPlan,
        is_shared: bool,
        take: Callable[[StoredArray, bool], None],
    ) -> None:
        """`folder` holds an empty array called `array`. `take` gets that, and whether it has all the rows."""
        super().__init__(draft, change, folder, job)
        self._plan, self._take, self._next_row = plan, take, plan.next_row
        self.encode = self._encoder = _Encoder(
            plan.cells,
            inbox=empty_like(folder / "array", folder / "inbox"),
            timestamp=time.time_ns() // 10**6,
            is_dense=plan.rows is not None,
            merges=bool(change.merge_key),
            parks=plan.may_rewrite,
            fragment_bytes=min(max(_FRAGMENT_BYTES, _COLUMN_BYTES * len(change.real)), job.memory // 4),
            is_shared=is_shared,
        )
        self.shared_folder = str(folder) if is_shared else None
        self._has_all_rows = not change.keeps_rows
        self._fragments: list[str] = []
        self._parked: dict[_Parked, frozenset[str]] = {}
        """Each with the columns that its input had."""
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._thread = self.held.enter_context(thread_pool(job.threads))
        self._writing: Future[str] | None = None

    @override
    def write(self, encoded: pa.Table | _Parked | str, lacking: Collection[str] = ()) -> None:
        if isinstance(encoded, pa.Table) and encoded.num_rows and self._plan.may_rewrite:
            encoded = self._encoder.park(encoded)
        if isinstance(encoded, str):
            self._fragments.append(encoded)
        elif isinstance(encoded, _Parked):
            self._flush()
            self._parked[encoded] = frozenset(self.change.loaded.names).difference(lacking)
        elif encoded.num_rows:
            self._place_parked()
            self._gather([encoded])

    def _gather(self, tables: Iterable[pa.Table]) -> None:
        for table in filter(len, tables):
            self._waiting.append(table)
            self._waiting_bytes += table.nbytes
            if self._waiting_bytes >= self._encoder.fragment_bytes:
                self._flush()

    def _claim(self, count: int) -> int | None:
        """The first of the next rows of a dense array."""
        if (rows := self._plan.rows) is None:
            return None
        first, self._next_row = self._next_row, self._next_row + count
        if self._next_row > rows.stop:
            raise WriteError(
                f"{self.draft.name} has no room for these rows: its domain ends at row {rows.stop - 1:,}, and TileDB "
                "cannot extend one. Load it into a new array, which has no such end, and append to that."
            )
        return first

    def _flush(self) -> None:
        """Write one fragment while the rows of the next are read."""
        if self._waiting:
            self._await_fragment()
            table, self._waiting, self._waiting_bytes = pa.concat_tables(self._waiting), [], 0
            self._writing = self._thread.submit(self._encoder.write, table, self._claim(table.num_rows))

    def _await_fragment(self) -> None:
        writing, self._writing = self._writing, None
        self._fragments += [writing.result()] if writing else []

    def _place_parked(self) -> None:
        tasks, self._parked = [(parked, self._claim(parked.num_rows)) for parked in self._parked], {}
        spread = self.job.spread if self._encoder.is_shared else map
        self._fragments += spread(self._encoder.place, tasks) if tasks else ()

    @override
    def seal(self) -> None:
        client = self._plan.cells.client
        with client.library():
            if self._plan.may_rewrite:
                self._edit()
            self._flush()
            self._place_parked()
            self._await_fragment()
            move_fragments(self._encoder.inbox, self.folder / "array", self._fragments)
            self._staged = StoredArray(client, str(self.folder / "array"), self.change.entity)

    def _stored(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Edits go by position, and only the very same query is sure to give a sparse array's rows in one order."""
        names = self.draft.entity.names if self._plan.rows is None else columns
        return (table.select(columns) for table in self.draft.tables(names))

    def _edit(self) -> None:
        """Write all the stored rows again if any changes, since fragments can neither lose rows nor gain columns."""
        new = [NewRows(parked.tables, parked.num_rows, given) for parked, given in self._parked.items()]
        edits = self.edits(self._stored, new)
        if len(edits.marks) or not self._plan.keeps_schema:
            self._has_all_rows, self._next_row = True, self._plan.rows.start if self._plan.rows else 0
            kept = edits.streamed(0, len(edits.marks)).applied(self._stored(self.draft.entity.names))
            self._gather(map(self._plan.cells.physical, kept))
        if self.change.merge_key:
            self._parked = {}
            self._gather(self._inserted(edits, new))

    def _inserted(self, edits: RowEdits, new: Sequence[NewRows]) -> Iterator[pa.Table]:
        start, cells = 0, self._plan.cells
        for rows in new:
            for table in filter(len, edits.unmatched(rows.tables(list(rows.given)), start)):
                self.change.refuse_missing(rows.given | cells.defaults.keys())
                yield cells.physical(table)
            start += rows.num_rows

    @override
    def hand_over(self) -> None:
        self._take(self._staged, self._has_all_rows)
