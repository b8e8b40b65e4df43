"""ORC files, a stripe at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.content import Content
from rowmill.readers.files import File, reading
from rowmill.readers.partitions import Chunk, Partition
from rowmill.readers.reader import FileReader
from rowmill.readers.typed_chunks import Selection, require_utf8
from rowmill.schema.arrays import Numbers


@attrs.frozen(slots=False)
class OrcReader(FileReader):
    """Keeps the file's own types, and reads only the columns asked for. Folders called `key=value` add columns."""

    suffixes = (".orc",)

    def partitions(self, file: File) -> Iterator[Partition]:
        content = Content(file)
        with _opened(content) as orc:
            schema, count = orc.schema, orc.nstripes
        source = _Source(content, schema, Selection.of(self, file, schema))
        step = max(count * self.partition_bytes // (4 * content.size), 1)
        for first in range(0, max(count, 1), step):
            yield _Stripes(source, range(first, min(first + step, count)))


@contextmanager
def _opened(content: Content) -> Iterator[Any]:
    from pyarrow.orc import ORCFile

    with reading(content.name, "ORC", UnicodeError), content.open() as stream:
        yield ORCFile(stream)


@attrs.frozen(eq=False)
class _Source:
    content: Content
    schema: pa.Schema
    selection: Selection
    rows: dict[int, int] = attrs.Factory(dict)
    """How many rows each stripe has. Arrow tells that only by reading it."""

    def read(self, orc: Any, stripe: int, positions: list[int]) -> pa.Table:
        names = self.schema.names
        # The library picks columns by name, and takes a dot for a step into a struct.
        can_pick = len(set(names)) == len(names) and not any("." in name or not name for name in names)
        if can_pick and len(positions) < len(names):
            batch = orc.read_stripe(stripe, [names[position] for position in positions] or names[:1])
            batch = batch.select(list(range(len(positions))))
        else:
            batch = orc.read_stripe(stripe).select(positions)
        self.rows[stripe] = batch.num_rows
        return pa.Table.from_batches([batch])

    def row_numbers(self, first_stripe: int, rows: int) -> Numbers:
        with _opened(self.content) as orc:
            for stripe in range(first_stripe):
                if stripe not in self.rows:
                    self.read(orc, stripe, [])
        return np.arange(1, rows + 1) + sum(self.rows[stripe] for stripe in range(first_stripe))


@attrs.frozen(eq=False)
class _Stripes:
    source: _Source
    stripes: range

    def read(self) -> Chunk:
        source, positions = self.source, self.source.selection.positions
        with _opened(source.content) as orc:
            tables = [source.read(orc, stripe, positions) for stripe in self.stripes]
            table = pa.concat_tables(tables or [pa.Table.from_batches([], source.schema).select(positions)])
            rows = sum(source.rows[stripe] for stripe in self.stripes)
            chunk = source.selection.chunk(require_utf8(table).columns, rows, 0)
        if self.stripes.start:
            chunk.lines = partial(source.row_numbers, self.stripes.start, rows)
        return chunk
