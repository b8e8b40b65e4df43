"""The rejects file: JSON Lines, one row that was set aside to a line."""

import json
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rowmill.pipeline.rejects.fates import RejectKey, key_of, mark_of
from rowmill.pipeline.rejects.rows import RejectedRows, Values
from rowmill.readers.files.file import reading
from rowmill.readers.files.systems import is_remote
from rowmill.schema.errors import OptionError, ReadError, RowmillError, WriteError
from rowmill.schema.spool import Spool
from rowmill.writers.atomic import signals
from rowmill.writers.atomic.folder_lock import FolderLock
from rowmill.writers.atomic.staging import staged_file, writing
from rowmill.writers.atomic.whole_file import replacing

FORMAT_VERSION = 2
_MOST_LISTED = 100_000
"""The rejects of one input that a ledger lists."""
Reject = dict[str, Any]
_REPLAY_KEYS = {
    "content": str,
    "options": dict,
    "group": int,
    "held_to": list,
    "load": str,
    "tables": list,
    "columns": dict,
}
_OPTIONAL_KEYS = {"group": 0, "held_to": [], "load": "", "tables": [], "columns": {}}
_WAIT_SECONDS = 600


def _is_whole(reject: Any) -> bool:
    replay = {**_OPTIONAL_KEYS, **reject["replay"]}
    found = [reject["text"], reject["source"], reject["line"], reject.get("nth", 0), *map(replay.get, _REPLAY_KEYS)]
    return (
        list(map(type, found)) == [str, str, int, int, *_REPLAY_KEYS.values()]
        and 0 < reject["line"] < 2**63
        and all(isinstance(table, str) for table in replay["tables"])
    )


def read_rejects(path: str) -> Iterator[Reject]:
    with reading(path), Path(path).open(encoding="utf-8-sig", errors="surrogateescape", newline="\n") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                reject = json.loads(line)
                if reject["replay"]["version"] not in (1, FORMAT_VERSION):
                    raise ReadError(f"{path}, line {number}: not of format version {FORMAT_VERSION}. Upgrade rowmill.")
                if not _is_whole(reject):
                    raise ValueError("a key is not as it was written")
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                detail = f"it has no {error}" if isinstance(error, KeyError) else error
                raise ReadError(
                    f"{path}, line {number}: not a line of a rejects file ({detail}). "
                    'Change only the "text" of a line, or name another file for rejects.'
                ) from error
            yield reject


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def without_tables(reject: Reject, done: Iterable[str | None]) -> Reject | None:
    """A line stays for as long as one of its tables lacks the row."""
    left = sorted(set(reject["replay"]["tables"]).difference(done))
    return reject | {"replay": reject["replay"] | {"tables": left}} if left else None


class Refusal(NamedTuple):
    rule: str
    column: str | None
    reason: str


class RejectsSpool:
    """How to read a row again is known only when its whole file has been read, so rows wait in a temporary file."""

    def __init__(self) -> None:
        self.batches = Spool[tuple[int, RejectedRows]](0)
        """Each with the number of its input."""

    def _marked(self) -> Iterator[tuple[int, RejectedRows, list[int]]]:
        """With the `nth` of each reject."""
        last, nth = (-1, 0), 0
        for number, rejected in self.batches:
            nths = []
            for line in rejected.lines:
                last, nth = (number, line), nth + 1 if last == (number, line) else 0
                nths.append(nth)
            yield number, rejected, nths

    @cached_property
    def values(self) -> dict[int, dict[str, Values]]:
        """By input and mark, for the inputs whose rejects have them and are few enough."""
        found: dict[int, dict[str, Values]] = {}
        for number, rejected, nths in self._marked():
            if rejected.values and len(found.setdefault(number, {})) <= _MOST_LISTED:
                found[number].update(zip(map(mark_of, rejected.lines, nths), rejected.values, strict=True))
        return {number: rows for number, rows in found.items() if len(rows) <= _MOST_LISTED}

    def among(self, replayed: Mapping[int, Sequence[Reject]]) -> dict[RejectKey, Refusal]:
        """Of a replay's lines, by input, those that are here again, with the fault that they have now."""
        waiting: dict[tuple[int, int], list[Reject]] = {}
        for number, rejects in replayed.items() if self.batches else ():
            for reject in rejects:
                waiting.setdefault((number, reject["line"]), []).append(reject)
        failed = {}
        for number, rejected in self.batches if waiting else ():
            for line, start, rule in zip(rejected.lines, rejected.starts, rejected.rules, strict=True):
                now, candidates = json.loads(start + b"}"), waiting[number, line]
                same = (at for at, each in enumerate(candidates) if each["text"].strip() == now["text"].strip())
                if candidates:
                    failed[key_of(candidates.pop(next(same, 0)))] = Refusal(rule, now["column"], now["reason"])
        return failed

    def lines(
        self, stamps: Mapping[int, dict[str, Any]], dropped: Mapping[tuple[int, str], Collection[str]]
    ) -> Iterator[bytes]:
        """`stamps` has each input's `replay` key. By input and mark, `dropped` has the tables that want no reject."""
        for number, (lines, starts, layout, *_), nths in self._marked():
            replay = {"version": FORMAT_VERSION, **stamps[number], "options": {**layout, **stamps[number]["options"]}}
            usual = _encoded(replay)
            for line, nth, start in zip(lines, nths, starts, strict=True):
                own = usual
                if done := dropped and dropped.get((number, mark_of(line, nth))):
                    if not (tables := [table for table in replay["tables"] if table not in done]):
                        continue
                    own = _encoded(replay | {"tables": tables})
                yield start + (b', "nth": %d' % nth if nth else b"") + b', "replay": %s}\n' % own


