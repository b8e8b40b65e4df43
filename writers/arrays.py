"""Give a table as NumPy arrays: in memory, or as an .npz file."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers
from rowmill.schema.entity import Entity
from rowmill.schema.options.declaring import about, as_path
from rowmill.schema.overriding import override
from rowmill.writers.files.file import FileWriter, Sink
from rowmill.writers.files.npz import NpzSink, encode_columns, native_values
from rowmill.writers.writer import Destination, Job, Stage


@attrs.frozen(slots=False)
class ArrayWriter(FileWriter):
    """Writes an .npz file or, with no path, fills `arrays` once the run has succeeded."""

    path: str | None = attrs.field(  # type: ignore[assignment]
        default=None, converter=attrs.converters.optional(as_path), metadata=about("The file to write.", path=True)
    )
    arrays: dict[str, Numbers] = attrs.field(factory=dict, init=False, eq=False, repr=False)
    """An array for each column, masked if it has nulls. What NumPy has no type for is held as Python objects."""

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        return nullcontext(_ArraysInMemory(self.arrays)) if self.path is None else super().open(job)

    @override
    def encoder(self, entity: Entity) -> Callable[[pa.Table], Any]:
        return encode_columns

    @override
    def sink(self, stream: IO[bytes], entity: Entity, job: Job) -> Sink:
        return NpzSink(stream, entity, job.notices)


def as_numpy(column: pa.ChunkedArray) -> Numbers:
    values = native_values(column)
    if values is None:
        values = np.fromiter(column.to_pylist(), object, len(column))
    return np.ma.MaskedArray(values, ~arrays.validity(column)) if column.null_count else values


class _ArraysInMemory(Destination):
    name = "arrays in memory"

    def __init__(self, published: dict[str, Numbers]) -> None:
        self._published = published

    @override
    def stage(self, entity: Entity) -> Stage:
        return _MemoryStage(entity, self._published)


class _MemoryStage(Stage):
    def __init__(self, entity: Entity, published: dict[str, Numbers]) -> None:
        self._tables, self._published = [arrays.empty_table(entity.schema)], published
        self._ready: dict[str, Numbers] = {}

    @override
    def write(self, encoded: pa.Table) -> None:
        self._tables.append(encoded)

    @override
    def finish(self, entity: Entity) -> None:
        table, self._tables = pa.concat_tables(self._tables), []
        self._ready = dict(zip(table.column_names, map(as_numpy, table.columns), strict=True))

    @override
    def commit(self) -> None:
        self._published.clear()
        self._published.update(self._ready)
