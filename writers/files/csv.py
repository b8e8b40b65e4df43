"""Write comma- or tab-separated text that hides no digit."""

from collections.abc import Callable
from functools import partial
from typing import IO, NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.csv.formulas import formulas_option, guard
from rowmill.readers.files.file import format_suffix
from rowmill.schema import arrays
from rowmill.schema.advice import option
from rowmill.schema.entity import Entity
from rowmill.schema.errors import WriteError, plural
from rowmill.schema.formatting import to_text
from rowmill.schema.overriding import override
from rowmill.writers.files.csv_loops import join_lines
from rowmill.writers.files.file import FileWriter, Sink
from rowmill.writers.files.text_sink import TextSink
from rowmill.writers.writer import Job

_LIKELY_DELIMITERS = ",;\t|"
_CELLS_AT_ONCE = 250_001
"""Few enough to stay in the cache. Columns whose length is a power of two would crowd the same lines of it."""
_SPARE = " " * 32


class _Lines(NamedTuple):
    parts: list[pa.Buffer]
    guarded: int
    """How many cells were given an apostrophe."""


def _lines(table: pa.Table, delimiter: str, guards: bool, is_header: bool = False) -> _Lines:
    # In a header or a single column, no real delimiter outvotes a character that only looks like one.
    special = '"\r\n' + (_LIKELY_DELIMITERS if is_header or table.num_columns == 1 else delimiter)
    needs_quotes = bytes(chr(byte) in special for byte in range(256))
    are_text = bytes(pa.types.is_string(dtype) or pa.types.is_nested(dtype) for dtype in table.schema.types)
    parts, guarded, step = [], 0, max(_CELLS_AT_ONCE // table.num_columns, 2001) | 1
    for first in range(0, table.num_rows, step):
        columns = [to_text(column) for column in table.slice(first, step).columns]
        for place in np.flatnonzero(list(are_text)) if guards else ():
            columns[place], count = guard(columns[place])
            guarded += count
        cells = pa.concat_arrays([*columns, arrays.strings([_SPARE])])
        (offsets, data), valid = arrays.text_buffers(cells), arrays.validity(cells)[:-1].view(np.uint8)
        out = arrays.empty(2 * len(data) + 5 * len(valid), np.uint8)
        size = join_lines(offsets, data, valid, are_text, needs_quotes, ord(delimiter), out)
        parts.append(pa.allocate_buffer(size))
        np.frombuffer(parts[-1], np.uint8)[:] = out[:size]
    return _Lines(parts, guarded)


class _CsvSink(TextSink):
    def __init__(self, stream: IO[bytes], path: str, notices: list[str]) -> None:
        super().__init__(stream, path)
        self._path, self._notices, self._guarded = path, notices, 0

    @override
    def write(self, encoded: _Lines) -> None:
        self._guarded += encoded.guarded
        for part in encoded.parts:
            super().write(part)

    @override
    def finish(self, entity: Entity) -> None:
        super().finish(entity)
        if self._guarded:
            self._notices.append(
                f"{self._path}: an apostrophe was put before {plural(self._guarded, 'cell')}, so that no spreadsheet "
                f"runs a formula. rowmill reads them back without it. Use {option(formulas='keep')} to add none."
            )


@attrs.frozen(slots=False)
class CsvWriter(FileWriter):
    """UTF-8 with a header row, LF line ends and ISO dates. A name that ends in .tsv gives tabs."""

    formulas: str = formulas_option()

    @property
    def _delimiter(self) -> str:
        return "\t" if format_suffix(self.path) == ".tsv" else ","

    @override
    def check(self, entity: Entity) -> None:
        if not len(entity):
            raise WriteError(f"{self.path}: CSV cannot hold a table with no columns. Check the source.")

    @override
    def encoder(self, entity: Entity) -> Callable[..., _Lines]:
        return partial(_lines, delimiter=self._delimiter, guards=self.formulas == "guard")

    @override
    def sink(self, stream: IO[bytes], entity: Entity, job: Job) -> Sink:
        header = pa.Table.from_arrays([arrays.strings([name]) for name in entity.names], list(entity.names))
        sink = _CsvSink(stream, self.path, job.notices)
        sink.write(self.encoder(entity)(header, is_header=True))
        return sink
