"""Read the inputs once, twice at most, until the rows are staged under types that every row has confirmed."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import attrs
import numpy as np

from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.checks.repeats import RepeatFault
from rowmill.pipeline.execution.attempt import Attempt
from rowmill.pipeline.execution.converter import ConvertedBatch
from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.inputs import detached, is_light
from rowmill.pipeline.execution.joining import whole_records
from rowmill.pipeline.execution.left_out import LeftOut
from rowmill.pipeline.execution.result import TaskResult
from rowmill.pipeline.execution.survey import Survey
from rowmill.pipeline.execution.task import ExamineTask, Task
from rowmill.pipeline.execution.transform import ROW_BITS
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.readers.partitions import Broken, Input, Partition
from rowmill.schema.errors import RowmillError, WriteError
from rowmill.schema.parsing.scan import Depth
from rowmill.writers.writer import Destination

Progress = Callable[[int, float | None], None]
"""Told the pass, from 1, and the share of it that is done, if that is known."""
Held = list[tuple[Task, ConvertedBatch | None]]


@attrs.define(kw_only=True, eq=False, slots=False)
class Passes:
    """Runs the tasks, and holds the current attempt until the caller commits it or calls `abort`."""

    _inputs: Sequence[Input]
    _destinations: Sequence[Destination]
    _lineage: Lineage
    _engine: Engine
    _fit: Callable[[TypePlan], TypePlan]
    """Completes a plan with what the outputs get."""
    _begin: Callable[[TypePlan, Sequence[RowsAtFault]], Attempt]
    _depth: Depth
    _limit: int | None
    _progress: Progress | None
    _left_out: LeftOut

    def __attrs_post_init__(self) -> None:
        self.count = 0
        self._attempt: Attempt | None = None
        self._held: Held | None = None
        """The partitions, with what was converted of them, if they are the whole input."""
        self._faults: list[RowsAtFault] = []
        self._shares = _shares(self._inputs)
        self._by_number = {each.number: each for each in self._inputs}
        self._owners: list[int] = []
        """The input of each partition."""
        self._is_spoiled = False
        """Whether a file has been left out since the attempt began."""

    def examine(self, stage: bool) -> Survey:
        """Examine every row. With `stage`, rows are staged meanwhile under what the first partitions propose."""
        while True:
            self.count += 1
            survey = self._first_pass(stage)
            if not survey.revise_inputs():
                survey.forget_left_out()
                survey.refuse_unused_options()
                return survey
            self.abort()

    def _first_pass(self, stage: bool) -> Survey:
        survey, tasks, head = Survey(self._inputs, self._lineage, self._left_out), self._tasks(), Held()
        keep = stage and self._engine.shares_memory
        most = None if keep and any(each.holds_rows for each in self._destinations) else self._engine.workers
        following, is_blank = next(tasks, None), True
        # The old part of a file that has grown gives no rows, and so nothing to propose types from or to keep.
        while following and is_blank and (not head or following.input is head[0][0].input):
            del head[1:]
            firsts = (attrs.evolve(task, keep=keep) for task in chain([following], tasks))
            with closing(self._perform(firsts, most)) as results:
                for task, result in results:
                    self._is_spoiled |= not survey.add(task.input.number, result)
                    head.append((task, result.converted))
                    is_blank = is_blank and not (result.first_malformed or self._is_spoiled or survey.rows())
            following = next(tasks, None)
        self._held = head if following is None else None
        if following is not None:
            can_propose = stage and not self._lineage.tolerance and all(e.retractable for e in self._destinations)
            proposed = self._propose(survey, head) if can_propose and survey.rows() and not self._is_spoiled else []
            head.clear()
            self._examine_rest(survey, proposed, chain([following], tasks))
        return survey

    def _propose(self, survey: Survey, head: Held) -> list[Task]:
        """Begin staging under what the first partitions show, if that can be done, and give their tasks again."""
        try:
            plan = self._fit(survey.plan())
            transform = self._start(plan).transform
        except RowmillError:
            self.abort()
            return []
        for number, used in plan.conversions.items():
            survey.note_used(number, used)
        return [task.converting(transform, plan.conversions[task.input.number], kept) for task, kept in head]

    def _examine_rest(self, survey: Survey, proposed: list[Task], rest: Iterator[ExamineTask]) -> None:
        def tasks() -> Iterator[Task]:
            while proposed:
                yield proposed.pop(0)  # So that its columns are let go.
            for task in rest:
                yield attrs.evolve(task, proposal=self._attempt.transform) if self._attempt else task

        given_up = None
        try:
            with closing(self._perform(tasks())) as results:
                for task, result in results:
                    if isinstance(task, ExamineTask):
                        self._is_spoiled |= not survey.add(task.input.number, result)
                    try:
                        if self._attempt:
                            self._accept(self._attempt, task, result, is_final=False)
                    except RowmillError:
                        # It may come from the proposal being wrong. A real one comes again under the final types.
                        given_up, self._attempt = self._attempt, None
        finally:
            # Tasks in flight still write to the stage, so it is dropped only after them.
            if given_up:
                given_up.abort()

    def forget_left_out(self) -> None:
        """What was staged and found so far may rest on those files."""
        self.abort()
        self._inputs = [each for each in self._inputs if each not in self._left_out]
        numbers = {each.number for each in self._inputs}
        self._held = self._held and [each for each in self._held if each[0].input.number in numbers]
        self._faults, self._is_spoiled = [], False

    def stage(self, survey: Survey, plan: TypePlan) -> Attempt | None:
        """Stage every row under the final types, unless that is already done, and run the checks to their end.

        None if files were left out. One pass finds all of those whose rows fail.
        """
        if self._attempt and not (self._attempt.plan.holds_for(plan) and survey.confirms(plan)):
            self.abort()
        while True:
            attempt = self._attempt or self._final_pass(plan)
            if self._is_spoiled:
                return None
            try:
                attempt.finish_checks()
                return attempt
            except RowsAtFault as fault:
                # Going again either sets those rows aside or stops at the first, whose line is then at hand.
                if any(np.isin(fault.places, known.places).all() for known in self._faults):
                    raise
                if isinstance(fault, RepeatFault) and self._left_out.skips and not self._lineage.sets_aside:
                    fault = fault.of_bad_files(lambda places: np.array(self._owners)[places >> ROW_BITS])
                self._faults.append(fault.in_order())
                self.abort()

    def _final_pass(self, plan: TypePlan) -> Attempt:
        attempt = self._start(plan)
        self.count += self._held is None
        partitions = self._held or ((task, None) for task in self._tasks())
        tasks = (t.converting(attempt.transform, plan.conversions[t.input.number], kept) for t, kept in partitions)
        with closing(self._perform(tasks)) as results:
            for task, result in results:
                self._accept(attempt, task, result, is_final=True)
                if self._limit is not None and attempt.counts["written"] >= self._limit:
                    break
        return attempt

    def abort(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt:
            attempt.abort()

    def _start(self, plan: TypePlan) -> Attempt:
        self._attempt = self._begin(plan, self._faults)
        self._engine.require_visible(self._attempt.shared_folders)
        return self._attempt

    def _accept(self, attempt: Attempt, task: Task, result: TaskResult, is_final: bool) -> None:
        if result.error:
            # A full disk is no fault of the file whose rows were being written.
            if not is_final or isinstance(result.error, WriteError):
                raise result.error
            self._left_out.add(self._by_number[task.input.number], result.error)
            self._is_spoiled = True
        if result.error or (self._is_spoiled and not result.pieces):
            return
        if not result.pieces:
            if attempt.ties.follower:
                attempt.ties.follower.announce(task)
            attempt.accept(task.input.number, result)
            return
        tasks = (task.converting(attempt.transform, result.used, result.converted, rows) for rows in result.pieces)
        with closing(self._results(tasks)) as pieces:
            for piece in pieces:
                assert piece
                self._accept(attempt, task, piece, is_final)

    def _tasks(self) -> Iterator[ExamineTask]:
        self._owners.clear()
        for input, alone in zip(self._inputs, detached(self._inputs), strict=True):
            for partition in _partitions(input) if input not in self._left_out else ():
                self._owners.append(input.number)
                yield ExamineTask(
                    input=alone,
                    partition=partition,
                    ordinal=len(self._owners) - 1,
                    lineage=self._lineage,
                    is_light=is_light(input),
                    depth=self._depth,
                )

    def _results(self, tasks: Iterable[Task]) -> Generator[TaskResult | None, None, None]:
        yield from self._engine.map(Task.perform, tasks)

    def _perform(
        self, tasks: Iterator[Task], most: int | None = None
    ) -> Generator[tuple[Task, TaskResult], None, None]:
        """Each task with its result, in order."""
        with closing(whole_records(tasks, self._results, _joined, most)) as performed:
            for task, result in performed:
                if self._progress:
                    span, (before, own) = getattr(task.partition, "span", None), self._shares[task.input.number]
                    done = span.end / max(span.content.size, 1) if span else 1
                    self._progress(self.count, before + own * done if own else None)
                yield task, result


def _partitions(input: Input) -> Iterator[Partition]:
    """A failure to cut the input comes in its turn, like a failure to read a piece of it."""
    try:
        yield from input.partitions()
    except RowmillError as error:
        yield Broken(error)


def _joined(task: Task, following: Task) -> Task:
    partition: Any = task.partition
    if isinstance(following.partition, Broken):
        return following
    try:
        return attrs.evolve(task, partition=partition.joined(following.partition))
    except RowmillError as error:
        return attrs.evolve(task, partition=Broken(error))


def _shares(inputs: Sequence[Input]) -> dict[int, tuple[float, float]]:
    """For each input, the share of all the bytes that comes before it, and its own."""
    sizes = {each.number: each.file.size if each.file else 0 for each in inputs}
    total, before, shares = sum(sizes.values()) or 1, 0, {}
    for number, size in sizes.items():
        shares[number] = before / total, size / total
        before += size
    return shares
