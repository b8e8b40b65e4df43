"""Stream a TileDB array, with the types that went in."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.partitions import Input, Loaded, Partition
from rowmill.readers.reader import Reader
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, ReadError, quote, suggest
from rowmill.schema.options.declaring import about, as_path
from rowmill.schema.overriding import override
from rowmill.schema.parsing.literals import as_written, values_for
from rowmill.stores.folder.record import stored_batch
from rowmill.stores.folder.workspace import place_of
from rowmill.stores.storage import restore
from rowmill.stores.tiledb.array import Client, StoredArray, config_option
from rowmill.stores.tiledb.columns import ROWS, ArrayColumn

Ends = tuple[pa.Array | None, pa.Array | None]


def range_ends(field: Field, written: Any) -> Ends:
    """The ends of `LOW..HIGH` or of a pair, either of which may be left out. A lone value is both."""
    ends = written if isinstance(written, list | tuple) else [end or None for end in as_written(written).split("..", 1)]
    if len(ends) not in (1, 2):
        raise OptionError(f"column {field.name!r}: {quote(written)} is not a range. Write it as LOW..HIGH.")
    low, high = (
        None if end is None else values_for(field, [as_written(end)], "the end", "Write a range as LOW..HIGH.")
        for end in (ends[0], ends[-1])
    )
    if low is not None and high is not None and pc.greater(low, high)[0].as_py():
        raise OptionError(f"column {field.name!r}: the range {quote(written)} ends before it starts.")
    return low, high


@attrs.frozen(slots=False)
class TileDBReader(Reader):
    """Reads a dense array in row order, and a sparse one in TileDB's own."""

    path: str = attrs.field(converter=as_path, metadata=about("The array's folder or address.", path=True))
    ranges: Mapping[str, Any] = attrs.field(
        factory=dict, kw_only=True, metadata=about("Read only LOW..HIGH of a dimension, both ends included.")
    )
    config: Mapping[str, str] = config_option()

    def _open(self) -> StoredArray:
        client, uri = Client(self.path, self.config), place_of(self.path)
        if not client.holds_array(uri):
            raise ReadError(f"{client.name}: there is no TileDB array here. Check the path.")
        return StoredArray(client, uri)

    def array_schema(self) -> Any:
        """TileDB's own ArraySchema, which prints readably."""
        return self._open().schema

    @override
    def inputs(self) -> list[Input]:
        stored = self._open()
        name, fields = stored.client.name, stored.entity.fields
        entity = Entity(fields[position] for position in self.picked(stored.entity.names, name))
        dimensions, ranges = [dimension.name for dimension in stored.schema.domain], {}
        for dimension, written in self.ranges.items():
            if dimension not in dimensions:
                raise OptionError(f"{name} has no dimension {quote(dimension)}. {suggest(dimension, dimensions)}")
            ranges[dimension] = range_ends(stored.entity.get(dimension) or Field(ROWS, "LONG"), written)
        partitions = partial(self._partitions, stored, entity, ranges)
        table = PurePath(stored.uri).stem
        return [Input(name=name, partitions=partitions, table_name=table, declared=lambda: stored.entity)]

    def _partitions(self, stored: StoredArray, entity: Entity, ranges: Mapping[str, Ends]) -> Iterator[Partition]:
        pushed = {name: _stored_ends(stored.columns[name], ends) for name, ends in ranges.items()}
        rest = {name: ends for name, ends in ranges.items() if pushed[name] is None}
        names, first_row = list(dict.fromkeys([*entity.names, *rest])), 0
        for table in stored.tables(names, {name: ends for name, ends in pushed.items() if ends}):
            table = _within(table, stored.entity, rest).select(entity.names)
            yield Loaded(stored_batch(table, entity, first_row))
            first_row += table.num_rows
            if self.limit is not None and first_row >= self.limit:
                break
        if not first_row:
            empty = arrays.empty_table(Entity(stored.real[name] for name in entity.names).schema)
            yield Loaded(stored_batch(empty, entity, 0))


def _stored_ends(column: ArrayColumn, ends: Ends) -> tuple[Any, Any] | None:
    """The ends as TileDB compares them. None where it would not agree, as on decimals that are kept as text."""
    found = []
    for end in ends:
        if end is None or pa.types.is_string(end.type) or column.name == ROWS:
            found.append(None if end is None else end[0].as_py())
        elif column.domain is None or column.counting != column.dtype:
            return None
        else:
            found.append(arrays.to_numpy(cast_column(end, column.field)[0])[0].item())
    return found[0], found[1]


def _within(table: pa.Table, entity: Entity, ranges: Mapping[str, Ends]) -> pa.Table:
    for name, ends in ranges.items():
        for compare, end in zip((pc.greater_equal, pc.less_equal), ends, strict=True):
            if end is not None:
                table = table.filter(compare(restore(table.select([name]), entity)[name], end[0]))
    return table
