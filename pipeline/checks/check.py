"""What the pipeline asks of a check on all the rows together."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.schema.arrays import Numbers
from rowmill.schema.entity import Entity
from rowmill.schema.errors import CheckError
from rowmill.schema.options.structuring import Located


class Surroundings(NamedTuple):
    memory: int
    """Bytes that the check may hold. The rest goes to temporary files."""
    stored: Callable[[Sequence[str]], Iterator[pa.Table]] | None = None
    """On an append or merge, reads columns of the rows already stored. It may be called only during `start`."""
    merge_key: tuple[str, ...] = ()
    """On a merge, the columns by which a new row takes a stored row's place."""
    agreeing: Callable[[Sequence[str], Sequence[str]], Iterator[pa.Table]] | None = None
    """Given some columns first, it is like `stored`, but may leave out the rows that agree with no new one in those."""


class RowsAtFault(CheckError):
    """A failed check that dropping these rows would mend. The pipeline names the first one's line, or rejects them."""

    def __init__(self, places: Numbers, columns: Sequence[str], reason: str, advice: str) -> None:
        """`reason` reads on from the row's values in `columns`: "repeats an earlier row"."""
        super().__init__(f"a row {reason}. {advice}")
        self.places, self.columns, self.reason, self.advice = places, columns, reason, advice

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return RowsAtFault, (self.places, self.columns, self.reason, self.advice)

    def in_order(self) -> "RowsAtFault":
        return RowsAtFault(np.sort(self.places), self.columns, self.reason, self.advice)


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


class Check:
    """A frozen attrs object, whose fields are its options."""

    written: Located | None = None
    """Where a definition has it, for messages."""

    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        """Check names and types, raising OptionError, before anything is written."""
        raise NotImplementedError
