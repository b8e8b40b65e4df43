"""Where the records of a block of delimited text begin and end, found for the whole block at once."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.readers.content import CR, LF, line_ends
from rowmill.readers.dialect import Dialect
from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Numbers

UNIT_SEPARATOR = "\x1f"
_STAND_INS = b"\xf8\xf9\xfa"
"""For an escaped escape, quote and delimiter. UTF-8 never has these bytes."""
_NOWHERE = np.zeros(0, np.intp)


def simple_dialect(dialect: Dialect) -> Dialect:
    """The dialect that `simplify` leaves: a delimiter of one byte, and no escapes."""
    is_simple = len(dialect.delimiter.encode()) == 1 and not dialect.aligned
    return Dialect(dialect.delimiter if is_simple else UNIT_SEPARATOR, dialect.quote)


def _escapable(dialect: Dialect) -> bytes:
    return (dialect.escape + dialect.quote + dialect.delimiter).encode()[:3]


def simplify(buffer: pa.Buffer, dialect: Dialect) -> pa.Buffer:
    """Rewrite a block for Arrow's parser, keeping its lines. `restore` puts back what was escaped."""
    rewrites_separators = dialect.delimiter and simple_dialect(dialect).delimiter != dialect.delimiter
    if not dialect.escape and not rewrites_separators:
        return buffer
    raw = buffer.to_pybytes()
    if dialect.escape:
        for mark, stand_in in zip(_escapable(dialect), _STAND_INS, strict=False):
            raw = raw.replace(dialect.escape.encode() + bytes([mark]), bytes([stand_in]))
    if rewrites_separators:
        quote = re.escape(dialect.quote)
        before = re.escape(dialect.delimiter.encode()[-1:] + dialect.delimiter.encode()[:1])
        quoted = f"({quote}(?<![^%s\r\n]{quote})(?:[^{quote}]++|{quote}{quote})*+{quote})".encode() % before
        parts = re.split(quoted, raw) if quote else [raw]
        outside = b"\xfb".join(parts[::2])
        if dialect.aligned:
            outside = re.sub(rb"(?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n])", b"", outside)
        separator = (
            re.escape(dialect.delimiter.encode()) if not dialect.delimiter.isascii() else dialect.separator.encode()
        )
        parts[::2] = re.sub(separator, UNIT_SEPARATOR.encode(), outside).split(b"\xfb")
        raw = b"".join(parts)
    return pa.py_buffer(raw)


def restore(texts: pa.Array, dialect: Dialect) -> pa.Array:
    offsets, data = arrays.text_buffers(texts)
    marks = _escapable(dialect)
    return arrays.from_text_buffers(offsets, data.tobytes().translate(bytes.maketrans(_STAND_INS[: len(marks)], marks)))


def _follows(data: Bytes, positions: Numbers, step: int, marks: tuple[int, ...]) -> arrays.Mask:
    """Whether the byte beside each position is one of the marks. The ends of the block count as line ends."""
    table = np.zeros(256, np.bool_)
    table[list(marks)] = True
    found = table.take(data.take(positions + step, mode="clip"))
    if len(positions):
        found[0 if step < 0 else -1] |= positions[0 if step < 0 else -1] == (0 if step < 0 else len(data) - 1)
    return found


