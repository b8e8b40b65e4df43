"""A table load's dealings with the ledgers of its outputs: what each is to take, and what each is told."""

import datetime as dt
import json
import os
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.inputs import row_options
from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.incremental.growth import grows, lines_of
from rowmill.pipeline.planning.conventions import conventions_of, settled_by, unlike
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.steps.step import Step
from rowmill.readers.files.file import File
from rowmill.readers.partitions import Input
from rowmill.schema.errors import OptionError, WriteError, quote
from rowmill.schema.options.declaring import chosen_options
from rowmill.schema.parsing.scan import ParseOptions
from rowmill.schema.passwords import masked, without_passwords
from rowmill.stores.ledger import REPLACED, SEEN, Entry, Selection, digest_of_text

if TYPE_CHECKING:
    from rowmill.pipeline.incremental.cursor import Cursor
    from rowmill.stores.digests import Checksum

T = TypeVar("T")
_Part = tuple[int, int, int, int]
"""Its turn, its input, the line that it follows, and its last line or 0."""
_RENAMED, _NEW = 2**62, 2**63
"""The turns of new lines, after those of old entries. A rotated log ended before the file that took its name began."""
_NEED_EVERY_ROW = "delete_missing", "replace_by", "replace_changed", "cursor"


def new_load() -> tuple[str, str]:
    """The `load` and `loaded_at` of a commit's entries."""
    return os.urandom(8).hex(), dt.datetime.now(dt.UTC).isoformat(timespec="seconds")


def relative_paths(store: object) -> Callable[[str], str]:
    """Gives a local file's path from the folder that holds a store, and otherwise nothing."""
    home = Path(store).resolve().parent if isinstance(store, str) and store and "://" not in store else None

    @cache
    def from_home(folder: str) -> str:
        if home and Path(folder + os.sep).is_absolute():
            with suppress(ValueError):  # Windows has no path from one drive to another.
                return os.path.relpath(folder + os.sep, home) + os.sep
        return ""

    def relative(path: str) -> str:
        folder, found, name = path.rpartition(os.sep)
        return start + name if found and (start := from_home(folder)) else ""

    return relative


