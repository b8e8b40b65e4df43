"""An undo is a load with no rows, which deletes those of some entries and takes these out of the ledger."""

import os

from rowmill.pipeline.loading.selected import Selected, Share, Taken, input_without_rows
from rowmill.pipeline.loading.table import Table
from rowmill.readers.files.systems import is_web
from rowmill.readers.files.urls import url_identity
from rowmill.schema.advice import option
from rowmill.schema.errors import OptionError, WriteError, listing
from rowmill.schema.passwords import masked
from rowmill.stores.admission.likeness import relative_paths, without_doubtful_query
from rowmill.stores.ledger import UNDONE, Entry, Ledger, Selection
from rowmill.stores.store import LOAD_ID, Store


def select_undone(table: Table) -> Selected:
    (output,), undo = table.outputs, table.spec.undo
    assert undo and output.store and output.stored is not None
    ledger, path = output.ledger, getattr(output.writer, "path", None)
    entries = _of_file(ledger, undo.file, path) if undo.file else _of_load(ledger, undo.number)
    _refuse_obstacles(entries, ledger, output.store)
    taken = Taken(None, Selection(replaces=[entry for entry in entries if entry.rows]))
    share = Share(output, {0: taken}, earlier_records=[entry.about(UNDONE, *table.load) for entry in entries])
    return Selected([input_without_rows(output.name, output.stored)], [share])


def _of_load(ledger: Ledger, number: int | None) -> list[Entry]:
    if number is None:
        return ledger.last_load()
    if number not in ledger.entries:
        raise OptionError(f"the ledger has no entry {number}. `history` lists those that it has.")
    return [ledger.entries[number]]


def _of_file(ledger: Ledger, file: str, store: object) -> list[Entry]:
    """By its path or, if that is not in the ledger, by the end of one."""
    path = url_identity(file) if is_web(file) else os.path.realpath(file)
    seen = [each for each in ledger.sightings if ledger.family(each.number)]
    relative = relative_paths(store)(path) or None
    found = [each for each in seen if each.path in (path, file) or each.relative == relative]
    found = found or [each for each in seen if each.path.startswith(path + "/") and os.path.isfile(path)]  # noqa: PTH113
    found = found or [each for each in seen if each.path == without_doubtful_query(path)]
    if not found:
        found = [each for each in seen if each.path.endswith(os.sep + file)]
        if len(paths := dict.fromkeys(each.path for each in found)) > 1:
            raise OptionError(f"{file} may be any of {listing(paths)}. Give more of its path.")
    if not found:
        raise OptionError(f"the ledger has no file {masked(file)}. `history` lists those that it has.")
    return list({entry.number: entry for each in found for entry in ledger.family(each.number)}.values())


def _refuse_obstacles(entries: list[Entry], ledger: Ledger, store: Store) -> None:
    if not entries:
        raise WriteError(f"the ledger of {store.name} has no load to undo.")
    numbers = {entry.number for entry in entries}
    for entry in entries:
        # A cursor that has moved on would never come back for the rows.
        related = [each for each in ledger.at(entry) if each.cursor] if entry.cursor else ledger.family(entry.number)
        later = [each.number for each in related if each.number > entry.number]
        whole = option(file=ledger.entries[ledger.origin(entry.number)].path)
        if entry.why_rows_stay:
            reason = entry.why_rows_stay + ("" if entry.tracked else ". `track=True` makes later loads undoable")
        elif entry.is_replay and entry.origin not in numbers:
            reason = f"{entry.obstacle}. To take out their whole file and load it afresh, use {whole}"
        elif entry.rows and LOAD_ID not in (store.stored or ()):
            reason = f"the column {LOAD_ID} has been dropped"
        elif not numbers.issuperset(later):
            reason = f"entry {later[-1]} goes on from it. Undo that first, or all of them with {whole}"
        else:
            continue
        raise WriteError(f"entry {entry.number} of {store.name}, {entry.path}, cannot be undone: {reason}.")
