"""Sort any number of rows in bounded memory."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, take, to_numpy
from rowmill.schema.spool import Spool

FAN_IN = 32
_SMALLEST_BLOCK = 4096
# Sorting holds the rows, their sorted copy and the indexes at once. Past the cap, more memory is no quicker.
_SORTING_COPIES = 4
_LARGEST_BUFFER = 32 * 2**20


def same_as_previous(table: pa.Table, columns: Iterable[str]) -> Mask:
    """For each row after the first, whether it equals the one before it in these columns, which have no nulls."""
    same = np.ones(max(table.num_rows - 1, 0), np.bool_)
    for name in columns:
        if same.any():
            values = arrays.whole(table[name])
            same &= to_numpy(pc.equal(values[1:], values[:-1]))
    return same


def sort_rows(table: pa.Table, by: Sequence[str], *, merging: bool = False) -> pa.Table:
    """Sort by columns of int64 or text, of which the first is int64 and settles most rows.

    `merging` says that the table is a few sorted ones end to end, which a stable sort makes use of.
    """
    ranks = to_numpy(table[by[0]])
    if (ranks[1:] > ranks[:-1]).all():
        return table
    order = np.argsort(ranks, kind="stable" if merging else None)
    ranks = ranks[order]
    if (level := ranks[1:] == ranks[:-1]).any():
        tied = np.append(level, False) | np.append(False, level)
        order[tied] = order[tied][_order_of_ties(take(table.select(by), order[tied]))]
    return take(table, order)


def _order_of_ties(rows: pa.Table) -> Numbers:
    rank, *others = rows.column_names
    level = same_as_previous(rows, [rank])
    # Text is slow to compare, and differs within a rank only where two hashes collide.
    deciding = [name for name in others if (level & ~same_as_previous(rows, [name])).any()]
    if len(deciding) == 1 and pa.types.is_int64(rows[deciding[0]].type):
        numbers, groups = to_numpy(rows[deciding[0]]), np.append(0, np.cumsum(~level))
        span = int(numbers.max()) - int(numbers.min()) + 1
        if span * (int(groups[-1]) + 1) < 2**63:
            return np.argsort(groups * span + (numbers - numbers.min()))
    return to_numpy(pc.sort_indices(rows, [(name, "ascending") for name in (rank, *deciding)]))


class ExternalSort:
    """Takes sorted tables, and gives all their rows back in order, a block at a time."""

    def __init__(self, by: Sequence[str], memory: int) -> None:
        self._by = list(by)
        self._capacity = min(memory // _SORTING_COPIES, _LARGEST_BUFFER)
        self._block_bytes = max(self._capacity // FAN_IN, _SMALLEST_BLOCK)
        self._buffer: list[pa.Table] = []
        self._buffered = 0
        self._runs: list[list[int]] = []
        self._disk = Spool[pa.Table](0)

    def add(self, table: pa.Table) -> None:
        if table.num_rows:
            self._buffer.append(table)
            self._buffered += table.nbytes
            if self._buffered > self._capacity:
                self._runs.append(self._write([self._drain()]))

    def blocks(self) -> Iterator[pa.Table]:
        """Can be read once. No block is empty."""
        if not self._runs:
            return iter([self._drain()] if self._buffer else [])
        if self._buffer:
            self._runs.append(self._write([self._drain()]))
        while len(self._runs) > FAN_IN:
            count = min(FAN_IN, len(self._runs) - FAN_IN + 1)
            self._runs = [*self._runs[count:], self._write(self._merge(self._runs[:count]))]
        return self._merge(self._runs)

    def _drain(self) -> pa.Table:
        tables, self._buffer, self._buffered = self._buffer, [], 0
        return self._joined(tables)

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        return tables[0] if len(tables) == 1 else sort_rows(pa.concat_tables(tables), self._by, merging=True)

    def _write(self, tables: Iterable[pa.Table]) -> list[int]:
        run = []
        for table in tables:
            rows = max(self._block_bytes * table.num_rows // table.nbytes, 1)
            run += [self._disk.append(table.slice(start, rows)) for start in range(0, table.num_rows, rows)]
        return run

    def _merge(self, runs: list[list[int]]) -> Iterator[pa.Table]:
        sources = [map(self._disk.__getitem__, run) for run in runs]
        heads = {source: next(source) for source in sources}
        while heads:
            # No row still on disk comes before the lowest of the blocks' last rows.
            bound = min(self._key(head, head.num_rows - 1) for head in heads.values())
            ready = []
            for source, head in list(heads.items()):
                if count := self._rows_up_to(head, bound):
                    ready.append(head.slice(0, count))
                    heads[source] = rest = head.slice(count)
                    # Topping up early keeps each round about as large as all the blocks together.
                    if rest.nbytes * 2 < self._block_bytes or not rest.num_rows:
                        heads[source] = pa.concat_tables([rest, *itertools.islice(source, 1)]).combine_chunks()
                    if not heads[source].num_rows:
                        del heads[source]
            yield self._joined(ready)

    def _key(self, table: pa.Table, row: int) -> tuple[Any, ...]:
        return tuple(table[name][row].as_py() for name in self._by)

    def _rows_up_to(self, table: pa.Table, bound: tuple[Any, ...]) -> int:
        ranks = to_numpy(table[self._by[0]])
        low, high = (int(np.searchsorted(ranks, bound[0], side)) for side in ("left", "right"))
        return bisect.bisect_right(range(high), bound, low, high, key=lambda row: self._key(table, row))


def with_previous_row(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Each block after the first, led by the last row of the one before, so that neighbours can be compared."""
    last: list[pa.Table] = []
    for block in blocks:
        yield pa.concat_tables([*last, block]).combine_chunks()
        last = [block.slice(block.num_rows - 1)]
