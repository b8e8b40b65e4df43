"""Find the positions of a series that an id covers too seldom or too often.

Each run of readings gives two edges: cover rises at its first position and falls after its last. Summing
an id's edges in order gives its cover everywhere. A clock time that could be either of two instants gives
half cover to each, so it must appear twice, and which reading is which is never guessed.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.checks.time_grid import TimeGrid
from rowmill.pipeline.checks.time_runs import run_numbers, spelled_out
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers, from_numpy, take, to_numpy
from rowmill.schema.external_sort import same_as_previous, sort_rows, with_previous_row
from rowmill.schema.keys import rank_of

EDGE_ORDER = ("rank", "id", "position")
ONCE = 2
NAMED = 3


class Strays(NamedTuple):
    """Readings at timestamps that the series does not have, and the earliest of them."""

    tick: int
    id: str
    rows: int


class Cover(NamedTuple):
    edges: pa.Table
    end: int
    """The position after the last one covered."""
    strays: Strays | None


def cover_of(runs: pa.Table, grid: TimeGrid, length: int | None) -> Cover:
    ids, (first, step, count) = arrays.whole(runs["id"]), run_numbers(runs)
    limit = np.iinfo(np.int64).max if length is None else length
    position = grid.positions(first)[0] if grid.is_even else np.full(len(first), -1)
    in_step = (position >= 0) & (position + count <= limit) & ((step == grid.step) | (count == 1))
    spans = [(np.flatnonzero(in_step), position[in_step], count[in_step], ONCE)]

    others = np.flatnonzero(~in_step)
    ticks, run = spelled_out(first[others], step[others], count[others])
    earlier, later = (np.where(positions < limit, positions, -1) for positions in grid.positions(ticks))
    run, either = others[run], (earlier != later) & (earlier >= 0) & (later >= 0)
    position = np.maximum(earlier, later)
    sure = (position >= 0) & ~either
    spans.append((*_joined(run[sure], position[sure]), ONCE))
    spans += [(*_joined(run[either], positions[either]), ONCE // 2) for positions in (earlier, later)]

    strays = None
    if len(lost := np.flatnonzero(position < 0)):
        earliest = lost[ticks[lost] == ticks[lost].min()]
        strays = Strays(int(ticks[earliest[0]]), pc.min(take(ids, run[earliest])).as_py(), len(lost))
    run, position, count = (np.concatenate([span[part] for span in spans]) for part in range(3))
    rise = np.concatenate([np.full(len(span[0]), span[3], np.int8) for span in spans])
    run, position = np.repeat(run, 2), np.column_stack([position, position + count]).ravel()
    columns = [from_numpy(rank_of([ids])[run]), take(ids, run), from_numpy(position)]
    edges = pa.Table.from_arrays([*columns, from_numpy(np.column_stack([rise, -rise]).ravel())], [*EDGE_ORDER, "rise"])
    return Cover(sort_rows(edges, EDGE_ORDER, merging=True), int(position.max(initial=0)), strays)


def _joined(run: Numbers, position: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Single positions as spans: their runs, first positions and lengths."""
    starts = np.flatnonzero((np.diff(position, prepend=-2) != 1) | (np.diff(run, prepend=-1) != 0))
    return run[starts], position[starts], np.diff(starts, append=len(run))


@attrs.define
class Positions:
    count: float = 0
    """The two positions of a repeated clock time that lacks one reading count a half each."""
    first: list[int] = attrs.Factory(list)

    def add(self, starts: Numbers, ends: Numbers, excess: Numbers) -> None:
        starts, ends, excess = (numbers[excess > 0] for numbers in (starts, ends, excess))
        self.count += float((np.minimum(excess / ONCE, 1) * (ends - starts)).sum())
        for start, end in zip(starts[:NAMED].tolist(), ends[:NAMED].tolist(), strict=True):
            self.first += range(start, min(end, start + NAMED - len(self.first)))


@attrs.define
class Flaws:
    """Those of the id that sorts first, and how many ids have any."""

    id: str
    ids: int = 0
    missing: Positions = attrs.Factory(Positions)
    doubled: Positions = attrs.Factory(Positions)


def _stretches(blocks: Iterable[pa.Table], length: int) -> Iterator[tuple[pa.Array, Numbers, Numbers, Numbers]]:
    """The ids, starts, ends and cover of the stretches that are not covered once, in order."""
    block, carried = None, None
    for block in with_previous_row(blocks):
        ids, position = arrays.whole(block["id"]), to_numpy(block["position"])
        rise = to_numpy(block["rise"]).astype(np.int64)
        if carried is None:
            yield ids[:1], np.zeros(1, np.int64), position[:1], np.zeros(1, np.int64)
        else:
            rise[0] = carried
        cover, same = np.cumsum(rise), same_as_previous(block, EDGE_ORDER[:2])
        carried = cover[-1]
        # Between two ids lie the end of one's series and the start of the other's, both with no cover.
        ends = np.where(same, position[1:], length)
        after = np.flatnonzero((cover[:-1] != ONCE) & (ends > position[:-1]))
        before = np.flatnonzero(~same & (position[1:] > 0)) + 1
        order = np.argsort(np.concatenate([2 * after + 1, 2 * before]))
        rows, starts, ends, cover = (
            np.concatenate(pair)[order]
            for pair in (
                (after, before),
                (position[after], before * 0),
                (ends[after], position[before]),
                (cover[after], before * 0),
            )
        )
        yield take(ids, rows), starts, ends, cover
    if block is not None:
        yield ids[-1:], position[-1:], np.array([length]), np.zeros(1, np.int64)


def find_flaws(blocks: Iterable[pa.Table], length: int) -> Flaws | None:
    flaws, count, previous = None, 0, None
    for ids, starts, ends, cover in _stretches(blocks, length):
        if not (ends > starts).any():
            continue
        count += pc.count_distinct(ids).as_py() - (ids[0].as_py() == previous)
        previous, lowest = ids[-1].as_py(), pc.min(ids)
        if flaws is None or lowest.as_py() < flaws.id:
            flaws = Flaws(lowest.as_py())
        if lowest.as_py() == flaws.id:
            own = to_numpy(pc.equal(ids, lowest))
            flaws.missing.add(starts[own], ends[own], ONCE - cover[own])
            flaws.doubled.add(starts[own], ends[own], cover[own] - ONCE)
        flaws.ids = count
    return flaws
