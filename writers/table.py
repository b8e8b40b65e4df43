"""An Arrow table in memory."""

from contextlib import AbstractContextManager, nullcontext

import attrs
import pyarrow as pa

from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import Entity
from rowmill.schema.errors import RowmillError
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.writers.writer import Destination, Job, Stage, Writer


@attrs.frozen(slots=False, eq=False)
class TableWriter(Writer):
    """Holds the rows of the last run that succeeded, as `table`."""

    _result: list[pa.Table] = attrs.field(factory=list, init=False, repr=False)
    first_rows: int | None = attrs.field(default=None, kw_only=True, metadata=about("Keep only this many rows."))

    @property
    def table(self) -> pa.Table:
        if not self._result:
            raise RowmillError("there is no table yet. Run the pipeline first, and without `dry_run`.")
        return self._result[0]

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        return nullcontext(_TableDestination(self._result, self.first_rows))


class _TableDestination(Destination, Stage):
    name = "memory"

    def __init__(self, result: list[pa.Table], first_rows: int | None) -> None:
        self._result, self._first_rows, self.holds_rows = result, first_rows, first_rows is None

    @override
    def stage(self, entity: Entity) -> Stage:
        self._schema, self._parts = entity.schema, list[pa.Table]()
        return self

    @override
    def write(self, encoded: pa.Table) -> None:
        if self._first_rows is None:
            self._parts.append(encoded)
        elif len(encoded) and (room := self._first_rows - sum(map(len, self._parts))):
            self._parts.append(encoded.slice(0, room))

    @override
    def finish(self, entity: Entity) -> None:
        self._parts = [part for part in self._parts if part.num_rows] or [empty_table(self._schema)]

    @override
    def commit(self) -> None:
        self._result[:] = [pa.concat_tables(self._parts)]
