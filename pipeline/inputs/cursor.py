"""Read from a store only the rows that are past the last load, by a column that never falls."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.inputs.lines import grows, with_rows
from rowmill.readers.partitions import Input, Loaded, Partition, RawBatch
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.casting import cast_column, plain_layout
from rowmill.schema.entity import Field
from rowmill.schema.errors import OptionError, ReadError, RowError, quote, suggest
from rowmill.schema.formatting import to_text
from rowmill.schema.keys import row_keys
from rowmill.schema.names import match_names

_HASH_BYTES = 8


class Cursor:
    """One source's position: the greatest value that was read, and a hash of each row that had it.

    By those hashes a row that arrives later with the same value is told from the ones that were loaded.
    """

    def __init__(self, column: str, saved: Mapping[str, Any] | None) -> None:
        self._column, self._saved = column, saved
        self._start = cast_column(arrays.strings([saved["value"]]), Field(column, saved["type"]))[0] if saved else None
        self._rewind()

    def _rewind(self) -> None:
        hashes = base64.b64decode(self._saved["rows"]) if self._saved else b""
        self._loaded = Counter(hashes[at : at + _HASH_BYTES] for at in range(0, len(hashes), _HASH_BYTES))
        self._greatest, self._ties = self._start, [hashes]
        self._hashed: Sequence[str] = self._saved["columns"] if self._saved else ()

    def position(self) -> dict[str, Any] | None:
        """After a whole pass."""
        if self._greatest is None:
            return None
        return {
            "column": self._column,
            "type": Field(self._column, self._greatest.type).type,
            "value": to_text(self._greatest)[0].as_py(),
            "columns": list(self._hashed),
            "rows": base64.b64encode(b"".join(self._ties)).decode(),
        }

    def past(self, input: Input, is_first: bool) -> Input:
        """`is_first` among the inputs of its source, so that a pass begins with it."""
        if grows(input):
            raise OptionError(f"{input.name} is no store, so leave out `cursor`. The ledger knows which lines are new.")
        if input.at_least and self._start is not None:
            input = attrs.evolve(input, partitions=input.at_least(self._column, self._start[0]))
        return attrs.evolve(input, partitions=partial(self._partitions, input, is_first))

    def _partitions(self, input: Input, is_first: bool) -> Iterator[Partition]:
        if is_first:
            self._rewind()
        for partition in input.partitions():
            yield Loaded(self._new_rows(partition.read(), input.name))

    def _new_rows(self, batch: RawBatch, source: str) -> RawBatch:
        values = self._values(batch, source)
        if not len(values):
            return batch
        is_new = np.ones(len(values), np.bool_)
        if self._saved:
            is_new, is_tied = self._compared(values, self._start, source)
            for row, hashed in zip(
                np.flatnonzero(is_tied), _hashes(batch, is_tied, self._saved["columns"]), strict=True
            ):
                is_new[row] = not self._loaded[hashed]
                self._loaded[hashed] -= not is_new[row]
        ordered = self._ordered(values, source)
        greatest = values.slice(pc.index(ordered, pc.max(ordered)).as_py(), 1)
        if self._greatest is None or self._compared(greatest, self._greatest, source)[0][0]:
            self._greatest, self._ties, self._hashed = greatest, [], batch.table.column_names
        self._ties += _hashes(batch, self._compared(values, self._greatest, source)[1] & is_new, self._hashed)
        return batch if is_new.all() else with_rows(batch, is_new)

    def _values(self, batch: RawBatch, source: str) -> pa.Array:
        names = batch.table.column_names
        (name,) = match_names([self._column], names)
        if name not in names:
            raise OptionError(f"cursor: {source} has no column {name!r}. {suggest(name, names)}")
        values = arrays.whole(plain_layout(batch.table[name]))
        if len(values) and len(nulls := np.flatnonzero(arrays.to_numpy(pc.is_null(values, nan_is_null=True)))):
            raise RowError(
                f"{source}, column {name!r}: a row has null here, so the cursor cannot tell whether it is new. "
                "Fill the column in, or choose one that is never null.",
                source,
                int(batch.row_numbers()[nulls[0]]),
                name,
            )
        return values

    def _ordered(self, values: pa.Array, source: str) -> pa.Array:
        """The values in a type that sorts as they rise. As text, 10 would come before 9."""
        if pa.types.is_nested(values.type):
            raise OptionError(f"cursor: column {self._column!r} of {source} is nested, and so has no order.")
        if not pa.types.is_string(values.type):
            return values
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return values.cast(pa.timestamp("us", zone))
        like = values[:1] if self._greatest is None else to_text(self._greatest)
        if len(odd := values.filter(pc.not_equal(pc.binary_length(values), pc.binary_length(like)[0]))):
            raise ReadError(
                f"{source}, column {self._column!r}: the cursor cannot tell the order of the texts "
                f"{quote(like[0].as_py())} and {quote(odd[0].as_py())}. Cast the column with `query=SQL`."
            )
        return values

    def _compared(self, values: pa.Array, one: Any, source: str) -> tuple[arrays.Mask, arrays.Mask]:
        """Which values are greater than the one, and which equal it."""
        left, right = self._ordered(values, source), self._ordered(one, source)[0]
        try:
            return arrays.to_numpy(pc.greater(left, right)), arrays.to_numpy(pc.equal(left, right))
        except pa.ArrowException as error:
            raise ReadError(
                f"{source}, column {self._column!r}: {quote(to_text(values[:1])[0].as_py())} cannot be compared with "
                f"the cursor's position, {quote(to_text(one)[0].as_py())}. Merge all rows anew with `again=True`."
            ) from error


def _hashes(batch: RawBatch, rows: arrays.Mask, columns: Sequence[str]) -> list[bytes]:
    """Only of the columns that the source had then, so that one more does not make old rows new."""
    if not rows.any():
        return []
    table = arrays.take(batch.table, rows)
    texts = [to_text(plain_layout(table[name])) for name in columns if name in table.column_names]
    keys = row_keys(pa.Table.from_arrays(texts, [str(position) for position in range(len(texts))]))
    return [hashlib.blake2b(key.encode(), digest_size=_HASH_BYTES).digest() for key in keys.to_pylist()]
