"""DuckDB's types, from Arrow's and back, and its limits."""

import re
from typing import ClassVar

import attrs
import pyarrow as pa

from rowmill.schema.overriding import override
from rowmill.schema.types import MAX_DIGITS
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import STANDARD_TYPES, by_name, decimal_type, opaque_column, split_type
from rowmill.stores.sql.syntax.dialect import SqlDialect
from rowmill.stores.sql.syntax.names import quoted, unquoted
from rowmill.stores.storage import physical_type


def _members(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    members, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|[^"'(),]+|.""", text):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            members.append("")
        else:
            members[-1] += token
    return [member.strip() for member in members]


class DuckDBDialect(SqlDialect):
    title = "DuckDB"
    max_digits = MAX_DIGITS
    type_names: ClassVar = STANDARD_TYPES | {
        pa.uint64(): "UBIGINT", pa.float32(): "FLOAT", pa.float64(): "DOUBLE", pa.string(): "VARCHAR",
        pa.binary(): "BLOB", pa.time64("ns"): "TIME_NS", pa.timestamp("ns"): "TIMESTAMP_NS",
        pa.timestamp("ns", "UTC"): "TIMESTAMPTZ_NS",
    }  # fmt: skip
    _types = by_name(
        type_names, TINYINT=pa.int8(), SMALLINT=pa.int16(), INTEGER=pa.int32(), UTINYINT=pa.uint8(),
        USMALLINT=pa.uint16(), UINTEGER=pa.uint32(), TIMESTAMP_S=pa.timestamp("s"), TIMESTAMP_MS=pa.timestamp("ms"),
    ) | {"TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC")}  # fmt: skip

    @override
    def native(self, dtype: pa.DataType) -> pa.DataType | None:
        if pa.types.is_list(dtype):
            return pa.list_(physical_type(dtype.value_type, self.native))
        if pa.types.is_struct(dtype):
            names = {self.fold(member.name) for member in dtype if member.name and "\0" not in member.name}
            members = [(member.name, physical_type(member.type, self.native)) for member in dtype]
            return pa.struct(members) if members and len(names) == len(members) else None
        if pa.types.is_map(dtype):
            return pa.map_(physical_type(dtype.key_type, self.native), physical_type(dtype.item_type, self.native))
        return super().native(dtype)

    @override
    def spell(self, physical: pa.DataType, max_length: int | None = None) -> str:
        if pa.types.is_list(physical):
            return f"{self.spell(physical.value_type)}[]"
        if pa.types.is_struct(physical):
            return f"STRUCT({', '.join(f'{quoted(member.name)} {self.spell(member.type)}' for member in physical)})"
        if pa.types.is_map(physical):
            return f"MAP({self.spell(physical.key_type)}, {self.spell(physical.item_type)})"
        return super().spell(physical).replace("NUMERIC", "DECIMAL")

    @override
    def parse(self, name: str, declared: str) -> SqlColumn:
        if declared in ("HUGEINT", "UHUGEINT"):
            return SqlColumn(name, declared, pa.decimal128(MAX_DIGITS, 0), pa.string(), parsed=True)
        if declared.startswith("ENUM(") and declared.endswith(")"):
            labels = tuple(label[1:-1].replace("''", "'") for label in _members(declared[5:-1]))
            return attrs.evolve(opaque_column(name, declared), allowed=labels)
        if (dtype := self._arrow(declared)) is not None:
            return SqlColumn(name, declared, dtype)
        dtype = self._arrow(declared, otherwise=pa.string())
        if dtype is None or not pa.types.is_nested(dtype):
            return opaque_column(name, declared)
        return SqlColumn(name, declared, dtype, physical_type(dtype, self.native), parsed=True, verified=True)

    @override
    def converted(self, column: SqlColumn, sent: str) -> str:
        if column.is_interval:
            # DuckDB does not read ISO 8601, in which rowmill spells intervals.
            words = f"{sent}[2:]"
            for letter, word in (("M", " months "), ("D", " days "), ("T", ""), ("S", " seconds")):
                words = f"replace({words}, '{letter}', '{word}')"
            sent = rf"if(regexp_full_match({sent}, 'P(-?\d+M)?(-?\d+D)?(T-?[\d.]+S)?'), {words}, {sent})"
        return super().converted(column, sent)

    def _arrow(self, declared: str, otherwise: pa.DataType | None = None) -> pa.DataType | None:
        """`otherwise` stands in, at any depth, for a type that Arrow lacks."""
        if listed := re.fullmatch(r"(.*)\[\d*\]", declared, re.DOTALL):
            items = self._arrow(listed[1], otherwise)
            return None if items is None else pa.list_(items)
        kind, _, inside = declared.removesuffix(")").partition("(")
        if kind == "DECIMAL":
            return decimal_type(*split_type(declared)[1])
        if kind == "MAP":
            pair = [self._arrow(member, otherwise) for member in _members(inside)]
            return None if any(dtype is None for dtype in pair) else pa.map_(*pair)
        if kind == "STRUCT":
            named = [re.fullmatch(r'((?:"[^"]*")+|\w+) (.+)', member, re.DOTALL) for member in _members(inside)]
            members = [
                (unquoted(match[1]), self._arrow(match[2], otherwise)) if match else ("", None) for match in named
            ]
            return None if any(dtype is None for _, dtype in members) else pa.struct(members)
        return self._types.get(declared, otherwise)
