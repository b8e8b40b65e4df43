"""The way of each column from its source to the target, known before any value is read."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from rowmill.pipeline.step import Step
from rowmill.readers.reader import Reader
from rowmill.schema.declared import NO_LATITUDE, Latitude
from rowmill.schema.entity import Entity, Field
from rowmill.schema.evidence import DATE, NUMBER, TIME
from rowmill.schema.hints import Hints, family_of_format
from rowmill.schema.names import match_names

_LOOSE_TYPES = {NUMBER: "DOUBLE", DATE: "DATETIME", TIME: "TIME"}


@attrs.frozen
class Source:
    """A reader, with steps of its own that come before the shared ones."""

    reader: Reader
    steps: tuple[Step, ...] = attrs.field(default=(), converter=tuple)


class Lineage(NamedTuple):
    pool: tuple[int | None, int, str]
    """Source columns with the same pool end up in one column, so they are typed together."""
    final: str | None
    """The column that they come out of the steps as, if they do so unchanged."""
    cast: Field | None


class Declaration(NamedTuple):
    field: Field | None = None
    latitude: Latitude = NO_LATITUDE
    loose: bool = False
    """The values may still choose the unit and zone."""
    from_format: bool = False


@attrs.frozen(eq=False)
class Route:
    own_steps: tuple[tuple[Step, ...], ...]
    """For each group of sources. Those with no steps of their own are group 0."""
    steps: tuple[Step, ...]
    target: Entity | None = None
    """The entity that was given, or else the one that the destination has."""
    latitude: Latitude = NO_LATITUDE
    tolerance: float = 0

    def lineage(self, group: int, column: str, merged_names: Sequence[str] = ()) -> Lineage:
        own, name, used = self.own_steps[group], column, False
        for position, step in enumerate((*own, *self.steps)):
            if own and position == len(own):
                name = match_names([name], merged_names)[0]
            cast = None if used else step.declares(name)
            used = used or step.uses(name)
            destination = step.destination(name)
            if destination is None or cast:
                return Lineage((group if position < len(own) else None, position - len(own), name), None, cast)
            name = destination
        if own and not self.steps:
            name = match_names([name], merged_names)[0]
        return Lineage((None, len(self.steps), name), name, None)

    def targets(self, lineages: Sequence[Lineage]) -> list[Field | None]:
        """The target's field for each of a file's columns."""
        if self.target is None:
            return [None] * len(lineages)
        finals = list({lineage.final: None for lineage in lineages if lineage.final is not None})
        matched = dict(zip(finals, match_names(finals, self.target.names), strict=True))
        return [None if lineage.final is None else self.target.get(matched[lineage.final]) for lineage in lineages]

    def declarations(self, hints: Hints, columns: Sequence[str], lineages: Sequence[Lineage]) -> list[Declaration]:
        """What was said about each of a file's columns, by options, by a cast or by the target."""
        types = dict(zip(match_names(list(hints.types), columns), hints.types.values(), strict=True))
        formats = dict(zip(match_names(list(hints.formats), columns), hints.formats.values(), strict=True))
        found = []
        for column, lineage, target in zip(columns, lineages, self.targets(lineages), strict=True):
            spelling, field = formats.get(column), lineage.cast
            if column in types:
                field = Field(column, types[column], lenient=True)
            if target and (field is None or field.type == target.type):
                field = attrs.evolve(target, lenient=True) if field else target
                found.append(Declaration(attrs.evolve(field, format=spelling) if spelling else field, self.latitude))
            elif field:
                found.append(Declaration(attrs.evolve(field, format=spelling or field.format), loose=True))
            elif spelling:
                field = Field(column, _LOOSE_TYPES[family_of_format(spelling)], format=spelling, lenient=True)
                found.append(Declaration(field, loose=True, from_format=True))
            else:
                found.append(Declaration())
        return found
