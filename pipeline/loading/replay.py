"""A replay is a load whose inputs are the mended lines of a rejects file, each of which lands once."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from rowmill.pipeline.changes.slices import columns_of
from rowmill.pipeline.changes.stale import STALE
from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.checks.unique import Unique
from rowmill.pipeline.loading.outputs import Output
from rowmill.pipeline.loading.selected import Selected, Share, Taken
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.loading.table import Table
from rowmill.pipeline.rejects.fates import Fate, Fates, RejectKey, hashed, key_of, mark_in
from rowmill.pipeline.rejects.file import Reject, RejectsChange, read_rejects, without_tables
from rowmill.pipeline.rejects.reader import RejectsReader, table_name_of
from rowmill.readers.files.systems import is_remote
from rowmill.readers.partitions import Input
from rowmill.schema.errors import OptionError, plural
from rowmill.stores.ledger import REPLAY_PART, Entry, Ledger
from rowmill.stores.write_rule import WriteRule

_PASSED_OVER = {
    Fate.UNKNOWN: "left {} that came from other loads",
    Fate.LANDED: "skipped {} that an earlier replay landed",
    Fate.OUTDATED: "dropped {} that later loads have made out of date",
    Fate.WAITING: "gave up {} with no text",
}


def checks_on_rows(checks: Iterable[Check]) -> tuple[Check, ...]:
    """Counts and series are about a whole load, which a few mended rows are not."""
    return tuple(check for check in checks if isinstance(check, Unique))


def table_of(output: Output, rejects: str) -> str | None:
    """Names a table or file by its place as seen from the rejects file, so that the two can move together."""
    name, path = output.name, getattr(output.writer, "path", None)
    if not isinstance(path, str) or path not in name or is_remote(path):
        return hashed(name) if path or output.store else None
    place = os.path.realpath(path)
    with suppress(ValueError):  # Windows has no path from one drive to another.
        place = os.path.relpath(place, Path(rejects).resolve().parent)
    return hashed(place, name.replace(path, "", 1))


def table_name_in(path: str) -> str:
    """What the table of the first line's source is called by default."""
    return table_name_of(next((reject["source"] for reject in read_rejects(path)), path))


def replay_rule(output: Output) -> WriteRule:
    """A mended row wins or loses by the rule of the job that rejected it, and its slice is recorded."""
    rule, loads = output.rule, [entry for entry in output.ledger.entries.values() if not entry.is_replay]
    recipe = loads[-1].options if loads and rule.on_match == "update" else {}
    if recipe and not (rule.latest_by or rule.delete_when):
        rule = attrs.evolve(
            rule,
            on_match="skip" if recipe.get("keep_stored") else "update",
            latest_by=recipe.get("latest_by"),
            delete_when=recipe.get("delete_when"),
        )
    rule = attrs.evolve(rule, whole_rows=rule.whole_rows or "whole_rows" in recipe)
    columns = columns_of(next((entry.slices for entry in reversed(loads) if entry.slices), ""))
    return attrs.evolve(rule, slices=tuple(name for name in columns if name in (output.stored or ())))


def select_rejects(table: Table) -> Selected:
    """The lines that came from one input are one input again, in the order in which they first came."""
    path, fates = table.settings.rejects or "", [Fates(output.ledger) for output in table.outputs]
    for output in table.outputs:
        if output.stored is None and not table.spec.name:
            raise OptionError(f"{output.name} does not exist, so there is nothing to add the rows to.")
    wanted, passed_over = _wanted(list(read_rejects(path)), fates)
    if not table.spec.name and not wanted and passed_over.keys() <= {Fate.UNKNOWN}:
        raise OptionError(
            f"{path}: these rows were not rejected from a load that {table.outputs[0].name} holds. "
            "Name the table that they came from. If it has been replaced since, they are out of date."
        )
    batches = [
        ({index: fates[index].entry_of(lines[0]) for index in lacking}, lines, input)
        for lacking, rejects in wanted.items()
        for reader in [RejectsReader(path, rejects)]
        for lines, input in zip(reader.batches(), reader.inputs(), strict=True)
    ]
    batches.sort(key=lambda batch: min(entry.number for entry in batch[0].values() if entry))
    inputs, takes = [], [dict[int, Taken]() for _ in table.outputs]
    for number, (sources, lines, input) in enumerate(batches):
        _refuse_other_steps(table, lines[0]["replay"])
        inputs.append(attrs.evolve(input, number=number, shares_options=True, group=lines[0]["replay"].get("group", 0)))
        for index, source in sources.items():
            takes[index][number] = Taken(partial(table.load.entry, input), replays=source)
    # Among several tables, most lines are another's.
    told = ((fate, count) for fate, count in passed_over.items() if fate is not Fate.UNKNOWN or not table.spec.name)
    return Selected(
        inputs,
        [Share(output, own) for output, own in zip(table.outputs, takes, strict=True)],
        notices=[f"{path}: {_PASSED_OVER[fate].format(plural(count, 'row'))}." for fate, count in told],
        rejects={number: lines for number, (_, lines, _) in enumerate(batches)},
    )


