"""The one way of matching rows by their keys: a hash table for those that fit in memory, and a join for any number.

A null equals a null, NaN equals NaN, and -0.0 equals 0.0. A key is compared in the types of the side that is held, and
one that those types cannot hold equals nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy, validity
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Field
from rowmill.schema.key_loops import seek
from rowmill.schema.keys import exact_key, number_hashes, rank_of
from rowmill.schema.spool import Spool

Columns = Sequence[pa.Array | pa.ChunkedArray]
_SLOTS_PER_KEY = 4
_INDEX_BYTES_PER_KEY = 48
"""Its slots and rank, and the working arrays while they are filled."""


def in_types(columns: Columns, fields: Sequence[Field]) -> tuple[Columns, Mask]:
    """The columns in the types of these fields, and the rows whose values those can hold. The others become null."""
    cast, fits = [], np.ones(len(columns[0]), np.bool_)
    for column, field in zip(columns, fields, strict=True):
        values, errors = cast_column(column, Field(field.name, field.type, json=field.json))
        cast.append(values)
        for error in errors:
            fits[error.rows] = False
    return cast, fits


def numbered(columns: Columns) -> pa.Table:
    """A table whose columns are known by their positions."""
    return pa.Table.from_arrays(columns, list(map(str, range(len(columns)))))


def distinct(table: pa.Table) -> pa.Table:
    """The first row of each value."""
    index = KeyIndex(table.columns, [Field(each.name, each.type) for each in table.schema])
    return table if index.is_unique else take(table, index.is_first)


def _exact(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """All nulls get one value."""
    key = exact_key(column)
    if not column.null_count:
        return key
    is_text = pa.types.is_string(key.type)
    return key.fill_null(arrays.scalar("")) if is_text else from_numpy(to_numpy(key) * validity(column))


class KeyIndex:
    """Open addressing, a whole column at a time. Whole numbers that lie close together are their own slots."""

    def __init__(self, columns: Columns, fields: Sequence[Field]) -> None:
        """The columns have the types of the fields."""
        self._fields, self._has_nulls = fields, any(column.null_count for column in columns)
        keys, size = self._keys_of(columns), len(columns[0])
        self._ranks = rank_of(keys)
        # A lone number is its own rank, so nothing else needs comparing.
        self._keys = () if len(keys) == 1 and not pa.types.is_string(keys[0].type) else keys
        low, high = (int(self._ranks.min()), int(self._ranks.max())) if size else (0, 0)
        self._low = low if not self._keys and high - low <= _SLOTS_PER_KEY * size else None
        self._slots = np.full(1 << (2 * size).bit_length() if self._low is None else high - low + 2, -1, np.int32)
        rows = np.arange(size, dtype=np.int32)
        self.firsts = self._seek(keys, self._ranks, self._first_slots(self._ranks), rows)
        """For each row, the first that has its key."""
        self.is_first: Mask = self.firsts == rows
        self.is_unique = bool(self.is_first.all())

    def find(self, columns: Columns) -> Numbers:
        """For each of these keys, the first row that has it, or -1."""
        columns, fits = in_types(columns, self._fields)
        ranks = rank_of(keys := self._keys_of(columns))
        found = self._seek(keys, ranks, self._first_slots(ranks), None)
        for column in (column for column in columns if column.null_count and not self._has_nulls):
            fits &= validity(column)
        found[~fits] = -1
        return found

    def _keys_of(self, columns: Columns) -> list[pa.Array]:
        marks = (from_numpy(validity(column).astype(np.int64)) for column in columns if self._has_nulls)
        return [*map(_exact, columns), *marks]

    def _first_slots(self, ranks: Numbers) -> Numbers:
        if self._low is None:
            return number_hashes(ranks.view(np.uint64)).view(np.int64) & (len(self._slots) - 1)
        # What lies below the first slot wraps round, and so meets the empty last one too.
        return np.minimum((ranks - self._low).view(np.uint64), len(self._slots) - 1).view(np.int64)

    def _seek(self, keys: Sequence[pa.Array], ranks: Numbers, slots: Numbers, rows: Numbers | None) -> Numbers:
        """If the keys are those of these `rows` of the index, each new one is put in."""
        found = np.empty(len(ranks), np.int32) if rows is None else rows.copy()
        seek(self._slots, self._ranks, ranks, slots, found, rows is not None)
        for mine, theirs in zip(self._keys, keys, strict=False):
            # Another key may have the same rank, and then the search goes on.
            met = np.flatnonzero(found >= 0 if rows is None else found != rows)
            if len(others := met[~to_numpy(pc.equal(take(mine, found[met]), take(theirs, met)))]):
                own, following = [take(key, others) for key in keys], (slots[others] + 1) & (len(self._slots) - 1)
                found[others] = self._seek(own, ranks[others], following, None if rows is None else rows[others])
        return found


@dataclass(eq=False, repr=False)
class Bucket:
    """As many rows of a KeySet as fit in memory, in the order in which they came. Equal keys are in one bucket."""

    keys: pa.Table
    carried: Sequence[pa.ChunkedArray]
    index: KeyIndex

    def in_groups(self) -> tuple[Numbers, Mask]:
        """The order that brings the rows of each key together, and which rows then lead their key's."""
        order = np.argsort(self.index.firsts, kind="stable")
        return order, self.index.is_first[order]


