"""Load the mended rows of a rejects file, each of them once."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from typing_extensions import override

from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.execution.stamps import checks_on_rows, table_of, without_tables
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.incremental.slices import columns_of
from rowmill.pipeline.rejects.fates import Fate, Fates, mark_of
from rowmill.pipeline.rejects.file import Reject, RejectsChange, read_rejects
from rowmill.pipeline.rejects.reader import RejectsReader, table_name_of
from rowmill.pipeline.rejects.stale import OUT_OF_DATE, refuse_stale
from rowmill.readers.partitions import Input
from rowmill.schema.caching import cached_property
from rowmill.schema.errors import OptionError, ReadError, RowmillError, plural
from rowmill.stores.ledger import REPLAY_PART, Entry
from rowmill.stores.store import StoreWriter
from rowmill.writers.writer import Writer

Key = tuple[str | None, str, str]
_PASSED_OVER = {
    Fate.UNKNOWN: "left {} that came from other loads",
    Fate.LANDED: "skipped {} that an earlier replay landed",
    Fate.OUTDATED: "dropped {} that later loads have made out of date",
}


def _mark(reject: Reject) -> str:
    return mark_of(reject["line"], reject.get("nth", 0))


def _key(reject: Reject) -> Key:
    return reject["replay"].get("load"), reject["replay"]["content"], _mark(reject)


def _with_only_table(writer: Writer) -> Writer:
    """Where no table is named, the rows of a database that has just one can only have come from that."""
    with suppress(RowmillError):
        if isinstance(writer, StoreWriter) and getattr(writer, "table", "") is None:
            return writer.located()
    return writer


class Replay(TableLoad):
    """A load whose inputs depend on the ledger, which records the rejects that each replay landed."""

    @override
    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.checks = checks_on_rows(self.checks)
        # A few mended rows are no snapshot, no slice and no file.
        plain = {"delete_missing": False, "replace_by": (), "replace_changed": False, "cursor": None}
        self.writers = [attrs.evolve(writer, **plain) for writer in self.writers]
        self._done: dict[Key, list[int]] = {}
        """For each line that came from these outputs, those that hold its load."""
        self._batches: list[list[Reject]] = []

    @property
    def _path(self) -> str:
        return self.settings.rejects or ""

    @override
    def _found(self) -> list[Input]:
        """One that stands for the file, until the ledger has said which of its lines are wanted."""
        self._rejects = list(read_rejects(self._path))
        self.writers = [_with_only_table(writer) for writer in self.writers]
        name = table_name_of(self._rejects[0]["source"] if self._rejects else self._path)
        return [Input(name=self._path, partitions=lambda: iter(()), table_name=name)]

    @override
    def _admit(self, engine: Engine, stack: ExitStack) -> None:
        self.inputs, self._fates = [], [Fates(output.ledger) for output in self.outputs]
        self._sources: list[dict[int, Entry]] = [{} for _ in self.outputs]
        batches = [
            ([entry for index in lacking if (entry := self._fates[index].entry_of(batch[0]))], lacking, batch, input)
            for lacking, rejects in self._by_outputs_lacking().items()
            for reader in [RejectsReader(self._path, rejects)]
            for batch, input in zip(reader.batches(), reader.inputs(), strict=True)
        ]
        for entries, lacking, batch, input in sorted(batches, key=lambda each: each[0][0].number):
            self._refuse_other_steps(batch[0]["replay"])
            input.number, input.group = len(self.inputs), batch[0]["replay"].get("group", 0)
            self.inputs.append(input)
            self._batches.append(batch)
            for index, entry in zip(lacking, entries, strict=True):
                self.outputs[index].takes.add(input.number)
                self._sources[index][input.number], self.outputs[index].ages[input.number] = entry, entry.number
        for output, fates, sources in zip(self.outputs, self._fates, self._sources, strict=True):
            assert output.options
            loads = [entry for entry in output.ledger.entries.values() if not entry.is_replay]
            output.recorded_slices = list(columns_of(next((e.slices for e in reversed(loads) if e.slices), "")))
            output.guard = None if output.options.again else partial(refuse_stale, fates=fates, sources=sources)
            if output.merges and loads and not (output.options.latest_by or output.options.keep_stored):
                # A mended row wins or loses by the rule of the job that rejected it.
                recipe = json.loads(loads[-1].recipe or "{}")
                rule = {name: recipe[name] for name in ("latest_by", "keep_stored") if name in recipe}
                output.options = attrs.evolve(output.options, **rule)

    def _by_outputs_lacking(self) -> dict[tuple[int, ...], list[Reject]]:
        for output in self.outputs:
            if output.stored is None:
                raise OptionError(f"{output.destination.name} does not exist, so there is nothing to add the rows to.")
        self._tables = [table_of(output, self._path) for output in self.outputs]
        wanted: dict[tuple[int, ...], list[Reject]] = {}
        passed_over: Counter[str] = Counter()
        taken: set[Key] = set()
        for reject in self._rejects:
            # A line that stands twice is still one row.
            fates = [each.of(reject) for each in self._fates]
            fates = [Fate.LANDED if fate is Fate.WAITING and _key(reject) in taken else fate for fate in fates]
            if holding := [index for index, fate in enumerate(fates) if fate is not Fate.UNKNOWN]:
                self._done[_key(reject)] = holding
            if Fate.WAITING not in fates:
                passed_over[_PASSED_OVER[fates[holding[0] if holding else 0]]] += 1
            elif not reject["text"].strip():
                passed_over["gave up {} with no text"] += 1
            else:
                wanted.setdefault(tuple(i for i, fate in enumerate(fates) if fate is Fate.WAITING), []).append(reject)
                taken.add(_key(reject))
        if not self._done:
            table = self.outputs[0].destination.name
            raise OptionError(
                f"{self._path}: these rows were not rejected from a load that {table} holds. "
                "Name the table that they came from. If it has been replaced since, they are out of date."
            )
        self.notices += [f"{self._path}: {what.format(plural(count, 'row'))}." for what, count in passed_over.items()]
        return wanted

    def _refuse_other_steps(self, replay: Mapping[str, Any]) -> None:
        held = ["entity"] * (self.entity is not None) + ["checks"] * bool(self.checks)
        group, lacking = replay.get("group"), [what for what in replay.get("held_to", ()) if what not in held]
        if (group or 0) not in range(len(self.groups)) or (group is not None) != bool(self.steps or group):
            raise OptionError(
                f"{self._path}: these rows were loaded with other steps. Replay them through the same definition."
            )
        if lacking:
            way = "Give the same `entity=FILE`, or replay" if lacking == ["entity"] else "Replay"
            raise OptionError(
                f"{self._path}: these rows were held to rules that the table does not keep. "
                f"{way} them through the same definition."
            )

    @override
    def _no_columns(self, input: Input) -> ReadError:
        return ReadError(f"{self._path}: none of these rows can be read yet. Mend their `text`, and replay.")

    @cached_property
    def _failed_again(self) -> dict[Key, dict[str, Any]]:
        """With the column and reason that each has now."""
        waiting: dict[tuple[int, int], list[Reject]] = {}
        for number, batch in enumerate(self._batches):
            for reject in batch:
                waiting.setdefault((number, reject["line"]), []).append(reject)
        failed = {}
        for number, (lines, starts, _, _) in (self.attempt.rejects or ()) if self.inputs else ():
            for line, start in zip(lines, starts, strict=True):
                now, candidates = json.loads(start + b"}"), waiting[number, line]
                if candidates:
                    same = (
                        index for index, each in enumerate(candidates) if each["text"].strip() == now["text"].strip()
                    )
                    failed[_key(candidates.pop(next(same, 0)))] = {"column": now["column"], "reason": now["reason"]}
        return failed

    @override
    def _entries(self, output: Output) -> list[Entry]:
        entries, sources = [], self._sources[self._opened.index(output)]
        for entry, number in zip(super()._entries(output), sorted(output.takes), strict=True):
            batch, source = self._batches[number], sources[number]
            if landed := [reject for reject in batch if _key(reject) not in self._failed_again]:
                part = f"{REPLAY_PART}{batch[0]['replay']['content']}: {' '.join(map(_mark, landed))}"
                by_line = dict(self.attempt.written_values[number])
                values = {_mark(reject): by_line[reject["line"]] for reject in landed if reject["line"] in by_line}
                facts: dict[str, Any] = {
                    "content": "",
                    "reject_values": json.dumps(values) if values else "",
                    "replays": source.number,
                }
                path, origin = str(Path(self._path).resolve()), output.ledger.origin(source.number)
                entries.append(attrs.evolve(entry, path=path, part=part, origin=origin, nested=source.nested, **facts))
        return entries

    @override
    def rejects_change(self) -> RejectsChange | None:
        if stale := sum(each["reason"].endswith(OUT_OF_DATE) for each in self._failed_again.values()):
            self.notices.append(f"{self._path}: {_PASSED_OVER[Fate.OUTDATED].format(plural(stale, 'row'))}.")
        return None if self.settings.dry_run else RejectsChange(self.load, (), self._revised)

    def _revised(self, reject: Reject) -> Reject | None:
        key = _key(reject)
        if key in self._failed_again and not self._failed_again[key]["reason"].endswith(OUT_OF_DATE):
            return reject | self._failed_again[key]
        if key not in self._done:
            return reject
        tables, holding = reject["replay"].get("tables", ()), [self._tables[index] for index in self._done[key]]
        if not set(tables).isdisjoint(holding):
            return without_tables(reject, holding)
        # Version 1 names no tables. Otherwise this table has moved, or it has the row and another still lacks it.
        return reject if tables and key not in self._taken else None

    @cached_property
    def _taken(self) -> set[Key]:
        """The lines that this replay lands in as many tables as they name."""
        rejects = (reject for batch in self._batches for reject in batch)
        return {_key(r) for r in rejects if len(r["replay"].get("tables", ())) <= len(self._done[_key(r)])}
