"""What a task gives back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from rowmill.pipeline.execution.converter import ConvertedBatch, SetAside
from rowmill.pipeline.planning.plan import Conversion
from rowmill.pipeline.rejects.rows import ErrorSummary, RejectedRows, Values
from rowmill.readers.partitions import RawBatch
from rowmill.schema.errors import RowmillError
from rowmill.schema.inference.conventions import FileEvidence


@attrs.frozen(eq=False)
class Examined:
    """What an input, or some of its partitions, have shown. The fields are as on a RawBatch."""

    evidence: FileEvidence
    notices: tuple[str, ...]
    tallies: Counter[str]
    skipped_lines: int
    last_line: int
    parts: tuple[str, ...]
    sheet: str
    outline: Any
    rows: int
    pool: frozenset[int] = frozenset()
    """The numbers of the inputs that were examined together, if any were. The evidence is then that of them all."""

    @classmethod
    def of(cls, evidence: FileEvidence, batch: RawBatch, rows: int, pool: frozenset[int] = frozenset()) -> "Examined":
        said = tuple(batch.notices), Counter(batch.tallies), batch.skipped_lines, batch.last_line
        return cls(evidence, *said, tuple(batch.parts), batch.sheet, batch.outline, rows, pool)

    def __add__(self, later: "Examined") -> "Examined":
        outlines = [each.outline for each in (self, later) if each.outline is not None]
        return Examined(
            self.evidence + later.evidence,
            tuple(dict.fromkeys([*self.notices, *later.notices])),
            self.tallies + later.tallies,
            self.skipped_lines + later.skipped_lines,
            later.last_line,
            later.parts or self.parts,
            later.sheet,
            sum(outlines[1:], outlines[0]) if outlines else None,
            self.rows + later.rows,
        )


@attrs.define(eq=False)
class TaskResult:
    # From examining.
    examined: Examined | None = None
    first_malformed: RowmillError | None = None

    # From converting.
    used: Mapping[str, Conversion] = attrs.Factory(dict)
    """The conversions under which the rows were transformed."""
    converted: ConvertedBatch | None = None
    """Only if it was asked for, or if there are `pieces`."""

    # From transforming.
    pieces: Sequence[range] = ()
    """The rows would grow too large at once, and are to be transformed in these ranges."""
    encoded: list[Any] | None = None
    """For each output."""
    follows: bool = False
    """Its rows are in the parts of the result before it."""
    summaries: Sequence[Any] = ()
    """For each check."""
    rejects: RejectedRows | None = None
    errors: Mapping[str | None, ErrorSummary] = attrs.Factory(dict)
    warnings: Mapping[tuple[str, str], ErrorSummary] = attrs.Factory(dict)
    """By column and rule."""
    swaying: SetAside | None = None
    """The rejected rows, if some column has its type only for their sake."""
    open_line: int = 0
    """Where a quote is opened that may be closed once the file has grown."""
    written_values: Sequence[tuple[int, Values]] = ()
    """If they were asked for, by line."""
    counts: Mapping[str, int] = attrs.Factory(dict)
    """Of rows read, written, rejected and filtered."""

    inner: list[tuple[int, "TaskResult"]] = attrs.Factory(list)
    """If the worker cut the input, the results of its partitions, each with its `nth`."""
    checksum: Any = None
    """Of that input's file, if it was asked for."""

    error: RowmillError | None = None
    """Counts only once the types that it arose under are confirmed."""
    unreadable: RowmillError | None = None
    """Counts as soon as the partition before this one proves to have ended on a record."""
