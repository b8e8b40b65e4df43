"""An append that first removes stored rows: those of corrected files, of its slices, or of parents that give way.

Some appends remove none, and come here only to have their rows at hand: to look up just their keys, or to learn which
columns with a default each file lacks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.pipeline.changes.edit import Displacing, Edit
from rowmill.pipeline.changes.slices import may_share, slices_of
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, suggest
from rowmill.schema.key_index import KeyIndex, KeySet, distinct
from rowmill.schema.names import match_names
from rowmill.schema.overriding import override
from rowmill.stores.store import LOAD_ID, Store
from rowmill.stores.write_rule import WriteRule


class Replaced(NamedTuple):
    """What the ledger, or a parent table, says of the stored rows."""

    entries: Mapping[int, int]
    """The ledger entries whose rows go, each with the input that takes its place."""
    skipped: Mapping[int, Sequence[str]]
    """The slices of the inputs that are not being read."""
    again: Set[int]
    """The inputs that are read only for their rows in the slices that the others bring."""
    parents: Displacing | None
    """For a child table, the keys of the parents whose stored children go."""


class Replacement(Edit):
    def __init__(self, store: Store, entity: Entity, memory: int, rule: WriteRule, replaced: Replaced) -> None:
        super().__init__(store, entity, memory)
        self._rule, self._replaced, self._by = rule, replaced, match_names(rule.slices, entity.names)
        for name in self._by:
            if name not in entity:
                raise OptionError(f"replace_by: the input has no column {name!r}. {suggest(name, entity.names)}")
        self._values: dict[int, list[pa.Table]] = {}

    @override
    def add(self, input: int, rows: SpooledRows) -> None:
        super().add(input, rows)
        if self._by:
            self._values.setdefault(input, []).append(distinct(rows.table.select(self._by)))

    @override
    def resolve(self) -> None:
        entries, _, again, parents = self._replaced
        values = {input: distinct(pa.concat_tables(tables)) for input, tables in self._values.items()}
        self.slices = {input: slices_of(each, self.entity) for input, each in values.items()}
        if entries:
            ids, inputs = np.array(list(entries.items()), np.int64).T
            self._delete([LOAD_ID], [(inputs, pa.Table.from_arrays([from_numpy(ids)], [LOAD_ID]))])
        if parents:
            self.displacing = parents
            self._delete(parents.by, ((next(reversed(self.lacking), 0), keys) for _, keys in parents.rows()))
        if self._rule.deletes_slices and (new := {input: each for input, each in values.items() if input not in again}):
            self._replace_slices(new)
        for batch in self.batches:
            self.by_input[batch.input, "inserted"] += batch.span.stop - batch.span.start
        for batch, rows in self.spooled() if again else ():
            self.by_input[batch.input, "inserted"] -= (stored := int((~self._wanted(batch.input, rows)).sum()))
            self.left_out += stored
        self.counts["inserted"] = self.size - self.left_out

    def _replace_slices(self, new: Mapping[int, pa.Table]) -> None:
        slices = distinct(pa.concat_tables(new.values()))
        index = KeyIndex(slices.columns, [self.entity[name] for name in self._by])
        self.displacing = Displacing(self._by, lambda: [(None, slices)], slices=index)
        self._delete(self._by, new.items())
        if removed := [self.as_loaded(each)[0] for each in self.removals() if each.column_names == self._by]:
            gone, skipped = slices_of(pa.concat_tables(removed), self.entity), self._replaced.skipped
            self.read_again = frozenset(n for n in skipped if any(may_share(each, gone) for each in skipped[n]))

    def _delete(self, by: Sequence[str], values: Iterable[tuple[int | Numbers, pa.Table]]) -> None:
        """Remove the stored rows that have these values. Each counts for the first input that brings its value."""
        keys = KeySet([self.entity[name] for name in by], self.memory // 4)
        for inputs, table in values:
            keys.add([*table.columns, from_numpy(np.full(table.num_rows, inputs, np.int64))])
        for bucket, matches in keys.beside(self.staying(by, keys.distinct())) if keys.size else ():
            for stored, found in matches:
                self.remove(take(stored.select(by), found >= 0))
                self.count("deleted", to_numpy(bucket.carried[0])[found[found >= 0]])

    def _wanted(self, input: int, rows: SpooledRows) -> Mask:
        if input not in self._replaced.again:
            return np.ones(rows.table.num_rows, np.bool_)
        assert self.displacing and self.displacing.slices
        return self.displacing.slices.find(rows.table.select(self._by).columns) >= 0

    @override
    def applied(self) -> Mask:
        return np.concatenate([np.ones(0, np.bool_), *(self._wanted(b.input, rows) for b, rows in self.spooled())])

    @override
    def rows(self) -> Iterator[SpooledRows]:
        for batch, rows in self.spooled():
            yield rows.some(self._wanted(batch.input, rows))._replace(lacking=rows.lacking & self.store.defaulted)
