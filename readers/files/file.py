"""One file, wherever it is and however it is packed."""

import os
import posixpath
import re
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import IO, Any
from urllib.parse import unquote

import attrs
import pyarrow as pa

from rowmill.readers.files import systems
from rowmill.readers.files.change_mark import change_mark
from rowmill.readers.files.packing import CODECS, codec_errors, open_member, unpacking
from rowmill.readers.files.spool import LazySpool, Spool
from rowmill.schema.errors import OptionError, ReadError, require

BLOCK_BYTES = 2**20
HEAD_BYTES = 4096
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
Headers = tuple[tuple[str, str], ...]
Tap = Callable[[Iterator[bytes]], Iterator[bytes]]
TAPS: ContextVar[Mapping["File", Tap] | None] = ContextVar("taps", default=None)
"""What else wants to see the content of some files. Those are then read once, from start to end."""


@lru_cache(maxsize=2**16)
def _name_parts(name: str) -> tuple[str, str, str | None]:
    """The stem, the extension that tells the format, and the codec."""
    stem, suffix = posixpath.splitext(name.replace(os.sep, "/").rstrip("/").rpartition("/")[2])
    if suffix.lower() == ".tgz":
        return stem, ".tar", "gzip"
    if codec := CODECS.get(suffix.lower()):
        stem, suffix = posixpath.splitext(stem)
    return stem, suffix.lower(), codec


def format_suffix(name: str) -> str:
    """The extension that tells the format: `.csv` for `A.CSV.gz`."""
    return _name_parts(name)[1]


def codec_of(name: str) -> str | None:
    return _name_parts(name)[2]


def folder_values(path: str) -> dict[str, str | None]:
    """What folders called `key=value` say about every row of the file at this path."""
    pairs = [folder.partition("=") for folder in path.split("/")[:-1]]
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, sign, value in pairs if key and sign}


def require_for(name: str, module: str, extra: str) -> Any:
    """Import what a file's format needs. In a folder of many formats, the message must say which file that is."""
    try:
        return require(module, extra)
    except OptionError as error:
        raise OptionError(f"{name}: {error}") from error


def detail_of(error: BaseException) -> str:
    """What a library said, as one short line without colours, to go inside a sentence of ours."""
    said = re.sub(r"\x1b\[\d+m", "", str(getattr(error, "strerror", None) or error))
    return " ".join(said.split())[:300].rstrip(".") or type(error).__name__


