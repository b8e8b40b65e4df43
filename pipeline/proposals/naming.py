"""What the names of tables and columns say about keys. Values alone would link any two columns of small numbers."""

import re
from collections.abc import Sequence
from functools import lru_cache

_IDENTIFYING = {"id", "key", "code", "no", "nr", "num", "number", "uuid", "guid", "ref", "pk", "fk", "sku", "cd"}
_ORDERING = {"sequence", "seq", "line", "position", "index", "rank", "version", "date", "day", "month", "year"}
_ABOVE = {"parent", "manager", "supervisor", "reportsto"}
_IRREGULAR = {"people": "person", "children": "child", "staff": "employee"}


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """`CustomerID`, `customer id` and `customerid` are all customer and id."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).casefold()) or [""]
    run_on = re.fullmatch(r"(.{4,})(id|key|code)", words[-1])
    return (*words[:-1], *run_on.groups()) if run_on else tuple(words)


def _stem(column: str) -> tuple[str, ...]:
    words = _words(column)
    return words[:-1] if words[-1] in _IDENTIFYING else words


def _singulars(words: Sequence[str]) -> set[str]:
    start, last = "".join(words[:-1]), words[-1]
    forms = {last, last.removesuffix("s"), last.removesuffix("es"), re.sub("ies$", "y", last), _IRREGULAR.get(last)}
    return {start + form for form in forms if form}


def _endings(words: Sequence[str]) -> set[str]:
    return {"".join(words[start:]) for start in range(len(words))}


def is_identifier(column: str) -> bool:
    return _words(column)[-1] in _IDENTIFYING


def is_ordinal(column: str) -> bool:
    return not _ORDERING.isdisjoint(_words(column)[-2:])


def ownership(table: str, column: str) -> int:
    """3 for `orders.order_id` or `orders.id`, 2 for `orders.order` or `orders.code`, 1 for `old_orders.order_id`."""
    stem, words = "".join(_stem(column)), _words(table)
    if not stem or stem in _singulars(words):
        return 3 if _words(column)[-1] in ("id", "key") else 2
    return int(is_identifier(column) and any(stem in _singulars([word]) for word in words))


def extends(table: str, other: str) -> bool:
    """As `route_notes` does `routes`."""
    words, start = _words(table), _words(other)
    return len(words) > len(start) and not _singulars(words[: len(start)]).isdisjoint(_singulars(start))


def are_alike(one: str, other: str) -> bool:
    return "".join(_words(one)) == "".join(_words(other))


def points_to(table: str, column: str, parent: str, key: str) -> bool:
    """Whether a column's name says that it refers to a table's key."""
    stem = _stem(column)
    if not stem:
        return are_alike(column, key) and _words(key)[-1] == "sku" and table != parent
    if table == parent and (stem[0] in _ABOVE or "".join(stem) in _ABOVE):
        return True
    if _stem(key) and "".join(_words(key)) in _endings(_words(column)):
        return True
    names = _singulars(_words(parent)) | _singulars(_words(parent)[-1:])
    return not names.isdisjoint(_endings(stem))
