"""Keys that bring equal rows together: exact values, led by a rank that is quick to sort."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers, from_numpy, to_numpy
from rowmill.schema.formatting import concat, to_text
from rowmill.schema.hashing import hash_texts, hash_words


def complete_rows(table: pa.Table, columns: Sequence[str]) -> Mask:
    """The rows with no null in these columns."""
    complete = np.ones(table.num_rows, np.bool_)
    for name in columns:
        if table[name].null_count:
            complete &= arrays.validity(table[name])
    return complete


def exact_key(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column without nulls as int64 or text, equal just where it is. NaN equals NaN, and -0.0 equals 0.0."""
    values = arrays.whole(column)
    if pa.types.is_floating(values.type):
        with np.errstate(invalid="ignore"):
            floats = to_numpy(values).astype(np.float64) + 0.0
        return from_numpy(np.where(np.isnan(floats), np.nan, floats).view(np.int64))
    if pa.types.is_primitive(values.type) and not pa.types.is_null(values.type):
        return from_numpy(to_numpy(values).astype(np.int64, copy=False))
    return to_text(values)


def rank_of(keys: Sequence[pa.Array]) -> Numbers:
    """Equal for equal keys, and seldom otherwise. A lone number is its own rank, so that rising ids need no sorting."""
    rank, *others = (
        text_hashes(key) if pa.types.is_string(key.type) else to_numpy(key).view(np.uint64) for key in keys
    )
    for other in others:
        rank = number_hashes(rank) + other
    return rank.view(np.int64)


def number_hashes(numbers: Numbers) -> Numbers:
    """Of unsigned 64-bit numbers. No two have the same."""
    hashes = np.empty(len(numbers), np.uint64)
    hash_words(np.ascontiguousarray(numbers), hashes)
    return hashes


def text_hashes(texts: pa.Array) -> Numbers:
    """Of a string or binary array. They are the same in every process."""
    hashes = np.empty(len(texts), np.uint64)
    hash_texts(*arrays.text_buffers(texts), hashes)
    return hashes


def row_keys(table: pa.Table) -> pa.Array:
    """One value for each row, equal just where the rows are. Here a null equals a null."""
    keys = [arrays.null_where(exact_key(column), ~arrays.validity(column)) for column in table.columns]
    if len(keys) == 1 and not pa.types.is_string(keys[0].type):
        return keys[0]
    texts = (key.cast(pa.string()) for key in keys)
    parts = (concat(pc.binary_length(text).cast(pa.string()), ":", text) for text in texts)
    return concat("", *(part.fill_null(arrays.scalar("-")) for part in parts))
