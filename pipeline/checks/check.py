"""What the pipeline asks of a check on all the rows together."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.schema.arrays import Numbers, from_numpy, take
from rowmill.schema.casting import cast_table
from rowmill.schema.entity import Entity
from rowmill.schema.errors import CheckError
from rowmill.schema.key_index import Columns, numbered
from rowmill.schema.keys import complete_rows
from rowmill.schema.options.structuring import Located
from rowmill.schema.overriding import override

STORED = -1
"""The place of a stored row."""


class Surroundings(NamedTuple):
    memory: int
    """Bytes that the check may hold. The rest goes to temporary files."""
    stored: Callable[[Sequence[str]], Iterator[pa.Table]] | None = None
    """On an append or merge, reads columns of the stored rows that stay. It may be called only during `start`."""
    merge_key: tuple[str, ...] = ()
    """On a merge, the columns by which a new row takes a stored row's place."""
    agreeing: Callable[[Sequence[str]], Iterator[pa.Table]] | None = None
    """Like `stored`, but it may leave out the rows that agree with no new one in those columns."""

    def complete_rows(self, entity: Entity, names: Sequence[str]) -> Iterator[pa.Table]:
        """Those of `stored` that have no null in these columns, in the entity's types."""
        wanted = Entity(entity[name] for name in names)
        for table in (cast_table(each, wanted) for each in (self.stored(names) if self.stored else ())):
            yield take(table, complete_rows(table, names))


class RowsAtFault(CheckError):
    """A failed check that dropping these rows would mend. The pipeline names the first one's line, or rejects them."""

    def __init__(
        self, places: Numbers, columns: Sequence[str], reason: str, advice: str, rule: str = "key", warns: bool = False
    ) -> None:
        """`reason` reads on from the row's values in `columns`: "repeats an earlier row"."""
        super().__init__(f"a row {reason}. {advice}")
        self.places, self.columns, self.reason, self.advice = np.unique(places), columns, reason, advice
        self.rule, self.warns = rule, warns

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return RowsAtFault, (self.places, self.columns, self.reason, self.advice, self.rule, self.warns)


class Running:
    """A check during one pass."""

    summarize: Callable[[pa.Table, Numbers], Any]
    """Runs on the workers, so it must pickle. It is given final rows, and an int64 place for each, which rises
    through the load (rows that an unpivot made from one row share a place). It may raise ConversionError."""

    def add(self, summary: Any) -> None:
        """Called for each partition, in order."""
        raise NotImplementedError

    def finish(self) -> None:
        """Raise CheckError if the check failed."""
        raise NotImplementedError

    def close(self) -> None:
        """Release temporary files. Always called."""


def _nothing(*_: object) -> None:
    return None


@attrs.define(eq=False, slots=False)
class Gathering(Running):
    """A running check that is made of three functions."""

    summarize: Callable[[pa.Table, Numbers], Any] = _nothing
    add: Callable[[Any], Any] = _nothing  # type: ignore[assignment]
    finish: Callable[[], None] = _nothing


def placed_keys(names: Sequence[str], table: pa.Table, places: Numbers) -> Columns:
    """A summary: these columns of the rows that have no null in them, and then the rows' places."""
    rows, is_complete = numbered([*table.select(names).columns, from_numpy(places)]), complete_rows(table, names)
    columns: Columns = (rows if is_complete.all() else take(rows, is_complete)).columns
    return columns


def stored_keys(table: pa.Table) -> Columns:
    """The same for stored rows."""
    return placed_keys(table.column_names, table, np.full(table.num_rows, STORED))


class Check:
    """A frozen attrs object, whose fields are its options."""

    written: Located | None = None
    """Where a definition has it, for messages."""

    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        """Check names and types, raising OptionError, before anything is written."""
        raise NotImplementedError
