"""A dBASE table, alone or as the attributes of a shapefile, whose cells are text of fixed widths.

pyshp would read numbers as floats, which rounds long ones, and would turn what it cannot parse into null.
"""

import codecs
import struct
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.readers.files.content import Content
from rowmill.readers.geo.code_pages import driver_encoding
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Bytes, Mask, null_where, to_numpy
from rowmill.schema.errors import OptionError, ReadError
from rowmill.schema.parsing.column import Kind

_HEADER = struct.Struct("<4xIHH17xB2x")
_FIELD = struct.Struct("<11sc4xBxB13x")
_END_OF_FIELDS = 0x0D


class Attribute(NamedTuple):
    name: str
    letter: bytes
    start: int
    width: int
    flags: int


class DbaseTable:
    def __init__(self, content: Content, encoding: str | None) -> None:
        """Without an encoding, it is that of the header's code page, or else UTF-8."""
        if content.size <= _HEADER.size:
            raise _damaged(content)
        self.rows, self._start, self.width, driver = _HEADER.unpack(content.read(0, _HEADER.size))
        encoding = encoding or driver_encoding(driver) or "utf-8"
        self._content, self._encoding = content, encoding
        try:
            " ".encode(encoding)
        except LookupError as error:
            raise OptionError(
                f"{content.name}: unknown encoding {encoding!r}. Use `encoding=NAME`, such as cp1252 or utf-8."
            ) from error
        if self._start + self.rows * self.width > content.size:
            raise _damaged(content)
        described, start = content.read(_HEADER.size, self._start).to_pybytes(), 1
        self.attributes: list[Attribute] = []
        for at in range(0, len(described) - _FIELD.size + 1, _FIELD.size):
            if described[at] == _END_OF_FIELDS:
                break
            name, letter, width, flags = _FIELD.unpack_from(described, at)
            # Writers cut a name at ten bytes, even inside a character.
            name = self._decoded(name.partition(b"\0")[0], "a column's name", is_whole=False)
            self.attributes.append(Attribute(name, letter, start, width, flags))
            start += width
        if start > self.width or not all(attribute.width for attribute in self.attributes):
            raise _damaged(content)

    def _decoded(self, raw: bytes, place: str, is_whole: bool = True) -> str:
        try:
            return codecs.getincrementaldecoder(self._encoding)().decode(raw, is_whole)
        except UnicodeError as error:
            raise ReadError(
                f"{self._content.name}, {place}: {raw!r:.80} is not {self._encoding}. "
                "Name the encoding with `encoding=NAME` or in a .cpg file, such as cp1252 or latin-1."
            ) from error

    def records(self, first: int, count: int) -> tuple[Bytes, Mask]:
        """The bytes of some records, one to a row, and which of them are not marked as deleted."""
        start = self._start + first * self.width
        grid = np.frombuffer(self._content.read(start, start + count * self.width), np.uint8).reshape(count, self.width)
        return grid, grid[:, 0] != ord("*")

    def column(self, grid: Bytes, attribute: Attribute, numbers: arrays.Numbers) -> tuple[pa.Array, Kind]:
        """`numbers` are the records' own, for messages."""
        cells = np.ascontiguousarray(grid[:, attribute.start : attribute.start + attribute.width])
        if attribute.letter == b"I" and attribute.width == 4:
            return arrays.from_numpy(cells.view("<i4").ravel()), Kind.TYPED
        texts = pc.ascii_rtrim(self._texts(cells, attribute.name, numbers), " \0")
        if attribute.letter not in b"NFDL":
            return _null_if(texts, "^$"), Kind.TYPED
        texts = pc.ascii_ltrim(texts, " \0")
        if attribute.letter == b"D":
            return pc.replace_substring_regex(
                _null_if(texts, "^0*$"), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"
            ), Kind.QUOTED
        if attribute.letter == b"L":
            texts = pc.replace_substring_regex(_null_if(texts, r"^\??$"), "^[TtYy]$", "true")
            return pc.replace_substring_regex(texts, "^[FfNn]$", "false"), Kind.TEXT
        # Stars stand for null. Padding is dropped, or a double written to 15 places would need DECIMAL.
        texts = pc.replace_substring_regex(_null_if(texts, r"^\**$"), r"^\+?(-?)0*(\d)", r"\1\2")
        return pc.replace_substring_regex(texts, r"(\.\d\d*?)0+$", r"\1"), Kind.NUMERAL

    def _texts(self, cells: Bytes, name: str, numbers: arrays.Numbers) -> pa.Array:
        offsets = np.arange(len(cells) + 1) * cells.shape[1]
        if not ((cells > 127) | (cells == 0x1B)).any():
            return arrays.from_text_buffers(offsets, cells.ravel())
        return arrays.strings(
            [
                self._decoded(cell.tobytes().rstrip(b" \0"), f"record {number:,}, column {name!r}")
                for cell, number in zip(cells, numbers, strict=True)
            ]
        )


def _damaged(content: Content) -> ReadError:
    return ReadError(f"{content.name}: its size does not match its header. It may be cut short or damaged.")


def _null_if(texts: pa.Array, pattern: str) -> pa.Array:
    return null_where(texts, to_numpy(pc.match_substring_regex(texts, pattern)))
