"""Bytes that nobody can see until they are published whole, on disk, at an address or on standard output."""

import posixpath
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import pyarrow as pa

from rowmill.readers.files import systems
from rowmill.readers.files.file import BLOCK_BYTES, detail_of
from rowmill.schema import disk
from rowmill.schema.errors import WriteError
from rowmill.schema.local_file import LocalFile, already_exists
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked, without_passwords

_UPLOAD_BYTES = 32 * 2**20


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Turn a failure to write into a WriteError that names the destination."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, pa.ArrowException) as error:
        detail = without_passwords(detail_of(error), name)
        if not isinstance(error, OSError):
            advice = "Declare another type for the column, or write another format."
        elif remote_advice := systems.advice_for(name, detail):
            advice = remote_advice
        elif isinstance(error, PermissionError):
            advice = "Check the path and its permissions, and close any program that has it open."
        else:
            advice = "Check the path, its permissions and the room left on the disk."
        raise WriteError(f"{masked(name)}: cannot write: {detail}. Nothing was changed. {advice}") from error


class _Spooled:
    """Bytes that wait in a nameless local file until they are whole."""

    stream: IO[bytes]

    def refuse_obstacle(self) -> None:
        pass

    def begin(self) -> None:
        import tempfile

        self.stream = tempfile.TemporaryFile()  # noqa: SIM115 - closed by discard

    def seal(self) -> None:
        self.stream.seek(0)

    def discard(self) -> None:
        with suppress(OSError, AttributeError):
            self.stream.close()


class StandardOutput(_Spooled):
    """What has been printed cannot be taken back, so nothing is until the load has succeeded."""

    def publish(self) -> None:
        if sys.stdout.isatty():
            from rowmill.writers.console.terminal import printable

            lines = (line.decode(errors="replace").removesuffix("\n").split("\t") for line in self.stream)
            sys.stdout.writelines("\t".join(map(printable, cells)) + "\n" for cells in lines)
        elif hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.writelines(iter(lambda: self.stream.read(BLOCK_BYTES), b""))
        else:
            sys.stdout.writelines(line.decode(errors="replace") for line in self.stream)
        sys.stdout.flush()
        self.discard()


class RemoteFile(_Spooled):
    """Uploaded out of sight: as parts that show only when completed, or else under a hidden name."""

    def __init__(self, name: str, replace: bool, access: systems.FileAccess) -> None:
        if not re.fullmatch(r".*?://[^/]*/.*[^/]" if systems.shows_whole_files_only(name) else r".*[^/]", name):
            raise WriteError(f"{masked(name)}: name both a bucket and a key, as in s3://bucket/trips.parquet.")
        self._name, self._replace = name, replace
        self._system, self._path = access.filesystem(name)
        hidden = posixpath.join(posixpath.dirname(self._path), f".rowmill-{disk.token()}.tmp")
        self._staged = self._path if systems.shows_whole_files_only(name) else hidden
        self._upload: Any = None

    @override
    def refuse_obstacle(self) -> None:
        if not self._replace and self._system.get_file_info(self._path).is_file:
            raise already_exists(self._name)

    @override
    def seal(self) -> None:
        import ctypes

        super().seal()
        if self._staged != self._path and (folder := posixpath.dirname(self._path)):
            self._system.create_dir(folder)
        self._upload = self._system.open_output_stream(self._staged, compression=None)
        if self._staged == self._path:
            # Arrow has no way to abort an upload, and completes one when its stream is collected.
            # This extra reference keeps a stream that is never closed from publishing half a file.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._upload))
        while block := self.stream.read(_UPLOAD_BYTES):
            self._upload.write(block)
            self._upload.flush()

    def publish(self) -> None:
        self.refuse_obstacle()
        self._upload.close()
        if self._staged != self._path:
            self._system.move(self._staged, self._path)
        self._upload = None
        self.discard()

    @override
    def discard(self) -> None:
        super().discard()
        if self._upload is not None and self._staged != self._path:
            with suppress(OSError):
                self._upload.close()
                self._system.delete_file(self._staged)


StagedFile = LocalFile | RemoteFile | StandardOutput


def staged_file(path: str, replace: bool, access: systems.FileAccess | None = None) -> StagedFile:
    """Touches nothing yet. Call `begin`, write to `stream`, then `seal` and `publish`, or else `discard`."""
    if systems.is_web(path):
        raise WriteError(f"{masked(path)}: a web address cannot take a file. Write a local file, and upload that.")
    if systems.is_remote(path):
        return RemoteFile(path, replace, access or systems.FileAccess())
    return StandardOutput() if path == "-" else LocalFile(path, replace)
