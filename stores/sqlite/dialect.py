"""SQLite's types, from Arrow's and back, and its limits."""

import re
from typing import ClassVar

import attrs
import pyarrow as pa

from rowmill.schema.overriding import override
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import STANDARD_TYPES, by_name, decimal_type, split_type
from rowmill.stores.sql.syntax.dialect import SqlDialect


class SQLiteDialect(SqlDialect):
    title = "SQLite"
    max_columns = 2000
    type_names: ClassVar = {
        pa.bool_(): "BOOLEAN", pa.int64(): "INTEGER", pa.float64(): "REAL", pa.string(): "TEXT", pa.binary(): "BLOB",
    }  # fmt: skip
    _kept_as_text: ClassVar = by_name(STANDARD_TYPES, DATETIME=pa.timestamp("us"))

    @override
    def parse(self, name: str, declared: str) -> SqlColumn:
        """By the rules of type affinity: https://www.sqlite.org/datatype3.html"""
        words, sizes = split_type(declared)
        for marks, dtype in [
            ("INT", pa.int64()), ("CHAR|CLOB|TEXT", pa.string()), ("BLOB", pa.binary()),
            ("REAL|FLOA|DOUB", pa.float64()), ("^BOOL", pa.bool_()),
        ]:  # fmt: skip
            if re.search(marks, words):
                return SqlColumn(name, declared, dtype)
        if words in self._kept_as_text:
            return SqlColumn(name, declared, self._kept_as_text[words], pa.string())
        if words in ("NUMERIC", "DECIMAL", "NUMBER"):
            exact = decimal_type(*sizes) if sizes else None
            if exact is None:
                return SqlColumn(name, declared, pa.float64(), loose=True)
            return SqlColumn(name, declared, exact, pa.float64() if exact.scale else pa.int64())
        return SqlColumn(name, declared, pa.string(), loose=True, numeric_affinity=bool(words))

    @override
    def text_of(self, sql: str) -> str:
        # A cast keeps only 15 digits of a real, and takes any bytes for text.
        return f"CASE WHEN typeof({sql}) IN ('real', 'blob') THEN quote({sql}) ELSE CAST({sql} AS TEXT) END"


class StrictDialect(SQLiteDialect):
    """That of a STRICT table, which knows only six names of types."""

    type_names: ClassVar = {dtype: name for dtype, name in SQLiteDialect.type_names.items() if name != "BOOLEAN"}

    @override
    def native(self, dtype: pa.DataType) -> pa.DataType | None:
        return pa.int64() if dtype == pa.bool_() else super().native(dtype)

    @override
    def parse(self, name: str, declared: str) -> SqlColumn:
        return attrs.evolve(super().parse(name, declared), numeric_affinity=False)

    @override
    def scratch_column(self, column: SqlColumn) -> SqlColumn:
        # In any other table, ANY turns text into numbers.
        return super().scratch_column(attrs.evolve(column, declared="") if column.declared.upper() == "ANY" else column)
