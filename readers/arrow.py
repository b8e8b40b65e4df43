"""Arrow IPC, as a file (also known as Feather) or as a stream."""

from collections.abc import Iterable, Iterator

import attrs
import pyarrow as pa

from rowmill.readers.content import Content
from rowmill.readers.files import File, reading
from rowmill.readers.partitions import Chunk, Partition
from rowmill.readers.reader import FileReader
from rowmill.readers.typed_chunks import Selection

_FILE_MAGIC = b"ARROW1"


@attrs.frozen(slots=False)
class ArrowReader(FileReader):
    """Keeps the file's own types, and reads only the columns asked for."""

    suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    def partitions(self, file: File) -> Iterator[Partition]:
        content = Content(file)
        is_stream = content.read(0, len(_FILE_MAGIC)).to_pybytes() != _FILE_MAGIC
        with reading(file.name, "Arrow IPC", UnicodeError), content.open() as stream:
            schema = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(stream).schema
            selection = Selection.of(self, file, schema)
            stream.seek(0)
            # Asked for no column, Arrow reads them all.
            options = pa.ipc.IpcReadOptions(included_fields=selection.positions or [0][: len(schema)])
            if is_stream:
                batches = source = pa.ipc.open_stream(stream, options=options)
            else:
                source = pa.ipc.open_file(stream, options=options)
                batches = map(source.get_batch, range(source.num_record_batches))
            # The format does not say how many rows come before a batch, so they are taken in order.
            first_row = 0
            for table in _gathered(batches, source.schema, self.partition_bytes):
                yield _Batches(content.name, selection, table, first_row)
                first_row += table.num_rows


def _gathered(batches: Iterable[pa.RecordBatch], schema: pa.Schema, size: int) -> Iterator[pa.Table]:
    """Tables of at least `size` bytes, but for the last. There is always one."""
    waiting: list[pa.RecordBatch] = []
    held, is_first = 0, True
    for batch in batches:
        waiting.append(batch)
        held += batch.get_total_buffer_size()
        if held >= size:
            yield pa.Table.from_batches(waiting, schema)
            waiting, held, is_first = [], 0, False
    if waiting or is_first:
        yield pa.Table.from_batches(waiting, schema)


@attrs.frozen(eq=False)
class _Batches:
    name: str
    selection: Selection
    table: pa.Table
    first_row: int

    def read(self) -> Chunk:
        with reading(self.name, "Arrow IPC", UnicodeError):
            # Arrow trusts a file's offsets, and damaged ones would crash the process.
            self.table.validate(full=True)
            return self.selection.chunk(self.table.columns, self.table.num_rows, self.first_row)
