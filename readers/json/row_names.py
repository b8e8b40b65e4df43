"""Find the names for rows that are arrays, in a list elsewhere in the document."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rowmill.readers.files.content import Content
from rowmill.schema.parsing.families import NULL, TEXT, family_of_text

_MAX_LIST_BYTES = 2**22
_SAYS_COLUMNS = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:(?:col|column|field|head|header|heading|var|variable)(?:_?(?:name|label))?s?)$"
)
_NAME_KEYS = ("name", "columnname", "fieldname", "column", "field", "id", "key", "code", "label", "title", "text")


class Extent(NamedTuple):
    """The inside of an array, with the dotted path that leads to it."""

    path: str
    start: int
    end: int


def says_columns(path: str) -> bool:
    return bool(_SAYS_COLUMNS.search(path))


def find_names(content: Content, lists: Sequence[Extent], width: int) -> tuple[str, list[str]] | None:
    """The path and names of the one list of `width` names. One under a key such as `columns` outweighs others."""
    if not lists:
        return None
    found: dict[bool, dict[tuple[str, ...], str]] = {True: {}, False: {}}
    with content.open() as stream:
        for each in lists:
            if each.end - each.start <= _MAX_LIST_BYTES:
                names = _names(stream.read_at(each.end - each.start, each.start), width)
                if names and (says_columns(each.path) or are_distinct_words(names)):
                    found[says_columns(each.path)].setdefault(tuple(names), each.path)
    best = [(path, list(names)) for names, path in (found[True] or found[False]).items()]
    return best[0] if len(best) == 1 else None


def are_distinct_words(names: list[str]) -> bool:
    return len(set(names)) == len(names) and family_of_text(names[0]) in (TEXT, NULL)


def _names(inside: bytes, width: int) -> list[str]:
    """The items if they are strings, or else the member by which each item names its column."""
    try:
        items: list[Any] = json.loads(b"[%b]" % inside)
    except (ValueError, RecursionError):
        return []  # Arrays outside the root need not be valid.
    if len(items) != width:
        return []
    choices = [items]
    if all(isinstance(item, dict) for item in items):
        folded = [{key.lower().replace("_", ""): value for key, value in item.items()} for item in items]
        choices = [[item.get(key) for item in folded] for key in _NAME_KEYS]
    return next((names for names in choices if all(isinstance(name, str) for name in names)), [])
