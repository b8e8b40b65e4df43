"""A table whose inputs are listed and whose outputs are open, and one attempt at it. Neither ever changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import attrs

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.inputs.earlier_columns import with_earlier_columns
from rowmill.pipeline.loading.known import Known
from rowmill.pipeline.loading.lists import Lists
from rowmill.pipeline.loading.outputs import Output, fit_to_outputs, target_of
from rowmill.pipeline.loading.review import Tolerance
from rowmill.pipeline.loading.selected import LoadId, Selected
from rowmill.pipeline.loading.spec import TableSpec
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.steps.step import Step
from rowmill.readers.partitions import Input
from rowmill.schema.caching import cached_property
from rowmill.schema.entity import Entity
from rowmill.schema.inference.tolerance import share_of


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Table:
    spec: TableSpec
    """With its sources listed and its steps prepared."""
    settings: Settings
    default_name: str
    """What a table made from its inputs is called."""
    inputs: Sequence[Input] = ()
    own_steps: tuple[tuple[Step, ...], ...] = ((),)
    """For each group of sources."""
    tolerance: Tolerance
    load: LoadId = attrs.Factory(LoadId.new)
    notices: list[str] = attrs.Factory(list)
    """What the listing and the writers have to say."""
    outputs: Sequence[Output] = ()
    lists: Lists | None = None
    """If it has or may get child tables."""
    parent: Table | None = None
    list_column: str | None = None
    """For a child table, where its parent has its rows."""

    @property
    def lead(self) -> Output | None:
        """The output beside which related tables are looked for."""
        return next((output for output in self.outputs if output.store), next(iter(self.outputs), None))

    @cached_property
    def name(self) -> str:
        if self.spec.name or not (self.lead and self.lead.store):
            return self.spec.name or self.default_name
        return self.lead.place.name

    @property
    def root(self) -> Table:
        """The table from whose files its rows come."""
        return self.parent.root if self.parent else self

    def descends_from(self, other: Table) -> bool:
        return self.parent is not None and (self.parent is other or self.parent.descends_from(other))

    def steps_of(self, input: Input) -> tuple[Step, ...]:
        return (*self.own_steps[input.group], *self.spec.steps)


@attrs.frozen(kw_only=True, eq=False, slots=False)
class TableAttempt:
    """All that the steps of an attempt at one table depend on."""

    table: Table
    known: Known
    selected: Selected
    engine: Engine
    stack: ExitStack
    """Rolls back whatever has not been committed, when the attempt ends."""
    is_dry: bool
    """The attempt will not be committed, so rows are checked and not staged."""
    references: Sequence[Check] = ()
    """They finish last, so that they see only the rows that no other check rejects."""
    related: Callable[[Output, Entity], Entity] = lambda _, entity: entity
    """Makes the changes that other tables call for in an output's entity."""
    xml_lists: frozenset[str] = frozenset()
    """The elements that its root is reading as lists."""
    child_key: tuple[str, ...] = ()
    """For a child table, its parent's key and the position. It cannot repeat."""

    @property
    def contract(self) -> Entity | None:
        return self.table.spec.entity if self.known.entity is None else self.known.entity

    @cached_property
    def outputs(self) -> list[Output]:
        """Those that get rows."""
        return [share.output for share in self.selected.taking]

    @cached_property
    def inputs(self) -> Sequence[Input]:
        """Those to read."""
        known, inputs = self.known, []
        for each in self.selected.inputs:
            if new := known.layouts.get(each.number):
                each = attrs.evolve(each, partitions=new.partitions, revised=new.revised)
            if rows := known.swaying.get(each.number):
                each = attrs.evolve(each, settled={**rows.settled, **each.settled})
            inputs.append(each)
        return with_earlier_columns(inputs, known.earlier_columns)

    @cached_property
    def lineage(self) -> Lineage:
        table, settings = self.table, self.table.settings
        target, widening = target_of(self.outputs, self.contract)
        tolerance = share_of(settings.tolerance, "tolerance") if settings.tolerance else 0
        sets_aside = settings.rejects is not None
        steps, earlier = tuple(table.spec.steps), tuple(self.known.earlier_columns)
        lineage = Lineage(table.own_steps, steps, target, widening, tolerance, sets_aside, earlier, self.contract or ())
        if not (target and target.has_aliases):
            return lineage
        from rowmill.pipeline.planning.aliases import with_aliases

        return with_aliases(lineage)

    @property
    def row_limit(self) -> int | None:
        """The number of rows after which no output wants more, and nothing else needs them."""
        spec = self.table.spec
        limits = [getattr(writer, "limit", None) for writer in spec.writers]
        needs_all = spec.checks or self.table.settings.rejects or spec.entity or not limits or None in limits
        return None if needs_all else max(limit or 0 for limit in limits)

    def fitted(self, plan: TypePlan) -> TypePlan:
        """The plan, completed with what the steps make and each output gets."""
        if auditing := self.table.spec.auditing:
            return auditing.fit(plan, self.lineage)
        return fit_to_outputs(plan, self.lineage, self.contract, self.outputs, self._related)

    def _related(self, output: Output, entity: Entity) -> Entity:
        lists, entity = self.table.lists, self.related(output, entity)
        return lists.without_lists(entity, self.known.lists.json) if lists else entity
