"""An open destination, and the entity that it will get."""

from collections.abc import Callable, Container, Sequence

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.row_rules import refuse_unusable_rules, rules_within
from rowmill.pipeline.planning.fitting import fit_to_contract, fit_to_store, with_key, without_leniency
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan, through_steps, without_null_objects
from rowmill.pipeline.planning.source_text import without_conventions
from rowmill.schema.aliases import known_as, match_fields
from rowmill.schema.entity import Entity, Field, Rule
from rowmill.schema.errors import OptionError, WriteError, listing, quote
from rowmill.schema.inference.declared import Widening
from rowmill.schema.names import match_names
from rowmill.schema.parsing.date_shapes import NANOSECONDS
from rowmill.schema.widening import widen
from rowmill.stores.ledger import Entry, Ledger, keeps_history
from rowmill.stores.place import Place
from rowmill.stores.store import LOAD_ID, VALID_FROM, Store
from rowmill.stores.write_rule import WriteRule
from rowmill.writers.writer import Destination, Job, Writer


class MissingKey(OptionError):
    """A merge has nothing by which to match its rows."""


@attrs.frozen(eq=False)
class Output:
    writer: Writer
    destination: Destination
    store: Store | None
    """The destination, if it is one."""
    ledger: Ledger
    rule: WriteRule
    stored: Entity | None
    """What the inputs are converted to, if the table stays."""

    @classmethod
    def of(cls, writer: Writer, destination: Destination, rule: WriteRule, job: Job) -> "Output":
        if not isinstance(store := destination, Store):
            return cls(writer, destination, None, Ledger(), rule, None)
        if rule.keeps_history or keeps_history(store.ledger):
            store, rule = _with_history(store, rule, job), attrs.evolve(rule, keeps_history=True)
        ledger, stored = Ledger.of(store.ledger), store.stored
        rule = attrs.evolve(rule, tracks=_tracks(store, ledger, rule))
        stored = stored.with_fields(f for f in stored if f.name != LOAD_ID) if stored and rule.tracks else stored
        return cls(writer, store, store, ledger, rule, stored)

    @property
    def name(self) -> str:
        return self.destination.name

    @property
    def place(self) -> Place:
        return Place.of(self.writer, self.store)

    @property
    def entries_with_rejects(self) -> list[Entry]:
        """With those that were undone."""
        known = self.ledger.at_hand
        return [entry for entry in (*known.entries.values(), *known.undone) if entry.rejected]

    @property
    def widening(self) -> Widening:
        return Widening(bool(self.store and self.store.ints_grow), self.rule.evolves)

    def noted_columns(self, entity: Entity) -> list[str]:
        """Those by which a later row would take the place of a rejected one."""
        names = match_names([*self.rule.deciding_columns, *self.rule.slices], entity.names)
        return [name for name in dict.fromkeys([*entity.key, *names]) if name in entity] if self.store else []

    def entity_for(self, entity: Entity, notices: list[str]) -> Entity:
        stored, store, name = self.stored, self.store, self.name
        key = self.rule.key or (stored and stored.key) or entity.key
        if not key and store and store.old_key:
            key = self._old_key(store.old_key, entity, notices)
        if self.rule.tracks and match_names([LOAD_ID], entity.names)[0] in entity:
            raise OptionError(
                f"the input has a column {LOAD_ID}, which {name} sets itself. Drop or rename it with a step."
            )
        if self.rule.delete_when is not None:
            entity = self._without_marker(self.rule.delete_when, entity, notices)
        if stored is not None:
            entity = fit_to_store(entity, stored, self.widening, name, notices, self.rule.whole_rows)
            entity = attrs.evolve(entity, rules=self._stored_rules(stored, entity, notices))
            if lacking := [part for part in known_as(key, entity) if part not in entity]:
                raise WriteError(f"the input lacks the column {listing(lacking)}, which is the key of {name}.")
        if stored and store and self.rule.whole_rows:
            lacks = (field for field in stored if field.name not in entity and field.name not in store.generated)
            entity = entity.with_fields([*entity, *lacks])
        if self.rule.merges and not key:
            raise MissingKey(f"{name}: mode merge needs `key=COLUMNS`, the columns that identify a row.")
        if self.rule.tracks:
            load_id = store.stored.get(LOAD_ID) if store and store.stored else None
            load_id = attrs.evolve(load_id, required=False) if load_id else Field(LOAD_ID, "LONG")
            entity = entity.with_fields([*entity, load_id])
        entity = with_key(entity, key)
        self.destination.check(entity)
        return entity

    def _without_marker(self, expression: str, entity: Entity, notices: list[str]) -> Entity:
        """A table that lacks a column of the expression need not gain it."""
        from rowmill.pipeline.expressions.expression import bind_condition
        from rowmill.pipeline.expressions.syntax import parse

        bind_condition(expression, entity)
        if self.stored is None or self.rule.evolves:
            return entity
        read = list(parse(expression).columns)
        unstored = [name for name, own in zip(read, known_as(read, self.stored), strict=True) if own not in self.stored]
        notices += [f"column {name!r} only marks deletes, as {self.name} has no such column." for name in unstored]
        return entity.with_fields(field for field in entity if field.name not in unstored)

    def _old_key(self, key: Sequence[str], entity: Entity, notices: list[str]) -> tuple[str, ...]:
        """A table keeps its key through a replace, for as long as it has those columns."""
        names = tuple(known_as(key, entity))
        if all(name in entity for name in names):
            return names
        if VALID_FROM in key and VALID_FROM not in entity:
            raise WriteError(f"{self.name} keeps history, which a replace would erase. To do so, use `recreate=True`.")
        notices.append(f"{self.name} no longer has the key {listing(key)}, as the input lacks it.")
        return ()

    def _stored_rules(self, stored: Entity, entity: Entity, notices: list[str]) -> tuple[Rule, ...]:
        """A rule goes when its column is dropped from the table."""
        rules = rules_within(stored, stored.names)
        if not self.rule.merges:
            return rules
        usable = rules_within(stored, entity.names)
        for rule in (rule for rule in rules if rule not in usable):
            notices.append(f"the rule {quote(rule.rule)} is not checked, as the input lacks a column that it reads.")
        return usable


