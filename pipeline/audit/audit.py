"""A load with no outputs, which notes each fault where a load would stop."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs

from rowmill.pipeline.audit.auditor import Auditor, entity_names
from rowmill.pipeline.audit.result import EXTRA_COLUMN, MISSING_COLUMN, CheckResult, Fault
from rowmill.pipeline.audit.tally import EXAMPLE_ROWS, FaultTally
from rowmill.pipeline.audit.wording import unexpected
from rowmill.pipeline.checks.check import RowsAtFault, Running, Surroundings
from rowmill.pipeline.checks.parents import Refers
from rowmill.pipeline.checks.row_rules import refuse_unusable_rules, rules_within
from rowmill.pipeline.checks.unique import implied_by
from rowmill.pipeline.execution.result import TaskResult
from rowmill.pipeline.execution.task import Task
from rowmill.pipeline.loading.known import Finding
from rowmill.pipeline.loading.load import run
from rowmill.pipeline.loading.spec import Progress
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.loading.staging import Staging
from rowmill.pipeline.loading.table import TableAttempt
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.planning.fitting import with_null_objects_spread
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan, through_steps
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, RowError
from rowmill.schema.inference.declared import UnsettledColumn
from rowmill.schema.names import match_names
from rowmill.schema.options.declaring import option_names
from rowmill.schema.overriding import override
from rowmill.schema.parsing.date_shapes import DAY_FIRST, MONTH_FIRST
from rowmill.schema.parsing.evidence import Evidence
from rowmill.schema.parsing.number_shapes import PROVES

MAX_FAULTS = 1000
_CONVENTIONS = {"decimal": {PROVES + ".": ".", PROVES + ",": ","}, "date_order": {DAY_FIRST: "DMY", MONTH_FIRST: "MDY"}}


def audit(pipeline: Pipeline, max_faults: int = MAX_FAULTS, progress: Progress | None = None) -> CheckResult:
    """Every fault that the pipeline's sources have under its entity or schema."""
    if max_faults < 1:
        raise OptionError(f"max_faults must be 1 or more, not {max_faults}.")
    unset = {"max_rejects": None, "tolerance": None, "skip_bad_files": False}
    pipeline = pipeline.without_outputs().using(rejects=os.devnull, dry_run=True, **unset)
    notices: list[str] = []
    named = pipeline.split(notices).items() if pipeline.has_tables else [(None, pipeline)]
    specs = [each.spec(name=name, progress=progress, auditing=Audit(each, name, max_faults)) for name, each in named]
    receipt, staged = run(specs, pipeline.settings)
    results = {each.table.spec.name: each.table.spec.auditing.result(each) for each in staged}  # type: ignore[union-attr]
    return CheckResult.of_tables([results[spec.name] for spec in specs], [*notices, *receipt.notices])


