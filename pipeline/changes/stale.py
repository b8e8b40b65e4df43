"""Keep a mended row from undoing a later load. Until it was mended, its key or slice may have been unreadable."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from rowmill.pipeline.changes.edit import Edit
from rowmill.pipeline.changes.slices import in_slices
from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.rejects.fates import Fates
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask
from rowmill.schema.key_index import KeyIndex, distinct
from rowmill.stores.ledger import Entry
from rowmill.stores.store import LOAD_ID, POSITION

STALE, _UNSURE = "stale", "unsure"
_REASONS = {
    STALE: "is out of date: a later load has taken the place of its row",
    _UNSURE: "may be older than what a later load stored. If it is right, replay with `again=True`",
}
Judged = tuple[Mask, Mask]
"""The rows that are out of date, and those that may be."""


def refuse_stale(edit: Edit, fates: Fates, sources: Mapping[int, Entry]) -> None:
    """Raises RowsAtFault. `sources` has, by input, the entry that rejected its rows."""
    found: dict[str, list[arrays.Numbers]] = {STALE: [], _UNSURE: []}
    for batch, rows in edit.spooled():
        source = sources[batch.input]
        later = [each for each in fates.ledger.entries.values() if fates.age(each) > source.number]
        for is_stale, is_unsure in (
            *_by_slice(rows.table, source, later, fates),
            *_by_key(rows.table, source, later, fates, edit),
            *_by_parent(rows.table, source, later),
        ):
            # Of the rows that a step has made of one, some may still be wanted.
            is_partly = is_stale & np.isin(rows.places, rows.places[~is_stale])
            found[STALE].append(rows.places[is_stale & ~is_partly])
            found[_UNSURE].append(rows.places[is_unsure | is_partly])
    for rule, places in found.items():
        if any(map(len, places)):
            columns = edit.entity.key or edit.entity.names[:1]
            raise RowsAtFault(np.concatenate(places), columns, _REASONS[rule], "", rule)


def _by_slice(rows: pa.Table, source: Entry, later: list[Entry], fates: Fates) -> Iterator[Judged]:
    """A file that was among a load's inputs kept its rows in the replaced slices."""
    ledger, origin = fates.ledger, fates.ledger.origin(source.number)
    sliced = [each for each in later if each.slices and not each.is_replay and each.load != source.load]
    seen = (each for each in ledger.sightings if sliced and ledger.origin(each.number) == origin)
    sparing = {each.load for each in seen if each.size >= source.size and not each.is_replay}
    for entry in sliced:
        was_read_again = any(e.digest == entry.digest and e.number < entry.number for e in ledger.family(entry.number))
        if entry.load not in sparing and not was_read_again:
            is_in, none = in_slices(rows, entry.slices), np.zeros(rows.num_rows, np.bool_)
            yield (none, ~none) if is_in is None else (is_in, none)


def _by_key(rows: pa.Table, source: Entry, later: list[Entry], fates: Fates, edit: Edit) -> Iterator[Judged]:
    merges = [each for each in later if each.merged and each.rows]
    if not merges or not (rule := edit.displacing) or rule.slices:
        return
    # Under `latest_by` the merge itself compares the rows, and only a tie goes by their age.
    names = list(dict.fromkeys([*rule.by, *rule.latest]))
    known = [values for values in fates.waiting(source).values() if all(name in values for name in names)]
    keys, fields = rows.select(names).columns, [edit.entity[name] for name in names]
    # Each later merge has looked out for the keys that could be read, unless it had only some of their columns.
    partial = {each.number for each in merges if not each.covers(source)}
    is_unseen = KeyIndex(edit.typed([] if partial else known, names)[0].columns, fields).find(keys) < 0
    # The entry that wrote each row's stored one: 0 if there is no such row, and -1 if that is not recorded.
    index, writers = KeyIndex(keys, fields), np.zeros(rows.num_rows, np.int64)
    sought = distinct(arrays.take(rows.select(rule.by), is_unseen))
    for stored in edit.lookup([*names, LOAD_ID], rule.by, [sought]) if sought.num_rows else ():
        found = index.find(stored.select(names).columns)
        writers[found[found >= 0]] = [each or -1 for each in arrays.take(stored[LOAD_ID], found >= 0).to_pylist()]
    newer, doubtful = {each.number for each in merges} - partial, {*partial, *(-1 for e in merges if not e.tracked)}
    if any("delete_when" in each.options for each in merges):
        doubtful.add(0)  # A marker may have deleted the key.
    yield is_unseen & np.isin(writers[index.firsts], [*newer]), is_unseen & np.isin(writers[index.firsts], [*doubtful])


def _by_parent(rows: pa.Table, source: Entry, later: list[Entry]) -> Iterator[Judged]:
    """A child's reject that the ledger does not list may be of any parent whose children have been replaced."""
    is_child = source.nested and any(name.endswith(POSITION) for name in rows.column_names)
    if is_child and not source.reject_values and any(each.deleted for each in later):
        yield np.zeros(rows.num_rows, np.bool_), np.ones(rows.num_rows, np.bool_)
