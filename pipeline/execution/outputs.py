"""The open destinations of a run, and the entity that each will get."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import attrs

from rowmill.pipeline.checks.row_rules import refuse_unusable_rules, rules_within
from rowmill.pipeline.planning.fitting import fit_to_contract, fit_to_store, with_key, without_leniency
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan, through_steps, without_null_objects
from rowmill.pipeline.planning.source_text import without_conventions
from rowmill.readers.partitions import Input
from rowmill.schema.aliases import known_as
from rowmill.schema.entity import Entity, Field, Rule
from rowmill.schema.errors import OptionError, WriteError, listing, quote
from rowmill.schema.inference.declared import Widening
from rowmill.schema.names import match_names
from rowmill.schema.widening import widen
from rowmill.stores.ledger import Entry, Ledger, Selection
from rowmill.stores.store import LOAD_ID, Store, StoreWriter
from rowmill.writers.writer import Destination, Writer

if TYPE_CHECKING:
    from rowmill.pipeline.incremental.edit import Edit


class Output:
    def __init__(self, writer: Writer, destination: Destination) -> None:
        self.writer, self.destination = writer, destination
        self.options = writer if isinstance(writer, StoreWriter) else None
        self.store = destination if isinstance(destination, Store) else None
        self.ledger = Ledger(self.store.ledger if self.store else ())
        self.takes: set[int] = set()
        """The numbers of the inputs that it is to get."""
        self.selections: dict[int, Selection] = {}
        self.renamed: dict[int, Entry] = {}
        self.records: list[Entry] = []
        """What the load adds to the ledger."""
        self.numbers: dict[int, int] = {}
        """For each input that it takes, the number of its ledger entry."""
        self.ages: dict[int, int] = {}
        """For each input of a replay, the number of the entry that rejected its rows."""
        self.load = "", ""
        self.merges = bool(self.options and self.options.mode == "merge")
        self.replaces = getattr(writer, "mode", None) == "replace"
        self.cursor = self.options.cursor if self.options else None
        self.widening = Widening(bool(self.store and self.store.ints_grow), bool(self.options and self.options.evolve))
        stored = self.store.stored if self.store else None
        self._load_id = stored.get(LOAD_ID) if stored else None
        self.tracks = self._tracks()
        self.stored = stored.with_fields(f for f in stored if f.name != LOAD_ID) if stored and self.tracks else stored
        """What the inputs are converted to, if rows stay."""
        self.adaptations: list[Callable[[Entity], Entity]] = []
        """What ties to other tables change in the entity, before it is fitted to the store."""
        self.editor: Callable[[Store, Entity, int], Edit] | None = None
        self.recorded_slices: Sequence[str] = ()
        """For a replay, the columns by which earlier loads replaced slices."""
        self.guard: Callable[[Edit], None] | None = None
        """For a replay, refuses the rows that would undo a later load."""

    def _tracks(self) -> bool:
        # A table that is kept through a replace has its column, and a fresh ledger.
        if self._load_id and (self.ledger.is_tracked or (self.options and not self.options.adds)):
            return True
        if self.store and self.store.was_tracked:
            return True
        if not (self.store and self.options and (self.options.track or self.options.replace_changed)):
            return False
        if self._load_id and any(each[0].null_count < len(each) for each in self.store.scan([LOAD_ID])):
            raise WriteError(
                f"{self.store.name} has a column {LOAD_ID} whose values are not from its own ledger, so it cannot be "
                "tracked. Rename or drop that column."
            )
        return True

    def deciding_columns(self) -> dict[str, str]:
        """Those by which stored rows give way, each with its option."""
        if not self.options:
            return {}
        latest = {self.options.latest_by: "latest_by"} if self.options.latest_by else {}
        return dict.fromkeys(self.options.replace_by, "replace_by") | latest

    def number_entries(self) -> None:
        self.numbers = {input: number for number, input in enumerate(sorted(self.takes), self.ledger.next_number)}

    def forget(self, input: Input) -> None:
        """Neither load it, nor remove what it was to replace."""
        selection = self.selections.pop(input.number, Selection())
        if (selection.held or selection.repeats) and input.number in self.takes:
            why = "to be merged under the edited job" if selection.repeats else "for its rows in the replaced slices"
            raise WriteError(
                f"{input.name} is in {self.destination.name}, and fails when it is read again {why}. "
                "To see why, load without `skip_bad_files`."
            )
        self.takes.discard(input.number)

    def noted_columns(self, entity: Entity) -> list[str]:
        """Those by which a later row would take the place of a rejected one."""
        names = match_names([*self.deciding_columns(), *self.recorded_slices], entity.names)
        return [name for name in dict.fromkeys([*entity.key, *names]) if name in entity] if self.store else []

    def entity_for(self, entity: Entity, notices: list[str]) -> Entity:
        stored, name = self.stored, self.destination.name
        for adapt in self.adaptations:
            entity = adapt(entity)
        key = (self.options and self.options.key) or (stored and stored.key) or entity.key
        if not key and self.store and self.store.old_key:
            key = self._old_key(self.store.old_key, entity, notices)
        if self.tracks and match_names([LOAD_ID], entity.names)[0] in entity:
            raise OptionError(
                f"the input has a column {LOAD_ID}, which {name} sets itself. Drop or rename it with a step."
            )
        if stored is not None:
            entity = fit_to_store(entity, stored, self.widening, name, notices)
            entity = attrs.evolve(entity, rules=self._stored_rules(stored, entity, notices))
            if lacking := [part for part in known_as(key, entity) if part not in entity]:
                raise WriteError(f"the input lacks the column {listing(lacking)}, which is the key of {name}.")
        if self.merges and not key:
            raise OptionError(f"{name}: mode merge needs `key=COLUMNS`, the columns that identify a row.")
        if self.tracks:
            load_id = attrs.evolve(self._load_id, required=False) if self._load_id else Field(LOAD_ID, "LONG")
            entity = entity.with_fields([*entity, load_id])
        entity = with_key(entity, key)
        self.destination.check(entity)
        return entity

    def _old_key(self, key: Sequence[str], entity: Entity, notices: list[str]) -> tuple[str, ...]:
        """A table keeps its key through a replace, for as long as it has those columns."""
        names = tuple(known_as(key, entity))
        if all(name in entity for name in names):
            return names
        notices.append(f"{self.destination.name} no longer has the key {listing(key)}, as the input lacks it.")
        return ()

    def _stored_rules(self, stored: Entity, entity: Entity, notices: list[str]) -> tuple[Rule, ...]:
        """A rule goes when its column is dropped from the table."""
        rules = rules_within(stored, stored.names)
        if not self.merges:
            return rules
        usable = rules_within(stored, entity.names)
        for rule in (rule for rule in rules if rule not in usable):
            notices.append(f"the rule {quote(rule.rule)} is not checked, as the input lacks a column that it reads.")
        return usable

    def edit(self, entity: Entity, memory: int) -> "Edit | None":
        """What takes the rows in place of a stage, if what becomes of them depends on stored ones."""
        store, options, selections = self.store, self.options, self.selections.items()
        replaced = {entry.number: input for input, selection in selections for entry in selection.replaces}
        if store and self.editor:
            return self.editor(store, entity, memory)
        if store and options and self.merges:
            from rowmill.pipeline.incremental.merge import Merge

            return Merge(store, options, entity, memory)
        # Which columns a file lacks is known only at its end.
        may_default = store and len(self.takes) > 1 and not store.defaulted.isdisjoint(entity.names)
        by = options.replace_by if options and options.replace_by else [n for n in self.recorded_slices if n in entity]
        if store and options and (replaced or by or may_default or (entity.key and self.ledger.entries)):
            from rowmill.pipeline.incremental.replacement import Replacement

            skipped = self._skipped_slices() if options.replace_by else {}
            again = {input for input in self.takes if input in self.selections and self.selections[input].held}
            return Replacement(store, entity, memory, replaced, by, skipped, again, bool(options.replace_by))
        return None

    def _skipped_slices(self) -> dict[int, list[str]]:
        """Of the inputs whose rows are stored, with those that replays added. One copy of a file stands for all."""
        ledger, newest = self.ledger, dict[int, tuple[int, list[str]]]()
        for input, selection in self.selections.items():
            if (held := selection.held) and (latest := ledger.latest(held.number)) and held.size >= latest.size:
                replays = [entry.slices for entry in ledger.family(held.number) if entry.is_replay]
                if held.digest == latest.digest or held.number == latest.number:
                    newest.setdefault(ledger.origin(held.number), (input, [held.slices or latest.slices, *replays]))
        for selection in self.selections.values():
            for origin in (selection.origin, *(entry.number for entry in selection.replaces)):
                newest.pop(origin, None)
        return {input: slices for input, slices in newest.values() if input not in self.takes}


def stored_target(outputs: Sequence[Output]) -> tuple[Entity | None, Widening]:
    """What text is read as, so that it reaches every table that exists unchanged, in whichever order they come."""
    stored = [(output, entity) for output in outputs if (entity := output.stored) is not None]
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
                        f"column {name!r} is {field.type} in {output.destination.name} and {first.type} in an earlier "
                        "output, and a run reads each value one way. Load them in separate runs."
                    )
                fields[name] = attrs.evolve(first, type=wider)
    widenings = [output.widening for output, _ in stored]
    return Entity(fields.values()), Widening(*map(any, zip(*widenings, strict=True)))


def fit_to_outputs(plan: TypePlan, lineage: Lineage, contract: Entity | None, outputs: Sequence[Output]) -> TypePlan:
    plan, notices = through_steps(plan, lineage), list[str]()
    entity = without_null_objects(plan) if contract is None else fit_to_contract(plan.output, contract, notices)
    refuse_unusable_rules(entity)
    by_output = []
    for output in outputs:
        fitted = output.entity_for(without_conventions(entity).enforced(), notices)
        if output.options and contract is None:
            fitted = without_leniency(fitted, output.stored)
        by_output.append(fitted)
    return attrs.evolve(plan, entity=entity, by_output=by_output, fitting_notices=notices)
