"""Read the inputs: to gather evidence, to stage their rows, or for both at once under a guess at the types."""

import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple

import attrs

from rowmill.pipeline.execution.bundle import Bundle, bundles
from rowmill.pipeline.execution.converter import ConvertedBatch, SetAside, stands
from rowmill.pipeline.execution.cutting import Uncut, cut, cut_by_worker, goes_whole, room_for
from rowmill.pipeline.execution.joining import whole_records
from rowmill.pipeline.execution.result import Examined, TaskResult
from rowmill.pipeline.execution.task import Task
from rowmill.pipeline.inputs.listing import detached, is_light
from rowmill.pipeline.loading.known import BadFile, Finding, Known, NewLayout, SwayingRows
from rowmill.pipeline.loading.log import InputLog
from rowmill.pipeline.loading.staging import Staging, begin_staging
from rowmill.pipeline.loading.survey import Survey
from rowmill.pipeline.loading.table import TableAttempt
from rowmill.pipeline.planning.plan import Conversion, TypePlan
from rowmill.readers.partitions import Input, Partition
from rowmill.schema.errors import RowmillError, WriteError
from rowmill.schema.parsing.scan import Depth

Performed = Generator[tuple[Task, TaskResult], None, None]


@attrs.define(eq=False)
class Guess:
    """Rows that were staged under the types that the first partitions suggested."""

    staging: Staging | None
    """None if that failed on the way. A real fault comes again under the final types."""
    used: defaultdict[int, list[Mapping[str, Conversion]]] = attrs.Factory(lambda: defaultdict(list))
    """By input."""

    def note(self, input: int, conversions: Mapping[str, Conversion]) -> None:
        if [conversions] != self.used[input][-1:]:
            self.used[input].append(conversions)

    def confirmed_by(self, plan: TypePlan) -> Staging | None:
        """The rows, if every partition was converted as the final plan would have it."""
        if not (self.staging and self.staging.plan.holds_for(plan)):
            return None
        pairs = ((ways, plan.conversions[input]) for input, used in self.used.items() for ways in used)
        holds = all(stands(way, final[name]) for ways, final in pairs for name, way in ways.items())
        return self.staging if holds else None


class Examination(NamedTuple):
    known: Known
    """With the evidence of every sound input."""
    findings: list[Finding]
    guess: Guess | None


def examine(attempt: TableAttempt, may_stage: bool) -> Examination:
    """Examine every row that has not been. At the first look, the rows are staged meanwhile, if they can be."""
    known = attempt.known.with_whole_pools(attempt.inputs)
    inputs = [each for each in attempt.inputs if each.number not in known.examined]
    if not inputs:
        return Examination(known, [], None)
    reading = _Pass(attempt, inputs, known.passes + 1)
    may_stage = may_stage and len(inputs) == len(attempt.inputs)
    tasks = reading.tasks()
    head, following = _examine_head(attempt, reading, tasks, keeps=may_stage and attempt.engine.shares_memory)
    # A head that is the whole input is kept, and needs no guess.
    cached = tuple(head) if following is None and len(inputs) == len(attempt.inputs) else None
    guess = None
    if following is not None and not reading.has_failed:
        guess = _guess(attempt, reading) if may_stage else None
        _examine_rest(reading, guess, head, chain([following], tasks))
    reading.log.move_to(None)
    findings: list[Finding] = [*reading.bad_files.values(), *_new_layouts(reading)]
    examined = {**known.examined, **reading.examined}
    return Examination(attrs.evolve(known, examined=examined, cached=cached, passes=known.passes + 1), findings, guess)


def _examine_head(
    attempt: TableAttempt, reading: "_Pass", tasks: Iterator[Task], keeps: bool
) -> tuple[list[tuple[Task, ConvertedBatch | None]], Task | None]:
    """A partition for each worker, or all if the rows are all kept anyway. Gives those, and the next task."""
    holder = next((each.destination for each in attempt.outputs if keeps and each.destination.holds_rows), None)
    head: list[tuple[Task, ConvertedBatch | None]] = []
    following, is_blank = next(tasks, None), True
    # This repeats only while the first input has given no rows, as the old part of a file that has grown gives none.
    while following and is_blank and (not head or following.input is head[0][0].input):
        del head[1:]
        firsts = (attrs.evolve(task, keep=keeps) for task in chain([following], tasks))
        with closing(reading.perform(firsts, None if holder else attempt.engine.workers)) as results:
            for task, result in results:
                reading.add_evidence(task, result)
                if (converted := result.converted) and holder:
                    converted = converted._replace(table=holder.kept(converted.table))
                head.append((task, converted))
                is_blank = is_blank and not (result.first_malformed or reading.bad_files or reading.has_rows(task))
        following = None if reading.has_failed else next(tasks, None)
    return head, following


