"""The step that runs a user's Python function over Arrow tables."""

from collections.abc import Callable

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.steps.fingerprint import fingerprint
from rowmill.pipeline.steps.step import Bound, Rows, Step
from rowmill.schema.arrays import empty_table
from rowmill.schema.casting import cast_table, plain_layout
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, RowmillError, listing
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import ConversionError

_DECLARE = "Pass Apply(function, entity=...) to say what it returns."


@attrs.frozen
class Apply(Step):
    """Call a function on each partition's table. It may be called on several threads, and twice for the same rows.

    Without `entity`, it is first called on a table of no rows, to learn which columns it returns.
    """

    is_opaque = True
    function: Callable[[pa.Table], pa.Table] = attrs.field(metadata=about("Takes a pyarrow.Table and returns one."))
    entity: Entity | None = attrs.field(default=None, metadata=about("What the function returns."))

    def __attrs_post_init__(self) -> None:
        if not callable(self.function) or not isinstance(self.entity, Entity | None):
            raise OptionError("Apply takes a function from table to table and, optionally, an Entity.")

    @override
    def bind(self, entity: Entity) -> Bound:
        result = self._probe(entity) if self.entity is None else self.entity

        def apply(rows: Rows) -> Rows:
            table = self._call(rows.table, "")
            if sorted(table.column_names) != sorted(result.names):
                raise OptionError(
                    f"{self._name} returned the columns {listing(table.column_names)}, "
                    f"where {listing(result.names)} were expected. {_DECLARE}"
                )
            try:
                table = cast_table(table, result)
            except ConversionError as error:
                # Its rows are those of the function's result, which have no line to name or to set aside.
                raise OptionError(f"in what {self._name} returned, {error} {_DECLARE}") from error
            absent = frozenset(name for name in rows.absent if name in result and table[name].null_count == len(table))
            return Rows(table, np.full(table.num_rows, -1), absent)

        return Bound(result, apply)

    @property
    def _name(self) -> str:
        return f"the function {getattr(self.function, '__name__', type(self.function).__name__)}"

    def _probe(self, entity: Entity) -> Entity:
        fields = []
        for field in Entity.of(self._call(empty_table(entity.schema), f" It was given no rows. {_DECLARE}").schema):
            if pa.types.is_null(field.arrow):
                raise OptionError(f"given no rows, {self._name} does not show the type of {field.name!r}. {_DECLARE}")
            old = entity.get(field.name)
            fields.append(attrs.evolve(old, untyped=False) if old and old.type == field.type else field)
        return Entity(fields)

    def _call(self, table: pa.Table, advice: str) -> pa.Table:
        try:
            returned = self.function(table)
        except Exception as error:
            raise RowmillError(f"{self._name} raised {type(error).__name__}: {error}.{advice}") from error
        if not isinstance(returned, pa.Table | pa.RecordBatch):
            raise OptionError(f"{self._name} returned {type(returned).__name__}. It must return a pyarrow.Table.")
        return pa.Table.from_arrays([plain_layout(column) for column in returned.columns], returned.column_names)

    @override
    def destination(self, column: str) -> str | None:
        return None

    @override
    def copies(self, column: str) -> set[str]:
        return {column}

    @override
    def uses(self, column: str) -> bool:
        return True

    @override
    def recipe(self) -> object:
        function = getattr(self.function, "func", self.function)
        name = getattr(function, "__qualname__", type(function).__qualname__)
        return {"apply": name, "uses": fingerprint(self.function)}
