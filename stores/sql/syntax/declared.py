"""Read the SQL types that stores spell alike."""

import re

import attrs
import pyarrow as pa

from rowmill.schema.types import MAX_DIGITS
from rowmill.stores.sql.syntax.column import SqlColumn

UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
WIDEST_DECIMAL = 2 * MAX_DIGITS
STANDARD_TYPES = {
    pa.bool_(): "BOOLEAN", pa.int64(): "BIGINT", pa.date32(): "DATE", pa.time64("us"): "TIME",
    pa.timestamp("us"): "TIMESTAMP", pa.timestamp("us", "UTC"): "TIMESTAMPTZ",
}  # fmt: skip
_ONLY_RESPELLED = ("UUID", "JSON", "JSONB", "INET", "MACADDR")
"""Types whose text the store may spell afresh, but never rounds or cuts."""


def split_type(declared: str) -> tuple[str, list[int]]:
    """`timestamp(3) with time zone` as its words, in capitals, and its sizes."""
    sizes = re.search(r"\(\s*(-?\d+)\s*(?:,\s*(-?\d+)\s*)?\)", declared)
    words = declared.replace(sizes[0], " ") if sizes else declared
    return " ".join(words.upper().split()), [int(size) for size in sizes.groups() if size] if sizes else []


def decimal_type(precision: int, scale: int = 0) -> pa.DataType | None:
    if not 0 <= scale <= precision <= WIDEST_DECIMAL or not precision:
        return None
    return (pa.decimal128 if precision <= MAX_DIGITS else pa.decimal256)(precision, scale)


def by_name(type_names: dict[pa.DataType, str], **others: pa.DataType) -> dict[str, pa.DataType]:
    return {name: dtype for dtype, name in type_names.items()} | others


def opaque_column(name: str, declared: str) -> SqlColumn:
    """A type that only the store can read."""
    kind = declared.upper()
    text = SqlColumn(name, declared, pa.string(), parsed=True, verified=kind not in _ONLY_RESPELLED)
    return attrs.evolve(text, json=kind in ("JSON", "JSONB"), pattern=UUID if kind == "UUID" else None)
