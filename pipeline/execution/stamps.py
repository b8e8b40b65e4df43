"""What each reject records, so that a replay reads it, and holds it to the rules, as its load did."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.planning.conventions import conventions_of
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.rejects.fates import Fate, Fates, content_of, hashed
from rowmill.pipeline.rejects.file import Reject, RejectsFile
from rowmill.readers.files.systems import is_remote
from rowmill.readers.partitions import Input
from rowmill.schema.entity import FIELD_RULES, Entity
from rowmill.schema.inference.conventions import only
from rowmill.schema.inference.hints import Hints
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.stores.ledger import LOADED, SEEN, Entry, Ledger


def _rules(entity: Entity) -> set[tuple[Any, ...]]:
    rules = {
        (field.name, *rule) for field in entity for rule in chosen_options(field).items() if rule[0] in FIELD_RULES
    }
    return rules | {("rules", rule.rule) for rule in entity.rules} | ({entity.key} if entity.key else set())


def checks_on_rows(checks: Iterable[Check]) -> tuple[Check, ...]:
    """Counts and series are about a whole load, which a few mended rows are not."""
    from rowmill.pipeline.checks.catalog import Unique

    return tuple(check for check in checks if isinstance(check, Unique))


def _held_to(contract: Entity | None, checks: Sequence[Check], outputs: Sequence[Output]) -> list[str]:
    """What rows had to pass that the stores do not remember. Without it, a replay would let unmended rows in."""
    stored = [output.stored for output in outputs if output.stored is not None]
    stricter = contract is not None and any(_rules(contract.enforced()) - _rules(entity) for entity in stored)
    return ["entity"] * stricter + ["checks"] * bool(checks and checks_on_rows(checks))


def table_of(output: Output, rejects: str) -> str | None:
    """Names a table or file by its place as seen from the rejects file, so that the two can move together."""
    name, path = output.destination.name, getattr(output.writer, "path", None)
    if not isinstance(path, str) or path not in name or is_remote(path):
        return hashed(name) if path or output.store else None
    place = os.path.realpath(path)
    with suppress(ValueError):  # Windows has no path from one drive to another.
        place = os.path.relpath(place, Path(rejects).resolve().parent)
    return hashed(place, name.replace(path, "", 1))


def without_tables(reject: Reject, done: Iterable[str | None]) -> Reject | None:
    """A line stays for as long as one of its tables lacks the row."""
    left = sorted(set(reject["replay"]["tables"]).difference(done))
    return reject | {"replay": reject["replay"] | {"tables": left}} if left else None


def fates_after(output: Output) -> Fates:
    """Once the load has landed."""
    return Fates(Ledger([*(output.store.ledger if output.store else ()), *output.records]))


def tidy_rejects(output: Output, named: str | None) -> None:
    """Take the lines that the ledger is done with out of a named file, and out of those that this commit concerns."""
    ledger, paths = output.ledger, {named} if named else set()
    is_snapshot = any(record.snapshot for record in output.records)
    changed = {record.number for record in output.records if record.kind not in (LOADED, SEEN)}
    paths |= {
        e.rejects_file for e in ledger.entries.values() if e.rejects_file and (is_snapshot or e.number in changed)
    }
    for path in sorted(paths):
        RejectsFile(path).tidy(_without_done(table_of(output, path), cache(lambda: fates_after(output))))


def _without_done(table: str | None, fates: Callable[[], Fates]) -> Callable[[Reject], Reject | None]:
    def revised(reject: Reject) -> Reject | None:
        is_own = table in reject["replay"].get("tables", ())
        is_done = is_own and fates().of(reject) in (Fate.LANDED, Fate.OUTDATED)
        return without_tables(reject, [table]) if is_done else reject

    return revised


class Stamps:
    """The `replay` keys of one load's rejects, and which earlier lines the load makes obsolete."""

    def __init__(
        self, path: str, load: str, outputs: Sequence[Output], contract: Entity | None, checks: Sequence[Check]
    ) -> None:
        self._load, self._held_to = load, _held_to(contract, checks, outputs)
        self._tables = {table: output for output in outputs if (table := table_of(output, path))}
        self._has_ledger = any(output.store for output in outputs)
        self._afresh = {
            table
            for table, output in self._tables.items()
            if output.stored is None or not (output.options and output.options.adds)
        }
        self._reloaded: dict[str, list[str]] = {}
        self._fates = {table: fates_after(output) for table, output in self._tables.items() if output.store}
        self._sources: set[str] = set()
        self.by_input: dict[int, dict[str, Any]] = {}

    def add(self, input: Input, entry: Entry, plan: TypePlan, has_steps: bool) -> None:
        content = content_of(entry, input.number) if self._has_ledger else ""
        tables = sorted(table for table, output in self._tables.items() if input.number in output.takes)
        if not self._tables:
            # Rows that are only read have no table. Reading their source again takes their place.
            tables = [hashed(entry.path, entry.part)]
            self._afresh.update(tables)
        self._reloaded.setdefault(content, []).extend(tables)
        self._sources.add(input.name)
        columns, kept = conventions_of(input, plan), {*option_names(Hints), "columns", "add_source"}
        options = {name: value for name, value in chosen_options(input.reader).items() if name in kept}
        for option, choices in ("decimal", {".", ","}), ("date_order", {"DMY", "MDY"}):
            if agreed := only(choices.intersection(columns)):
                options[option] = agreed
        stamp: dict[str, Any] = {"load": self._load, "tables": tables, "content": content, "options": options}
        optional = {"columns": columns, "held_to": self._held_to}
        stamp |= {"group": input.group} if has_steps else {}
        self.by_input[input.number] = stamp | {key: value for key, value in optional.items() if value}

    def revised(self, reject: Reject) -> Reject | None:
        replay = reject["replay"]
        content = replay["content"]
        if replay.get("load") == self._load:
            return reject
        if replay.get("tables"):
            done = [*self._afresh, *(table for table in self._reloaded.get(content, ()) if table not in self._fates)]
            # A load that was killed at its commit has left lines that no ledger knows.
            is_reloaded = reject["source"] in self._sources or content in self._reloaded
            kept = (Fate.WAITING,) if is_reloaded else (Fate.WAITING, Fate.UNKNOWN)
            return without_tables(
                reject, done + [t for t, fates in self._fates.items() if fates.of(reject) not in kept]
            )
        # Version 1 does not name its table, so its line gives way only to a new load of its source.
        if content:
            is_obsolete = content in self._reloaded
        else:
            is_obsolete = not self._has_ledger and reject["source"] in self._sources
        return None if is_obsolete else reject
