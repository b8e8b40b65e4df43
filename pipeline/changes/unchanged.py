"""Find the rows of a merge that are equal to the stored ones, so that those are left alone."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy, validity, whole
from rowmill.schema.entity import Entity
from rowmill.schema.formatting import to_text
from rowmill.schema.key_index import KeySet, in_types, numbered
from rowmill.stores.store import LOAD_ID


class Comparison:
    """Takes the stored rows whose keys the merge has. It compares values, and never hashes of them."""

    def __init__(self, entity: Entity, is_tracked: bool, memory: int) -> None:
        others = [name for name in entity.names if name not in entity.key and not (is_tracked and name == LOAD_ID)]
        self.names, self._entity, self._width = [*entity.key, *others], entity, len(entity.key)
        self._stored = KeySet([entity[name] for name in entity.key], memory)

    def add(self, stored: pa.Table) -> None:
        """A row with a value that its column's type cannot hold equals no new one."""
        columns, fits = in_types(stored.select(self.names).columns, [self._entity[name] for name in self.names])
        if fits.any():
            self._stored.add(columns if fits.all() else take(numbered(columns), fits).columns)

    def equal(self, new: Iterable[tuple[SpooledRows, Numbers]]) -> Iterator[Numbers]:
        """The numbers of those rows that would change nothing."""
        tables = (self._given(*each) for each in new)
        by = list(map(str, range(self._width)))
        for bucket, matches in self._stored.beside(tables, by) if self._stored.size else ():
            for table, found in matches:
                # A key that is stored twice is for the store to refuse.
                is_lone = np.bincount(bucket.index.firsts)[found] == 1 if not bucket.index.is_unique else True
                rows = np.flatnonzero((found >= 0) & is_lone)
                for name in table.column_names[self._width : -1]:
                    if len(rows):
                        stored = take(bucket.carried[int(name) - self._width], found[rows])
                        rows = rows[equal_values(take(table[name], rows), stored)]
                yield to_numpy(table[-1])[rows]

    def _given(self, rows: SpooledRows, numbers: Numbers) -> pa.Table:
        table = numbered([*rows.table.select(self.names).columns, from_numpy(numbers)])
        return table.drop_columns([str(at) for at, name in enumerate(self.names) if name in rows.lacking])


def equal_values(first: pa.Array | pa.ChunkedArray, second: pa.Array | pa.ChunkedArray) -> Mask:
    """Of two columns of one type. A null equals a null and NaN equals NaN, but -0.0 is not 0.0."""
    first, second = whole(first), whole(second)
    is_set, is_equal = validity(first), np.ones(len(first), np.bool_)
    if pa.types.is_floating(first.type):
        left, right = to_numpy(first), to_numpy(second)
        is_equal = ((left == right) & (np.signbit(left) == np.signbit(right))) | (np.isnan(left) & np.isnan(right))
    elif is_set.any():
        pair = map(to_text, (first, second)) if pa.types.is_nested(first.type) else (first, second)
        is_equal = to_numpy(pc.equal(*pair))
    found: Mask = (is_set == validity(second)) & (is_equal | ~is_set)
    return found
