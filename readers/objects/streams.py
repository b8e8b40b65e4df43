"""Objects that give their rows bit by bit: iterables of records or of pages, lazy frames and Arrow streams."""

import dataclasses
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.files.file import detail_of
from rowmill.readers.files.spool import table_block
from rowmill.readers.json.columns import ColumnPlan
from rowmill.readers.objects.models import dumped, is_model
from rowmill.readers.objects.python_values import PythonValues, explaining
from rowmill.readers.partitions import RawBatch
from rowmill.readers.reader import PARTITION_BYTES
from rowmill.schema.errors import ReadError

# Python values take many times the room of their pickles.
_RECORD_BLOCK_BYTES = PARTITION_BYTES // 8


def is_page(item: Any) -> bool:
    """A list of plain values is none, so that the error for it speaks of the list."""
    if isinstance(item, list | tuple) and not hasattr(item, "_asdict"):
        return not item or _is_record(item[0])
    return isinstance(item, Iterator)


def _is_record(item: Any) -> bool:
    return hasattr(item, "keys") or hasattr(item, "_asdict") or is_model(item) or dataclasses.is_dataclass(item)


def without_pages(items: Iterable[Any]) -> Iterator[Any]:
    """The records one by one. A page is asked for only when the last is used up."""
    for item in items:
        page = item.root if getattr(type(item), "__pydantic_root_model__", False) else item
        yield from page if type(item) is not dict and is_page(page) else (item,)


def lazy_frames(query: Any, limit: int | None, source: str) -> Iterator[Any]:
    """The result of a polars LazyFrame. The first frame has the columns, in case there is no row."""
    polars = sys.modules["polars"]
    query = query if limit is None else query.head(limit)
    try:
        if hasattr(query, "collect_batches"):
            yield polars.DataFrame(schema=query.collect_schema())
            yield from query.collect_batches()
        else:
            yield query.collect()
    except (polars.exceptions.PolarsError, OSError) as error:
        raise ReadError(f"{source}: polars cannot run it: {detail_of(error)}. Mend the query.") from error


def as_record(item: Any, source: str, number: int) -> dict[Any, Any]:
    if type(item) is dict:
        return item
    if is_model(item) and isinstance(item := dumped(item), dict):
        return item
    if hasattr(item, "keys"):  # A mapping, or a row of sqlite3.
        return dict(item)
    if hasattr(item, "_asdict"):
        return dict(item._asdict())
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    advice = " To read several files, give their paths as a list." * isinstance(item, str | os.PathLike)
    kind = type(item).__name__
    raise ReadError(f"{source}, row {number}: a record must be a dict, and this is of type {kind}.{advice}")


@attrs.frozen(eq=False)
class RecordSlice:
    records: Sequence[Any]
    first_row: int
    plan: ColumnPlan

    def read(self) -> RawBatch:
        source = self.plan.source
        records = [as_record(item, source, number) for number, item in enumerate(self.records, self.first_row + 1)]
        with explaining(source, records, self.first_row):
            values = PythonValues(records)
            return attrs.evolve(self.plan.after(values).batch(values), json=True, first_row=self.first_row)


def pickled(values: Any, place: str) -> bytes:
    try:
        return pickle.dumps(values)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise ReadError(f"{place}: cannot keep a copy of the values: {error}. Use plain values.") from error


def record_blocks(items: Iterable[Any], source: str) -> Iterator[bytes]:
    """At least one block. Each record is copied as it arrives, since a generator may change it and give it again."""
    gathered, size = list[bytes](), 0
    for number, item in enumerate(items, 1):
        if size > _RECORD_BLOCK_BYTES:
            yield pickle.dumps(gathered)
            gathered, size = [], 0
        gathered.append(pickled(as_record(item, source, number), f"{source}, row {number}"))
        size += len(gathered[-1])
    yield pickle.dumps(gathered)


def block_records(block: bytes) -> list[Any]:
    return list(map(pickle.loads, pickle.loads(block)))


def table_blocks(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """Small tables of one schema share a block."""
    gathered, size = list[pa.Table](), 0
    for table in tables:
        if gathered and (size >= PARTITION_BYTES or table.schema != gathered[0].schema):
            yield table_block(gathered)
            gathered, size = [], 0
        gathered.append(table)
        size += table.get_total_buffer_size() + 2**10
    yield table_block(gathered or [pa.table({})])
