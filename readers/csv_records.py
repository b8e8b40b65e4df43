"""Where the records and cells of a block of delimited text begin and end, found for the whole block at once."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.readers import bitmaps
from rowmill.readers.content import CR, LF, line_ends, line_starts
from rowmill.readers.csv_quotes import find_quotes
from rowmill.readers.csv_rewriting import restore, simple_dialect, simplify
from rowmill.readers.dialect import Dialect
from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.spans import SPARE, Spans, padded

_NOWHERE, _ZERO = np.zeros(0, np.intp), np.zeros(1, np.intp)


class Records:
    """An index of a `padded` block. An empty line is a record too."""

    def __init__(self, written: Bytes, dialect: Dialect) -> None:
        self._written_dialect, rewritten = dialect, simplify(written[:-SPARE], dialect)
        self._data = data = written if rewritten is None else padded(rewritten)
        self.dialect, self.size = simple_dialect(dialect), len(data) - SPARE
        self.lacks_line_end = bool(self.size) and data[self.size - 1] not in (LF, CR)
        data[self.size] = LF
        lines = data[: self.size + self.lacks_line_end]
        ends = line_ends(lines)
        is_separator = lines == ord(self.dialect.delimiter)
        is_separator |= ends
        self._quotes, self._spans_lines = find_quotes(lines, self.dialect), False
        if self._quotes:
            inside = bitmaps.unpacked(self._quotes.inside, len(lines))
            np.greater(is_separator, inside, out=is_separator)
            self._spans_lines = bool(np.logical_and(ends, inside, out=inside).any())
        (self._separators,) = is_separator.nonzero()
        """The position of what follows each cell."""
        self.line_count = int(np.count_nonzero(ends))
        lasts = self._last_cells(ends)
        self._firsts = np.concatenate([_ZERO, lasts + 1])
        """The number of each record's first cell."""
        self.widths: Numbers = self._firsts[1:] - self._firsts[:-1]
        breaks = self._separators.take(lasts)
        self.offsets: Numbers = np.concatenate([_ZERO, np.minimum(breaks + 1, self.size)])
        """Where each record begins, and where the last one ends."""
        is_crlf = (data.take(breaks - 1) == CR) & (breaks > self.offsets[:-1])
        self._cell_data = data
        if self._quotes and len(self._quotes.doubled):
            self._undouble(self._quotes.doubled)
            breaks = self._separators.take(lasts)
        self._ends = breaks - is_crlf
        """Where each record's last cell ends."""

    def _last_cells(self, ends: Mask) -> Numbers:
        """Which separators end a record. Usually that is every so-manyth, which is quick to confirm."""
        width, spare = divmod(len(self._separators), max(self.line_count, 1))
        if width and not spare and ends.take(self._separators[width - 1 :: width]).all():
            return np.arange(width - 1, len(self._separators), width)
        return np.flatnonzero(ends.take(self._separators, mode="wrap"))

    def _undouble(self, doubled: Numbers) -> None:
        """Drop one of each two quotes from the cells' bytes, and move the separators after it."""
        self._cell_data = np.delete(self._data, doubled)
        runs = np.diff(np.searchsorted(self._separators, doubled), prepend=0, append=len(self._separators))
        self._separators -= np.repeat(np.arange(len(runs)), runs)

    @property
    def open_bytes(self) -> int:
        """How long the quoted cell is that the block ends in, if it does."""
        return self.size - int(self._quotes.broken[-1]) if self._quotes and self._quotes.ends_open else 0

    @cached_property
    def broken(self) -> Numbers:
        """The records with a quote that opens a cell and is not closed as it should be."""
        if not (self._quotes and len(self._quotes.broken)):
            return _NOWHERE
        records = np.searchsorted(self.offsets, self._quotes.broken, side="right") - 1
        return records[np.diff(records, prepend=-1) > 0]

    def cells(self, records: Numbers, width: int) -> Spans:
        """The first cells of some records, by column, without their quotes. Cells that a record lacks are empty."""
        firsts, narrowest = self._firsts.take(records), int(self.widths.take(records).min(initial=width))
        bounds = np.empty((width + 1, len(records)), np.intp)
        if narrowest == width and len(self._separators) == width * len(records):
            bounds[1:] = self._separators.reshape(-1, width).T
        else:
            self._separators.take(np.arange(width)[:, None] + firsts, out=bounds[1:], mode="clip")
        bounds[0] = np.where(firsts, self._separators.take(firsts - 1), -1)
        starts = bounds[:-1] + 1
        # A record's last cell stops short of a CR, and any after that are really the next record's.
        np.minimum(bounds[narrowest:], self._ends.take(records), out=bounds[narrowest:])
        np.minimum(starts[narrowest - 1 :], bounds[narrowest:], out=starts[narrowest - 1 :])
        lengths = np.subtract(bounds[1:], starts, out=bounds[1:])
        if self._quotes:
            quoted = self._cell_data.take(starts, mode="wrap") == ord(self.dialect.quote)
            quoted[narrowest:] &= lengths[narrowest:] > 0
            starts += quoted
            lengths -= 2 * quoted.view(np.int8)
        return Spans(starts, lengths, self._cell_data)

    def unescaped(self, data: Bytes) -> Bytes:
        """The bytes of cells, with what was escaped put back."""
        return restore(data, self._written_dialect)

    @cached_property
    def _line_starts(self) -> Numbers:
        return line_starts(self._data[: self.size])

    @cached_property
    def first_lines(self) -> Numbers | None:
        """Each record's line in the block, from 0, and the number of lines. None if each record is one line."""
        return np.searchsorted(self._line_starts, self.offsets) if self._spans_lines else None

    def texts(self, records: Numbers) -> pa.Array:
        """These records in the simple dialect, with their line ends."""
        return arrays.take(arrays.from_text_buffers(self.offsets, self._data, dtype=pa.binary()), records)

    def are_blank(self, records: Numbers) -> Mask:
        """Rows of empty cells. rowmill writes a row of nulls as `"",,`, and that one spelling is a row."""
        quote, delimiter = re.escape(self.dialect.quote), f"\\x{ord(self.dialect.delimiter):02x}"
        texts = self.texts(records)
        blank = pc.match_substring_regex(texts, f"^(?:[ \t\r\n{delimiter}]|{quote} *{quote})*$")
        nulls = pc.match_substring_regex(texts, f"^{quote}{quote}{delimiter}*[\r\n]*$")
        return arrays.to_numpy(blank) & ~(arrays.to_numpy(nulls) & bool(quote))

    def swallowed_rows(self, width: int) -> Numbers:
        """Records that span lines, each of which has as many delimiters as a whole row."""
        if width < 3 or not self._quotes or self.first_lines is None:
            return _NOWHERE
        delimiters = bitmaps.packed(self._data[: self.size + self.lacks_line_end] == ord(self.dialect.delimiter))
        if not (delimiters & self._quotes.inside).any():
            return _NOWHERE
        spread = np.flatnonzero(np.diff(self.first_lines) > 1)
        first, after = self.first_lines[spread], self.first_lines[spread + 1]
        start, second, end = (
            bitmaps.count_before(delimiters, self._line_starts[at]) for at in (first, first + 1, after)
        )
        whole_rows: Numbers = spread[(second - start == width - 1) & (end - start == (after - first) * (width - 1))]
        return whole_rows
