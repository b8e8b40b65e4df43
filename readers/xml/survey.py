"""One pass over an XML file: which elements it has, which of them are the records, and where it may be cut."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import attrs
import numpy as np

from rowmill.readers.files.content import MAX_RECORD_BYTES, record_too_long
from rowmill.readers.json.tape import PathTree
from rowmill.readers.xml.document import XmlDocument
from rowmill.readers.xml.namespaces import Scope, declared_prefix, full_name, is_for_validators, local_name
from rowmill.readers.xml.tokenizer import XmlTokenizer
from rowmill.schema.advice import option
from rowmill.schema.arrays import padded
from rowmill.schema.entity import MAX_COLUMNS
from rowmill.schema.errors import OptionError, ReadError, listing, quote, suggest
from rowmill.schema.types import MAX_NESTING

_MOST_PATHS = 2**16
_CLEAR_LEAD = 3
"""How many times as large as any other the repeated element must be, to be taken for the records."""
_FEWEST_OBSERVATIONS = 10
_MOST_KEY_BYTES = 4096
"""What a series has beside its observations is copied to each of them, so it must be small."""
_SEVERAL = "<several>"


class MixedPrefixes(Exception):
    """Two tags may be one name, or one tag two names. The `expanded` document has no such tags."""


@attrs.frozen(kw_only=True)
class Element:
    """What the elements at one path are like throughout the file. An attribute is one with only text."""

    tag: str
    """As written, with an @ before an attribute."""
    has_text: bool
    repeats: bool
    """Some parent has more than one."""
    members: Mapping[str, "Element"]
    """By their names in the table."""


@attrs.frozen(kw_only=True)
class Occurrences:
    """Where the elements at one path are."""

    element: Element
    tags: tuple[str, ...]
    """From the outermost element to this one."""
    inner: Sequence["Occurrences"]
    count: int
    size: int
    cuts: Mapping[int, int]
    """The start of the first, and the ends of some, with that of the last. Each has the tokenizer's `spaces` there."""

    @property
    def path(self) -> str:
        return ".".join(map(local_name, self.tags))

    @property
    def prefixed_path(self) -> str:
        return "/" + "/".join(self.tags)

    @property
    def only_wraps(self) -> bool:
        return len(self.element.members) == 1 and not self.element.has_text

    @property
    def has_only_attributes(self) -> bool:
        return not any(each.element.has_text for each in self.descendants())

    @property
    def items(self) -> "Occurrences | None":
        """The many inner elements that make up most of these."""
        inner = (each for child in self.inner for each in child.descendants(into_repeated=False))
        many = (each for each in inner if each.count >= _FEWEST_OBSERVATIONS * self.count)
        return next((each for each in many if 2 * each.size > self.size), None)

    @property
    def observations(self) -> "Occurrences | None":
        """The innermost items, if these are series: all else that they hold is a short key, in attributes."""
        if not (items := self.items) or not items.element.members:
            return None
        around = [each for each in self.descendants() if each.tags[: len(items.tags)] != items.tags]
        beside = sum(each.size for each in around if each.tags != items.tags[: len(each.tags)])
        is_too_long = any(end - start > MAX_RECORD_BYTES for start, end in pairwise(self.cuts))
        if is_too_long or beside > _MOST_KEY_BYTES * self.count or any(each.element.has_text for each in around):
            return None
        return items.observations or items

    def descendants(self, into_repeated: bool = True) -> Iterator["Occurrences"]:
        yield self
        for each in self.inner if into_repeated or not self.element.repeats else ():
            yield from each.descendants(into_repeated)


