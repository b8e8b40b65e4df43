"""What the user asks of one table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import attrs

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.planning.lineage import Lineage, Source
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.steps.step import Step
from rowmill.schema.entity import Entity
from rowmill.schema.errors import RowError
from rowmill.schema.parsing.scan import Depth
from rowmill.writers.writer import Writer

Progress = Callable[[int, float | None], None]
"""Told the pass, from 1, and the share of it that is done, if that is known."""


class Undo(NamedTuple):
    """The entries to take out: one by its number, those of a file, or else those of the last load."""

    number: int | None = None
    file: str | None = None


class Auditing(Protocol):
    """`check` lists the faults at which a load would stop."""

    def fit(self, plan: TypePlan, lineage: Lineage) -> TypePlan:
        """Complete a plan, whatever columns the input lacks or adds."""

    def settled(self, entity: Entity, error: RowError) -> Entity | None:
        """An entity under which the error's column can be read, if it is that kind of error."""

    def staging(self, attempt: Any, plan: TypePlan) -> Any:
        """Takes the place of `Staging`."""


@attrs.frozen(eq=False)
class TableSpec:
    sources: Sequence[Source] = ()
    steps: Sequence[Step] = ()
    entity: Entity | None = None
    checks: Sequence[Check] = ()
    writers: Sequence[Writer] = ()
    name: str | None = None
    """Only if it is one of several tables."""
    depth: Depth = Depth.QUICK
    progress: Progress | None = None
    types_only: bool = False
    """Stop once the entity is known."""
    replays: bool = False
    """Its inputs are the lines of the rejects file, in place of the sources."""
    undo: Undo | None = None
    auditing: Auditing | None = None
