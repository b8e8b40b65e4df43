"""The statements that add rows, and the text that they read."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.formatting import HEX_PREFIX, concat, to_text
from rowmill.schema.overriding import override
from rowmill.schema.types import is_bytes
from rowmill.stores.mysql.dialect import kind_of
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import name_list, quoted
from rowmill.stores.sql.syntax.values import RowEncoder

_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "'": "\\'", "\0": "\\0"}
"""They mean the same in LOAD DATA's text and between quotes."""
_SPELLED = {b"spelled": b"1"}
_PIECE_BYTES = 2**19
_HOUR = 3_600_000_000


class CellEncoder(RowEncoder):
    """Also spells the values, so that this too is done on the workers."""

    @override
    def __call__(self, table: pa.Table) -> pa.Table:
        return spelled(super().__call__(table))


def spelled(rows: pa.Table) -> pa.Table:
    """Each value as the server reads it. Columns that are already so are marked, and left alone."""
    pairs = zip(rows.schema, map(arrays.whole, rows.columns), strict=True)
    columns = [values if field.metadata == _SPELLED else _cells(values) for field, values in pairs]
    fields = [pa.field(name, pa.string(), metadata=_SPELLED) for name in rows.column_names]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _cells(values: pa.Array) -> pa.Array:
    dtype = values.type
    if dtype == pa.string():
        data = arrays.text_buffers(values)[1].tobytes()
        for character, escape in _ESCAPES.items():
            values = pc.replace_substring(values, character, escape) if character.encode() in data else values
        return values
    if is_bytes(dtype):
        return pc.binary_replace_slice(to_text(values), 0, len(HEX_PREFIX), "")
    if pa.types.is_duration(dtype):
        ticks, valid = arrays.to_numpy(values), arrays.validity(values)
        hours, rest = np.divmod(np.abs(ticks), _HOUR)
        clock = pc.binary_replace_slice(to_text(arrays.from_numpy(rest, pa.time64("us"), valid)), 0, 2, "")
        signs = arrays.take(arrays.strings(["", "-"]), (ticks < 0).view(np.int8))
        return concat(signs, to_text(arrays.from_numpy(hours)), clock)
    if pa.types.is_timestamp(dtype):
        return to_text(values.view(pa.timestamp(dtype.unit)))
    # The server reads a FLOAT as a DOUBLE first, and would round twice.
    return to_text(values.cast({pa.bool_(): pa.int8(), pa.float32(): pa.float64()}.get(dtype, dtype)))


def unescaped(cells: pa.ChunkedArray) -> Iterator[str]:
    """The texts that some cells stand for, without the nulls."""
    plain = {escape: character for character, escape in _ESCAPES.items()}
    return (re.sub(r"\\.", lambda found: plain[found[0]], cell) for cell in cells.to_pylist() if cell is not None)


def _conversion(column: SqlColumn) -> tuple[str, str]:
    """The SQL before and after a cell that the column would otherwise take for its very bytes."""
    if is_bytes(column.sent):
        return "UNHEX(", ")"
    return ("CAST(", " AS UNSIGNED)") if kind_of(column) == "BIT" else ("", "")


def load_statement(table: str, columns: Sequence[SqlColumn]) -> str:
    targets, settings = [], []
    for position, column in enumerate(columns):
        before, after = _conversion(column)
        targets.append(f"@c{position}" if before else quoted(column.name))
        settings += [f"{quoted(column.name)} = {before}@c{position}{after}"] if before else []
    return (
        f"LOAD DATA LOCAL INFILE 'rowmill' INTO TABLE {table} CHARACTER SET utf8mb4 ({', '.join(targets)})"
        + f" SET {', '.join(settings)}" * bool(settings)
    )


def _pieces(cells: pa.Table) -> Iterator[list[pa.Array]]:
    """Small enough that the server works on one while the next is made."""
    sizes = np.cumsum(sum(np.diff(arrays.text_buffers(arrays.whole(each))[0]) + 8 for each in cells.columns))
    ends = (np.flatnonzero(np.diff(sizes // _PIECE_BYTES)) + 1).tolist()
    for start, end in zip([0, *ends], [*ends, cells.num_rows], strict=True):
        yield [arrays.whole(each) for each in cells.slice(start, end - start).columns]


def _joined(cells: Sequence[pa.Array], separator: str, null: str) -> pa.Array:
    return pc.binary_join_element_wise(*cells, arrays.scalar(separator), null_handling="replace", null_replacement=null)


def lines(cells: pa.Table) -> Iterator[memoryview]:
    """The data for `load_statement`."""
    for piece in _pieces(cells):
        yield arrays.text_buffers(concat(_joined(piece, "\t", "\\N"), "\n"))[1].data


def insert_statements(table: str, columns: Sequence[SqlColumn], cells: pa.Table) -> Iterator[str]:
    """For a server that has LOAD DATA LOCAL turned off, as MySQL does by default."""
    start, conversions = f"INSERT INTO {table} ({name_list(c.name for c in columns)})", list(map(_conversion, columns))
    for piece in _pieces(cells):
        values = [concat(f"{ends[0]}'", each, f"'{ends[1]}") for ends, each in zip(conversions, piece, strict=True)]
        rows = arrays.text_buffers(concat("(", _joined(values, ",", "NULL"), "),"))[1]
        yield f"{start} VALUES {rows[:-1].tobytes().decode()}"
