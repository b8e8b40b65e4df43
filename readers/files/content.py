"""A file's unpacked bytes, for reading in ranges: the base of every partition of a file."""

import codecs
import threading
from bisect import bisect_right, insort
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.files.file import BLOCK_BYTES, File, reading
from rowmill.readers.files.spool import Spool
from rowmill.schema import arrays
from rowmill.schema.advice import option
from rowmill.schema.arrays import SPARE, Bytes, Mask, Numbers, from_text_buffers, padded
from rowmill.schema.errors import OptionError, ReadError
from rowmill.schema.overriding import override

MAX_RECORD_BYTES = 64 * 2**20
LF, CR = 10, 13


def record_too_long(name: str, line: int | None = None) -> ReadError:
    return ReadError.at(
        name, line, "a record is longer than the limit of 64 MB. Check the file's format, quotes and line ends."
    )


def has_byte(data: Bytes, byte: int) -> bool:
    """Seen as one long string, the data is searched several times as fast as it could be compared."""
    return bool(len(data) and np.strings.find(data.view(f"S{len(data)}"), bytes([byte]))[0] >= 0)


def line_ends(data: Bytes) -> Mask:
    """True at the last byte of each LF, CRLF or CR."""
    ends: Mask = data == LF
    if has_byte(data, CR):
        returns = data == CR
        np.greater(returns[:-1], ends[1:], out=returns[:-1])
        ends |= returns
    return ends


def line_starts(data: Bytes) -> Numbers:
    """Where each line begins, and where the last one ends."""
    starts = np.append(0, np.flatnonzero(line_ends(data)) + 1)
    return starts if starts[-1] == len(data) else np.append(starts, len(data))


class Content:
    """Random access to a file. What is packed, or must be decoded, is first spooled as plain UTF-8."""

    def __init__(self, file: File, encoding: str | None = None, in_lines: bool = False) -> None:
        """With `in_lines`, unpacking stops at a line that is past the limit."""
        self.file, self.name = file, file.name
        self._spool: Spool | None
        if file.is_packed or file.tap or _needs_decoding(encoding or file.encoding):
            blocks = text_blocks(file, encoding)
            self._spool = Spool.of(_limit_lines(blocks, file.name) if in_lines else blocks, file.name)
        else:
            self._spool = file.spool()
        self.size: int = self._spool.size if self._spool else file.size
        self._lines, self._lock = [(0, 1)], threading.Lock()
        self._counted: dict[int, tuple[int, int]] = {}

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (attrs.evolve(self.file, once=None), self._spool, self.size)

    @property
    def is_spooled(self) -> bool:
        return self._spool is not None

    def open(self) -> pa.NativeFile:
        """For a library that seeks by itself. Close it after use."""
        return self._spool.open() if self._spool else self.file.open_stored()

    def read(self, start: int, end: int) -> pa.Buffer:
        return pa.py_buffer(self.read_padded(start, end)[:-SPARE])

    def read_padded(self, start: int, end: int) -> Bytes:
        """A range, as `padded` would leave it."""
        size = max(min(end, self.size) - start, 0)
        data = arrays.empty(size + SPARE, np.uint8)
        data[size:] = 0
        if self._spool:
            self._spool.read_into(start, data[:size].data)
        elif size:
            # Python opens a local file in far less time than Arrow does, which tells for many small ones.
            with reading(self.name), self.open() if self.file.address else open(self.file.location, "rb") as stream:  # noqa: PTH123
                stream.seek(start)
                arrived = stream.readinto(data[:size].data)
            if arrived < size:
                self.file.verify_unchanged()
                raise ReadError(f"{self.name}: the file is shorter than its stated size. Copy it, or pipe it in.")
        return data

    def note_lines(self, start: int, end: int, count: int) -> None:
        """Remember how many lines end in a range, which `line_at` then need not read."""
        self._counted[end] = start, count

    def line_at(self, offset: int) -> int:
        """The line, from 1, of the byte at an offset. Counting goes on from the nearest offset already known."""
        with self._lock:
            (known, line), end = self._lines[bisect_right(self._lines, (offset, 2**63)) - 1], offset
            while (counted := self._counted.get(end)) and known <= counted[0] < end:
                end, line = counted[0], line + counted[1]
            for start in range(known, end, BLOCK_BYTES):
                size = min(BLOCK_BYTES, end - start)
                # One byte more shows whether a last CR is half of a CRLF.
                line += int(
                    np.count_nonzero(line_ends(np.frombuffer(self.read(start, start + size + 1), np.uint8))[:size])
                )
            if known < offset:
                insort(self._lines, (offset, line))
        return line

    def spans(self, start: int, end: int, size: int, cut_after: Callable[[int], int]) -> Iterator["Span"]:
        """Ranges of about `size` bytes, at least one. `cut_after` finds a likely start of a record."""
        while True:
            cut = end if start + size * 5 // 4 >= end else min(cut_after(start + size), end)
            yield Span(self, start, cut, cut == end)
            if (start := cut) == end:
                return


