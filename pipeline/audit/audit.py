"""A load with no outputs, which notes each fault where a load would stop."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
from typing_extensions import override

from rowmill.pipeline.audit.auditor import Auditor, LateFaults, entity_names
from rowmill.pipeline.audit.result import EXTRA_COLUMN, MISSING_COLUMN, REFERENCES, CheckResult, Fault
from rowmill.pipeline.audit.tally import EXAMPLE_ROWS, FaultTally
from rowmill.pipeline.audit.wording import unexpected
from rowmill.pipeline.checks.catalog import Unique
from rowmill.pipeline.checks.check import Check, RowsAtFault, Running, Surroundings
from rowmill.pipeline.checks.row_rules import refuse_unusable_rules, rules_within
from rowmill.pipeline.execution.attempt import Attempt
from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.passes import Progress
from rowmill.pipeline.execution.result import TaskResult
from rowmill.pipeline.execution.run import Run
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.planning.fitting import with_null_objects_spread
from rowmill.pipeline.planning.plan import TypePlan, through_steps
from rowmill.pipeline.tables.references import Refers
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, RowError
from rowmill.schema.names import match_names
from rowmill.schema.options.declaring import option_names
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
    subjects = {name: _Subject(each, name) for name, each in named}
    while True:
        tables = {each: each.load(max_faults, progress) for each in subjects.values()}
        try:
            receipt = Run(pipeline.settings).execute(list(tables.values()))
            break
        except RowError as error:
            if not any(each.settle(error) for each, table in tables.items() if table.is_unsettled):
                raise
    results = [each.result(table) for each, table in tables.items()]
    return CheckResult.of_tables(results, [*notices, *receipt.notices])


class _Subject:
    """One table. A column that leaves it open how its values are written would stop a load before any row."""

    def __init__(self, pipeline: Pipeline, name: str | None) -> None:
        if pipeline.steps or pipeline.checks or any(source.steps for source in pipeline.sources):
            raise OptionError("check takes a source as it is. To try steps and checks, use `dry_run=True`.")
        if (contract := pipeline.table_load().entity) is None:
            lacking = "check needs `entity=FILE`" if name is None else f"check has no entity for table {name!r}"
            raise OptionError(f"{lacking}. Make one with `rowmill infer SOURCE > NEW.yaml`.")
        refuse_unusable_rules(contract)
        self._pipeline, self._name, self._contract, self._entity = pipeline, name, contract, contract
        self._unreadable: dict[str, Fault] = {}

    def load(self, most: int, progress: Progress | None) -> "Audit":
        table = Audit(self._pipeline.sources, entity=self._entity, progress=progress, called=self._name)
        table.most = most
        return table

    @cached_property
    def _evidence(self) -> dict[str, Evidence]:
        return attrs.evolve(self._pipeline, entity=None).infer(thorough=True, union=True).evidence

    def settle(self, error: RowError) -> bool:
        """Choose how the error's column is read, or else make a fault of all of it. False if it is no such error."""
        entity, (name,) = self._entity, match_names([error.column or ""], self._entity.names)
        if error.line is not None or name not in entity or name in self._unreadable:
            return False
        field = _by_majority(entity[name], self._evidence.get(error.column or "", Evidence()))
        if field == entity[name]:
            reason = str(error).partition(f"column {error.column!r}: ")[2]
            self._unreadable[name] = Fault(error.source, None, name, None, "type", "error", reason)
            field, entity = Field(name), attrs.evolve(entity, rules=rules_within(entity, set(entity.names) - {name}))
        self._entity = entity.with_fields(field if each.name == name else each for each in entity)
        return True

    def result(self, table: "Audit") -> CheckResult:
        tally = table.tally if table.inputs else FaultTally(self._entity, table.most, self._name)
        tally.add_columns([*table.column_faults(), *self._unreadable.values()])
        return CheckResult(
            inputs=tuple(each.name for each in table.inputs),
            rows=tally.rows,
            faulty_rows=tally.faulty_rows,
            counts=tuple(tally.counts(self._contract)),
            faults=tuple(tally.faults),
            examples=tuple(tally.examples),
            notices=self._contract.notices,
        )


def _by_majority(field: Field, evidence: Evidence) -> Field:
    """Where a column mixes two decimal marks or date orders, the rarer one is the fault."""
    for option, by_trait in _CONVENTIONS.items():
        if getattr(field, option) is None and all(map(evidence.times, by_trait)):
            settled: dict[str, Any] = {option: by_trait[max(by_trait, key=evidence.times)]}
            return attrs.evolve(field, **settled)
    return field