class Intake:
    def __init__(self, steps_of: Callable[[Input], Sequence[Step]], notices: list[str]) -> None:
        self.load, self.loaded_at = new_load()
        self._steps_of, self._notices = steps_of, notices
        self._digests: dict[int, Callable[[], Checksum]] = {}
        self._cursors: dict[int, Cursor] = {}
        self._recipes: dict[tuple[int, int, int], tuple[str, str]] = {}
        self._candidates: dict[Output, dict[int, Entry]] = {}

    def admit(
        self, inputs: list[Input], outputs: Sequence[Output], engine: Engine, stack: ExitStack, bad: Container[Input]
    ) -> list[Input]:
        """Set what each output takes. Gives the inputs, and of one that has been read before, the part that is new."""
        stores = [output for output in outputs if output.options]
        self._refuse_contradictions(inputs, outputs)
        inputs = self._past_cursors(inputs, stores[0]) if any(each.cursor for each in stores) else inputs
        for output in stores:
            relative = relative_paths(getattr(output.writer, "path", None))
            self._candidates[output] = {each.number: self._described(each, output, relative) for each in inputs}
            self._keep_to_sheets(inputs, output)
        files = {each.number: each.file for each in inputs if each.file and each.number not in self._cursors}
        if stores:
            self._start_hashing(files, engine, stack)
        return self._cut(inputs, {output: self._selections(inputs, files, output, bad) for output in outputs})

    def _keep_to_sheets(self, inputs: Sequence[Input], output: Output) -> None:
        """A workbook that gains a first sheet goes on giving the table the sheet that it gave before."""
        latest = next((each.sheet for each in reversed(output.ledger.standing()) if each.sheet), "")
        for input in inputs if latest else ():
            if input.keeping_to:
                own = [each.sheet for each in output.ledger.at(self._candidates[output][input.number]) if each.sheet]
                input.partitions = input.keeping_to(own[-1] if own else latest)

    def _refuse_contradictions(self, inputs: Sequence[Input], outputs: Sequence[Output]) -> None:
        if any(output.cursor for output in outputs) and len(outputs) > 1:
            raise OptionError(
                "with `cursor` the source is read from where one table's last load ended. Give one output."
            )
        options = [output.options for output in outputs if output.options]
        needs_all = [name for name in _NEED_EVERY_ROW if any(getattr(each, name) for each in options)]
        if needs_all and any(each.reader.limit is not None for each in inputs):
            raise OptionError(f"`{needs_all[0]}` needs every row of the input, so leave out `limit`.")

    def _described(self, input: Input, output: Output | None, relative: Callable[[str], str]) -> Entry:
        """An input's entry, as far as it is known without reading it."""
        key = id(input.reader), input.group, id(output)
        if key not in self._recipes:
            steps = [step.recipe() for step in self._steps_of(input)]
            writing = chosen_options(output.options) if output and output.options else {}
            recipe = row_options(input.reader) | ({"steps": steps} if steps else {})
            recipe |= {name: writing[name] for name in ("latest_by", "keep_stored") if name in writing}
            text = json.dumps(recipe, sort_keys=True, default=str)
            self._recipes[key] = without_passwords(text), digest_of_text(text)
        file, (path, part) = input.file, (input.file.identity if input.file else input.name, input.part)
        if output and output.cursor:
            file, (path, part) = None, _source_of(input)
        path = path.encode(errors="backslashreplace").decode()
        return Entry(
            load=self.load,
            loaded_at=self.loaded_at,
            path=path,
            relative=relative(path),
            part=part,
            size=file.size if file and not (file.is_packed or file.companions) else 0,
            version=file.version() if file and output else "",
            recipe=self._recipes[key][0],
            recipe_digest=self._recipes[key][1],
        )

    def _past_cursors(self, inputs: Sequence[Input], output: Output) -> list[Input]:
        from rowmill.pipeline.incremental.cursor import Cursor

        assert output.cursor
        narrowed, relative = [], relative_paths(getattr(output.writer, "path", None))
        for _, group in groupby(inputs, lambda each: (id(each.reader), _source_of(each))):
            source = list(group)
            cursor = Cursor(output.cursor, self._position(source[0], output, relative))
            self._cursors |= {each.number: cursor for each in source}
            narrowed += [cursor.past(each, each is source[0]) for each in source]
        return narrowed

    def _position(self, input: Input, output: Output, relative: Callable[[str], str]) -> dict[str, Any] | None:
        if not output.ledger.entries or (output.options and output.options.again):
            return None
        entry = self._described(input, output, relative)
        earlier = output.ledger.at(entry)
        last = next((each for each in reversed(earlier) if each.cursor), None)
        if last and last.cursor and last.cursor["column"].casefold() == str(output.cursor).casefold():
            if last.recipe_digest != entry.recipe_digest:
                self._notices.append(
                    f"{input.name}: the rows up to {quote(last.cursor['value'])} were read with other options or "
                    "steps, and are not read again. To merge them anew, use `again=True`."
                )
            return last.cursor
        path, name = input.file.identity if input.file else input.name, output.destination.name
        if not output.merges and (earlier or any(each.rows and each.path == path for each in output.ledger.standing())):
            raise WriteError(
                f"{input.name} was loaded into {name} without this cursor, so reading it from its start could double "
                "rows. Use mode merge with a key, or `again=True` to add them all."
            )
        self._notices.append(f"{input.name}: read from its start, as {name} has no cursor for it yet.")
        return None

    def _start_hashing(self, files: Mapping[int, File], engine: Engine, stack: ExitStack) -> None:
        """Alongside the load, unless the ledger waits for it. A file that it has seen as it is now is not read."""
        from rowmill.stores.digests import Checksum, digest_of

        for output, entries in self._candidates.items():
            for number in files if output.ledger.entries else ():
                entry = entries[number]
                for seen in output.ledger.at(entry)[-1:]:
                    if entry.version and seen.version == entry.version:
                        self._digests[number] = partial(Checksum, seen.digest, seen.size)
        unknown = {number: file for number, file in files.items() if number not in self._digests}
        if not engine.shares_memory:
            for number, digest in zip(unknown, engine.map(digest_of, unknown.values()), strict=True):
                self._digests[number] = partial(Checksum, *digest)
        elif unknown:
            is_awaited = any(output.ledger.entries for output in self._candidates)
            stop, pool = threading.Event(), ThreadPoolExecutor(engine.workers if is_awaited else 1, "rowmill-digest")
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(stop.set)
            self._digests |= {number: pool.submit(digest_of, file, stop).result for number, file in unknown.items()}

    def _selections(
        self, inputs: Sequence[Input], files: Mapping[int, File], output: Output, bad: Container[Input]
    ) -> dict[int, list[Selection]]:
        whole = {each.number: [Selection()] for each in inputs}
        if not output.options or not (output.ledger.entries or len(files) > 1):
            return whole
        from rowmill.stores.admission.candidate import Candidate
        from rowmill.stores.admission.rules import Admission

        entries = self._candidates[output]
        candidates = {
            n: Candidate(each.name, entries[n], files[n], self._digests[n], grows(each), each in bad)
            for each in inputs
            if (n := each.number) in files
        }
        # A snapshot that has other inputs too is always read.
        if output.options.delete_missing and len(candidates) < len(inputs):
            return whole
        admission = Admission(output.ledger, output.options, output.destination.name, list(candidates.values()))
        selections = admission.selections()
        self._notices += admission.notices()
        return whole | {number: selections[candidate] for number, candidate in candidates.items()}

    def _cut(self, inputs: Sequence[Input], chosen: Mapping[Output, Mapping[int, list[Selection]]]) -> list[Input]:
        """An input for each run of lines that some output takes, numbered anew in the order in which the rows came."""
        parts = [
            (key, each, takers)
            for each in inputs
            for key, takers in _parts(each.number, {output: own[each.number] for output, own in chosen.items()}).items()
        ]
        parts.sort(key=lambda part: part[0])
        old = [each.number for _, each, _ in parts]
        self._digests, self._cursors = _renumbered(self._digests, old), _renumbered(self._cursors, old)
        self._candidates = {output: _renumbered(entries, old) for output, entries in self._candidates.items()}
        found = []
        for number, ((_, _, after_line, last_line), each, takers) in enumerate(parts):
            each = attrs.evolve(each, number=number) if each.number != number else each
            for output, selection in takers.items():
                output.selections[number] = selection
                output.renamed |= {number: selection.renamed} if selection.renamed else {}
                output.takes |= set() if selection.is_skipped else {number}
            if after_line or last_line:
                settled = self._settled_before(each, list(takers))
                each = lines_of(attrs.evolve(each, settled=settled), after_line, last_line)
            found.append(each)
        return found

    def _settled_before(self, input: Input, outputs: Sequence[Output]) -> dict[str, ParseOptions]:
        """How a grown file's earlier lines were read, which its new ones alone may not show. An edited option wins."""
        settled: dict[str, ParseOptions] = {}
        for output in outputs:
            selection, now = output.selections[input.number], self._candidates[output][input.number]
            for entry in output.ledger.family(selection.origin) if selection.origin else ():
                is_edited = entry.recipe_digest != now.recipe_digest
                if not (is_edited and (input.reader.decimal or input.reader.date_order or input.reader.formats)):
                    settled |= settled_by(entry.conventions or {})
        return settled

    def entry(self, input: Input, output: Output | None = None, **facts: Any) -> Entry:
        """Waits for the input's hash."""
        described = (entries.get(input.number) for each, entries in self._candidates.items() if output in (None, each))
        entry = next(filter(None, described), None) or self._described(input, output, lambda _: "")
        if input.number in self._digests:
            facts |= self._digests[input.number]()._asdict()
        selections = (each.selections.get(input.number) for each in self._candidates if output in (None, each))
        if (selection := next(filter(None, selections), None)) and selection.repeats and selection.last_line:
            facts |= {name: getattr(selection.repeats, name) for name in ("digest", "size", "unfinished")} | {
                "version": ""
            }
        return attrs.evolve(entry, **facts)

    def loaded(
        self, input: Input, output: Output, counts: Mapping[str, int], plan: TypePlan, **facts: Any
    ) -> Entry | None:
        """The entry for an input that has been staged, if it needs one."""
        selection, cursor = output.selections.get(input.number, Selection()), self._cursors.get(input.number)
        if cursor and not counts["read"]:
            return None
        self._refuse_named_before(input, output)
        known, columns = output.ledger.columns, [each.field for each in plan.conversions[input.number].values()]
        new = {field.name: field.type for field in columns if field.name not in known and not field.untyped}
        new |= {field.name: "" for field in columns if field.name not in known and field.untyped}
        known |= new
        if selection.held:
            self._notices[:] = [each for each in self._notices if not each.startswith(f"{input.name}: skipped")]
            self._notices.append(f"{input.name}: read again, for its rows in the slices that were replaced.")
        rows = counts["inserted"] if selection.held else counts["written"]
        if selection.held and not (rows or counts["rejected"]):
            return self.entry(input, output, kind=SEEN, number=selection.held.number, slices=facts["slices"])
        return self.entry(
            input,
            output,
            number=output.numbers[input.number],
            origin=output.ledger.origin(selection.held.number) if selection.held else selection.origin,
            rows=rows,
            **{what: counts[what] for what in ("rejected", "inserted", "updated", "deleted")},
            tracked=output.tracks,
            snapshot=bool(output.options and output.options.delete_missing),
            merged=output.merges,
            unfinished=self._unfinished(input, counts),
            sheet=input.sheet,
            columns=new or None,
            conventions=(unlike(output.stored, conventions_of(input, plan)) or None) if grows(input) else None,
            cursor=cursor and cursor.position(),
            **facts,
        )

    def _refuse_named_before(self, input: Input, output: Output) -> None:
        """Which sheet or root an input stands for may be known only once it has been read."""
        options = output.options
        if not (input.sheet and output.ledger.entries and options) or options.again or options.reused_names:
            return
        entry = self.entry(input, output, sheet=input.sheet)
        if output.merges or options.replace_by or not entry.is_whole or output.ledger.at(entry):
            return
        if any(output.ledger.entries[e.number].rows for e in output.ledger.at(attrs.evolve(entry, part=input.sheet))):
            raise WriteError(
                f"{input.name}: {quote(input.sheet)} is already in {output.destination.name}, so appending it could "
                "double rows. Give that name as the `sheet` or `root`, or use `again=True` to add its rows anyway."
            )

    @staticmethod
    def _unfinished(input: Input, counts: Mapping[str, int]) -> str:
        from rowmill.stores.digests import before_unfinished

        line, file = counts["open line"] or counts["last rejected line"], input.file
        return before_unfinished(file, line, bool(counts["open line"])) if line and file and grows(input) else ""

    def sightings(self, output: Output, spared: Container[int] = ()) -> Iterator[Entry]:
        """Where the ledger's entries are found now, this load's too. That of a `spared` file is news in any case."""
        entries = self._candidates.get(output, {})
        loading: dict[Entry | None, int] = {entries[n]: entry for n, entry in output.numbers.items() if n in entries}
        for number, selection in output.selections.items():
            if number in output.takes or not selection.is_skipped:
                continue
            now, held = entries[number], selection.held
            is_known = (
                held and (held.path, held.version) == (now.path, now.version) and now.relative in ("", held.relative)
            )
            entry = held.number if held else loading.get(selection.copy_of)
            if entry and not (is_known and output.ledger.origin(entry) not in spared):
                content, slices = self._digests[number]()._asdict(), held.slices if held else ""
                yield attrs.evolve(now, kind=SEEN, number=entry, slices=slices, recipe="", **content)

    def has_copies(self, input: Input, output: Output) -> bool:
        """Whether what becomes of other inputs rests on this one being sound."""
        entry = self._candidates.get(output, {}).get(input.number)
        return entry is not None and any(each.copy_of == entry for each in output.selections.values())

    def earlier_records(self, output: Output) -> Iterator[Entry]:
        """The entries that this load replaces, and those whose files were renamed, even if they now prove bad."""
        replaced = {entry.number: entry for selection in output.selections.values() for entry in selection.replaces}
        yield from (entry.about(REPLACED, self.load, self.loaded_at) for entry in replaced.values())
        for number, before in output.renamed.items():
            content: dict[str, Any] = {"digest": before.digest, "size": before.size, "version": "", "recipe": ""}
            yield attrs.evolve(self._candidates[output][number], kind=SEEN, number=before.number, **content)


