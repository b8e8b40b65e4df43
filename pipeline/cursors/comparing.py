"""A merge trusts no position. It compares keys and cursor values with the table's, and reads the rows that differ."""

import datetime as dt
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.pipeline.changes.unchanged import equal_values
from rowmill.pipeline.cursors.cursor import Cursor, source_name
from rowmill.pipeline.cursors.order import NoOrder, is_missing, least_of, text_of
from rowmill.pipeline.cursors.position import Tracker
from rowmill.pipeline.cursors.source import CursorSource
from rowmill.pipeline.planning.union import carried_name
from rowmill.pipeline.rejects.fates import Fates
from rowmill.pipeline.rejects.rows import Values
from rowmill.pipeline.steps.step import Step
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.schema.aliases import known_as
from rowmill.schema.arrays import Mask, Numbers, from_numpy, strings, take, to_numpy, validity
from rowmill.schema.casting import plain_layout
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, WriteError, quote
from rowmill.schema.key_index import Bucket, Columns, KeySet, in_types
from rowmill.schema.overriding import override
from rowmill.schema.spool import Spool
from rowmill.stores.ledger import OUTDATED, Entry, Ledger
from rowmill.stores.store import Store
from rowmill.stores.write_rule import WriteRule

_MOST_HASHES = 10_000
"""Only an append that follows needs them."""


class Copy(NamedTuple):
    """The table that is merged into, and what the rows go through on their way."""

    store: Store
    steps: Sequence[Step]
    memory: int


class _Pairing(NamedTuple):
    """The key's columns and then the cursor: their names in the source, and their fields in the table."""

    names: list[str]
    fields: list[Field]


