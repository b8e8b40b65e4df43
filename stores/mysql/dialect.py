"""The types of MySQL and MariaDB, from Arrow's and back, and their limits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs
import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask
from rowmill.schema.entity import Entity
from rowmill.schema.errors import WriteError, quote
from rowmill.schema.formatting import concat, to_text
from rowmill.schema.overriding import override
from rowmill.stores.mysql.json_values import losses
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import UUID, decimal_type, split_type
from rowmill.stores.sql.syntax.dialect import SqlDialect
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName
from rowmill.stores.storage import refuse_case_clashes

EXACT_COLLATIONS = ("utf8mb4_0900_bin", "utf8mb4_nopad_bin")
"""MySQL's and MariaDB's. In utf8mb4_bin, trailing spaces would not count."""
EXACT = "/*!80017 COLLATE {} */ /*M! COLLATE {} */".format(*EXACT_COLLATIONS)
"""Each server runs its own comment, and skips the other's."""
IN_UTC = "UTC"
"""The comment of a DATETIME that holds instants. A TIMESTAMP cannot, as it has only the years from 1970 to 2038."""
ZONED = pa.timestamp("us", "UTC")
ROW_KEYS = (f"{OWN_PREFIX}_row", "my_row_id")
"""The invisible columns by which rowmill and MySQL number the rows of a table that must have a primary key."""
ROW_KEY = f"{ROW_KEYS[0]} BIGINT UNSIGNED NOT NULL AUTO_INCREMENT /*!80023 INVISIBLE */ /*M! INVISIBLE */ PRIMARY KEY"

_BITS = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64}
_SIZES = {"TINY": 2**8 - 1, "": 2**16 - 1, "MEDIUM": 2**24 - 1, "LONG": None}
_TIMES = {"DATETIME": pa.timestamp("us"), "TIMESTAMP": ZONED, "TIME": pa.time64("us")}
_SHAPES = re.compile("GEOM|POINT|LINESTRING|POLYGON|VECTOR")
_LACKING = {
    "ascii": r"[^\x00-\x7f]",
    "latin1": r"[^\x00-\x7f\x{81}\x{8d}\x{8f}\x{90}\x{9d}\x{a0}-\x{ff}"
    + bytes(range(128, 160)).decode("cp1252", "ignore")
    + "]",
    **dict.fromkeys(("utf8", "utf8mb3", "ucs2"), r"[^\x00-\x{ffff}]"),
}
"""The characters that the commonest sets lack. For other sets, the server's warning fails the load."""


def kind_of(column: SqlColumn) -> str:
    """The first word of its type, in capitals."""
    return re.split(r"[ (]", column.declared.upper(), maxsplit=1)[0]


def is_text(column: SqlColumn) -> bool:
    """Whether it has a collation."""
    return kind_of(column).endswith(("CHAR", "TEXT", "ENUM", "SET"))


def backticked(name: str) -> str:
    """Unlike double quotes, these mean a name in any sql_mode."""
    return "`" + name.replace("`", "``") + "`"


def labels_of(declared: str) -> tuple[str, ...]:
    escapes = {"''": "'", "\\\\": "\\", "\\0": "\0", "\\n": "\n", "\\r": "\r"}
    labels = re.findall(r"'((?:[^']|'')*)'", declared)
    return tuple(re.sub(r"''|\\.", lambda found: escapes.get(found[0], found[0]), label) for label in labels)