def _with_history(store: Store, rule: WriteRule, job: Job) -> Store:
    from rowmill.stores.history import History

    if not rule.merges:
        raise WriteError(f'{store.name} keeps history, so it takes no append and no undo. Use `mode="merge"`.')
    return History(store, job)


def _tracks(store: Store, ledger: Ledger, rule: WriteRule) -> bool:
    """A table remembers that it is tracked. One that is kept through a replace has its column, and a fresh ledger."""
    has_column = LOAD_ID in (store.stored or ())
    if store.was_tracked or (has_column and (ledger.is_tracked or not rule.keeps_rows)):
        return True
    if rule.tracks and has_column and any(each[0].null_count < len(each) for each in store.scan([LOAD_ID])):
        raise WriteError(
            f"{store.name} has a column {LOAD_ID} whose values are not from its own ledger, so it cannot be "
            "tracked. Rename or drop that column."
        )
    return rule.tracks


def _takes_other_columns(outputs: Sequence[Output], contract: Entity | None) -> bool:
    return contract is None or any(output.rule.evolves for output in outputs)


def target_of(outputs: Sequence[Output], contract: Entity | None) -> tuple[Entity | None, Widening]:
    """What text is read as: the entity that was given, and for any other columns the tables that exist."""
    stored = [(output, entity) for output in outputs if (entity := output.stored) is not None]
    if contract is None:
        return _stored_target(stored)
    if not _takes_other_columns(outputs, contract):
        return contract, Widening()
    others, widening = _stored_target([(output, _beyond(contract, entity)) for output, entity in stored])
    return contract.with_fields([*contract, *(others or ())]), widening


def _beyond(contract: Entity, stored: Entity) -> Entity:
    given = match_fields(contract, stored)
    return Entity(field for field in stored if field.name not in given)


def _stored_target(stored: Sequence[tuple[Output, Entity]]) -> tuple[Entity | None, Widening]:
    """Text must reach every table unchanged, in whichever order they come."""
    if len(stored) < 2:
        return (stored[0][1], stored[0][0].widening) if stored else (None, Widening())
    fields: dict[str, Field] = {}
    for output, entity in stored:
        for name, field in zip(match_names(entity.names, fields), entity, strict=True):
            first = fields.setdefault(name, field.renamed(name))
            if first.type != field.type:
                wider = None if "FLOAT" in (first.type, field.type) else widen(first.arrow, field.arrow)
                if wider is None:
                    raise OptionError(
                        f"column {name!r} is {field.type} in {output.name} and {first.type} in an earlier "
                        "output, and a run reads each value one way. Load them in separate runs."
                    )
                fields[name] = attrs.evolve(first, type=wider)
    widenings = [output.widening for output, _ in stored]
    return Entity(fields.values()), Widening(*map(any, zip(*widenings, strict=True)))


def _without_idle_nanoseconds(entity: Entity, plan: TypePlan, store: Store, held: Container[str]) -> Entity:
    """pandas counts every time in nanoseconds. One that needs none should not become text for their sake."""

    def narrowed(field: Field) -> Field:
        dtype, found = field.arrow, plan.findings.get(field.name)
        if getattr(dtype, "unit", "") != "ns" or pa.types.is_duration(dtype) or field.lenient or not found:
            return field
        micro = pa.timestamp("us", dtype.tz) if pa.types.is_timestamp(dtype) else pa.time64("us")
        is_idle = NANOSECONDS not in found.evidence.traits and store.has_type(micro) and not store.has_type(dtype)
        return attrs.evolve(field, type=micro) if is_idle else field

    return entity.with_fields(field if field.name in held else narrowed(field) for field in entity)


def fit_to_outputs(
    plan: TypePlan,
    lineage: Lineage,
    contract: Entity | None,
    outputs: Sequence[Output],
    related: Callable[[Output, Entity], Entity],
) -> TypePlan:
    """`related` makes the changes that other tables call for, before an entity is fitted to its store."""
    plan, notices = through_steps(plan, lineage), list[str]()
    is_open, held = _takes_other_columns(outputs, contract), contract or ()
    entity = without_null_objects(plan) if is_open else plan.output
    entity = entity if contract is None else fit_to_contract(entity, contract, notices, is_open)
    refuse_unusable_rules(entity)
    by_output = []
    for output in outputs:
        own = without_conventions(entity).enforced()
        own = _without_idle_nanoseconds(own, plan, output.store, held) if output.store else own
        fitted = output.entity_for(related(output, own), notices)
        by_output.append(without_leniency(fitted, output.stored, held) if output.store else fitted)
    return attrs.evolve(plan, entity=entity, by_output=by_output, fitting_notices=notices)
