"""Read objects in memory, and users' own readers."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, ValuesView
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.files.file import reading
from rowmill.readers.files.spool import Blocks, block_table
from rowmill.readers.json.columns import ColumnPlan, revisable
from rowmill.readers.objects.columns import PYTHON_CELLS, Columns, arrow_table, columns_of, is_pandas, prepared, slices
from rowmill.readers.objects.models import is_model
from rowmill.readers.objects.streams import (
    RecordSlice,
    block_records,
    is_page,
    lazy_frames,
    pickled,
    record_blocks,
    table_blocks,
    without_pages,
)
from rowmill.readers.partitions import Input, Partition
from rowmill.readers.reader import Reader
from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import MAX_COLUMNS
from rowmill.schema.errors import OptionError, ReadError
from rowmill.schema.names import unique_names
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind

Partitions = Callable[[ColumnPlan], Iterator[Partition]]


@attrs.frozen(slots=False, eq=False)
class ObjectReader(Reader):
    """Reads a data frame, Arrow data, a NumPy array, a dict of columns, records or pages of them, or a user's reader.

    A user's reader is any object whose `batches()` yields Arrow record batches.
    """

    data: Any = attrs.field(repr=False, metadata=about("The object to read."))
    flatten: bool = attrs.field(
        default=True, kw_only=True, metadata=about("Give the members of inner dicts columns with dotted names.")
    )

    @property
    def _name(self) -> str:
        return f"the {type(self.data).__name__}"

    @override
    def inputs(self) -> list[Input]:
        items = self.data if isinstance(self.data, list | tuple | deque | ValuesView) else ()
        is_one_shot = any(map(_is_one_shot, {type(self.data), *map(type, items)}))
        partitions = self._kept if is_one_shot and not hasattr(self.data, "batches") else self._open()
        first = ColumnPlan(source=self._name, flatten=self.flatten, wanted=self.columns)

        def planned(plan: ColumnPlan = first) -> Iterator[Partition]:
            return partitions(plan)

        return [revisable(Input(name=self._name, partitions=planned))]

    @cached_property
    def _kept(self) -> Partitions:
        return self._open()

    def _open(self) -> Partitions:
        data: Any = [self.data] if is_model(self.data) else self.data
        if callable(getattr(type(data), "batches", None)):
            return self._spooled_tables(data.batches())
        if _is_lazy(data):
            return self._spooled_tables([data])
        if (columns := columns_of(data)) is not None:
            return partial(_column_partitions, [self._prepared(columns)])
        if hasattr(data, "__arrow_c_stream__"):
            with reading(self._name, "an Arrow stream of records"):
                stream = pa.RecordBatchReader.from_stream(data)
                return self._spooled_tables(chain([empty_table(stream.schema)], stream))
        if not isinstance(data, Iterable) or isinstance(data, str | bytes | bytearray) or hasattr(data, "readline"):
            raise OptionError(
                f"cannot read an object of type {type(data).__name__}. Give a path, a data frame, Arrow data, "
                "a NumPy array, a dict of columns, an iterable of dicts, or an object with batches() of Arrow records."
            )
        items = iter(data)
        head = list(islice(items, 1))
        if head and is_pandas(head[0]):
            return self._spooled_frames(chain(head, items))
        if head and (_is_lazy(head[0]) or hasattr(head[0], "__arrow_c_stream__")):
            return self._spooled_tables(chain(head, items))
        if isinstance(data, Sequence) and not any(is_page(item) or is_model(item) for item in head):
            return partial(_listed_records, data)
        records = islice(without_pages(chain(head, items)), self.limit)
        first = list(islice(records, 1))
        # A model would have made a date of its text, if that were one.
        strings = Kind.TYPED if any(map(is_model, first)) else Kind.QUOTED
        return partial(_spooled_records, Blocks(record_blocks(chain(first, records), self._name), self._name), strings)

    def _prepared(self, columns: Columns) -> dict[str, Any]:
        names = unique_names([name for name, _ in columns])
        picked = self.picked(names, self._name) if names else []
        if len(picked) > MAX_COLUMNS:
            raise ReadError(
                f"{self._name} has more than the limit of {MAX_COLUMNS:,} columns. Pick some with `columns=[A, B]`."
            )
        return {names[each]: prepared(columns[each][1], names[each], self._name) for each in picked}

    def _spooled_tables(self, batches: Iterable[Any]) -> Partitions:
        blocks = Blocks(table_blocks(map(arrow_table, self._tables(batches))), self._name)

        def partitions(plan: ColumnPlan) -> Iterator[Partition]:
            tables = (self._prepared(columns_of(block_table(block)) or []) for block in blocks)
            return _column_partitions(tables, plan)

        return partitions

    def _spooled_frames(self, frames: Iterable[Any]) -> Partitions:
        """Each is read as one frame is. Left to Arrow, their Python objects would be guessed at."""
        loose: set[str] = set()

        def block(frame: Any) -> bytes:
            columns = self._prepared(columns_of(frame) or [])
            loose.update(name for name, values in columns.items() if isinstance(values, list))
            return pickled(columns, self._name)

        def alike(stored: bytes) -> dict[str, Any]:
            return {name: _as_in_other_frames(values, name in loose) for name, values in pickle.loads(stored).items()}

        blocks = Blocks(map(block, self._tables(frames)), self._name)
        return lambda plan: _column_partitions(map(alike, blocks), plan)

    def _tables(self, batches: Iterable[Any]) -> Iterator[Any]:
        rows = 0
        frames = (lazy_frames(each, self.limit, self._name) if _is_lazy(each) else [each] for each in batches)
        for batch in chain.from_iterable(frames):
            if not is_pandas(batch) and not hasattr(batch, "__arrow_c_stream__"):
                raise ReadError(
                    f"{self._name} gave a {type(batch).__name__}. Each batch must be an Arrow record batch."
                )
            with reading(self._name, "Arrow record batches"):
                table = batch if is_pandas(batch) else arrow_table(batch)
            yield table
            if self.limit is not None and (rows := rows + len(table)) >= self.limit:
                return


def _is_one_shot(cls: type) -> bool:
    """Nothing tells whether a stream can be read twice, unless it has a length."""
    return issubclass(cls, Iterator) or (hasattr(cls, "__arrow_c_stream__") and not hasattr(cls, "__len__"))


def _is_lazy(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("polars"), "LazyFrame", ()))


def _as_in_other_frames(column: Any, is_loose: bool) -> Any:
    """pandas types each frame by itself: a column may be Python objects in one, and floats in one where it is empty."""
    if isinstance(column, list):
        return column
    if is_loose:
        return column.to_pylist()
    return pa.nulls(len(column)) if column.type == pa.float64() and column.null_count == len(column) else column


def _column_partitions(tables: Iterable[dict[str, Any]], plan: ColumnPlan) -> Iterator[Partition]:
    # The columns have been picked already, and each stays one column.
    plan, first_row = attrs.evolve(plan, flatten=False, wanted=()), 0
    for columns in tables:
        yield from slices(columns, plan, first_row)
        first_row += len(next(iter(columns.values()), ()))


def _listed_records(records: Sequence[Any], plan: ColumnPlan) -> Iterator[Partition]:
    items = iter(records)
    width = len(records[0]) if records and isinstance(records[0], dict) else 1
    step = max(PYTHON_CELLS // max(width, 8), 1)
    for start in range(0, len(records) or 1, step):
        yield RecordSlice(list(islice(items, step)), start, plan)


def _spooled_records(blocks: Blocks, strings: Kind, plan: ColumnPlan) -> Iterator[Partition]:
    plan, first_row = attrs.evolve(plan, strings=strings), 0
    for block in blocks:
        records = block_records(block)
        yield RecordSlice(records, first_row, plan)
        first_row += len(records)
