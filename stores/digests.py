"""Hash files for the ledger: whole, and as far as they went when they were loaded before."""

import hashlib
import re
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from rowmill.readers.files.file import BLOCK_BYTES, TAPS, File, reading
from rowmill.schema.errors import ReadError

_LINE_END = re.compile(rb"\r\n|\r|\n")
_MOST_OPEN_LINES = 1000


class Checksum(NamedTuple):
    digest: str = ""
    size: int = 0


def digest_of(file: File, stop: threading.Event | None = None, decompress: bool = True) -> Checksum:
    """SHA-256 of what a file and its companions hold, which is the same however they are compressed."""
    digest, size = hashlib.sha256(), 0
    try:
        for part in (file, *file.companions):
            for block in part.blocks(decompress):
                if stop and stop.is_set():
                    raise CancelledError
                digest.update(block)
                size += len(block)
    except ReadError:
        if not (decompress and file.codec):
            raise
        return digest_of(file, stop, decompress=False)  # Damage is for the reader to report.
    return Checksum(digest.hexdigest(), size)


@contextmanager
def hashing_reads(files: Collection[File]) -> Iterator[dict[File, Checksum]]:
    """Gives the checksums of files that this thread reads meanwhile, without fetching or unpacking any again."""
    found: dict[File, Checksum] = {}

    def hashed(file: File, blocks: Iterator[bytes]) -> Iterator[bytes]:
        digest, size = hashlib.sha256(), 0
        for block in blocks:
            digest.update(block)
            size += len(block)
            yield block
        found[file] = Checksum(digest.hexdigest(), size)

    # A plain local file is read in place, and is then hashed from the system's cache.
    costly = (file for file in files if (file.is_packed or file.is_remote) and not file.companions)
    token = TAPS.set({file: partial(hashed, file) for file in costly})
    try:
        yield found
    finally:
        TAPS.reset(token)
    for file in files:
        with suppress(ReadError):  # The reader has told of it.
            found[file] = found.get(file) or digest_of(file)


class Prefix(NamedTuple):
    """Some whole lines at the start of a file."""

    digest: str
    lines: int


def prefixes(file: File, sizes: Collection[int] | None) -> Iterator[Prefix]:
    """Those that are so many bytes long, shortest first. With None for the sizes, every one that ends in a line end.

    A last line that had no line end counts as whole only if one comes next.
    """
    digest, lines, position, last = hashlib.sha256(), 0, 0, b""
    waiting = sorted(sizes or (), reverse=True)
    for block in file.blocks():
        if not position and b"\0" in block[:4]:
            return  # UTF-16 or UTF-32, in which a byte does not tell where a line ends.
        cuts = [found.end() for found in _LINE_END.finditer(block)] if sizes is None else []
        while waiting and waiting[-1] < position + len(block):
            cuts.append(waiting.pop() - position)
        for index, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(block)], strict=True)):
            piece = block[start:end]
            digest.update(piece)
            lines += piece.count(b"\n") + piece.count(b"\r") - piece.count(b"\r\n") - (last + piece[:1] == b"\r\n")
            last = piece[-1:] or last
            is_ended = last in (b"\n", b"\r")
            if index < len(cuts) and (is_ended or block[end : end + 1] in (b"\n", b"\r")):
                yield Prefix(digest.hexdigest(), lines + (not is_ended))
        position += len(block)
        if sizes is not None and not waiting:
            return


def before_unfinished(file: File, line: int, has_open_quote: bool) -> str:
    """`size digest` of all that comes before a line, if the file's last record starts there and may not be whole.

    A record is whole if it has its line end, unless that lies inside a quoted cell.
    """
    if file.is_packed:
        return ""
    with reading(file.name), file.open_stored() as stream:
        stream.seek(start := max(file.size - BLOCK_BYTES, 0))
        end = stream.read(file.size - start)
    sizes = [start + found.end() for found in _LINE_END.finditer(end) if found.end() < len(end)]
    sizes = sizes[-_MOST_OPEN_LINES:] if has_open_quote else [] if end.endswith((b"\n", b"\r")) else sizes[-1:]
    found = zip(sizes, prefixes(file, sizes) if sizes else (), strict=False)
    return next((f"{size} {prefix.digest}" for size, prefix in found if prefix.lines == line - 1), "")
