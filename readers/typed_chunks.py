"""Turn the tables of a Parquet, Arrow or ORC file into chunks."""

from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.files import File
from rowmill.readers.foreign_types import becomes_json, is_plain, made_plain
from rowmill.readers.partitions import Chunk
from rowmill.readers.reader import Reader
from rowmill.readers.stored_entity import recorded_fields
from rowmill.schema import arrays
from rowmill.schema.casting import cast_column
from rowmill.schema.column import Kind
from rowmill.schema.entity import MAX_COLUMNS, Field
from rowmill.schema.errors import ReadError
from rowmill.schema.names import unique_names
from rowmill.schema.types import type_name

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder_values(file: File) -> dict[str, str | None]:
    """What folders called `key=value` say about every row of a file that was found inside them."""
    pairs = [folder.partition("=") for folder in file.below.split("/")[:-1]]
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, sign, value in pairs if key and sign}


@attrs.frozen(eq=False)
class Selection:
    """The columns that were asked for, and what the file records about them."""

    positions: list[int]
    """The stored columns to read, in the file's order."""
    sources: dict[str, int | pa.Array]
    """For each name, its place among the columns that are read, or the one value that a folder gives it."""
    fields: Mapping[str, Field]

    @classmethod
    def of(
        cls, reader: Reader, file: File, schema: pa.Schema, metadata: Mapping[bytes, bytes] | None = None
    ) -> "Selection":
        if len(schema) > MAX_COLUMNS:
            raise ReadError(f"{file.name}: has {len(schema):,} columns, and the limit is {MAX_COLUMNS:,}.")
        stored = schema.names
        taken = {name.casefold() for name in stored}
        given = {key: value for key, value in folder_values(file).items() if key.casefold() not in taken}
        written, values = [*stored, *given], list(given.values())
        names = unique_names(written)
        picked = reader.picked(names, file.name)
        positions = sorted(position for position in picked if position < len(stored))
        places = {position: place for place, position in enumerate(positions)}
        recorded = recorded_fields(schema, metadata or schema.metadata, file.name)
        return cls(
            positions,
            {names[at]: places[at] if at in places else arrays.strings([values[at - len(stored)]]) for at in picked},
            {names[at]: recorded[written[at]].renamed(names[at]) for at in picked if written[at] in recorded},
        )

    def chunk(self, columns: Sequence[pa.ChunkedArray], rows: int, first_row: int) -> Chunk:
        """`columns` are those at `positions`."""
        values, fields, kinds, notices = {}, {}, {}, []
        for name, source in self.sources.items():
            recorded = self.fields.get(name)
            if isinstance(source, int):
                column = _restored(_plain(columns[source]), recorded)
                if becomes_json(columns[source].type):
                    recorded = Field(name, json=True)
                    notices.append(f"column {name!r} is of a type that rowmill lacks, so its values are JSON text.")
            else:
                column, misfits = cast_column(source, recorded) if recorded else (source, [])
                if misfits or not recorded:
                    column, recorded, kinds[name] = source, None, Kind.TEXT
                column = pa.repeat(column[0], rows)
            values[name] = column
            # Another program may have changed the column and copied the metadata along.
            if recorded and recorded.arrow == column.type:
                fields[name] = recorded
        table = pa.Table.from_arrays(list(values.values()), list(values))
        return Chunk(table=table, kinds=kinds or Kind.TYPED, fields=fields, notices=notices, first_row=first_row)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_plain(column.type):
        return column
    return pa.chunked_array([made_plain(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]])


def _restored(column: pa.ChunkedArray, recorded: Field | None) -> pa.ChunkedArray:
    """Parquet keeps seconds as milliseconds, and a struct without members as JSON text."""
    if recorded is None or recorded.arrow == column.type:
        return column
    stored = type_name(column.type)
    was_widened = stored.replace("(ms", "(s") == recorded.type.replace("(ms", "(s")
    if was_widened or (stored == "STRING" and "STRUCT<>" in recorded.type):
        restored, misfits = cast_column(column, recorded)
        return column if misfits else restored
    return column


def require_utf8(table: pa.Table) -> pa.Table:
    """Raise ArrowInvalid for text that is not UTF-8, which neither Parquet's library nor ORC's looks for."""
    for column in table.columns:
        for chunk in column.chunks:
            is_text = pa.types.is_string(chunk.type)
            if pa.types.is_nested(chunk.type) or (is_text and np.max(arrays.text_buffers(chunk)[1], initial=0) > 127):
                chunk.validate(full=True)
    return table
