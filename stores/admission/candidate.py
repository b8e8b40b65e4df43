"""An input as the ledger sees it: its place at once, and its content only on demand."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property, partial

import attrs

from rowmill.readers.files.file import File, codec_of
from rowmill.stores.digests import Checksum, digest_of, prefixes
from rowmill.stores.ledger import Entry


@attrs.frozen(slots=False, eq=False)
class Candidate:
    """A file that asks to be loaded."""

    name: str
    entry: Entry
    """All that is known without reading it."""
    file: File
    checksum: Callable[[], Checksum]
    """Waits for the hash, so it is called only where the answer depends on it."""
    grows: bool
    """Whether its format is one record after another, to which more can be added."""
    _starts: dict[frozenset[int], dict[str, int]] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, file: File, grows: bool) -> "Candidate":
        """A file that is only compared."""
        entry = Entry(load="", loaded_at="", path=file.identity, size=0 if file.is_packed else file.size)
        return cls(file.name, entry, file, cache(partial(digest_of, file)), grows)

    def digest(self) -> str:
        return self.checksum().digest

    @property
    def size(self) -> int:
        return self.entry.size or self.checksum().size

    def equals(self, earlier: Entry) -> bool:
        """Whether it has that entry's content."""
        if self.file.codec and codec_of(earlier.path):
            return earlier.digest == self.digest() or earlier.digest == self._stored_digest
        return earlier.size in (0, self.size) and earlier.digest == self.digest()

    def holds_any(self, earlier: Sequence[Entry]) -> bool:
        """Whether it has the content of one of these entries, whole or at its start."""
        digests = {each.digest for each in earlier}
        return any(map(self.equals, earlier)) or not digests.isdisjoint(self.starts([each.size for each in earlier]))

    def starts(self, sizes: Collection[int]) -> dict[str, int]:
        """For each of these sizes at which a line ends and more follows: the digest so far, with the count of lines."""
        shorter = frozenset(size for size in sizes if self.grows and size < self.size)
        if shorter not in self._starts:
            # Version 1 kept no size, so every line end is tried.
            self._starts[shorter] = dict(prefixes(self.file, None if 0 in shorter else shorter)) if shorter else {}
        return self._starts[shorter]

    @cached_property
    def _stored_digest(self) -> str:
        """Version 1 hashed a compressed file as it lay."""
        return digest_of(self.file, decompress=False).digest
