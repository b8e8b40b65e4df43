"""A load that changes stored rows. Its rows are held back until all are known, and only then reach the store."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.pipeline.checks.check import Surroundings
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Entity, Field
from rowmill.schema.external_sort import Spill, Ticket
from rowmill.stores.store import Store


class SpooledBatch(NamedTuple):
    """Where some rows wait."""

    input: int
    start: int
    """How many rows were held before them."""
    size: int
    rows: Ticket
    places: Ticket

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)


class Displacing(NamedTuple):
    """What takes the place of the earlier rows that have the same values in some columns."""

    by: list[str]
    rows: Callable[[], Iterable[tuple[int | None, pa.Table]]]
    """With their input, if they also win over the earlier inputs of this load."""
    latest: Sequence[str] = ()
    """The column in which they must not be less, if there is one."""
    are_slices: bool = False


class Edit:
    """Takes rows with `add`. After `resolve`, the store is to remove `removals` and write `rows`."""

    def __init__(self, store: Store, entity: Entity, memory: int) -> None:
        self.store, self.entity, self.memory = store, entity, memory
        self.counts: Counter[str] = Counter()
        """Of the table's rows: `inserted`, `updated` and `deleted`."""
        self.by_input: Counter[tuple[int, str]] = Counter()
        """The same for each input, as if they had come one at a time."""
        self.left_out = 0
        """Rows of inputs that were read again, which are stored already."""
        self.read_again: frozenset[int] = frozenset()
        """Skipped inputs that may have some of the rows which would be removed."""
        self.slices: dict[int, str] = {}
        """For the inputs' ledger entries."""
        self.spill = Spill(memory // 2)
        self.batches: list[SpooledBatch] = []
        self.size = 0
        self.lacking: dict[int, frozenset[str]] = {}
        self._removals: list[Ticket] = []

    def add(self, input: int, rows: SpooledRows) -> None:
        # One part of a JSON file may lack a member that another has. Only what the whole file lacks is lacking.
        self.lacking[input] = self.lacking.get(input, rows.lacking) & rows.lacking
        if rows.table.num_rows:
            places = pa.Table.from_arrays([arrays.from_numpy(rows.places)], ["place"])
            self.batches.append(SpooledBatch(input, self.size, len(places), *map(self.spill.put, (rows.table, places))))
            self.size += rows.table.num_rows

    def spare(self, rejected: pa.Table) -> bool:
        """Do not take the stored rows for missing whose keys these rows have. False if a key cannot be read."""
        raise NotImplementedError

    def spooled(self, batch: SpooledBatch) -> SpooledRows:
        places = arrays.to_numpy(self.spill.get(batch.places)[0])
        return SpooledRows(self.spill.get(batch.rows), places, self.lacking[batch.input])

    def resolve(self) -> None:
        """Read what is needed of the stored rows, and decide. Changes nothing."""
        raise NotImplementedError

    def rows(self) -> Iterator[SpooledRows]:
        """Those to write. May be called again."""
        raise NotImplementedError

    def applied(self) -> Mask:
        """Which rows take effect, if only until a later file's row does. They are in the order in which they came."""
        return np.ones(self.size, np.bool_)

    def lacking_of(self, input: int) -> frozenset[str]:
        """The table's columns that an input does not have."""
        stored = self.store.stored.names if self.store.stored else ()
        return self.lacking.get(input, frozenset()).union(name for name in stored if name not in self.entity)

    def displacing(self) -> Displacing | None:
        """After `resolve`, for the rejects whose rows would have been removed or overwritten."""
        raise NotImplementedError

    def surroundings(self, memory: int) -> Surroundings:
        """For a check, which must count only the stored rows that stay."""
        raise NotImplementedError

    def remove(self, keys: pa.Table) -> None:
        if keys.num_rows:
            self._removals.append(self.spill.put(keys))

    def removals(self) -> Iterator[pa.Table]:
        return map(self.spill.get, self._removals)

    def lookup(self, columns: Sequence[str], by: Sequence[str], keys: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """At least the stored rows that match these keys, which have this load's types."""
        stored = self.store.stored
        if stored is None or not all(name in stored for name in by):
            return iter(())
        columns = [name for name in dict.fromkeys(columns) if name in stored]
        if all(stored[name].type == self.entity[name].type for name in by):
            return self.store.lookup(columns, keys)
        return self.store.scan(columns)

    def as_loaded(self, stored: pa.Table, columns: Sequence[str]) -> pa.Table:
        """Stored values in this load's types. One that those cannot hold equals no new value, and becomes null."""
        fields = [self.entity[name] for name in columns]
        values = [
            cast_column(stored[field.name], Field(field.name, field.type, json=field.json))[0]
            if field.name in stored.column_names
            else pa.nulls(stored.num_rows, field.arrow)
            for field in fields
        ]
        return pa.Table.from_arrays(values, list(columns))

    def close(self) -> None:
        self.spill.close()
