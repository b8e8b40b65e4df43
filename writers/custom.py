"""A user's own writer: any object with `begin`, `write`, `commit` and `abort`."""

from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, runtime_checkable

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity
from rowmill.schema.overriding import override
from rowmill.writers.writer import Destination, Job, Stage, Writer


@runtime_checkable
class BatchWriter(Protocol):
    """`begin` is called with the confirmed entity, then `write` in row order, then `commit` or `abort`."""

    def begin(self, entity: Entity) -> None: ...

    def write(self, batch: pa.RecordBatch) -> None: ...

    def commit(self) -> None: ...

    def abort(self) -> None: ...


@attrs.frozen(slots=False)
class CustomWriter(Writer):
    target: BatchWriter

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        return nullcontext(_Custom(self.target))


class _Custom(Destination, Stage):
    retractable = False

    def __init__(self, target: BatchWriter) -> None:
        self._target, self.name = target, type(target).__name__

    @override
    def stage(self, entity: Entity) -> Stage:
        self._target.begin(entity)
        return self

    @override
    def write(self, encoded: pa.Table) -> None:
        for batch in encoded.to_batches():
            self._target.write(batch)

    @override
    def commit(self) -> None:
        self._target.commit()

    @override
    def abort(self) -> None:
        self._target.abort()
