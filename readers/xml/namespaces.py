"""A name is its namespace and its local part. The tokenizer compares spellings, so each name must have just one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, count

_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance"
_FOR_VALIDATORS = ("nil", "schemaLocation", "noNamespaceSchemaLocation")

Scope = Mapping[str, str]
"""The namespace of each prefix. The default one has the empty prefix."""


def local_name(tag: str) -> str:
    return tag.removeprefix("@").rpartition(":")[2]


def prefix_of(tag: str) -> str | None:
    """None for an attribute without one, to which the default namespace does not apply."""
    return tag.removeprefix("@").rpartition(":")[0] or (None if tag.startswith("@") else "")


def declared_prefix(tag: str) -> str | None:
    """The prefix that an attribute binds, if it is a declaration."""
    return tag[len("@xmlns:") :] if f"{tag}:".startswith("@xmlns:") else None


def full_name(tag: str, scope: Scope) -> tuple[str, str, bool]:
    """The namespace, the local part, and whether it is an attribute's. An undeclared prefix stands for itself."""
    prefix = prefix_of(tag)
    return "" if prefix is None else scope.get(prefix, prefix), local_name(tag), tag.startswith("@")


def is_for_validators(tag: str, scope: Scope) -> bool:
    namespace, local, is_attribute = full_name(tag, scope)
    return is_attribute and local in _FOR_VALIDATORS and (namespace == _INSTANCE or prefix_of(tag) == "xsi")


class Spellings:
    """One tag for each name under a path: the first that it was seen with, unless another name has that."""

    def __init__(self) -> None:
        self.inner: dict[str, Spellings] = defaultdict(Spellings)
        self._tags: dict[tuple[str, str, bool], str] = {}
        self._taken: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def of(self, tag: str, scope: Scope) -> str:
        if (name := full_name(tag, scope)) not in self._tags:
            numbered = (f"{'@' * name[2]}{prefix_of(tag) or 'ns'}{n}:{name[1]}" for n in self._numbers[tag])
            self._tags[name] = next(each for each in chain([tag], numbered) if each not in self._taken)
            self._taken.add(self._tags[name])
        return self._tags[name]