class HeldContent(Content):
    """Bytes in memory, which stand for a file."""

    def __init__(self, file: File, pieces: Iterable[bytes | memoryview]) -> None:
        self._data = np.frombuffer(bytearray().join([*pieces, bytes(SPARE)]), np.uint8)
        vars(self).update(vars(_restore(file, None, len(self._data) - SPARE)))

    @override
    def read_padded(self, start: int, end: int) -> Bytes:
        if start == 0 and end >= self.size:
            return self._data
        return padded(self._data[start : min(end, self.size)])


def _restore(file: File, spool: Spool | None, size: int) -> Content:
    content = Content.__new__(Content)
    content.file, content.name, content._spool, content.size = file, file.name, spool, size
    content._lines, content._lock, content._counted = [(0, 1)], threading.Lock(), {}
    return content


@attrs.frozen(eq=False)
class Span:
    """A range of a file. Pickled, it carries its bytes if another machine could not reach them."""

    content: Content
    start: int
    end: int
    is_last: bool
    lines_before: int = 0
    bytes_before: int = 0
    """With `lines_before`, what precedes the content when that is a copy of this range alone."""

    def read(self) -> pa.Buffer:
        return self.content.read(self.start, self.end)

    def read_text(self) -> Bytes:
        """The bytes, checked to be UTF-8, and `padded`."""
        return self.require_utf8(self.content.read_padded(self.start, self.end))

    def require_utf8(self, data: Bytes) -> Bytes:
        """`data` is this span's bytes, `padded`."""
        if data.max() >= 128:
            try:
                from_text_buffers(np.array([0, len(data)]), data).validate(full=True)
            except pa.ArrowInvalid:
                decode_utf8(self, data[:-SPARE].tobytes())
        return data

    def part(self, start: int, end: int) -> "Span":
        return Span(self.content, start, end, self.is_last and end == self.end, self.lines_before, self.bytes_before)

    def first_line(self) -> int:
        return self.lines_before + self.content.line_at(self.start)

    def joined(self, following: "Span") -> "Span":
        return attrs.evolve(self, end=following.end, is_last=following.is_last)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        if not self.content.is_spooled:
            return Span, (self.content, self.start, self.end, self.is_last)
        copy = Spool.of([self.read().to_pybytes()], self.content.name)
        content = _restore(self.content.file, copy, copy.size)
        return Span, (content, 0, copy.size, self.is_last, self.first_line() - 1, self.bytes_before + self.start)


def decode_utf8(span: Span, raw: bytes, complete: bool = True) -> str:
    """The text of a span's first bytes. Unless they are `complete`, a cut-off last character is dropped."""
    try:
        return codecs.utf_8_decode(raw, "strict", complete)[0]
    except UnicodeDecodeError as error:
        line = span.lines_before + span.content.line_at(span.start + error.start)
        offset = span.bytes_before + span.start + error.start
        raise ReadError.at(
            span.content.name,
            line,
            f"byte {offset:,} (0x{raw[error.start]:02x}) is not UTF-8. "
            "Name the file's encoding with `encoding=NAME`, such as cp1252, latin-1 or utf-16.",
        ) from error


def text_blocks(file: File, encoding: str | None) -> Iterator[bytes]:
    """A file's content from its start, unpacked and as UTF-8."""
    encoding = encoding or file.encoding
    return _as_utf8(file.blocks(), encoding, file.name) if encoding and _needs_decoding(encoding) else file.blocks()


def _needs_decoding(encoding: str | None) -> bool:
    return codec_name(encoding) != "utf-8"


def codec_name(encoding: str | None) -> str:
    if encoding is None:
        return "utf-8"
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError as error:
        raise OptionError(f"unknown encoding {encoding!r}. Use a name such as cp1252, latin-1 or utf-16.") from error


def _line_count(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _as_utf8(blocks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    lines = 1
    try:
        for text in codecs.iterdecode(blocks, encoding):
            lines += _line_count(text)
            yield text.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            lines += _line_count(error.object[: error.start].decode(error.encoding, "replace"))
        advice = "Name another with `encoding=NAME`."
        if "BOM" in str(error):
            advice = f"Without a byte order mark, name the order too, as in {option(encoding=f'{encoding}-le')}."
        raise ReadError.at(name, lines, f"the text is not {encoding} ({error}). {advice}") from error


def _limit_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    unbroken = 0
    for block in blocks:
        unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
        if unbroken > MAX_RECORD_BYTES:
            raise record_too_long(name)
        yield block
