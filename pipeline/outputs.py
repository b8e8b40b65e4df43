"""The open destinations of a run, and the entity that each will get."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from rowmill.pipeline.fitting import fit_to_contract, fit_to_store, with_key
from rowmill.pipeline.plan import Shape, Typing, shape_of
from rowmill.pipeline.route import Route
from rowmill.schema.declared import Latitude
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, listing
from rowmill.schema.names import match_names
from rowmill.schema.rules import check_rules
from rowmill.writers.writer import Destination, StoreWriter, Writer


@attrs.define(eq=False)
class Output:
    writer: Writer
    destination: Destination
    takes: set[int]
    """The numbers of the feeds that its ledger does not have yet."""

    @property
    def store(self) -> StoreWriter | None:
        return self.writer if isinstance(self.writer, StoreWriter) else None

    @property
    def merges(self) -> bool:
        return bool(self.store and self.store.mode == "merge")

    @property
    def latitude(self) -> Latitude:
        return Latitude(self.destination.ints_grow, bool(self.store and self.store.evolve))

    def entity_for(self, entity: Entity, notices: list[str]) -> Entity:
        stored, name = self.destination.stored, self.destination.name
        key = (self.store and self.store.key) or (stored and stored.key) or entity.key
        if stored is not None:
            entity = fit_to_store(entity, stored, self.latitude, name, notices)
            if lacking := [part for part in match_names(key, entity.names) if part not in entity]:
                raise OptionError(f"the input lacks the column {listing(lacking)}, which is the key of {name}.")
        if self.merges and not key:
            raise OptionError(f"{name}: mode merge needs `key`, the columns that identify a row.")
        entity = with_key(entity, key)
        self.destination.check(entity)
        return entity


class Targets(NamedTuple):
    shape: Shape
    entity: Entity
    by_output: list[Entity]
    notices: list[str]

    def holds_for(self, final: "Targets") -> bool:
        """Whether rows staged for these targets are right for the final ones."""

        def outline(entity: Entity) -> object:
            return entity.schema, entity.key, [(f.zone, f.json, f.geometry, f.crs, f.untyped) for f in entity]

        pairs = zip(
            [self.shape.output, self.entity, *self.by_output],
            [final.shape.output, final.entity, *final.by_output],
            strict=True,
        )
        return all(outline(proposed) == outline(confirmed) for proposed, confirmed in pairs)


def targets_for(route: Route, typing: Typing, contract: Entity | None, outputs: Sequence[Output]) -> Targets:
    shape, notices = shape_of(route, typing.groups), list[str]()
    entity = shape.output if contract is None else fit_to_contract(shape.output, contract, notices)
    check_rules(entity)
    return Targets(shape, entity, [output.entity_for(entity, notices) for output in outputs], notices)