class MySQLDialect(SqlDialect):
    title = "MySQL"
    max_digits = 65
    max_columns = 1017
    ignores_case = False
    """In the names of tables, unless the server says otherwise. It always does in those of columns."""
    temporary_schema = "_rowmill_temporary"
    type_names: ClassVar = {
        pa.bool_(): "BOOLEAN", pa.int64(): "BIGINT", pa.uint64(): "BIGINT UNSIGNED", pa.float64(): "DOUBLE",
        pa.string(): "LONGTEXT", pa.binary(): "LONGBLOB", pa.date32(): "DATE", pa.time64("us"): "TIME(6)",
        pa.timestamp("us"): "DATETIME(6)", ZONED: f"DATETIME(6) COMMENT '{IN_UTC}'",
    }  # fmt: skip
    _longest_varchar = 768
    """All of it fits in an index. A row's VARCHARs share 65,535 bytes, at four for each character."""
    _most_decimals = 30

    @override
    def native(self, dtype: pa.DataType) -> pa.DataType | None:
        return None if pa.types.is_decimal(dtype) and dtype.scale > self._most_decimals else super().native(dtype)

    @override
    def spell(self, physical: pa.DataType, max_length: int | None = None) -> str:
        if pa.types.is_decimal(physical):
            return f"DECIMAL({physical.precision},{physical.scale})"
        return f"VARCHAR({max_length})" if 0 < (max_length or 0) <= self._longest_varchar else super().spell(physical)

    @override
    def parse(self, name: str, declared: str) -> SqlColumn:
        if declared == self.type_names[ZONED]:
            return SqlColumn(name, self.type_names[pa.timestamp("us")], ZONED)
        text = SqlColumn(name, declared, pa.string())
        kind, (words, sizes) = kind_of(text), split_type(declared)
        size = sizes[0] if sizes else 0
        if kind in ("ENUM", "SET"):
            return attrs.evolve(text, allowed=labels_of(declared) if kind == "ENUM" else ())
        if kind == "BOOLEAN" or (kind in ("TINYINT", "BIT") and size == 1):
            return SqlColumn(name, declared, pa.bool_())
        if kind in _BITS:
            bits = 32 if kind == "MEDIUMINT" else _BITS[kind]
            return SqlColumn(name, declared, pa.type_for_alias(f"{'u' * ('UNSIGNED' in words)}int{bits}"))
        if kind == "DECIMAL" and (dtype := decimal_type(*sizes)) is not None:
            return SqlColumn(name, declared, dtype)
        if kind in _TIMES:
            return SqlColumn(name, declared, _TIMES[kind], fraction_digits=size)
        if kind in ("CHAR", "VARCHAR"):
            return attrs.evolve(text, max_length=size, padded=kind == "CHAR", stretches=kind == "VARCHAR")
        if kind.endswith("BINARY"):
            return SqlColumn(name, declared, pa.binary(size if kind == "BINARY" else -1), max_bytes=size)
        if kind.endswith(("TEXT", "BLOB")):
            dtype = pa.string() if kind.endswith("TEXT") else pa.binary()
            return SqlColumn(name, declared, dtype, max_bytes=_SIZES[kind[:-4]])
        plain = {"FLOAT": pa.float32(), "DOUBLE": pa.float64(), "DATE": pa.date32(), "YEAR": pa.int16()}
        if kind in plain or kind == "BIT" or _SHAPES.search(kind):
            return SqlColumn(name, declared, plain.get(kind, pa.uint64() if kind == "BIT" else pa.binary()))
        return attrs.evolve(text, json=kind == "JSON", pattern=UUID if kind == "UUID" else None)

    @override
    def notice_on(self, column: SqlColumn) -> str | None:
        if kind_of(column) == "VECTOR" or not _SHAPES.search(kind_of(column)):
            return None
        return (
            f"column {quote(column.name)} has the server's own bytes, which are four of SRID and then WKB. "
            "For plain WKB, select ST_AsBinary of it with `query=SQL`."
        )

    @override
    def refusals(self, column: SqlColumn, values: pa.Array) -> Iterator[tuple[Mask, str]]:
        """The server warns of most changes, but with no line, and not for a YEAR, a SET, JSON or a FLOAT(5,2)."""
        kind, declared, sizes = kind_of(column), column.declared, split_type(column.declared)[1]
        if pa.types.is_floating(values.type):
            numbers = arrays.to_numpy(values)
            yield ~np.isfinite(numbers), f"is not a finite number, which is all that {self.title} can store"
            if len(sizes) == 2:
                with np.errstate(all="ignore"):
                    rounded = np.round(numbers.astype(np.float64), sizes[1]).astype(numbers.dtype)
                yield rounded != numbers, f"would be rounded by {declared}"
        elif bounds := _bounds(column, sizes):
            numbers = arrays.to_numpy(values)
            yield (numbers < bounds[0]) | (numbers > bounds[1]), f"is outside the range of {declared}"
        elif kind == "JSON":
            yield from losses(values)
        elif kind == "SET":
            spelled = ("".join(f"\\x{{{ord(letter):x}}}" for letter in label) for label in labels_of(declared))
            members = "".join(f"(,{label})?" for label in spelled)
            fits = pc.match_substring_regex(concat(",", values), f"^(,|{members})$")
            yield ~arrays.to_numpy(fits), f"is not a list of members of {declared}, in that order"
        elif (charset := (column.collation or "").partition("_")[0]) in _LACKING:
            found = pc.match_substring_regex(values, _LACKING[charset])
            yield arrays.to_numpy(found), f"has a character that the column's character set, {charset}, lacks"

    @override
    def compared(self, column: SqlColumn, sql: str) -> list[str]:
        # The first lets an index serve. The second tells apart what a collation takes for equal.
        is_loose = column.collation not in (None, *EXACT_COLLATIONS)
        return [sql, f"CAST({sql} AS BINARY)"] if is_loose else [sql]

    @override
    def update(self, table: str, values: Mapping[str, str], scratch: str, condition: str, conflict: str = "") -> str:
        assignments = ", ".join(f"t.{backticked(name)} = {value}" for name, value in values.items())
        return f"UPDATE {table} AS t JOIN {scratch} AS s ON {condition} SET {assignments}"

    @override
    def delete_matched(self, table: str, scratch: str, condition: str) -> str | None:
        # Unless the table has an index, MariaDB's outer join on long text compares each row with every other.
        return f"DELETE s FROM {scratch} AS s JOIN {table} AS t ON {condition}"

    @override
    def text_of(self, sql: str) -> str:
        return f"CAST({sql} AS CHAR)"

    @override
    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    @override
    def moment(self, column: SqlColumn, value: pa.Array) -> str:
        if kind_of(column) == "TIMESTAMP":
            # A day earlier, as the server compares in the session's zone.
            return f"{self.moment(attrs.evolve(column, declared='DATETIME'), value)} - INTERVAL 1 DAY"
        naive = value.view(pa.timestamp(value.type.unit)) if pa.types.is_timestamp(value.type) else value
        return f"CAST({self.literal(to_text(naive)[0].as_py())} AS DATETIME(6))"

    @override
    def qualified(self, table: TableName) -> str:
        return super().qualified(TableName(None, table.name) if table.schema == self.temporary_schema else table)

    def definition(self, column: SqlColumn, with_collation: bool = True) -> str:
        words = [backticked(column.name), column.declared]
        if is_text(column) and with_collation:
            words.append(f"COLLATE {column.collation}" if column.collation else EXACT)
        # An older server takes a TIMESTAMP for NOT NULL, and fills it with the time.
        words += ["NOT NULL"] if column.not_null else ["NULL"] * (kind_of(column) == "TIMESTAMP")
        return " ".join(words + [f"COMMENT '{IN_UTC}'"] * (column.dtype == ZONED))

    @override
    def create(
        self, table: TableName, columns: Sequence[SqlColumn], reference: str | None = None, key: Sequence[str] = ()
    ) -> str:
        lines = [self.definition(column, with_collation=bool(column.collation)) for column in columns]
        if parts := self.index_parts([column for name in key for column in columns if column.name == name]):
            lines.append(f"KEY ({parts})")
        is_temporary = table.schema == self.temporary_schema
        name = reference or ".".join(backticked(part) for part in table if part is not None)
        body = ",\n    ".join(lines)
        return (
            f"CREATE {'TEMPORARY ' * is_temporary}TABLE {name} (\n    {body}\n) "
            f"ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 {EXACT}"
        )

    def index_parts(self, columns: Sequence[SqlColumn]) -> str:
        """An index has room for 16 columns and 3,072 bytes, so of long values it takes the start."""
        usable = [c for c in columns if kind_of(c) != "JSON" and not _SHAPES.search(kind_of(c))][:16]
        parts = []
        for column in usable:
            kind, room = kind_of(column), min(191, 700 // len(usable))
            is_long = kind.endswith(("TEXT", "BLOB")) or (column.max_length or column.max_bytes or 0) > room
            parts.append(backticked(column.name) + f"({min(room, 63) if 'TINY' in kind else room})" * is_long)
        return ", ".join(parts)

    @override
    def check_name(self, name: str, kind: str) -> None:
        super().check_name(name, kind)
        if len(name) > 64 or name[-1] in " \t\n\r\v\f" or max(name) > "\uffff":
            advice = "Rename it with a rename step" if kind == "column" else "Choose another with `table`"
            raise WriteError(
                f"{self.title} cannot take the {kind} name {quote(name)}. A name has at most 64 characters, "
                f"none of them past U+FFFF, and does not end in a space. {advice}."
            )

    @override
    def check_columns(self, entity: Entity) -> None:
        super().check_columns(entity)
        refuse_case_clashes(entity.names, self.title)


def _bounds(column: SqlColumn, sizes: Sequence[int]) -> tuple[int, int] | None:
    """Where a type is narrower than its Arrow type."""
    kind = kind_of(column)
    if kind == "MEDIUMINT":
        return (0, 2**24 - 1) if column.dtype == pa.uint32() else (-(2**23), 2**23 - 1)
    if kind == "BIT" and column.dtype == pa.uint64():
        return 0, 2 ** sizes[0] - 1
    return (1901, 2155) if kind == "YEAR" else None
