"""What a task gives back."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import pyarrow as pa

from rowmill.pipeline.execution.converter import ConvertedBatch
from rowmill.pipeline.planning.plan import Conversion
from rowmill.pipeline.rejects.rows import ErrorSummary, RejectedRows, Values
from rowmill.readers.partitions import Malformed
from rowmill.schema.errors import RowmillError
from rowmill.schema.inference.conventions import FileEvidence


@attrs.define(eq=False)
class TaskResult:
    # From examining.
    evidence: FileEvidence | None = None
    notices: tuple[str, ...] = ()
    tallies: Mapping[str, int] = attrs.Factory(dict)
    skipped_lines: int = 0
    parts: tuple[str, ...] = ()
    sheet: str = ""
    outline: Any = None
    first_malformed: Malformed | None = None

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
    summaries: Sequence[Any] = ()
    """For each check."""
    rejects: RejectedRows | None = None
    errors: Mapping[str | None, ErrorSummary] = attrs.Factory(dict)
    warnings: Mapping[tuple[str, str], ErrorSummary] = attrs.Factory(dict)
    """By column and rule."""
    failed_values: pa.Table | None = None
    """If they were asked for, what the rejected rows have in the columns that no step changes."""
    open_line: int = 0
    """Where a quote is opened that may be closed once the file has grown."""
    written_values: Sequence[tuple[int, Values]] = ()
    """If they were asked for, by line."""
    counts: Mapping[str, int] = attrs.Factory(dict)
    """Of rows read, written, rejected and filtered."""

    error: RowmillError | None = None
    """Counts only once the types that it arose under are confirmed."""
    unreadable: RowmillError | None = None
    """Counts as soon as the partition before this one proves to have ended on a record."""