class RejectsChange(NamedTuple):
    """What one table's load does to the file."""

    load: str
    added: Iterable[bytes]
    revised: Callable[[Reject], Reject | None]
    """An earlier line as it is once the load has landed, or None if it is then done with."""


class RejectsFile:
    """Any number of tables and processes may share one. It is changed under a lock, and replaced whole."""

    def __init__(self, path: str) -> None:
        self._path, self._target = path, Path(os.path.realpath(path))

    def refuse_obstacle(self) -> None:
        if is_remote(self._path) or self._path == "-":
            raise OptionError(f"{self._path}: rejects go to a local file, so that they can be edited.")
        with writing(self._path):
            staged_file(self._path, True).refuse_obstacle()
        # Reading one line proves that what would be replaced is no other kind of file.
        next(self._read(), None)

    @contextmanager
    def changing(
        self, changes: Sequence[RejectsChange], may_have_landed: Callable[[], bool], block: ExitStack | None
    ) -> Iterator[None]:
        """Goes around a commit. Lines are added before it and removed after it, so a crash never loses one.

        `may_have_landed` is asked if the commit fails. Within a `block`, rows land only when that ends well.
        """
        stale, loads = set[str | None](), {change.load for change in changes}

        def revised(reject: Reject) -> Reject | None:
            current: Reject | None = reject
            for change in changes:
                current = current and change.revised(current)
            return current

        def noted(reject: Reject) -> Reject:
            if revised(reject) != reject:
                stale.add(reject["replay"].get("load"))
            return reject

        def retire() -> None:
            # Lines that came since, from a later load into the same table, are not this load's to remove.
            if stale:
                self._rewrite(lambda reject: revised(reject) if reject["replay"].get("load") in stale else reject)

        def withdraw() -> None:
            with suppress(RowmillError, OSError):
                self._rewrite(lambda reject: None if reject["replay"].get("load") in loads else reject)
                if not existed and not self._target.stat().st_size:
                    self._target.unlink()

        def end_of_block(failure: object, *_: object) -> None:
            with self._locked():
                withdraw() if failure else retire()

        with self._locked():
            if block is None:
                signals.hold()
            existed = self._target.exists()
            self._rewrite(noted, (line for change in changes for line in change.added))
            try:
                yield
            except (RowmillError, KeyboardInterrupt):
                if not may_have_landed():
                    withdraw()
                raise
            if block is None:
                retire()
            else:
                block.push(end_of_block)

    def tidy(self, revised: Callable[[Reject], Reject | None]) -> None:
        """After a commit that added no lines. The ledger keeps these from being replayed, so a failure is none."""
        with suppress(RowmillError, OSError):
            if any(revised(reject) != reject for reject in self._read()):
                with self._locked():
                    self._rewrite(revised)

    def _read(self) -> Iterator[Reject]:
        return read_rejects(self._path) if self._target.is_file() else iter(())

    def _rewrite(self, revised: Callable[[Reject], Reject | None], added: Iterable[bytes] = ()) -> None:
        with replacing(self._path) as stream:
            stream.writelines(_encoded(reject) + b"\n" for reject in map(revised, self._read()) if reject)
            stream.writelines(added)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = FolderLock(self._target.with_name(f".rowmill-{zlib.crc32(os.fsencode(self._target.name)):08x}-rejects"))
        with writing(self._path):
            if not lock.acquire(_WAIT_SECONDS):
                raise WriteError(f"{self._path}: another load is still writing it. Wait, or name another file.")
        try:
            yield
        finally:
            lock.release()
