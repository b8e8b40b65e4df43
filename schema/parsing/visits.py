"""Visit each cell of many columns once, where it lies, and read it as the same column was last read.

A visit only saves work. Its values are used if the rules then ask for the very rule that it went by.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Numbers
from rowmill.schema.parsing import cell_loops as loops

ROOM = 64
"""For how many shapes a visit in place has room, in each column."""
TYPES: dict[int, type[np.generic]] = {loops.INTS: np.int32, loops.LONGS: np.int64, loops.DOUBLES: np.float64}
_MOST_KNOWN, _MOST_RECENT = 512, 4096


Rule = Callable[[bytes, int], bytes]
"""Writes the recipe for a shape, of so many words."""
Lesson = tuple[Rule, int, Sequence[bytes]]
"""Shapes whose recipes a visit lacked."""


class Habit(NamedTuple):
    """What was needed of a column."""

    needs_text: bool = False
    words: int = 0
    """How long its shapes were, or 0 if it is not worth a visit."""
    first_zeros: bool = False
    output: int = loops.NOTHING
    recurs: bool = True
    """Whether its values repeat enough to be looked up, as far as is known."""


class Recipes:
    """Those that a visit goes by. It never changes."""

    def __init__(self, by_shape: Mapping[tuple[int, bytes], tuple[Rule, bytes]]) -> None:
        """By a number of words and a shape, the rule that wrote its recipe, and that recipe."""
        self._by_shape, size = by_shape, 8 * loops.KNOWN_SIZE
        self.shapes: defaultdict[tuple[Rule, int], set[bytes]] = defaultdict(set)
        table = [bytes(size)]
        for (words, raw), (rule, recipe) in by_shape.items():
            self.shapes[rule, words].add(raw)
            table.append((words.to_bytes(8, "little") + raw.ljust(8 * loops.MOST_WORDS, b"\xff") + recipe).ljust(size))
        self.table = np.frombuffer(b"".join(table), np.int64)

    def with_more(self, lessons: Iterable[Lesson]) -> "Recipes":
        more = {(words, raw): (rule, rule(raw, words)) for rule, words, shapes in lessons for raw in shapes}
        return Recipes({**self._by_shape, **more} if len(self._by_shape) < _MOST_KNOWN else more) if more else self


NO_RECIPES = Recipes({})


class Text(NamedTuple):
    """Rows of cells in one buffer, as cell_loops takes them."""

    rows: int
    data: Bytes
    bounds: Numbers
    stride: int = 1
    step: int = 0
    quote: int = -1

    @property
    def row_starts(self) -> Numbers:
        return self.bounds[: self.rows * self.stride : self.stride] + self.step


class Visit(NamedTuple):
    """What was found in one column."""

    habit: Habit
    shapes: Numbers
    raw: Sequence[bytes]
    """The same shapes as text, unless there are more than ROOM."""
    numbers: Numbers
    """Of each cell's shape."""
    empties: int
    values: Numbers
    largest: int
    recipes: Recipes
    data: Bytes

    def went_by(self, rule: Rule) -> bool:
        return self.recipes.shapes.get((rule, self.habit.words), set()).issuperset(self.raw or [b"\xff"])


def raw_shapes(shapes: Numbers, words: int) -> list[bytes]:
    raw, width = shapes.tobytes(), 8 * words
    return [raw[start : start + width].rstrip(b"\xff") for start in range(8, len(raw), width + 8)]


@lru_cache(maxsize=16)
def _jobs(columns: tuple[tuple[int, Habit], ...], rows: int) -> tuple[Numbers, int, int]:
    """With how many starts they write, and how many words of values."""
    jobs, starts, kept = [], 0, 0
    for place, (_, words, first_zeros, output, recurs) in columns:
        at = starts if output == loops.STARTS else 2 * kept if output == loops.INTS else kept
        recurs = recurs and words == 1 and output in (loops.INTS, loops.DOUBLES) and rows > _MOST_RECENT
        jobs.append([place, words, first_zeros, output, recurs, at] + [0] * (loops.JOB_SIZE - loops.FOUND))
        starts += rows * (output == loops.STARTS)
        # Arrow likes a buffer to start at a multiple of 64 bytes.
        kept += -(-rows // 16) * (8 if output == loops.INTS else 16 * (output in TYPES))
    return np.array(jobs, np.int64), starts, kept


def visit(
    text: Text, columns: Sequence[tuple[int, Habit]], recipes: Recipes = NO_RECIPES, room: int = ROOM
) -> list[Visit | None]:
    """Each column is its place in a row, and its habit. None is for one that has outgrown that, or the `room`."""
    rows, count, size = text.rows, len(columns), max(habit.words for _, habit in columns) + 1
    template, start_count, kept = _jobs(tuple(columns), rows)
    jobs, tables = template.copy(), np.zeros((count, 4 * room, size), np.uint64)
    shapes, index = np.empty((count, room * size), np.uint64), arrays.empty(count * rows, np.int32).reshape(count, rows)
    recent = np.zeros((count, 2 * min(1 << (rows // 32).bit_length(), _MOST_RECENT) if kept else 2), np.uint64)
    starts, longs = np.empty(start_count, np.int32), arrays.empty(kept, np.int64)
    outputs = [starts, starts, longs.view(np.int32), longs, longs.view(np.float64)]
    loops.visit(*text[1:], recipes.table, jobs, tables, shapes, recent, index, *outputs[1:4])
    found: list[Visit | None] = []
    for (_, habit), own, numbers, job, asked in zip(
        columns, shapes, index, jobs.tolist(), template[:, loops.RECURS].tolist(), strict=True
    ):
        _, words, _, output, recurs, at, count, empties, largest, _ = job
        values, own = outputs[output][at : at + rows], own[: count * (words + 1)]
        raw = raw_shapes(own, words) if 0 < count <= ROOM else ()
        each = Visit(
            habit._replace(recurs=False) if asked > recurs else habit,
            own,
            raw,
            numbers,
            empties,
            values,
            largest % 2**64,
            recipes,
            text.data,
        )
        found.append(each if count >= 0 else None)
    return found
