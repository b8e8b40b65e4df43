"""Where the records and cells of a block of delimited text begin and end, found for the whole block at once."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.readers import bitmaps
from rowmill.readers.bitmaps import PIECE
from rowmill.readers.content import CR, LF, line_ends
from rowmill.readers.csv_quotes import Quotes
from rowmill.readers.csv_rewriting import restore, simple_dialect, simplify
from rowmill.readers.dialect import Dialect
from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.spans import SPARE, Spans, padded

_NOWHERE = np.zeros(0, np.intp)


def _has_byte(data: Bytes, byte: int) -> bool:
    return any((data[start : start + PIECE] == byte).any() for start in range(0, len(data), PIECE))


def _line_starts(data: Bytes) -> Numbers:
    """Where each line begins, and where the last one ends."""
    starts = np.append(0, np.flatnonzero(line_ends(data)) + 1)
    return starts if starts[-1] == len(data) else np.append(starts, len(data))


class Records:
    """An index of a `padded` block. An empty line is a record too."""

    def __init__(self, written: Bytes, dialect: Dialect) -> None:
        self._written, self._written_dialect = written[:-SPARE], dialect
        rewritten = simplify(self._written, dialect)
        self._is_rewritten = rewritten is not None
        self._data = data = written if rewritten is None else padded(rewritten)
        self.dialect, self.size = simple_dialect(dialect), len(data) - SPARE
        self.lacks_line_end = bool(self.size) and data[self.size - 1] not in (LF, CR)
        data[self.size] = LF
        lines, quote = data[: self.size + self.lacks_line_end], self.dialect.quote
        self._quotes = Quotes(lines, self.dialect) if quote and _has_byte(lines, ord(quote)) else None
        self.open_bytes = self.size - int(self._quotes.broken[-1]) if self._quotes and self._quotes.ends_open else 0
        """How long the quoted cell is that the block ends in, if it does."""
        self._spans_lines = False
        self._separators, self._firsts = self._find_separators(lines)
        """Those before and after each cell, and which of them comes before each record."""
        breaks = self._separators.take(self._firsts)
        self.offsets: Numbers = np.minimum(breaks + 1, self.size)
        """Where each record begins, and where the last one ends."""
        self.widths: Numbers = np.diff(self._firsts)
        is_crlf = (data.take(breaks[1:] - 1) == CR) & (np.diff(breaks) > 1)
        self._undoubled = data
        if self._quotes and len(self._quotes.doubled):
            self._undouble(self._quotes.doubled)
        self._ends = self._separators.take(self._firsts[1:]) - is_crlf
        self.cell_bytes = restore(self._undoubled, dialect)
        """What the spans of `cells` lie in."""
        self._mended, self._mended_cells = _NOWHERE, Spans(_NOWHERE, _NOWHERE, data)

    def _find_separators(self, lines: Bytes) -> tuple[Numbers, Numbers]:
        """The position of each delimiter and line end outside quotes, after one at -1, and which end a record."""
        delimiter = ord(self.dialect.delimiter)
        separators, breaks, count = [np.array([-1], np.int32)], [np.zeros(1, np.intp)], 1
        for start in range(0, len(lines), PIECE):
            # One byte more shows whether a last CR is half of a CRLF.
            piece, ends = lines[start : start + PIECE], line_ends(lines[start : start + PIECE + 1])[:PIECE]
            is_separator = piece == delimiter
            is_separator |= ends
            if self._quotes:
                inside = bitmaps.unpacked(self._quotes.inside, len(piece), start)
                np.greater(is_separator, inside, out=is_separator)
                self._spans_lines = self._spans_lines or bool((ends & inside).any())
            (found,) = is_separator.nonzero()
            breaks.append(ends.take(found, mode="wrap").nonzero()[0] + count)
            separators.append(found.astype(np.int32))
            separators[-1] += start
            count += len(found)
        return np.concatenate(separators), np.concatenate(breaks)

    def _undouble(self, doubled: Numbers) -> None:
        """Drop one of each two quotes from the cells' bytes, and move the separators after it."""
        self._undoubled = np.delete(self._data, doubled)
        moves_from = np.searchsorted(self._separators, doubled.astype(np.int32))
        runs = np.diff(moves_from, prepend=0, append=len(self._separators))
        self._separators -= np.repeat(np.arange(len(runs), dtype=np.int32), runs)

    @cached_property
    def broken(self) -> Numbers:
        """The records with a quote that opens a cell and is not closed as it should be."""
        records = np.searchsorted(self.offsets, self._quotes.broken if self._quotes else _NOWHERE, side="right") - 1
        return records[np.diff(records, prepend=-1) > 0]

    def mend(self, records: Mapping[int, Sequence[bytes]]) -> None:
        """Give some records, in order, other cells: as many each as `cells` will be asked for."""
        cells = [cell for record in records.values() for cell in record]
        lengths = np.array(list(map(len, cells)), np.int32)
        starts = arrays.offsets_of(lengths)[:-1] + len(self.cell_bytes)
        more = restore(np.frombuffer(b"".join(cells), np.uint8), self._written_dialect)
        self.cell_bytes = padded(np.append(self.cell_bytes, more))
        self._mended = np.array(list(records))
        self._mended_cells = Spans(starts.reshape(len(records), -1), lengths.reshape(len(records), -1), self.cell_bytes)

    def cells(self, records: Numbers, places: range) -> Spans:
        """Cells of some records, by column, without their quotes. Cells that a record lacks are empty."""
        wanted = np.arange(places.start, places.stop + 1)[:, None] + self._firsts.take(records)
        bounds = self._separators.take(wanted, mode="clip")
        starts = bounds[:-1] + 1
        # A record's last cell stops short of a CR, and any after that are really the next record's.
        last = max(int(self.widths.take(records).min(initial=places.stop)) - places.start, 1)
        np.minimum(bounds[last:], self._ends.take(records), out=bounds[last:])
        np.minimum(starts[last - 1 :], bounds[last:], out=starts[last - 1 :])
        lengths = bounds[1:] - starts
        if self._quotes:
            quoted = (self._undoubled.take(starts, mode="wrap") == ord(self.dialect.quote)) & (lengths > 0)
            starts += quoted
            lengths -= 2 * quoted.view(np.int8)
        if len(self._mended):
            nearest = np.searchsorted(self._mended, records)
            (rows,) = (self._mended.take(nearest, mode="clip") == records).nonzero()
            mended = self._mended_cells.take(nearest[rows])
            starts[:, rows], lengths[:, rows] = (part[:, places.start : places.stop].T for part in mended[:2])
        return Spans(starts, lengths, self.cell_bytes)

    def column(self, records: Numbers, place: int) -> Spans:
        return self.cells(records, range(place, place + 1)).take(0)

    def forget_cells(self) -> None:
        """Free what only `cells` needs. Lines and texts can still be had."""
        del self._separators, self._firsts, self._ends

    @cached_property
    def _line_starts(self) -> Numbers:
        return _line_starts(self._data[: self.size]) if self._spans_lines else self.offsets

    @cached_property
    def first_lines(self) -> Numbers:
        """Each record's line in the block, from 0, and the number of lines."""
        return np.searchsorted(self._line_starts, self.offsets) if self._spans_lines else np.arange(len(self.offsets))

    def texts(self, records: Numbers) -> pa.Array:
        """These records in the simple dialect, with their line ends."""
        return arrays.take(arrays.from_text_buffers(self.offsets, self._data, dtype=pa.binary()), records)

    def originals(self, records: Numbers) -> list[str]:
        """These records as they were written, without their line ends."""
        lines = _line_starts(self._written) if self._is_rewritten else self._line_starts
        starts, ends = (lines.take(self.first_lines[records + step], mode="clip").tolist() for step in (0, 1))
        written = self._written.data
        return [str(written[start:end], "utf-8").rstrip("\r\n") for start, end in zip(starts, ends, strict=True)]

    def are_blank(self, records: Numbers) -> Mask:
        """Rows of empty cells. rowmill writes a row of nulls as `"",,`, and that one spelling is a row."""
        quote, delimiter = re.escape(self.dialect.quote), f"\\x{ord(self.dialect.delimiter):02x}"
        texts = self.texts(records)
        blank = pc.match_substring_regex(texts, f"^(?:[ \t\r\n{delimiter}]|{quote} *{quote})*$")
        nulls = pc.match_substring_regex(texts, f"^{quote}{quote}{delimiter}*[\r\n]*$")
        return arrays.to_numpy(blank) & ~(arrays.to_numpy(nulls) & bool(quote))

    def swallowed_rows(self, width: int) -> Numbers:
        """Records that span lines, each of which has as many delimiters as a whole row."""
        if width < 3 or not (self._quotes and self._spans_lines):
            return _NOWHERE
        lines = self._data[: self.size + self.lacks_line_end]
        delimiters = bitmaps.where(lines, lambda piece: piece == ord(self.dialect.delimiter))
        if not (delimiters & self._quotes.inside).any():
            return _NOWHERE
        spread = np.flatnonzero(np.diff(self.first_lines) > 1)
        first, after = self.first_lines[spread], self.first_lines[spread + 1]
        start, second, end = (
            bitmaps.count_before(delimiters, self._line_starts[at]) for at in (first, first + 1, after)
        )
        whole_rows: Numbers = spread[(second - start == width - 1) & (end - start == (after - first) * (width - 1))]
        return whole_rows
