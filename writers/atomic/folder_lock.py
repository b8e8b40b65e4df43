"""Hold a hidden folder for one load at a time."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from rowmill.schema import disk

_LOCK = ".rowmill-lock"


class FolderLock:
    """The system drops the lock of a killed process, so what a new holder finds in the folder is left over."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _LOCK
        self._file: IO[bytes] | None = None

    def acquire(self, wait: int) -> bool:
        """Make the folder and lock it. False if another still holds it after this many seconds."""
        deadline = time.monotonic() + wait
        while not self._try():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        return True

    def _try(self) -> bool:
        # A holder removes the lock and its folder as it leaves, so either can vanish at any point.
        with suppress(BlockingIOError, FileNotFoundError):
            self._folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self._folder.mkdir()
            self._file = self._path.open("ab")
            disk.lock(self._file.fileno())
            if os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                return True
        self._close()
        return False

    def clear(self) -> None:
        """Remove all that the folder holds but the lock."""
        for entry in self._folder.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
            elif entry != self._path:
                entry.unlink()

    def release(self) -> None:
        """Let go, and remove the folder if nothing is left in it."""
        if sys.platform == "win32":
            self._close()  # It cannot remove a file that is open.
        with suppress(OSError):
            self._path.unlink()
            self._folder.rmdir()
        self._close()

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
