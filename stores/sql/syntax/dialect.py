"""What rowmill needs to know of a SQL store without talking to it: its quoting, its limits and its columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs
import pyarrow as pa

from rowmill.schema.arrays import Mask
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import WriteError, quote
from rowmill.schema.formatting import to_text
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import TableName, quoted
from rowmill.stores.storage import physical_type, refuse_case_clashes


class SqlDialect:
    title: ClassVar[str]
    type_names: ClassVar[dict[pa.DataType, str]]
    max_digits: ClassVar[int] = 0
    """Of its decimal type, if it has one."""
    max_columns: ClassVar[int | None] = None
    max_name_bytes: ClassVar[int | None] = None
    reserved_columns: ClassVar[tuple[str, ...]] = ()
    ignores_case: ClassVar[bool] = True
    takes_nul: ClassVar[bool] = True
    temporary_schema: ClassVar[str] = "temp"

    def native(self, dtype: pa.DataType) -> pa.DataType | None:
        """The type that the store keeps `dtype` in without loss, or None if only text will do."""
        kinds = pa.types
        if kinds.is_decimal(dtype):
            return dtype if dtype.precision <= self.max_digits else None
        if kinds.is_timestamp(dtype):
            choices = [pa.timestamp("ns" if dtype.unit == "ns" else "us", dtype.tz and "UTC")]
        elif kinds.is_time(dtype):
            choices = [pa.time64("ns" if dtype.unit == "ns" else "us")]
        elif kinds.is_floating(dtype):
            choices = [dtype] if dtype == pa.float64() else [pa.float32(), pa.float64()]
        elif dtype == pa.uint64() and dtype not in self.type_names:
            return self.native(pa.decimal128(20, 0))
        else:
            choices = [pa.binary() if kinds.is_fixed_size_binary(dtype) else dtype]
        return next((choice for choice in choices if choice in self.type_names), None)

    def spell(self, physical: pa.DataType, max_length: int | None = None) -> str:
        """The SQL for one of the store's own types."""
        if pa.types.is_decimal(physical):
            return f"NUMERIC({physical.precision},{physical.scale})"
        return self.type_names[physical]

    def parse(self, name: str, declared: str) -> SqlColumn:
        """The column that a SQL type stands for."""
        raise NotImplementedError

    def column_for(self, field: Field) -> SqlColumn:
        """The column that rowmill makes for a field."""
        length = field.max_length if field.type == "STRING" else None
        column = self.parse(field.name, self.spell(physical_type(field.arrow, self.native), length))
        return attrs.evolve(column, not_null=field.required)

    def notice_on(self, column: SqlColumn) -> str | None:
        """What a reader of the column might not expect."""
        return None

    def refusals(self, column: SqlColumn, values: pa.Array) -> Iterator[tuple[Mask, str]]:
        """The values that only this store would change, and why."""
        return iter(())

    def scratch_column(self, column: SqlColumn) -> SqlColumn:
        """Where a column's values can wait, just as they were sent."""
        declared = self.spell(column.sent) if column.parsed or column.stretches else column.declared
        return attrs.evolve(column, declared=declared, not_null=False)

    def converted(self, column: SqlColumn, sent: str) -> str:
        """SQL that turns a value, as it was sent, into the column's type."""
        return f"CAST({sent} AS {column.declared})" if column.parsed else sent

    def compared(self, column: SqlColumn, sql: str) -> list[str]:
        """The expressions in which two values must agree to be one key."""
        return [sql]

    def update(self, table: str, values: Mapping[str, str], scratch: str, condition: str, conflict: str = "") -> str:
        """Sets columns of a table, `t`, from the matching rows of another, `s`."""
        assignments = ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
        return f"UPDATE{conflict} {table} AS t SET {assignments} FROM {scratch} AS s WHERE {condition}"

    def delete_matched(self, table: str, scratch: str, condition: str) -> str | None:
        """Deletes those rows of `s`, for a store in which that is quicker than an outer join that passes them by."""
        return None

    def moment(self, column: SqlColumn, value: pa.Array) -> str:
        """SQL for one date or timestamp, or an earlier one, to compare with a column."""
        return f"CAST({self.literal(to_text(value)[0].as_py())} AS {column.declared})"

    def text_of(self, sql: str) -> str:
        """SQL for a value as text, which differs wherever the values do."""
        return f"CAST({sql} AS {self.spell(pa.string())})"

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def fold(self, name: str) -> bytes:
        """Names that fold alike are one name to the store. Only ASCII letters fold."""
        return name.encode().lower() if self.ignores_case else name.encode()

    def folded(self, table: TableName) -> tuple[bytes, bytes]:
        return self.fold(str(table.schema)), self.fold(table.name)

    def qualified(self, table: TableName) -> str:
        return ".".join(quoted(part) for part in table if part is not None)

    def create(self, table: TableName, columns: Sequence[SqlColumn], reference: str | None = None) -> str:
        if table.schema == self.temporary_schema:
            return f"CREATE TEMPORARY TABLE {quoted(table.name)} {definitions(columns)}"
        return f"CREATE TABLE {reference or self.qualified(table)} {definitions(columns)}"

    def create_table(self, table: TableName, entity: Entity) -> str:
        self.check_table(table)
        self.check_columns(entity)
        return self.create(table, [self.column_for(field) for field in entity]) + ";"

    def check_name(self, name: str, kind: str) -> None:
        if not name or re.search("[\0\ud800-\udfff]", name):
            problem = "is empty, or holds a NUL or a byte that is not UTF-8"
        elif self.max_name_bytes and len(name.encode()) > self.max_name_bytes:
            problem = f"is longer than {self.max_name_bytes} bytes"
        elif kind == "column" and name in self.reserved_columns:
            problem = "belongs to a system column"
        else:
            return
        advice = "Rename it with a rename step" if kind == "column" else "Choose another with `table=NAME`"
        raise WriteError(f"{self.title} cannot take the {kind} name {quote(name)}, which {problem}. {advice}.")

    def check_table(self, table: TableName) -> None:
        for kind, part in zip(("schema", "table"), table, strict=True):
            if part is not None:
                self.check_name(part, kind)

    def check_columns(self, entity: Entity) -> None:
        if self.max_columns and len(entity) > self.max_columns:
            raise WriteError(
                f"a {self.title} table holds at most {self.max_columns:,} columns, not {len(entity):,}. "
                "Choose some with `columns=[A, B]`, or unpivot them."
            )
        for name in entity.names:
            self.check_name(name, "column")
        refuse_case_clashes(entity.names, self.title, self.fold)


def definitions(columns: Sequence[SqlColumn]) -> str:
    lines = (f"    {quoted(c.name)} {c.declared}{' NOT NULL' if c.not_null else ''}" for c in columns)
    return "(\n" + ",\n".join(lines) + "\n)"


def with_clauses(creation: str, clauses: Sequence[str]) -> str:
    """A CREATE TABLE statement with constraints after its columns."""
    head, end, tail = creation.rpartition("\n)")
    return "".join([head, *(f",\n    {clause}" for clause in clauses), end, tail])
