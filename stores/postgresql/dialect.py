"""PostgreSQL's types, from Arrow's and back, and its limits."""

from typing import ClassVar

import pyarrow as pa

from rowmill.schema.overriding import override
from rowmill.schema.types import MAX_DIGITS
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import (
    STANDARD_TYPES,
    WIDEST_DECIMAL,
    by_name,
    decimal_type,
    opaque_column,
    split_type,
)
from rowmill.stores.sql.syntax.dialect import SqlDialect
from rowmill.stores.storage import physical_type


class PostgresDialect(SqlDialect):
    title = "PostgreSQL"
    max_digits = WIDEST_DECIMAL
    max_columns = 1600
    max_name_bytes = 63
    reserved_columns = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
    ignores_case = False
    takes_nul = False
    temporary_schema = "pg_temp"
    type_names: ClassVar = STANDARD_TYPES | {
        pa.float32(): "REAL", pa.float64(): "DOUBLE PRECISION", pa.string(): "TEXT", pa.binary(): "BYTEA",
    }  # fmt: skip
    _types = by_name(type_names, SMALLINT=pa.int16(), INTEGER=pa.int32()) | {
        "TIMESTAMP WITHOUT TIME ZONE": pa.timestamp("us"), "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
        "TIME WITHOUT TIME ZONE": pa.time64("us"),
    }  # fmt: skip
    _items = (pa.bool_(), pa.int16(), pa.int32(), pa.int64(), pa.float64(), pa.string())
    _longest_varchar = 10_485_760

    @override
    def native(self, dtype: pa.DataType) -> pa.DataType | None:
        if not pa.types.is_list(dtype):
            return super().native(dtype)
        items = physical_type(dtype.value_type, self.native)
        return pa.list_(items) if items in self._items and (items == pa.int64() or items == dtype.value_type) else None

    @override
    def spell(self, physical: pa.DataType, max_length: int | None = None) -> str:
        if pa.types.is_list(physical):
            return f"{self.spell(physical.value_type)}[]"
        return f"VARCHAR({max_length})" if 0 < (max_length or 0) <= self._longest_varchar else super().spell(physical)

    @override
    def parse(self, name: str, declared: str) -> SqlColumn:
        if declared.endswith("[]"):
            return self._array(name, declared)
        words, sizes = split_type(declared)
        if words in self._types:
            return SqlColumn(name, declared, self._types[words], fraction_digits=sizes[0] if sizes else 9)
        if words in ("VARCHAR", "CHARACTER VARYING", "CHARACTER"):
            length, padded = sizes[0] if sizes else None, words == "CHARACTER"
            return SqlColumn(
                name, declared, pa.string(), max_length=length, stretches=bool(length) and not padded, padded=padded
            )
        if words == "MONEY":
            return SqlColumn(name, declared, pa.decimal128(19, 2), parsed=True)
        if words == "NUMERIC" and (dtype := decimal_type(*sizes or (WIDEST_DECIMAL, MAX_DIGITS))) is not None:
            return SqlColumn(name, declared, dtype, loose=not sizes)
        return opaque_column(name, declared)

    def _array(self, name: str, declared: str) -> SqlColumn:
        """Binary COPY needs the very type of the items, so most arrays travel as arrays of text."""
        item, texts = self.parse(name, declared[:-2]), pa.list_(pa.string())
        if self._types.get(item.declared.upper()) in self._items:
            return SqlColumn(name, declared, pa.list_(item.dtype))
        if item.loose or item.verified or declared == "money[]" or item.max_length or item.fraction_digits < 6:
            return SqlColumn(name, declared, texts, parsed=True, verified=True)
        return SqlColumn(name, declared, pa.list_(item.dtype), texts, parsed=True)

    @override
    def literal(self, text: str) -> str:
        # An escape string means the same whatever standard_conforming_strings says.
        return "E" + super().literal(text.replace("\\", "\\\\"))
