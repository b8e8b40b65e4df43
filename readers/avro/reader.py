"""Avro container files, a few blocks at a time."""

import io
import json
import lzma
import struct
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.avro.blocks import AvroBlock, Header, decode_block, fastavro, read_blocks, read_header, unpacked
from rowmill.readers.avro.columns import decode_columns
from rowmill.readers.avro.types import as_counts, column_type
from rowmill.readers.columnar.logical_types import JULIAN, is_julian, labelled, viewed, with_leaves
from rowmill.readers.columnar.typed_batches import Selection
from rowmill.readers.files.content import Content
from rowmill.readers.files.file import BLOCK_BYTES, File, reading, require_for
from rowmill.readers.objects.python_values import UnreadableValue, json_text
from rowmill.readers.partitions import Partition, RawBatch
from rowmill.readers.reader import FileReader
from rowmill.schema.entity import Field
from rowmill.schema.overriding import override

_MOST_ROWS = 2**18
_OBJECT_ROWS = 2**15
"""How many records are held as Python objects at a time."""
_LONE_COLUMN = "value"


def _reading(name: str) -> AbstractContextManager[None]:
    """fastavro meets damage with whatever Python raises at that point."""
    schema = require_for(name, "fastavro", "avro").schema
    damage = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, MemoryError
    packing = struct.error, zlib.error, lzma.LZMAError
    return reading(name, "Avro", *damage, *packing, schema.SchemaParseException, UnreadableValue)


@attrs.frozen(slots=False)
class AvroReader(FileReader):
    """Reads Avro files, with their own types. A union of several kinds, or a recursive record, is JSON text."""

    suffixes = (".avro",)
    adds_folder_columns = True

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        content = Content(file)
        with _reading(file.name), io.BufferedReader(content.open(), BLOCK_BYTES) as stream:
            header = read_header(stream)
            source = _AvroSource.of(self, file, header)
            blocks: list[AvroBlock] = []
            size = rows = first_row = 0
            for block in read_blocks(stream, header, content.size):
                if rows >= _MOST_ROWS or size * (1 if header.codec == "null" else 3) >= self.partition_bytes:
                    yield _Blocks(source, blocks, first_row)
                    blocks, size, rows, first_row = [], 0, 0, first_row + rows
                blocks.append(block)
                size, rows = size + len(block.stored), rows + block.rows
            yield _Blocks(source, blocks, first_row)


@attrs.frozen(eq=False)
class _AvroSource:
    name: str
    codec: str
    record: dict[str, Any]
    types: list[pa.DataType | None]
    meanings: list[pa.DataType]
    """The types once they are decoded, with UUIDs, intervals and Julian days labelled."""
    selection: Selection

    @classmethod
    def of(cls, reader: AvroReader, file: File, header: Header) -> "_AvroSource":
        record = _without_defaults(json.loads(header.schema))
        if not isinstance(record, dict) or record["type"] != "record":
            # A record of one field is encoded as that field is.
            record = {"type": "record", "name": "rowmill.Row", "fields": [{"name": _LONE_COLUMN, "type": record}]}
        named: dict[str, Any] = {}
        parsed = fastavro().parse_schema(record, named)
        types = [column_type(field["type"], named) for field in parsed["fields"]]
        pairs = list(zip(record["fields"], types, strict=True))
        schema = pa.schema([(field["name"], pa.string() if dtype is None else dtype) for field, dtype in pairs])
        record = record | {"fields": [field if dtype is None else as_counts(field) for field, dtype in pairs]}
        stored = [None if dtype is None else with_leaves(dtype, _storage) for dtype in types]
        meanings = [
            with_leaves(dtype, lambda leaf: labelled(leaf, JULIAN) if is_julian(leaf, header.metadata) else leaf)
            for dtype in schema.types
        ]
        return cls(file.name, header.codec, record, stored, meanings, Selection.of(reader, file, schema))


def _storage(dtype: pa.DataType) -> pa.DataType:
    return getattr(dtype, "storage_type", dtype)


def _without_defaults(avro: Any) -> Any:
    """Reading needs none, and many writers give ones that fastavro refuses."""
    if isinstance(avro, dict):
        return {key: _without_defaults(part) for key, part in avro.items() if key != "default"}
    return list(map(_without_defaults, avro)) if isinstance(avro, list) else avro


@attrs.frozen(eq=False)
class _Blocks:
    source: _AvroSource
    blocks: list[AvroBlock]
    first_row: int

    def read(self) -> RawBatch:
        source, positions = self.source, self.source.selection.positions
        with _reading(source.name):
            data = [unpacked(block.stored, source.codec) for block in self.blocks]
            counts = [block.rows for block in self.blocks]
            columns = self._by_column(data, counts) or self._by_record(data, counts)
            columns = [viewed(column, source.meanings[at]) for column, at in zip(columns, positions, strict=True)]
            batch = source.selection.batch(columns, sum(counts), self.first_row)
        places = {place for place, position in enumerate(positions) if source.types[position] is None}
        as_json = [
            name for name, place in source.selection.sources.items() if isinstance(place, int) and place in places
        ]
        batch.fields = {name: Field(name, json=True) for name in as_json}
        batch.notices = [f"column {name!r} has no one type, so its values are JSON text." for name in as_json]
        return batch

    def _by_column(self, data: list[bytes], counts: list[int]) -> list[pa.ChunkedArray] | None:
        source, named = self.source, dict[str, Any]()
        if any(dtype is None for dtype in source.types):
            return None
        columns = decode_columns(data, counts, fastavro().parse_schema(source.record, named), named, source.types)
        return columns and [pa.chunked_array([columns[at]]) for at in source.selection.positions]

    def _by_record(self, data: list[bytes], counts: list[int]) -> list[pa.ChunkedArray]:
        source, records = self.source, list[Any]()
        schema = fastavro().parse_schema({"type": "array", "items": source.record})
        fields = [(source.record["fields"][at]["name"], source.types[at]) for at in source.selection.positions]
        parts = []
        for block, rows in zip(data, counts, strict=True):
            if len(records) >= _OBJECT_ROWS:
                parts.append([_column(records, *field) for field in fields])
                records = []
            records += decode_block(block, rows, schema)
        parts.append([_column(records, *field) for field in fields])
        return [
            pa.chunked_array([chunk for part in column for chunk in part.chunks], column[0].type)
            for column in zip(*parts, strict=True)
        ]


def _column(records: list[Any], name: str, dtype: pa.DataType | None) -> pa.ChunkedArray:
    values = [record[name] for record in records]
    if dtype is None:
        values, dtype = [None if value is None else json_text(value) for value in values], pa.string()
    return pa.chunked_array([values], dtype)
