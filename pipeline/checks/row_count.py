"""The check on how many rows a load writes."""

import attrs
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.checks.check import Check, Running, Surroundings
from rowmill.schema.arrays import Numbers
from rowmill.schema.entity import Entity
from rowmill.schema.errors import CheckError, OptionError, plural
from rowmill.schema.options.declaring import about, at_least


@attrs.frozen
class RowCount(Check):
    """The load writes a number of rows within bounds. Stored, filtered and rejected rows do not count."""

    min: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("The fewest rows allowed."))
    max: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("The most rows allowed."))
    exactly: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("The one number allowed."))

    def __attrs_post_init__(self) -> None:
        if (self.exactly is None) == (self.min is None and self.max is None):
            raise OptionError("row_count takes either `exactly`, or one or both of `min` and `max`.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise OptionError(f"row_count: min {self.min:,} is above max {self.max:,}, so no load can pass.")

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        return _Counting(self)


def _count(table: pa.Table, places: Numbers) -> int:
    return int(table.num_rows)


class _Counting(Running):
    def __init__(self, check: RowCount) -> None:
        self.check, self.rows = check, 0
        self.summarize = _count

    @override
    def add(self, summary: int) -> None:
        self.rows += summary

    @override
    def finish(self) -> None:
        check, rows = self.check, self.rows
        if check.exactly is not None and rows != check.exactly:
            wanted = f"exactly {check.exactly:,}"
        elif check.min is not None and rows < check.min:
            wanted = f"at least {check.min:,}"
        elif check.max is not None and rows > check.max:
            wanted = f"at most {check.max:,}"
        else:
            return
        raise CheckError(
            f"row_count: the load has {plural(rows, 'row')}, but must have {wanted}. "
            "Check the input, or change the bound."
        )
