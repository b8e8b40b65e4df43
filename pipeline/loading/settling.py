"""Choose the types from the evidence, or find the files whose columns keep them from being chosen."""

from collections.abc import Iterable, Iterator

from rowmill.pipeline.execution.converter import SOURCE_COLUMNS
from rowmill.pipeline.loading.known import Apart, BadFile, EarlierColumns, EmptyFile, Finding, OtherEntity
from rowmill.pipeline.loading.survey import Survey
from rowmill.pipeline.loading.table import TableAttempt
from rowmill.pipeline.planning.blame import conflicting_files, lacking_columns, minority_files, unrelated_files
from rowmill.pipeline.planning.plan import Files, TypePlan
from rowmill.pipeline.planning.union import name_after, refuse_unrelated
from rowmill.readers.partitions import Input
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, ReadError, RowError, RowmillError
from rowmill.schema.inference.notices import Concern
from rowmill.schema.names import match_names, parts_of

_MOST_SUSPECTS = 200
"""Past this many files, a refusal does not wait to learn which one it is about."""


def settle_types(attempt: TableAttempt, survey: Survey) -> TypePlan | list[Finding]:
    """Pooled evidence cannot tell which file a fault or a notice is about, so those files are examined again."""
    pools = {input.name: each.pool for input, each in survey.examined.items() if each.pool}
    doubted: Iterable[str | None] = pools
    try:
        outcome = _settled(attempt, survey)
    except RowmillError:
        if not pools:
            raise
    else:
        if isinstance(outcome, TypePlan) and all(each.concern is not Concern.CHANGED for each in outcome.notices):
            doubted = [each.source for each in outcome.notices]
    numbers = frozenset[int]().union(*{pools[name] for name in doubted if name in pools})
    return [Apart(numbers)] if numbers else outcome


def _settled(attempt: TableAttempt, survey: Survey) -> TypePlan | list[Finding]:
    try:
        survey.refuse_unused_options()
    except OptionError as error:
        if recalled := _earlier_columns(attempt, error.column or ""):
            return recalled
        raise
    if findings := list(_unrelated(attempt, survey)) or _other_members(attempt, survey):
        return findings
    if not any(file.columns for _, file in survey.files) and (findings := _without_columns(attempt)):
        return findings
    try:
        plan = _choose_types(attempt, survey)
    except RowmillError as error:
        if findings := _ways_round(attempt, survey, error):
            return findings
        raise
    return list(_incomplete(attempt, plan)) or plan


def _choose_types(attempt: TableAttempt, survey: Survey) -> TypePlan:
    inputs, lineage, plan = attempt.selected.inputs, attempt.lineage, attempt.fitted(survey.plan())
    if len(inputs) > 1 and lineage.target is None and not (attempt.table.settings.union or attempt.table.parent):
        refuse_unrelated(plan, lineage, inputs, SOURCE_COLUMNS)
    if any(output.rule.deletes_missing for output in attempt.outputs):
        for each in (each for each in inputs if not plan.conversions[each.number]):
            raise _no_columns(attempt, each)
    return plan


def _no_columns(attempt: TableAttempt, input: Input) -> ReadError:
    if attempt.table.spec.replays:
        path = attempt.table.settings.rejects
        return ReadError(f"{path}: none of these rows can be read yet. Mend their `text`, and replay.")
    return ReadError(f"{input.name} is empty: it has no columns. Check that the export finished.")


def _without_columns(attempt: TableAttempt) -> list[Finding]:
    """No input has any. That is no fault where they are only read, or where skipped files have told the columns."""
    inputs, outputs = attempt.selected.inputs, attempt.outputs
    if attempt.table.tolerance.allows_empty and all(each.file for each in inputs):
        return [EmptyFile(each.file) for each in inputs if each.file]
    if outputs and attempt.contract is None and all(output.destination.holds_rows for output in outputs):
        return []
    recalled = _earlier_columns(attempt, None) if attempt.selected.skipped else []
    return recalled or [BadFile.of(each, _no_columns(attempt, each)) for each in inputs]