@contextmanager
def reading(name: str, what: str = "", *also: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read a file into a ReadError that names it."""
    try:
        yield
    except (OSError, EOFError, pa.ArrowException, *also) as error:
        detail = detail_of(error)
        if remote_advice := systems.advice_for(name, detail):
            advice = remote_advice
        elif not what or isinstance(error, PermissionError | FileNotFoundError):
            advice = "Check the path and its permissions."
        else:
            advice = f"It may be cut short, damaged or not {what}."
        raise ReadError(f"{name}: cannot read{f' as {what}' if what else ''}: {detail}. {advice}") from error


@attrs.frozen(kw_only=True)
class File:
    name: str
    """As the user wrote it, with the member's name after an archive's."""
    location: str
    """The absolute path or address of the file, without secrets, or of the archive that holds it."""
    size: int = 0
    """In bytes, as stored."""
    modified: int = 0
    changed: int = 0
    """A local file's `st_ctime`."""
    member: str = ""
    entry: Any = attrs.field(default=None, eq=False, repr=False)
    """The member's ZipInfo or TarInfo, so that an archive's directory is read once and not for every member."""
    archive: "File | None" = attrs.field(default=None, eq=False, repr=False)
    below: str = ""
    """The part of the path that a folder, glob or archive supplied, with forward slashes."""
    companions: tuple["File", ...] = ()
    """Files that hold part of the same data, and so count towards the digest and are watched for changes."""
    called: str = ""
    """The name that tells the format and packing, where `name` does not."""
    encoding: str | None = None
    """Set where the format fixes it, as Excel's "Unicode Text" does."""
    notices: tuple[str, ...] = attrs.field(default=(), eq=False)
    """What the listing that found this file passed over."""
    arriving: tuple[str, ...] = attrs.field(default=(), eq=False)
    """Those of them that are data still being transferred, such as `sales.csv.part`."""
    address: str = attrs.field(default="", repr=False)
    """Where a remote file system has it, with any secrets."""
    url: str = attrs.field(default="", repr=False)
    """Where a web server has it, with any secrets."""
    http_headers: Headers = attrs.field(default=(), repr=False)
    """What is sent with the URL. The values are secrets."""
    access: systems.FileAccess = attrs.field(factory=systems.FileAccess)
    copy: LazySpool | None = attrs.field(default=None, eq=False)
    """The stored bytes, where they cannot be read in place: a download, or an archive that was packed again."""
    fetch_head: Callable[[], bytes] | None = attrs.field(default=None, eq=False, repr=False)
    """Gives the first bytes of a download that the ledger may yet pass over."""
    peers: Any = attrs.field(default=None, eq=False, repr=False)
    """What its reader learns from the files that are read with it."""
    etag: str = ""
    once: Spool | None = None
    """What arrived through a pipe, which cannot be read twice."""

    @classmethod
    def standard_input(cls) -> "File":
        if not hasattr(sys.stdin, "buffer"):
            raise ReadError("standard input is closed, or does not give bytes. Pipe the data in, or name a file.")
        return cls.piped("standard input", sys.stdin.buffer)

    @classmethod
    def piped(cls, name: str, stream: IO[bytes]) -> "File":
        with reading(name):
            return cls(name=name, location=name, once=Spool.of(iter(lambda: stream.read(BLOCK_BYTES), b""), name))

    @property
    def identity(self) -> str:
        """The path that the ledger records."""
        return f"{self.location}/{self.member}" if self.member else self.location

    @property
    def codec(self) -> str | None:
        return codec_of(self.called or self.name)

    @property
    def suffix(self) -> str:
        return format_suffix(self.called or self.name)

    @property
    def stem(self) -> str:
        return "stdin" if self.name == "standard input" else _name_parts(self.called or self.name)[0]

    @property
    def folder_values(self) -> dict[str, str | None]:
        return folder_values(self.below) if "=" in self.below else {}

    @property
    def is_remote(self) -> bool:
        return systems.is_remote(self.location)

    @property
    def has_no_bytes(self) -> bool:
        """False where a size of 0 only means that none is known, as for a pipe or a download."""
        return not (self.size or self.member or self.copy) and bool(self.modified)

    @property
    def is_packed(self) -> bool:
        """Whether the content can only be read from its start."""
        return bool(self.member or self.codec)

    @property
    def is_held(self) -> bool:
        """Whether this process keeps its stored bytes, which another could not open."""
        return bool(self.copy or self.once)

    @property
    def tap(self) -> Tap | None:
        return taps.get(self) if (taps := TAPS.get()) else None

    def spool(self) -> Spool | None:
        """The stored bytes, if they are kept here."""
        return self.copy.get() if self.copy else self.once

    def open_stored(self) -> Any:
        """The bytes as stored, for random access. For a member, this is its archive."""
        if spool := self.spool():
            return spool.open()
        if self.address:
            system, path = self.access.filesystem(self.address)
            return system.open_input_file(path)
        return pa.OSFile(self.location)

    def blocks(self, decompress: bool = True, size: int = BLOCK_BYTES) -> Generator[bytes, None, None]:
        """The content from its start."""
        codec = self.codec if decompress else None
        packing = codec or ("an archive" if self.member else "")
        with reading(self.name, packing, *(codec_errors() if packing else ())), ExitStack() as stack:
            stream = stack.enter_context(self.open_stored())
            if self.member:
                stream = stack.enter_context(open_member(stream, self.entry, self.name))
            if codec:
                stream = stack.enter_context(unpacking(stream, codec))
            blocks = iter(lambda: stream.read(size), b"")
            yield from self.tap(blocks) if decompress and self.tap else blocks

    def head(self) -> bytes:
        """Enough of the content to tell its format."""
        fetched = self.fetch_head and not self.is_packed and self.fetch_head()
        return fetched or next(self.blocks(size=HEAD_BYTES), b"")

    def version(self) -> str:
        """Text that changes whenever the content does, and is quick to find. Empty if there is none to trust."""
        if self.once or (self.is_remote and not self.address):
            own = self.etag
        elif self.address:
            with reading(self.name):
                own = self.access.version(self.address)
        else:
            own = self._local_version
        versions = [own, *(companion.version() for companion in self.companions)]
        return " ".join(versions) if all(versions) else ""

    @cached_property
    def _local_version(self) -> str:
        """It may cost a read of the file, which the members of an archive share."""
        if self.archive:
            return self.archive.version()
        try:
            return f"{self.size}:{self.modified}:{change_mark(self.location, self.changed)}"
        except OSError:
            return ""  # The reader says what is wrong with the file.

    def verify_unchanged(self) -> None:
        for companion in self.companions:
            companion.verify_unchanged()
        if self.once or (self.is_remote and not self.address):
            return
        with reading(self.name):
            if self.address:
                system, path = self.access.filesystem(self.address)
                now = remote_stamp(system.get_file_info(path))
            else:
                status = os.stat(self.location)  # noqa: PTH116 - a Path for each of many files is slow
                now = status.st_size, status.st_mtime_ns
        if now != (self.size, self.modified):
            raise ReadError(
                f"{self.name}: the file changed while it was being read. Load it again once it is complete."
            )


def remote_stamp(info: Any) -> tuple[int, int]:
    """A remote file's size and time. A listing may give fractions of a second, which a look at one file does not."""
    return info.size, (info.mtime_ns or 0) // 10**9
