"""Which names a pattern matches, which are hidden, and the order that they come in."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch, fnmatchcase

from rowmill.readers.files.copy_marks import without_copy_marks
from rowmill.readers.files.trees import DiskTree, Tree

_DIGITS = re.compile(r"\d+")
_SYSTEM_FILE = re.compile(r"(?is)\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|(\$RECYCLE\.BIN|System Volume Information)/")


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted as people count: part2 before part10. A file comes before its copies, as it did in time."""

    def counted(name: str) -> str:
        return _DIGITS.sub(lambda run: run[0].zfill(20), name)

    def key(name: str) -> tuple[str, str, str]:
        plain = without_copy_marks(name)
        return counted(plain), "" if plain == name else counted(name), name

    return sorted(names, key=key)


def is_system_file(name: str) -> bool:
    """What Windows and macOS put in a folder unasked, and do not show."""
    return bool(_SYSTEM_FILE.fullmatch(name))


def is_hidden(name: str) -> bool:
    """Staging files, _SUCCESS markers, __MACOSX folders and Excel's lock files. _day=1 is a partition."""
    return name.startswith((".", "_", "~$")) and name not in ("./", "../") and not re.match(r"_\w*=", name)


def is_marker(name: str) -> bool:
    """What no glob is meant to match. `_2020.csv` may well be data."""
    return bool(re.fullmatch(r"_[^.=]*|~\$.*", name))


def glob_matches(tree: Tree, folder: str, pattern: list[str], above: tuple[str, ...] = ()) -> Iterator[str]:
    if not pattern or pattern == [""]:
        yield folder
        return
    first, *rest = ["**", "*"] if pattern == ["**"] else pattern
    if first in ("", ".", ".."):
        yield from glob_matches(tree, folder + first + "/" if first else folder, rest, above)
        return
    names = [name for name in tree.children(folder) if (first[0] == "." or name[0] != ".") and not is_system_file(name)]
    if first == "**":
        if (real := tree.real(folder)) not in above:
            yield from glob_matches(tree, folder, rest)
            for name in names:
                if name.endswith("/") and not is_marker(name):
                    yield from glob_matches(tree, folder + name, pattern, (*above, real))
        return
    # On Windows, a pattern for the disk ignores case.
    matches = fnmatch if isinstance(tree, DiskTree) else fnmatchcase
    for name in names:
        bare = name.removesuffix("/")
        if bare == first or (matches(bare, first) and not is_marker(name)):
            if name.endswith("/"):
                yield from glob_matches(tree, folder + name, rest)
            elif not rest:
                yield folder + name
