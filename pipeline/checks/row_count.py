"""The check on how many rows a load writes."""

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.check import Check, Gathering, Running, Surroundings
from rowmill.schema.arrays import Numbers
from rowmill.schema.entity import Entity
from rowmill.schema.errors import CheckError, OptionError, plural
from rowmill.schema.options.declaring import about, at_least
from rowmill.schema.overriding import override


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
        counts: list[int] = []
        return Gathering(_count, counts.append, lambda: self._judge(sum(counts)))

    def _judge(self, rows: int) -> None:
        if self.exactly is not None and rows != self.exactly:
            wanted = f"exactly {self.exactly:,}"
        elif self.min is not None and rows < self.min:
            wanted = f"at least {self.min:,}"
        elif self.max is not None and rows > self.max:
            wanted = f"at most {self.max:,}"
        else:
            return
        raise CheckError(
            f"row_count: the load has {plural(rows, 'row')}, but must have {wanted}. "
            "Check the input, or change the bound."
        )


def _count(table: pa.Table, places: Numbers) -> int:
    return int(table.num_rows)
