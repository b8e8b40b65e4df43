"""Sum up a finished run as a Receipt."""

from collections.abc import Sequence

import attrs

from rowmill.pipeline.loading.known import EmptyFile
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.planning.blame import lacking_columns
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.planning.source_text import without_conventions
from rowmill.pipeline.receipt import Failure, Receipt, warning_notice
from rowmill.schema.entity import Entity
from rowmill.schema.errors import plural
from rowmill.schema.inference.notices import Concern, Notice, worded


def receipt_of_run(staged: Sequence[Staged], seconds: float) -> Receipt:
    first = staged[0].table
    if first.spec.undo:
        receipt = _undone(staged)
    else:
        receipts = [attrs.evolve(_receipt_of(each), seconds=seconds, dry_run=first.settings.dry_run) for each in staged]
        names = [each.table.name for each in staged]
        is_lone = len(staged) == 1 and first.spec.name is None
        receipt = receipts[0] if is_lone else Receipt.of_tables(dict(zip(names, receipts, strict=True)))
    return attrs.evolve(receipt, seconds=seconds, dry_run=first.settings.dry_run)


def _undone(staged: Sequence[Staged]) -> Receipt:
    (share,) = staged[0].selected.shares
    assert share.output.store and share.output.store.stored
    children = (
        f"{each.table.outputs[0].name}: {plural(each.counts()['deleted'], 'child row')} too." for each in staged[:0:-1]
    )
    return Receipt(
        entity=share.output.store.stored,
        rows_deleted=staged[0].counts()["deleted"],
        undone=tuple(share.output.ledger.entry(record.number) for record in share.earlier_records),
        outputs=(share.output.name,),
        notices=(*staged[0].table.notices, *children),
        passes=0,
    )


def _receipt_of(staged: Staged) -> Receipt:
    table, selected, known, plan = staged.table, staged.selected, staged.known, staged.plan
    outputs = staged.attempt.outputs if plan else table.outputs
    empty = (each.file.name for each in known.left_out.values() if isinstance(each, EmptyFile))
    cursors = [cursor for share in selected.shares for cursor in share.cursors]
    said, missed = [n for each in cursors for n in each.notices], tuple(each.missed for each in cursors if each.missed)
    receipt = Receipt(
        entity=next((output.store.stored for output in outputs if output.store), None) or Entity(()),
        skipped=tuple(each.name for each in selected.skipped),
        table_name=table.default_name,
        outputs=tuple(output.name for output in outputs),
        notices=(
            *(f"{name}: passed over, as it is empty." for name in empty),
            *table.notices,
            *selected.notices,
            *said,
            *missed,
        ),
        missed=missed,
        passes=0,
    )
    if plan:
        counts, survey, staging = staged.counts(), staged.survey, staged.staging
        receipt = attrs.evolve(
            receipt,
            entity=_entity(staged, plan),
            rows_read=counts["read"],
            rows_written=counts["written"],
            rows_rejected=counts["rejected"],
            rows_filtered=counts["filtered"],
            rows_inserted=counts["inserted"],
            rows_updated=counts["updated"],
            rows_unchanged=counts["unchanged"],
            rows_deleted=counts["deleted"],
            skipped_lines=sum(each.skipped_lines for each in survey.examined.values()),
            parts={input.name: each.parts for input, each in survey.examined.items() if each.parts},
            inputs=tuple(
                name
                for name, _ in dict.fromkeys(
                    (e.name, (e.file and e.part) if e.file else e.number) for e in selected.inputs
                )
            ),
            rejects=table.settings.rejects,
            faults=staging.errors if staging else {},
            warnings=staging.warnings if staging else {},
            notices=tuple(dict.fromkeys(_notices(staged, plan, receipt.notices))),
            passes=known.passes,
            source_entity=survey.source_entity(plan),
            findings=plan.findings,
        )
    return receipt.with_bad_files([Failure.of(each.error) for each in known.bad_files])


def _entity(staged: Staged, plan: TypePlan) -> Entity:
    attempt = staged.attempt
    entity = plan.by_output[0] if attempt.outputs else without_conventions(plan.entity)
    if attempt.contract is not None or any(output.store for output in attempt.outputs):
        return entity
    # An inferred entity must take the files that it was inferred from.
    optional = {
        name for _, lacking in lacking_columns(staged.selected.inputs, attempt.lineage, plan) for name in lacking
    }
    return entity.with_fields(attrs.evolve(f, optional=True) if f.name in optional else f for f in entity)


def _notices(staged: Staged, plan: TypePlan, others: Sequence[str]) -> list[str]:
    lists, spool, survey = staged.table.lists, staged.staging and staged.staging.lists, staged.survey
    columns = spool.columns if spool else {}
    # A list goes to its own table, so how the parent would have kept it is beside the point.
    types = (each for each in plan.notices if each.column not in columns or each.concern is not Concern.LEFT_AS_TEXT)
    fitting = map(Notice, [*survey.differences(plan), *plan.fitting_notices])
    told = [*survey.notices(), *worded(types), *fitting, *others]
    notices = sorted(told, key=lambda each: getattr(each, "concern", None) is not Concern.GUESSED)
    if lists and spool and not lists.is_tentative:
        for name in (name for name in columns if not spool.has_items(name)):
            if (child := lists.table_for(name)) not in lists.children:
                notices.append(Notice(f"column {name!r} has only empty lists, so there is no table {child!r} yet."))
    if staged.table.spec.replays:
        from rowmill.pipeline.loading.replay import replay_notices

        notices += replay_notices(staged)
    warnings = staged.staging.warnings.items() if staged.staging else ()
    return [*notices, *(Notice(warning_notice(column, first)) for (column, _), first in warnings)]
