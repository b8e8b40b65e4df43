"""A hidden folder beside a store, which holds its lock and whatever is staged for it."""

import errno
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rowmill.schema.errors import WriteError
from rowmill.writers import disk
from rowmill.writers.staging import writing

_LOCK, _DISPLACED = "lock", "displaced"
_HELD: set[tuple[int, Path]] = set()
"""Threads and the stores that they have locked. A thread that waited for its own lock would wait in vain."""


class Workspace:
    def __init__(self, name: str, target: Path) -> None:
        if not target.name:
            raise WriteError(f"{name} is the root of the disk. Name a folder inside it.")
        self.name, self.target = name, target
        self.folder = target.with_name(f".{os.fsdecode(os.fsencode(target.name)[:200])}.rowmill")

    @contextmanager
    def locked(self, wait: int) -> Iterator["Workspace"]:
        """The system drops the lock of a killed process, so what is found here on entry is left over."""
        holder = threading.get_ident(), self.target
        if holder in _HELD:
            raise WriteError(f"{self.name} is held by an open transaction block, or by another output of this run.")
        new_folders = disk.missing_folders(self.target)
        with writing(self.name):
            lock = self._lock(time.monotonic() + wait)
        _HELD.add(holder)
        try:
            with writing(self.name):
                self._clear()
            yield self
        finally:
            _HELD.discard(holder)
            with lock, suppress(OSError):
                self._clear()
                (self.folder / _LOCK).unlink()
                disk.remove_if_empty([self.folder, *new_folders])

    def _lock(self, deadline: float) -> IO[bytes]:
        import fcntl

        while True:
            lock = None
            # The holder removes the lock and its folder as it leaves, so either can vanish at any point.
            with suppress(BlockingIOError, FileNotFoundError):
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    self.folder.mkdir()
                lock = (self.folder / _LOCK).open("ab")
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(lock.fileno()), (self.folder / _LOCK).stat()):
                    return lock
            if lock:
                lock.close()
            if time.monotonic() >= deadline:
                raise WriteError(f"{self.name} is locked by another load. Try again when it ends, or raise `wait`.")
            time.sleep(0.05)

    def _clear(self) -> None:
        if (self.folder / _DISPLACED).exists() and not self.target.exists():
            (self.folder / _DISPLACED).rename(self.target)
        for entry in self.folder.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)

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
        if self.target.exists():
            shutil.copymode(self.target, staged)
            with suppress(PermissionError):
                os.chown(staged, -1, self.target.stat().st_gid)
        if disk.is_vacant(self.target):
            staged.rename(self.target)
        elif not exchange(staged, self.target):
            self.target.rename(self.folder / _DISPLACED)
            staged.rename(self.target)
        disk.sync_folder(self.target.parent)


def exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step. False where the system cannot, as on NFS."""
    import ctypes

    library, paths = ctypes.CDLL(None, use_errno=True), (os.fsencode(first), os.fsencode(second))
    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS
    if sys.platform == "darwin":
        failed = library.renamex_np(*paths, swap)
    elif hasattr(library, "renameat2"):
        failed = library.renameat2(here, paths[0], here, paths[1], swap)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code))
    return not failed
