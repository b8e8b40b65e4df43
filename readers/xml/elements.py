"""Elements seen as the values of JSON are, so that they become columns by the same rules."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rowmill.readers.json.outline import Key, Sort
from rowmill.readers.json.tape import Tape, copied, offsets_within, owners, rewritten
from rowmill.readers.json.values import Placed, Values
from rowmill.readers.xml.namespaces import local_name
from rowmill.readers.xml.survey import Element
from rowmill.readers.xml.tokenizer import XmlTokenizer, copy_decoded
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Bytes, Numbers
from rowmill.schema.entity import MAX_COLUMNS
from rowmill.schema.formatting import concat, to_json
from rowmill.schema.overriding import override
from rowmill.schema.types import MAX_NESTING

OWN_TEXT = Key("#text")
_ABSENT = 1
"""A path that XML puts nothing in."""


class XmlTape(Tape):
    def __init__(self, data: Bytes) -> None:
        def tokenize(most_paths: int, most_values: int) -> XmlTokenizer:
            found = XmlTokenizer(most_paths, MAX_COLUMNS, MAX_NESTING, 0)
            found.read(data, 0, most_values)
            return found

        super().__init__(data, len(data), tokenize)

    def children(self, path: int) -> dict[str, int]:
        return {self.name(each): each for each in self.members.get(path, ())}

    def path_of(self, tags: Sequence[str]) -> int:
        path = 0
        for tag in tags:
            path = self.children(path).get(tag, _ABSENT)
        return path


class Texts(Values):
    is_unicode = True

    def __init__(self, tape: Tape, path: int, sorts: Sort = Sort.STRING) -> None:
        self._data, self._sorts = tape.data, sorts
        self.starts, self._ends = tape.extents(path)

    @override
    def __len__(self) -> int:
        return len(self.starts)

    @property
    @override
    def sorts(self) -> Sort:
        return self._sorts

    @property
    @override
    def strings(self) -> pa.Array:
        return rewritten(copy_decoded, self._data, self.starts, self._ends)

    @override
    def json(self) -> pa.Array:
        return to_json(self.strings)


class Elements(Values):
    """Elements as objects. They have every member that the file has at their path, so all partitions agree."""

    def __init__(self, tape: XmlTape, path: int, element: Element, text_key: Key = OWN_TEXT) -> None:
        self._tape, self._path, self._element, self._text_key = tape, path, element, text_key
        self.starts, self._ends = tape.extents(path)

    @override
    def __len__(self) -> int:
        return len(self.starts)

    @property
    @override
    def sorts(self) -> Sort:
        return Sort.OBJECT

    @classmethod
    def as_records(cls, tape: XmlTape, path: int, element: Element) -> "Elements":
        """A record's own text takes the record's name."""
        name = local_name(element.tag)
        return cls(tape, path, element, Key(name, name in element.members))

    @property
    def tag(self) -> str:
        return self._element.tag

    def child(self, tag: str) -> tuple[str, "Elements"]:
        """The name of the member with this tag, and its elements as records."""
        name, member = next(entry for entry in self._element.members.items() if entry[1].tag == tag)
        return name, self.as_records(self._tape, self._tape.children(self._path).get(tag, _ABSENT), member)

    @override
    def json(self) -> pa.Array:
        """Too deep or too varied for a type, each is kept as a string of its XML."""
        return to_json(copied(self._tape.data, self.starts, self._ends))

    @override
    def find_members(self, limit: int) -> dict[Key, Placed] | None:
        if len(self._element.members) > limit:
            return None
        members = {self._text_key: self._texts(self.starts)} if self._element.has_text else {}
        children = self._tape.children(self._path)
        for name, member in self._element.members.items():
            inner = Elements(self._tape, children.get(member.tag, _ABSENT), member)
            if member.repeats:
                lists = Repeats(offsets_within(self.starts, inner.starts), inner.placed(inner.starts))
                members[Key(name)] = Placed(lists.rows, lists)
            else:
                members[Key(name)] = inner.placed(self.starts)
        return members

    def placed(self, outer: Numbers) -> Placed:
        """These elements, or their texts if they have nothing else, in the rows that start at `outer`."""
        return Placed(owners(outer, self.starts), self) if self._element.members else self._texts(outer)

    def _texts(self, outer: Numbers) -> Placed:
        path = self._path if self._element.tag.startswith("@") else self._tape.items[self._path] or _ABSENT
        texts = Texts(self._tape, path, Sort.STRING if self._element.has_text else Sort.NULL)
        return Placed(owners(outer, texts.starts), texts)


class Repeats(Values):
    """An element that its parent may have several of, as a list for each parent that has any."""

    def __init__(self, offsets: Numbers, items: Placed) -> None:
        self.rows = np.flatnonzero(np.diff(offsets))
        self._offsets, self._items = np.append(offsets[self.rows], offsets[-1]), items

    @override
    def __len__(self) -> int:
        return len(self.rows)

    @property
    @override
    def sorts(self) -> Sort:
        return Sort.LIST

    @property
    @override
    def items(self) -> tuple[Numbers, Placed]:
        return self._offsets, self._items

    @override
    def json(self) -> pa.Array:
        texts = self._items.spread(self._items.values.json(), int(self._offsets[-1])).fill_null(arrays.scalar("null"))
        lists = pa.ListArray.from_arrays(arrays.from_numpy(self._offsets), texts)
        return concat("[", pc.binary_join(lists, arrays.scalar(",")), "]")