def _guess(attempt: TableAttempt, reading: "_Pass") -> Guess | None:
    """Begin staging under what the first partitions show, if that can be taken back.

    With None, nothing was staged, and this attempt can still convert. A Guess that has failed costs another attempt.
    """
    survey = Survey.of(attempt.lineage, attempt.inputs, reading.examined)
    is_retractable = all(output.destination.retractable for output in attempt.outputs)
    if attempt.lineage.tolerance or reading.bad_files or not (is_retractable and survey.rows):
        return None
    try:
        plan = attempt.fitted(survey.plan())
    except RowmillError:
        return None
    try:
        guess = Guess(begin_staging(attempt, plan))
    except RowmillError:
        return Guess(None)
    for input, conversions in plan.conversions.items():
        guess.note(input, conversions)
    return guess


def _examine_rest(
    reading: "_Pass", guess: Guess | None, head: list[tuple[Task, ConvertedBatch | None]], rest: Iterator[Task]
) -> None:
    def tasks() -> Iterator[Task]:
        while head and guess and (staging := guess.staging):
            task, converted = head.pop(0)  # So that its columns are let go.
            yield task.converting(staging.transform, staging.plan.conversions[task.input.number], converted)
        head.clear()
        for task in rest:
            yield attrs.evolve(task, transform=guess.staging.transform) if guess and guess.staging else task

    with closing(reading.perform(tasks())) as results:
        for task, result in results:
            if task.conversions is None:
                reading.add_evidence(task, result)
            if guess and guess.staging:
                for each in result, *(own for _, own in result.inner):
                    guess.note(task.input.number, each.used)
                try:
                    if reading.bad_files or reading.stage(guess.staging, task, result):
                        guess.staging = None
                except RowmillError:
                    guess.staging = None


def _new_layouts(reading: "_Pass") -> Iterator[Finding]:
    """Each input may lay itself out anew by all that it has shown."""
    for number, examined in reading.examined.items() if not reading.has_failed else ():
        input = reading.inputs[number]
        try:
            if examined.outline is not None and input.revised and (better := input.revised(examined.outline)):
                yield NewLayout(number, better)
        except RowmillError as error:
            yield BadFile.of(input, error)


def convert(attempt: TableAttempt, known: Known, plan: TypePlan) -> tuple[Known, Staging, list[Finding]]:
    """Stage every row under the final types. One pass finds all the files whose rows fail."""
    staging, limit = begin_staging(attempt, plan), attempt.row_limit
    known = attrs.evolve(known, passes=known.passes + (known.cached is None))
    reading = _Pass(attempt, attempt.inputs, known.passes)
    partitions = known.cached or ((task, None) for task in reading.tasks())
    tasks = (
        task.converting(staging.transform, plan.conversions[task.input.number], converted)
        for task, converted in partitions
        if task.input.number in reading.inputs
    )
    with closing(reading.perform(tasks)) as results:
        for task, result in results:
            if error := reading.stage(staging, task, result):
                # A full disk is no fault of the file whose rows were being written.
                if isinstance(error, WriteError):
                    raise error
                reading.add_fault(task, error)
            if limit is not None and staging.counts["written"] >= limit:
                break
    return known, staging, list(reading.bad_files.values())


