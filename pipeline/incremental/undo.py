"""Take a load's rows out of a tracked table, and its entries out of the ledger, in one commit."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

import attrs

from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.execution.stamps import tidy_rejects
from rowmill.pipeline.incremental.edit import Edit
from rowmill.pipeline.incremental.intake import new_load, relative_paths
from rowmill.pipeline.incremental.replacement import Replacement
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.rejects.fates import Fates
from rowmill.pipeline.rejects.outdating import outdating
from rowmill.pipeline.tables.relations import refuse_stranding
from rowmill.pipeline.tables.undo import children_edits
from rowmill.readers.files.systems import is_web
from rowmill.readers.files.urls import url_identity
from rowmill.schema.advice import option
from rowmill.schema.errors import OptionError, WriteError, listing, plural
from rowmill.schema.passwords import masked
from rowmill.stores.admission.likeness import without_doubtful_query
from rowmill.stores.ledger import UNDONE, Entry, Ledger
from rowmill.stores.store import LOAD_ID, Store, StoreWriter
from rowmill.writers.atomic import signals
from rowmill.writers.writer import Job


@signals.delivering()
def undo_in(writer: StoreWriter, number: int | None, file: str | None, dry_run: bool) -> Receipt:
    if number is not None and file is not None:
        raise OptionError("choose one of `load` and `file`.")
    started, job = time.perf_counter(), Job(table_name="", dry_run=dry_run)
    writer = attrs.evolve(writer.located(), mode="append", replace_changed=True, again=True)
    with job.resources, writer.open(job) as store, ExitStack() as stack:
        assert isinstance(store, Store) and store.stored is not None
        ledger = Ledger(store.ledger)
        entries = _of_file(ledger, file, getattr(writer, "path", None)) if file else _of_load(ledger, number)
        _refuse_obstacles(entries, ledger, store)
        edit = Replacement(store, store.stored, job.memory, {entry.number: 0 for entry in entries if entry.rows})
        stack.enter_context(closing(edit)).resolve()
        children = children_edits(writer, edit, job, stack)
        refuse_stranding(store, edit, job.memory, [each.store.table_name for _, each in children])
        if not dry_run:
            load, own = new_load(), Output(writer, store)
            own.records = [entry.about(UNDONE, *load) for entry in entries]
            for output, each in children:
                output.records = outdating(Fates(output.ledger), each, load).records
            changes = [*(pair for pair in children if pair[1].counts["deleted"] or pair[0].records), (own, edit)]
            _commit([(each, output.records) for output, each in changes])
            for output, _ in changes:
                tidy_rejects(output, None)
    return Receipt(
        entity=store.stored,
        rows_deleted=edit.counts["deleted"],
        undone=tuple(entries),
        outputs=(store.name,),
        notices=(
            *job.notices,
            *(f"{each.store.name}: {plural(each.counts['deleted'], 'child row')} too." for _, each in children),
        ),
        passes=0,
        dry_run=dry_run,
        seconds=time.perf_counter() - started,
    )


def _commit(edits: Sequence[tuple[Edit, list[Entry]]]) -> None:
    with ExitStack() as failure:
        stages = []
        for edit, _ in edits:
            stages.append(stage := edit.store.stage(edit.entity))
            failure.callback(stage.abort)
            for keys in edit.removals():
                stage.remove(keys)
        for stage, (edit, entries) in zip(stages, edits, strict=True):
            stage.finish(edit.entity, entries)
        signals.hold()
        for stage in stages:
            stage.commit()
        failure.pop_all()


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
