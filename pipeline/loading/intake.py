"""Ask each output's ledger which rows of a table's sources it still lacks."""

from __future__ import annotations

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import attrs

from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.inputs.lines import grows, lines_of
from rowmill.pipeline.inputs.listing import row_options
from rowmill.pipeline.loading.hashing import Hashes
from rowmill.pipeline.loading.known import BadFile, Known
from rowmill.pipeline.loading.outputs import Output
from rowmill.pipeline.loading.selected import Selected, Share, Taken
from rowmill.pipeline.loading.table import Table
from rowmill.pipeline.planning.conventions import settled_by
from rowmill.readers.partitions import Input
from rowmill.schema.errors import OptionError, WriteError
from rowmill.schema.parsing.scan import ParseOptions
from rowmill.schema.passwords import without_passwords
from rowmill.stores.admission.candidate import Candidate
from rowmill.stores.admission.likeness import is_old_log, log_name, relative_paths
from rowmill.stores.admission.rules import Admission
from rowmill.stores.ledger import REPLACED, SEEN, Entry, Selection, digest_of_text

if TYPE_CHECKING:
    from rowmill.pipeline.cursors.cursor import Cursor

_Part = tuple[int, int, int, int]
"""A run of an input's lines: its turn, the input's position, the line that it follows, and its last line or 0."""
_RENAMED, _NEW = 2**62, 2**63
"""The turns of new lines, after those of old entries. A rotated log ended before the file that took its name began."""


