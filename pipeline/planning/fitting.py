"""Fit what comes out of the steps to a given entity, and to what a destination has stored."""

from collections.abc import Container, Mapping, Sequence

import attrs

from rowmill.schema.aliases import known_as, match_fields, with_aliases_of
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import RowError, WriteError, listing
from rowmill.schema.inference.declared import Widening
from rowmill.schema.names import match_names, members_of
from rowmill.schema.widening import evolved

_REMEMBERED = ("date_order", "decimal", "grouping", "zone")


def _refuse_units(field: Field, target: Field) -> None:
    if field.unit and field.unit != target.unit and target.type != "STRING" and not target.untyped:
        raise RowError(f"column {target.name!r}: values in {field.unit} cannot join it, as units never mix.")


def _note_respelling(matched: Mapping[str, Field], target: Entity, notices: list[str]) -> None:
    """Text that reaches its target unchanged is kept as written. Text that a step computed with was typed first."""
    for name, field in matched.items():
        if name in target and target[name].type == "STRING" != field.type and not target[name].untyped:
            notices.append(
                f"column {name!r} is {field.type} on its way to a STRING, so its values are spelled afresh. "
                "To keep them as written, declare the columns that it is made from as STRING."
            )


def with_null_objects_spread(entity: Entity, target: Entity) -> Entity:
    """An object that is null throughout the input stands for a null in each column that the target has for it."""
    fields = []
    for name, field in zip(match_names(entity.names, target.names), entity, strict=True):
        members = members_of(name, target.names) if field.untyped and name not in target else []
        fields += [field.renamed(member) for member in members if member not in entity] if members else [field]
    return Entity({field.name: field for field in fields}.values(), entity.key)


def fit_to_contract(output: Entity, contract: Entity, notices: list[str], is_open: bool = False) -> Entity:
    """The contract, which the output must not exceed unless it `is_open`. The other columns then follow its own."""
    output = with_null_objects_spread(output, contract)
    matched = dict(zip(match_names(output.names, contract.names), output, strict=True))
    extra = {name: matched.pop(name) for name in list(matched) if name not in contract}
    if extra and not is_open:
        raise RowError(
            f"the input has the column {listing(extra)}, which the entity lacks. "
            "Add it to the entity, or leave it out with `columns=[A, B]` or a drop step."
        )
    missing = [contract[name] for name in contract.names if name not in matched]
    if needed := [field.name for field in missing if not field.optional]:
        raise RowError(
            f"the input lacks the entity's column {listing(needed)}. If it may, mark the field `optional: true`."
        )
    if missing:
        notices.append(
            f"the input lacks the entity's column {listing(field.name for field in missing)}, so it is null."
        )
    notices += contract.notices
    # A field that is declared by its type alone takes the unit of its values.
    units = {name: field.unit for name, field in matched.items() if contract[name].lenient and not contract[name].unit}
    contract = contract.with_fields(attrs.evolve(f, unit=units[f.name]) if units.get(f.name) else f for f in contract)
    for name, field in matched.items():
        _refuse_units(field, contract[name])
    _note_respelling(matched, contract, notices)
    still_null = {name for name in contract.names if name not in matched or matched[name].untyped}
    fields = (attrs.evolve(f, untyped=False) if f.untyped and f.name not in still_null else f for f in contract)
    return contract.with_fields([*fields, *extra.values()])


def fit_to_store(
    entity: Entity, stored: Entity, widening: Widening, name: str, notices: list[str], whole_rows: bool = False
) -> Entity:
    """The stored fields that the entity has, widened and added to as far as `widening` allows."""
    entity = with_null_objects_spread(entity, stored)
    matched = dict(zip(match_fields(entity, stored), entity, strict=True))
    extra = [field for column, field in matched.items() if column not in stored]
    if extra and not widening.evolve:
        raise WriteError(
            f"{name} has no column {listing(field.name for field in extra)}. "
            "Use `evolve=True` to add it, or leave it out with `columns=[A, B]` or a drop step."
        )
    if missing := [column for column in stored.names if column not in matched]:
        effect = "becomes null in the rows that it has" if whole_rows else "new rows leave at its default or null"
        notices.append(f"the input lacks the column {listing(missing)} of {name}, which {effect}.")
    _note_respelling(matched, stored, notices)
    kept = [_fitted(matched[field.name], field, widening) for field in stored if field.name in matched]
    kept = [with_aliases_of(field, matched[field.name]) for field in kept]
    changed = [f"{field.name!r} becomes {field.type}" for field in kept if field.type != stored[field.name].type]
    if changes := changed + [f"{field.name!r} is added as {field.type}" for field in extra]:
        notices.append(f"in {name}, column {', '.join(changes)}.")
    return Entity([*kept, *extra])


def _fitted(field: Field, stored: Field, widening: Widening) -> Field:
    if field.untyped:
        return stored
    if stored.untyped and widening.evolve:
        return with_aliases_of(field.renamed(stored.name), stored)
    if widening.evolve and field.lenient and field.type == "STRING" != stored.type:
        # Only a declaration makes text of a stored column. One stray value must not.
        rules = {key: getattr(stored, key) for key in ("aliases", "description", "optional", "required", "unique")}
        return Field(stored.name, **rules)
    _refuse_units(field, stored)
    changes = {
        key: getattr(field, key) for key in _REMEMBERED if getattr(stored, key) is None and field.type == stored.type
    }
    wider = evolved(stored.arrow, field.arrow, small_longs=widening.evolve) if field.type != stored.type else None
    may_widen = widening.evolve or (widening.grow and (stored.type, field.type) == ("INT", "LONG"))
    if may_widen and wider is not None and getattr(wider, "tz", None) == getattr(stored.arrow, "tz", None):
        changes["type"] = wider
    return attrs.evolve(stored, untyped=False, **changes)


def without_leniency(entity: Entity, stored: Entity | None, held: Container[str]) -> Entity:
    """What an option let pass in this load must not pass in every later one. What is stored or given stands."""
    passing = {field.name for field in entity if field.lenient and field.name not in held}
    passing -= {each.name for each in stored or () if each.lenient}
    fields = (attrs.evolve(field, lenient=False) if field.name in passing else field for field in entity)
    return entity.with_fields(fields) if passing else entity


def with_key(entity: Entity, key: Sequence[str]) -> Entity:
    return attrs.evolve(entity, key=known_as(key, entity)) if key else entity
