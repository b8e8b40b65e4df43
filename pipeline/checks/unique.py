"""The check that no two rows agree in some columns."""

from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.checks.check import Check, Running, Surroundings
from rowmill.pipeline.checks.repeats import RepeatFault
from rowmill.pipeline.checks.stored_rows import StoredRows, replacing_keys
from rowmill.schema.arrays import Numbers, from_numpy, take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, listing
from rowmill.schema.external_sort import SortedSpill, same_as_previous, sort_rows, with_previous_row
from rowmill.schema.keys import complete_rows, key_names, key_table
from rowmill.schema.options.declaring import about, as_names

_PLACE = "place"
_STORED = -1


def _distinct_names(value: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(as_names(value)))


@attrs.frozen
class Unique(Check):
    """No two rows, new or stored, agree in all of these columns. As in SQL, a row with a null in one is exempt."""

    columns: tuple[str, ...] = attrs.field(converter=_distinct_names, metadata=about("The columns, taken together."))

    def __attrs_post_init__(self) -> None:
        if not self.columns:
            raise OptionError("unique needs at least one column.")

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        if surroundings.merge_key and set(surroundings.merge_key) <= set(self.columns):
            # Any stored row that a new one agrees with is replaced by it.
            surroundings = Surroundings(surroundings.memory)
        elif surroundings.agreeing:
            surroundings = surroundings._replace(stored=partial(surroundings.agreeing, self.columns))
        return _Comparing(self.columns, entity, surroundings)


def _sorted_keys(columns: Sequence[str], table: pa.Table, places: Numbers) -> pa.Table:
    table, complete = table.select(columns), complete_rows(table, columns)
    if not complete.all():
        table, places = take(table, complete), places[complete]
    keys = key_table(table, columns).append_column(_PLACE, from_numpy(places))
    return sort_rows(keys, keys.column_names)


def _summarize(
    columns: Sequence[str], merge_key: Sequence[str], table: pa.Table, places: Numbers
) -> tuple[pa.Table, pa.Table | None]:
    return _sorted_keys(columns, table, places), replacing_keys(table, merge_key)


class _Comparing(Running):
    def __init__(self, columns: tuple[str, ...], entity: Entity, surroundings: Surroundings) -> None:
        self.columns, self.keys = columns, key_names(len(columns))
        memory = surroundings.memory // (2 if surroundings.merge_key else 1)
        self.rows = SortedSpill([*self.keys, _PLACE], memory)
        self.stored = StoredRows(entity, columns, surroundings._replace(memory=memory), self._add_stored)
        self.summarize = partial(_summarize, columns, self.stored.merge_key)
        self.stored.read(self)

    def _add_stored(self, table: pa.Table) -> None:
        self.rows.add(_sorted_keys(self.columns, table, np.full(table.num_rows, _STORED, np.int64)))

    @override
    def add(self, summary: tuple[pa.Table, pa.Table | None]) -> None:
        self.rows.add(summary[0])
        self.stored.replace(summary[1])

    @override
    def finish(self) -> None:
        self.stored.finish()
        repeats, rivals, repeated = [], [], set()
        for block in with_previous_row(self.rows.blocks()):
            places = to_numpy(block[_PLACE])
            repeating = same_as_previous(block, self.keys) & (places[1:] != _STORED)
            if repeating.any():
                repeats.append(places[1:][repeating])
                rivals.append(places[:-1][repeating])
                was_stored = rivals[-1] == _STORED
                repeated |= {"a stored" if stored else "an earlier" for stored in (was_stored.any(), was_stored.all())}
        if repeats:
            advice = f"Each row needs its own {listing(self.columns)}. Remove the repeats"
            advice += ", or use mode merge with that key to replace stored rows." if "a stored" in repeated else "."
            reason = f"repeats {' or '.join(sorted(repeated))} row"
            raise RepeatFault(np.concatenate(repeats), np.concatenate(rivals), self.columns, reason, advice)

    @override
    def close(self) -> None:
        self.rows.close()
        self.stored.close()
