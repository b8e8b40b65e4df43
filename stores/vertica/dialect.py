"""Vertica's types, from Arrow's and back, and its limits."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask
from rowmill.schema.overriding import override
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import (
    STANDARD_TYPES,
    WIDEST_DECIMAL,
    by_name,
    decimal_type,
    opaque_column,
    split_type,
)
from rowmill.stores.sql.syntax.dialect import SqlDialect, definitions
from rowmill.stores.sql.syntax.names import TableName, quoted

NULL = "\x01"
"""In a COPY stream. Vertica's own marker is the empty string, which would lose empty text and a row of one null."""


class VerticaDialect(SqlDialect):
    title = "Vertica"
    max_digits = WIDEST_DECIMAL
    max_columns = 9800
    max_name_bytes = 128
    takes_nul = False
    temporary_schema = "v_temp_schema"
    _longest, _longest_long = 65_000, 32_000_000
    type_names: ClassVar = STANDARD_TYPES | {
        pa.int64(): "INT", pa.float64(): "FLOAT", pa.string(): f"VARCHAR({_longest})",
        pa.binary(): f"VARBINARY({_longest})",
    }  # fmt: skip
    _types = by_name(type_names)

    @override
    def spell(self, physical: pa.DataType, max_length: int | None = None) -> str:
        if not max_length:
            return super().spell(physical)
        # Vertica counts bytes, and a character takes up to four.
        size = min(4 * max_length, self._longest_long)
        return f"{'LONG ' if size > self._longest else ''}VARCHAR({size})"

    @override
    def parse(self, name: str, declared: str) -> SqlColumn:
        words, sizes = split_type(declared)
        if words in self._types:
            return SqlColumn(name, declared, self._types[words], fraction_digits=sizes[0] if sizes else 9)
        if sizes and words in ("CHAR", "VARCHAR", "LONG VARCHAR"):
            return SqlColumn(name, declared, pa.string(), max_bytes=sizes[0], padded=words == "CHAR")
        if sizes and words in ("BINARY", "VARBINARY", "LONG VARBINARY"):
            return SqlColumn(name, declared, pa.binary(sizes[0] if words == "BINARY" else -1), max_bytes=sizes[0])
        if sizes and words == "NUMERIC" and (dtype := decimal_type(*sizes)) is not None:
            return SqlColumn(name, declared, dtype)
        return opaque_column(name, declared)

    @override
    def refusals(self, column: SqlColumn, values: pa.Array) -> Iterator[tuple[Mask, str]]:
        if values.type == pa.int64():
            yield arrays.to_numpy(values) == -(2**63), "is the number that Vertica keeps for null"
        if values.type == pa.string():
            yield arrays.to_numpy(pc.equal(values, arrays.scalar(NULL))), "is what marks a null on the way to Vertica"

    @override
    def create(
        self, table: TableName, columns: Sequence[SqlColumn], reference: str | None = None, flex: bool = False
    ) -> str:
        kind = "FLEX TABLE" if flex else "TABLE"
        if table.schema == self.temporary_schema:
            return f"CREATE LOCAL TEMPORARY {kind} {quoted(table.name)} {definitions(columns)} ON COMMIT PRESERVE ROWS"
        return f"CREATE {kind} {reference or self.qualified(table)} {definitions(columns)}"
