"""A stream of Arrow batches, for another program to read."""

from contextlib import AbstractContextManager, nullcontext

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError
from rowmill.schema.overriding import override
from rowmill.schema.spool import Spool
from rowmill.writers.writer import Destination, Job, Stage, Writer

_IN_MEMORY = 2**25


@attrs.frozen(slots=False, eq=False)
class ScanWriter(Writer):
    """The rows wait in a spool until the run has ended. So a reader of them holds no thread, lock or source."""

    _committed: list[Spool[pa.Table]] = attrs.field(factory=list, init=False, repr=False)

    def reader(self, schema: pa.Schema) -> pa.RecordBatchReader:
        """Of the last run's rows, which go when it has been read, closed or dropped."""
        tables = iter(self._committed.pop() if self._committed else ())
        reader = pa.RecordBatchReader.from_batches(schema, (batch for each in tables for batch in each.to_batches()))
        return pa.RecordBatchReader.from_stream(reader)  # Only this kind lets go of its source when it is closed.

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        if job.dry_run:
            raise OptionError("a scan writes nothing, so leave out `dry_run`.")
        return nullcontext(_Scan(self._committed, min(job.memory, _IN_MEMORY)))


class _Scan(Destination, Stage):
    name, only_reads = "a scan", True

    def __init__(self, committed: list[Spool[pa.Table]], memory: int) -> None:
        self._committed, self._memory = committed, memory

    @override
    def stage(self, entity: Entity) -> Stage:
        self._tables = Spool[pa.Table](self._memory)
        return self

    @override
    def write(self, encoded: pa.Table) -> None:
        if encoded.num_rows:
            self._tables.append(encoded)

    @override
    def commit(self) -> None:
        self._committed[:] = [self._tables]
        self.abort()

    @override
    def abort(self) -> None:
        self._tables = Spool(0)
