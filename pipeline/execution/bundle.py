"""The tasks that go to one worker at once."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby

import attrs

from rowmill.pipeline.execution.cutting import Uncut, cut
from rowmill.pipeline.execution.gathering import Gathering
from rowmill.pipeline.execution.joining import whole_records
from rowmill.pipeline.execution.pooling import perform_run, runs
from rowmill.pipeline.execution.result import TaskResult
from rowmill.pipeline.execution.task import Task

_MOST_RUNS = 1000
_MOST_LIGHT_BYTES = 3 * 2**20
"""A fuller pool has enough work for the compiled loops to be worth a thread."""


@attrs.frozen(eq=False)
class Bundle:
    runs: Sequence[Sequence[Task]]

    @property
    def is_light(self) -> bool:
        tasks = [task for run in self.runs for task in run]
        compiled = sum(task.poolable_bytes for task in tasks if not getattr(task.partition, "is_mostly_python", False))
        return all(task.is_light for task in tasks) and compiled < _MOST_LIGHT_BYTES

    def perform(self) -> list[TaskResult | None]:
        results = list[TaskResult | None]()
        with closing(Gathering()) as gathering:
            for is_uncut, group in groupby(self.runs, lambda run: bool(run[0].uncut_bytes)):
                if is_uncut:
                    results += _cut_here([task for (task,) in group], gathering)
                    continue
                for run in group:
                    for task, result in zip(run, perform_run(run), strict=True):
                        gathering.add(task, result)
                        results.append(result)
            gathering.finish()
        return results


def _cut_here(files: Sequence[Task], gathering: Gathering) -> list[TaskResult]:
    """The worker does for these what the client does for other inputs."""

    from rowmill.stores.digests import hashing_reads

    def results(tasks: Iterable[Task]) -> Generator[TaskResult | None, None, None]:
        return (result for run in runs(tasks) for result in perform_run(run))

    whole = {task.input.number: TaskResult() for task in files}
    gathering.finish()
    uncut = ((task.input.number, task.partition) for task in files)
    unhashed = {number: each.unhashed for number, each in uncut if isinstance(each, Uncut) and each.unhashed}
    with hashing_reads(unhashed.values()) as checksums:
        for task, first in whole_records((each for file in files for each in cut(file)), results):
            for result in _with_pieces(task, first):
                gathering.add(task, result)
                whole[task.input.number].inner.append((task.nth, result))
    for number, file in unhashed.items():
        whole[number].checksum = checksums.get(file)
    gathering.finish()
    return list(whole.values())


def _with_pieces(task: Task, result: TaskResult) -> Iterator[TaskResult]:
    pieces, converted, result.pieces, result.converted = result.pieces, result.converted, (), None
    yield result
    for rows in pieces:
        if task.transform and (piece := task.converting(task.transform, result.used, converted, rows).perform()):
            yield from _with_pieces(task, piece)


def bundles(tasks: Iterable[Task], size: int) -> Iterator[Bundle]:
    """Each has about so many bytes of input, if its rows stay with its worker, and otherwise one run."""
    waiting, held = list[list[Task]](), 0
    for run in runs(tasks):
        own = sum(task.bundled_bytes for task in run)
        if waiting and (not own or run[0].transform is not waiting[0][0].transform):
            yield Bundle(waiting)
            waiting, held = [], 0
        waiting.append(run)
        held += own
        if not own or held + own // 2 >= size or len(waiting) == _MOST_RUNS:
            yield Bundle(waiting)
            waiting, held = [], 0
    if waiting:
        yield Bundle(waiting)
