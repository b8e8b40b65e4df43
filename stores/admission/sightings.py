"""Find where the ledger has met what a file holds: at its own place, in a copy, or under another name."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeVar

from rowmill.readers.files.copy_marks import without_copy_marks
from rowmill.readers.files.trees import file_at
from rowmill.schema.errors import RowmillError
from rowmill.stores.admission.candidate import Candidate
from rowmill.stores.admission.likeness import (
    has_left,
    is_old_log,
    lies_beside,
    likeness,
    log_name,
    logs_rotated_to,
    modified_at,
    rotated_beside,
    share_folder,
    unpacked,
    without_doubtful_query,
)
from rowmill.stores.ledger import LOADED, Entry, Ledger, places_of

Key = TypeVar("Key", bound=Hashable)


class Match(NamedTuple):
    """Content that the ledger has seen, which a file equals or starts with."""

    sighting: Entry
    lines: int | None = None
    """How many of the file's lines have been loaded. None for all."""


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


class Sightings:
    def __init__(self, ledger: Ledger, candidates: Sequence[Candidate], reused_names: bool) -> None:
        self._ledger, self._candidates, self._reused_names = ledger, candidates, reused_names
        self._here = {each: ledger.at(each.entry) or self._respelled(each.entry) for each in candidates}

    def here(self, candidate: Candidate) -> list[Entry]:
        """Those at its own place, oldest first."""
        return self._here[candidate]

    def unchanged(self, candidate: Candidate) -> list[Entry]:
        """Those of the last load at its place that have its content. For a reused name, those of any load."""
        here = self._here[candidate]
        return [each for each in here if self._reused_names or each.load == here[-1].load if candidate.equals(each)]

    def earlier(self, candidate: Candidate) -> Entry | None:
        """What its place held before, unless that gave no rows, or lives on under another name."""
        last = self._last(candidate)
        return None if last is None or self._was_renamed(last) else last

    def match(self, candidate: Candidate) -> Match | None:
        """What a file that is not `unchanged` is a copy of, or has grown from."""
        return self.renamed.get(candidate) or self._match_by_name(candidate, self.earlier(candidate))

    def is_input(self, sighting: Entry) -> bool:
        return any(place in self._inputs for place in places_of(sighting))

    def last_loaded_here(self, candidate: Candidate) -> int:
        """The number of the last entry whose rows were read from this place, or 0."""
        own = places_of(candidate.entry)
        entries = (self._ledger.entries[each.number] for each in self._here[candidate])
        return max((entry.number for entry in entries if own & places_of(entry)), default=0)

    def unread_log(self, candidate: Candidate, earlier: Entry) -> Candidate | None:
        """A file beside this one, and not among the inputs, to which what it held has been rotated."""
        for path in (
            rotated_beside(candidate.file.location) if not (candidate.file.member or candidate.file.is_remote) else ()
        ):
            with suppress(RowmillError):
                if (file := file_at(path, candidate.file.access)) and (path, earlier.part) not in self._inputs:
                    log = Candidate.of(file, candidate.grows)
                    if log.holds_any([earlier]):
                        return log
        return None

    def is_stale_copy(self, candidate: Candidate) -> bool:
        """Whether it is a copy of what another input held before it changed."""
        original = without_copy_marks(candidate.entry.path), candidate.entry.part
        if original[0] == candidate.entry.path or original not in self._inputs:
            return False
        return any(each.kind == LOADED and original in places_of(each) for each in self.equal(candidate))

    def is_spare_copy(self, candidate: Candidate, entry: Entry) -> bool:
        """Whether its place only ever held a copy of an entry's file, which is still among the inputs."""
        is_marked = without_copy_marks(candidate.entry.path) != candidate.entry.path
        return is_marked and not self.last_loaded_here(candidate) and self.is_input(entry)

    def gave_rows(self, sighting: Entry) -> bool:
        entries = [self._ledger.entries[sighting.number], *self._ledger.family(sighting.number)]
        return any(entry.rows or entry.rejected for entry in entries)

    def equal(self, candidate: Candidate) -> list[Entry]:
        """Those at other places that have its content, whatever they are called."""
        # The hash is not waited for unless a size matches. Version 1 kept none.
        found = self._by_digest.get(candidate.digest(), ()) if self._sizes & {candidate.size, 0} else ()
        return self._elsewhere(candidate, (each for each in found if each.part == candidate.entry.part))

    def _last(self, candidate: Candidate) -> Entry | None:
        return next((each for each in self._here[candidate][-1:] if self.gave_rows(each)), None)

    def _elsewhere(self, candidate: Candidate, sightings: Iterable[Entry]) -> list[Entry]:
        own = places_of(candidate.entry)
        return [each for each in sightings if own.isdisjoint(places_of(each)) and self.gave_rows(each)]

    def _respelled(self, entry: Entry) -> list[Entry]:
        """The sightings of the same place under another path: a URL of version 2, or before it was compressed."""
        bare = without_doubtful_query(entry.path)
        urls = [each for each in self._alike(entry) if without_doubtful_query(each.path) == bare]
        if bare != entry.path:
            return urls if all(each.path == bare for each in urls) else []
        packed = (each for each in self._alike(entry) if unpacked(each.path) == unpacked(entry.path))
        return [each for each in packed if not self.is_input(each) and not os.path.lexists(each.path)]

    def _match_by_name(self, candidate: Candidate, earlier: Entry | None) -> Match | None:
        # A file that goes back to what it held before has changed, even if a copy had that content too.
        since = self.last_loaded_here(candidate) if earlier else 0
        alike = [each for each in self._elsewhere(candidate, self._alike(candidate.entry)) if each.number > since]
        equal = [each for each in alike if candidate.equals(each)]
        # Daily snapshots are equal files in folders side by side. A file that has moved keeps its time.
        in_series = any(map(self.is_input, equal))
        for each in reversed(equal):
            keeps_time = modified_at(each) == modified_at(candidate.entry) != ""
            # A snapshot that goes back to an earlier day's content is news.
            is_lone = not in_series and all(self._ledger.origin(e.number) <= each.number for e in alike)
            if share_folder(each, candidate.entry) or (not self.is_input(each) and (keeps_time or is_lone)):
                return Match(each)
        if self._reused_names:
            return None
        copies = [each for each in alike if not self.is_input(each) or share_folder(each, candidate.entry)]
        return self._start(candidate, [earlier, *copies] if earlier else copies)

    def _start(self, candidate: Candidate, sightings: Sequence[Entry]) -> Match | None:
        """The most that a file starts with, of these and of what their files have grown to."""
        latest = filter(None, (self._ledger.latest(each.number) for each in sightings))
        starts = [start for each in (*sightings, *latest) for start in self._starts(each)]
        lines = candidate.starts([size for size, _, _ in starts])
        found: dict[tuple[int, str], Match] = {}
        for _, digest, sighting in starts:
            if digest in lines:
                found.setdefault((sighting.number, sighting.digest), Match(sighting, lines[digest]))
        ranked = (
            (self._ledger.is_latest(each.sighting), each.lines, each.sighting.number, each) for each in found.values()
        )
        return max(ranked, key=lambda rank: rank[:3], default=(None,))[-1]

    def _starts(self, sighting: Entry) -> list[tuple[int, str, Entry]]:
        """The sizes and digests from which a file may go on, the best first."""
        entry, starts = self._ledger.entries[sighting.number], [(sighting.size, sighting.digest, sighting)]
        # A later entry is a replay, which may have landed the unfinished record.
        is_last = entry.digest == sighting.digest and [entry] == self._ledger.family(entry.number)[-1:]
        if is_last and entry.before_unfinished:
            starts.insert(0, (*entry.before_unfinished, sighting))
        return starts

    @cached_property
    def renamed(self) -> dict[Candidate, Match]:
        """The files that hold what has left another place, as a rotated log does."""
        found = ((each, self._before_renaming(each)) for each in self._changed if self._ledger.sightings)
        return {candidate: match for candidate, match in found if match}

    def _before_renaming(self, candidate: Candidate) -> Match | None:
        entry = candidate.entry
        logs = (each for name in logs_rotated_to(entry) for each in self._by_log_name.get(name, ()))
        rotated = [each for each in logs if self._may_become(each, candidate)]
        # Where names are reused, every file is overwritten every day, so that alone shows nothing.
        is_new_name = not self._here[candidate] and not self._reused_names
        overwritten = [e for e in self._overwritten if self._may_become(e, candidate)] if is_new_name else []
        for each in reversed(self.equal(candidate)):
            # Another day's export may be equal by chance, but it has another time, and no log's number.
            keeps_time = modified_at(each) == modified_at(entry) != "" and not candidate.file.member
            is_same_file = (keeps_time and self._may_become(each, candidate)) or (each in rotated and is_old_log(entry))
            was_overwritten = each in overwritten or (each in self._overwritten and each in rotated)
            if was_overwritten or (is_same_file and self._is_nowhere(each, candidate)):
                return Match(each)
        gone = [each for each in rotated if each in self._overwritten or self._is_nowhere(each, candidate)]
        match = self._start(candidate, [*gone, *overwritten])
        # A file that has grown at its own place did not come from another.
        own = self._start(candidate, [last]) if match and (last := self._last(candidate)) else None
        return None if own and match and (own.lines or 0) >= (match.lines or 0) else match

    def _may_become(self, sighting: Entry, candidate: Candidate) -> bool:
        is_same_data = likeness(sighting)[1:] == likeness(candidate.entry)[1:] and self.gave_rows(sighting)
        is_passed = any(each.number > sighting.number for each in self._here[candidate][-1:])
        return is_same_data and not is_passed and not lies_beside(sighting, candidate.entry)

    def _is_nowhere(self, sighting: Entry, candidate: Candidate) -> bool:
        """Whether it has left every place at which it was seen, other than the candidate's."""
        places = self._elsewhere(candidate, self._by_file[self._ledger.origin(sighting.number)])
        return all(each in self._overwritten or self._is_away(each) for each in places)

    def _is_away(self, sighting: Entry) -> bool:
        if not self.is_input(sighting):
            return "://" in sighting.path or has_left(sighting)
        origin = self._ledger.origin
        return origin(self._ledger.at(sighting)[-1].number) != origin(sighting.number)

    @cached_property
    def _changed(self) -> list[Candidate]:
        return [each for each in self._candidates if not self.unchanged(each)]

    @cached_property
    def _overwritten(self) -> dict[Entry, None]:
        """The last sighting of each input that no longer starts with what it held."""
        lasts = ((each, last) for each in self._changed if (last := self._last(each)))
        return {last: None for each, last in lasts if not self._start(each, [last])}

    def _was_renamed(self, sighting: Entry) -> bool:
        """Whether its content lives on under another name. What has its name now is then new data."""
        origin = self._ledger.origin(sighting.number)
        seen = self._by_file[origin]
        so_far, later = seen[: (count := seen.index(sighting) + 1)], seen[count:]
        names = set(map(likeness, so_far))
        if any(likeness(each) not in names for each in later):
            return True
        if any(not any(lies_beside(home, each) for each in so_far) for home in self._homes.get(origin, ())):
            return True
        # A rotation moves every old log on, and deletes the oldest.
        return is_old_log(sighting) and log_name(sighting) in self._rotating

    @cached_property
    def _rotating(self) -> set[str]:
        return {log_name(match.sighting) for match in self.renamed.values()}

    @cached_property
    def _homes(self) -> dict[int, list[Entry]]:
        """By the first entry of a file, the inputs that hold it now."""
        homes = defaultdict(list)
        for each in self._candidates:
            for sighting in [self.renamed[each].sighting] if each in self.renamed else self.unchanged(each):
                homes[self._ledger.origin(sighting.number)].append(each.entry)
        return homes

    def _alike(self, entry: Entry) -> list[Entry]:
        return self._by_likeness.get(likeness(entry), [])

    @cached_property
    def _inputs(self) -> set[tuple[str, str]]:
        return {place for each in self._candidates for place in places_of(each.entry)}

    @cached_property
    def _by_likeness(self) -> dict[tuple[str, ...], list[Entry]]:
        return _grouped(self._ledger.sightings, likeness)

    @cached_property
    def _by_log_name(self) -> dict[str, list[Entry]]:
        return _grouped(self._ledger.sightings, log_name)

    @cached_property
    def _by_digest(self) -> dict[str, list[Entry]]:
        return _grouped(self._ledger.sightings, lambda each: each.digest)

    @cached_property
    def _sizes(self) -> set[int]:
        return {each.size for each in self._ledger.sightings if each.digest}

    @cached_property
    def _by_file(self) -> dict[int, list[Entry]]:
        files = (each for each in self._ledger.sightings if not each.is_replay)
        return _grouped(files, lambda each: self._ledger.origin(each.number))
