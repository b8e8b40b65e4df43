"""What a run did."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from rowmill.pipeline.planning.plan import ColumnChoice
from rowmill.pipeline.rejects.rows import ErrorSummary
from rowmill.schema.entity import Entity
from rowmill.schema.errors import plural
from rowmill.schema.inference.notices import Notice
from rowmill.schema.markup import html_table
from rowmill.schema.overriding import override
from rowmill.schema.parsing.evidence import Evidence
from rowmill.schema.passwords import without_passwords
from rowmill.schema.schema import Schema
from rowmill.stores.ledger import Entry

_TYPES_SHOWN = 24


class Failure(NamedTuple):
    """What went wrong and, as far as that is known, where."""

    message: str
    source: str | None = None
    line: int | None = None
    column: str | None = None
    value: str | None = None

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        source, line, column, value = (getattr(error, fact, None) for fact in cls._fields[1:])
        return cls(without_passwords(str(error)), source or None, line, column, value and without_passwords(value))


def warning_notice(column: str, first: ErrorSummary) -> str:
    place = f"{first.source}, line {first.line}, " if first.line else ""
    return f"{plural(first.rows, 'row')} with a warning, such as {place}column {column!r}: {first.reason}."


@attrs.frozen(kw_only=True, repr=False)
class Receipt:
    """What a run did. Always, `rows_read + rows_added == rows_written + rows_rejected + rows_filtered`."""

    entity: Entity
    """The columns that were written."""
    rows_read: int = 0
    rows_written: int = 0
    rows_rejected: int = 0
    rows_filtered: int = 0
    rows_inserted: int = 0
    """With the next three, what the written rows did to the first store."""
    rows_updated: int = 0
    rows_unchanged: int = 0
    """Those of a merge that were equal to the stored ones."""
    rows_deleted: int = 0
    """Stored rows that were removed. A row that lost in a merge is in none of these counts."""
    missed: tuple[str, ...] = ()
    """For each source in which an append's cursor has passed rows by, a message. They are among the notices too."""
    skipped_lines: int = 0
    """Titles, totals and footers around the table, which are not rows."""
    inputs: tuple[str, ...] = ()
    """The names of those that were loaded."""
    skipped: tuple[str, ...] = ()
    """Inputs that the ledger already had."""
    bad_files: tuple[Failure, ...] = ()
    """The inputs that `skip_bad_files` left out. The notices begin with one for each."""
    undone: tuple[Entry, ...] = ()
    """The ledger entries that an undo took out."""
    table_name: str = ""
    """What a table made from the inputs is called by default."""
    outputs: tuple[str, ...] = ()
    rejects: str | None = None
    faults: Mapping[str | None, ErrorSummary] = attrs.Factory(dict)
    """Why rows were rejected, by column. Malformed rows are under None."""
    warnings: Mapping[tuple[str, str], ErrorSummary] = attrs.Factory(dict)
    """The rows that broke a rule of severity warn, by column and rule. Each is among the notices too."""
    notices: tuple[str, ...] = ()
    """What was guessed, left as text or passed over, with the options that settle it."""
    seconds: float = 0
    passes: int = 1
    dry_run: bool = False
    source_entity: Entity = attrs.Factory(lambda: Entity(()))
    """The columns as the sources type them: all STRING for delimited text."""
    findings: Mapping[str, ColumnChoice] = attrs.field(factory=dict, eq=False)
    """For each column that comes straight from the sources, how it got its type."""
    parts: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict, eq=False)
    """For each text file or sheet, which lines were taken for what."""

    tables: Mapping[str, "Receipt"] = attrs.Factory(dict)
    """For a load of several tables, each one's own receipt, parents first. The counts above are then their sums."""

    @classmethod
    def of_tables(cls, tables: Mapping[str, "Receipt"]) -> "Receipt":
        def joined(name: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(each for table in tables.values() for each in getattr(table, name)))

        counts = [field.name for field in attrs.fields(cls) if field.name.startswith("rows_")] + ["skipped_lines"]
        totals: dict[str, Any] = {name: sum(getattr(table, name) for table in tables.values()) for name in counts}
        totals |= {name: joined(name) for name in ("inputs", "skipped", "outputs", "missed")}
        notices = (
            f"{name}: {notice}" if isinstance(notice, Notice) else notice
            for name, table in tables.items()
            for notice in table.notices[len(table.bad_files) :]
        )
        return cls(
            entity=Entity(()),
            rejects=next((table.rejects for table in tables.values() if table.rejects), None),
            notices=tuple(dict.fromkeys(notices)),
            passes=max(table.passes for table in tables.values()),
            tables=tables,
            **totals,
        ).with_bad_files([failure for table in tables.values() for failure in table.bad_files])

    @property
    def schema(self) -> Schema:
        """The entity of each table."""
        return Schema({name: table.entity for name, table in (self.tables or {self.table_name: self}).items()})

    def with_notices(self, notices: Sequence[str]) -> "Receipt":
        """These come first, after those of the bad files."""
        at = len(self.bad_files)
        return attrs.evolve(self, notices=(*self.notices[:at], *notices, *self.notices[at:])) if notices else self

    def with_bad_files(self, bad_files: Sequence[Failure]) -> "Receipt":
        notices = (*(f"Left out: {failure.message}" for failure in bad_files), *self.notices)
        return attrs.evolve(self, bad_files=tuple(bad_files), notices=notices)

    @property
    def status(self) -> str:
        """`ok`, or `partial` if bad files were left out or rows were missed. A run that fails has no receipt."""
        return "partial" if self.bad_files or self.missed else "ok"

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, as `--json` prints it."""
        counts = [field.name for field in attrs.fields(Receipt) if field.name.startswith("rows_")]
        texts = "inputs", "skipped", "outputs", "notices", "missed"
        return {
            "status": self.status,
            **{name: int(getattr(self, name)) for name in (*counts, "rows_added", "skipped_lines")},
            **{name: list(map(without_passwords, getattr(self, name))) for name in texts},
            "error": None,
            "bad_files": [failure._asdict() for failure in self.bad_files],
            "columns": {field.name: field.type for field in self.entity},
            "tables": {name: table.to_dict() for name, table in self.tables.items()},
            "undone": [entry.number for entry in self.undone],
            "rejects": self.rejects,
            "dry_run": self.dry_run,
            "seconds": round(self.seconds, 3),
        }

    @property
    def rows_added(self) -> int:
        """Rows made by steps such as unpivot."""
        return self.rows_written + self.rows_rejected + self.rows_filtered - self.rows_read

    @property
    def set_aside(self) -> str:
        """A sentence about the rejected rows."""
        verb = "would be set aside" if self.dry_run else "set aside"
        return f"{plural(self.rows_rejected, 'row')} of {self.rows_read:,} {verb} in {self.rejects}."

    @property
    def evidence(self) -> dict[str, Evidence]:
        return {name: finding.evidence for name, finding in self.findings.items()}

    def summary(self) -> str:
        """Rows, types and time, without the notices."""
        if self.undone:
            first, others = self.undone[0].path, len(self.undone) - 1
            return (
                f"{'Dry run: would delete' if self.dry_run else 'Deleted'} {plural(self.rows_deleted, 'row')} from "
                f"{self.outputs[0]}, undoing {first}{f' and {others:,} more' if others else ''}."
            )
        if not (self.inputs or self.outputs or self.tables):
            return "Nothing was loaded."
        to = f" to {', '.join(self.outputs)}" if self.outputs else ""
        verb = "Dry run: would write" if self.dry_run else "Wrote" if self.outputs else "Read"
        if self.tables:
            width = max(map(len, self.tables))
            amount = f"{plural(self.rows_written, 'row')} of {plural(len(self.tables), 'table')}"
            head = f"{verb} {amount} in {self.seconds:.2f} s."
            where = [f"The rejected rows are in {self.rejects}."] * bool(self.rows_rejected and not self.dry_run)
            return "\n".join([head, *(f"  {n:{width}}  {t._counted()}" for n, t in self.tables.items()), *where])
        skipped = f", skipping {len(self.skipped):,}" if self.skipped else ""
        skipped += f", leaving out {plural(len(self.bad_files), 'bad file')}" if self.bad_files else ""
        sources = self.inputs[0] if len(self.inputs) == 1 else plural(len(self.inputs), "input")
        lines = [f"{verb} {plural(self.rows_written, 'row')}{to} from {sources}{skipped} in {self.seconds:.2f} s."]
        if self.rows_read != self.rows_written or self.rows_added or self.rejects:
            added = f" + {self.rows_added:,} added by steps" if self.rows_added else ""
            aside = f" (in {self.rejects})" if self.rows_rejected and not self.dry_run else ""
            lines.append(
                f"Rows: {self.rows_read:,} read{added} = {self.rows_written:,} written"
                f" + {self.rows_rejected:,} rejected{aside} + {self.rows_filtered:,} filtered."
            )
        if self.skipped_lines:
            lines.append(f"Skipped {plural(self.skipped_lines, 'line')} around the table.")
        if self.outputs and (self.rows_inserted != self.rows_written or self.rows_deleted):
            unchanged = f", {self.rows_unchanged:,} unchanged" * bool(self.rows_unchanged)
            lines.append(
                f"{'It would be' if self.dry_run else 'In the table'}: {self.rows_inserted:,} inserted, "
                f"{self.rows_updated:,} updated, {self.rows_deleted:,} deleted{unchanged}."
            )
        types = [f"{field.name} {field.type}" for field in self.entity.fields[:_TYPES_SHOWN]]
        more = f", and {len(self.entity) - _TYPES_SHOWN:,} more" if len(self.entity) > _TYPES_SHOWN else ""
        return "\n".join([*lines, f"Types: {', '.join(types)}{more}."] if types else lines)

    def _counted(self) -> str:
        """One table's line among several."""
        kinds = "rejected", "filtered", "updated", "unchanged", "deleted"
        counts = {what: getattr(self, f"rows_{what}") for what in kinds}
        parts = [plural(self.rows_written, "row"), *(f"{count:,} {what}" for what, count in counts.items() if count)]
        parts += [f"{plural(len(self.bad_files), 'bad file')} left out"] * bool(self.bad_files)
        return ", ".join(parts + [f"{plural(len(self.skipped), 'input')} skipped"] * bool(self.skipped))

    def _repr_html_(self) -> str:
        title, *lines = (line for line in self.summary().split("\n") if not line.startswith("Types: "))
        rows = [(field.name, field.type, field.details) for field in self.entity]
        return html_table(title, ("column", "type", "details"), rows, [*lines, *self.notices])

    @override
    def __repr__(self) -> str:
        from rowmill.writers.console.terminal import printable

        lines = [*self.summary().split("\n"), *(f"Notice: {notice}" for notice in self.notices)]
        return "\n".join(map(printable, lines))