class _Pass:
    """Runs the tasks of some inputs in order, and stops at the first bad file that the load cannot do without."""

    def __init__(self, attempt: TableAttempt, inputs: Sequence[Input], number: int) -> None:
        self._attempt, self._number, self._shares = attempt, number, _shares(inputs)
        total = sum(each.file.size for each in inputs if each.file)
        self._bundle_bytes = attempt.engine.bundle_bytes(total)
        self._whole_bytes = max(self._bundle_bytes, total // (8 * attempt.engine.workers))
        """A file up to this size may go to one worker, and the others will not wait long for it."""
        self.inputs = {each.number: each for each in inputs}
        self.examined: dict[int, Examined] = {}
        self.bad_files: dict[int, BadFile] = {}
        self.has_failed, self.log = False, InputLog(attempt.table, self.examined)

    def tasks(self) -> Iterator[Task]:
        attempt, ordinal, hashes = self._attempt, 0, self._attempt.selected.hashes
        depth = max(attempt.table.spec.depth, Depth.COUNTS) if attempt.lineage.tolerance else attempt.table.spec.depth
        # The first goes alone, since a notice of what all the files have in common names it.
        apart = {*attempt.known.apart, next(iter(self.inputs), None)}
        cuts = {} if attempt.engine.shares_memory else self._begun_cuts()
        for input, alone in zip(self.inputs.values(), detached(self.inputs.values()), strict=True):
            swaying = attempt.known.swaying.get(input.number, SwayingRows(input.number))
            may_pool = not (depth or swaying.errors or input.settled or input.number in apart)
            # The head is read twice, so it is best made of partitions.
            most = self._whole_bytes if ordinal >= attempt.engine.workers else 0
            room = None if attempt.engine.shares_memory else room_for(input, ordinal, most)
            unhashed = hashes.unbegun.get(input.number) if hashes and room else None
            whole = Task(
                input=alone,
                partition=Uncut(cuts.get(input.number, input.partitions), swaying.errors, may_pool, room, unhashed),
                ordinal=ordinal,
                nth=0,
                set_aside=SetAside((), swaying.columns),
                lineage=attempt.lineage,
                is_light=is_light(input),
                is_remote=not attempt.engine.shares_memory,
                uncut_bytes=input.file.size if input.file and room else 0,
                depth=depth,
            )
            for task in [whole] if room else cut(whole):
                ordinal = task.ordinal + (room or 1)
                yield task

    def _begun_cuts(self) -> dict[int, Callable[[], Iterator[Partition]]]:
        start, inputs = self._attempt.engine.beside(self._attempt.stack, True), self.inputs.values()
        shared = (each for each in inputs if goes_whole(each, sys.maxsize) and not goes_whole(each, self._whole_bytes))
        return {each.number: cut_by_worker(each, start) for each in shared}

    def perform(self, tasks: Iterator[Task], most: int | None = None) -> Performed:
        """Each task with its result, in order."""
        progress, hashes = self._attempt.table.spec.progress, self._attempt.selected.hashes
        results = partial(self._results, size=0 if most else self._bundle_bytes)
        if not most:
            # The rows of a whole file are too many for one message.
            tasks = (own for task in tasks for own in ([task] if task.leaves_rows else cut(task)))
        if hashes and not most:
            hashes.begin(number for number, each in self.inputs.items() if not goes_whole(each, self._whole_bytes))
        with closing(whole_records(tasks, results, most)) as performed:
            for task, result in performed:
                if hashes and result.checksum:
                    hashes.note(task.input.number, result.checksum)
                if progress:
                    span, (before, own) = getattr(task.partition, "span", None), self._shares[task.input.number]
                    done = span.end / max(span.content.size, 1) if span else 1
                    progress(self._number, before + own * done if own else None)
                yield task, result
                if self.has_failed:
                    return

    def _results(self, tasks: Iterable[Task], size: int = 0) -> Generator[TaskResult | None, None, None]:
        with closing(self._attempt.engine.map(Bundle.perform, bundles(tasks, size))) as results:
            for each in results:
                yield from each

    def add_evidence(self, task: Task, result: TaskResult) -> None:
        number = task.input.number
        self.log.move_to(self.inputs[number])
        for _, own in result.inner:
            self.add_evidence(task, own)
        if result.unreadable:
            self.add_fault(task, result.unreadable)
        elif result.first_malformed and not self._attempt.lineage.sets_aside:
            self.add_fault(task, result.first_malformed)
        elif result.examined and number not in self.bad_files:
            before = self.examined.get(number)
            self.examined[number] = before + result.examined if before else result.examined

    def has_rows(self, task: Task) -> bool:
        return task.input.number in self.examined and self.examined[task.input.number].rows > 0

    def add_fault(self, task: Task, error: RowmillError) -> None:
        bad = self.bad_files.setdefault(task.input.number, BadFile.of(self.inputs[task.input.number], error))
        self.examined.pop(task.input.number, None)
        self.has_failed |= not self._attempt.table.tolerance.excuses(bad)

    def stage(self, staging: Staging, task: Task, result: TaskResult) -> RowmillError | None:
        """Hand a partition's rows on, unless a bad file has spoiled the attempt. Gives the error if they failed."""
        if result.inner:
            inner = ((attrs.evolve(task, nth=nth, ordinal=task.ordinal + nth), own) for nth, own in result.inner)
            return next(filter(None, (self.stage(staging, *each) for each in inner)), None)
        if result.encoded is not None and not (result.error or self.bad_files):
            staging.add(task, result)
        if result.error or not result.pieces:
            return result.error
        tasks = (task.converting(staging.transform, result.used, result.converted, rows) for rows in result.pieces)
        with closing(self._results(tasks)) as pieces:
            return next(filter(None, (self.stage(staging, task, piece) for piece in pieces if piece)), None)


def _shares(inputs: Sequence[Input]) -> dict[int, tuple[float, float]]:
    """For each input, the share of all the bytes that comes before it, and its own."""
    sizes = {each.number: each.file.size if each.file else 0 for each in inputs}
    total, before, shares = sum(sizes.values()) or 1, 0, {}
    for number, size in sizes.items():
        shares[number] = before / total, size / total
        before += size
    return shares
