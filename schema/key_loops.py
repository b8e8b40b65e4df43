"""Compiled: the probing of a hash table."""

import cython

from rowmill.schema.arrays import Numbers


def seek(table: Numbers, own_ranks: Numbers, ranks: Numbers, slots: Numbers, found: Numbers, fills: bool) -> None:
    """Move each slot on to the first that is empty or has a row of the same rank, and note that row, or -1.

    With `fills`, `found` starts with the rows' own numbers, and an empty slot takes that.
    """
    mask = table.shape[0] - 1
    with cython.nogil:
        for row in range(ranks.shape[0]):
            slot = slots[row]
            while table[slot] >= 0 and own_ranks[table[slot]] != ranks[row]:
                slot = (slot + 1) & mask
            if fills and table[slot] < 0:
                table[slot] = found[row]
            slots[row], found[row] = slot, table[slot]
