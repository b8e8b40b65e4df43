"""Gather the cells of a block into columns, a few rows at a time, so that it passes through the cache only once."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rowmill.readers.csv_records import Records
from rowmill.schema import grids
from rowmill.schema.arrays import Numbers
from rowmill.schema.spans import LONGEST, Spans

_CELLS_AT_ONCE = 2**16
_AS_STRINGS = 0


def gather_columns(
    records: Records, rows: Numbers, places: Sequence[int], are_text: Sequence[bool]
) -> dict[int, pa.Array]:
    """These columns of some records. One that is expected to be text, or has long cells, is strings; the rest grids."""
    pending, columns = np.array(sorted(set(places))), dict[int, pa.Array]()
    longest = np.where(are_text, LONGEST + 1, 0).take(pending)
    if len(rows):
        sample = rows[:: len(rows) * (pending[-1] + 1 - pending[0]) // (_CELLS_AT_ONCE // 4) + 1]
        longest = np.maximum(longest, _cells(records, sample, pending).lengths.max(axis=1))
    # A sample says how wide each grid must be, and a column that outgrows its grid is gathered again.
    while len(pending):
        widths = np.where(longest > LONGEST, _AS_STRINGS, grids.words_for(longest))
        gathered, longest = _sweep(records, rows, pending, widths)
        columns |= gathered
        outgrown = (widths != _AS_STRINGS) & (grids.words_for(longest) > widths)
        pending, longest = pending[outgrown], longest[outgrown]
    return columns


def _rows_at(positions: Numbers) -> Numbers | slice:
    """A slice where one will do, since that copies nothing."""
    return slice(positions[0], positions[-1] + 1) if positions[-1] - positions[0] < len(positions) else positions


def _cells(records: Records, rows: Numbers, places: Numbers) -> Spans:
    return records.cells(rows, range(places[0], places[-1] + 1)).take(_rows_at(places - places[0]))


def _sweep(records: Records, rows: Numbers, places: Numbers, widths: Numbers) -> tuple[dict[int, pa.Array], Numbers]:
    """The columns at these widths, in words, and the length of the longest cell in each."""
    groups = {width: np.flatnonzero(widths == width) for width in set(widths.tolist())}
    words = {width: np.empty((len(group), len(rows), width), np.uint64) for width, group in groups.items() if width}
    texts = np.empty((2, len(groups.get(_AS_STRINGS, ())), len(rows)), np.int32)
    longest, step = np.zeros(len(places), np.int32), max(_CELLS_AT_ONCE // (places[-1] + 1 - places[0]), 32)
    for first in range(0, len(rows), step):
        some = slice(first, first + step)
        cells = _cells(records, rows[some], places)
        np.maximum(longest, cells.lengths.max(axis=1), out=longest)
        for width, group in groups.items():
            own = cells.take(_rows_at(group))
            if width == _AS_STRINGS:
                texts[0, :, some], texts[1, :, some] = own.starts, own.lengths
            else:
                grids.fill(words[width][:, some], own)
    columns = {}
    for width, group in groups.items():
        for index, place in enumerate(places[group].tolist()):
            columns[place] = (
                Spans(texts[0, index], texts[1, index], records.cell_bytes).strings()
                if width == _AS_STRINGS
                else grids.to_arrow(words[width][index].view(np.uint8))
            )
    return columns, longest
