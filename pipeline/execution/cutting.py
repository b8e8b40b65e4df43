"""Cut an input into tasks. On a cluster, the workers do that for the files that they can open."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import attrs

from rowmill.pipeline.execution.engine import Starter
from rowmill.pipeline.execution.task import Task
from rowmill.pipeline.execution.transform import ROW_BITS
from rowmill.readers.files.file import File
from rowmill.readers.partitions import Broken, Input, Partition, RawBatch
from rowmill.readers.pools import Poolable
from rowmill.schema.errors import ReadError, RowmillError
from rowmill.schema.row_errors import RowErrors

_ROOM, _ROOM_IF_PACKED = 2**10, 2**13
"""For each partition's worth of a file. Short rows of many columns make small partitions."""


@attrs.frozen(eq=False)
class Uncut:
    """Stands in a task for all the partitions of its input."""

    partitions: Callable[[], Iterator[Partition]]
    errors: Mapping[int, Sequence[RowErrors]]
    """By partition, the rows that are known to fail."""
    may_pool: bool
    room: int | None
    """How many ordinals it has, if those of later inputs were given out before it was cut."""
    unhashed: File | None = None
    """Its file, if the ledger needs that hashed as it is read."""

    def read(self) -> RawBatch:
        raise NotImplementedError


def goes_whole(input: Input, most: int) -> bool:
    """Whether it is a file that one worker can open, and that is packed or has at `most` so many bytes."""
    file = input.file
    return bool(input.travels and file and file.size and not file.is_held and (file.size <= most or file.is_packed))


def room_for(input: Input, ordinal: int, most: int) -> int | None:
    """Ordinals enough for a file that goes whole."""
    if not ((file := input.file) and goes_whole(input, most)):
        return None
    room: int = 4 + (_ROOM_IF_PACKED if file.is_packed else _ROOM) * file.size // input.reader.partition_bytes
    return room if ordinal + room < 2 ** (62 - ROW_BITS) else None


def cut_by_worker(input: Input, start: Starter) -> Callable[[], Iterator[Partition]]:
    """Begin to cut a file that many workers will share. That takes some small reads for each partition."""
    found = start(partial(_in_place, input.partitions))
    return lambda: iter(found() or input.partitions())


def _in_place(partitions: Callable[[], Iterator[Partition]]) -> list[Partition]:
    """None of them, unless all are mere ranges of the file. The client then cuts it, and meets any fault in turn."""
    found = []
    with suppress(RowmillError):
        for partition in partitions():
            if not (span := getattr(partition, "span", None)) or span.content.is_spooled:
                return []
            found.append(partition)
        return found
    return []


def cut(task: Task) -> Iterator[Task]:
    """A failure to cut the input comes in its turn, like a failure to read a piece of it."""
    if not isinstance(whole := task.partition, Uncut):
        yield task
        return
    for nth, partition in enumerate(_partitions(whole, task.input.name)):
        yield attrs.evolve(
            task,
            partition=partition,
            ordinal=task.ordinal + nth,
            nth=nth,
            set_aside=task.set_aside._replace(errors=whole.errors.get(nth, ())),
            uncut_bytes=0,
            poolable_bytes=partition.size if isinstance(partition, Poolable) and whole.may_pool else 0,
        )


def _partitions(whole: Uncut, name: str) -> Iterator[Partition]:
    try:
        for count, partition in enumerate(whole.partitions(), 1):
            if count == whole.room:
                raise ReadError(f"{name}: it has too many cells for its size to be read on a cluster. Use threads.")
            yield partition
    except RowmillError as error:
        yield Broken(error)
