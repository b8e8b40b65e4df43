"""What a table's ledger knows of the rows that its loads set aside: which still wait, and which are done with."""

import enum
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from rowmill.pipeline.rejects.rows import Values
from rowmill.stores.ledger import REPLACED, REPLAY_PART, Entry, Ledger

RejectKey = tuple[str | None, str, str]
"""Its load, content and mark."""


class Fate(enum.Enum):
    WAITING = enum.auto()
    LANDED = enum.auto()
    OUTDATED = enum.auto()
    """Its row would have left the table by now."""
    UNKNOWN = enum.auto()
    """It is from a load that this table does not have."""


def hashed(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def content_of(entry: Entry, number: int | None = None) -> str:
    """Ties rejects to the ledger's entry for their input. Inputs that are no files are told apart by number."""
    suffix = "" if entry.digest or number is None else f"-{number}"
    return hashed(entry.digest or entry.load, entry.path, entry.part) + suffix


def mark_of(line: int, nth: int = 0) -> str:
    """Tells a reject from the others of its input. A JSON array may have many on one line."""
    return f"{line}.{nth}" if nth else str(line)


def mark_in(reject: Mapping[str, Any]) -> str:
    return mark_of(reject["line"], reject.get("nth", 0))


def key_of(reject: Mapping[str, Any]) -> RejectKey:
    return reject["replay"].get("load"), reject["replay"]["content"], mark_in(reject)


def line_of(mark: str) -> int:
    return int(mark.partition(".")[0])


def values_in(entry: Entry) -> dict[str, Values]:
    """By mark."""
    return json.loads(entry.reject_values or "{}")  # type: ignore[no-any-return]


class Fates:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._entries: dict[tuple[str | None, str], Entry] = {}
        """By load and content. Lines of version 1 name no load."""
        self._landed: dict[tuple[int, str, str], Entry] = {}
        """The replay of each reject, by its entry, content and mark."""
        self._sources: dict[int, int] = {}
        for entry in sorted([*ledger.entries.values(), *ledger.undone], key=lambda each: each.number):
            if entry.is_replay and entry.number in ledger.entries:
                self._add_replay(entry)
            # Version 1 did not count rejects.
            elif entry.rejected or not entry.recipe_digest:
                content = entry.content or content_of(entry)
                self._entries[entry.load, content] = self._entries[None, content] = entry
        self._marks: defaultdict[int, set[str]] = defaultdict(set)
        self._last_lines: dict[int, int] = {}
        for record in ledger.outdated:
            self._marks[record.number].update(record.marks.split())
            if not record.marks:
                self._last_lines[record.number] = min(record.after_line, self._last_lines.get(record.number, 2**63))
        last = next((each for each in reversed(ledger.entries.values()) if each.snapshot), None)
        self._snapshot = last and (last.load, last.number)

    def _add_replay(self, entry: Entry) -> None:
        content, _, marks = entry.part.removeprefix(REPLAY_PART).partition(": ")
        source = self._find(None, content)
        self._sources[entry.number] = number = entry.replays or (source.number if source else 0)
        self._landed |= {(number, content, mark): entry for mark in marks.split()}

    def _find(self, load: str | None, content: str) -> Entry | None:
        return self._entries.get((load, content)) or self._entries.get((load, content.partition("-")[0]))

    def entry_of(self, reject: Mapping[str, Any]) -> Entry | None:
        return self._find(reject["replay"].get("load"), reject["replay"]["content"])

    def of(self, reject: Mapping[str, Any]) -> Fate:
        if (entry := self.entry_of(reject)) is None:
            return Fate.UNKNOWN
        return self._fate(entry, reject["replay"]["content"], mark_in(reject))

    def _fate(self, entry: Entry, content: str, mark: str) -> Fate:
        if self.is_gone(entry) or line_of(mark) > self._last_lines.get(entry.number, 2**63):
            return Fate.OUTDATED
        if (entry.number, content, mark) in self._landed:
            return Fate.LANDED
        return Fate.OUTDATED if mark in self._marks.get(entry.number, ()) else Fate.WAITING

    def is_gone(self, entry: Entry) -> bool:
        """Whether all its rows have been taken out or loaded afresh. A snapshot takes the place of all before it."""
        if entry.number not in self.ledger.entries or entry.kind == REPLACED or self._last_lines.get(entry.number) == 0:
            return True
        return bool(self._snapshot and entry.load != self._snapshot[0] and entry.number < self._snapshot[1])

    def with_rejects(self) -> list[Entry]:
        """The entries that may have rejects waiting."""
        return [each for each in self.ledger.standing() if each.rejected and not (each.is_replay or self.is_gone(each))]

    def waiting(self, entry: Entry) -> dict[str, Values]:
        """By mark, as far as the ledger lists them."""
        rows = values_in(entry).items()
        return {mark: values for mark, values in rows if self._fate(entry, entry.content, mark) is Fate.WAITING}

    def landed(self, entry: Entry) -> Iterator[tuple[str, Values]]:
        """Each mark, with the values that its row had once it was mended."""
        for replay in self.ledger.family(entry.number):
            rows = values_in(replay).items() if replay.replays == entry.number else ()
            yield from (row for row in rows if self._fate(entry, entry.content, row[0]) is Fate.LANDED)

    def age(self, entry: Entry) -> int:
        """When its rows first came. Those of a replay came with the entry that rejected them."""
        return self._sources.get(entry.number, entry.number)
