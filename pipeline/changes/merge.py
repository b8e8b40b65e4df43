"""Decide, for each key of a merge, which row wins. New and stored keys meet a bucket at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.pipeline.changes.edit import Displacing, Edit
from rowmill.pipeline.changes.unchanged import Comparison
from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.pipeline.rejects.rows import Values
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy, whole
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, WriteError, listing, suggest
from rowmill.schema.key_index import Bucket, KeySet
from rowmill.schema.keys import complete_rows
from rowmill.schema.names import match_names
from rowmill.schema.overriding import override
from rowmill.stores.store import LOAD_ID, Store
from rowmill.stores.write_rule import WriteRule

_TO_EMPTY = "If the source is meant to be empty, run the job once with `again=True`."
_SPARED = -1
"""The number of a rejected row, which only keeps its key from being deleted."""


class Snapshot(NamedTuple):
    """Under `delete_missing`, what is known of the source besides the rows that were read."""

    has_files: bool
    """A file with no rows may be an export that did not finish."""
    unread: int = 0
    """How many rows a cursor has found to be stored as they are."""
    unconfirmed: Iterable[pa.Table] | None = None
    """The keys of the other stored rows, if a cursor has compared them."""


class Merge(Edit):
    def __init__(self, store: Store, entity: Entity, memory: int, rule: WriteRule, snapshot: Snapshot | None) -> None:
        super().__init__(store, entity, memory)
        self._rule, self._snapshot, self.merge_key = rule, snapshot, entity.key
        self._scans = bool(snapshot and snapshot.unconfirmed is None and self.stored)
        """Every stored row is met, and those that no new one matches are deleted."""
        self._comparison = Comparison(entity, rule.tracks, memory // 2) if rule.on_match == "update" else None
        self._marked: list[Mask] = [np.zeros(0, np.bool_)]
        self._latest = match_names([rule.latest_by] if rule.latest_by else [], entity.names)
        for name in self._latest:
            if name not in entity:
                raise OptionError(f"latest_by: the input has no column {name!r}. {suggest(name, entity.names)}")
            if pa.types.is_nested(entity[name].arrow):
                raise OptionError(f"latest_by: column {name!r} is {entity[name].type}, which has no order.")
        self._columns = list(dict.fromkeys([*entity.key, *self._latest]))
        self._keys = KeySet([entity[name] for name in entity.key], memory // 2)
        """Each carries its value of `latest_by`, if there is one, and last the number of its row."""
        self._required = {field.name for field in entity if field.required}
        self._unfilled: dict[str, set[int]] = {}
        """By required column, the first rows of the batches that lack it."""
        if rule.on_match == "update":
            outright = self._displacing_rows if rule.cursor else self._marker_rows if rule.delete_when else tuple
            self.displacing = Displacing(list(entity.key), self._displacing_rows, self._latest, outright=outright)

    @override
    def add(self, input: int, rows: SpooledRows) -> None:
        self._add_keys(rows.table, np.arange(rows.table.num_rows) + self.size)
        for name in self._required.intersection(rows.lacking) if rows.table.num_rows else ():
            self._unfilled.setdefault(name, set()).add(self.size)
        self._marked.append(np.zeros(rows.table.num_rows, np.bool_) if rows.markers is None else rows.markers)
        super().add(input, rows._replace(markers=None))

    def _add_keys(self, table: pa.Table, numbers: Numbers) -> None:
        self._keys.add([*(table[name] for name in (*self.merge_key, *self._latest)), from_numpy(numbers)])

    @override
    def spare(self, rejected: Sequence[Values]) -> bool:
        keys, _ = self.typed(rejected, self._columns)
        self._add_keys(keys, np.full(keys.num_rows, _SPARED))
        return bool(complete_rows(keys, self.merge_key).all())

    @override
    def resolve(self) -> None:
        self._starts, self._inputs = np.array([(b.span.start, b.input) for b in self.batches], int).reshape(-1, 2).T
        self._shapes = list(dict.fromkeys(self.lacking.values()))
        self._shape_of = np.zeros(max(self.lacking, default=0) + 1, np.intp)
        self._shape_of[list(self.lacking)] = [self._shapes.index(lacking) for lacking in self.lacking.values()]
        self._wins, self._inserts, self._applies, self._repeats, self._folds = np.zeros((5, self.size), np.bool_)
        self._updates, self._unchanged = np.zeros((2, self.size), np.bool_)
        self._markers, self._missing = np.concatenate(self._marked), 0
        for bucket, matches in self._keys.beside(self._stored_rows()) if self.size or self._scans else ():
            self._decide(bucket, matches)
        if self._snapshot:
            self._finish_snapshot(self._snapshot)
        self._refuse_repeats()
        self._refuse_unfilled()
        if self._comparison:
            self._find_unchanged(self._comparison)

    def _stored_rows(self) -> Iterator[pa.Table]:
        columns = list(dict.fromkeys([*self._columns, *(self._comparison.names if self._comparison else ())]))
        if not self._scans:
            return self.lookup(columns, self.merge_key, self._keys.distinct())
        if new := [name for name in self.merge_key if name not in self.stored]:
            raise OptionError(f"{self.store.name} has no column {listing(new)}, so every row would be missing.")
        return self.store.rows(columns)

    def _remove_missing(self, keys: pa.Table) -> None:
        self._missing += keys.num_rows
        self.remove(keys)

    def _finish_snapshot(self, snapshot: Snapshot) -> None:
        is_meant = self._rule.ignores_ledger and not self._keys.size
        for keys in self._keys.without(snapshot.unconfirmed or ()):
            self._remove_missing(keys)
        if not (self.size or snapshot.unread) and (snapshot.has_files or (self._missing and not is_meant)):
            advice = "Check that the export finished." if snapshot.has_files else _TO_EMPTY
            raise WriteError(
                f"the input has no rows to load, and `delete_missing=True` would empty {self.store.name}. {advice}"
            )
        self.by_input[self.batches[-1].input if self.batches else max(self.lacking), "deleted"] += self._missing

    def _find_unchanged(self, comparison: Comparison) -> None:
        updates = ((rows, numbers) for rows, numbers in self._winners() if self._updates[numbers].any())
        for numbers in comparison.equal(updates):
            self._unchanged[numbers] = True
        self._unchanged &= self._updates
        self.counts["unchanged"] = len(rows := np.flatnonzero(self._unchanged))
        self.counts["updated"] -= len(rows)
        self.count("unchanged", self._input_of(rows))
        for input in self.lacking:
            self.by_input[input, "updated"] -= self.by_input[input, "unchanged"]

    def _input_of(self, rows: Numbers) -> Numbers:
        inputs: Numbers = self._inputs[np.searchsorted(self._starts, rows, "right") - 1]
        return inputs

    def _decide(self, bucket: Bucket, matches: Iterable[tuple[pa.Table, Numbers]]) -> None:
        """Here a key is known by the first of the bucket's rows that has it."""
        is_stored, rivals, values = np.zeros(bucket.keys.num_rows, np.bool_), [np.zeros(0, np.int32)], list[pa.Array]()
        for stored, found in matches:
            is_stored[found[found >= 0]] = True
            if self._scans:
                self._remove_missing(take(stored.select(self.merge_key), found < 0))
            if self._comparison and (found >= 0).any():
                self._comparison.add(stored if (found >= 0).all() else take(stored, found >= 0))
            if self._latest:
                rivals.append(found[found >= 0])
                values += self.as_loaded(take(stored.select(self._latest), found >= 0))[0][0].chunks
        if not self.size:
            return
        numbers, order = to_numpy(bucket.carried[-1]), bucket.in_groups()[0]
        order = order[numbers[order] != _SPARED]
        rows, keys = numbers[order], bucket.index.firsts[order]
        if self._latest:
            ranks = _ranks(pa.chunked_array([*bucket.carried[0].chunks, *values], bucket.carried[0].type))
            least = np.zeros(len(numbers), np.int64)
            np.maximum.at(least, np.concatenate(rivals), ranks[len(numbers) :])
            applies = self._latest_rows(rows, keys, ranks[order], least[keys])
        else:
            self._repeats[rows[1:]] = _is_followed_in_file(keys, self._input_of(rows))[:-1]
            is_first = np.diff(keys, prepend=-1) > 0
            applies = is_first & ~is_stored[keys] if self._rule.on_match == "skip" else np.ones_like(is_first)
            if self._markers[rows].any():
                applies, is_stored = self._after_markers(bucket, rows, keys, is_stored)
        if len(rows := rows[applies]):
            self._note_winners(rows, keys[applies], is_stored[keys[applies]])

    def _after_markers(self, bucket: Bucket, rows: Numbers, keys: Numbers, is_stored: Mask) -> tuple[Mask, Mask]:
        """Delete the marked keys. Gives the rows that follow their key's last marker, and the keys that stay stored."""
        is_marker, inputs, ends = self._markers[rows], self._input_of(rows), np.full(len(is_stored), -1)
        np.maximum.at(ends, keys[is_marker], np.flatnonzero(is_marker))
        self.remove(take(bucket.keys, is_stored & (ends >= 0)))
        applies = np.arange(len(rows)) > ends[keys]
        was_there = np.where(np.diff(keys, prepend=-1) > 0, is_stored[keys], ~np.roll(is_marker, 1))
        self.count("deleted", inputs[is_marker & was_there])
        self.count("updated", inputs[~applies & ~is_marker & was_there])
        self.count("inserted", inputs[~applies & ~is_marker & ~was_there])
        return applies, is_stored & (ends < 0)

    def _latest_rows(self, rows: Numbers, keys: Numbers, ranks: Numbers, stored: Numbers) -> Numbers:
        """Those that would have been written if the files had come one at a time. `stored` are the ranks to reach."""
        scores = keys.astype(np.int64) * (ranks.max(initial=0) + 1) + ranks
        found = np.flatnonzero((scores == np.maximum.accumulate(scores)) & (ranks >= stored))
        return found[~_is_followed_in_file(keys[found], self._input_of(rows[found]))]

    def _note_winners(self, rows: Numbers, keys: Numbers, is_stored: Mask) -> None:
        """These rows take effect. Those of each key lie together, in the order in which they came."""
        inputs, changes = self._input_of(rows), keys[1:] != keys[:-1]
        is_last, is_new = np.append(changes, True), np.append(True, changes) & ~is_stored
        self._wins[rows[is_last]], self._inserts[rows[is_new]], self._applies[rows] = True, True, True
        self._updates[rows[is_last & is_stored]] = True
        self.counts.update(inserted=int(is_new.sum()), updated=int((is_last & is_stored).sum()))
        self.count("inserted", inputs[is_new])
        self.count("updated", inputs[~is_new])
        if len(self._shapes) > 1:
            # The rows of a key whose files differ in their columns are folded into one.
            shapes = self._shape_of[inputs]
            mixed = rows[np.isin(keys, keys[1:][~changes & (shapes[1:] != shapes[:-1])])]
            self._folds[mixed], self._wins[mixed] = True, False

    def _refuse_repeats(self) -> None:
        if self._repeats.any():
            places = np.concatenate([rows.places[self._repeats[batch.span]] for batch, rows in self.spooled()])
            advice = (
                f"Each row of a file needs its own {listing(self.merge_key)}. "
                "Remove the repeats, or choose among them with `latest_by=COLUMN`."
            )
            raise RowsAtFault(places, self.merge_key, "repeats an earlier row", advice)

    def _refuse_unfilled(self) -> None:
        """Only an update can do without a required column, and only if its whole file does."""
        for name, starts in self._unfilled.items():
            batches = ((batch, rows) for batch, rows in self.spooled() if batch.span.start in starts)
            lacks = ((r, b.span, self._inserts[b.span] | (name not in r.lacking)) for b, r in batches)
            places = np.concatenate([rows.places[is_bad & ~self._markers[span]] for rows, span, is_bad in lacks])
            if len(places):
                reason = f"has no value for the required column {name!r}"
                raise RowsAtFault(places, self.merge_key, reason, "Fill it in, or use a fill_null step.")

    def _displacing_rows(self) -> Iterator[tuple[int, pa.Table]]:
        return ((batch.input, rows.table.select(self._columns)) for batch, rows in self.spooled())

    def _marker_rows(self) -> Iterator[tuple[int, pa.Table]]:
        for batch, rows in self.spooled():
            yield batch.input, take(rows.table.select(self._columns), self._markers[batch.span])

    @override
    def applied(self) -> Mask:
        return self._applies

    @override
    def rows(self) -> Iterator[SpooledRows]:
        return (rows for rows, _ in self._winners())

    @override
    def writes(self) -> Iterator[SpooledRows]:
        # In a tracked table an equal row still takes the new load's id, so that undoing the earlier load leaves it.
        values = frozenset(self.entity.names).difference([*self.merge_key, LOAD_ID])
        for rows, numbers in self._winners():
            yield rows.some(~self._unchanged[numbers])
            if self._rule.tracks:
                yield rows.some(self._unchanged[numbers])._replace(lacking=values)

    def _winners(self) -> Iterator[tuple[SpooledRows, Numbers]]:
        """With their numbers. A row that was folded has that of its key's last."""
        mixed = KeySet(self._keys.fields, self.memory // 2)
        for batch, rows in self.spooled():
            if (wins := self._wins[batch.span]).any():
                yield rows.some(wins), np.flatnonzero(wins) + batch.span.start
            if (folds := self._folds[batch.span]).any():
                table, places, *_ = rows.some(folds)
                shapes = np.full(len(places), self._shape_of[batch.input])
                carried = places, shapes, np.flatnonzero(folds) + batch.span.start
                mixed.add([*table.select(self.merge_key).columns, *map(from_numpy, carried), *table.columns])
        for bucket in (each for each in mixed.buckets() if each.keys.num_rows):
            yield from self._folded(bucket)

    def _folded(self, bucket: Bucket) -> Iterator[tuple[SpooledRows, Numbers]]:
        """One row for each key, in which each value comes from the last file that has its column."""
        (order, leads), (places, shapes, numbers, *values), names = (
            bucket.in_groups(),
            bucket.carried,
            self.entity.names,
        )
        starts, ends = np.flatnonzero(leads), np.flatnonzero(np.append(leads[1:], True))
        columns, given = [], []
        for name, column in zip(names, values, strict=True):
            has = np.array([name not in lacking for lacking in self._shapes])[to_numpy(shapes)[order]]
            last = np.maximum.accumulate(np.where(has, np.arange(len(has)), -1))[ends]
            given.append(last >= starts)
            columns.append(take(column, order[np.where(given[-1], last, ends)]))
        folded = SpooledRows(pa.Table.from_arrays(columns, list(names)), to_numpy(places)[order[ends]], frozenset())
        patterns, which = np.unique(np.array(given).T, axis=0, return_inverse=True)
        for index, pattern in enumerate(patterns):
            lacking = frozenset(name for name, is_given in zip(names, pattern, strict=True) if not is_given)
            own = which.ravel() == index
            yield folded._replace(lacking=lacking).some(own), to_numpy(numbers)[order[ends[own]]]

    @cached_property
    def _written(self) -> KeySet:
        keys = KeySet(self._keys.fields, self.memory // 2)
        for batch, rows in self.spooled():
            keys.add(take(rows.table.select(self.merge_key), self._applies[batch.span]).columns)
        return keys

    @override
    def giving_way(self) -> list[KeySet]:
        return [*super().giving_way(), self._written]


def _is_followed_in_file(keys: Numbers, inputs: Numbers) -> Mask:
    """Whether the next row has the same key and input."""
    is_followed: Mask = (np.diff(keys, append=-1) == 0) & (np.diff(inputs, append=-1) == 0)
    return is_followed


def _ranks(values: pa.ChunkedArray) -> Numbers:
    """What `latest_by` compares. Null and NaN are the least."""
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    array = whole(values.cast(pa.float32()) if pa.types.is_float16(values.type) else values)
    ranks = to_numpy(pc.rank(array, tiebreaker="dense")).astype(np.int64)
    return np.where(to_numpy(pc.is_null(array, nan_is_null=True)), 0, ranks)
