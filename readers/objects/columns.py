"""Objects that hold whole columns in memory: data frames, Arrow tables, NumPy arrays and dicts of these."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.columnar.foreign_types import becomes_json, json_notice, plain_column
from rowmill.readers.columnar.stored_entity import named_ranges
from rowmill.readers.columnar.typed_batches import labels_for, with_labels
from rowmill.readers.json.columns import ColumnPlan
from rowmill.readers.json.outline import Key
from rowmill.readers.json.values import Objects
from rowmill.readers.objects.numpy_columns import named_column, split_columns
from rowmill.readers.objects.python_values import explaining, placed
from rowmill.readers.partitions import RawBatch
from rowmill.readers.reader import PARTITION_BYTES
from rowmill.schema import arrays
from rowmill.schema.entity import Field
from rowmill.schema.errors import ReadError, plural, quote
from rowmill.schema.overriding import override

Columns = list[tuple[str, Any]]
PYTHON_CELLS = 2**17
"""About how many Python values a partition holds."""
_MEASURED_ROWS = 2**12


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def columns_of(data: Any) -> Columns | None:
    """The object's columns as it holds them, or None if it does not hold columns."""
    polars = sys.modules.get("polars")
    if is_pandas(data):
        return _frame_columns(data if data.ndim == 2 else data.to_frame("value" if data.name is None else data.name))
    if isinstance(data, np.ndarray):
        return split_columns(np.atleast_1d(data.view(np.ndarray) if isinstance(data, np.matrix) else data), "value")
    if isinstance(data, Mapping):
        return [(str(name), column) for name, column in data.items()]
    if isinstance(data, pa.Table | pa.RecordBatch) or (polars and isinstance(data, polars.DataFrame)):
        table = arrow_table(data)
        table, ranges = with_labels(table, labels_for(table.schema)), named_ranges(table.schema.metadata or {})
        kept = {
            name: rows for name, rows in ranges.items() if len(rows) == len(table) and name not in table.column_names
        }
        index = [(name, arrays.from_numpy(np.arange(rows.start, rows.stop, rows.step))) for name, rows in kept.items()]
        return [*index, *zip(table.column_names, table.columns, strict=True)]
    is_chunked = isinstance(data, pa.ChunkedArray) or (polars and isinstance(data, polars.Series))
    if not is_chunked and not hasattr(data, "__arrow_c_array__"):
        return None
    column = _arrow_column(data)
    if pa.types.is_struct(column.type):
        return list(zip([member.name for member in column.type], column.flatten(), strict=True))
    return [(getattr(data, "name", None) or "value", column)]


def arrow_table(data: Any) -> pa.Table:
    # `pa.table` would go through the C interface, which cuts a name short at a NUL.
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    return data if isinstance(data, pa.Table) else pa.table(data)


def _frame_columns(frame: Any) -> Columns:
    """An index comes first, unless it has no name and only numbers the rows."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    kept = [level for level in levels if level.name is not None or (len(level) and level.dtype.kind not in "iu")]
    index = [("index" if level.name is None else str(level.name), level.to_series()) for level in kept]
    names = [".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return index + [(name, frame.iloc[:, position]) for position, name in enumerate(names)]


def _arrow_column(column: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    return pa.array(column) if hasattr(column, "__arrow_c_array__") else pa.chunked_array(column)


def _pandas_column(series: Any, name: str, source: str) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pandas.PeriodDtype):
        series = series.astype("string")
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "cS":
        return named_column(series.to_numpy(), name, source)
    # Arrow guesses at Python objects, and may change them to make them agree.
    if series.dtype != object or pandas.api.types.infer_dtype(series) == "string":
        try:
            return pa.array(series)
        except (pa.ArrowException, UnicodeError):
            pass
    return [None if missing else value for value, missing in zip(series, series.isna(), strict=True)]


def prepared(column: Any, name: str, source: str) -> Any:
    """An Arrow column where the values have a type of their own, and a list of Python values where they have none."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(column, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        return _pandas_column(pandas.Series(column), name, source)
    if isinstance(column, np.ndarray) and column.ndim:
        return (
            column.tolist()
            if column.dtype.hasobject and column.dtype.kind != "T"
            else named_column(column, name, source)
        )
    if hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__"):
        return _arrow_column(column)
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return column if isinstance(column, list) else list(column)
    raise ReadError(
        f"{source}: {quote(name)} is of type {type(column).__name__}, and a column is a list or an array. "
        "To read a dict as one record, put it in a list."
    )


@attrs.frozen(eq=False)
class ColumnSlice:
    columns: Mapping[str, Any]
    first_row: int
    plan: ColumnPlan

    def read(self) -> RawBatch:
        loose = {name: values for name, values in self.columns.items() if isinstance(values, list)}
        rows = len(next(iter(self.columns.values()), ()))
        records = (dict(zip(loose, row, strict=True)) for row in zip(*loose.values(), strict=True))
        with explaining(self.plan.source, records, self.first_row):
            members = Objects(rows, {Key(name): placed(values) for name, values in loose.items()})
            batch = self.plan.after(members).batch(members)
        # The plan may have columns that only other frames have.
        picked = zip(batch.outline.picked, batch.table.columns, strict=True)
        built = {name: values for column, values in picked if (name := column.path[0].name) in loose}
        table = pa.table({name: plain_column(built.get(name, values)) for name, values in self.columns.items()})
        as_json = [name for name, values in self.columns.items() if name not in loose and becomes_json(values.type)]
        batch.fields = {name: Field(name, json=True) for name in as_json}
        batch.notices = [*batch.notices, *map(json_notice, as_json)]
        return attrs.evolve(batch, table=table, json=bool(loose), first_row=self.first_row)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled slice would carry the whole of its column.
        copies = {name: _copy(values) for name, values in self.columns.items()}
        return ColumnSlice, (copies, self.first_row, self.plan)


def _copy(values: Any) -> Any:
    if isinstance(values, list):
        return values
    return pa.concat_arrays([arrays.whole(values if becomes_json(values.type) else plain_column(values))])


def size_of(column: Any) -> int:
    """About how many bytes a prepared column counts for. Older versions of Arrow cannot measure every layout."""
    if isinstance(column, list):
        return len(column) * PARTITION_BYTES // PYTHON_CELLS
    head = plain_column(column[:_MEASURED_ROWS])
    return int(head.nbytes) * len(column) // max(len(head), 1)


def slices(columns: Mapping[str, Any], plan: ColumnPlan, first_row: int = 0) -> Iterator[ColumnSlice]:
    """Prepared columns in partitions, at least one."""
    lengths = {len(values): name for name, values in columns.items()}
    if len(lengths) > 1:
        sizes = " and ".join(f"{quote(name)} has {plural(size, 'value')}" for size, name in list(lengths.items())[:2])
        raise ReadError(f"{plan.source}: the columns differ in length: {sizes}. Give each a value for every row.")
    rows = next(iter(lengths), 0)
    size = sum(map(size_of, columns.values()))
    step = max(rows * PARTITION_BYTES // max(size, 1), 1)
    for start in range(0, rows or 1, step):
        end = min(start + step, rows)
        yield ColumnSlice({name: values[start:end] for name, values in columns.items()}, first_row + start, plan)
