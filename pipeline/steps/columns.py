"""Steps that choose and name columns, and touch no value."""

import re
import unicodedata
from collections.abc import Mapping

import attrs

from rowmill.pipeline.steps.step import Bound, Rows, Step
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, listing, quote
from rowmill.schema.options.declaring import about, as_names
from rowmill.schema.overriding import override

SNAKE_CASE = "snake_case"
_WORD_START = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def _keep(entity: Entity, names: list[str]) -> Bound:
    if not names:
        raise OptionError("no column would be left. Keep at least one.")
    kept = Entity([entity[name] for name in names], entity.key if set(entity.key) <= set(names) else ())
    return Bound(kept, lambda rows: Rows(rows.table.select(names), rows.origin, rows.absent.intersection(names)))


@attrs.frozen
class Select(Step):
    """Keep these columns, in this order."""

    columns: tuple[str, ...] = attrs.field(converter=as_names, metadata=about("The columns to keep, in order."))

    @override
    def bind(self, entity: Entity) -> Bound:
        return _keep(entity, list(self.columns))

    @override
    def destination(self, column: str) -> str | None:
        return column if column in self.columns else None

    @override
    def recipe(self) -> object:
        return {"select": list(self.columns)}


@attrs.frozen
class Drop(Step):
    """Leave these columns out."""

    columns: tuple[str, ...] = attrs.field(converter=as_names, metadata=about("The columns to leave out."))

    @override
    def bind(self, entity: Entity) -> Bound:
        dropped = {entity[name].name for name in self.columns}
        return _keep(entity, [name for name in entity.names if name not in dropped])

    @override
    def destination(self, column: str) -> str | None:
        return None if column in self.columns else column

    @override
    def recipe(self) -> object:
        return {"drop": sorted(self.columns)}


def snake_case(name: str) -> str:
    """`PULocationID` as `pu_location_id`. A name with no letter or digit stays as it is."""
    spaced = _WORD_START.sub(" ", name).lower()
    # Not \w, which leaves out the combining marks that many scripts spell with.
    words = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in spaced).split()
    return "_".join(words) or name


def _new_names(value: Mapping[str, str] | str) -> Mapping[str, str] | str:
    if value == SNAKE_CASE:
        return SNAKE_CASE
    if not isinstance(value, Mapping) or not all(isinstance(new, str) and new.strip() for new in value.values()):
        raise OptionError(
            f"rename takes old names with new ones, like {{Zip: postcode}}, or snake_case, not {quote(value)}."
        )
    return dict(value)


@attrs.frozen
class Rename(Step):
    """Give columns new names, all at once, so that two can swap."""

    names: Mapping[str, str] | str = attrs.field(
        converter=_new_names, metadata=about("Old names with new ones, or snake_case for every column.")
    )

    @override
    def bind(self, entity: Entity) -> Bound:
        for name in () if isinstance(self.names, str) else self.names:
            entity[name]
        new = {name: self.destination(name) for name in entity.names}
        first_with: dict[str, str] = {}
        for old, name in new.items():
            if first_with.setdefault(name, old) != old:
                raise OptionError(
                    f"{listing([first_with[name], old])} would both be called {name!r}. Rename or drop one first."
                )
        renamed = Entity([field.renamed(new[field.name]) for field in entity], [new[name] for name in entity.key])

        def apply(rows: Rows) -> Rows:
            absent = frozenset(new[name] for name in rows.absent if name in new)
            return Rows(rows.table.rename_columns(renamed.names), rows.origin, absent)

        return Bound(renamed, apply)

    @override
    def destination(self, column: str) -> str:
        return snake_case(column) if isinstance(self.names, str) else self.names.get(column, column)

    @override
    def recipe(self) -> object:
        return {"rename": self.names}
