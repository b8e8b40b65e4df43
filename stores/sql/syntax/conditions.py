"""Conditions that let a source leave rows out. Each is empty unless the store is sure to compare as Arrow does."""

import pyarrow as pa

from rowmill.schema import compute as pc
from rowmill.schema.formatting import to_text
from rowmill.schema.types import is_calendar
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import UUID
from rowmill.stores.sql.syntax.dialect import SqlDialect
from rowmill.stores.sql.syntax.names import quoted

_MOST_BYTES = 2**20
"""Of a list of values, which must fit in one statement."""
_NOT_AS_STORED = r"\x00|^\\x"
"""No literal holds NUL, and SQLite's bytes among text are read in hexadecimal."""


def _is_exact(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_decimal(dtype))


def at_least(dialect: SqlDialect, column: SqlColumn, read_as: pa.DataType, value: pa.Array) -> str:
    """Also true of a null."""
    name, least = quoted(column.name), None
    if column.dtype == column.sent and not column.parsed:
        if _is_exact(column.dtype) and _is_exact(value.type):
            least = to_text(value)[0].as_py()
        elif is_calendar(column.dtype) and value.type == read_as:
            least = dialect.moment(column, value)
    return f"{name} >= {least} OR {name} IS NULL" if least else ""


def among(dialect: SqlDialect, column: SqlColumn, values: pa.ChunkedArray) -> str:
    if not len(values):
        return "1 = 0"
    texts = to_text(pc.unique(values))
    if column.loose or values.null_count or texts.nbytes > _MOST_BYTES:
        return ""
    if column.dtype == column.sent and _is_exact(column.dtype) and _is_exact(values.type):
        return f"{quoted(column.name)} IN ({', '.join(texts.to_pylist())})"
    if not (column.dtype == values.type == pa.string()) or column.json:
        return ""
    if column.pattern == UUID:
        is_plain = pc.all(pc.match_substring_regex(texts, f"^{UUID}$")).as_py()
    else:
        is_plain = not (column.parsed or pc.any(pc.match_substring_regex(texts, _NOT_AS_STORED)).as_py())
    # MySQL reads a date that has a zero in it as text, and may not compare it as text.
    is_text = column.pattern or any(word in column.declared.upper() for word in ("CHAR", "TEXT"))
    literals = ", ".join(map(dialect.literal, texts.to_pylist()))
    return f"{quoted(column.name)} IN ({literals})" if is_plain and is_text else ""
