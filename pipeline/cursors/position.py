"""How far a source has been read: its greatest cursor value, and which rows had that value."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from rowmill.pipeline.cursors.order import Order, text_of
from rowmill.readers.partitions import RawBatch
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask
from rowmill.schema.casting import cast_column, plain_layout
from rowmill.schema.entity import Field
from rowmill.schema.formatting import to_text
from rowmill.schema.keys import row_keys

_HASH_BYTES = 8
_IDLE_DIGITS = r"(?:(\.\d*[1-9])0*|\.0*)(Z?)$"


def value_at(saved: Mapping[str, Any]) -> pa.Array:
    return cast_column(arrays.strings([saved["value"]]), Field(saved["column"], saved["type"]))[0]


def rows_at(saved: Mapping[str, Any]) -> Counter[bytes]:
    hashes = base64.b64decode(saved["rows"])
    return Counter(hashes[at : at + _HASH_BYTES] for at in range(0, len(hashes), _HASH_BYTES))


def row_hashes(batch: RawBatch, rows: Mask, columns: Sequence[str], as_spelled: bool = False) -> list[bytes]:
    """A value has the same hash once its column is widened, unless it is hashed `as_spelled`, as in version 2."""
    if not rows.any():
        return []
    table = arrays.take(batch.table, rows)
    texts = [to_text(plain_layout(table[name])) for name in columns if name in table.column_names]
    if not as_spelled:
        texts = [pc.replace_substring_regex(each, _IDLE_DIGITS, r"\1\2") for each in texts]
        texts = [pc.replace_substring_regex(each, "[T ]00:00:00$", "") for each in texts]
    texts = texts or [pa.nulls(table.num_rows, pa.string())]
    keys = row_keys(pa.Table.from_arrays(texts, [str(position) for position in range(len(texts))]))
    return [hashlib.blake2b(key.encode(), digest_size=_HASH_BYTES).digest() for key in keys.to_pylist()]


class Tracker:
    """Watches some rows go by. The hashes tell a later row with the same value from those that were loaded."""

    def __init__(self, order: Order, hashed: Sequence[str], most_hashes: float = float("inf")) -> None:
        self._order, self._hashed, self._most_hashes = order, hashed, most_hashes
        self.greatest: pa.Array | None = None
        self.rows = self._tied = 0
        self._hashes: list[bytes] = []

    def add(self, batch: RawBatch, values: pa.Array) -> None:
        self.rows += len(values)
        if (greatest := self._order.greatest(values)) is None:
            return
        if self.greatest is None or self._order.compared(greatest, self.greatest)[0][0]:
            self.greatest, self._tied, self._hashes = greatest, 0, []
        is_tied = self._order.compared(values, self.greatest)[1]
        self._tied += int(is_tied.sum())
        self._hashes += [b"".join(row_hashes(batch, is_tied, self._hashed))] if self._tied <= self._most_hashes else []

    def position(self, unseen: int | None) -> dict[str, Any] | None:
        """`unseen` is how many rows lie behind those that went by, if that is known."""
        if self.greatest is None:
            return None
        return {
            "column": self._order.column,
            "type": Field("", self.greatest.type).type,
            "value": text_of(self.greatest),
            "columns": list(self._hashed),
            "rows": base64.b64encode(b"".join(self._hashes if self._tied <= self._most_hashes else ())).decode(),
            "tied": self._tied,
            "behind": None if unseen is None else unseen + self.rows - self._tied,
        }
