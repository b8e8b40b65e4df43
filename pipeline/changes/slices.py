"""The slices that a file has under `replace_by`, as the ledger keeps them: their columns, and short hashes."""

import json
import zlib

import numpy as np
import pyarrow as pa

from rowmill.schema.arrays import Mask
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Entity, Field
from rowmill.schema.keys import row_keys

_MOST_SLICES = 2000
_ANY = "*"
"""In place of the hashes of a file that has more."""


def _hashes(values: pa.Table) -> list[str]:
    return [f"{zlib.crc32(repr(key).encode()):x}" for key in row_keys(values).to_pylist()]


def slices_of(values: pa.Table, entity: Entity) -> str:
    columns = json.dumps([(name, entity[name].type) for name in values.column_names])
    return f"{columns}|{' '.join(sorted(_hashes(values))) if len(values) <= _MOST_SLICES else _ANY}"


def columns_of(slices: str) -> dict[str, str]:
    """With their types."""
    return dict(json.loads(slices.rpartition("|")[0] or "[]"))


def may_share(slices: str, others: str) -> bool:
    (columns, _, hashes), (other_columns, _, other_hashes) = slices.rpartition("|"), others.rpartition("|")
    is_open = columns != other_columns or _ANY in (hashes, other_hashes)
    return is_open or not set(hashes.split()).isdisjoint(other_hashes.split())


def in_slices(rows: pa.Table, slices: str) -> Mask | None:
    """None if that cannot be told."""
    columns, hashes = columns_of(slices), set(slices.rpartition("|")[2].split())
    if _ANY in hashes or not set(columns).issubset(rows.column_names):
        return None
    values = [cast_column(rows[name], Field(name, type))[0] for name, type in columns.items()]
    return np.array([each in hashes for each in _hashes(pa.Table.from_arrays(values, list(columns)))], np.bool_)