class KeySet:
    """Any number of keys in bounded memory. Each may carry other values."""

    def __init__(self, fields: Sequence[Field], memory: int) -> None:
        self.fields, self.names, self._memory = fields, [field.name for field in fields], max(memory, 1)
        self._tables, self._bytes, self.size = Spool[pa.Table](memory // 2), 0, 0
        self._empty = numbered([pa.nulls(0, field.arrow) for field in fields])
        self._whole: Bucket | None = None

    def add(self, columns: Columns) -> None:
        """The columns after those of the key are carried."""
        keys, fits = in_types(columns[: len(self.fields)], self.fields)
        table = numbered([*keys, *columns[len(keys) :]])
        self._tables.append(table := table if fits.all() else take(table, fits))
        self._whole, self._empty = None, self._empty if len(self._tables) > 1 else arrays.empty_table(table.schema)
        self.size, self._bytes = self.size + len(table), self._bytes + table.nbytes + len(table) * _INDEX_BYTES_PER_KEY

    def whole(self) -> Bucket | None:
        """None if there are too many keys to hold."""
        if self._whole is None and self._bytes <= self._memory:
            self._whole = self._bucket(self._tables)
        return self._whole

    def buckets(self) -> Iterator[Bucket]:
        return (bucket for bucket, _ in self.beside(()))

    def distinct(self) -> Iterator[pa.Table]:
        return (take(bucket.keys, bucket.index.is_first) for bucket in self.buckets() if bucket.keys.num_rows)

    def beside(
        self, tables: Iterable[pa.Table], by: Sequence[str] = ()
    ) -> Iterator[tuple[Bucket, Iterator[tuple[pa.Table, Numbers]]]]:
        """Each bucket, with the rows of these tables that it could match, and for each the row that it does, or -1.

        `by` names the tables' key, if they call it otherwise. Their order is kept only if there is one bucket.
        """
        by, whole = list(by or self.names), self.whole()
        own = [whole] if whole else map(self._bucket, self._split(self._tables, self._empty.column_names[: len(by)]))
        for bucket, theirs in zip(own, [tables] if whole else self._split(tables, by), strict=True):
            yield bucket, ((table, bucket.index.find(table.select(by).columns)) for table in theirs)

    def matched(self, tables: Iterable[pa.Table], by: Sequence[str] = ()) -> Iterator[tuple[pa.Table, Mask]]:
        """The rows of these tables, with whether each one's key is in the set."""
        return ((table, found >= 0) for _, matches in self.beside(tables, by) for table, found in matches)

    def without(self, tables: Iterable[pa.Table], by: Sequence[str] = ()) -> Iterator[pa.Table]:
        """The rows of these tables whose keys are not in the set."""
        return (take(table, ~is_in) for table, is_in in self.matched(tables, by) if not is_in.all())

    def _bucket(self, tables: Iterable[pa.Table]) -> Bucket:
        columns, width = pa.concat_tables([self._empty, *tables]).combine_chunks().columns, len(self.fields)
        keys = pa.Table.from_arrays(columns[:width], self.names)
        return Bucket(keys, columns[width:], KeyIndex(keys.columns, self.fields))

    def _split(self, tables: Iterable[pa.Table], by: Sequence[str]) -> Iterator[Iterable[pa.Table]]:
        count, disk = -(-self._bytes // self._memory), Spool[pa.Table](0)
        pieces: list[list[int]] = [[] for _ in range(count)]
        for table in tables:
            ranks = rank_of(list(map(_exact, in_types(table.select(by).columns, self.fields)[0])))
            # The low bits choose the slot. NumPy sorts small numbers in one sweep.
            which = ((number_hashes(ranks.view(np.uint64)) >> np.uint64(32)) % count).astype(np.min_scalar_type(count))
            table, ends = take(table, np.argsort(which, kind="stable")), np.bincount(which).cumsum().tolist()
            for own, start, end in zip(pieces, [0, *ends], ends, strict=False):
                own += [disk.append(table.slice(start, end - start))] if end > start else []
        return (map(disk.__getitem__, own) for own in pieces)
