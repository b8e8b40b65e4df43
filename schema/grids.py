"""Lay cells out as rows of bytes of one width, on which NumPy can work a column at a time."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from rowmill.schema.arrays import Bytes, Numbers, from_numpy, to_numpy
from rowmill.schema.spans import WORD, Spans

LONGEST = 96
"""No number, date or time is written with more bytes than this."""
PAD = 0xFF
"""Fills a row of a grid after its cell. UTF-8 never has this byte."""
_WORDS_AT_ONCE = 2**16
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@cache
def _padding(words: int) -> Numbers:
    is_padding = np.arange(words * WORD) >= np.arange(words * WORD + 1)[:, None]
    return (is_padding * np.uint8(PAD)).view(np.uint64)


def long_grid(cells: Spans, longest: int) -> Bytes:
    """The grid of one column. A cell that is too long is cut, and ends in a byte that fits no rule."""
    count, data = max(1, -(-min(longest, LONGEST) // WORD)), cells.data
    if int(cells.starts.max()) + count * WORD > len(data):
        data = np.pad(data, (0, count * WORD))
    windows = np.ndarray(len(data) - count * WORD + 1, f"V{count * WORD}", data, strides=(1,))
    words = windows[cells.starts.astype(np.intp)].view(np.uint64).reshape(-1, count)
    if cells.lengths[0] == longest <= LONGEST and cells.lengths.min() == longest:
        words[:, -1] |= _padding(count)[longest, -1]
    else:
        words |= _padding(count).take(cells.lengths, axis=0, mode="clip")
    grid = words.view(np.uint8)
    if longest > LONGEST:
        grid[cells.lengths > LONGEST, -1] = 0
    return grid


def short_grids(columns: Sequence[Spans]) -> Bytes:
    """The grids of columns of one block whose cells fit a word.

    They are gathered together, a few rows at a time, so that the block passes through the cache only once.
    """
    data, padding = columns[0].data, _padding(1).ravel()
    windows = np.ndarray(len(data) - WORD + 1, f"V{WORD}", data, strides=(1,))
    starts, lengths = np.stack([column.starts for column in columns]), np.stack([column.lengths for column in columns])
    words = np.empty(starts.shape, np.uint64)
    step = max(_WORDS_AT_ONCE // len(columns), 16)
    for first in range(0, starts.shape[1], step):
        rows = slice(first, first + step)
        found = windows[starts[:, rows].astype(np.intp).ravel()].view(np.uint64).reshape(len(columns), -1)
        found |= padding.take(lengths[:, rows], mode="wrap")
        words[:, rows] = found
    return words.view(np.uint8).reshape(len(columns), -1, WORD)


def distinct_rows(grid: Bytes, are_few: bool) -> tuple[Bytes, Numbers]:
    """Each different row of a grid once, and which of them each row is."""
    width = grid.shape[1]
    if width > WORD:
        keys = pa.Array.from_buffers(pa.binary(width), len(grid), [None, pa.py_buffer(grid)])
    else:
        words = grid.view(np.uint64).ravel()
        if are_few and (found := _distinct_if_few(words)):
            return found
        keys = from_numpy(words, pa.uint64())
    encoded = keys.dictionary_encode()
    distinct = encoded.dictionary
    rows = np.frombuffer(distinct.buffers()[1], np.uint8, len(distinct) * width).reshape(-1, width)
    return rows, to_numpy(encoded.indices).astype(np.intp)


def _distinct_if_few(words: Numbers) -> tuple[Bytes, Numbers] | None:
    """A hash table with no probing: twice as fast as Arrow's, and of use only if no two words collide."""
    slots = words * _SCATTER
    slots >>= np.uint64(52)
    slots = slots.view(np.int64)
    table = np.zeros(2**12, np.uint64)
    table[slots] = words
    # A word of zeros would look like an empty slot.
    if not (table[0] or slots.all()) or not np.array_equal(table.take(slots, mode="wrap"), words):
        return None
    used = np.flatnonzero(table)
    places = np.empty(len(table), np.intp)
    places[used] = np.arange(len(used))
    return table[used].view(np.uint8).reshape(-1, WORD), places.take(slots, mode="wrap")


def share_distinct(grid: Bytes) -> float:
    """Among the first rows."""
    words = grid[:512].view(np.uint64)
    keys = np.sort(words[:, 0] if words.shape[1] == 1 else words[:, 0] * _SCATTER + words[:, 1])
    return float(np.count_nonzero(keys[1:] != keys[:-1]) + 1) / len(keys)