class Intake:
    """Describes and hashes the inputs once for a run. Each attempt then calls `select`. Some output is a store."""

    def __init__(self, table: Table, engine: Engine, stack: ExitStack) -> None:
        inputs, outputs = table.inputs, table.outputs
        _refuse_contradictions(inputs, outputs)
        self._outputs, self._steps_of, self._load = outputs, table.steps_of, table.load
        self._recipes: dict[tuple[int, int, int], tuple[str, str]] = {}
        self._cursors: dict[int, Cursor] = {}
        stores, memory = [output for output in outputs if output.store], table.settings.holding_memory
        self._inputs = self._past_cursors(inputs, stores[0], memory) if stores[0].rule.cursor else inputs
        self._entries = {output: self._described(self._inputs, output) for output in stores}
        for output, entries in self._entries.items():
            output.ledger.near(entries.values())  # One look-up serves them all.
        for output in (each for each in stores if each.rule.merges):
            self._inputs = _oldest_logs_first(self._inputs, self._entries[output])
        for output in stores:
            self._inputs = [
                _keeping_to_sheet(each, self._entries[output][each.number], output) for each in self._inputs
            ]
        files = [each for each in self._inputs if each.file and each.number not in self._cursors]
        self._hashes = Hashes(files, self._entries, engine, stack)
        self._candidates = {
            output: {
                each.number: Candidate(
                    each.name, entries[each.number], each.file, partial(self._hashes.of, each.number), grows(each)
                )
                for each in files
                if each.file
            }
            for output, entries in self._entries.items()
        }
        self._numbers = {(each.number, 0, 0): each.number for each in inputs}
        """A part of an input has the same number in every attempt, so that its evidence can be kept."""
        self._first_free = max(self._numbers.values(), default=0) + 1

    def select(self, known: Known) -> Selected:
        notices = list[str]()
        chosen = {output: self._ask_ledger(output, known, notices) for output in self._outputs}
        parts = [
            (part, each, takers)
            for position, each in enumerate(self._inputs)
            for part, takers in _parts(position, {output: own[each.number] for output, own in chosen.items()}).items()
        ]
        parts.sort(key=lambda part: part[0])
        inputs, skipped, refused = list[Input](), list[Input](), list[BadFile]()
        takes: dict[Output, dict[int, Taken]] = {output: {} for output in self._outputs}
        skips: dict[Output, dict[int, Selection]] = {output: {} for output in self._outputs}
        for (_, _, after_line, last_line), whole, takers in parts:
            each, is_left_out = self._part_of(whole, after_line, last_line, takers), known.is_left_out(whole)
            for output, selection in takers.items():
                is_read_again = selection.held and whole.number in known.read_again.get(output.name, ())
                if is_left_out and (selection.repeats or is_read_again):
                    raise _cannot_be_read_again(whole, output, selection)
                if is_left_out or selection.refusal:
                    refused += [BadFile.of(whole, selection.refusal)] if selection.refusal and not is_left_out else []
                elif selection.is_skipped and not is_read_again:
                    skips[output][whole.number] = selection
                else:
                    entry = partial(self._entry, whole, output, selection) if output.store else None
                    takes[output][each.number] = Taken(entry, selection, self._cursors.get(whole.number))
            if not is_left_out:
                (inputs if not takers or any(each.number in takes[output] for output in takers) else skipped).append(
                    each
                )
        shares = [
            Share(
                output,
                takes[output],
                skips[output],
                list(self._earlier_records(output, chosen[output], takes[output])),
                partial(self._sightings, output, takes[output], skips[output]),
            )
            for output in self._outputs
        ]
        return Selected(inputs, shares, skipped, refused, notices, hashes=self._hashes)

    def _ask_ledger(self, output: Output, known: Known, notices: list[str]) -> dict[int, list[Selection]]:
        whole, candidates = {each.number: [Selection()] for each in self._inputs}, self._candidates.get(output, {})
        # A snapshot that has other inputs than files is always read.
        is_mixed = output.rule.deletes_missing and len(candidates) < len(self._inputs)
        if is_mixed or not (candidates and (output.ledger.at_hand.entries or len(candidates) > 1)):
            return whole
        bad = {each for each in candidates.values() if each.file.identity in known.left_out}
        admission = Admission(output.ledger, output.rule, output.name, list(candidates.values()), bad)
        selections = admission.selections()
        again = [candidates[number] for number in sorted(known.read_again.get(output.name, ()))]
        notices += admission.notices(but_for={*bad, *again})
        notices += [f"{each.name}: read again, for its rows in the slices that were replaced." for each in again]
        if output.rule.keeps_history and any(each.repeats for own in selections.values() for each in own):
            raise WriteError(
                f"the job's options or steps have changed, and {output.name} keeps history, in which the rows of its "
                "old files would become new versions. To apply the edit to new files only, use `new_only=True`."
            )
        return whole | {number: selections[candidate] for number, candidate in candidates.items()}

    def _part_of(self, input: Input, after_line: int, last_line: int, takers: Mapping[Output, Selection]) -> Input:
        if not (after_line or last_line):
            return input
        number = self._numbers.setdefault((input.number, after_line, last_line), self._first_free + len(self._numbers))
        settled: dict[str, ParseOptions] = {}
        has_options = input.reader.decimal or input.reader.date_order or input.reader.formats
        # The earlier lines showed how the file is written, which these alone may not. An edited option wins.
        for output, selection in takers.items():
            for entry in output.ledger.family(selection.origin) if selection.origin else ():
                if not has_options or entry.has_recipe_of(self._entries[output][input.number]):
                    settled |= settled_by(entry.conventions or {})
        return lines_of(attrs.evolve(input, number=number, settled=settled), after_line, last_line)

    def _described(
        self, inputs: Sequence[Input], output: Output, place: tuple[str, str] | None = None
    ) -> dict[int, Entry]:
        """Each input's entry, as far as it is known without reading it. `place` is that of a cursor's source."""
        entries, relative = {}, relative_paths(getattr(output.writer, "path", None))
        for input in inputs:
            file, (path, part) = input.file, (input.file.identity if input.file else input.name, input.part)
            cursor = self._cursors.get(input.number)
            if source := (cursor.path, cursor.source.part) if cursor else place:
                file, (path, part) = None, source
            path = path.encode(errors="backslashreplace").decode()
            recipe, recipe_digest = self._recipe(input, output)
            entries[input.number] = Entry(
                load=self._load.load,
                loaded_at=self._load.loaded_at,
                path=path,
                relative=relative(path),
                part=part,
                size=file.size if file and not (file.is_packed or file.companions) else 0,
                version=file.version() if file else "",
                recipe=recipe,
                recipe_digest=recipe_digest,
            )
        return entries

    def _recipe(self, input: Input, output: Output) -> tuple[str, str]:
        if (key := (id(input.reader), input.group, id(output))) not in self._recipes:
            steps = [step.recipe() for step in self._steps_of(input)]
            recipe = row_options(input.reader) | ({"steps": steps} if steps else {}) | output.rule.recipe
            text = json.dumps(recipe, sort_keys=True, default=str)
            self._recipes[key] = without_passwords(text), digest_of_text(text)
        return self._recipes[key]

    def _entry(self, input: Input, output: Output, selection: Selection) -> Entry:
        entry = self._entries[output][input.number]
        if (old := selection.repeats) and selection.last_line:
            return attrs.evolve(entry, digest=old.digest, size=old.size, unfinished=old.unfinished, version="")
        return attrs.evolve(entry, **self._hashes.of(input.number)._asdict())

    def _past_cursors(self, inputs: Sequence[Input], output: Output, memory: int) -> list[Input]:
        from rowmill.pipeline.cursors.appending import AppendCursor
        from rowmill.pipeline.cursors.comparing import Copy, MergeCursor
        from rowmill.pipeline.cursors.source import CursorSource, place_of

        assert output.store
        sources = [CursorSource(list(own)) for _, own in groupby(inputs, lambda e: (id(e.reader), place_of(e)))]
        if len(sources) > 1 and output.rule.deletes_missing:
            raise OptionError("with a `cursor`, `delete_missing` takes one source. For several, leave out `cursor`.")
        narrowed = []
        for source in sources:
            first, ledger, rule = source.inputs[0], output.ledger, output.rule
            entry = self._described([first], output, (source.path, source.part))[first.number]
            copy = Copy(output.store, self._steps_of(first), memory)
            cursor = (
                MergeCursor(source, ledger, rule, entry, copy)
                if rule.merges
                else AppendCursor(source, ledger, rule, output.name, entry)
            )
            self._cursors |= {each.number: cursor for each in source.inputs}
            narrowed += cursor.inputs()
        return narrowed

    def _earlier_records(
        self, output: Output, chosen: Mapping[int, list[Selection]], takes: Mapping[int, Taken]
    ) -> Iterator[Entry]:
        replaced = {entry.number: entry for taken in takes.values() for entry in taken.selection.replaces}
        yield from (entry.about(REPLACED, *self._load) for entry in replaced.values())
        # A renamed file is recorded even if its new lines are bad, since another may have taken its old name.
        for number, selections in chosen.items():
            if before := selections[-1].renamed:
                now = self._entries[output][number]
                yield attrs.evolve(
                    now, kind=SEEN, number=before.number, digest=before.digest, size=before.size, version="", recipe=""
                )

    def _sightings(
        self,
        output: Output,
        takes: Mapping[int, Taken],
        skips: Mapping[int, Selection],
        entry_numbers: Mapping[int, int],
        spared: Container[int],
    ) -> Iterator[Entry]:
        copies = any(selection.copy_of and not selection.held for selection in skips.values())
        loading = {_place(taken.entry()): entry_numbers[n] for n, taken in takes.items() if copies and taken.entry}
        for number, selection in skips.items():
            now, held = self._entries[output][number], selection.held
            entry = held.number if held else selection.copy_of and loading.get(_place(selection.copy_of))
            is_known = (
                held and (held.path, held.version) == (now.path, now.version) and now.relative in ("", held.relative)
            )
            if entry and not (is_known and output.ledger.origin(entry) not in spared):
                content, slices = self._hashes.of(number)._asdict(), held.slices if held else ""
                yield attrs.evolve(now, kind=SEEN, number=entry, slices=slices, recipe="", **content)


