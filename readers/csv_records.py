"""Where the records and cells of a block of delimited text begin and end, found for the whole block at once."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.readers.content import CR, LF
from rowmill.readers.dialect import Dialect
from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.spans import Spans, padded

_NOWHERE = np.zeros(0, np.intp)
_PIECE = 2**20
"""Bytes that are searched at a time, so that the masks stay in the processor's cache."""


def _find_marks(data: Bytes, delimiter: int, quote: int) -> tuple[Numbers, Bytes]:
    """The position and value of each delimiter, quote and control byte up to CR, after a line end at -1."""
    positions, values = [np.array([-1], np.int32)], [np.array([LF], np.uint8)]
    for start in range(0, len(data), _PIECE):
        piece = data[start : start + _PIECE]
        is_mark = piece == delimiter
        is_mark |= piece <= CR
        is_mark |= piece == quote
        found = np.flatnonzero(is_mark)
        values.append(piece.take(found))
        positions.append(np.add(found, start, dtype=np.int32, casting="unsafe"))
    return np.concatenate(positions), np.concatenate(values)


class Records:
    """An index of a block whose delimiter is one byte and whose quotes are doubled. An empty line is a record too."""

    def __init__(self, buffer: pa.Buffer, dialect: Dialect) -> None:
        self.data = padded(np.frombuffer(buffer, np.uint8))
        self.buffer, self.dialect = pa.py_buffer(self.data[: buffer.size]), dialect
        self.lacks_line_end = bool(buffer.size) and self.data[buffer.size - 1] not in (LF, CR)
        self.data[buffer.size] = LF
        self._delimiter, self._quote = ord(dialect.delimiter), ord(dialect.quote or "\n")
        self.broken: Numbers = _NOWHERE
        """The positions of quotes that open a cell and are not closed as they should be."""
        self.ends_open = False
        """The last of those meets no closing quote at all, so the next block may hold it."""

        marks, values = self._marks, self._values = _find_marks(
            self.data[: buffer.size + self.lacks_line_end], self._delimiter, self._quote
        )
        self._is_break = values == LF
        self._has_returns = bool((is_return := values == CR).any())
        if self._has_returns:
            is_return[:-1] &= ~self._is_break[1:] | (np.diff(marks) > 1)
            self._is_break |= is_return
        separates = (values == self._delimiter) | self._is_break
        self.has_quotes = bool(dialect.quote) and bool((is_quote := values == self._quote).any())
        self._cell_data, shifts = self.data, None
        if self.has_quotes:
            structural = self._structural_quotes(is_quote)
            inside = np.logical_xor.accumulate(structural)
            separates &= ~inside
            shifts = self._undouble(structural, inside)
        is_all = separates.all()
        self._separators = marks if is_all else marks[separates]
        self._firsts = np.flatnonzero(self._is_break if is_all else self._is_break[separates])
        self.offsets: Numbers = np.minimum(self._separators[self._firsts] + 1, buffer.size)
        """Where each record begins, and where the last one ends."""
        self.line_starts: Numbers = (
            np.minimum(marks[self._is_break] + 1, buffer.size) if self.has_quotes else self.offsets
        )
        """The same for lines."""
        self.widths: Numbers = np.diff(self._firsts)
        if shifts is not None:
            self._separators = self._separators - shifts[separates]

    def _structural_quotes(self, is_quote: Mask) -> Mask:
        """The quotes that open or close a cell or are doubled, as opposed to inch marks and broken ones."""
        values = self._values
        is_edge = is_quote | (values == self._delimiter) | (values == LF) | (values == CR)
        touches_next = (np.diff(self._marks) == 1) & is_edge[:-1] & is_edge[1:]
        opens = (np.logical_xor.accumulate(is_quote) & is_quote)[1:]
        closes = is_quote[1:] & ~opens
        in_pairs = np.count_nonzero(opens) == np.count_nonzero(closes)
        if in_pairs and not (opens & ~touches_next).any() and not (closes[:-1] & ~touches_next[1:]).any():
            return is_quote
        structural = self._quotes_beside_inch_marks(is_quote, touches_next)
        return self._quotes_beside_broken_ones(is_quote) if structural is None else structural

    def _quotes_beside_inch_marks(self, is_quote: Mask, touches_next: Mask) -> Mask | None:
        """Follow runs of quotes. None if a cell that opens with one does not close properly."""
        joins_previous = np.append(False, touches_next & is_quote[:-1] & is_quote[1:])
        firsts = np.flatnonzero(is_quote & ~joins_previous)
        lasts = np.flatnonzero(is_quote & ~np.append(joins_previous[1:], False))
        is_odd, starts_cell = (lasts - firsts) % 2 == 0, touches_next[firsts - 1]
        # An odd run at the start of a cell changes sides. Anywhere else it leaves us outside, whichever we were.
        changes = np.cumsum(is_odd & starts_cell)
        inside = (changes - np.maximum.accumulate(changes * (is_odd & ~starts_cell))) % 2 == 1
        counts = np.append(False, inside[:-1]) | starts_cell
        if inside[-1] or not touches_next[lasts[counts & ~inside]].all():
            return None
        structural = is_quote.copy()
        structural[is_quote] = np.repeat(counts, lasts - firsts + 1)
        return structural

    def _quotes_beside_broken_ones(self, is_quote: Mask) -> Mask:
        quote, edge = re.escape(self.dialect.quote), re.escape(self.dialect.delimiter) + "\r\n"
        inner = f"(?:[^{quote}]++|{quote}{quote})*+"
        cells = re.finditer(f"{quote}(?<![^{edge}]{quote})(?:{inner}{quote}(?![^{edge}]))?".encode(), self.buffer)
        spans = np.array([cell.span() for cell in cells])
        is_broken = spans[:, 1] - spans[:, 0] == 1
        self.broken = spans[is_broken, 0]
        unclosed = re.compile(rf"{inner}\Z".encode())
        self.ends_open = any(unclosed.match(self.buffer, start + 1) for start in self.broken[-2:].tolist())
        in_cell: Mask = np.searchsorted(spans[~is_broken].ravel(), self._marks, side="right") % 2 == 1
        return is_quote & in_cell

    def _undouble(self, structural: Mask, inside: Mask) -> Numbers | None:
        """Drop one of each doubled quote from the cells' bytes. Gives how far each mark has moved."""
        reopens = structural & inside
        reopens[1:] &= structural[:-1]
        if not reopens.any():
            return None
        self._cell_data = padded(np.delete(self.data, self._marks[reopens]))
        return np.cumsum(reopens, dtype=np.int32)

    def cells(self, records: Numbers, width: int) -> list[Spans]:
        """The first cells of these records, by column, without their quotes. Cells that a record lacks are empty."""
        data, widths = self._cell_data, self.widths[records]
        own = int(widths[0]) if len(records) else 0
        if len(records) == len(self.widths) and own >= width and (widths == own).all():
            ends = np.empty((own, len(records)), np.int32)
            by_record = self._separators[1:].reshape(len(records), own)
            for first in range(0, len(records), step := max(256, 2**15 // own)):
                ends[:, first : first + step] = by_record[first : first + step].T
            befores = [self._separators[:-1:own], *ends]
        else:
            firsts = self._firsts[records]
            befores = [self._separators.take(firsts + np.minimum(place, widths)) for place in range(width + 1)]
        has_short = widths.min(initial=width) < width
        last_places = set(np.flatnonzero(np.bincount(widths)).tolist()) if self._has_returns else ()
        columns = []
        for place in range(width):
            starts = befores[place] + 1
            lengths = befores[place + 1] - starts
            if has_short:
                np.maximum(lengths, 0, out=lengths)
            if place + 1 in last_places:
                lengths -= (data.take(befores[place + 1] - 1) == CR) & (lengths > 0)
            if self.has_quotes and (quoted := (data.take(starts) == self._quote) & (lengths > 0)).any():
                starts += quoted
                lengths -= 2 * quoted.view(np.int8)
            columns.append(Spans(starts, lengths, data))
        return columns

    def forget_cells(self) -> None:
        """Free what only `cells` and `swallowed_rows` need. Lines and texts can still be had."""
        del self._marks, self._values, self._is_break, self._separators, self._firsts

    @cached_property
    def first_lines(self) -> Numbers:
        """Each record's line in the block, from 0, and the number of lines."""
        spans_lines = len(self.line_starts) > len(self.offsets)
        return np.searchsorted(self.line_starts, self.offsets) if spans_lines else np.arange(len(self.offsets))

    def texts(self, records: Numbers) -> pa.Array:
        """These records, with their line ends."""
        return arrays.take(arrays.from_text_buffers(self.offsets, self.buffer, dtype=pa.binary()), records)

    def are_blank(self, records: Numbers) -> Mask:
        """Rows of empty cells. rowmill writes a row of nulls as `"",,`, and that one spelling is a row."""
        quote, delimiter = re.escape(self.dialect.quote), f"\\x{self._delimiter:02x}"
        texts = self.texts(records)
        blank = pc.match_substring_regex(texts, f"^(?:[ \t\r\n{delimiter}]|{quote} *{quote})*$")
        nulls = pc.match_substring_regex(texts, f"^{quote}{quote}{delimiter}*[\r\n]*$")
        return arrays.to_numpy(blank) & ~(arrays.to_numpy(nulls) & bool(quote))

    def swallowed_rows(self, width: int) -> Numbers:
        """Records that span lines, each of which has as many delimiters as a whole row."""
        if width < 3 or not self.has_quotes or len(self.line_starts) == len(self.offsets):
            return _NOWHERE
        spread = np.flatnonzero(np.diff(self.first_lines) > 1)
        before_line = np.cumsum(self._values == self._delimiter, dtype=np.int32)[self._is_break]
        first, after = self.first_lines[spread], self.first_lines[spread + 1]
        on_first, on_all = before_line[first + 1] - before_line[first], before_line[after] - before_line[first]
        whole_rows: Numbers = spread[(on_first == width - 1) & (on_all == (after - first) * (width - 1))]
        return whole_rows
