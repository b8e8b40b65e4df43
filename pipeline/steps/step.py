"""What the pipeline asks of a step."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pyarrow as pa

from rowmill.readers.reader import Reader
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers, whole
from rowmill.schema.entity import Entity, Field
from rowmill.schema.formatting import to_text
from rowmill.schema.options.structuring import Located

Written = Mapping[str, Callable[[Numbers], pa.Array | None]]
"""By a column's present name, what gives the text of some of the partition's rows. None if the source is typed."""


class Rows(NamedTuple):
    """One partition's rows, on their way through the steps."""

    table: pa.Table
    origin: Numbers
    """For each row, the row of the partition that it came from, or -1 if that cannot be told. Never falls."""
    absent: frozenset[str] = frozenset()
    """Columns that this file lacks. They are in the table, as nulls."""
    written: Written = {}  # noqa: RUF012 - never changed
    """Set by the pipeline for each step."""

    def as_written(self, column: str) -> pa.Array | None:
        """A typed column as its file spells it, if it has come from there unchanged."""
        texts = self.written[column](self.origin) if column in self.written else None
        if texts is None:
            return None
        values = whole(self.table[column])
        # A step may have filled some nulls.
        return pc.coalesce(texts, to_text(values)) if texts.null_count > values.null_count else texts


class Bound(NamedTuple):
    entity: Entity
    """What comes out. The table that `apply` returns has exactly its schema."""
    apply: Callable[[Rows], Rows]
    """Raises ConversionError, with rows of the table that it was given, for values that it cannot handle."""


class Step:
    """A frozen, picklable description of a change to the rows."""

    written: Located | None = None
    """Where a definition has it, for messages."""
    drops_rows = False
    is_opaque = False
    """Its `copies` are a guess: it may have computed anything under those names."""

    def prepare(self, read: Callable[[Reader], pa.Table]) -> "Step":
        """Called once for a load, before any row is read. Gives the step that is used from then on.

        `read` gives a source of the step's own as a table, typed from every row.
        """
        return self

    def bind(self, entity: Entity) -> Bound:
        """Check names and types, raising OptionError. Called for each partition, so it should be quick."""
        raise NotImplementedError

    def size_after(self, rows: Rows) -> int:
        """About how many bytes these rows become, if the step multiplies them. Too many are split into batches."""
        return 0

    def destination(self, column: str) -> str | None:
        """The column in which this one's values come out unchanged, or None if they do not.

        Columns with one destination are typed together, and take a target's type straight from their text.
        """
        return column

    def carried(self, written: Written) -> Written:
        """The text of the columns that come out unchanged. A step that stacks several in one must leave it out."""
        return {after: texts for name, texts in written.items() if (after := self.destination(name)) is not None}

    def copies(self, column: str) -> set[str]:
        """The columns that the step makes in which some of this one's values come out unchanged."""
        return set()

    def uses(self, column: str) -> bool:
        """Whether the step computes with the column, so that its type matters."""
        return False

    def declares(self, column: str) -> Field | None:
        """The field that the step casts the column to. If nothing has used it yet, it is read as that."""
        return None

    def recipe(self) -> object:
        """The step as plain data for the ledger, the same in every process."""
        raise NotImplementedError
