"""Reduce a column of text to a few shapes, so that a rule in Python runs per shape and not per value.

A shape is a value with its digits replaced by 9: `-12.50` and `-73.99` are both `-99.99`.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.schema.arrays import Bytes, Mask, Numbers, from_numpy, from_text_buffers, to_numpy

LONGEST = 96
"""No number, date or time is written with more bytes than this."""
PAD = 0xFF
"""Fills a row of the grid after its value. UTF-8 never has this byte."""
MANY_SHAPES = 256
SPACES = " \t\u00a0"
"""What may surround a number, date or boolean."""
_NINES = str.maketrans("012345678", "9" * 9)


def shape_of(text: str) -> str:
    return text.translate(_NINES)


@cache
def _padding(words: int) -> Numbers:
    is_padding = np.arange(words * 8) >= np.arange(words * 8 + 1)[:, None]
    return (is_padding * np.uint8(PAD)).view(np.uint64)


def grid_of(offsets: Numbers, data: Bytes, lengths: Numbers, longest: int) -> Bytes:
    """One row of bytes per value. A value that is too long is cut, and ends in a byte that fits no rule."""
    if longest * len(lengths) == len(data) and 0 < longest <= LONGEST:
        return data.reshape(-1, longest)
    words = max(1, -(-min(longest, LONGEST) // 8))
    padded = np.concatenate([data, np.zeros(words * 8, np.uint8)])
    windows = np.ndarray(len(data) + 1, f"V{words * 8}" if words > 1 else np.uint64, padded, strides=(1,))
    grid = windows[offsets[:-1]].view(np.uint64).reshape(-1, words)
    grid |= _padding(words).take(lengths, axis=0, mode="clip")
    rows = grid.view(np.uint8)
    if longest > LONGEST:
        rows[lengths > LONGEST, -1] = 0
    return rows


def as_keys(grid: Bytes) -> pa.Array:
    """The rows of a grid as values that Arrow can hash."""
    width = grid.shape[1]
    if width in (1, 2, 4, 8):
        return from_numpy(grid.view(f"u{width}").ravel())
    return pa.Array.from_buffers(pa.binary(width), len(grid), [None, pa.py_buffer(grid)])


def key_rows(keys: pa.Array) -> Bytes:
    """The grid that `as_keys` made these from."""
    width = keys.type.byte_width
    return np.frombuffer(keys.buffers()[1], np.uint8, len(keys) * width).reshape(-1, width)


def _with_nines(grid: Bytes, keep_first_zeros: bool) -> Bytes:
    flat = grid.ravel()
    to_nine = np.subtract(ord("9"), flat, dtype=np.uint8)
    is_digit = to_nine < 10
    if keep_first_zeros:
        follows_digit = np.empty_like(is_digit)
        follows_digit[1:] = is_digit[:-1]
        follows_digit[:: grid.shape[1]] = False
        follows_digit |= to_nine != 9
        is_digit &= follows_digit
    to_nine *= is_digit.view(np.uint8)
    to_nine += flat
    return to_nine.reshape(grid.shape)


class Shapes:
    """The distinct shapes of a grid, and which one each row has.

    `patterns` are the regular expressions of the rule that will read the shapes. When there are very
    many, those that match none become one, so that prose in a column of numbers costs little.
    With `keep_first_zeros`, a run of digits that starts with 0 shows it: `007` is `099`.
    """

    def __init__(self, grid: Bytes, patterns: Sequence[str], keep_first_zeros: bool = False) -> None:
        shaped = _with_nines(grid, keep_first_zeros)
        self._size = len(grid)
        self._index: Numbers | None = None
        if shaped[0].tobytes() == shaped[-1].tobytes() and np.array_equal(shaped[1:].ravel(), shaped[:-1].ravel()):
            distinct = shaped[:1]
        else:
            self._keys = as_keys(shaped)
            distinct = key_rows(self._keys.unique() if shaped.shape[1] <= 8 else self._encode())
        if len(distinct) > MANY_SHAPES:
            distinct = self._merge_strangers(distinct, patterns)
        raw, width = distinct.tobytes(), distinct.shape[1]
        self.raw = tuple([raw[start : start + width].rstrip(b"\xff") for start in range(0, len(raw), width)])

    def _encode(self) -> pa.Array:
        encoded = self._keys.dictionary_encode()
        self._index = to_numpy(encoded.indices)
        return encoded.dictionary

    @property
    def index(self) -> Numbers:
        if len(self.raw) == 1:
            return np.zeros(self._size, np.int32)
        if self._index is None:
            self._encode()
        assert self._index is not None
        return self._index

    def _merge_strangers(self, distinct: Bytes, patterns: Sequence[str]) -> Bytes:
        self._encode()
        assert self._index is not None
        spaced = np.where(distinct == PAD, np.uint8(ord(" ")), distinct)
        texts = from_text_buffers(np.arange(len(spaced) + 1) * spaced.shape[1], spaced)
        either = "|".join(re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in patterns)
        kept = to_numpy(pc.match_substring_regex(texts, f"(?i)^[{SPACES}]*(?:{either}|)[{SPACES}]*$"))
        self._index = np.where(kept, np.cumsum(kept), 0).astype(np.int32)[self._index]
        return np.concatenate([np.zeros_like(distinct[:1]), distinct[kept]])

    def each(self, by_shape: Sequence[Any], dtype: Any = None) -> Numbers:
        """A fact about each shape, repeated for each row."""
        facts = np.array(by_shape, dtype)
        if (facts == facts[0]).all():
            return np.broadcast_to(facts[0], self._size)
        return facts.take(self.index)

    def rows_of(self, by_shape: Sequence[bool]) -> Mask:
        return self.each(by_shape, np.bool_)
