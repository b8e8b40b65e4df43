"""The way of the data. This is the only place that goes back: it throws an attempt away, and knows more."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import attrs
import pyarrow as pa

from rowmill.pipeline.loading.commit import commit
from rowmill.pipeline.loading.known import BadFile, EmptyFile, Finding, Known, ListColumns, UnconfirmedGuess
from rowmill.pipeline.loading.log import log_commit, log_retry
from rowmill.pipeline.loading.lone_items import lone_items, with_xml_lists
from rowmill.pipeline.loading.opening import Run, open_run
from rowmill.pipeline.loading.outputs import MissingKey
from rowmill.pipeline.loading.passes import convert, examine
from rowmill.pipeline.loading.receipts import receipt_of_run
from rowmill.pipeline.loading.relations import References
from rowmill.pipeline.loading.review import review
from rowmill.pipeline.loading.settling import settle_types
from rowmill.pipeline.loading.sources import refuse_unfit_options
from rowmill.pipeline.loading.spec import TableSpec
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.loading.survey import Survey
from rowmill.pipeline.loading.table import Table, TableAttempt
from rowmill.pipeline.loading.vetting import changed_files, files_without_rows, refuse_partial_slices, swaying_rows
from rowmill.pipeline.planning.lineage import Source
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.settings import Settings
from rowmill.readers.reader import Reader
from rowmill.schema.advice import option
from rowmill.schema.errors import ConstraintError, RowError, RowmillError, WriteError
from rowmill.writers.atomic import signals
from rowmill.writers.table import TableWriter

if TYPE_CHECKING:
    from rowmill.pipeline.loading.children import Child


def load(specs: Sequence[TableSpec], settings: Settings, block: ExitStack | None = None) -> Receipt:
    """Load the tables and commit them together. `block` unwinds when an enclosing transaction has ended."""
    return run(specs, settings, block)[0]


@signals.delivering()
def run(specs: Sequence[TableSpec], settings: Settings, block: ExitStack | None = None) -> tuple[Receipt, list[Staged]]:
    started = time.perf_counter()
    with _advising(settings), open_run(specs, settings, _read) as opened:
        known: Mapping[Table, Known] = opened.first_known
        # What has been printed cannot be taken back, so the bad files and rows are found on a dry run.
        outputs = (output for table in known for output in table.outputs)
        is_lenient = bool(settings.skip_bad_files or settings.rejects)
        rehearses = is_lenient and not all(output.destination.retractable for output in outputs)
        while True:
            with ExitStack() as stack:  # Leaving it uncommitted rolls back every table.
                staged, known = _attempt(opened, known, stack, is_dry=settings.dry_run or rehearses)
                if staged is not None and not rehearses:
                    staged = list(map(_with_tried_advice, staged))  # The commit may replace an input.
                    commit(staged, settings, block)
                    log_commit(staged, seconds := time.perf_counter() - started, block)
                    return receipt_of_run(staged, seconds), staged
            rehearses = rehearses and staged is None


def _attempt(
    run: Run, before: Mapping[Table, Known], stack: ExitStack, is_dry: bool
) -> tuple[list[Staged] | None, dict[Table, Known]]:
    """Every table, staged and checked, or else None. Either way, all that is now known.

    Once one table has failed, the others still go as far as they can, so that n tables do not take n attempts.
    """
    known, staged, failed = dict(before), list[Staged](), set[Table]()
    references, started = References(run.relations, run.settings.holding_memory), time.perf_counter()
    for root in run.relations.ordered:
        waiting: list[Child | None] = [None]  # None is the root. Its children follow once it is staged.
        while waiting and root not in failed:
            child = waiting.pop()
            table = run.table_of(child) if child else root
            own = known.get(table, Known())
            attempt = TableAttempt(
                table=table,
                known=own,
                selected=with_xml_lists(child.select(table) if child else run.select[table](own), own),
                engine=run.engine,
                stack=stack,
                is_dry=is_dry or bool(failed),
                references=[] if child else references.checks_of(table),
                related=child.with_key if child else partial(run.relations.carried_over, table),
                xml_lists=known[root].lists.xml,
                child_key=child.key if child else (),
            )
            has_parents = failed.isdisjoint(run.relations.parents_of(root))
            with _naming(attempt):
                known[table], outcome = _attempt_table(attempt, has_parents)
                if isinstance(outcome, Staged):
                    staged.append(outcome)
                    waiting += reversed(_children_of(outcome))
                else:
                    known = _reviewed(known, table, outcome)
                    log_retry(table.name, outcome, time.perf_counter() - started)
                    failed.add(root)
    if failed:
        return None, known
    _check_together(staged, references)
    return staged, known


def _attempt_table(attempt: TableAttempt, has_parents: bool) -> tuple[Known, Staged | Sequence[Finding]]:
    """One table, up to its first findings. Without the keys of its parents, it can only be examined."""
    known, spec, selected = attempt.known, attempt.table.spec, attempt.selected
    if selected.refused or not selected.inputs:
        return known, selected.refused or Staged(attempt, known)

    known, findings, guess = examine(attempt, may_stage=has_parents and not spec.types_only)
    survey = Survey.of(attempt.lineage, attempt.inputs, known.examined)
    if findings := findings or changed_files(selected) or lone_items(attempt, survey):
        return known, findings

    plan = settle_types(attempt, survey)
    if not isinstance(plan, TypePlan):
        return known, plan
    if not has_parents:
        return known, []  # The findings of the table that it refers to call for another attempt.
    if spec.types_only:
        return known, Staged(attempt, known, plan)

    if guess is None:
        known, staging, findings = convert(attempt, known, plan)
    elif confirmed := guess.confirmed_by(plan):
        staging = confirmed
    else:
        return known, [UnconfirmedGuess()]

    findings = findings or changed_files(selected) or swaying_rows(staging, survey, plan) or staging.resolve()
    findings = findings or files_without_rows(staging)
    return known, findings or Staged(attempt, known, plan, staging)


def _with_tried_advice(staged: Staged) -> Staged:
    if not (staged.plan and any(notice.advice.options for notice in staged.plan.notices)):
        return staged
    from rowmill.pipeline.loading.trial import with_tried_advice

    return attrs.evolve(staged, plan=with_tried_advice(staged.plan, staged.survey))


def _children_of(parent: Staged) -> list[Child]:
    if not parent.table.lists:
        return []
    from rowmill.pipeline.loading.children import children_of

    return children_of(parent)


def _reviewed(known: Mapping[Table, Known], table: Table, findings: Sequence[Finding]) -> dict[Table, Known]:
    """A finding changes a table's rows, and so voids all that is known of the children that come from them.

    One about a file goes to the root, and voids what is known of every child, and the bad rows of every root.
    """
    root = table.root
    of_files = [f for f in findings if isinstance(f, BadFile | EmptyFile) or (isinstance(f, ListColumns) and f.xml)]
    if not of_files:
        kept = {each: own for each, own in known.items() if not each.descends_from(table)}
        return kept | {table: review(known[table], findings, table.tolerance)}
    # A file is its root's, whichever child found out about it. Without it, other tables may have other orphans.
    roots = {each: own.without_bad_rows() for each, own in known.items() if not each.parent}
    return roots | {root: review(known[root], findings if table is root else of_files, root.tolerance)}


def _check_together(staged: Sequence[Staged], references: References) -> None:
    roots = [each for each in staged if not each.table.parent]
    readers = [input.reader for each in roots for input in each.selected.inputs]
    recipes = (entry.recipe for each in roots for out in each.table.outputs for entry in out.ledger.entries.values())
    refuse_unfit_options([bad for each in roots for bad in each.known.bad_files], readers, recipes)
    for root in roots:
        refuse_partial_slices(root)
    for tables in _sharing_options(staged):
        from rowmill.pipeline.loading.children import refuse_unused_options

        refuse_unused_options(tables)
    references.refuse_stranded({each.table.name for each in staged if each.staging})


def _sharing_options(staged: Sequence[Staged]) -> Iterator[Sequence[Staged]]:
    """The groups of tables that were given one `types` and `formats` between them."""
    roots = [each for each in staged if not each.table.parent]
    shared = [each for each in roots if any(source.shares_options for source in each.table.spec.sources)]
    for root in roots:
        if root.table.lists and root.table.inputs and root not in shared:
            yield [each for each in staged if each.table.root is root.table]
    # A shared option may be for a column of an input that was not read.
    if len(shared) == len(roots) and all(each.plan and not each.selected.skipped for each in roots):
        yield staged


@contextmanager
def _naming(attempt: TableAttempt) -> Iterator[None]:
    """Add to an error what only the whole table knows: which of several it is, and that it keeps its key."""
    table = attempt.table
    try:
        yield
    except RowmillError as error:
        for store in (output.store for output in table.outputs if output.store):
            if isinstance(error, RowError) and error.column in store.old_key:
                error.add_advice(f"{store.name} keeps its key through a replace, unless you use `recreate=True`.")
        if table.spec.name and isinstance(error, MissingKey):
            error.add_advice(
                f"Leave this table out with {option(exclude=table.name)}, "
                "or give it a `key` under `tables` in a definition."
            )
        if table.spec.name and not (error.source or isinstance(error, WriteError)):
            error.args = (f"table {table.name!r}: {error}", *error.args[1:])
        raise


@contextmanager
def _advising(settings: Settings) -> Iterator[None]:
    try:
        yield
    except ConstraintError as error:
        if settings.skip_bad_files and not error.source:
            error.add_advice(
                "The database does not say which file broke this, so `skip_bad_files` cannot leave it out. "
                "To find it, load the new files one at a time."
            )
        raise


def _read(notices: list[str], reader: Reader) -> pa.Table:
    """A step's own source, in a run of its own."""
    writer = TableWriter()
    notices += load([TableSpec([Source(reader)], writers=[writer])], Settings()).notices
    return writer.table
