"""The last thing that a worker does with some rows for one output."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.steps.step import Rows
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take
from rowmill.stores.store import LOAD_ID


class SpooledRows(NamedTuple):
    """Rows that wait in an Edit until all are known."""

    table: pa.Table
    places: Numbers
    """As for a check."""
    lacking: frozenset[str]
    """The columns that their input does not have."""

    @property
    def nbytes(self) -> int:
        return int(self.table.nbytes + self.places.nbytes)

    def some(self, wanted: Mask) -> "SpooledRows":
        return self if wanted.all() else SpooledRows(take(self.table, wanted), self.places[wanted], self.lacking)


@attrs.frozen(eq=False)
class OutputEncoder:
    encode: Callable[[pa.Table], Any] | None
    load_ids: Mapping[int, int] | None
    """For a tracked table, by input."""
    holds_back: bool
    """The rows go to an Edit, and `encode` only finds those that the store would refuse."""
    merges: bool

    def __call__(self, rows: Rows, places: Numbers, input: int) -> Any:
        table, absent = rows.table, rows.absent.intersection(rows.table.column_names)
        lacking = frozenset(name for name in absent if table[name].null_count == len(table))  # A step may fill one.
        if self.load_ids is not None:
            position = table.schema.get_field_index(LOAD_ID)
            ids = from_numpy(np.full(table.num_rows, self.load_ids.get(input, 0), np.int64))
            table, lacking = table.set_column(position, LOAD_ID, ids.cast(table[position].type)), lacking - {LOAD_ID}
        given = table.drop_columns(list(lacking)) if self.holds_back else table
        encoded = self.encode(given) if self.encode else given
        return SpooledRows(table, places, lacking) if self.holds_back else encoded
