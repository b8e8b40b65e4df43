"""An append reads the rows past its position. It cannot fetch a row that comes late, but it counts them."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.pipeline.cursors.cursor import Cursor, source_name
from rowmill.pipeline.cursors.order import is_missing, text_of
from rowmill.pipeline.cursors.position import Tracker, row_hashes, rows_at
from rowmill.pipeline.cursors.source import CursorSource
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, strings, to_numpy
from rowmill.schema.errors import RowError, WriteError, plural, quote
from rowmill.schema.formatting import to_text
from rowmill.schema.overriding import override
from rowmill.stores.ledger import Entry, Ledger
from rowmill.stores.write_rule import WriteRule


class AppendCursor(Cursor):
    def __init__(self, source: CursorSource, ledger: Ledger, rule: WriteRule, table: str, described: Entry) -> None:
        super().__init__(source, ledger, rule, table, described)
        self._behind = 0
        self._loaded: Counter[bytes] | None = Counter()
        """The rows at the position that the table has. None stands for all of them."""
        if self._start is None and not (self._entries or rule.ignores_ledger):
            self._find_earlier_name(ledger)
        if self._start is not None:
            self._survey(self._start)
        elif not rule.ignores_ledger and any(each.rows for each in self._entries):
            raise WriteError(
                f"{source.name} was loaded into {table} without this cursor, so reading it from its start could "
                "double rows. Use mode merge with a key, or `again=True` to add them all."
            )
        if self._is_edited:
            self.notices.append(
                f"{source.name}: the rows up to {quote(self._saved['value'])} were read with other options or "
                'steps, and are not read again. To load them anew, use `mode="merge"`.'
            )

    def _find_earlier_name(self, ledger: Ledger) -> None:
        """A source that has the very row at which another stopped must not be read from its start."""
        source, latest = self.source, {(each.path, each.part): each for each in ledger.standing() if each.cursor}
        others = [(e, e.cursor) for e in latest.values() if e.cursor and "sample" in e.cursor and source.may_overlap(e)]
        starts, positions = dict[str, pa.Array](), strings([saved["value"] for _, saved in others])
        for batch in source.batches() if others else ():
            values = self._values(batch)
            is_there = to_numpy(pc.is_in(to_text(values), positions))
            hashes = zip(row_hashes(batch, is_there, list(source.types)), np.flatnonzero(is_there), strict=True)
            starts |= {hashed.hex(): values.slice(row, 1) for hashed, row in hashes}
        met = [(entry, saved) for entry, saved in others if saved["sample"] in starts]
        for entry, saved in sorted(met, key=lambda pair: pair[0].number)[-1:]:
            name, start = source_name(entry), starts[saved["sample"]]
            sides = (self.order.compared(self._values(batch), start) for batch in source.batches([self._column]))
            if not source.may_continue(entry) or saved["behind"] != sum((~(a | b)).sum() for a, b in sides):
                raise WriteError(
                    f"{source.name} has rows that {self._table} has from {name}, so reading it from its start would "
                    "double them. Give the source as before, or use mode merge with a key, or `again=True` to add all."
                )
            self._saved, self._start = saved, start
            self.notices[:] = [f"{source.name}: goes on from the position of {name}, whose rows it has."]

    def _hashes(self, batch: RawBatch, rows: Mask) -> list[bytes]:
        """Only of the columns that were hashed then, so that one more does not make old rows new."""
        return row_hashes(batch, rows, self._saved["columns"], as_spelled="shape" not in self._saved)

    def _survey(self, start: pa.Array) -> None:
        """Count the rows behind the position, and see whether those at it are the ones that were loaded."""
        source, saved, tied, samples = self.source, self._saved, Counter[bytes](), set[str]()
        needed = [name for name in source.types if name in (self._column, *saved["columns"]) or not self._is_sure]
        seen = past = 0
        for batch in source.batches(needed, (self._column, start)):
            is_past, is_tied = self.order.compared(self._values(batch), start)
            tied.update(self._hashes(batch, is_tied))
            samples.update(map(bytes.hex, row_hashes(batch, is_tied, list(source.types)) if not self._is_sure else ()))
            seen, past = seen + len(is_past), past + int(is_past.sum())
        total, loaded = source.queryable.count() if source.queryable else seen, rows_at(saved)
        if not (self._is_sure or (saved["sample"] in samples if "sample" in saved else tied & loaded)):
            raise WriteError(
                f"{source.name} may be the table that {self._table} has from {self.path}, or another like it. "
                "If it is the same, use that address. If it is another, load it once with `again=True`."
            )
        if total and not (past or tied):
            raise WriteError(
                f"{source.name} now ends before the cursor's position, {quote(saved['value'])}, so its new rows "
                'cannot be told from the old. Use `mode="merge"`, or `again=True` to add all that it has.'
            )
        self._behind = total - past - tied.total()
        late = 0 if saved.get("behind") is None else max(0, self._behind - saved["behind"])
        self._note_missed(late, self._match_ties(loaded, tied))

    def _match_ties(self, loaded: Counter[bytes], tied: Counter[bytes]) -> int:
        """Gives how many rows at the position may be new or may be changed ones. Those are not loaded."""
        saved, count = self._saved, self._saved.get("tied", loaded.total())
        is_altered, is_listed = saved.get("shape") != self.source.shape, count == loaded.total()
        is_keyed = self.source.key and saved["columns"] == list(self.source.key)
        if is_listed and (is_keyed or not (loaded - tied and tied - loaded)):
            self._loaded = loaded
            return 0
        self._loaded = None
        return max(0, tied.total() - count) if is_altered or not is_listed else (tied - loaded).total()

    def _note_missed(self, late: int, unsure: int) -> None:
        position = f"the cursor's position, {quote(self._saved['value'])}"
        said = [f"missed {plural(late, 'row')} that came late, behind {position}"] * bool(late)
        said += [f"passed over {plural(unsure, 'row')} at {position}, that may be new or changed"] * bool(unsure)
        if said:
            self.missed = f'{self.source.name}: the append {", and ".join(said)}. A run with `mode="merge"` finds them.'

    def _values(self, batch: RawBatch) -> pa.Array:
        values = self.order.values(batch)
        if len(nulls := np.flatnonzero(is_missing(values))):
            raise RowError(
                f"{self.source.name}, column {self._column!r}: a row has null here, so the cursor cannot tell whether "
                'it is new. Fill the column in, or choose one that is never null, or use `mode="merge"`.',
                self.source.name,
                int(batch.row_numbers()[nulls[0]]),
                self._column,
            )
        return values

    @override
    def _selected(self, input: Input) -> Callable[[], Iterator[Partition]]:
        if input.queryable and self._start is not None:
            return input.queryable.select(least=(self._column, self._start))
        return input.partitions

    @override
    def _begin_pass(self) -> None:
        self._tracker = Tracker(self.order, self.source.key or list(self.source.types))
        self._left, self._samples = Counter(self._loaded), dict[str, str]()
        self._seen_behind = 0

    @override
    def _wanted(self, batch: RawBatch) -> Mask:
        self._tracker.add(batch, values := self._values(batch))
        if (greatest := self._tracker.greatest) is not None and text_of(greatest) not in self._samples:
            is_last = self.order.compared(values, greatest)[1]
            (sample,) = row_hashes(batch, np.arange(len(values)) == is_last.argmax(), list(self.source.types))
            self._samples = {text_of(greatest): sample.hex()}
        if self._start is None:
            return np.ones(len(values), np.bool_)
        is_new, is_tied = self.order.compared(values, self._start)
        self._seen_behind += int((~is_new & ~is_tied).sum())
        if self._loaded is not None:
            for row, hashed in zip(np.flatnonzero(is_tied), self._hashes(batch, is_tied), strict=True):
                is_new[row] = not self._left[hashed]
                self._left[hashed] -= not is_new[row]
        return is_new

    @override
    def _reached(self) -> dict[str, Any] | None:
        """The sample is the hash of one whole row, by which the source is known again at another address."""
        position = self._tracker.position(self._behind - self._seen_behind)
        return position and position | {"sample": self._samples[position["value"]]}