def _earlier_columns(attempt: TableAttempt, name: str | None) -> list[Finding]:
    """The column of this name that only skipped files had, or all of those."""
    columns = {column: type for output in attempt.outputs for column, type in output.ledger.columns.items()}
    wanted = (column for column in columns if name is None or column.casefold() == name.casefold())
    types = {column: columns[column] for column in wanted if column not in attempt.known.earlier_columns}
    return [EarlierColumns(types)] if types else []


def _other_members(attempt: TableAttempt, survey: Survey) -> list[Finding]:
    """The stored columns of the objects that a merge's files have. Those that no file has are cleared too."""
    objects = {name for _, file in survey.files for name in file.objects}
    given, types = {name.casefold() for _, file in survey.files for name in file.columns}, {}
    for output in (each for each in attempt.outputs if objects and each.rule.on_match == "update" and each.stored):
        stored = output.stored or Entity(())
        earlier = dict.fromkeys(stored.names, "") | output.ledger.columns
        for name in (each for each in earlier if each.casefold() not in given and parts_of(objects, [each])):
            finals = {name_after(attempt.table.steps_of(input), name) for input, _ in survey.files}
            if name not in objects and all(
                final and match_names([final], stored.names)[0] in stored for final in finals
            ):
                types[name] = earlier[name]
    return [EarlierColumns(types)] if types.keys() - attempt.known.earlier_columns.keys() else []


def _ways_round(attempt: TableAttempt, survey: Survey, error: RowmillError) -> list[Finding]:
    """What would let the types be chosen. If there is nothing, the error now says which file it is about."""
    auditing, files = attempt.table.spec.auditing, survey.files

    def plan(some: Files) -> TypePlan:
        return attempt.fitted(survey.plan(some))

    if isinstance(error, OptionError) and (recalled := _earlier_columns(attempt, error.column or "")):
        return recalled
    if (
        auditing
        and attempt.contract
        and isinstance(error, RowError)
        and (entity := auditing.settled(attempt.contract, error))
    ):
        return [OtherEntity(entity)]
    if attempt.table.tolerance.skips_bad:
        blamed = [*minority_files(files, attempt.lineage)] or conflicting_files(files, plan)
        return [BadFile.of(each, own) for each, own in blamed]
    if not error.source and len(files) + len(attempt.selected.skipped) > 1 and len(files) <= _MOST_SUSPECTS:
        for each in [each for each, own in conflicting_files(files, plan) if own.args == error.args][:1]:
            error.name_source(each.name)
    return []


def _unrelated(attempt: TableAttempt, survey: Survey) -> Iterator[Finding]:
    """The files that share no column with a stored table. Without `evolve`, they fail anyway."""
    for share in attempt.selected.taking:
        output, skips_bad = share.output, attempt.table.tolerance.skips_bad
        if output.stored and (skips_bad or (output.rule.evolves and output.ledger.at_hand.entries)):
            files = [each for each in survey.files if each[0].number in share.takes]
            yield from (
                BadFile.of(*each) for each in unrelated_files(files, attempt.lineage, output.stored, output.name)
            )


def _incomplete(attempt: TableAttempt, plan: TypePlan) -> Iterator[Finding]:
    """A file that would fail alone for want of a column fails beside one that has it too. `check` lists those."""
    needed = {
        field.name: "the entity has. If it may be missing, mark the field `optional: true`"
        for field in attempt.contract or ()
        if not field.optional
    }
    for name, option in (each for output in attempt.outputs for each in output.rule.deciding_columns.items()):
        needed[match_names([name], plan.entity.names)[0]] = f"`{option}` names"
    if needed and not attempt.table.spec.auditing:
        for each, lacking in lacking_columns(attempt.selected.inputs, attempt.lineage, plan):
            for name in [name for name in needed if name in lacking][:1]:
                message = f"{each.name} lacks the column {name!r}, which {needed[name]}."
                yield BadFile.of(each, RowError(message, each.name, column=name))
