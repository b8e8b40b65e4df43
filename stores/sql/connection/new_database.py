"""A database file that does not exist yet. It is built out of sight, and takes its name only once it is whole."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from rowmill.schema import disk
from rowmill.schema.errors import WriteError
from rowmill.writers.atomic.folder_lock import FolderLock
from rowmill.writers.atomic.staging import writing

_SIDE_FILES = (".wal", "-wal", "-shm", "-journal")


class NewDatabase:
    """A hidden folder beside the target. Its lock makes a second first load wait, and then find the file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._target = Path(os.path.realpath(name))
        self._folder = self._target.with_name(f".rowmill-{zlib.crc32(os.fsencode(self._target.name)):08x}.new")
        self.path = self._folder / self._target.name
        self._new_folders: list[Path] = []
        self._lock = FolderLock(self._folder)
        self._held = False

    def begin(self, wait: int) -> bool:
        """False if the file exists, so there is nothing to build. Either way, a killed run's folder is cleared."""
        with writing(self._name):
            if self._target.is_dir():
                raise WriteError(f"{self._name} is a folder, and is never replaced. Choose another name.")
            if self._target.exists() and not self._folder.exists():
                return False
            self._new_folders = disk.missing_folders(self._target)
            self._held = self._lock.acquire(wait)
            if not self._held:
                raise WriteError(f"{self._name} is being created by another load. Try again, or raise `wait=SECONDS`.")
            if self._target.exists():
                self.discard()
                return False
            self._lock.clear()
            return True

    def publish(self) -> None:
        """The database must be closed, with all of its content in the one file."""
        with writing(self._name):
            self._refuse_newcomer()
            for suffix in _SIDE_FILES:
                # The log of a database that was deleted would be played into this one.
                Path(f"{self._target}{suffix}").unlink(missing_ok=True)
            try:
                disk.give_name(self.path, self._target)
            except FileExistsError:
                self._refuse_newcomer()
                raise
        disk.sync_name(self._target, self._new_folders)

    def _refuse_newcomer(self) -> None:
        if self._target.exists():
            raise WriteError(f"{self._name} was created by another program during this load. Run the load again.")

    def discard(self) -> None:
        if self._held:
            self._held = False
            with suppress(OSError):
                self._lock.clear()
            self._lock.release()
        disk.remove_if_empty(self._new_folders)
