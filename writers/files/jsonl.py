"""Write one JSON object for each row."""

import json
from collections.abc import Callable
from functools import partial
from typing import IO

import attrs
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.entity import Entity
from rowmill.schema.formatting import json_objects, to_json
from rowmill.schema.overriding import override
from rowmill.writers.files.file import FileWriter, Sink
from rowmill.writers.files.text_sink import TextSink
from rowmill.writers.writer import Job


def _lines(table: pa.Table, entity: Entity) -> pa.Buffer:
    members = [
        (field.name, _as_values(column) if field.json and field.type == "STRING" else to_json(column))
        for field, column in zip(entity, table.columns, strict=True)
    ]
    return pa.py_buffer(arrays.text_buffers(json_objects(members, table.num_rows, "\n"))[1])


def _as_values(texts: pa.ChunkedArray) -> pa.Array:
    """JSON text goes out as the value that it spells. A step or an edited entity may have left other text there."""
    distinct = arrays.whole(texts).dictionary_encode()
    return arrays.strings(list(map(_as_value, distinct.dictionary.to_pylist()))).take(distinct.indices)


def _as_value(text: str) -> str:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return json.dumps(text, ensure_ascii=False)
    return text.replace("\n", " ").replace("\r", " ")


@attrs.frozen(slots=False)
class JsonLinesWriter(FileWriter):
    """JSON Lines in UTF-8. Numbers keep every digit, and dates and times are ISO strings."""

    @override
    def encoder(self, entity: Entity) -> Callable[[pa.Table], pa.Buffer]:
        return partial(_lines, entity=entity)

    @override
    def sink(self, stream: IO[bytes], entity: Entity, job: Job) -> Sink:
        return TextSink(stream, self.path)
