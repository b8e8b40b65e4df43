"""Turn the rows that sqlite3 gives into Arrow columns."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.casting import EXACT_IN_DOUBLE
from rowmill.schema.formatting import HEX_PREFIX, replace_where, to_text
from rowmill.stores.sql.connection.database import FetchedColumns, next_count
from rowmill.stores.sqlite.value_loops import BLOB, INTEGER, REAL, TEXT, split


def partitions(cursor: Any) -> Iterator[list[pa.Array]]:
    width, count = len(cursor.description), 16
    # In one flat list, each row's tuple is freed at once and the garbage collector has nothing to trace.
    while values := list(chain.from_iterable(islice(cursor, count))):
        found, rows = [_column(values, position, width) for position in range(width)], len(values) // width
        del values
        columns = FetchedColumns(column for column, _ in found)
        columns.with_integers = {at for at, (_, seen) in enumerate(found) if seen == INTEGER | REAL}
        yield columns
        count = next_count(count, rows, columns)


def _column(values: list[Any], position: int, width: int) -> tuple[pa.Array, int]:
    """A column, and the kinds of value in it. Any column may hold any kind, and only text holds every mixture."""
    size, pieces = len(values) // width, list[Any]()
    kinds, wholes, reals = np.empty(size, np.uint8), np.zeros(size, np.int64), np.zeros(size, np.float64)
    seen = split(values, position, width, kinds, wholes, reals, pieces)
    valid = None if kinds.all() else kinds != 0
    if not seen:
        return pa.nulls(size), seen
    if seen in (INTEGER, REAL):
        return arrays.from_numpy(wholes if seen == INTEGER else reals, valid=valid), seen
    if seen == INTEGER | REAL and wholes.min() >= -EXACT_IN_DOUBLE and wholes.max() <= EXACT_IN_DOUBLE:
        return arrays.from_numpy(np.where(kinds == REAL, reals, wholes), valid=valid), seen
    if seen == TEXT and (joined := "".join(pieces)).isascii():
        return arrays.from_text_buffers(arrays.offsets_of(wholes), joined.encode(), valid), seen
    if seen in (TEXT, BLOB):
        pieces = list(map(str.encode, pieces)) if seen == TEXT else pieces
        wholes[kinds != 0] = list(map(len, pieces))
        dtype = pa.string() if seen == TEXT else pa.binary()
        return arrays.from_text_buffers(arrays.offsets_of(wholes), b"".join(pieces), valid, dtype), seen
    mixed = values[position::width]
    texts = arrays.strings([HEX_PREFIX + v.hex() if type(v) is bytes else v if v is None else str(v) for v in mixed])
    # A real is spelled as it is in a partition that holds only numbers.
    return replace_where(texts, kinds == REAL, to_text(arrays.from_numpy(reals[kinds == REAL]))), seen
