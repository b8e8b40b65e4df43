"""Expand paths, globs, folders and archives into files, in a stable order."""

import glob
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import attrs

from rowmill.readers import s3
from rowmill.readers.files import File, reading
from rowmill.schema.errors import ReadError, suggest

_ARCHIVE = ".zip"


def find_files(paths: Iterable[str | File], access: s3.S3Access, suffixes: Collection[str]) -> list[File]:
    """Each file once. From a folder or an archive, only those with one of the suffixes."""
    found: dict[str, File] = {}
    for path in paths:
        files = [path] if isinstance(path, File) else list(_expand(path, access.s3_access(), suffixes))
        if not files:
            raise ReadError(
                f"{path}: holds no file that ends in {', '.join(sorted(suffixes))}. Name the files with a glob."
            )
        for file in files:
            found.setdefault(file.identity, file)
    if not found:
        raise ReadError("there is nothing to read. Give at least one path.")
    return list(found.values())


def _in_order(names: Iterable[str]) -> list[str]:
    """Sorted as people count: part2 before part10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))


def _is_hidden(relative: str) -> bool:
    # Staging files, _SUCCESS markers, __MACOSX folders and Excel's lock files.
    return any(part.startswith((".", "_", "~$")) for part in re.split(r"[/\\]", relative))


def _expand(path: str, access: s3.S3Access, suffixes: Collection[str]) -> Iterator[File]:
    with reading(path):
        listed = list(_on_s3(path, access) if path.startswith(s3.SCHEME) else _on_disk(path))
    for file, named in listed:
        if file.name.lower().endswith(_ARCHIVE):
            yield from _members(file, suffixes)
        elif named or file.suffix in suffixes:
            yield file


def _on_disk(path: str) -> Iterator[tuple[File, bool]]:
    """Each file, and whether the user named it, as opposed to its folder."""
    if "://" in path:
        raise ReadError(
            f"{path.partition('://')[0]}:// addresses cannot be read. Download the file, or pipe it to `-`."
        )
    matches = [path] if Path(path).exists() else _in_order(glob.glob(path, recursive=True))  # noqa: PTH207
    if not matches:
        raise ReadError(_absence(path))
    for match in matches:
        if not Path(match).is_dir():
            yield _local(match), True
            continue
        inside = (os.path.join(folder, name) for folder, _, names in os.walk(match, onerror=_raise) for name in names)  # noqa: PTH118
        yield from ((_local(name), False) for name in _in_order(inside) if not _is_hidden(os.path.relpath(name, match)))


def _raise(error: OSError) -> None:
    raise error


def _absence(path: str) -> str:
    if glob.has_magic(path):
        return f"{path}: no file matches. Check the pattern; ** reaches into folders."
    folder = Path(path).parent
    nearest = suggest(Path(path).name, (each.name for each in folder.iterdir())) if folder.is_dir() else ""
    return f"{path}: no such file. {nearest if nearest.startswith('Did') else 'Check the path.'}"


def _local(path: str) -> File:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        with Path(path).open("rb") as pipe:
            return File.piped(path, pipe)
    return File(name=path, location=str(Path(path).resolve()), size=status.st_size, modified=status.st_mtime_ns)


def _on_s3(address: str, access: s3.S3Access) -> Iterator[tuple[File, bool]]:
    from pyarrow.fs import FileSelector, FileType

    def file(info: object) -> File:
        name, size, modified = (getattr(info, key) for key in ("path", "size", "mtime_ns"))
        return File(name=s3.SCHEME + name, location=s3.SCHEME + name, size=size, modified=modified, access=access)

    path = address.removeprefix(s3.SCHEME).rstrip("/")
    fixed = re.split(r"[*?[]", path)[0]
    if fixed == path and (info := access.s3().get_file_info(path)).type == FileType.File:
        yield file(info), True
        return
    folder = path if fixed == path else fixed.rpartition("/")[0]
    listed = access.s3().get_file_info(FileSelector(folder, recursive=True, allow_not_found=True))
    infos = {info.path: info for info in listed if info.type == FileType.File}
    if fixed == path:
        keys = [key for key in infos if not _is_hidden(key[len(folder) + 1 :])]
    else:
        keys = [key for key in infos if _glob_matches(path.split("/"), key.split("/"))]
    if not keys:
        raise ReadError(f"{address}: no such bucket or key. {s3.ADVICE}")
    yield from ((file(infos[key]), fixed != path) for key in _in_order(keys))


def _glob_matches(pattern: list[str], parts: list[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return len(pattern) == 1 or _glob_matches(pattern[1:], parts) or _glob_matches(pattern, parts[1:])
    return fnmatchcase(parts[0], pattern[0]) and _glob_matches(pattern[1:], parts[1:])


def _members(archive: File, suffixes: Collection[str]) -> list[File]:
    import zipfile

    with reading(archive.name, "a zip archive", zipfile.BadZipFile), archive.open_stored() as stored:
        names = [name for name in zipfile.ZipFile(stored).namelist() if not name.endswith("/") and not _is_hidden(name)]
    members = [attrs.evolve(archive, name=f"{archive.name}/{name}", member=name) for name in _in_order(names)]
    return [member for member in members if member.suffix in suffixes or len(members) == 1]
