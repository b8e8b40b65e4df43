"""Where the records and cells of some delimited text begin and end, and its cells as columns."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.readers.csv import record_loops as loops
from rowmill.readers.csv.dialect import Dialect
from rowmill.readers.files.content import CR, LF
from rowmill.schema import arrays
from rowmill.schema.arrays import SPARE, Bytes, Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.parsing.visits import Text

_GAP = 32
"""After each column's text, since cells are copied so many bytes at a time."""
_LONGEST_LABEL = 16


@lru_cache(maxsize=64)
def _marks(dialect: Dialect) -> Numbers:
    spacing = loops.NO_SPACES if dialect.mark == dialect.delimiter else loops.SPACES_AFTER
    mark = b" " if dialect.aligned else dialect.mark.encode() or b"\n"
    marks = np.array([0] * loops.MARK + list(mark), np.int32)
    marks[loops.QUOTE], marks[loops.ESCAPE] = (ord(each) if each else -1 for each in (dialect.quote, dialect.escape))
    marks[loops.SPACING] = loops.ALIGNED if dialect.aligned else loops.PADDED if dialect.is_padded else spacing
    marks[loops.QUOTES_ALL], marks[loops.MARK_SIZE] = dialect.quotes_all, len(mark)
    return marks


class TextColumns(NamedTuple):
    """Cells by their place in the row. A null is an empty string, or Arrow's null."""

    texts: dict[int, pa.Array]
    guarded: list[int]
    """The columns in which some cell starts with `'` or `=`."""
    empty_texts: dict[int, Mask]
    """The cells that were `""` and are text, in each column that has some."""


class RecordIndex:
    """For text that has `SPARE` bytes after it. An empty line is a record too."""

    def __init__(self, data: Bytes, dialect: Dialect, width: int, label: str = "", label_place: int = 0) -> None:
        """`width` is the usual number of cells, and `label` the header's name for a column that holds no such text."""
        self._data, self.dialect, self._marks = data, dialect, _marks(dialect)
        self.size = size = len(data) - SPARE
        self.lacks_line_end = bool(size) and data[size - 1] not in (LF, CR)
        data[size] = LF  # So that the last record has a line end like any other.
        edges = np.empty(size // 64 + 1, np.uint64)
        most, is_ascii = loops.mark_edges(data, self._marks, edges)
        self.is_utf8 = is_ascii or loops.is_utf8(data, size)
        self._bounds, firsts = arrays.empty(2 * most + 1, np.int32), arrays.empty(most + 1, np.int32)
        states, start = np.empty(most, np.uint8), label.encode().partition(dialect.quote.encode() or b"\n")[0]
        found = loops.split(
            data, size, self._marks, edges, width, start[:_LONGEST_LABEL], label_place, self._bounds, firsts, states
        )
        self.count, self.odd, self.swallowing, open_at, self.may_span_lines, has_empty_text = found[:6]
        self._has_doubled, self._has_quotes = found[6:]
        self._firsts, self.states = firsts[: self.count + 1].copy(), states[: self.count].copy()
        self._has_empty_text = has_empty_text and not dialect.quotes_all
        self.open_bytes = size - open_at if open_at >= 0 else 0
        """How far before the end there is a quote that nothing closes, if there is one."""

    @cached_property
    def widths(self) -> Numbers:
        return np.diff(self._firsts) - 1

    @cached_property
    def offsets(self) -> Numbers:
        """Where each record begins, and where the last one ends."""
        return np.asarray(self._bounds.take(self._firsts) + self._marks[loops.MARK_SIZE])

    def in_place(self, width: int) -> Text | None:
        """The cells where they lie, if every record has this width and its cells need no trimming."""
        marks = self._marks
        if self.odd or self._has_empty_text or marks[loops.SPACING] != loops.NO_SPACES or marks[loops.ESCAPE] >= 0:
            return None
        quote = int(marks[loops.QUOTE]) if self._has_quotes else -1
        return Text(self.count, self._data, self._bounds, width + 1, int(marks[loops.MARK_SIZE]), quote)

    def starting_with(self, mark: str) -> Numbers:
        """The records whose first byte is the mark's."""
        return np.flatnonzero(self._data.take(self.offsets[:-1]) == mark.encode()[0])

    def columns(self, records: Numbers, places: Sequence[int]) -> TextColumns:
        """Some cells of some records. Those that a record lacks are empty, as are all of a broken one's."""
        rows, records = len(records), records.astype(np.int32, copy=False)
        index, sizes = (self._bounds, self._firsts, self.states, records), np.zeros(max(places) + 1, np.int32)
        loops.measure_columns(*index, self._marks[loops.MARK_SIZE], sizes)
        size_of = sizes.tolist()
        filled = [place for place in dict.fromkeys(places) if size_of[place]]
        # The columns are slices of one array, so that each costs next to nothing to make.
        starts = arrays.offsets_of(sizes.take(filled) + _GAP) if filled else np.zeros(1, np.int32)
        offsets = arrays.empty(len(filled) * (rows + 1), np.int32).reshape(-1, rows + 1)
        text = arrays.empty(int(starts[-1]) + SPARE, np.uint8)
        guarded = np.zeros(len(filled), np.uint8)
        empty_texts = np.zeros((len(filled) * self._has_empty_text, rows), np.uint8)
        loops.copy_columns(
            self._data,
            self._marks,
            self._has_doubled,
            *index,
            np.array(filled, np.int32),
            starts,
            offsets,
            text,
            guarded,
            empty_texts,
        )
        texts = dict.fromkeys(places, pa.nulls(rows, pa.string()) if len(filled) < len(places) else None)
        if filled:
            together = arrays.from_text_buffers(offsets.ravel(), text)
            texts.update((place, together.slice(at * (rows + 1), rows)) for at, place in enumerate(filled))
        return TextColumns(
            texts,
            [filled[at] for at in guarded.nonzero()[0]],
            {place: own.view(np.bool_) for place, own in zip(filled, empty_texts, strict=False) if own.any()},
        )
