"""One attempt to put rows into every output: staged together, checked together, then committed."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.checks.check import Check, RowsAtFault, Running, Surroundings
from rowmill.pipeline.execution.encoder import OutputEncoder
from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.execution.result import TaskResult
from rowmill.pipeline.execution.ties import Ties
from rowmill.pipeline.execution.transform import Transform
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.rejects.rows import ErrorSummary, Values
from rowmill.pipeline.settings import Settings
from rowmill.schema.arrays import Numbers
from rowmill.schema.entity import Entity
from rowmill.schema.errors import CheckError, plural
from rowmill.schema.options.structuring import at
from rowmill.schema.row_errors import ConversionError, RowErrors
from rowmill.stores.ledger import Entry
from rowmill.stores.store import Store, StoreStage
from rowmill.writers.writer import Stage

if TYPE_CHECKING:
    from rowmill.pipeline.incremental.edit import Edit
    from rowmill.pipeline.rejects.file import RejectsSpool
    from rowmill.pipeline.rejects.outdating import Outdating


class Attempt:
    def __init__(
        self,
        plan: TypePlan,
        lineage: Lineage,
        outputs: Sequence[Output],
        checks: Sequence[Check],
        settings: Settings,
        engine: Engine,
        faults: Sequence[RowsAtFault],
        limit: int | None,
        ties: Ties,
    ) -> None:
        self.ties = ties
        self.plan, self._outputs, self._given, self._settings, self._engine = plan, outputs, checks, settings, engine
        self.errors: dict[str | None, ErrorSummary] = {}
        self.warnings: dict[tuple[str, str], ErrorSummary] = {}
        """By column and rule."""
        self.rejects: RejectsSpool | None = None
        self.written_values: defaultdict[int, list[tuple[int, Values]]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self._by_input: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._working = ExitStack()
        self._stages: dict[Output, Stage] = {}
        """Those that have not been committed."""
        self.outdating: dict[Output, Outdating] = {}
        self.edits: dict[Output, Edit] = {}
        """These outputs are checked and staged only once all their rows are known."""
        try:
            for output, entity in zip(outputs, plan.by_output, strict=True):
                if edit := output.edit(entity, settings.holding_memory // 2):
                    self.edits[output] = self._working.enter_context(closing(edit))
            self._snapshots = [o for o in self.edits if o.options and o.options.delete_missing]
            self._checks = self._start_checks()
            self._watched = self._watch_repeats()
            self._checks += [(None, running) for running in self._watched]
            self._checks += [(None, ties.follower.start(plan))] if ties.follower else []
            self.transform = Transform(
                lineage=lineage,
                plan=attrs.evolve(plan, conversions={}, findings={}),  # Workers need none of what grows with the files.
                encoders=self._begin(),
                summarizers=[(index, running.summarize) for index, running in self._checks],
                faults=tuple(faults),
                keeps_rejects=self.rejects is not None,
                gives_failed_values=bool(self._snapshots),
                limit=limit,
                noted=[
                    Entity(entity[name] for name in names)
                    for output, entity in zip(outputs, plan.by_output, strict=True)
                    if (names := output.noted_columns(entity))
                ],
                notes_written=any(output.recorded_slices for output in outputs),
                is_followed=ties.follower is not None,
            )
        except BaseException:
            self.abort()
            raise

    def _begin(self) -> list[OutputEncoder]:
        settings, encoders = self._settings, []
        if settings.rejects and not (settings.dry_run and settings.rejects == os.devnull):
            from rowmill.pipeline.rejects.file import RejectsFile, RejectsSpool

            RejectsFile(settings.rejects).refuse_obstacle()
            self.rejects = None if settings.dry_run else RejectsSpool(settings.rejects)
        for output, entity in zip(self._outputs, self.plan.by_output, strict=True):
            if settings.dry_run or output in self.edits:
                encode = output.destination.vet(entity)
            else:
                self._stages[output] = output.destination.stage(entity)
                encode = self._stages[output].encode
            load_ids = output.numbers if output.tracks else None
            encoders.append(OutputEncoder(encode, load_ids, output in self.edits, output.merges))
        return encoders

    @property
    def shared_folders(self) -> list[str]:
        return [folder for stage in self._stages.values() if (folder := stage.shared_folder)]

    @property
    def is_lost(self) -> bool:
        return any(stage.is_lost for stage in self._stages.values())

    def _start_checks(self) -> list[tuple[int | None, Running]]:
        """Each with the output whose rows, and stored rows, it sees. Outputs that start empty share one."""
        checking, started = list[tuple[int | None, Running]](), list[object]()
        for index, output in enumerate(self._outputs) if self._outputs else [(None, None)]:
            entity = self.plan.entity if index is None else self.plan.by_output[index]
            store = output.store if output else None
            stored = store.scan if store and store.stored is not None else None
            sight = entity, store.unique if store else ()
            if output not in self.edits and (stored or sight not in started):
                started += [] if stored else [sight]
                checking += [
                    (index, each) for each in self._started(entity, store, partial(Surroundings, stored=stored))
                ]
        return checking

    def _watch_repeats(self) -> dict[Running, str]:
        """For each `unique` field that only warns. It is compared among the rows of this load."""
        entity, watched = self.plan.entity, {}
        for name in (names := [field.name for field in entity if field.unique and field.warns]):
            from rowmill.pipeline.checks.catalog import Unique

            running = Unique(name).start(entity, Surroundings(self._settings.holding_memory // len(names)))
            self._working.callback(running.close)
            watched[running] = name
        return watched

    def _started(
        self, entity: Entity, store: Store | None, surroundings: Callable[[int], Surroundings]
    ) -> Iterator[Running]:
        distinct = surroundings(0).merge_key or self.ties.distinct
        unique = _uniqueness(store.unique if store else (), distinct, entity, self.plan.entity)
        checks = [*self._given, *unique]
        if store and store.references:
            from rowmill.pipeline.checks.references import HasParent

            checks += map(HasParent, store.references)
        checks += self.ties.checks
        for check in checks:
            with at(check.written):
                running = check.start(entity, surroundings(self._settings.holding_memory // len(checks)))
            self._working.callback(running.close)
            yield running

    def accept(self, number: int, result: TaskResult) -> None:
        assert result.encoded is not None
        outputs = self._outputs
        for (index, running), summary in zip(self._checks, result.summaries, strict=True):
            if index is None or number in outputs[index].takes:
                running.add(summary)
        for output, encoded in zip(outputs, result.encoded, strict=True):
            if number in output.takes and output in self.edits:
                self.edits[output].add(number, encoded)
            elif number in output.takes and output in self._stages:
                self._stages[output].write(encoded)
        if self.rejects and result.rejects:
            self.rejects.add(number, result.rejects)
            self._by_input[number]["last rejected line"] = result.rejects.lines[-1]
        if result.counts["read"]:
            self._by_input[number]["open line"] = result.open_line
        self.written_values[number] += result.written_values
        self._by_input[number].update(result.counts)
        self.counts.update(result.counts)
        _add_up(self.errors, result.errors)
        _add_up(self.warnings, result.warnings)
        self._limit_rejects(None)
        for output in self._snapshots if result.counts["rejected"] else ():
            if number in output.takes and not (result.failed_values and self.edits[output].spare(result.failed_values)):
                raise CheckError(
                    f"{next(iter(result.errors.values())).source}: the key of a rejected row cannot be read, so "
                    "`delete_missing=True` might delete its stored row. To see the row, load without `rejects`."
                )

    def counts_of(self, output: Output, number: int | None = None) -> Counter[str]:
        """Of the rows of one input, or of all, with what they do to an output."""
        counts, edit = Counter(self.counts if number is None else self._by_input[number]), self.edits.get(output)
        for what in ("inserted", "updated", "deleted") if edit else ():
            assert edit
            counts[what] = edit.counts[what] if number is None else edit.by_input[number, what]
        if edit and number is None:
            counts.update(written=-edit.left_out, filtered=edit.left_out)
        if not edit:
            counts["inserted"] = sum(
                self._by_input[n]["written"] for n in (output.takes if number is None else [number])
            )
        return counts

    def _limit_rejects(self, rows_read: int | None) -> None:
        settings, rejected = self._settings, self.counts["rejected"]
        if rejected > settings.most_rejects(rows_read):
            column, first = next(iter(self.errors.items()))
            place = f"{first.source}, line {first.line}" + ("" if column is None else f", column {column!r}")
            raise CheckError(
                f"rejected {plural(rejected, 'row')} of {self.counts['read']:,}, more than max_rejects "
                f"({settings.max_rejects}), so nothing was loaded. For example, {place}: {first.reason}."
            )

    def finish_checks(self) -> None:
        self._limit_rejects(self.counts["read"])
        with self._working:
            for _, running in self._checks:
                try:
                    running.finish()
                except RowsAtFault as fault:
                    if running not in self._watched:
                        raise
                    summary = ErrorSummary(len(fault.places), "", 0, f"a value {fault.reason}")
                    self.warnings[self._watched[running], "unique"] = summary
            for output, edit in self.edits.items():
                edit.resolve()
                if output.guard:
                    output.guard(edit)
                self._check_edit(edit)
                if self.ties.follower:
                    self.ties.follower.resolved(edit)
            for output, edit in self.edits.items() if not self._settings.dry_run else ():
                self._stage_edit(output, edit)
            for output in self._outputs if not self._settings.dry_run else ():
                if output.store and (
                    self.counts["rejected"] or any(e.rejected for e in output.ledger.entries.values())
                ):
                    self.outdating[output] = self._outdating(output)

    def _outdating(self, output: Output) -> "Outdating":
        from rowmill.pipeline.rejects.fates import Fates
        from rowmill.pipeline.rejects.outdating import outdating

        rejected = {input: rows for input, rows in self.reject_values.items() if input in output.takes}
        edit, ages = self.edits.get(output), output.numbers | output.ages
        return outdating(Fates(output.ledger), edit, output.load, output.selections, ages, rejected)

    @cached_property
    def reject_values(self) -> "dict[int, dict[str, Values]]":
        """By input and mark."""
        return self.rejects.values() if self.rejects else {}

    def _check_edit(self, edit: "Edit") -> None:
        """Checks see the table as it will be: without the rows that lose, new or stored."""
        checks = list(self._started(edit.entity, edit.store, edit.surroundings))
        refused: list[tuple[RowErrors, Numbers]] = []
        for rows in edit.rows() if checks else ():
            try:
                for running in checks:
                    running.add(running.summarize(rows.table, rows.places))
            except ConversionError as error:
                refused += [(each, rows.places[each.rows]) for each in error.row_errors]
        for first, _ in refused[:1]:
            places = [found for each, found in refused if (each.column, each.reason) == (first.column, first.reason)]
            raise RowsAtFault(np.concatenate(places), [first.column], first.reason, first.advice)
        for running in checks:
            running.finish()

    def _stage_edit(self, output: Output, edit: "Edit") -> None:
        self._stages[output] = stage = edit.store.stage(edit.entity)
        self._engine.require_visible(self.shared_folders)
        for keys in edit.removals():
            stage.remove(keys)
        batches = (
            (rows.table.drop_columns(list(rows.lacking)), rows.lacking) for rows in edit.rows() if rows.table.num_rows
        )
        results: Any = self._engine.map(partial(_encoded, stage.encode), batches)
        with closing(results):
            for encoded, lacking in results:
                stage.write(encoded, lacking)

    def finish(self, final: TypePlan, entries: Callable[[Output], Sequence[Entry]]) -> None:
        for output, entity in zip(self._outputs, final.by_output, strict=True):
            if isinstance(stage := self._stages.get(output), StoreStage):
                stage.finish(entity, entries(output))
            elif stage:
                stage.finish(entity)

    def commit(self, landed: list[str]) -> None:
        """Adds the name of each output to `landed` as it does."""
        for output in [output for output in self._outputs if output in self._stages]:
            self._stages[output].commit()
            del self._stages[output]
            landed.append(output.destination.name)

    def abort(self) -> None:
        """Drop whatever has not been committed."""
        with self._working, ExitStack() as undo:
            if self.rejects:
                undo.callback(self.rejects.close)
            for output in list(self._stages):
                undo.callback(self._stages.pop(output).abort)


def _add_up(totals: dict[Any, ErrorSummary], later: Mapping[Any, ErrorSummary]) -> None:
    for kind, summary in later.items():
        totals[kind] = totals[kind].and_later(summary) if kind in totals else summary


def _encoded(encode: Callable[[pa.Table], Any] | None, batch: tuple[pa.Table, Any]) -> tuple[Any, Any]:
    return encode(batch[0]) if encode else batch[0], batch[1]


def _uniqueness(required: tuple[str, ...], merge_key: tuple[str, ...], *entities: Entity) -> list[Check]:
    """The checks that keys and `unique` fields imply, on the columns of the first entity. A merge sees to its own."""
    columns = (
        {required}
        | {entity.key for entity in entities}
        | {(f.name,) for entity in entities for f in entity if f.unique and not f.warns}
    ) - {merge_key}
    wanted = sorted(names for names in columns if names and all(name in entities[0] for name in names))
    if not wanted:
        return []
    from rowmill.pipeline.checks.catalog import Unique

    return [Unique(names) for names in wanted]
