"""A load that changes stored rows. Its rows are spooled until all are known, and only then reach the store."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.pipeline.checks.check import Surroundings
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.pipeline.rejects.rows import Values
from rowmill.schema.arrays import Mask, Numbers, strings, take, with_null_columns
from rowmill.schema.entity import Entity
from rowmill.schema.key_index import KeyIndex, KeySet, distinct, in_types
from rowmill.schema.keys import complete_rows
from rowmill.schema.spool import Spool
from rowmill.stores.store import Store


class Batch(NamedTuple):
    """Some spooled rows."""

    input: int
    span: slice
    """Their numbers among all."""


class Displacing(NamedTuple):
    """What takes the place of the earlier rows that have the same values in some columns."""

    by: list[str]
    rows: Callable[[], Iterable[tuple[int | None, pa.Table]]]
    """With their input, if they also win over the earlier inputs of this load."""
    latest: Sequence[str] = ()
    """The column in which they must not be less, if there is one."""
    slices: KeyIndex | None = None
    """The same values, if they name slices."""
    outright: Callable[[], Iterable[tuple[int, pa.Table]]] = tuple
    """Those that win whatever columns they have: a delete marker, or a source's row that a cursor has read again."""


class Edit:
    """Takes rows with `add`. After `resolve`, the store is to remove `removals` and write `writes`."""

    merge_key: tuple[str, ...] = ()
    displacing: Displacing | None = None
    """By the end of `resolve`, for the rejects whose rows would have been removed or overwritten."""
    left_out = 0
    """Rows of inputs that were read again, which are stored already."""
    read_again: frozenset[int] = frozenset()
    """Skipped inputs that may have some of the rows which would be removed."""

    def __init__(self, store: Store, entity: Entity, memory: int) -> None:
        self.store, self.stored, self.entity, self.memory = store, store.stored or Entity(()), entity, memory
        self.counts: Counter[str] = Counter()
        """Of the table's rows: `inserted`, `updated`, `unchanged` and `deleted`."""
        self.by_input: Counter[tuple[int, str]] = Counter()
        """The same for each input, as if they had come one at a time."""
        self.slices: dict[int, str] = {}
        """For the inputs' ledger entries."""
        self.batches: list[Batch] = []
        self.size = 0
        self.lacking: dict[int, frozenset[str]] = {}
        self._spool = Spool[SpooledRows](memory // 2)
        self._removals: dict[tuple[str, ...], KeySet] = {}

    def add(self, input: int, rows: SpooledRows) -> None:
        # One part of a JSON file may lack a member that another has. Only what the whole file lacks is lacking.
        self.lacking[input] = self.lacking.get(input, rows.lacking) & rows.lacking
        if rows.table.num_rows:
            self._spool.append(rows)
            self.batches.append(Batch(input, slice(self.size, self.size + rows.table.num_rows)))
            self.size += rows.table.num_rows

    def spooled(self) -> Iterator[tuple[Batch, SpooledRows]]:
        for batch, rows in zip(self.batches, self._spool, strict=True):
            yield batch, rows._replace(lacking=self.lacking[batch.input])

    def spare(self, rejected: Sequence[Values]) -> bool:
        """Do not take the stored rows for missing whose keys these rows have. False if a key cannot be read."""
        raise NotImplementedError

    def resolve(self) -> None:
        """Read what is needed of the stored rows, and decide. Changes nothing."""
        raise NotImplementedError

    def rows(self) -> Iterator[SpooledRows]:
        """Those that the table will have. May be called again."""
        raise NotImplementedError

    def writes(self) -> Iterator[SpooledRows]:
        """As much of those as the store does not have yet."""
        return self.rows()

    def applied(self) -> Mask:
        """Which rows take effect, if only until a later file's row does. They are in the order in which they came."""
        raise NotImplementedError

    def lacking_of(self, input: int) -> frozenset[str]:
        """The table's columns that an input does not have."""
        return self.lacking.get(input, frozenset()).union(n for n in self.stored.names if n not in self.entity)

    def count(self, what: str, inputs: Numbers) -> None:
        """One row for each of these."""
        counts = np.bincount(inputs)
        self.by_input.update({(int(input), what): int(counts[input]) for input in np.flatnonzero(counts)})

    def remove(self, stored: pa.Table) -> None:
        """The stored rows go that have these values."""
        if stored.num_rows:
            by, self.counts["deleted"] = tuple(stored.column_names), self.counts["deleted"] + stored.num_rows
            keys = self._removals.setdefault(by, KeySet([self.stored[name] for name in by], self.memory // 4))
            keys.add(distinct(stored).columns)

    def removals(self) -> Iterator[pa.Table]:
        return (table for keys in self._removals.values() for table in keys.distinct())

    def removed(self, columns: list[str]) -> Iterator[pa.Table]:
        """These columns of the stored rows that go."""
        for keys in self._removals.values():
            is_all = keys.names == columns
            stored = keys.distinct() if is_all else self.store.lookup(_joined(columns, keys.names), keys.distinct())
            yield from (take(table.select(columns), goes) for table, goes in keys.matched(stored))

    def giving_way(self) -> list[KeySet]:
        """The keys of the stored rows that are removed or overwritten."""
        return list(self._removals.values())

    def staying(self, columns: Sequence[str], keys: Iterable[pa.Table] | None = None) -> Iterator[pa.Table]:
        """The stored rows that do not give way. If `keys` has some values of these columns, others may be left out."""
        going = self.giving_way()
        needed = _joined(columns, [name for each in going for name in each.names])
        tables = self.store.rows(needed) if keys is None else self.lookup(needed, columns, keys)
        for each in going:
            tables = each.without(tables)
        return tables

    def surroundings(self, memory: int) -> Surroundings:
        def agreeing(by: Sequence[str]) -> Iterator[pa.Table]:
            return self.staying(by, (take(t.select(by), complete_rows(t, by)) for t, *_ in self.rows()))

        return Surroundings(memory, self.staying, self.merge_key, agreeing)

    def lookup(self, columns: Sequence[str], by: Sequence[str], keys: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """At least the stored rows that match these keys, which have this load's types."""
        if not all(name in self.stored for name in by):
            return iter(())
        if any(self.stored[name].type != self.entity[name].type for name in by):
            return self.store.rows(columns)
        known = self.store.lookup([name for name in columns if name in self.stored], keys)
        return (with_null_columns(table, columns) for table in known)

    def as_loaded(self, table: pa.Table) -> tuple[pa.Table, Mask]:
        """Values in this load's types, and the rows that those can hold."""
        columns, fits = in_types(table.columns, [self.entity[name] for name in table.column_names])
        return pa.Table.from_arrays(columns, table.column_names), fits

    def typed(self, rows: Sequence[Values], names: Sequence[str]) -> tuple[pa.Table, Mask]:
        """The same for what was noted of rejects. A value that was not is null."""
        names = _joined(names, ())
        return self.as_loaded(pa.Table.from_arrays([strings([row.get(n) for row in rows]) for n in names], names))


def _joined(names: Sequence[str], others: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*names, *others]))
