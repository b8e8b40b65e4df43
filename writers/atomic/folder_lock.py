"""Hold a hidden folder for one load at a time."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from rowmill.schema import disk

_LOCK = ".rowmill-lock"
_MOST_REFUSALS = 5


class FolderLock:
    """The system drops the lock of a killed process, so what a new holder finds in the folder is left over."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _LOCK
        self._file: IO[bytes] | None = None

    def acquire(self, wait: int) -> bool:
        """Make the folder and lock it. False if another still holds it after this many seconds."""
        deadline, refusals = time.monotonic() + wait, 0
        while True:
            try:
                if self._try():
                    return True
                if time.monotonic() >= deadline:
                    return False
            except PermissionError:
                # Windows refuses a name for the moment in which its last holder is removing it.
                if (refusals := refusals + 1) > _MOST_REFUSALS:
                    raise
            time.sleep(0.05)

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
                entry.unlink(missing_ok=True)

    def release(self) -> None:
        """Let go, and remove the folder if nothing is left in it."""
        with suppress(OSError):
            try:
                self._path.unlink()
            except OSError:
                # Windows removes no file that is open, and so spares this one if another load has taken it since.
                self._close()
                self._path.unlink()
            finally:
                self._close()
            self._folder.rmdir()

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
