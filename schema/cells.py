"""A column of text, laid out for the scans that read it."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Mask, Numbers
from rowmill.schema.shapes import LONGEST, PAD, SPACES, as_keys, grid_of, key_rows

_PROBE_ROWS = 1024


class Cells:
    """The text of a column as `items`: every cell, or each distinct cell once where many repeat.

    A null is an empty item. `spread` turns a result for the items into one for the rows.
    """

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts
        self._measure(texts)
        if texts.null_count and self.lengths[~arrays.validity(texts)].any():
            self._measure(texts.fill_null(arrays.scalar("")))
        self.empties = len(texts) - int(np.count_nonzero(self.lengths))

    def _measure(self, texts: pa.Array) -> None:
        self._offsets, self._data = arrays.text_buffers(texts)
        self.lengths = self._offsets[1:] - self._offsets[:-1]

    def probes(self) -> list[str]:
        """The first, middle and last cell that is not empty."""
        filled = np.flatnonzero(self.lengths) if self.empties else range(len(self.lengths))
        rows = (filled[0], filled[len(filled) // 2], filled[-1])
        return [self._data[self._offsets[row] : self._offsets[row + 1]].tobytes().decode() for row in rows]

    @cached_property
    def _layout(self) -> tuple[Bytes, pa.Array, Numbers | None]:
        items = arrays.from_text_buffers(self._offsets, self._data)
        offsets, data, lengths = self._offsets, self._data, self.lengths
        longest = int(lengths.max())
        if longest > LONGEST:
            # A space is kept, so that a long blank cell is still blank and not empty.
            items = pc.replace_substring_regex(items, f"^[{SPACES}]+|[{SPACES}]+$", " ")
            offsets, data = arrays.text_buffers(items)
            lengths = np.diff(offsets)
        grid = grid_of(offsets, data, lengths, longest)
        if len(grid) < 2 * _PROBE_ROWS or longest > 16:
            return grid, items, None
        keys = as_keys(grid)
        if len(keys.slice(0, _PROBE_ROWS).unique()) > 0.7 * _PROBE_ROWS:
            return grid, items, None
        encoded = keys.dictionary_encode()
        grid = key_rows(encoded.dictionary)
        filled = grid != PAD
        items = arrays.from_text_buffers(arrays.offsets_of(filled.sum(axis=1)), grid[filled])
        return grid, items, arrays.to_numpy(encoded.indices)

    @property
    def grid(self) -> Bytes:
        return self._layout[0]

    @property
    def items(self) -> pa.Array:
        return self._layout[1]

    def spread(self, by_item: Numbers) -> Numbers:
        index = self._layout[2]
        return by_item if index is None else by_item.take(index, mode="wrap")

    def spread_array(self, by_item: pa.Array) -> pa.Array:
        index = self._layout[2]
        if index is None:
            return by_item
        if pa.types.is_decimal(by_item.type):
            return arrays.take(by_item, index)
        valid: Mask | None = self.spread(arrays.validity(by_item)) if by_item.null_count else None
        return arrays.from_numpy(self.spread(arrays.to_numpy(by_item)), by_item.type, valid)
