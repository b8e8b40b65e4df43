"""A stream of Arrow batches, for another program to read."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError
from rowmill.schema.mapped import MappedTables
from rowmill.schema.overriding import override
from rowmill.writers.writer import Destination, Job, Stage, Writer

_IN_MEMORY = 2**25


@attrs.frozen(slots=False, eq=False)
class ScanWriter(Writer):
    """The rows wait on the disk until the run has ended. So a reader of them holds no thread, lock or source."""

    _committed: list[Iterator[pa.RecordBatch]] = attrs.field(factory=list, init=False, repr=False)

    def reader(self, schema: pa.Schema) -> pa.RecordBatchReader:
        """Of the last run's rows, which go when it has been read, closed or dropped."""
        reader = pa.RecordBatchReader.from_batches(schema, self._committed.pop() if self._committed else ())
        return pa.RecordBatchReader.from_stream(reader)  # Only this kind lets go of its source when it is closed.

    @override
    @contextmanager
    def open(self, job: Job) -> Iterator[Destination]:
        if job.dry_run:
            raise OptionError("a scan writes nothing, so leave out `dry_run`.")
        with closing(MappedTables(min(job.memory, _IN_MEMORY))) as mapped:
            yield _Scan(self._committed, mapped)


class _Scan(Destination, Stage):
    name, holds_rows = "a scan", True

    def __init__(self, committed: list[Iterator[pa.RecordBatch]], mapped: MappedTables) -> None:
        self._committed, self._mapped, self._tables = committed, mapped, deque[pa.Table]()

    @override
    def kept(self, table: pa.Table) -> pa.Table:
        return self._mapped.moved(table)

    @override
    def stage(self, entity: Entity) -> Stage:
        return self

    @override
    def write(self, encoded: pa.Table) -> None:
        if encoded.num_rows:
            self._tables.append(self.kept(encoded))

    @override
    def commit(self) -> None:
        self._committed[:] = [_batches(self._tables, self._mapped)]
        self.abort()

    @override
    def abort(self) -> None:
        self._tables = deque()


def _batches(tables: deque[pa.Table], mapped: MappedTables) -> Iterator[pa.RecordBatch]:
    while tables:
        yield from tables.popleft().to_batches()
        mapped.release()
