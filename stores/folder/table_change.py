"""What one load does to the columns of a store that is a folder."""

from collections.abc import Container

import attrs
import pyarrow as pa

from rowmill.schema.caching import cached_property
from rowmill.schema.casting import cast_table
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import WriteError, listing
from rowmill.stores.storage import (
    Change,
    Native,
    changes,
    merged,
    physical_type,
    refuse_lossy_widening,
    restore,
    to_physical,
)


@attrs.frozen(kw_only=True, eq=False, slots=False)
class TableChange:
    name: str
    loaded: Entity
    before: Entity | None
    """None if the store starts afresh."""
    real_before: Entity | None
    native: Native
    merges: bool
    keeps_rows: bool
    """False for `replace`, even of a table that keeps its columns."""

    @cached_property
    def entity(self) -> Entity:
        return merged(self.before, self.loaded)

    @cached_property
    def changes(self) -> list[Change]:
        return [] if self.before is None else changes(self.before, self.loaded)

    @cached_property
    def real(self) -> Entity:
        """The store's own columns after the load."""
        changed = {change.new.name for change in self.changes}

        def column(field: Field) -> Field:
            old = self.real_before.get(field.name) if self.real_before else None
            if old and field.name not in changed:
                return attrs.evolve(old, exact=True)
            dtype = physical_type(field.arrow, self.native)
            return Field(field.name, dtype, exact=True, required=bool(old and old.required))

        return Entity(map(column, self.entity))

    @cached_property
    def retyped(self) -> list[str]:
        """The stored columns whose values must be written again."""

        def stays(old: Field) -> bool:
            assert self.real_before
            is_same = self.real_before[old.name].type == self.real[old.name].type
            return is_same and (old.untyped or pa.types.is_integer(old.arrow))

        return [old.name for old, _ in self.changes if old and not stays(old)]

    @cached_property
    def added(self) -> list[str]:
        return [new.name for old, new in self.changes if old is None]

    @property
    def merge_key(self) -> tuple[str, ...]:
        return self.loaded.key if self.merges and self.keeps_rows else ()

    def carried(self, stored: pa.Table) -> pa.Table:
        """Some columns of stored rows, from the store's old types into its new ones."""
        columns = dict(zip(stored.column_names, stored.columns, strict=True))
        names = [name for name in self.retyped if name in columns]
        if not names:
            return stored
        assert self.before
        values, fields = restore(stored.select(names), self.before), [self.entity[name] for name in names]
        for field, column in zip(fields, values.columns, strict=True):
            refuse_lossy_widening(column, field, self.name)
        values = cast_table(values, Entity(Field(field.name, field.type, json=field.json) for field in fields))
        columns.update(zip(names, to_physical(values, Entity(self.real[name] for name in names)).columns, strict=True))
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def refuse_missing(self, given: Container[str]) -> None:
        """For new rows, which have values or defaults in just these columns."""
        required = (field.name for field in self.entity if field.required or self.real[field.name].required)
        if lacking := [name for name in required if name not in given]:
            raise WriteError(
                f"the input lacks the column {listing(lacking)} of {self.name}, which takes no nulls and has no "
                "default. Add it with a derive step."
            )
