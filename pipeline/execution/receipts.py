"""Sum up a finished run as a Receipt."""

from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse

import attrs

from rowmill.pipeline.execution.screening import columns_lacking
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.planning.source_text import without_conventions
from rowmill.pipeline.receipt import Receipt, warning_notice
from rowmill.schema.entity import Entity


def receipt_of_run(given: Sequence[TableLoad], loaded: Sequence[TableLoad], seconds: float, dry_run: bool) -> Receipt:
    """`loaded` has the `given` tables in the order of their loading, with their children."""
    receipts = [attrs.evolve(_receipt_of(table), seconds=seconds, dry_run=dry_run) for table in loaded]
    if len(loaded) == 1 and loaded[0].called is None:
        return receipts[0]
    names = [table.called or table.stored_name for table in loaded]
    shared = [notice for table in given for notice in table.shared_notices]
    whole = Receipt.of_tables(dict(zip(names, receipts, strict=True)), shared)
    return attrs.evolve(whole, seconds=seconds, dry_run=dry_run)


def _receipt_of(table: TableLoad) -> Receipt:
    receipt, follower = _figures(table).with_bad_files(table.left_out.bad_files), table.ties.follower
    return attrs.evolve(receipt, notices=tuple(filterfalse(follower.is_moot, receipt.notices))) if follower else receipt


def _figures(table: TableLoad) -> Receipt:
    names = tuple(output.destination.name for output in table.outputs)
    skipped = tuple(each.name for each in table.skipped)
    if not table.inputs:
        entity = next((output.store.stored for output in table.outputs if output.store), None) or Entity(())
        notices = tuple(table.notices)
        return Receipt(entity=entity, skipped=skipped, table_name=table.name, outputs=names, notices=notices, passes=0)
    plan, survey = table.plan, table.survey
    counts = Counter(read=survey.rows(), written=survey.rows()) if table.types_only else table.attempt.counts
    if table.outputs:
        counted = next((o for o in table.outputs if o.store), table.outputs[0])
        counts = table.attempt.counts_of(counted)
        counts = counts + Counter(deleted=counted.store.replaced_rows if counted.store else 0)
    warnings = {} if table.types_only else table.attempt.warnings
    table.notices += [warning_notice(column, summary) for (column, _), summary in warnings.items()]
    entity = plan.by_output[0] if table.outputs else without_conventions(plan.entity)
    if table.entity is None and not any(output.store for output in table.outputs):
        # An inferred entity must take the files that it was inferred from.
        optional = {name for _, lacking in columns_lacking(table.inputs, table.lineage, plan) for name in lacking}
        entity = entity.with_fields(attrs.evolve(f, optional=True) if f.name in optional else f for f in entity)
    return Receipt(
        entity=entity,
        rows_read=counts["read"],
        rows_written=counts["written"],
        rows_rejected=counts["rejected"],
        rows_filtered=counts["filtered"],
        rows_inserted=counts["inserted"],
        rows_updated=counts["updated"],
        rows_deleted=counts["deleted"],
        skipped_lines=survey.skipped_lines,
        parts=survey.parts,
        inputs=tuple(name for name, _ in dict.fromkeys((each.name, each.file or each.number) for each in table.inputs)),
        skipped=skipped,
        table_name=table.name,
        outputs=names,
        rejects=table.settings.rejects,
        faults={} if table.types_only else table.attempt.errors,
        warnings=warnings,
        notices=tuple(
            dict.fromkeys([*table.earlier.hidden_in(survey.notices(plan)), *plan.fitting_notices, *table.notices])
        ),
        passes=table.passes.count,
        source_entity=survey.source_entity(plan),
        findings=plan.findings,
    )
