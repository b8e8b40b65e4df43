"""What a check found."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from rowmill.schema.errors import plural
from rowmill.schema.markup import html_table
from rowmill.schema.overriding import override

MALFORMED, MISSING_COLUMN, EXTRA_COLUMN = "malformed", "missing_column", "extra_column"
FaultKind = tuple[str | None, str, str, str | None]
"""The column, rule, severity and table."""


class Fault(NamedTuple):
    """One thing that is wrong, with its `source`, its `severity` and a `message` for whoever made the file."""

    source: str
    line: int | None
    """The row's number in a source that has no lines, and None for a fault of a whole column."""
    column: str | None
    """Several are joined by commas, as their values are. None for a malformed row."""
    value: str | None
    """As the source has it."""
    rule: str
    """type, key, a field rule's name, a row rule's text, malformed, missing_column or extra_column."""
    severity: str
    message: str
    table: str | None = None
    """Only where several are checked."""

    @property
    def kind(self) -> FaultKind:
        return self.column, self.rule, self.severity, self.table


class FaultCount(NamedTuple):
    """How often one rule is broken in one column."""

    column: str | None
    rule: str
    severity: str
    faults: int
    expected: str
    """What the rule asks for, as a sentence."""
    description: str | None
    """The field's."""
    first: Fault

    @property
    def subject(self) -> str:
        return ": ".join(filter(None, [self.first.table, self.column or "whole row"]))


class FaultyRow(NamedTuple):
    source: str
    line: int
    cells: Mapping[str, str | None]
    """Empty for a malformed row."""
    faults: list[tuple[Fault, tuple[str, ...]]]
    """Each with the cells that it is about."""


@attrs.frozen(kw_only=True, eq=False, repr=False)
class CheckResult:
    """What `check` found. It is true if the source has no fault but warnings."""

    inputs: tuple[str, ...]
    rows: int
    faulty_rows: int
    """How many of the `rows` have an error."""
    counts: tuple[FaultCount, ...]
    """How often each rule is broken in each column, exactly. Errors of whole columns are first, then the commonest."""
    faults: tuple[Fault, ...]
    """In the order of the sources: the first `max_faults` of each count."""
    examples: tuple[FaultyRow, ...]
    """The first rows of each count, whole."""
    notices: tuple[str, ...]

    @classmethod
    def of_tables(cls, results: Sequence["CheckResult"], notices: Sequence[str]) -> "CheckResult":
        def joined(name: str) -> tuple[Any, ...]:
            return tuple(item for result in results for item in getattr(result, name))

        return cls(
            inputs=joined("inputs"),
            rows=sum(result.rows for result in results),
            faulty_rows=sum(result.faulty_rows for result in results),
            counts=tuple(sorted(joined("counts"), key=lambda c: (c.severity, c.first.line is not None, -c.faults))),
            faults=joined("faults"),
            examples=joined("examples"),
            notices=(*joined("notices"), *notices),
        )

    @property
    def errors(self) -> int:
        """How many faults would stop a load."""
        return sum(each.faults for each in self.counts if each.severity == "error")

    @property
    def warnings(self) -> int:
        """How many would not."""
        return sum(each.faults for each in self.counts if each.severity == "warn")

    @property
    def unlisted(self) -> int:
        """How many faults are counted, and not in `faults`."""
        return self.errors + self.warnings - len(self.faults)

    @property
    def ok(self) -> bool:
        """Whether there is no error."""
        return not self.errors

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        found = plural(self.errors, "fault") if self.errors else "No faults"
        found += f" and {plural(self.warnings, 'warning')}" if self.warnings else ""
        affected = f" {self.faulty_rows:,} of them cannot be loaded." if self.faulty_rows else ""
        return f"{found} in {plural(self.rows, 'row')}.{affected}"

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, as `--json` prints it."""
        figures = ("ok", "rows", "faulty_rows", "errors", "warnings", "unlisted")
        counts = [
            dict(zip(("column", "rule", "severity", "table"), each.first.kind, strict=True))
            | {"count": each.faults, "expected": each.expected}
            for each in self.counts
        ]
        listed = {"inputs": list(self.inputs), "counts": counts, "faults": [each._asdict() for each in self.faults]}
        return {name: getattr(self, name) for name in figures} | listed | {"notices": list(self.notices)}

    @override
    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"  {c.faults:,} × {c.rule!r} in {c.subject!r}" for c in self.counts)])

    def _repr_html_(self) -> str:
        rows = [
            (each.subject, each.expected, each.severity, each.faults, first.source, first.line, first.value)
            for each in self.counts
            for first in [each.first]
        ]
        headings = "column", "expected", "severity", "count", "first in", "line", "value"
        return html_table(self.summary(), headings, rows, self.notices)