def _place(entry: Entry) -> tuple[str, str, str]:
    return entry.path, entry.part, entry.recipe_digest


def _refuse_contradictions(inputs: Sequence[Input], outputs: Sequence[Output]) -> None:
    if any(output.rule.cursor for output in outputs) and len(outputs) > 1:
        raise OptionError("with `cursor` the source is read from where one table's last load ended. Give one output.")
    for option in filter(None, (output.rule.needs_every_row for output in outputs)):
        if any(each.reader.limit is not None for each in inputs):
            raise OptionError(f"`{option}` needs every row of the input, so leave out `limit`.")


def _oldest_logs_first(inputs: Sequence[Input], entries: Mapping[int, Entry]) -> list[Input]:
    """Beside `app.csv`, the numbers of `app.1.csv` and `app.2.csv` may count either way, and their times tell."""
    logs: dict[str, list[int]] = {}
    for position, each in enumerate(inputs):
        if each.file and each.file.name.count(".") > 1 and is_old_log(entries[each.number]):
            logs.setdefault(log_name(entries[each.number]), []).append(position)
    ordered, current = list(inputs), {log_name(each) for each in entries.values() if logs and not is_old_log(each)}
    for positions in (logs[name] for name in current.intersection(logs)):
        by_time = sorted((inputs[at] for at in positions), key=lambda each: each.file.modified if each.file else 0)
        for position, each in zip(positions, by_time, strict=True):
            ordered[position] = each
    return ordered


def _keeping_to_sheet(input: Input, entry: Entry, output: Output) -> Input:
    """A workbook that gains a first sheet goes on giving the table the sheet that it gave before."""
    if not input.keeping_to:
        return input
    sheet = next((each.sheet for each in reversed(output.ledger.at(entry)) if each.sheet), output.ledger.last_sheet)
    return attrs.evolve(input, partitions=input.keeping_to(sheet)) if sheet else input


def _parts(position: int, chosen: Mapping[Output, list[Selection]]) -> dict[_Part, dict[Output, Selection]]:
    """The runs of lines that some output takes of an input. An output that skips it shares one of those."""
    parts: dict[_Part, dict[Output, Selection]] = {}
    pairs = [(output, selection) for output, selections in chosen.items() for selection in selections]
    for output, selection in sorted(pairs, key=lambda pair: pair[1].is_skipped):
        turn = selection.repeats.number if selection.repeats else _RENAMED if selection.renamed else _NEW
        part = turn, position, selection.after_line, selection.last_line or 0
        # An input is read once for each run of lines, in the first turn that any output gives it.
        part = next((each for each in parts if each[2:] == part[2:] and output not in parts[each]), part)
        if selection.is_skipped and any(output in takers and not each[3] for each, takers in parts.items()):
            continue
        parts.setdefault(part, {})[output] = selection
    return parts or {(_NEW, position, 0, 0): {}}


def _cannot_be_read_again(input: Input, output: Output, selection: Selection) -> WriteError:
    why = "to be merged under the edited job" if selection.repeats else "for its rows in the replaced slices"
    return WriteError(
        f"{input.name} is in {output.name}, and fails when it is read again {why}. "
        "To see why, load without `skip_bad_files`."
    )