class Audit(TableLoad):
    most = MAX_FAULTS
    found_late: list[LateFaults] | None = None
    """Known only after a whole pass. Their lines are found on the next."""

    is_unsettled = False

    @override
    def settle_types(self) -> None:
        self.is_unsettled = True
        super().settle_types()
        self.is_unsettled = False

    @override
    def _leave_out_incomplete(self) -> None:
        """They are listed by `column_faults`."""

    def _names(self, entity: Entity) -> list[str]:
        """Those of a source's columns, as the contract spells them."""
        assert self.entity is not None
        own = with_null_objects_spread(entity, self.entity).names
        return [name or each for name, each in zip(entity_names(self.lineage, own), own, strict=True)]

    @override
    def _fitted(self, plan: TypePlan) -> TypePlan:
        """A missing column is one fault, and not one for each row."""
        assert self.entity is not None
        plan, contract = through_steps(plan, self.lineage), self.entity
        present = set(self._names(plan.output))
        fields = [field for field in contract if field.name in present or field.optional]
        names = {field.name for field in fields}
        entity = Entity(fields, contract.key if names.issuperset(contract.key) else (), rules_within(contract, names))
        return attrs.evolve(plan, entity=entity)

    @override
    def _begin(self, plan: TypePlan, faults: Sequence[RowsAtFault]) -> Attempt:
        self.tally = FaultTally(plan.entity, self.most, self.called)
        return AuditAttempt(self, plan, self._engine)

    def column_faults(self) -> list[Fault]:
        assert self.entity is not None
        faults = []
        for each in self.inputs:
            names = self._names(Entity(field for field, _ in self.plan.conversions[each.number].values()))
            has = set(names)
            absent = [name for name in self.entity.names if name not in has]
            for name in (name for name in names if name not in self.entity):
                faults.append(Fault(each.name, None, name, None, EXTRA_COLUMN, "error", unexpected(name, absent)))
            for name in (name for name in absent if not self.entity[name].optional):
                faults.append(Fault(each.name, None, name, None, MISSING_COLUMN, "error", "the column is missing"))
        return faults


class AuditAttempt(Attempt):
    def __init__(self, audit: Audit, plan: TypePlan, engine: Engine) -> None:
        self._audit, self._kinds = audit, dict[Running, tuple[str, bool]]()
        super().__init__(plan, audit.lineage, (), (), audit.settings, engine, (), None, audit.ties)
        given = {name: getattr(self.transform, name) for name in option_names(type(self.transform))}
        self.transform = Auditor(**given, found_late=audit.found_late or (), most=max(audit.most, EXAMPLE_ROWS))

    @override
    def _start_checks(self) -> list[tuple[int | None, Running]]:
        entity = self.plan.entity
        wanted: dict[tuple[str, ...], tuple[str, bool]] = {(f.name,): ("unique", f.warns) for f in entity if f.unique}
        wanted |= {entity.key: ("key", False)} if entity.key else {}
        checks: list[tuple[Check, tuple[str, bool]]] = [
            (Unique(columns), kind) for columns, kind in wanted.items() if self._audit.found_late is None
        ]
        for check in self.ties.checks:
            # An orphan's own children have a parent, since no row is set aside.
            checks.append(
                (attrs.evolve(check, sets_aside=False) if isinstance(check, Refers) else check, (REFERENCES, False))
            )
        for check, kind in checks:
            running = check.start(entity, Surroundings(self._settings.holding_memory // len(checks)))
            self._working.callback(running.close)
            self._kinds[running] = kind
        return [(None, running) for running in self._kinds]

    @override
    def _watch_repeats(self) -> dict[Running, str]:
        return {}

    @override
    def accept(self, number: int, result: TaskResult) -> None:
        assert result.encoded is not None
        for running, summary in zip(self._kinds, result.summaries, strict=True):
            running.add(summary)
        self._audit.tally.add(*result.encoded)

    @override
    def finish_checks(self) -> None:
        found_late = []
        with self._working:
            for running, kind in self._kinds.items():
                try:
                    running.finish()
                except RowsAtFault as fault:
                    found_late.append(LateFaults(fault, *kind))
        if found_late and self._audit.found_late is None:
            self._audit.found_late = found_late
            raise found_late[0].rows
