"""The steps on a local disk that every all-or-nothing write is made of: lock, flush, and give a name."""

import errno
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, Any


def token() -> str:
    """A name that nothing else has."""
    return os.urandom(8).hex()


def lock(descriptor: int, wait: bool = False) -> None:
    """Held until the file is closed or its process dies. Raises BlockingIOError if another has it."""
    from filelock import lock_descriptor

    if not lock_descriptor(descriptor, blocking=wait):
        raise BlockingIOError


def sync_file(stream: IO[Any]) -> None:
    stream.flush()
    os.fsync(stream.fileno())


def sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, where the system allows it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, text: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(text)
        sync_file(stream)


def _link(source: str | Path, target: str | Path) -> bool:
    """False if the name is taken, or the disk has no hard links, as FAT and many shares have none."""
    try:
        os.link(source, target, follow_symlinks=False)
    except (OSError, NotImplementedError):
        return False
    return True


def give_name(source: Path, target: Path) -> None:
    """Raises FileExistsError if the name is taken. The source's own name may remain."""
    # Unlike a rename, a link never takes the place of a file. On Windows, a rename does not either.
    if not _link(source, target):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        source.rename(target)


def link_or_copy(source: str, target: str) -> None:
    if not _link(source, target):
        import shutil

        shutil.copyfile(source, target, follow_symlinks=False)
        if not Path(target).is_symlink():
            with Path(target).open("r+b") as stream:
                sync_file(stream)
            with suppress(OSError):
                shutil.copystat(source, target)


def keep_access(old: Path, new: Path) -> None:
    """Give the new file or folder the old one's permissions and owners, as far as the disk and the user's rights go."""
    # On Windows the mode only says read-only, and a staged file that said so could not be removed.
    if hasattr(os, "chown"):
        with suppress(OSError):
            status = old.stat()
            new.chmod(stat.S_IMODE(status.st_mode))
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)


def is_vacant(path: Path) -> bool:
    """Whether there is nothing, or an empty folder."""
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def missing_folders(target: Path) -> list[Path]:
    """Those that writing the target would create, innermost first."""
    return list(takewhile(lambda folder: not folder.exists(), target.parents))


def sync_name(target: Path, new_folders: Sequence[Path]) -> None:
    """Make a new name, and the folders that were made for it, outlast a power cut."""
    for path in (target, *new_folders):
        sync_folder(path.parent)


def remove_if_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
