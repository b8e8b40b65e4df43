"""Hash a run's files for the ledgers."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.loading.outputs import Output
from rowmill.readers.files.file import File
from rowmill.readers.partitions import Input
from rowmill.schema.errors import RowmillError
from rowmill.stores.digests import Checksum, digest_of
from rowmill.stores.ledger import Entry


class Hashes:
    """A file that a ledger has seen as it is now is not read. Another is hashed beside the load, or in it."""

    def __init__(
        self, inputs: Sequence[Input], described: Mapping[Output, Mapping[int, Entry]], engine: Engine, stack: ExitStack
    ) -> None:
        self._engine, self._known = engine, dict[int, Callable[[], Checksum]]()
        self.unbegun = {each.number: each.file for each in inputs if each.file}
        """A worker hashes any of these that it reads whole. What is left is hashed when it is asked for."""
        for output, entries in described.items():
            for entry, number in ((entries[each.number], each.number) for each in inputs):
                for seen in output.ledger.at(entry)[-1:]:
                    if entry.version and seen.version == entry.version:
                        self.note(number, Checksum(seen.digest, seen.size))
        is_awaited = any(output.ledger.next_number > 1 for output in described)
        self._start, self._stop = engine.beside(stack, is_awaited), threading.Event() if engine.shares_memory else None
        if self._stop:
            stack.callback(self._stop.set)
        # On a cluster, the pass knows which files go whole to a worker, and when the workers have time for the rest.
        if is_awaited or engine.shares_memory:
            self.begin(list(self.unbegun))

    def note(self, number: int, checksum: Checksum) -> None:
        self._known[number] = lambda: checksum
        self.unbegun.pop(number, None)

    def of(self, number: int) -> Checksum:
        """Waits for it. An input that is no file has an empty one."""
        if number in self.unbegun:
            self.begin(list(self.unbegun))
        return self._known.get(number, Checksum)()

    def begin(self, numbers: Iterable[int]) -> None:
        files = {each: self.unbegun.pop(each) for each in numbers if each in self.unbegun}
        for batch in _batches(files, self._engine.bundle_bytes(sum(file.size for file in files.values()))):
            results = self._start(partial(_digests, batch, self._stop))
            self._known |= {number: partial(_checksum, results, number) for number in batch}


def _batches(files: Mapping[int, File], size: int) -> Iterator[dict[int, File]]:
    batch, held = {}, 0
    for number, file in files.items():
        batch[number], held = file, held + file.size
        if held >= size:
            yield batch
            batch, held = {}, 0
    if batch:
        yield batch


def _digests(files: Mapping[int, File], stop: threading.Event | None) -> dict[int, Checksum | RowmillError]:
    """One file's error is no other's."""
    found: dict[int, Checksum | RowmillError] = {}
    for number, file in files.items():
        try:
            found[number] = digest_of(file, stop)
        except RowmillError as error:
            found[number] = error
    return found


def _checksum(results: Callable[[], Mapping[int, Checksum | RowmillError]], number: int) -> Checksum:
    if isinstance(found := results()[number], RowmillError):
        raise found
    return found
