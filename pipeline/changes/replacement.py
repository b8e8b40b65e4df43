"""An append that first removes stored rows: those of corrected files, and those of the slices that it brings.

Some appends remove none, and come here only to have their rows at hand: to look up just their keys, or to learn which
columns with a default each file lacks.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.changes.edit import Displacing, Edit
from rowmill.pipeline.changes.slices import may_share, slices_of
from rowmill.pipeline.checks.check import Surroundings
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, suggest
from rowmill.schema.keys import complete_rows, row_keys
from rowmill.schema.names import match_names
from rowmill.stores.store import LOAD_ID, Store
from rowmill.stores.write_rule import WriteRule


class _Match(NamedTuple):
    """Values for which stored rows are removed."""

    values: pa.Table
    keys: pa.Array
    inputs: Numbers
    """For each, the input that it is counted for."""


class Replacement(Edit):
    def __init__(
        self,
        store: Store,
        entity: Entity,
        memory: int,
        rule: WriteRule,
        entries: Mapping[int, int],
        skipped: Mapping[int, Sequence[str]],
        again: Set[int],
    ) -> None:
        """`entries` has the ledger entries whose rows go, each with the input that takes its place.

        `skipped` has the slices of the inputs that are not being read. Those in `again` are read only for their rows
        in the slices that the others bring.
        """
        super().__init__(store, entity, memory)
        self._by, self._skipped, self._again = match_names(rule.slices, entity.names), skipped, again
        for name in self._by:
            if name not in entity:
                raise OptionError(f"replace_by: the input has no column {name!r}. {suggest(name, entity.names)}")
        self._matches: list[_Match] = []
        if entries:
            ids = pa.Table.from_arrays([from_numpy(np.array(list(entries), np.int64))], [LOAD_ID])
            ids = self.as_loaded(ids, [LOAD_ID])
            self._matches.append(_Match(ids, row_keys(ids), np.array(list(entries.values()))))
        self._removes = rule.deletes_slices
        self._new: pa.Table | None = None
        self._values: dict[int, list[pa.Table]] = {}

    @override
    def add(self, input: int, rows: SpooledRows) -> None:
        super().add(input, rows)
        if self._by:
            self._values.setdefault(input, []).append(_distinct(rows.table.select(self._by))[0])

    @override
    def resolve(self) -> None:
        values = {input: _distinct(pa.concat_tables(tables))[0] for input, tables in self._values.items()}
        self.slices = {input: slices_of(each, self.entity) for input, each in values.items()}
        if new := {input: each for input, each in values.items() if input not in self._again and self._removes}:
            distinct, first = _distinct(pa.concat_tables(new.values()))
            self._new = distinct
            inputs = np.repeat(list(new), [len(each) for each in new.values()])
            self._matches.append(_Match(distinct, row_keys(distinct), inputs[first]))
        removed = [self._remove(match, self._matches[:index]) for index, match in enumerate(self._matches)]
        if new and len(removed[-1]):
            gone = slices_of(take(self._matches[-1].values, removed[-1]), self.entity)
            skipped = self._skipped.items()
            self.read_again = frozenset(n for n, slices in skipped if any(may_share(each, gone) for each in slices))
        for batch in self.batches:
            is_whole = batch.input not in self._again
            size = batch.size if is_whole else len(self._wanted(batch.input, self.spooled(batch)).places)
            self.by_input[batch.input, "inserted"] += size
        for (_, what), count in self.by_input.items():
            self.counts[what] += count
        self.left_out = self.size - self.counts["inserted"]

    @override
    def displacing(self) -> Displacing | None:
        new = self._new
        return None if new is None else Displacing(self._by, lambda: [(None, new)], are_slices=True)

    def _positions(self, stored: pa.Table, match: _Match) -> Numbers:
        """For each stored row, the value that it has, or -1."""
        names = match.values.column_names
        if not set(names).issubset(stored.column_names):
            return np.full(stored.num_rows, -1)
        loaded = self.as_loaded(stored, names)
        found = pc.index_in(row_keys(loaded), match.keys)
        fits = np.logical_and.reduce([arrays.validity(loaded[n]) == arrays.validity(stored[n]) for n in names])
        return np.where(arrays.validity(found) & fits, to_numpy(found), -1)

    def _remove(self, match: _Match, earlier: Sequence[_Match]) -> Numbers:
        """Gives the values for which rows go. A row that an earlier match removes is not counted again."""
        by, counts = match.values.column_names, np.zeros(len(match.keys), np.int64)
        columns = [*by, *(name for each in earlier for name in each.values.column_names)]
        for stored in self.lookup(columns, by, [match.values]):
            positions = self._positions(stored, match)
            for each in earlier:
                positions[self._positions(stored, each) >= 0] = -1
            found, first, times = np.unique(positions, return_index=True, return_counts=True)
            found, first, times = found[found >= 0], first[found >= 0], times[found >= 0]
            self.remove(take(stored.select(by), first[counts[found] == 0]))
            counts[found] += times
        for input, count in enumerate(np.bincount(match.inputs, counts).tolist()):
            self.by_input[input, "deleted"] += int(count)
        return np.flatnonzero(counts)

    def _wanted(self, input: int, rows: SpooledRows) -> SpooledRows:
        return rows.some(self._in_slices(rows)) if input in self._again else rows

    def _in_slices(self, rows: SpooledRows) -> Mask:
        return self._positions(rows.table, self._matches[-1]) >= 0

    @override
    def applied(self) -> Mask:
        applies = super().applied()
        for batch in (each for each in self.batches if each.input in self._again):
            applies[batch.span] = self._in_slices(self.spooled(batch))
        return applies

    @override
    def rows(self) -> Iterator[SpooledRows]:
        for batch in self.batches:
            rows = self._wanted(batch.input, self.spooled(batch))
            yield rows._replace(lacking=rows.lacking & self.store.defaulted)

    @override
    def surroundings(self, memory: int) -> Surroundings:
        if self.store.stored is None:
            return Surroundings(memory)
        return Surroundings(memory, partial(self._staying, ()), agreeing=self._staying)

    def _staying(self, by: Sequence[str], columns: Sequence[str]) -> Iterator[pa.Table]:
        known = self.store.stored or Entity(())
        needed = [name for match in self._matches for name in match.values.column_names if name in known]
        columns = list(dict.fromkeys([*columns, *needed]))
        keys = (take(rows.table.select(by), complete_rows(rows.table, by)) for rows in self.rows())
        for stored in self.lookup(columns, by, keys) if by else self.store.scan(columns):
            stays = np.ones(stored.num_rows, np.bool_)
            for match in self._matches:
                stays &= self._positions(stored, match) < 0
            yield take(stored, stays)


def _distinct(table: pa.Table) -> tuple[pa.Table, Numbers]:
    """The first row of each value, and where it is."""
    codes = to_numpy(row_keys(table).dictionary_encode("encode").indices)
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return take(table, first), first
