"""Decide, for each key of a merge, which row wins. New and stored keys meet in a sort, so memory stays flat."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.changes.edit import Displacing, Edit, SpooledBatch
from rowmill.pipeline.checks.check import RowsAtFault, Surroundings
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy, whole
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, WriteError, listing, suggest
from rowmill.schema.external_sort import SortedSpill, Ticket, same_as_previous, sort_rows
from rowmill.schema.keys import complete_rows, key_names, key_table
from rowmill.schema.names import match_names
from rowmill.stores.store import Store
from rowmill.stores.write_rule import WriteRule

_ROW, _LATEST, _WINNER = "row", "latest", "winner"
"""New rows are numbered from 0 as they were held, and stored ones from -1 downwards, so that they sort first."""
_SPARED = 2**62
"""The number of a rejected row, which only keeps its key from being deleted."""


class Merge(Edit):
    def __init__(self, store: Store, entity: Entity, memory: int, rule: WriteRule) -> None:
        super().__init__(store, entity, memory)
        self._rule, self._key, self._keys = rule, list(entity.key), key_names(len(entity.key))
        self._latest = match_names([rule.latest_by] if rule.latest_by else [], entity.names)
        for name in self._latest:
            if name not in entity:
                raise OptionError(f"latest_by: the input has no column {name!r}. {suggest(name, entity.names)}")
            if pa.types.is_nested(entity[name].arrow):
                raise OptionError(f"latest_by: column {name!r} is {entity[name].type}, which has no order.")
        self._sorted = SortedSpill([*self._keys, _ROW], memory // 2)
        self._stored_keys: list[Ticket] = []
        self._required = {field.name for field in entity if field.required}
        self._unfilled: dict[str, list[SpooledBatch]] = {}
        """The batches that lack a required column."""

    @override
    def add(self, input: int, rows: SpooledRows) -> None:
        super().add(input, rows)
        for name in self._required.intersection(rows.lacking) if rows.table.num_rows else ():
            self._unfilled.setdefault(name, []).append(self.batches[-1])

    @override
    def spare(self, rejected: pa.Table) -> bool:
        names = match_names(rejected.column_names, self.entity.names)
        keys = self.as_loaded(rejected.rename_columns(names), self._columns)
        if is_readable := bool(complete_rows(keys, self._key).all()):
            self._sorted.add(self._sortable(keys, np.full(keys.num_rows, _SPARED)))
        return is_readable

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys([*self._key, *self._latest]))

    def _sortable(self, table: pa.Table, rows: Numbers) -> pa.Table:
        keys = key_table(table, self._key).append_column(_ROW, from_numpy(rows))
        for name in self._latest:
            keys = keys.append_column(_LATEST, table[name])
        return sort_rows(keys, [*self._keys, _ROW])

    def _input_of(self, rows: Numbers) -> Numbers:
        return self._inputs[np.searchsorted(self._starts, rows, "right") - 1]

    @override
    def resolve(self) -> None:
        if self._rule.deletes_missing and not self.size:
            raise WriteError(
                f"the input has no rows to load, and `delete_missing=True` would empty {self.store.name}. "
                "Check that the export finished."
            )
        self._starts, self._inputs = np.array([(b.start, b.input) for b in self.batches], np.int64).reshape(-1, 2).T
        self._shapes = list(dict.fromkeys(self.lacking.values()))
        self._shape_of = np.zeros(max(self.lacking, default=0) + 1, np.intp)
        self._shape_of[list(self.lacking)] = [self._shapes.index(lacking) for lacking in self.lacking.values()]
        self._wins, self._inserts, self._applies = np.zeros((3, self.size), np.bool_)
        self._folds_into = np.full(self.size if len(self._shapes) > 1 else 0, -1)
        """For the rows of a key whose files differ in their columns, the last of them."""
        firsts = self._sort_new_keys()
        self._missing = np.zeros(self._sort_stored_keys(firsts), np.bool_)
        for block in _whole_groups(self._sorted.blocks()):
            self._decide(block)
        self._refuse_unfilled()
        start = 0
        for keys in map(self.spill.get, self._stored_keys):
            self.remove(take(keys, self._missing[start : (start := start + keys.num_rows)]))
        if self.counts["deleted"]:
            self.by_input[self.batches[-1].input, "deleted"] = self.counts["deleted"]

    def _refuse_unfilled(self) -> None:
        """Only an update can do without a required column, and only if its whole file does."""
        for name, batches in self._unfilled.items():
            places = np.concatenate(
                [self.spooled(b).places[self._inserts[b.span] | (name not in self.lacking[b.input])] for b in batches]
            )
            if len(places):
                reason = f"has no value for the required column {name!r}"
                raise RowsAtFault(np.unique(places), self._key, reason, "Fill it in, or use a fill_null step.")

    def _sort_new_keys(self) -> Mask:
        """Gives the first row of each key."""
        firsts, repeats = np.zeros(self.size, np.bool_), []
        with closing(SortedSpill([*self._keys, _ROW], self.memory // 2)) as new:
            for batch in self.batches:
                table = self.spill.get(batch.rows)
                new.add(self._sortable(table, np.arange(table.num_rows) + batch.start))
            for block in _whole_groups(new.blocks()):
                rows, follows = to_numpy(block[_ROW]), same_as_previous(block, self._keys)
                firsts[rows[np.append(True, ~follows)]] = True
                later, earlier = rows[1:][follows], rows[:-1][follows]
                repeats.append(later[self._input_of(later) == self._input_of(earlier)])
                self._sorted.add(block)
        if not self._latest and any(map(len, repeats)):
            places = np.concatenate([self.spooled(batch).places for batch in self.batches])
            raise RowsAtFault(
                np.unique(places[np.concatenate(repeats)]),
                self._key,
                "repeats an earlier row",
                f"Each row of a file needs its own {listing(self._key)}. "
                "Remove the repeats, or choose among them with `latest_by=COLUMN`.",
            )
        return firsts

    def _sort_stored_keys(self, firsts: Mask) -> int:
        """Gives the number of stored rows that were looked at."""
        stored, count, is_whole = self.store.stored, 0, self._rule.deletes_missing
        if is_whole and stored is not None:
            if new := [name for name in self._key if name not in stored]:
                raise OptionError(f"{self.store.name} has no column {listing(new)}, so every row would be missing.")
            tables = self.store.scan([name for name in self._columns if name in stored])
        else:
            distinct = (take(self.spill.get(b.rows).select(self._key), firsts[b.span]) for b in self.batches)
            tables = self.lookup(self._columns, self._key, distinct) if self.size else iter(())
        for table in tables:
            loaded = self.as_loaded(table, self._columns)
            keyed = complete_rows(loaded, self._key)
            if is_whole:
                self.counts["deleted"] += int(np.count_nonzero(~keyed))
                self.remove(take(table.select(self._key), ~keyed))
                self._stored_keys.append(self.spill.put(take(table.select(self._key), keyed)))
            loaded = loaded if keyed.all() else take(loaded, keyed)
            self._sorted.add(self._sortable(loaded, -1 - count - np.arange(loaded.num_rows)))
            count += loaded.num_rows
        return count

    def _decide(self, block: pa.Table) -> None:
        """Each key's rows lie together: the stored one, then the new ones in order."""
        rows, leads = to_numpy(block[_ROW]), np.append(True, ~same_as_previous(block, self._keys))
        keys = np.cumsum(leads) - 1
        if self._rule.deletes_missing:
            missing = (rows[np.append(leads[1:], True)] < 0)[keys]
            self._missing[-1 - rows[missing & leads]] = True
            self.counts["deleted"] += int(np.count_nonzero(missing))
        is_stored = rows[leads] < 0
        applies = self._applied(block, rows, keys, leads)
        rows, keys = rows[applies], keys[applies]
        if not len(rows):
            return
        inputs, changes = self._input_of(rows), keys[1:] != keys[:-1]
        is_last, is_new = np.append(changes, True), np.append(True, changes) & ~is_stored[keys]
        self._wins[rows[is_last]], self._inserts[rows[is_new]], self._applies[rows] = True, True, True
        self.counts.update(inserted=int(is_new.sum()), updated=int((is_last & is_stored[keys]).sum()))
        for what, mask in ("inserted", is_new), ("updated", ~is_new):
            counts = np.bincount(inputs[mask])
            self.by_input.update({(int(input), what): int(counts[input]) for input in np.flatnonzero(counts)})
        if len(self._shapes) > 1:
            shapes = self._shape_of[inputs]
            is_mixed = np.isin(keys, keys[1:][~changes & (shapes[1:] != shapes[:-1])])
            self._folds_into[rows[is_mixed]] = rows[is_last][np.cumsum(np.append(0, changes))][is_mixed]
            self._wins[rows[is_mixed]] = False

    def _applied(self, block: pa.Table, rows: Numbers, keys: Numbers, leads: Mask) -> Numbers:
        """The rows that would have been written if the files had come one at a time."""
        applies = (rows >= 0) & (rows != _SPARED)
        if not self._latest:
            return np.flatnonzero(applies & leads if self._rule.on_match == "skip" else applies)
        values = whole(block[_LATEST])
        order = np.zeros(len(rows), np.int64)
        if values.null_count < len(values):
            values = values.cast(pa.float32()) if pa.types.is_float16(values.type) else values
            ranks = to_numpy(pc.rank(values, tiebreaker="dense")).astype(np.int64)
            order = np.where(to_numpy(pc.is_null(values, nan_is_null=True)), 0, ranks)
        scores = keys * (len(rows) + 1) + order
        found = np.flatnonzero(applies & (scores == np.maximum.accumulate(scores)))
        inputs = self._input_of(rows[found])
        beaten = (keys[found][1:] == keys[found][:-1]) & (inputs[1:] == inputs[:-1])
        return np.delete(found, np.flatnonzero(beaten))

    @override
    def applied(self) -> Mask:
        return self._applies

    @override
    def rows(self) -> Iterator[SpooledRows]:
        names = [str(position) for position in range(len(self.entity) + 1)]
        with closing(SortedSpill([_WINNER, _ROW], self.memory // 2)) as mixed:
            for batch in self.batches:
                held, span = self.spooled(batch), batch.span
                if self._wins[span].any():
                    yield held.some(self._wins[span])
                if len(found := np.flatnonzero(self._folds_into[span] >= 0)):
                    columns = [self._folds_into[span][found], found + batch.start, held.places[found]]
                    table = pa.Table.from_arrays(
                        [*map(from_numpy, columns), *take(held.table, found).columns], [_WINNER, _ROW, *names]
                    )
                    mixed.add(sort_rows(table, [_WINNER, _ROW]))
            for block in _whole_groups(mixed.blocks()):
                yield from self._folded(block)

    def _folded(self, block: pa.Table) -> Iterator[SpooledRows]:
        """One row for each key, in which each value comes from the last file that has its column."""
        names, shapes = self.entity.names, self._shape_of[self._input_of(to_numpy(block[_ROW]))]
        ends = np.flatnonzero(np.append(~same_as_previous(block, [_WINNER]), True))
        starts, columns, given = np.append(0, ends[:-1] + 1), [], []
        for name, column in zip(names, block.columns[3:], strict=True):
            has = np.array([name not in lacking for lacking in self._shapes])[shapes]
            last = np.maximum.accumulate(np.where(has, np.arange(len(has)), -1))[ends]
            given.append(last >= starts)
            columns.append(take(column, np.where(given[-1], last, ends)))
        table, places = pa.Table.from_arrays(columns, list(names)), to_numpy(block[2])[ends]
        patterns, which = np.unique(np.array(given).T, axis=0, return_inverse=True)
        for index, pattern in enumerate(patterns):
            lacking = frozenset(name for name, is_given in zip(names, pattern, strict=True) if not is_given)
            yield SpooledRows(table, places, lacking).some(which.ravel() == index)

    @override
    def displacing(self) -> Displacing | None:
        def rows() -> Iterator[tuple[int, pa.Table]]:
            return ((batch.input, self.spill.get(batch.rows).select(self._columns)) for batch in self.batches)

        return None if self._rule.on_match == "skip" else Displacing(self._key, rows, self._latest)

    @override
    def surroundings(self, memory: int) -> Surroundings:
        stays = self.store.stored is not None and not self._rule.deletes_missing
        return Surroundings(memory, self.store.scan if stays else None, self.entity.key)

    @override
    def close(self) -> None:
        self._sorted.close()
        super().close()


def _whole_groups(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same sorted rows, cut so that those which agree in the first column are in one block."""
    waiting: list[pa.Table] = []
    for following in blocks:
        if waiting:
            block = pa.concat_tables(waiting)
            cut = int(np.searchsorted(to_numpy(block[0]), following[0][0].as_py()))
            if cut:
                yield block.slice(0, cut).combine_chunks()
            waiting = [block.slice(cut)]
        waiting.append(following)
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()
