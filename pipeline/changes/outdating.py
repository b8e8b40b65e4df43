"""A reject leaves its file when its row would have left the table. This finds those that a load does that to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.changes.edit import Displacing, Edit
from rowmill.pipeline.rejects.fates import Fates, line_of
from rowmill.pipeline.rejects.rows import Values
from rowmill.schema import arrays
from rowmill.schema.key_index import KeyIndex
from rowmill.stores.ledger import OUTDATED, Entry, Ledger, Selection


class Waiting(NamedTuple):
    """A reject that has been neither replayed nor outdated."""

    age: int
    """The number of its entry."""
    mark: str
    values: Values
    lacking: frozenset[str] = frozenset()
    """The table's columns that its input did not have."""


@attrs.define
class Outdating:
    """What one load does to its table's rejects."""

    records: list[Entry] = attrs.Factory(list)
    """For the ledger."""
    dropped: set[tuple[int, str]] = attrs.Factory(set)
    """The entry and mark of each of the load's own rejects that is not to be written."""
    counts: Counter[int] = attrs.Factory(Counter)
    """By entry, how many rejects its rows took the place of."""
    spared: set[int] = attrs.Factory(set)
    """The files whose rejects outlast a replaced slice, as they are still among the inputs. By their first entry."""


def outdating(
    fates: Fates,
    edit: Edit | None,
    load: tuple[str, str],
    selections: Mapping[int, Selection],
    ages: Mapping[int, int],
    rejected: Mapping[int, Mapping[str, Values]],
) -> Outdating:
    """The last three are by input: what the ledger said of it, the age of its rows, and its own rejects by mark."""
    ledger, found = fates.ledger, Outdating()
    earlier = {entry.number: entry for entry in fates.with_rejects()}
    displacing = edit.displacing if edit and (earlier or any(rejected.values())) else None
    marks: defaultdict[int, list[str]] = defaultdict(list)
    for input, selection in selections.items():
        origin = ledger.origin_of(selection)
        own = [entry for entry in ledger.family(origin) if entry.number in earlier] if origin else []
        if edit and displacing and displacing.slices and _keeps_its_lines(selection, own, ledger):
            found.spared |= {origin} if own else set()
            if input in ages:
                reading = _ReadAgain(fates, edit, displacing, own, selection.known_lines or 2**63)
                found.dropped |= {(ages[input], mark) for mark in reading.repeated(rejected.get(input, {}))}
                for each in reading.mended(rejected.get(input, {})):
                    marks[each.age].append(each.mark)
        elif input in ages:
            found.records += _read_anew(selection, own, load)
    if edit and displacing:
        waiting = [
            *_still_waiting(fates, earlier.values(), found),
            *_newly_rejected(edit, ages, rejected, ledger.next_number),
        ]
        for each, by in _displaced(waiting, edit, displacing, ages, ledger.next_number):
            found.counts[by] += 1
            if each.age in earlier:
                marks[each.age].append(each.mark)
            else:
                found.dropped.add((each.age, each.mark))
    found.records += [earlier[number].about(OUTDATED, *load, marks=" ".join(own)) for number, own in marks.items()]
    return found


def _keeps_its_lines(selection: Selection, own: Sequence[Entry], ledger: Ledger) -> bool:
    """Whether a file still has the lines that it was loaded with, and the ledger lists their rejects."""
    is_same = selection.known_lines or (selection.held and ledger.is_latest(selection.held))
    return bool(is_same) and all(entry.reject_values for entry in own)


def _read_anew(selection: Selection, own: Sequence[Entry], load: tuple[str, str]) -> list[Entry]:
    """Records that the lines which are read again have lost their old rejects."""
    again = [entry for entry in own if not selection.repeats or entry.digest == selection.repeats.digest]
    after = 0 if selection.repeats else selection.after_line
    # A file that merely grew keeps its rejects, unless its last record is read again.
    return [entry.about(OUTDATED, *load, after_line=after) for entry in again if not after or entry.unfinished]


def _still_waiting(fates: Fates, earlier: Iterable[Entry], found: Outdating) -> Iterator[Waiting]:
    for entry in earlier:
        if fates.ledger.origin(entry.number) not in found.spared and not _is_read_again(entry, found.records):
            lacking = frozenset(entry.lacking or ())
            yield from (Waiting(entry.number, *row, lacking) for row in fates.waiting(entry).items())


