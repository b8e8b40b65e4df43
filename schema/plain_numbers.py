"""Scan many short columns of plain numbers as one.

A scan has a fixed cost, which outweighs the work when a file is small or very wide. The rules are the same
ones; a column that shows anything worth a notice is left to a scan of its own.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays, grids
from rowmill.schema import number_shapes as n
from rowmill.schema.arrays import Numbers
from rowmill.schema.cells import Cells
from rowmill.schema.entity import Field
from rowmill.schema.evidence import NUMBER, SEEN, Evidence, Sighting
from rowmill.schema.scan import Reading
from rowmill.schema.shapes import Shapes
from rowmill.schema.short_numbers import doubles, magnitudes
from rowmill.schema.spans import WORD

FEW_ROWS = 2**15
_CELLS_AT_ONCE = 2**19
_BITS = 63
_FIRST_BYTES = b"-.0123456789\xff"
_PLAIN = {
    n.FINITE,
    n.UNIT,
    n.MINUS,
    n.FRACTION,
    n.PROVES + ".",
    n.UNCLEAR + ".",
    n.ONE_PLACE,
    n.UNLIKE_VERSION,
    n.UNLIKE_PHONE,
}
_NUMPY_TYPES = {"DOUBLE": np.float64, "INT": np.int32, "LONG": np.int64}


class PlainNumbers:
    """The evidence and the values of one such column."""

    def __init__(self, cells: Cells, shown: Evidence, doubles: Numbers) -> None:
        self._cells, self._doubles = cells, doubles
        traits = {**shown.traits, NUMBER: Sighting(cells.rows - cells.empties)}
        self.evidence = Evidence(cells.rows, cells.empties, traits, shown.digits, shown.scale)

    def convert(self, field: Field, reading: Reading) -> pa.Array | None:
        """None if the field might refuse a value, which only a full scan can say."""
        dtype = _NUMPY_TYPES.get(field.type)
        if dtype is None or reading.decimal == "," or (dtype is not np.float64 and n.FRACTION in self.evidence.traits):
            return None
        valid = self._cells.filled if self._cells.empties else None
        return arrays.from_numpy(self._doubles.astype(dtype, copy=False), field.arrow, valid)


@lru_cache(maxsize=4096)
def _shown_by(shapes: frozenset[bytes]) -> Evidence | None:
    facts: list[Any] = [n.number_shape(shape.decode(errors="replace")) for shape in shapes if shape]
    if not facts or not all(facts):
        return None
    traits = frozenset().union(*(fact.traits for fact in facts))
    digits, scale = max(fact.digits for fact in facts), max(fact.scale for fact in facts)
    is_unsettled = n.UNCLEAR + "." in traits and n.PROVES + "." not in traits
    may_be_versions = n.UNLIKE_VERSION not in traits and scale == 2
    if not traits <= _PLAIN or is_unsettled or may_be_versions:
        return None
    return Evidence(traits=dict.fromkeys(sorted(traits), SEEN), digits=digits, scale=scale)


def scan_together(columns: Sequence[Cells]) -> Iterator[tuple[Cells, PlainNumbers]]:
    """Those of a block's columns that hold plain numbers of a word or less."""
    short = [cells for cells in columns if cells.came_as_grid and cells.rows and cells.every_cell.shape[1] == WORD]
    likely = [cells for cells in short if cells.every_cell[0, 0] in _FIRST_BYTES]
    step = max(_CELLS_AT_ONCE // likely[0].rows, 1) if likely else 1
    for first in range(0, len(likely), step):
        group = likely[first : first + step]
        joined = Cells(grids.to_arrow(np.concatenate([cells.every_cell for cells in group])))
        shapes = Shapes(joined.grid, n.PATTERNS, keep_first_zeros=True)
        shown = list(map(_shown_by, _shapes_by_column(joined, shapes, len(group))))
        if any(shown):
            unsigned = magnitudes(joined.grid, shapes, shapes.raw)
            values = joined.spread(doubles(unsigned, shapes, [raw.startswith(b"-") for raw in shapes.raw], "."))
            for cells, evidence, own in zip(group, shown, values.reshape(len(group), -1), strict=True):
                if evidence:
                    yield cells, PlainNumbers(cells, evidence, own)


def _shapes_by_column(joined: Cells, shapes: Shapes, columns: int) -> Iterator[frozenset[bytes]]:
    """Each shape is a bit, and a column's bits are gathered in one sweep. Past the 63rd, all count as a stray."""
    raws = [*shapes.raw[:_BITS], b"?"]
    bits = joined.spread(shapes.each([1 << min(place, _BITS) for place in range(len(shapes.raw))], np.uint64))
    for present in np.bitwise_or.reduce(bits.reshape(columns, -1), axis=1).tolist():
        yield frozenset(raw for place, raw in enumerate(raws) if present >> place & 1)