class Audit:
    """What the load of one table does differently, when it is to list its faults."""

    def __init__(self, pipeline: Pipeline, name: str | None, most: int) -> None:
        if pipeline.steps or pipeline.checks or any(source.steps for source in pipeline.sources):
            raise OptionError("check takes a source as it is. To try steps and checks, use `dry_run=True`.")
        if (contract := pipeline.spec().entity) is None:
            lacking = "check needs `entity=FILE`" if name is None else f"check has no entity for table {name!r}"
            raise OptionError(f"{lacking}. Make one with `rowmill infer SOURCE > NEW.yaml`.")
        refuse_unusable_rules(contract)
        self._pipeline, self._name, self._contract, self._most = pipeline, name, contract, most
        self._unreadable: dict[str, Fault] = {}

    @cached_property
    def _evidence(self) -> dict[str, Evidence]:
        return attrs.evolve(self._pipeline, entity=None).infer(thorough=True, union=True).evidence

    def settled(self, entity: Entity, error: RowError) -> Entity | None:
        """Choose how the error's column is read, or else make a fault of all of it."""
        (name,) = match_names([error.column or ""], entity.names)
        if not isinstance(error, UnsettledColumn) or name not in entity or name in self._unreadable:
            return None
        field = _by_majority(entity[name], self._evidence.get(error.column or "", Evidence()))
        if field == entity[name]:
            self._unreadable[name] = Fault(error.source, None, name, None, "type", "error", error.reason)
            field, entity = Field(name), attrs.evolve(entity, rules=rules_within(entity, set(entity.names) - {name}))
        return entity.with_fields(field if each.name == name else each for each in entity)

    def fit(self, plan: TypePlan, lineage: Lineage) -> TypePlan:
        """A missing column is one fault, and not one for each row."""
        plan, contract = through_steps(plan, lineage), lineage.target or self._contract
        present = set(_names(plan.output, lineage))
        fields = [field for field in contract if field.name in present or field.optional]
        names = {field.name for field in fields}
        entity = Entity(fields, contract.key if names.issuperset(contract.key) else (), rules_within(contract, names))
        return attrs.evolve(plan, entity=entity)

    def staging(self, attempt: TableAttempt, plan: TypePlan) -> "AuditStaging":
        return AuditStaging(attempt, plan, FaultTally(plan.entity, self._most, self._name), self._most)

    def result(self, staged: Staged) -> CheckResult:
        is_read = isinstance(staged.staging, AuditStaging)
        tally = staged.staging.tally if is_read else FaultTally(self._contract, self._most, self._name)  # type: ignore[union-attr]
        tally.add_columns([*self._column_faults(staged), *self._unreadable.values()])
        return CheckResult(
            inputs=tuple(each.name for each in staged.selected.inputs),
            rows=tally.rows,
            faulty_rows=tally.faulty_rows,
            counts=tuple(tally.counts(self._contract)),
            faults=tuple(tally.faults),
            examples=tuple(tally.examples),
            notices=self._contract.notices,
        )

    def _column_faults(self, staged: Staged) -> Iterator[Fault]:
        entity = self._contract
        for each in staged.selected.inputs if staged.plan else ():
            assert staged.plan
            own = Entity(field for field, _ in staged.plan.conversions[each.number].values())
            names = dict.fromkeys(_names(own, staged.attempt.lineage))
            absent = [name for name in entity.names if name not in names]
            for name in (name for name in names if name not in entity):
                yield Fault(each.name, None, name, None, EXTRA_COLUMN, "error", unexpected(name, absent))
            for name in (name for name in absent if not entity[name].optional):
                yield Fault(each.name, None, name, None, MISSING_COLUMN, "error", "the column is missing")


def _names(entity: Entity, lineage: Lineage) -> list[str]:
    """Those of a source's columns, as the contract spells them."""
    own = with_null_objects_spread(entity, lineage.target or Entity(())).names
    return [name or each for name, each in zip(entity_names(lineage, own), own, strict=True)]


def _by_majority(field: Field, evidence: Evidence) -> Field:
    """Where a column mixes two decimal marks or date orders, the rarer one is the fault."""
    for option, by_trait in _CONVENTIONS.items():
        if getattr(field, option) is None and all(map(evidence.times, by_trait)):
            settled: dict[str, Any] = {option: by_trait[max(by_trait, key=evidence.times)]}
            return attrs.evolve(field, **settled)
    return field


class AuditStaging(Staging):
    """The rows that repeat a key or lack a parent are known only after a whole pass. The next finds their lines."""

    def __init__(self, attempt: TableAttempt, plan: TypePlan, tally: FaultTally, most: int) -> None:
        self.tally = tally
        super().__init__(attempt, plan)
        given = {name: getattr(self.transform, name) for name in option_names(type(self.transform))}
        self.transform = Auditor(**given, most=max(most, EXAMPLE_ROWS))

    @override
    def start_checks(self) -> list[tuple[int | None, Running]]:
        entity, references = self.plan.entity, self.attempt.references
        checks = [] if self.attempt.known.bad_rows else implied_by([entity])
        # An orphan's own children have a parent, since no row is set aside.
        checks += [attrs.evolve(each, sets_aside=False) if isinstance(each, Refers) else each for each in references]
        return [(None, running) for running in self.started(checks, entity, Surroundings)]

    @override
    def add(self, task: Task, result: TaskResult) -> None:
        assert result.encoded is not None
        for (_, running), summary in zip(self.checks, result.summaries, strict=True):
            running.add(summary)
        self.tally.add(*result.encoded)

    @override
    def resolve(self) -> list[Finding]:
        found: list[Finding] = []
        for _, running in self.checks:
            try:
                running.finish()
            except RowsAtFault as fault:
                found.append(fault)
        return [] if self.attempt.known.bad_rows else found
