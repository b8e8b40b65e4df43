"""The step that turns a list into a row for each item."""

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.steps.step import Bound, Rows, Step
from rowmill.schema import arrays
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError
from rowmill.schema.nesting import items_of, leaves
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override


@attrs.frozen
class Explode(Step):
    """Make a row of each item of a list, with a column for each member. An empty list gives one row of nulls."""

    column: str = attrs.field(metadata=about("The column of lists."))

    @override
    def bind(self, entity: Entity) -> Bound:
        field, at = entity[self.column], entity.names.index(self.column)
        fields = [attrs.evolve(each, unique=False) for each in entity]
        if field.untyped:
            return Bound(Entity(fields), lambda rows: rows)
        if not (field.json or pa.types.is_list(field.arrow)):
            raise OptionError(f"explode takes a column of lists, and {self.column!r} is {field.type}.")
        made = [
            Field(name, untyped=True) if pa.types.is_null(values.type) else Field(name, values.type, json=field.json)
            for name, values in leaves(self.column, pa.nulls(0, field.arrow if field.json else field.arrow.value_type))
        ]
        result = Entity([*fields[:at], *made, *fields[at + 1 :]])

        def apply(rows: Rows) -> Rows:
            counts, items = self._items(rows.table[at])
            parents = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
            if len(parents) > len(items):
                has_item = counts[parents] > 0
                items = items.take(arrays.from_numpy(np.cumsum(has_item) - 1, valid=has_item))
            members = [leaf.cast(to.arrow) for (_, leaf), to in zip(leaves(self.column, items), made, strict=True)]
            others = [arrays.take(column, parents) for index, column in enumerate(rows.table.columns) if index != at]
            absent = rows.absent - {self.column} | {each.name for each in made if self.column in rows.absent}
            table = pa.Table.from_arrays([*others[:at], *members, *others[at:]], schema=result.schema)
            return Rows(table, rows.origin[parents], absent)

        return Bound(result, apply)

    def _items(self, lists: pa.ChunkedArray) -> tuple[arrays.Numbers, pa.Array]:
        if pa.types.is_list(lists.type):
            return items_of(lists)
        from rowmill.readers.json.lists import item_texts

        return item_texts(arrays.whole(lists), f"column {self.column!r}")

    @override
    def size_after(self, rows: Rows) -> int:
        table, lists = rows.table, rows.table[self.column]
        if lists.null_count == len(lists) or not (pa.types.is_list(lists.type) or pa.types.is_string(lists.type)):
            return 0
        return int(lists.nbytes + (table.nbytes - lists.nbytes) * len(self._items(lists)[1]) // table.num_rows)

    @override
    def destination(self, column: str) -> str | None:
        return None if column == self.column else column

    @override
    def uses(self, column: str) -> bool:
        return column == self.column

    @override
    def recipe(self) -> object:
        return {"explode": self.column}
