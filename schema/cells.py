"""A column of text, laid out for the scans that read it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.schema import arrays, grids
from rowmill.schema.arrays import Bytes, Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.grids import LONGEST, PAD
from rowmill.schema.shapes import SPACES
from rowmill.schema.spans import SPANS, WORD, Spans

_WORTH_CONDENSING = 2048


class Cells:
    """The text of a column as `items`: every cell, or each distinct cell once where many repeat.

    A null is an empty item. `spread` turns a result for the items into one for the rows.
    """

    def __init__(self, values: pa.Array) -> None:
        """`values` is a string array, or spans."""
        self._values, self.spans = values, Spans.of(values)
        self.rows = len(values)
        lengths = self.spans.lengths
        self.empties = 0 if lengths.min(initial=1) else self.rows - int(np.count_nonzero(lengths))
        self.longest = int(lengths.max(initial=0))

    @cached_property
    def texts(self) -> pa.Array:
        if self._values.type != SPANS:
            return self._values
        width = self.longest
        if "every_cell" in vars(self) and 0 < width <= LONGEST and self.spans.lengths.min() == width:
            # Cells of one length are quicker to copy from their grid than from all over the block.
            cells = np.ndarray(self.rows, f"V{width}", self.every_cell, strides=self.every_cell.strides[:1]).copy()
            return arrays.from_text_buffers(np.arange(0, cells.nbytes + 1, width, dtype=np.int32), cells.view(np.uint8))
        return self.spans.strings()

    def probes(self) -> list[str]:
        """The first, middle and last cell that is not empty."""
        filled = np.flatnonzero(self.spans.lengths != 0) if self.empties else range(self.rows)
        return [self.spans.text(row) for row in (filled[0], filled[len(filled) // 2], filled[-1])]

    @cached_property
    def every_cell(self) -> Bytes:
        if self.longest <= WORD:
            return grids.short_grids([self.spans])[0]  # type: ignore[no-any-return]
        if self.longest <= LONGEST:
            return grids.long_grid(self.spans, self.longest)
        # A space is kept, so that a long blank cell is still blank and not empty.
        trimmed = Spans.of(pc.replace_substring_regex(self.texts, f"^[{SPACES}]+|[{SPACES}]+$", " "))
        return grids.long_grid(trimmed, int(trimmed.lengths.max()))

    @cached_property
    def _layout(self) -> tuple[Bytes, Numbers | None]:
        if WORD < self.longest <= LONGEST and 2 * self.empties > self.rows >= _WORTH_CONDENSING:
            filled = self.spans.lengths != 0
            kept = self.spans.take(np.append(filled.argmin(), np.flatnonzero(filled)))
            return grids.long_grid(kept, self.longest), np.cumsum(filled) * filled
        grid = self.every_cell
        if len(grid) < _WORTH_CONDENSING or self.longest > 2 * WORD:
            return grid, None
        share = grids.share_distinct(grid)
        # Hashing a longer cell costs about as much as reading it, so it has to repeat more.
        is_worthwhile = share < (0.8 if self.longest <= WORD else 0.1)
        if not is_worthwhile:
            return grid, None
        del self.every_cell
        return grids.distinct_rows(grid, are_few=share < 0.06)

    @property
    def grid(self) -> Bytes:
        """The items, each padded to a row of whole words."""
        return self._layout[0]

    @cached_property
    def items(self) -> pa.Array:
        grid, index = self._layout
        if index is None and self.longest <= LONGEST:
            return self.texts
        filled = grid != PAD
        return arrays.from_text_buffers(arrays.offsets_of(filled.sum(axis=1)), grid[filled])

    @cached_property
    def repeats(self) -> Numbers | None:
        """How many rows each item stands for, unless the items are the rows."""
        index = self._layout[1]
        return None if index is None else np.bincount(index)

    def spread(self, by_item: Numbers) -> Numbers:
        index = self._layout[1]
        return by_item if index is None else by_item.take(index, mode="wrap")

    def spread_array(self, by_item: pa.Array) -> pa.Array:
        index = self._layout[1]
        if index is None:
            return by_item
        if pa.types.is_decimal(by_item.type):
            return arrays.take(by_item, index)
        valid: Mask | None = None
        if by_item.null_count == 1 and self.empties:
            valid = self.spans.lengths != 0
        elif by_item.null_count:
            valid = self.spread(arrays.validity(by_item))
        return arrays.from_numpy(self.spread(arrays.to_numpy(by_item)), by_item.type, valid)


def lay_out_together(columns: Iterable[Cells]) -> None:
    """Make the grids of a block's short columns in one sweep, which is quicker than each making its own."""
    short = [cells for cells in columns if 0 < cells.longest <= WORD and cells._values.type == SPANS]
    for cells, grid in zip(short, grids.short_grids([cells.spans for cells in short]) if short else (), strict=True):
        cells.every_cell = grid
