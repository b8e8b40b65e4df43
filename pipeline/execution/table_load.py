"""One table's part of a run: its inputs, its outputs, and what is known of them after each phase."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import product
from typing import TYPE_CHECKING, Any

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.check import Check, RowsAtFault
from rowmill.pipeline.execution.attempt import Attempt
from rowmill.pipeline.execution.converter import SOURCE_COLUMNS
from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.inputs import groups_of, inputs_of
from rowmill.pipeline.execution.left_out import LeftOut, StartOver
from rowmill.pipeline.execution.outputs import Output, fit_to_outputs, stored_target
from rowmill.pipeline.execution.overlap import refuse_shared_paths, without_own_output
from rowmill.pipeline.execution.passes import Passes, Progress
from rowmill.pipeline.execution.screening import (
    leave_out_incomplete,
    leave_out_spoilers,
    leave_out_strangers,
    name_spoiler,
)
from rowmill.pipeline.execution.ties import Ties
from rowmill.pipeline.incremental.earlier_columns import EarlierColumns
from rowmill.pipeline.incremental.held import ReadAgain
from rowmill.pipeline.incremental.intake import Intake
from rowmill.pipeline.planning.lineage import Lineage, Source, listed
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.planning.union import refuse_unrelated
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.steps.step import Step
from rowmill.readers.partitions import Input
from rowmill.readers.reader import Reader
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, ReadError, RowError, RowmillError, WriteError
from rowmill.schema.inference.declared import Widening
from rowmill.schema.inference.tolerance import share_of
from rowmill.schema.parsing.scan import Depth
from rowmill.stores.ledger import Entry
from rowmill.stores.store import LOAD_ID, StoreStage
from rowmill.writers.formats import place_of
from rowmill.writers.writer import Job, Writer

if TYPE_CHECKING:
    from rowmill.pipeline.rejects.file import RejectsChange


@attrs.define(eq=False, slots=False)
class TableLoad:
    """A Run calls the methods in the order in which they stand here."""

    sources: Sequence[Source]
    steps: Sequence[Step] = ()
    entity: Entity | None = None
    checks: Sequence[Check] = ()
    writers: Sequence[Writer] = ()
    depth: Depth = Depth.QUICK
    types_only: bool = False
    """Stop once the entity is known."""
    progress: Progress | None = None
    called: str | None = None
    """Its name, if it is one of several tables."""

    def __attrs_post_init__(self) -> None:
        self.groups = groups_of(self.sources)
        self.notices: list[str] = []
        self.inputs: list[Input] = []
        """Once the ledger has been asked, only those that are to be read."""
        self.skipped: list[Input] = []
        self.outputs: list[Output] = []
        self.intake = Intake(self.steps_of, self.notices)
        self.load = self.intake.load
        self.ties = Ties()
        self.shared_notices: Sequence[str] = ()
        """About the several tables of its run, and not about this one."""
        self.earlier = EarlierColumns()
        self._is_rehearsal = False
        self._known_bad: LeftOut | None = None
        self._remarks: list[StoreStage] = []
        """For the outputs that get no rows, but whose ledger learns where a file is now."""

    def afresh(self) -> "TableLoad":
        """The same load from its start, without the files that this one has left out."""
        table = attrs.evolve(self)
        table.shared_notices, table._known_bad = self.shared_notices, self.left_out
        table.ties.lists = self.ties.lists
        return table

    def find_inputs(self, settings: Settings) -> None:
        self.settings, self.left_out = settings, LeftOut(settings, self.writers, self.notices)
        if self._known_bad:
            self.left_out.update(self._known_bad)
        if settings.tolerance and not settings.rejects and not self.types_only:
            raise OptionError("tolerance needs `rejects=FILE`, the file for the rows that do not fit the chosen types.")
        refuse_shared_paths(self.writers, settings.rejects)
        self.inputs = without_own_output(self._found(), self.writers, settings.rejects, self.notices)
        if self.inputs:
            self.left_out.refuse_partial_snapshot()
        elif not self.left_out:
            raise OptionError("there is nothing to read. Give the pipeline a source.")
        self.notices += (notice for each in self.inputs if each.file for notice in each.file.notices)
        self.name = self.called or next((each.table_name for each in self.inputs), "")

    def _found(self) -> list[Input]:
        self.sources = listed(self.sources)
        return inputs_of(self.sources, self.left_out.inputs_of)

    def prepare_steps(self, read: Callable[[Reader], pa.Table]) -> None:
        self.groups = [tuple(step.prepare(read) for step in steps) for steps in self.groups]
        self.steps = [step.prepare(read) for step in self.steps]

    def open(self, job: Job, stack: ExitStack) -> None:
        writers = self.writers if self.inputs or self.called else ()
        self.outputs = [Output(writer, stack.enter_context(writer.open(job))) for writer in writers]
        for output in self.outputs:
            output.load = self.intake.load, self.intake.loaded_at
        if self.entity and any(output.tracks for output in self.outputs):
            # An entity that was printed from a tracked table has the column.
            self.entity = self.entity.with_fields(field for field in self.entity if field.name != LOAD_ID)
        self.lead = next((output for output in self.outputs if output.store), next(iter(self.outputs), None))
        """The output beside which related tables are looked for."""

    @property
    def stored_name(self) -> str:
        return (
            self.lead.store.table_name or place_of(self.lead.writer)[1] if self.lead and self.lead.store else self.name
        )

    def ask_ledger(self, engine: Engine, stack: ExitStack) -> bool:
        """Keep the inputs that some output still lacks, and the outputs that lack one. False if there are none."""
        engine.require_visible({each.file.location for each in self.inputs if each.file and not each.file.is_remote})
        if self.inputs:
            self._admit(engine, stack)
        self._opened, self._stack = self.outputs, stack
        for output, each in product(self.outputs, self.inputs):
            if (selection := output.selections.get(each.number)) and selection.refusal:
                self.left_out.add(each, selection.refusal)
        self._sort_out(self.inputs)
        self._drop([each for each in self.inputs if each in self.left_out])
        return bool(self.inputs)

    def _admit(self, engine: Engine, stack: ExitStack) -> None:
        """Set what each output takes."""
        self.inputs = self.intake.admit(self.inputs, self.outputs, engine, stack, self.left_out)

    def _sort_out(self, inputs: Sequence[Input]) -> None:
        taken = {number for output in self.outputs for number in output.takes}
        if self.outputs:
            self.skipped = [each for each in inputs if each.number not in taken]
            self.inputs = [each for each in inputs if each.number in taken]
        if self.inputs:
            self.outputs = [output for output in self.outputs if output.takes]
        for output in self.outputs:
            output.number_entries()

    def _drop(self, inputs: Sequence[Input]) -> None:
        """Go on as if these had never been found."""
        if numbers := {each.number for each in inputs}:
            for output, each in product(self.outputs, inputs):
                output.forget(each)
            self.inputs = [each for each in self.inputs if each.number not in numbers]
            self._sort_out(sorted([*self.inputs, *self.skipped], key=lambda each: each.number))

    def _drop_left_out(self) -> bool:
        """False if no more files have been left out."""
        if bad := [each for each in self.inputs if each in self.left_out]:
            if any(self.intake.has_copies(each, output) for each, output in product(bad, self.outputs)):
                raise StartOver
            self.passes.forget_left_out()
            self.survey.forget_left_out()
            self._drop(bad)
        return bool(bad)

    def steps_of(self, input: Input) -> tuple[Step, ...]:
        return (*self.groups[input.group], *self.steps)

    def examine(self, engine: Engine, stack: ExitStack) -> None:
        """Gather evidence from every row. Meanwhile rows are staged under the types that the first ones propose."""
        settings, self._engine = self.settings, engine
        target, widening = (self.entity, Widening()) if self.entity is not None else stored_target(self.outputs)
        tolerance = share_of(settings.tolerance, "tolerance") if settings.tolerance else 0
        self.lineage = Lineage(
            tuple(self.groups), tuple(self.steps), target, widening, tolerance, settings.rejects is not None
        )
        if target and target.has_aliases:
            from rowmill.pipeline.planning.aliases import with_aliases

            self.lineage = with_aliases(self.lineage)
        self.passes = Passes(
            inputs=self.earlier.added_to(self.inputs),
            destinations=[output.destination for output in self.outputs],
            lineage=self.lineage,
            engine=engine,
            fit=self._fitted,
            begin=self._begin,
            depth=max(self.depth, Depth.COUNTS) if tolerance else self.depth,
            limit=self._row_limit(),
            progress=self.progress,
            left_out=self.left_out,
        )
        stack.callback(self.passes.abort)
        try:
            self.survey = self.passes.examine(stage=not self.types_only)
        except OptionError as error:
            if not self.earlier.recall(error, self.outputs):
                raise
            self._examine_again()
        self.left_out.add_changed(self.inputs)
        self._drop_left_out()

    def _examine_again(self) -> None:
        self.passes.abort()
        self.examine(self._engine, self._stack)

    def _row_limit(self) -> int | None:
        """The number of rows after which no output wants more, and nothing else needs them."""
        limits = [getattr(writer, "limit", None) for writer in self.writers]
        needs_all = self.checks or self.settings.rejects or self.entity or not limits or None in limits
        return None if needs_all else max(limit or 0 for limit in limits)

    def _fitted(self, plan: TypePlan) -> TypePlan:
        return fit_to_outputs(plan, self.lineage, self.entity, self.outputs)

    def _begin(self, plan: TypePlan, faults: Sequence[RowsAtFault]) -> Attempt:
        settings, limit = self.settings, self._row_limit()
        settings = attrs.evolve(settings, dry_run=True) if self._is_rehearsal else settings
        return Attempt(plan, self.lineage, self.outputs, self.checks, settings, self._engine, faults, limit, self.ties)

    def settle_types(self) -> None:
        """Choose the types, and choose again whenever a file has to be left out."""
        leave_out_strangers(self.left_out, self.survey, self.lineage, self.outputs)
        self._drop_left_out()
        if self.left_out.allows_empty and not any(file.columns for _, file in self.survey.files):
            self._pass_over_all()
        try:
            if self.inputs:
                self._choose_types()
        except RowmillError as error:
            self._leave_out_spoilers(error)
            if not self._drop_left_out():
                raise
            self.settle_types()
        else:
            self._leave_out_incomplete()
            if self._drop_left_out():
                self.settle_types()

    def _leave_out_incomplete(self) -> None:
        if len(self.inputs) > 1:
            leave_out_incomplete(self.left_out, self.inputs, self.plan, self.lineage, self.entity, self.outputs)

    def _pass_over_all(self) -> None:
        self.left_out.note_empty(self.inputs)
        self.passes.abort()
        self._drop(self.inputs)

    def _leave_out_spoilers(self, error: RowmillError) -> None:
        """If no file may be left out, the error names one."""
        if not self.left_out.skips:
            name_spoiler(error, self.survey, self._fitted, len(self.skipped))
        elif any(file.columns for _, file in self.survey.files):
            leave_out_spoilers(self.left_out, self.survey, self.lineage, self._fitted)
        else:
            for each in self.inputs:
                self.left_out.add(each, self._no_columns(each))

    def _choose_types(self) -> None:
        plan = self.survey.plan()
        only_reading = self.outputs and self.entity is None and all(o.destination.holds_rows for o in self.outputs)
        try:
            if not any(plan.conversions.values()) and not only_reading:
                raise self._no_columns(self.inputs[0])
            self.plan = self._fitted(plan)
        except (OptionError, ReadError) as error:
            is_empty = bool(self.skipped) and not any(plan.conversions.values())
            if not self.earlier.recall(None if is_empty else error, self.outputs):
                raise
            self._examine_again()
            self.settle_types()
            return
        if len(self.inputs) > 1 and self.lineage.target is None and not (self.settings.union or self.ties.distinct):
            refuse_unrelated(self.plan, self.lineage, self.inputs, SOURCE_COLUMNS)
        for each in self.inputs if any(o.options and o.options.delete_missing for o in self.outputs) else ():
            if not self.plan.conversions[each.number]:
                raise self._no_columns(each)

    def _no_columns(self, input: Input) -> ReadError:
        return ReadError(f"{input.name} is empty: it has no columns. Check that the export finished.")

    def stage(self) -> None:
        """Convert, transform, check and stage every row under the final types, unless the proposal held."""
        try:
            if self.left_out.skips and not all(output.destination.retractable for output in self.outputs):
                # What has been printed cannot be taken back, so the bad files are found on a dry run.
                self._is_rehearsal = True
                self._stage_sound_files()
                self.passes.abort()
                self._is_rehearsal = False
            self._stage_sound_files()
        except ReadAgain as wanted:
            next(output for output in self.outputs if output.store is wanted.store).takes |= wanted.inputs
            self._sort_out(sorted([*self.inputs, *self.skipped], key=lambda each: each.number))
            self._examine_again()
            self.settle_types()
            self.stage()
        except RowError as error:
            for output in self.outputs:
                if output.store and output.store.old_key and error.column in output.store.old_key:
                    error.args = (
                        f"{error} {output.store.name} keeps its key through a replace, unless you use `recreate=True`.",
                    )
            raise

    def _stage_sound_files(self) -> None:
        while self.inputs and not self.types_only:
            if attempt := self.passes.stage(self.survey, self.plan):
                self.attempt = attempt
                self._refuse_emptied()
                self.left_out.add_changed(self.inputs if self.left_out.skips else ())
            if not self._drop_left_out():
                self._judge_staged()
                return
            self.settle_types()

    def _judge_staged(self) -> None:
        """Nothing is deleted on the strength of a partial or empty input, and no table is typed by a bare header."""
        for output, edit in self.attempt.edits.items():
            if output.options and output.options.replace_by and edit.counts["deleted"]:
                self.left_out.refuse_partial_slices(output.destination.name)
        is_empty = not self.attempt.counts["read"] and all(each.file for each in self.inputs)
        afresh = [output.replaces or (output.store and output.stored is None) for output in self.outputs]
        if self.left_out.allows_empty and is_empty and afresh and all(afresh):
            self._pass_over_all()

    def finish(self) -> None:
        """Do all that can fail, short of publishing."""
        for output in self._opened if not self.settings.dry_run else ():
            if output.store:
                output.records = self._records(output)
        if self.inputs:
            self.attempt.finish(self.plan, lambda output: output.records)
        for output in self._opened:
            if not output.takes and output.store and output.store.stored and output.records:
                self._remarks.append(stage := output.store.stage(output.store.stored))
                self._stack.callback(self._abort_remarks)
                stage.finish(output.store.stored, output.records)

    def _records(self, output: Output) -> list[Entry]:
        outdating = self.attempt.outdating.get(output) if output.takes else None
        return [
            *self.intake.earlier_records(output),
            *(outdating.records if outdating else ()),
            *(self._entries(output) if output.takes else ()),
            *self.intake.sightings(output, outdating.spared if outdating else ()),
        ]

    def _refuse_emptied(self) -> None:
        for output, each in product(self.outputs, self.inputs):
            selection = output.selections.get(each.number)
            if selection and selection.replaces and not self.attempt.counts_of(output, each.number)["written"]:
                message = (
                    f"{each.name} now has no rows to load, so its earlier ones stay in {output.destination.name}. "
                    "Check that the export finished. To take them out, undo the file."
                )
                self.left_out.add(each, WriteError(message))

    def _entries(self, output: Output) -> list[Entry]:
        attempt, entries = self.attempt, []
        slices = attempt.edits[output].slices if output in attempt.edits else {}
        for each in sorted((each for each in self.inputs if each.number in output.takes), key=lambda each: each.number):
            counts = attempt.counts_of(output, each.number)
            facts = {"slices": slices.get(each.number, ""), "nested": bool(self.ties.distinct)}
            entries.append(
                self.intake.loaded(each, output, counts, self.plan, **facts | self._rejected(each, output, counts))
            )
        return list(filter(None, entries))

    def _rejected(self, input: Input, output: Output, counts: Counter[str]) -> dict[str, Any]:
        """What an input's entry says of its own rejects, and of those that it outdates."""
        if not (outdating := self.attempt.outdating.get(output)):
            return {}
        from rowmill.pipeline.rejects.fates import content_of

        facts: dict[str, Any] = {"outdated": outdating.counts[input.number]}
        listed, number = self.attempt.reject_values.get(input.number, {}), output.numbers[input.number]
        kept = {mark: values for mark, values in listed.items() if (number, mark) not in outdating.dropped}
        counts["rejected"] -= len(listed) - len(kept)
        if counts["rejected"] and self.settings.rejects:
            facts |= {
                "rejects_file": os.path.realpath(self.settings.rejects),
                "content": content_of(self.intake.entry(input), input.number),
                "reject_values": json.dumps(kept) if kept else "",
            }
        return facts

    def commit(self, landed: list[str]) -> None:
        if self.inputs:
            self.attempt.commit(landed)
        while self._remarks:
            self._remarks[0].commit()
            del self._remarks[0]

    def tidy_rejects(self) -> None:
        for output in self._opened:
            if any(entry.rejected for entry in (*output.ledger.entries.values(), *output.ledger.undone)):
                from rowmill.pipeline.execution.stamps import tidy_rejects

                tidy_rejects(output, None if output.takes else self.settings.rejects)

    def _abort_remarks(self) -> None:
        while self._remarks:
            self._remarks.pop().abort()

    def rejects_change(self) -> "RejectsChange | None":
        if not self.inputs or self.attempt.rejects is None or self.settings.rejects is None:
            return None
        from rowmill.pipeline.execution.stamps import Stamps, table_of
        from rowmill.pipeline.rejects.file import RejectsChange

        stamps = Stamps(self.settings.rejects, self.load, self.outputs, self.entity, self.checks)
        for each in self.inputs:
            stamps.add(each, self.intake.entry(each), self.plan, has_steps=bool(self.steps_of(each)))
        dropped: dict[tuple[int, str], list[str]] = {}
        for output, outdating in self.attempt.outdating.items():
            inputs = {number: input for input, number in output.numbers.items()}
            for number, mark in outdating.dropped:
                dropped.setdefault((inputs[number], mark), []).append(table_of(output, self.settings.rejects) or "")
        return RejectsChange(self.load, self.attempt.rejects.lines(stamps.by_input, dropped), stamps.revised)

    def verify_inputs(self) -> None:
        for each in self.inputs:
            if each.file:
                each.file.verify_unchanged()