def _newly_rejected(
    edit: Edit, ages: Mapping[int, int], rejected: Mapping[int, Mapping[str, Values]], first_new: int
) -> Iterator[Waiting]:
    for input, rows in rejected.items():
        if rows and ages[input] >= first_new:
            yield from (Waiting(ages[input], *row, edit.lacking_of(input)) for row in rows.items())


def _is_read_again(entry: Entry, records: Sequence[Entry]) -> bool:
    return any(record.number == entry.number and not record.after_line for record in records)


def _displaced(
    waiting: Sequence[Waiting], edit: Edit, displacing: Displacing, ages: Mapping[int, int], first_new: int
) -> Iterator[tuple[Waiting, int]]:
    """The rejects that later rows win over, each with the input of such a row."""
    by, latest = displacing.by, displacing.latest
    waiting = [each for each in waiting if all(name in each.values for name in (*by, *latest))]
    table, is_readable = edit.typed([each.values for each in waiting], [*by, *latest])
    index = KeyIndex(table.select(by).columns, [edit.entity[name] for name in by])
    rivals = defaultdict[int, list[tuple[int, int, Any, frozenset[str]]]](list)
    sides = (displacing.rows, edit.lacking_of), (displacing.outright, lambda _: frozenset[str]())
    for input, rows, lacking_of in ((*each, lacks) for tables, lacks in sides if waiting for each in tables()):
        keys = index.find(rows.select(by).columns)
        age, lacking = (first_new, frozenset[str]()) if input is None else (ages[input], lacking_of(input))
        for key, order in zip(keys[keys >= 0].tolist(), _orders(arrays.take(rows, keys >= 0), latest), strict=True):
            rivals[key].append((next(iter(ages), 0) if input is None else input, age, order, lacking))
    for each, key, order, counts in zip(waiting, index.firsts, _orders(table, latest), is_readable, strict=True):
        # A row that lacks some of the reject's columns would have left those as they were.
        later = (rival for rival in rivals.get(key, ()) if rival[1] > each.age and rival[3] <= each.lacking)
        winners = (input for input, _, theirs, _ in later if theirs >= order)
        if counts and (winner := next(winners, None)) is not None:
            yield each, winner


def _orders(rows: pa.Table, latest: Sequence[str]) -> list[tuple[Any, ...]]:
    """What `latest_by` compares. Null is the least."""
    if not latest:
        return [()] * rows.num_rows
    column = rows[latest[0]]
    values = column.cast(pa.int64()) if getattr(column.type, "unit", "") == "ns" else column
    return [() if value is None or value != value else (value,) for value in values.to_pylist()]


class _ReadAgain:
    """Under `replace_by`, a file is read again for its rows in the replaced slices, and meets its old faults."""

    def __init__(self, fates: Fates, edit: Edit, slices: Displacing, own: Sequence[Entry], known_lines: int) -> None:
        self._edit, self._slices, self._known_lines = edit, slices, known_lines
        self._waiting = {row[0]: Waiting(entry.number, *row) for entry in own for row in fates.waiting(entry).items()}
        self._landed = {mark: values for entry in own for mark, values in fates.landed(entry)}

    def repeated(self, rejected: Mapping[str, Values]) -> list[str]:
        """The marks of those that wait in the file already, or whose row is not among those that go."""
        old = {
            mark: self._landed.get(mark, row) for mark, row in rejected.items() if line_of(mark) <= self._known_lines
        }
        is_in = self._in_slices(list(old.values()))
        return [mark for mark, goes in zip(old, is_in, strict=True) if mark in self._waiting or not goes]

    def mended(self, rejected: Mapping[str, Values]) -> list[Waiting]:
        """Those that wait and are now loaded, or were still being written."""
        sound = [each for mark, each in self._waiting.items() if mark not in rejected]
        is_in = self._in_slices([each.values for each in sound])
        unfinished = [each for mark, each in self._waiting.items() if line_of(mark) > self._known_lines]
        return [*unfinished, *(each for each, goes in zip(sound, is_in, strict=True) if goes)]

    def _in_slices(self, rows: Sequence[Values]) -> list[bool]:
        """A row whose slice cannot be read may be in any."""
        by, replaced = self._slices.by, self._slices.slices
        assert replaced
        known = [row for row in rows if all(name in row for name in by)]
        is_in = iter(replaced.find(self._edit.typed(known, by)[0].columns) >= 0)
        return [next(is_in) if all(name in row for name in by) else True for row in rows]