def _wanted(
    rejects: Sequence[Reject], fates: Sequence[Fates]
) -> tuple[dict[tuple[int, ...], list[Reject]], Counter[Fate]]:
    """The lines to load, by the outputs that lack them, and how many of the others there are."""
    wanted: dict[tuple[int, ...], list[Reject]] = {}
    passed_over: Counter[Fate] = Counter()
    taken: set[RejectKey] = set()
    for reject in rejects:
        # A line that stands twice is still one row.
        found = [Fate.LANDED] if key_of(reject) in taken else [each.of(reject) for each in fates]
        if Fate.WAITING in found and reject["text"].strip():
            wanted.setdefault(tuple(at for at, fate in enumerate(found) if fate is Fate.WAITING), []).append(reject)
            taken.add(key_of(reject))
        else:
            passed_over[min(found, key=lambda fate: fate.value)] += 1
    return wanted, passed_over


def _refuse_other_steps(table: Table, replay: Mapping[str, Any]) -> None:
    spec, path = table.spec, table.settings.rejects
    held = ["entity"] * (spec.entity is not None) + ["checks"] * bool(spec.checks)
    group, lacking = replay.get("group"), [what for what in replay.get("held_to", ()) if what not in held]
    if (group or 0) not in range(len(table.own_steps)) or (group is not None) != bool(spec.steps or group):
        raise OptionError(f"{path}: these rows were loaded with other steps. Replay them through the same definition.")
    if lacking:
        way = "Give the same `entity=FILE`, or replay" if lacking == ["entity"] else "Replay"
        raise OptionError(
            f"{path}: these rows were held to rules that the table does not keep. "
            f"{way} them through the same definition."
        )


def replay_entry(staged: Staged, input: Input, entry: Entry, source: Entry, ledger: Ledger) -> Entry | None:
    """It lists the rejects that landed, if any did."""
    assert staged.staging
    lines, failed = staged.selected.rejects[input.number], staged.rejected_again
    if not (landed := [reject for reject in lines if key_of(reject) not in failed] if failed else lines):
        return None
    by_line = dict(staged.staging.written_values[input.number])
    values = {mark_in(reject): by_line[reject["line"]] for reject in landed if reject["line"] in by_line}
    return attrs.evolve(
        entry,
        path=os.path.realpath(staged.table.settings.rejects or ""),
        part=f"{REPLAY_PART}{lines[0]['replay']['content']}: {' '.join(map(mark_in, landed))}",
        origin=ledger.origin(source.number),
        replays=source.number,
        nested=source.nested,
        content="",
        reject_values=json.dumps(values) if values else "",
    )


def replay_notices(staged: Staged) -> list[str]:
    stale = sum(fault.rule == STALE for fault in staged.rejected_again.values())
    notice = _PASSED_OVER[Fate.OUTDATED].format(plural(stale, "row"))
    return [f"{staged.table.settings.rejects}: {notice}."] if stale else []


def replay_change(staged: Staged) -> RejectsChange:
    """The file keeps the lines that still fail, and those of other tables."""
    outputs, failed, path = staged.table.outputs, staged.rejected_again, staged.table.settings.rejects or ""
    fates = {table_of(output, path): Fates(output.ledger) for output in outputs}
    replayed = {key_of(reject) for lines in staged.selected.rejects.values() for reject in lines}

    def revised(reject: Reject) -> Reject | None:
        if (fault := failed.get(key := key_of(reject))) and fault.rule != STALE:
            return reject | {"column": fault.column, "reason": fault.reason}
        tables, holding = reject["replay"].get("tables", ()), [t for t, own in fates.items() if own.entry_of(reject)]
        if not holding or not set(tables).isdisjoint(holding):
            return without_tables(reject, holding) if holding else reject
        # Version 1 names no tables. Otherwise this table has moved, or it has the row and another still lacks it.
        return reject if tables and not (key in replayed and len(tables) <= len(holding)) else None

    return RejectsChange(staged.table.load.load, (), revised)
