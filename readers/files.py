"""One file, wherever it is and however it is packed."""

import hashlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import attrs
import pyarrow as pa

from rowmill.readers import s3
from rowmill.readers.spool import Spool
from rowmill.schema.errors import ReadError

CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
BLOCK_BYTES = 2**20


@contextmanager
def reading(name: str, what: str = "", *also: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read a file into a ReadError that names it."""
    try:
        yield
    except (OSError, EOFError, pa.ArrowException, *also) as error:
        detail = " ".join(str(getattr(error, "strerror", None) or error).split())[:300].rstrip(".")
        damaged = f"It may be cut short, damaged or not {what}." if what else "Check the path and its permissions."
        advice = s3.ADVICE if name.startswith(s3.SCHEME) and "AWS" in detail else damaged
        raise ReadError(f"{name}: cannot read{f' as {what}' if what else ''}: {detail}. {advice}") from error


@attrs.frozen(kw_only=True)
class File:
    name: str
    """As the user wrote it, with the member's name after an archive's."""
    location: str
    """The absolute path or `s3://` address of the file, or of the archive that holds it."""
    size: int = 0
    """In bytes, as stored."""
    modified: int = 0
    member: str = ""
    access: s3.S3Access = s3.S3Access()
    once: Spool | None = None
    """What arrived through a pipe, which cannot be read twice."""

    @classmethod
    def standard_input(cls) -> "File":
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
        return CODECS.get(PurePosixPath(self.name).suffix.lower())

    @property
    def _unpacked_name(self) -> PurePosixPath:
        name = PurePosixPath(self.name.replace(os.sep, "/"))
        return name.with_suffix("") if self.codec else name

    @property
    def suffix(self) -> str:
        """The extension that tells the format: `.csv` for `A.CSV.gz`."""
        return self._unpacked_name.suffix.lower()

    @property
    def stem(self) -> str:
        return "stdin" if self.name == "standard input" else self._unpacked_name.stem

    @property
    def is_packed(self) -> bool:
        """Whether the content can only be read from its start."""
        return bool(self.member or self.codec)

    def open_stored(self) -> Any:
        """The bytes as stored, for random access. For a member, this is its archive."""
        if self.once:
            return self.once.open()
        if self.location.startswith(s3.SCHEME):
            return self.access.s3().open_input_file(self.location.removeprefix(s3.SCHEME))
        return pa.OSFile(self.location)

    def blocks(self, decompress: bool = True) -> Iterator[bytes]:
        """The content from its start."""
        import zipfile
        import zlib

        packing = "a compressed file" if self.is_packed else ""
        with reading(self.name, packing, zipfile.BadZipFile, zlib.error, RuntimeError), ExitStack() as stack:
            stream = stack.enter_context(self.open_stored())
            if self.member:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
            if self.codec and decompress:
                source = pa.PythonFile(stream, "r") if isinstance(stream, io.IOBase) else stream
                stream = stack.enter_context(pa.CompressedInputStream(source, self.codec))
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")

    def digest(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks(decompress=False):
            digest.update(block)
        return digest.hexdigest()

    def verify_unchanged(self) -> None:
        with reading(self.name):
            if self.location.startswith(s3.SCHEME):
                info = self.access.s3().get_file_info(self.location.removeprefix(s3.SCHEME))
                now = info.size, info.mtime_ns
            else:
                status = Path(self.location).stat()
                now = status.st_size, status.st_mtime_ns
        if now != (self.size, self.modified):
            raise ReadError(
                f"{self.name}: the file changed while it was being read. Load it again once it is complete."
            )