class Records:
    """An index of a block in a simple dialect. Only the quotes are examined until more is asked."""

    def __init__(self, buffer: pa.Buffer, dialect: Dialect) -> None:
        self.buffer, self.dialect = buffer, dialect
        self.data = np.frombuffer(buffer, np.uint8)
        self.quotes: Numbers = _NOWHERE
        """The positions that open and close quoted cells, in turn."""
        self.broken: Numbers = _NOWHERE
        """Quotes that open a cell and are not closed as they should be."""
        self.ends_open = False
        """The last of those meets no closing quote at all, so the next block may hold it."""
        if dialect.quote and (is_quote := self.data == ord(dialect.quote)).any():
            self._pair(np.flatnonzero(is_quote))

    def _pair(self, quotes: Numbers) -> None:
        edges = (ord(self.dialect.delimiter), LF, CR)
        beside = (*edges, ord(self.dialect.quote))
        if (
            len(quotes) % 2 == 0
            and _follows(self.data, quotes[::2], -1, beside).all()
            and _follows(self.data, quotes[1::2], 1, beside).all()
        ):
            self.quotes = quotes
        elif _follows(self.data, quotes, -1, edges).any():
            self._pair_one_by_one()

    def _pair_one_by_one(self) -> None:
        """Inch marks and broken cells upset the counting, so follow each quote that opens a cell."""
        quote, edge = re.escape(self.dialect.quote), re.escape(self.dialect.delimiter) + "\r\n"
        cell = f"{quote}(?<![^{edge}]{quote})(?:(?:[^{quote}]++|{quote}{quote})*+{quote}(?![^{edge}]))?"
        spans = np.array([match.span() for match in re.finditer(cell.encode(), self.buffer)])
        is_broken = spans[:, 1] - spans[:, 0] == 1
        self.broken, self.quotes = spans[is_broken, 0], (spans[~is_broken] - [0, 1]).ravel()
        unclosed = re.compile(rf"(?:[^{quote}]++|{quote}{quote})*+\Z".encode())
        self.ends_open = any(unclosed.match(self.buffer, start + 1) for start in self.broken[-2:].tolist())

    def outside_quotes(self, positions: Numbers) -> Numbers:
        return positions[np.searchsorted(self.quotes, positions) % 2 == 0] if len(self.quotes) else positions

    @cached_property
    def line_starts(self) -> Numbers:
        """Where each line begins, and where the last one ends."""
        starts = np.flatnonzero(line_ends(self.data)) + 1
        return np.concatenate([[0], starts, [len(self.data)] if self.lacks_line_end else _NOWHERE])

    @property
    def lacks_line_end(self) -> bool:
        return bool(len(self.data)) and self.data[-1] not in (LF, CR)

    @cached_property
    def offsets(self) -> Numbers:
        """Where each record begins, and where the last one ends."""
        return self.outside_quotes(self.line_starts)

    @cached_property
    def first_lines(self) -> Numbers:
        """Each record's line in the block, from 0, and the number of lines."""
        return np.searchsorted(self.line_starts, self.offsets) if len(self.quotes) else np.arange(len(self.offsets))

    @cached_property
    def widths(self) -> Numbers:
        delimiters = np.flatnonzero(self.data == ord(self.dialect.delimiter))
        return np.diff(np.searchsorted(self.outside_quotes(delimiters), self.offsets)) + 1

    @property
    def is_empty(self) -> arrays.Mask:
        first = self.data.take(self.offsets[:-1])
        empty: arrays.Mask = (first == LF) | (first == CR)
        return empty

    def texts(self, records: Numbers) -> pa.Array:
        """These records, with their line ends."""
        return arrays.take(arrays.from_text_buffers(self.offsets, self.buffer, dtype=pa.binary()), records)

    def are_blank(self, records: Numbers) -> arrays.Mask:
        """Rows of empty cells. rowmill writes a row of nulls as `"",,`, and that one spelling is a row."""
        quote, delimiter = re.escape(self.dialect.quote), f"\\x{ord(self.dialect.delimiter):02x}"
        texts = self.texts(records)
        blank = pc.match_substring_regex(texts, f"^(?:[ \t\r\n{delimiter}]|{quote} *{quote})*$")
        nulls = pc.match_substring_regex(texts, f"^{quote}{quote}{delimiter}*[\r\n]*$")
        return arrays.to_numpy(blank) & ~(arrays.to_numpy(nulls) & bool(quote))

    def swallowed_rows(self, width: int) -> Numbers:
        """Records that span lines, each of which has as many delimiters as a whole row."""
        spread = np.flatnonzero(np.diff(self.first_lines) > 1)
        if width < 3 or not len(spread):
            return _NOWHERE
        delimiters = np.flatnonzero(self.data == ord(self.dialect.delimiter))
        first, after = self.first_lines[spread], self.first_lines[spread + 1]
        counts = [np.searchsorted(delimiters, self.line_starts[lines]) for lines in (first, first + 1, after)]
        whole_rows: Numbers = spread[
            (counts[1] - counts[0] == width - 1) & (counts[2] - counts[0] == (after - first) * (width - 1))
        ]
        return whole_rows
