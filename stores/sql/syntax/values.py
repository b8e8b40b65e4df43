"""Put rows in the form that a SQL store takes, refusing each value that the store would change."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, to_numpy, validity
from rowmill.schema.entity import Entity, Field
from rowmill.schema.formatting import rows_with
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.types import is_calendar
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.dialect import SqlDialect
from rowmill.stores.storage import outside_years, to_physical

_NUMBER = r"^[\s\v]*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[\s\v]*(\x00|$)"
_ADVICE = "Change the value with a step, or change the column's type in the table."


class RowEncoder:
    """Rows in their columns' own types. It runs on the workers.

    A column that the rows lack is filled with nulls, which no rule refuses, since they will not be stored.
    """

    def __init__(self, dialect: SqlDialect, columns: Sequence[SqlColumn]) -> None:
        self._dialect, self.columns = dialect, columns
        self._physical = Entity(Field(column.name, column.sent, exact=True) for column in columns)

    def __call__(self, table: pa.Table) -> pa.Table:
        given, table = table, to_physical(table, self._physical)
        for position, column in enumerate(self.columns):
            if column.spelling and column.name in given.schema.names:
                table = table.set_column(position, column.name, column.spelling.spell(given[column.name]))
        errors = []
        for column, values in zip(self.columns, map(arrays.whole, table.columns), strict=True):
            if is_calendar(values.type):
                errors += outside_years(column.name, values)
            if column.not_null and values.null_count and column.name in given.schema.names:
                errors += RowErrors.where(~validity(values), column.name, values, "cannot go in a NOT NULL column")
            for mask, reason in self._changes(column, values):
                errors += RowErrors.where(mask & validity(values), column.name, values, reason, _ADVICE)
        refuse(errors)
        return table

    def _changes(self, column: SqlColumn, values: pa.Array) -> Iterator[tuple[Mask, str]]:
        store = self._dialect.title
        if not self._dialect.takes_nul and values.type in (pa.string(), pa.list_(pa.string())):
            yield _with_nul(values), f"holds a NUL character, which {store} cannot store"
        yield from self._dialect.refusals(column, values)
        if column.max_bytes is not None:
            yield to_numpy(pc.binary_length(values)) > column.max_bytes, f"has more bytes than {column.declared} holds"
        if column.padded:
            yield to_numpy(pc.ends_with(values, " ")), f"ends in a space, which {column.declared} does not keep"
        if column.fraction_digits < 6:
            yield to_numpy(values) % 10 ** (6 - column.fraction_digits) != 0, f"would be rounded by {column.declared}"
        if column.numeric_affinity:
            looks_numeric = to_numpy(pc.match_substring_regex(values, _NUMBER))
            yield looks_numeric, f"is text that a column of type {column.declared} would turn into a number"


def _with_nul(values: pa.Array) -> Mask:
    if values.type == pa.string():
        return rows_with(values, arrays.text_buffers(values)[1] == 0)
    counts = to_numpy(pc.list_value_length(values)) * validity(values)
    found = np.zeros(len(values), np.bool_)
    found[np.repeat(np.arange(len(values)), counts)[_with_nul(values.flatten())]] = True
    return found
