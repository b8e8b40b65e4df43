"""What every family's scan shares: null markers, traits by row, and the reporting of misfits.

A scan reads a column once. The same object gives the evidence for inference and the converted values,
so each type's rule is written once.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from rowmill.schema.arrays import Mask, take
from rowmill.schema.cells import Cells
from rowmill.schema.entity import Field
from rowmill.schema.evidence import MARKER, SEEN, Evidence, Sighting, stray
from rowmill.schema.misfits import Misfit
from rowmill.schema.shapes import SPACES, Shapes

NULL_MARKERS = frozenset(["NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "?", ""])
EMPTY = "empty"
LENIENT_ADVICE = "Declare the column as STRING to keep it, or give it this type with `types` to read it anyway."
_MARKER_PATTERN = "|".join(map(re.escape, sorted(NULL_MARKERS)))

Locate = Callable[[int], int | None]


class Reading(NamedTuple):
    """How one file spells a column, where the values alone do not say."""

    decimal: str | None = None
    day_first: bool | None = None
    plus: bool | None = None
    """Whether + is a sign, as opposed to part of a phone number."""
    timezone: str | None = None

    def agrees_with(self, final: "Reading") -> bool:
        """Whether values read this way, by what a part of the file showed, stand under the whole file's reading."""
        return all(mine is None or mine == theirs for mine, theirs in zip(self, final, strict=True))


class Facts(Protocol):
    @property
    def traits(self) -> frozenset[str]: ...


class Survey(NamedTuple):
    facts: tuple[Any, ...]
    """What the rule makes of each shape; None for a null or a stray."""
    marks: dict[str, tuple[bool, ...]]
    """For each trait that some shape has, which shapes have it."""


@lru_cache(maxsize=4096)
def _survey(rule: Callable[[str], Facts | None], family: str, shapes: tuple[bytes, ...], markers: bool) -> Survey:
    facts: list[Facts | None] = []
    traits: list[Iterable[str]] = []
    for raw in shapes:
        shape = raw.decode(errors="replace")
        is_marker = markers and shape.strip(SPACES) in NULL_MARKERS
        fact = None if is_marker or not shape else rule(shape)
        facts.append(fact)
        traits.append([EMPTY] if not shape else [MARKER] if is_marker else fact.traits if fact else [stray(family)])
    return Survey(
        tuple(facts), {trait: tuple(trait in own for own in traits) for trait in sorted(set().union(*traits))}
    )


class Scan:
    """One family's view of a column. Masks are over `cells.items`."""

    family: ClassVar[str]
    quoted_in_notices: frozenset[str] = frozenset()
    digits = 0
    scale = 0

    def __init__(
        self,
        cells: Cells,
        rule: Callable[[str], Facts | None],
        patterns: Sequence[str],
        markers: bool,
        keep_first_zeros: bool = False,
    ) -> None:
        self.cells = cells
        self.shapes = Shapes(cells.grid, [*patterns, _MARKER_PATTERN], keep_first_zeros)
        self.facts, shape_marks = _survey(rule, self.family, self.shapes.raw, markers)
        self.marks: dict[str, tuple[bool, ...] | Mask] = dict(shape_marks)

    def mark(self, trait: str, mask: Mask) -> None:
        if mask.any():
            self.marks[trait] = mask | self.having(trait)

    def having(self, *traits: str) -> Mask:
        """The items with any of these traits."""
        found = np.zeros(len(self.cells.grid), np.bool_)
        for trait in traits:
            if (marked := self.marks.get(trait)) is not None:
                found |= self.shapes.rows_of(marked) if isinstance(marked, tuple) else marked
        return found

    @property
    def outsiders(self) -> Mask:
        """The items that hold no value of this family."""
        return self.having(EMPTY, MARKER, stray(self.family))

    def look_closer(self, thorough: bool) -> None:
        """Mark the traits that only inference needs."""

    def evidence(self, thorough: bool, locate: Locate) -> Evidence:
        self.look_closer(thorough)
        odd, rows = stray(self.family), len(self.cells.texts)
        traits = dict.fromkeys(self.marks, SEEN)
        traits.pop(EMPTY, None)
        for trait in traits:
            if thorough or trait in (MARKER, odd) or trait in self.quoted_in_notices:
                found = self.cells.spread(self.having(trait))
                first = int(found.argmax())
                line = locate(first) if thorough or trait == odd else None
                traits[trait] = Sighting(int(np.count_nonzero(found)), self.cells.texts[first].as_py(), line)
        members = rows - self.cells.empties - traits.get(MARKER, SEEN).times - traits.get(odd, SEEN).times
        if members:
            traits[self.family] = Sighting(members)
        return Evidence(rows, self.cells.empties, traits, self.digits, self.scale)

    def convert(self, field: Field, reading: Reading) -> tuple[pa.Array, list[Misfit]]:
        """The column as the field's type, null where a value does not fit, and the misfits."""
        refusals = Refusals(self, field)
        refusals.of_trait(stray(self.family), f"is not {self.describe(field)}", self.advice(field))
        return self.cells.spread_array(self.values(field, reading, refusals)), refusals.misfits

    def values(self, field: Field, reading: Reading, refusals: "Refusals") -> pa.Array:
        raise NotImplementedError

    def describe(self, field: Field) -> str:
        return f"a {self.family} ({field.type})" if field.format is None else f"in the format {field.format}"

    def advice(self, field: Field) -> str:
        return "Declare the column as STRING, or list the value under `nulls`."


class Refusals:
    """Collects the misfits of one conversion, each item once, and knows which items are left."""

    def __init__(self, scan: Scan, field: Field) -> None:
        self._scan, self._name = scan, field.name
        self.misfits: list[Misfit] = []
        self.nulls = scan.having(EMPTY, MARKER)

    def of(self, mask: Mask, reason: str, advice: str) -> None:
        fresh = mask & ~self.nulls
        if fresh.any():
            self.nulls |= fresh
            rows = np.flatnonzero(self._scan.cells.spread(fresh))
            self.misfits.append(Misfit(self._name, rows, take(self._scan.cells.texts, rows), reason, advice))

    def of_trait(self, trait: str, reason: str, advice: str) -> None:
        if trait in self._scan.marks:
            self.of(self._scan.having(trait), reason, advice)

    @property
    def valid(self) -> Mask | None:
        return ~self.nulls if self.nulls.any() else None
