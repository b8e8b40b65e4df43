"""A file on a local disk that nobody can see until it is whole."""

import os
import stat
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from rowmill.schema import disk
from rowmill.schema.errors import WriteError
from rowmill.schema.passwords import masked


def already_exists(name: str) -> WriteError:
    return WriteError(
        f'{masked(name)} already exists. Use `mode="replace"` to overwrite it. A single file takes no appends.'
    )


class LocalFile:
    """A hidden file beside the target, locked for as long as its writer lives."""

    stream: IO[bytes]

    def __init__(self, name: str, replace: bool) -> None:
        self._name, self._replace = name, replace
        self._target = Path(os.path.realpath(name))
        # The target's own name could make this one too long.
        self._prefix = f".rowmill-{zlib.crc32(os.fsencode(self._target.name)):08x}-"
        self._hidden: Path | None = None
        self._new_folders: list[Path] = []

    def refuse_obstacle(self) -> None:
        try:
            kind = self._target.stat().st_mode
        except FileNotFoundError:
            return
        if not stat.S_ISREG(kind):
            what = "a folder" if stat.S_ISDIR(kind) else "not an ordinary file"
            raise WriteError(f"{self._name} is {what}, and is never replaced. Choose another name.")
        if not self._replace:
            raise already_exists(self._name)
        if sys.platform == "win32":
            # A file that is read-only, or open in Excel, must fail the load before any other output is committed.
            self._target.open("r+b").close()

    def begin(self) -> None:
        folder = self._target.parent
        self._new_folders = disk.missing_folders(self._target)
        folder.mkdir(parents=True, exist_ok=True)
        self._clear_leftovers()
        # Another run may clear the new file in the instant before it is locked.
        while self._hidden is None or not self._hidden.exists():
            self._hidden = folder / f"{self._prefix}{disk.token()}.tmp"
            self.stream = self._hidden.open("x+b")
            with suppress(OSError):  # On a share that has no locks, no run clears anything.
                disk.lock(self.stream.fileno(), wait=True)
        # Before any row is written, so that private data is never open to more people than it was.
        disk.keep_access(self._target, self._hidden)

    def _clear_leftovers(self) -> None:
        """Remove what killed runs staged for this target. A living run still holds its lock."""
        for path in self._target.parent.glob(f"{self._prefix}*.tmp"):
            with suppress(OSError):
                with path.open("rb") as leftover:
                    disk.lock(leftover.fileno())
                    with suppress(OSError):  # Windows removes a file only once it is closed.
                        path.unlink()
                path.unlink(missing_ok=True)

    def seal(self) -> None:
        disk.sync_file(self.stream)
        self.refuse_obstacle()

    def publish(self) -> None:
        assert self._hidden is not None
        if sys.platform == "win32":
            self.stream.close()
        if self._replace:
            self.refuse_obstacle()
            self._hidden.replace(self._target)
        else:
            try:
                disk.give_name(self._hidden, self._target)
            except FileExistsError:
                raise already_exists(self._name) from None
        new_folders, self._new_folders = self._new_folders, []
        self.discard()
        disk.sync_name(self._target, new_folders)

    def discard(self) -> None:
        with suppress(OSError, AttributeError):
            self.stream.close()
        with suppress(OSError):
            if self._hidden is not None:
                self._hidden.unlink(missing_ok=True)
        disk.remove_if_empty(self._new_folders)
