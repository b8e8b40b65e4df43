"""Keep a mended row from undoing a later load. Until it was mended, its key or slice may have been unreadable."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.pipeline.changes.edit import Edit
from rowmill.pipeline.changes.outdating import typed
from rowmill.pipeline.changes.slices import in_slices
from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.rejects.fates import Fates
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask
from rowmill.schema.keys import row_keys
from rowmill.stores.ledger import Entry
from rowmill.stores.store import LOAD_ID

OUT_OF_DATE = "is out of date: a later load has taken the place of its row"
_UNSURE = "may be older than what a later load stored. If it is right, replay with `again=True`"
Judged = tuple[Mask, Mask]
"""The rows that are out of date, and those that may be."""


def refuse_stale(edit: Edit, fates: Fates, sources: Mapping[int, Entry]) -> None:
    """Raises RowsAtFault. `sources` has, by input, the entry that rejected its rows."""
    found: dict[str, list[arrays.Numbers]] = {OUT_OF_DATE: [], _UNSURE: []}
    for batch in edit.batches:
        source, rows = sources[batch.input], edit.spooled(batch)
        later = [each for each in fates.ledger.entries.values() if fates.age(each) > source.number]
        for is_stale, is_unsure in (
            *_by_slice(rows.table, source, later, fates),
            *_by_key(rows.table, source, later, fates, edit),
            *_by_parent(rows.table, source, later),
        ):
            # Of the rows that a step has made of one, some may still be wanted.
            is_partly = is_stale & np.isin(rows.places, rows.places[~is_stale])
            found[OUT_OF_DATE].append(rows.places[is_stale & ~is_partly])
            found[_UNSURE].append(rows.places[is_unsure | is_partly])
    for reason, places in found.items():
        if any(map(len, places)):
            raise RowsAtFault(np.unique(np.concatenate(places)), edit.entity.key or edit.entity.names[:1], reason, "")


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
    if not merges or not (rule := edit.displacing()) or rule.are_slices:
        return
    # Under `latest_by` the merge itself compares the rows, and only a tie goes by their age.
    names = list(dict.fromkeys([*rule.by, *rule.latest]))
    known = [values for values in fates.waiting(source).values() if all(name in values for name in names)]
    keys = row_keys(rows.select(names))
    # Each later merge has looked out for the keys that could be read, unless it had only some of their columns.
    partial = {each.number for each in merges if not each.covers(source)}
    is_unseen = ~arrays.to_numpy(pc.is_in(keys, row_keys(typed([] if partial else known, names, edit)[0])))
    sought = arrays.take(rows.select(rule.by), is_unseen).group_by(rule.by).aggregate([])
    writers: dict[Any, int | None] = {}
    for stored in edit.lookup([*names, LOAD_ID], rule.by, [sought]) if sought.num_rows else ():
        numbers = stored[LOAD_ID].to_pylist() if LOAD_ID in stored.column_names else [None] * stored.num_rows
        writers.update(zip(row_keys(edit.as_loaded(stored, names)).to_pylist(), numbers, strict=True))
    newer, is_untracked = {each.number for each in merges}, not all(each.tracked for each in merges)
    found = [writers.get(key, 0) for key in keys.to_pylist()]
    yield (
        is_unseen & np.array([number in newer - partial for number in found], np.bool_),
        is_unseen & np.array([number in partial or (number is None and is_untracked) for number in found], np.bool_),
    )


def _by_parent(rows: pa.Table, source: Entry, later: list[Entry]) -> Iterator[Judged]:
    """A child's reject that the ledger does not list may be of any parent whose children have been replaced."""
    is_child = source.nested and any(name.endswith("_position") for name in rows.column_names)
    if is_child and not source.reject_values and any(each.deleted for each in later):
        yield np.zeros(rows.num_rows, np.bool_), np.ones(rows.num_rows, np.bool_)
