"""A row from each observation of a series, with the series' own members beside it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rowmill.readers.json.outline import Key, Sort
from rowmill.readers.json.tape import offsets_within
from rowmill.readers.json.values import Objects, Placed, Values
from rowmill.readers.xml.elements import Elements
from rowmill.readers.xml.namespaces import local_name
from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers
from rowmill.schema.overriding import override


def unnested(outer: Elements, tags: Sequence[str]) -> tuple[Values, Numbers]:
    """The elements that `tags` lead to, and where each starts. An outer one that has none still gets a row."""
    if not tags:
        return outer, outer.starts
    name, child = outer.child(tags[0])
    inner, inner_starts = unnested(child, tags[1:])
    counts = np.diff(offsets_within(outer.starts, inner_starts))
    index = np.repeat(np.arange(len(outer)), np.maximum(counts, 1))
    rows, starts = np.flatnonzero(counts[index]), outer.starts[index]
    starts[rows] = inner_starts
    own = {key: placed.within(rows) for key, placed in (inner.members() or {}).items()}
    carried = {}
    for key, placed in (outer.members() or {}).items():
        if key != Key(name):
            while key in own or key in carried:
                key = Key(f"{local_name(outer.tag)}.{key.name}")
            carried[key] = _taken(placed, len(outer), index)
    return Objects(len(index), carried | own), starts


def _taken(placed: Placed, size: int, index: Numbers) -> Placed:
    """The values of the rows at `index`, out of `size` rows."""
    if placed.rows is None:
        return Placed(None, _Copies(placed.values, index))
    positions = np.full(size, -1)
    positions[placed.rows] = np.arange(len(placed.rows))
    rows = np.flatnonzero(positions[index] >= 0)
    return Placed(rows, _Copies(placed.values, positions[index[rows]]))


class _Copies(Values):
    is_unicode = True

    def __init__(self, values: Values, index: Numbers) -> None:
        self._values, self._index = values, index

    @override
    def __len__(self) -> int:
        return len(self._index)

    @property
    @override
    def sorts(self) -> Sort:
        return self._values.sorts

    @property
    @override
    def strings(self) -> pa.Array:
        return arrays.take(self._values.strings, self._index)

    @override
    def json(self) -> pa.Array:
        return arrays.take(self._values.json(), self._index)

    @property
    @override
    def items(self) -> tuple[Numbers, Placed]:
        offsets, items = self._values.items
        lengths = np.diff(offsets)[self._index]
        copied = arrays.offsets_of(lengths)
        index = np.repeat(offsets[self._index] - copied[:-1], lengths) + np.arange(copied[-1])
        return copied, _taken(items, int(offsets[-1]), index)

    @override
    def find_members(self, limit: int) -> dict[Key, Placed] | None:
        if (members := self._values.members(limit)) is None:
            return None
        return {key: _taken(placed, len(self._values), self._index) for key, placed in members.items()}
