"""The way of each column from its source to the target, known before any value is read."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import attrs

from rowmill.pipeline.steps.step import Step
from rowmill.readers.formats import PathSource
from rowmill.readers.reader import Reader
from rowmill.schema.caching import Memo
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError
from rowmill.schema.inference.declared import NO_WIDENING, Widening
from rowmill.schema.inference.hints import Hints, family_of_format
from rowmill.schema.names import match_names
from rowmill.schema.parsing.evidence import DATE, NUMBER, TIME

_LOOSE_TYPES = {NUMBER: "DOUBLE", DATE: "DATETIME", TIME: "TIME"}


def _as_steps(steps: Iterable[Step]) -> tuple[Step, ...]:
    return tuple(steps)


def _is_reader(_: Any, __: Any, value: Any) -> None:
    if not isinstance(value, Reader):
        raise OptionError(f"a Source takes a reader, such as CsvReader(path), not {type(value).__name__}.")


@attrs.frozen
class Source:
    """A reader, with steps of its own that come before the shared ones."""

    reader: Reader = attrs.field(validator=_is_reader)
    steps: tuple[Step, ...] = attrs.field(default=(), converter=_as_steps)
    shares_options: bool = attrs.field(default=False, kw_only=True, repr=False)
    """It is one of the tables of a source, so its `types` and `formats` may name the columns of another."""


def listed(sources: Iterable[Source]) -> list[Source]:
    """The sources, with the files that their paths have now."""
    return [
        attrs.evolve(source, reader=reader)
        for source in sources
        for reader in (source.reader.readers() if isinstance(source.reader, PathSource) else [source.reader])
    ]


Pool = tuple[int | None, int, str]
"""The group, unless the steps are shared, and the step and name at which a column's values end."""


class ColumnLineage(NamedTuple):
    pool: Pool
    """Source columns with the same pool end up in one column, so they are typed together."""
    final: str | None
    """The column that they come out of the steps as, if they do so unchanged."""
    cast: Field | None
    used: bool
    """Whether a step computes with them."""
    copies: frozenset[str]
    """The other columns in which they come out unchanged, as a derive step may have them."""
    surely_copied: bool
    """False if they pass through a user's function."""


class Declaration(NamedTuple):
    field: Field | None = None
    widening: Widening = NO_WIDENING
    loose: bool = False
    """The values may still choose the unit and zone."""
    from_format: bool = False


def _followed(step: Step, names: set[str]) -> set[str]:
    """The columns that hold these columns' values after a step."""
    return {after for name in names for after in (step.destination(name), *step.copies(name)) if after is not None}


@attrs.frozen(eq=False)
class Lineage:
    own_steps: tuple[tuple[Step, ...], ...]
    """For each group of sources. Those with no steps of their own are group 0."""
    steps: tuple[Step, ...]
    target: Entity | None = None
    """The entity that was given, or else the one that the destination has."""
    widening: Widening = NO_WIDENING
    tolerance: float = 0
    sets_aside: bool = False
    """Whether a failed row is rejected, as opposed to failing the load."""
    earlier_columns: tuple[str, ...] = ()
    """Those that only the files of earlier loads had, as far as this load needs them."""
    held: Container[str] = ()
    """The target's fields that may not widen, whatever `widening` allows."""
    guesses: dict[Any, Any] = attrs.field(factory=Memo, init=False)
    """What partitions have made of their columns alone, for the next that shows the same."""

    def follow(self, group: int, columns: Sequence[str], merged: dict[str, None] | None = None) -> list[ColumnLineage]:
        """Follow a file's columns. `merged` has the names under which groups meet, and gains this file's."""
        own, names = self.own_steps[group], dict(enumerate(columns))
        ended: dict[int, tuple[Pool, Field | None]] = {}
        used: set[int] = set()
        obscured: set[int] = set()
        copies: dict[int, set[str]] = {}
        for position, step in enumerate((*own, None, *self.steps), -len(own)):
            if step is None:
                if merged is not None and len(self.own_steps) > 1:
                    distinct = list(dict.fromkeys(names.values()))
                    shared = dict(zip(distinct, match_names(distinct, merged), strict=True))
                    names = {column: shared[name] for column, name in names.items()}
                    merged.update(dict.fromkeys(names.values()))
                continue
            if step.is_opaque:
                obscured.update(names, copies)
            copies = {column: _followed(step, copied) for column, copied in copies.items()}
            for column, name in list(names.items()):
                cast = None if column in used else step.declares(name)
                if step.uses(name):
                    used.add(column)
                    copies[column] = copies.get(column, set()) | step.copies(name)
                if cast or (destination := step.destination(name)) is None:
                    ended[column] = (group if position < 0 else None, position, names.pop(column)), cast
                else:
                    names[column] = destination
        found = []
        for column in range(len(columns)):
            pool, cast = ended.get(column) or ((None, len(self.steps) + 1, names[column]), None)
            copied = frozenset(copies.get(column, ()))
            found.append(ColumnLineage(pool, names.get(column), cast, column in used, copied, column not in obscured))
        return found

    def copy_targets(self, path: ColumnLineage) -> list[Field | None]:
        """The target's field for each copy of a column."""
        if self.target is None or not path.copies:
            return []
        return [self.target.get(name) for name in match_names(sorted(path.copies), self.target.names)]

    def _ends_only_as_text(self, path: ColumnLineage) -> bool:
        copies = self.copy_targets(path) if path.final is None and path.surely_copied else []
        return bool(copies) and all(copy and copy.type == "STRING" and not copy.untyped for copy in copies)

    def targets(self, paths: Sequence[ColumnLineage]) -> list[Field | None]:
        """The target's field for each of a file's columns."""
        if self.target is None:
            return [None] * len(paths)
        finals = list({path.final: None for path in paths if path.final is not None})
        matched = dict(zip(finals, match_names(finals, self.target.names), strict=True))
        return [None if path.final is None else self.target.get(matched[path.final]) for path in paths]

    def declarations(self, hints: Hints, columns: Sequence[str], paths: Sequence[ColumnLineage]) -> list[Declaration]:
        """What was said about each of a file's columns, by options, by a cast or by the target."""
        types = dict(zip(match_names(list(hints.types), columns), hints.types.values(), strict=True))
        formats = dict(zip(match_names(list(hints.formats), columns), hints.formats.values(), strict=True))
        found = []
        for column, path, target in zip(columns, paths, self.targets(paths), strict=True):
            spelling, field = formats.get(column), path.cast
            if column in types:
                field = Field(column, types[column], lenient=True)
            if target and (field is None or field.type == target.type):
                field = attrs.evolve(target, lenient=True) if field else target
                field = attrs.evolve(field, format=spelling) if spelling else field
                found.append(Declaration(field, NO_WIDENING if target.name in self.held else self.widening))
            elif field:
                found.append(Declaration(attrs.evolve(field, format=spelling or field.format), loose=True))
            elif spelling:
                field = Field(column, _LOOSE_TYPES[family_of_format(spelling)], format=spelling, lenient=True)
                found.append(Declaration(field, loose=True, from_format=True))
            elif self._ends_only_as_text(path):
                found.append(Declaration(Field(column)))
            else:
                found.append(Declaration())
        return found
