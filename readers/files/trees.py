"""The disk, a remote file system and an archive, each as folders of files, so that one search serves all three."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import attrs

from rowmill.readers.files.file import File, reading, remote_stamp
from rowmill.readers.files.packing import archive_entries, codec_errors
from rowmill.readers.files.spool import LazySpool, Spool
from rowmill.readers.files.systems import FileAccess, is_remote
from rowmill.schema.errors import ReadError, listing
from rowmill.schema.passwords import masked


class Tree(Protocol):
    """A folder's path is empty or ends in a slash, so that a child's path is the two joined."""

    def children(self, folder: str) -> list[str]:
        """Their names. Those of folders end in a slash."""

    def file(self, path: str, below: str) -> File: ...

    def real(self, folder: str) -> str:
        """The same for every link to one folder."""


class DiskTree:
    def __init__(self) -> None:
        self._real: dict[str, str] = {}

    def children(self, folder: str) -> list[str]:
        with os.scandir(folder or ".") as entries:
            return [entry.name + "/" * entry.is_dir() for entry in entries]

    def file(self, path: str, below: str) -> File:
        with reading(path):
            is_link = stat.S_ISLNK((status := os.lstat(path)).st_mode)
            status = Path(path).stat() if is_link else status
            if not stat.S_ISREG(status.st_mode):
                with Path(path).open("rb") as pipe:
                    return File.piped(path, pipe)
        folder, slash, name = path.rpartition("/")
        # A name that was typed may differ in case from the disk's own, which Windows then gives.
        location = os.path.realpath(path) if is_link or not below else self.real(folder + slash) + name
        modified, changed = status.st_mtime_ns, status.st_ctime_ns
        return File(name=path, location=location, size=status.st_size, modified=modified, changed=changed, below=below)

    def real(self, folder: str) -> str:
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder or ".").removesuffix(os.sep) + os.sep
        return self._real[folder]


class KeyTree:
    """Folders made from a flat list of paths, as a bucket or an archive gives."""

    def __init__(self, keys: Iterable[str], make: Callable[[str, str], File]) -> None:
        self.file = make
        self._children: dict[str, dict[str, None]] = defaultdict(dict)
        for key in keys:
            *folders, name = key.split("/")
            above = ""
            for folder in folders:
                self._children[above][folder + "/"] = None
                above += folder + "/"
            self._children[above][name] = None

    def children(self, folder: str) -> list[str]:
        return list(self._children.get(folder, ()))

    def real(self, folder: str) -> str:
        return folder


def remote_file(address: str, info: Any, access: FileAccess, below: str = "") -> File:
    name = masked(address)
    if url := access.detour(address):
        from rowmill.readers.files import web

        return attrs.evolve(web.file_at(url, name), below=below, url="", access=access)
    size, modified = remote_stamp(info)
    return File(name=name, location=name, address=address, size=size, modified=modified, access=access, below=below)


def remote_tree(folder: str, access: FileAccess) -> KeyTree:
    """Everything below an address that ends in a slash, from one listing."""
    from pyarrow.fs import FileSelector

    system, path = access.filesystem(folder)
    base = path.rstrip("/")
    listed = system.get_file_info(FileSelector(base or path, recursive=True, allow_not_found=True))
    infos = {info.path[len(base) :].removeprefix("/"): info for info in listed if info.is_file}
    return KeyTree(infos, lambda key, below: remote_file(folder + key, infos[key], access, below))


def file_at(path: str, access: FileAccess) -> File | None:
    """The file on the disk or a remote file system. None for a folder, or if nothing is there."""
    if not is_remote(path):
        return DiskTree().file(path, "") if Path(path).exists() and not Path(path).is_dir() else None
    system, inner = access.filesystem(path)
    if path.endswith("/") or "/" not in inner:
        return None
    info = None if access.detour(path) else system.get_file_info(inner)
    # Some tools mark a folder with an empty object of its name.
    is_file = info is None or (info.is_file and (info.size or not remote_tree(path + "/", access).children("")))
    return remote_file(path, info, access) if is_file else None


def _unpacked(archive: File) -> Spool:
    return Spool.of(archive.blocks(), archive.name)


def archive_members(archive: File) -> dict[str, File]:
    """By their paths in it, with forward slashes, in the archive's order."""
    kind, stored = archive.suffix, archive
    if archive.is_packed:
        stored = attrs.evolve(archive, copy=LazySpool(partial(_unpacked, archive)), once=None)
    with reading(archive.name, f"a {kind[1:]} archive", *codec_errors()), stored.open_stored() as stream:
        entries = archive_entries(stream, kind)
    # Some Windows tools write backslashes.
    paths = [each.name.replace("\\", "/").removeprefix("./") for each in entries]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise ReadError(f"{archive.name}: more than one member is called {listing(repeated)}. Unpack the one you want.")
    return {
        path: attrs.evolve(
            stored,
            name=f"{archive.name}/{name}",
            member=f"{archive.member}/{real_name}" if archive.member else real_name,
            entry=entry,
            below=f"{archive.below}/{name}".replace("\\", "/"),
            called="",
            archive=archive,
            notices=(),
        )
        for path, (name, real_name, entry) in zip(paths, entries, strict=True)
    }
