"""Finish every stage, and then publish them all, with the rejects file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from rowmill.pipeline.loading.selected import Share
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.loading.staging import abort
from rowmill.pipeline.settings import Settings
from rowmill.schema.errors import RowmillError, WriteError
from rowmill.stores.store import StoreStage
from rowmill.writers.atomic import signals
from rowmill.writers.writer import Stage

if TYPE_CHECKING:
    from rowmill.pipeline.loading.records import Recorded
    from rowmill.pipeline.rejects.file import RejectsChange


def commit(tables: Sequence[Staged], settings: Settings, block: ExitStack | None) -> None:
    """The tables come parents first. Within a `block`, their rows land only when that ends well."""
    if settings.dry_run:
        return
    recorded = {
        share: _recorded(each, share) for each in tables for share in each.selected.shares if share.output.store
    }
    with ExitStack() as ledger_only:
        stages = {each: _finished(each, recorded, ledger_only) for each in tables}
        changes = [change for each in tables if (change := _rejects_change(each, recorded))]
        for file in filter(None, (input.file for each in tables for input in each.selected.inputs)):
            file.verify_unchanged()
        # Once a parent's ledger has a file, the children in it are never read again. So they land first.
        _publish(
            [stages[each] for each in sorted(tables, key=lambda each: not each.table.parent)], changes, settings, block
        )

    def tidy(failure: object = None, *_: object) -> None:
        for share in (each for each in recorded if not failure and each.output.entries_with_rejects):
            from rowmill.pipeline.loading.stamps import tidy_rejects

            tidy_rejects(share.output, recorded[share].records, None if share.takes else settings.rejects)
        for each in tables:
            if each.table.lists and settings.rejects and not (each.staging or failure):
                from rowmill.pipeline.loading.stamps import tidy_children

                tidy_children(each.table.lists.descendant_ledgers, settings.rejects)

    tidy() if block is None else block.push(tidy)


def _recorded(staged: Staged, share: Share) -> Recorded:
    from rowmill.pipeline.loading.records import ledger_records

    return ledger_records(staged, share)


def _finished(staged: Staged, recorded: dict[Share, Recorded], stack: ExitStack) -> dict[Share, Stage]:
    """Do all that can fail, short of publishing. An output that gets no rows may still have news for its ledger."""
    stages = staged.staging.stages if staged.staging else {}
    stack.callback(abort, stages)
    entities = dict(staged.staging.entities) if staged.staging else {}
    for share in staged.selected.shares:
        store, records = share.output.store, recorded[share].records if share in recorded else []
        if share not in stages and store and store.stored and records:
            stages[share], entities[share] = store.stage(store.stored), store.stored
        if isinstance(stage := stages.get(share), StoreStage):
            stage.finish(entities[share], records)
        elif stage:
            stage.finish(entities[share])
    return stages


def _rejects_change(staged: Staged, recorded: dict[Share, Recorded]) -> RejectsChange | None:
    if not staged.table.settings.rejects:
        return None
    from rowmill.pipeline.loading.replay import replay_change
    from rowmill.pipeline.loading.stamps import rejects_change

    return replay_change(staged) if staged.table.spec.replays else rejects_change(staged, recorded)


def _publish(
    tables: Sequence[dict[Share, Stage]], changes: Sequence[RejectsChange], settings: Settings, block: ExitStack | None
) -> None:
    landed: list[str] = []
    destinations = [share.output.destination for stages in tables for share in stages]
    # A server may have committed although its answer was lost.
    is_remote = any("://" in destination.name for destination in destinations)
    try:
        with ExitStack() as stack:
            if changes and settings.rejects:
                from rowmill.pipeline.rejects.file import RejectsFile

                rejects = RejectsFile(settings.rejects)
                stack.enter_context(rejects.changing(changes, lambda: is_remote or bool(landed), block))
            if block is None and any(each.retractable and not each.holds_rows for each in destinations):
                signals.hold()
            for stages in tables:
                for share in list(stages):
                    stages[share].commit()
                    del stages[share]
                    landed.append(share.output.name)
    except RowmillError as error:
        if landed:
            raise WriteError(f"{error} These outputs had already landed: {', '.join(landed)}.") from error
        raise
