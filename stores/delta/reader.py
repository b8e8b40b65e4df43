"""Stream a Delta table, with the types that went in."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

import attrs
import pyarrow as pa

from rowmill.readers.files.file import reading
from rowmill.readers.files.systems import FileAccess
from rowmill.readers.partitions import Input, Loaded, Partition, RawBatch
from rowmill.readers.reader import PARTITION_BYTES, Reader
from rowmill.schema import arrays
from rowmill.schema.entity import Entity
from rowmill.schema.errors import ReadError
from rowmill.schema.options.declaring import about, as_path
from rowmill.schema.overriding import override
from rowmill.stores.delta.snapshot import Snapshot, delta_errors
from rowmill.stores.delta.table_files import TableFiles
from rowmill.stores.folder.record import stored_batch
from rowmill.stores.folder.table_parts import Part


@attrs.frozen(eq=False)
class _WholePart:
    part: Part
    schema: pa.Schema
    entity: Entity
    first_row: int

    def read(self) -> RawBatch:
        return stored_batch(self.part.whole(self.schema), self.entity, self.first_row)


@attrs.frozen(slots=False)
class DeltaReader(Reader, FileAccess):
    """Reads the latest version, file by file in the order in which they were written."""

    path: str = attrs.field(converter=as_path, metadata=about("The table's folder or s3:// address.", path=True))

    @override
    def inputs(self) -> list[Input]:
        files = TableFiles(self.path, self.file_access())
        with reading(files.name):
            if not files.has_log():
                raise ReadError(f"{files.name}: there is no Delta table here. Check the path.")
        snapshot = Snapshot(files)
        stored = snapshot.entity.fields
        entity = Entity(stored[position] for position in self.picked(snapshot.entity.names, files.name))
        partitions = partial(self._partitions, snapshot, entity)
        name = PurePath(files.place).stem
        return [Input(name=files.name, partitions=partitions, table_name=name, declared=lambda: snapshot.entity)]

    def _partitions(self, snapshot: Snapshot, entity: Entity) -> Iterator[Partition]:
        schema, first_row = Entity(snapshot.real[name] for name in entity.names).schema, 0
        for piece in _pieces(snapshot, schema):
            if isinstance(piece, pa.Table):
                yield Loaded(stored_batch(piece, entity, first_row))
            else:
                yield _WholePart(piece, schema, entity, first_row)
            first_row += piece.num_rows or 0
            if self.limit is not None and first_row >= self.limit:
                break
        if not first_row:
            yield Loaded(stored_batch(arrays.empty_table(schema), entity, 0))


def _pieces(snapshot: Snapshot, schema: pa.Schema) -> Iterator[Part | pa.Table]:
    """Small files, for any worker to read, and the rows of the others."""
    if not snapshot.is_plain:
        with delta_errors(snapshot.name):
            for batch in pa.RecordBatchReader.from_stream(snapshot.table.scan(columns=schema.names)):
                yield pa.Table.from_batches([batch]).cast(schema)
        return
    for part in snapshot.parts:
        is_small = part.num_rows and max(part.size, part.num_rows * len(schema)) <= PARTITION_BYTES
        yield from [part] if is_small else part.tables(schema)
