"""Reduce a column of text to a few shapes, so that a rule in Python runs per shape and not per value.

A shape is a value with its digits replaced by 9: `-12.50` and `-73.99` are both `-99.99`.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from rowmill.schema.arrays import Bytes, Mask, Numbers, from_text_buffers, to_numpy
from rowmill.schema.grids import PAD, distinct_rows
from rowmill.schema.spans import WORD

MANY_SHAPES = 256
SPACES = " \t\u00a0"
"""What may surround a number, date or boolean."""
_NINES = bytes.maketrans(b"012345678", b"9" * 9)


def shape_of(text: str) -> str:
    return text.encode(errors="replace").translate(_NINES).decode()


def _with_nines(grid: Bytes, keep_first_zeros: bool) -> Bytes:
    to_nine = np.subtract(ord("9"), grid, dtype=np.uint8)
    is_digit = to_nine < 10
    if keep_first_zeros:
        if grid.shape[1] == WORD:
            follows_digit = (is_digit.view("<u8") << np.uint64(8)).view(np.bool_)
        else:
            follows_digit = np.empty_like(is_digit)
            follows_digit.ravel()[1:] = is_digit.ravel()[:-1]
            follows_digit[:, 0] = False
        follows_digit |= to_nine != 9
        is_digit &= follows_digit
    to_nine *= is_digit.view(np.uint8)
    to_nine += grid
    return to_nine


class Shapes:
    """The distinct shapes of a grid, and which one each row has.

    `patterns` are the regular expressions of the rule that will read the shapes. When there are very
    many, those that match none become one, so that prose in a column of numbers costs little.
    With `keep_first_zeros`, a run of digits that starts with 0 shows it: `007` is `099`.
    """

    def __init__(self, grid: Bytes, patterns: Sequence[str], keep_first_zeros: bool = False) -> None:
        shaped = _with_nines(grid, keep_first_zeros)
        self._size = len(grid)
        words = shaped.view(np.uint64)
        self._index: Numbers | None = None
        if shaped[0].tobytes() == shaped[-1].tobytes() and np.array_equal(words[1:], words[:-1]):
            distinct = shaped[:1]
        else:
            distinct, self._index = distinct_rows(shaped, are_few=True)
            if len(distinct) > MANY_SHAPES:
                distinct = self._merge_strangers(distinct, patterns)
        raw, width = distinct.tobytes(), distinct.shape[1]
        self.raw = [raw[start : start + width].rstrip(b"\xff") for start in range(0, len(raw), width)]

    @property
    def index(self) -> Numbers:
        return np.zeros(self._size, np.int32) if self._index is None else self._index

    def _merge_strangers(self, distinct: Bytes, patterns: Sequence[str]) -> Bytes:
        spaced = np.where(distinct == PAD, np.uint8(ord(" ")), distinct)
        texts = from_text_buffers(np.arange(len(spaced) + 1) * spaced.shape[1], spaced)
        either = "|".join(re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in patterns)
        kept = to_numpy(pc.match_substring_regex(texts, f"(?i)^[{SPACES}]*(?:{either}|)[{SPACES}]*$"))
        if kept.all():
            return distinct
        self._index = np.where(kept, np.cumsum(kept), 0).astype(np.int32)[self.index]
        return np.concatenate([np.zeros_like(distinct[:1]), distinct[kept]])

    def each(self, by_shape: Sequence[Any], dtype: Any = None) -> Numbers:
        """A fact about each shape, repeated for each row."""
        if self._index is None or by_shape.count(by_shape[0]) == len(by_shape):
            return np.full(self._size, by_shape[0], dtype)
        return np.array(by_shape, dtype).take(self._index, mode="wrap")

    def rows_of(self, by_shape: Sequence[bool]) -> Mask:
        return self.each(by_shape, np.bool_)
