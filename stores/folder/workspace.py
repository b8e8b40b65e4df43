"""A hidden folder beside a store, which holds its lock and whatever is staged for it."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rowmill.readers.files.systems import is_remote, scheme_of
from rowmill.schema import disk
from rowmill.schema.errors import WriteError
from rowmill.writers.atomic.folder_lock import FolderLock
from rowmill.writers.atomic.staging import writing

_DISPLACED = "displaced"
_HELD: set[tuple[int, Path]] = set()
"""Threads and the stores that they have locked. A thread that waited for its own lock would wait in vain."""


def place_of(path: str) -> str:
    """A store's absolute path, or its address."""
    if scheme_of(path) == "file":
        path = unquote(urlsplit(path).path)
    return path.rstrip("/") if is_remote(path) else str(Path(path).resolve())


class Workspace:
    def __init__(self, name: str, target: Path) -> None:
        if not target.name:
            raise WriteError(f"{name} is the root of the disk. Name a folder inside it.")
        self.name, self.target = name, target
        self.folder = target.with_name(f".{os.fsencode(target.name)[:200].decode(errors='ignore')}.rowmill")

    @classmethod
    def for_address(cls, name: str, address: str) -> "Workspace":
        """The same for every run of this user on this machine, so that those take turns."""
        import hashlib
        import tempfile

        digest = hashlib.sha256(f"{Path.home()} {address}".encode()).hexdigest()
        return cls(name, Path(tempfile.gettempdir(), digest[:24]))

    @contextmanager
    def locked(self, wait: int) -> Iterator["Workspace"]:
        """Clears what a killed load left."""
        holder = threading.get_ident(), self.target
        if holder in _HELD:
            raise WriteError(f"{self.name} is held by an open transaction block, or by another output of this run.")
        new_folders, lock = disk.missing_folders(self.target), FolderLock(self.folder)
        with writing(self.name):
            if not lock.acquire(wait):
                raise WriteError(
                    f"{self.name} is locked by another load. Try again when it ends, or raise `wait=SECONDS`."
                )
        _HELD.add(holder)
        try:
            with writing(self.name):
                self._clear(lock)
            yield self
        finally:
            _HELD.discard(holder)
            try:
                with suppress(OSError):
                    self._clear(lock)
            finally:
                lock.release()
            disk.remove_if_empty(new_folders)

    def _clear(self, lock: FolderLock) -> None:
        if (self.folder / _DISPLACED).exists() and not self.target.exists():
            (self.folder / _DISPLACED).rename(self.target)
        lock.clear()

    def new_folder(self) -> Path:
        folder = self.folder / disk.token()
        folder.mkdir()
        return folder

    def refuse_immovable(self) -> None:
        """For a commit that puts another folder in the store's place."""
        if os.path.ismount(self.target) or Path.cwd().is_relative_to(self.target):
            raise WriteError(
                f"{self.name} is a mount point or holds the working directory, and this load would put a new "
                "folder in its place. Name a folder inside it, or run from outside it."
            )

    def install(self, staged: Path) -> None:
        """Put a folder in the store's place. What was there ends up in the workspace."""
        disk.sync_folder(staged)
        disk.keep_access(self.target, staged)
        if not self.target.exists():
            staged.rename(self.target)
        elif not exchange(staged, self.target):
            displaced = self.target.rename(self.folder / _DISPLACED)
            staged.rename(self.target)
            # Under this name, what cannot be removed yet would be in the next commit's way.
            with suppress(OSError):
                displaced.rename(staged)
        disk.sync_folder(self.target.parent)


def exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step. False where the system cannot, as on Windows, FAT and network shares."""
    import ctypes

    paths = os.fsencode(first), os.fsencode(second)
    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS
    is_swapped = False
    if sys.platform == "darwin":
        is_swapped = not ctypes.CDLL(None).renamex_np(*paths, swap)
    elif sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "renameat2"):
        is_swapped = not library.renameat2(here, paths[0], here, paths[1], swap)
    return is_swapped
