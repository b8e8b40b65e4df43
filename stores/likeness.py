"""Tell from its path whether a file may be one that was loaded before, and has been moved, copied or compressed."""

import os
import re

from rowmill.readers.files.file import codec_of
from rowmill.stores.ledger import Entry

# What browsers and file managers put around a name that is taken. `_2` and `-2` are as often a day or a part.
_COPY_MARKS = re.compile(r"(?i)^copy of |( ?\(\d+\)|( - | |_)copy( \d+)?| \((another )?copy\))+(?=(\.\w+)*$)")


def folder_and_name(path: str) -> tuple[str, str]:
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return folder, name


def unpacked(path: str) -> str:
    return path.rpartition(".")[0] if codec_of(path) else path


def without_doubtful_query(path: str) -> str:
    """A URL without the hash of what may be a token. Ledgers of 0.2.0 have it so."""
    return re.sub(r"#~[0-9a-f]{16}", "", path) if "#~" in path else path


def likeness(entry: Entry) -> tuple[str, ...]:
    """What a file keeps when it is moved, copied or compressed. Folders such as `day=1` are part of its data."""
    folder, name = folder_and_name(unpacked(without_doubtful_query(entry.path)))
    return _COPY_MARKS.sub("", name).lower(), entry.part, *(part for part in folder.split("/") if "=" in part)


def has_left(sighting: Entry) -> bool:
    """Whether the local file that was seen is no longer at its path."""
    try:
        status = os.stat(sighting.path)  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return sighting.version.split()[0] != f"{status.st_size}:{status.st_mtime_ns}"


def share_folder(one: Entry, other: Entry) -> bool:
    """A copy of an archive, or of a folder, counts as the same one."""

    def folder(path: str) -> list[str]:
        return [_COPY_MARKS.sub("", part) for part in folder_and_name(path)[0].split("/")]

    pairs = (one.path, other.path), (one.relative, other.relative)
    return any(first and second and folder(first) == folder(second) for first, second in pairs)