class MergeCursor(Cursor):
    def __init__(self, source: CursorSource, ledger: Ledger, rule: WriteRule, described: Entry, copy: Copy) -> None:
        super().__init__(source, ledger, rule, copy.store.name, described)
        self._copy, self._stored = copy, copy.store.stored or Entity(())
        self._key = known_as(rule.key or self._stored.key, self._stored)
        self._fetched: Bucket | None = None
        """The keys of the rows to read, if not all are."""
        self._rejected: Bucket | None = None
        self._read_again: set[tuple[str | None, ...]] = set()
        """The keys of the rejects whose rows have come again, whatever became of them."""
        self._floor = self._least = self._lookback_floor()
        self._tracker: Tracker | None = None
        if rule.deletes_missing:
            self._refuse_other_sources(ledger)
        if self._start is None:
            return
        if pairing := self._pairing():
            self._names, self._rejected = pairing.names[:-1], self._rejected_keys(pairing.fields[:-1], Fates(ledger))
            self._least = None if self._rejected else self._floor
        try:
            why_all = self._why_not_compared() if pairing else "the steps change or drop its key or its cursor"
            if pairing and not why_all:
                self._compare(pairing, self._start)
        except NoOrder:
            if rule.lookback:
                raise
            why_all = "its cursor's values cannot be compared with the last position"
        if why_all:
            self.notices.append(
                f"{source.name}: read whole{' within the lookback' * bool(rule.lookback)}, as {why_all}."
            )

    def _lookback_floor(self) -> pa.Array | None:
        if not (self._rule.lookback and self._last and self._start is not None):
            return None
        return self.order.behind(self._start, self._rule.lookback, dt.datetime.fromisoformat(self._last.loaded_at))

    def _refuse_other_sources(self, ledger: Ledger) -> None:
        """A snapshot has deleted whatever came before it."""
        standing = ledger.standing()
        snapshots = [each.load for each in standing if each.snapshot]
        since = next((at for at, each in enumerate(standing) if [each.load] == snapshots[-1:]), 0)
        for entry in (each for each in standing[since:] if each.rows and not (each.is_replay or self.gave(each))):
            raise OptionError(
                f"{self._table} also has rows from {source_name(entry)}, which `delete_missing` would delete. "
                "If this source is now the whole table, merge it once without `cursor`."
            )

    def _pairing(self) -> _Pairing | None:
        finals = {name: final for name in self.source.types if (final := carried_name(self._copy.steps, name))}
        pairs = list(zip(finals, known_as(list(finals.values()), self._stored), strict=True))
        wanted = [*self._key, dict(pairs).get(self._column, "")]
        names = [[name for name, final in pairs if final == each and each in self._stored] for each in wanted]
        is_plain = self._key and all(len(each) == 1 for each in names)
        return _Pairing([name for (name,) in names], [self._stored[name] for name in wanted]) if is_plain else None

    def _why_not_compared(self) -> str:
        """A row that has not changed at the source may still have to change in the table."""
        if self._is_edited and self._rule.rereads_on_edit:
            return "the options or steps have changed"
        # Version 2 recorded the names of the columns, and not their types.
        was_alike = (
            self._saved["shape"] == self.source.shape
            if "shape" in self._saved
            else self._saved["columns"] == list(self.source.types)
        )
        return "" if was_alike else "its columns have changed"

    def _compare(self, pairing: _Pairing, start: pa.Array) -> None:
        (*key, cursor), memory, store = pairing.fields, self._copy.memory, self._copy.store
        tracker = Tracker(self.order, self._names, _MOST_HASHES)
        held, fetched, unconfirmed = KeySet(key, memory), KeySet(key, memory), Spool[pa.Table](memory // 4)
        least = None if self._floor is None else (self._column, self._floor)
        for batch in self.source.batches(list(dict.fromkeys(pairing.names)), least):
            tracker.add(batch, values := self.order.values(batch))
            columns, fits = in_types([plain_layout(batch.table[name]) for name in self._names], key)
            if not fits.all():
                return  # The key's type is about to change.
            # A row may change again without a new cursor value while that value is the latest.
            is_open = self._is_not_behind(values, start)
            fetched.add(_rows(columns, is_open))
            held.add(_rows([*columns, *in_types([values], [cursor])[0]], ~is_open & self._is_within(values)))
        self._refuse_empty_window(tracker)
        names, lows = list(dict.fromkeys(field.name for field in pairing.fields)), [start]
        stored = store.scan(names) if self._floor is None else store.lookup(names, held.distinct())
        for bucket, matches in held.beside(stored):
            is_stored = np.zeros(bucket.keys.num_rows, np.bool_)
            for table, found in matches:
                is_equal = found >= 0
                ours = in_types([take(table[cursor.name], is_equal)], [cursor])[0][0]
                is_equal[is_equal] = equal_values(ours, take(bucket.carried[0], found[is_equal])) & validity(ours)
                is_stored[found[is_equal]] = True
                if self._rule.deletes_missing and not is_equal.all():
                    unconfirmed.append(take(table.select(held.names), ~is_equal))
            if not is_stored.all():
                fetched.add(take(bucket.keys, ~is_stored).columns)
                lows.append(least_of(take(bucket.carried[0], ~is_stored)))
            self.unread += int(is_stored.sum())
        if self._rejected:
            fetched.add(self._rejected.keys.columns)
        self._tracker, self._fetched, self.unconfirmed = tracker, fetched.whole(), unconfirmed
        if (
            self._floor is None
            and not self._rejected
            and all(each.type == start.type and not each.null_count for each in lows)
        ):
            self._least = least_of(pa.chunked_array(lows)).drop_null() or None

    def _is_within(self, values: pa.Array) -> Mask:
        if self._floor is None:
            return np.ones(len(values), np.bool_)
        return self._is_not_behind(values, self._floor)

    def _is_not_behind(self, values: pa.Array, bound: pa.Array) -> Mask:
        """A row with no cursor value is behind nothing."""
        is_past, is_tied = self.order.compared(values, bound)
        return is_past | is_tied | is_missing(values)

    def _refuse_empty_window(self, tracker: Tracker) -> None:
        if self._floor is None or (tracker.greatest is not None and self._is_within(tracker.greatest)[0]):
            return
        if self.source.queryable.count() if self.source.queryable else tracker.rows:
            raise WriteError(
                f"{self.source.name} now ends before {quote(text_of(self._floor))}, where the lookback begins, so "
                "its new rows would be missed. Merge it once without `lookback`."
            )

    def _waiting(self, fates: Fates) -> Iterator[tuple[Entry, dict[str, Values]]]:
        return ((entry, fates.waiting(entry)) for entry in fates.with_rejects() if self.gave(entry))

    def _rejected_keys(self, key: Sequence[Field], fates: Fates) -> Bucket | None:
        """A row that waits in the rejects file is read again, wherever its cursor lies. The ledger holds these keys."""
        rows = [row for _, own in self._waiting(fates) for row in own.values() if all(n in row for n in self._key)]
        keys, self._waiting_keys = KeySet(key, sys.maxsize), [tuple(map(row.get, self._key)) for row in rows]
        keys.add([*(strings([row[name] for row in rows]) for name in self._key), from_numpy(np.arange(len(rows)))])
        return keys.whole() if rows else None

    @override
    def outdated(self, fates: Fates, rejected: Sequence[Values], load: tuple[str, str]) -> list[Entry]:
        """Where the steps compute the key, a reject is known again only by what was noted of it."""
        again, records = Counter(tuple(map(row.get, self._key)) for row in rejected), []
        for entry, waiting in self._waiting(fates):
            marks = []
            for mark, row in waiting.items():
                key = tuple(map(row.get, self._key))
                if (
                    key in self._read_again
                    or again[key] > 0
                    or (self._floor is None and not all(name in row for name in self._key))
                ):
                    marks.append(mark)
                    again[key] -= 1
            is_all = len(marks) == len(waiting) and (entry.reject_values or self._floor is None)
            if is_all or self._rule.deletes_missing:
                records.append(entry.about(OUTDATED, *load))
            elif marks:
                records.append(entry.about(OUTDATED, *load, marks=" ".join(marks)))
        return records

    @override
    def _selected(self, input: Input) -> Callable[[], Iterator[Partition]]:
        if not input.queryable:
            return input.partitions
        keys = self._fetched.keys.rename_columns(self._names) if self._fetched else None
        return input.queryable.select(least=None if self._least is None else (self._column, self._least), keys=keys)

    @override
    def _begin_pass(self) -> None:
        self._passing: Tracker | None = Tracker(self.order, self.source.key or list(self.source.types), _MOST_HASHES)

    @override
    def _wanted(self, batch: RawBatch) -> Mask:
        is_rejected = np.zeros(batch.table.num_rows, np.bool_)
        if self._rejected:
            is_rejected = (found := self._find(self._rejected, batch)) >= 0
            numbers = to_numpy(self._rejected.carried[0])[found[is_rejected]]
            self._read_again.update(self._waiting_keys[number] for number in numbers)
        if self._fetched:
            return self._find(self._fetched, batch) >= 0
        values = self.order.values(batch)
        try:
            if self._passing and not self._tracker:
                self._passing.add(batch, values)
        except NoOrder as error:
            if self._rule.lookback:
                raise
            self._passing = None
            self.notices[:] = [f"{error} Until then, every run reads all the rows."]
        return self._is_within(values) | is_rejected

    def _find(self, keys: Bucket, batch: RawBatch) -> Numbers:
        return keys.index.find([plain_layout(batch.table[name]) for name in self._names])

    @override
    def _reached(self) -> dict[str, Any] | None:
        tracker = self._tracker or self._passing
        if tracker and tracker.greatest is not None and self._rule.lookback:
            # A lookback that does not suit the column is refused on the first run too.
            self.order.behind(tracker.greatest, self._rule.lookback, dt.datetime.now(dt.UTC))
        return tracker.position(0 if self._floor is None else None) if tracker else None


def _rows(columns: Columns, wanted: Mask) -> Columns:
    return columns if wanted.all() else [take(column, wanted) for column in columns]
