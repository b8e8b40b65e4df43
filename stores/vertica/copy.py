"""Vertica's COPY statements, and the streams that they read."""

from collections.abc import Sequence

import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.formatting import HEX_PREFIX, concat, json_objects, to_json, to_text
from rowmill.schema.types import is_bytes
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import quoted
from rowmill.stores.vertica.dialect import NULL, VerticaDialect

# By default COPY cuts long text, skips rejected rows and commits.
_STRICT = "ENFORCELENGTH ABORT ON ERROR NO COMMIT"


def copy_statement(table: str, columns: Sequence[SqlColumn], flex: bool = False) -> str:
    if flex:
        return f"COPY {table} FROM STDIN PARSER fjsonparser(reject_on_materialized_type_error=true) {_STRICT}"
    names = ", ".join(quoted(column.name) + (" FORMAT 'hex'" if is_bytes(column.sent) else "") for column in columns)
    return f"COPY {table} ({names}) FROM STDIN DELIMITER '|' NULL AS E'\\001' ENCLOSED BY '''' {_STRICT}"


def server_copy_statement(table: str, columns: Sequence[SqlColumn], file: str, delimiter: str, header: bool) -> str:
    literal = VerticaDialect().literal
    start = f"COPY {table} ({', '.join(quoted(column.name) for column in columns)}) FROM {literal(file)}"
    name = file.lower()
    if name.endswith((".parquet", ".orc")):
        return f"{start} {name.rpartition('.')[2].upper()} {_STRICT}"
    if name.endswith((".json", ".jsonl", ".avro")):
        parser = "favroparser" if name.endswith(".avro") else "fjsonparser"
        return f"{start} PARSER {parser}(reject_on_materialized_type_error=true) {_STRICT}"
    packed = " GZIP" if name.endswith(".gz") else ""
    return f"{start}{packed} DELIMITER {literal(delimiter)} ENCLOSED BY '\"' NO ESCAPE SKIP {int(header)} {_STRICT}"


def _spelled(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        return to_json(values)
    if getattr(values.type, "tz", None):
        return concat(to_text(values.view(pa.timestamp("us"))), "+00")
    if is_bytes(values.type):
        return pc.binary_replace_slice(to_text(values), 0, len(HEX_PREFIX), "0x")
    return to_text(values)


def _enclosed(texts: pa.Array) -> pa.Array:
    return concat("'", pc.replace_substring_regex(texts, r"([\\|\n'])", r"\\\1"), "'")


def copy_stream(rows: pa.Table, flex: bool = False) -> bytes:
    """The data for `copy_statement`, from rows that are already in their columns' types."""
    columns = dict(zip(rows.column_names, map(arrays.whole, rows.columns), strict=True))
    if flex:
        lines = json_objects([(name, to_json(_spelled(values))) for name, values in columns.items()], len(rows), "\n")
    else:
        cells = [_enclosed(each) if each.type == pa.string() else _spelled(each) for each in columns.values()]
        joined = pc.binary_join_element_wise(*cells, arrays.scalar("|"), null_handling="replace", null_replacement=NULL)
        lines = concat(joined, "\n")
    return arrays.text_buffers(lines)[1].tobytes()