def survey(document: XmlDocument, spacing: int, lists: Sequence[str]) -> Occurrences:
    """The outermost element, with cuts about `spacing` bytes apart. Elements named in `lists` count as repeated."""
    name, cuts = document.file.name, defaultdict[int, dict[int, int]](dict)
    found, rest, base = XmlTokenizer(_MOST_PATHS, MAX_COLUMNS, MAX_NESTING, spacing), b"", document.start
    waiting: list[bytes] = []
    for block in document.blocks():
        waiting.append(block)
        # Unfinished markup is read again from its start, so it waits until it has doubled or is past the limit.
        if block and sum(map(len, waiting)) < min(len(rest), MAX_RECORD_BYTES - len(rest)):
            continue
        text, waiting = b"".join([rest, *waiting]), []
        done = found.read(padded(np.frombuffer(text, np.uint8)), base, len(text) // 2 + 1)
        for path, spaces, end in found.found().tolist():
            cuts[path][base + end] = spaces
        rest, base = text[done:], base + done
        if found.too_deep >= 0:
            place = f"{name}, line {document.line_at(found.too_deep)}"
            raise ReadError(f"{place}: XML is nested deeper than the limit of {MAX_NESTING}. Check the file.")
        if len(rest) > MAX_RECORD_BYTES:
            raise record_too_long(name, document.line_at(base))
        if found.lacks_paths or np.max(found.widths[3:]) > MAX_COLUMNS:
            if re.search(rb"@xmlns[:=]", PathTree(found).names):
                raise MixedPrefixes
            raise ReadError(f"{name}: the elements have more than the limit of {MAX_COLUMNS:,} names. Check the file.")
    tree = PathTree(found)

    def scope_at(path: int, outer: Scope) -> Scope:
        """The namespace of each prefix, or _SEVERAL where the elements at this path disagree on it."""
        scope, own = dict(outer), dict[str, str]()
        for each in tree.members.get(path, ()):
            tag, _, uri = tree.name(each).partition("=")
            if (prefix := declared_prefix(tag)) is not None:
                is_agreed = found.totals[each] == found.totals[path] or outer.get(prefix, prefix) == uri
                scope[prefix] = uri if own.setdefault(prefix, uri) == uri and is_agreed else _SEVERAL
        return scope

    def gather(path: int, tags: tuple[str, ...], scope: Scope) -> Occurrences:
        inner, names = [], set()
        for each in tree.members.get(path, ()):
            if declared_prefix((tag := tree.name(each)).partition("=")[0]) is not None:
                continue
            own = scope_at(each, scope)
            if (full := full_name(tag, own)) in names or full[0] == _SEVERAL:
                raise MixedPrefixes
            names.add(full)
            if not is_for_validators(tag, own):
                inner.append(gather(each, (*tags, tag), own))
        uses = Counter(local_name(each.element.tag) for each in inner)
        members = {
            (local if uses[local := local_name(each.element.tag)] == 1 else each.element.tag): each.element
            for each in inner
        }
        has_text = bool(tree.items[path]) or tags[-1].startswith("@")
        repeats = bool(found.repeats[path]) or bool(found.totals[path] and local_name(tags[-1]) in lists)
        return Occurrences(
            element=Element(tag=tags[-1], has_text=has_text, repeats=repeats, members=members),
            tags=tags,
            inner=[each for each in inner if each.count],
            count=found.totals[path],
            size=found.sizes[path],
            cuts=cuts[path] | {found.lasts[path]: 0},
        )

    [top] = tree.members[0]
    return gather(top, (tree.name(top),), scope_at(top, {}))


def _paths(choices: Sequence[Occurrences]) -> list[str]:
    """A `root` for each. Only their prefixes tell apart those that differ just in their namespaces."""
    uses = Counter(each.path for each in choices)
    return [each.path if uses[each.path] == 1 else each.prefixed_path for each in choices]


def named_records(top: Occurrences, root: str, name: str) -> Occurrences:
    """The elements whose path is `root`, or ends with it."""
    wanted = ".".join(map(local_name, root.strip("./").split("/"))) or top.path
    everything = list(top.descendants())
    found = [each for each in everything if each.prefixed_path == root]
    found = found or [each for each in everything if each.path == wanted]
    found = found or [each for each in everything if each.path.endswith("." + wanted)]
    if not found:
        names = {local_name(each.element.tag): None for each in everything}
        raise OptionError(f"{name}: there is no element {root!r}. {suggest(root, names)}")
    if len(found) > 1:
        paths = _paths(found)
        raise OptionError(f"{name}: {listing(paths)} all end in {root!r}. Choose one, as with {option(root=paths[0])}.")
    return found[0]


def series_of(top: Occurrences, records: Occurrences) -> Occurrences:
    """The series whose observations the records are, or else the records themselves."""
    for each in top.descendants():
        if each.tags == records.tags[: len(each.tags)]:
            # A file may have just one series. Elements nearer the top than that are about the file.
            is_lone = len(each.tags) == len(records.tags) - 1 > 2 and not each.only_wraps
            if (each.element.repeats or (is_lone and records.has_only_attributes)) and each.observations is records:
                return each
    return records


def likely_records(top: Occurrences, name: str) -> tuple[Occurrences, list[str]]:
    """The outermost element that repeats, or its observations, and what the user should know."""
    repeated = [each for each in top.descendants(into_repeated=False) if each.element.repeats]
    # A few plain values are a list within a record.
    tables = [each for each in repeated if each.element.members or 2 * each.size > top.size]
    if not tables:
        record = top
        # The outermost element's attributes are about the file.
        while len(record.inner) == 1 and record.inner[0].element.members and not record.element.has_text:
            if record is not top and not record.only_wraps:
                break
            record = record.inner[0]
        return record, [f"no element repeats as records do, so {quote(record.path)} is read as one record."]
    first, *others = sorted(tables, key=lambda each: -each.size)
    paths = _paths([first, *others])
    if others and first.size < _CLEAR_LEAD * others[0].size:
        raise OptionError(
            f"{name}: more than one element repeats as records do: {listing(_paths(tables), 20)}. "
            f"Choose one, as with {option(root=paths[0])}, or use {option(root='.')} to read the file as one record."
        )
    if observations := first.observations:
        return observations, [
            f"the records are the elements {quote(observations.path)}, each with the columns of its "
            f"{quote(first.path)}. For a row from each of those, use {option(root=first.path)}."
        ]
    if items := first.items:
        return first, [
            f"the records are the elements {quote(first.path)}, and each has its "
            f"{quote(local_name(items.element.tag))} elements in one list. "
            f"For a row from each of those, use {option(root=items.path)}, "
            "or the step `explode` to keep the record's other columns beside them."
        ]
    if all(each.only_wraps for each in top.descendants(into_repeated=False) if each is not first):
        return first, []
    advice = option(root=paths[1]) if others else "`root=PATH`"
    return first, [f"the records are the elements {quote(first.path)}. To choose others, use {advice}."]