def _parts(input: int, chosen: Mapping[Output, list[Selection]]) -> dict[_Part, dict[Output, Selection]]:
    """The runs of lines that some output takes of an input. An output that skips it shares one of those."""
    parts: dict[_Part, dict[Output, Selection]] = {}
    pairs = [(output, selection) for output, selections in chosen.items() for selection in selections]
    for output, selection in sorted(pairs, key=lambda pair: pair[1].is_skipped):
        turn = selection.repeats.number if selection.repeats else _RENAMED if selection.renamed else _NEW
        part = turn, input, selection.after_line, selection.last_line or 0
        if selection.is_skipped:
            if any(output in takers and not takers[output].last_line for takers in parts.values()):
                continue
            part = next((each for each, takers in parts.items() if output not in takers), part)
        parts.setdefault(part, {})[output] = selection
    return parts or {(_NEW, input, 0, 0): {}}


def _renumbered(by_input: Mapping[int, T], old: Sequence[int]) -> dict[int, T]:
    return {number: by_input[each] for number, each in enumerate(old) if each in by_input}


def _source_of(input: Input) -> tuple[str, str]:
    """The place of a source that is read by a cursor, which is one for all of its files."""
    path = getattr(input.reader, "path", None)
    if input.file:
        path = input.file.identity.removesuffix(input.file.below)
    elif not isinstance(path, str) or not path:
        path = input.name
    path = os.path.realpath(path) if os.path.lexists(path) else masked(path)
    query = getattr(input.reader, "query", None)
    return path, f"query {digest_of_text(' '.join(query.split()))[:8]}" if query else input.part
