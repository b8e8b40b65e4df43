"""Records as the places of their values, sorted by path, from which each column is copied as it was written."""

import enum
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.readers.json import tokenizer
from rowmill.readers.json.outline import Key, Numerals, Sort
from rowmill.readers.json.paths import count_before
from rowmill.readers.json.values import Placed, Values
from rowmill.schema import arrays
from rowmill.schema.arrays import SPARE, Bytes, Numbers, padded
from rowmill.schema.caching import cached_property
from rowmill.schema.entity import MAX_COLUMNS
from rowmill.schema.overriding import override
from rowmill.schema.parsing.digits import DOUBLE_DIGITS
from rowmill.schema.types import MAX_NESTING

RECORDS, DAMAGED = 0, 1
"""The paths that every tape has."""

# The traits of a path: the sorts of its values, and then these.
_NULL, _NAN, _INFINITY, _POINT, _EXPONENT, _ESCAPE = (2**bit for bit in range(16, 22))
_TRAITS = {
    "tf": Sort.BOOLEAN.value,
    "0123456789": Sort.NUMBER.value,
    '"': Sort.STRING.value,
    "[": Sort.LIST.value,
    "{": Sort.OBJECT.value,
    "n": _NULL,
    "N": _NAN,
    "I": _INFINITY,
    ".": _POINT,
    "e": _EXPONENT,
    "\\": _ESCAPE,
}
_TRAIT_OF = np.zeros(128, np.int32)
for _bytes, _trait in _TRAITS.items():
    _TRAIT_OF[list(_bytes.encode())] = _trait


class Framing(enum.Enum):
    """How records are set apart."""

    LINES = enum.auto()
    """Each line holds whole records, so a bad one harms no other."""
    STREAM = enum.auto()
    """One follows another, on any number of lines."""
    ARRAY = enum.auto()
    """They are the items of an array, whose own brackets are left out."""


class PathTree:
    """The paths that a tokenizer found."""

    def __init__(self, found: Any) -> None:
        self.parents, self.items, self.widths, self.traits, self._name_ends = (
            np.asarray(each)[: found.path_count].tolist()
            for each in (found.parents, found.items, found.widths, found.traits, found.name_ends)
        )
        self.names = bytes(found.names[: self._name_ends[-1]])

    def name(self, path: int) -> str:
        return self.names[self._name_ends[path - 1] : self._name_ends[path]].decode(errors="surrogatepass")

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """The paths under each path, in the order in which they appear."""
        found = defaultdict(list)
        for path, parent in enumerate(self.parents):
            found[parent].append(path)
        return found


class Tape(PathTree):
    """The values that a tokenizer found. One value lies within another just when it starts within it."""

    def __init__(self, data: Bytes, size: int, tokenize: Callable[[int, int], Any]) -> None:
        """`tokenize` is given the room for paths and for values, and gives the `Paths` that it filled."""
        most_paths, most_values = 2**8, size // 6 + 8
        while (found := tokenize(most_paths, most_values)).lacks_paths or found.lacks_values:
            most_paths *= 16 if found.lacks_paths else 1
            most_values = size + 8 if found.lacks_values else most_values
        super().__init__(found)
        bounds = arrays.offsets_of(np.asarray(found.counts)[: found.path_count])
        self.data, self._bounds = data, bounds.tolist()
        self._starts, self._ends = np.empty(found.value_count, np.int32), np.empty(found.value_count, np.int32)
        found.sort(bounds, self._starts, self._ends)

    def extents(self, path: int) -> tuple[Numbers, Numbers]:
        """The offsets at which the values of a path start and end."""
        own = slice(self._bounds[path], self._bounds[path + 1])
        return self._starts[own], self._ends[own]


def offsets_within(outer: Numbers, inner: Numbers) -> Numbers:
    """Given where values start: the first of the inner ones that each outer one may hold, and then their number."""
    offsets = np.empty(len(outer) + 1, np.int32)
    count_before(inner, outer, offsets)
    offsets[-1] = len(inner)
    return offsets


def owners(outer: Numbers, inner: Numbers) -> Numbers | None:
    """Which outer value holds each inner one, where none holds two. None if each holds one."""
    if len(outer) == len(inner):
        return None
    rows = np.empty(len(inner), np.int32)
    count_before(outer[1:], inner, rows)
    return rows


def _room(starts: Numbers, ends: Numbers) -> tuple[Bytes, Numbers]:
    size = int(ends.sum(dtype=np.uint32)) - int(starts.sum(dtype=np.uint32))
    offsets = np.empty(len(starts) + 1, np.int32)
    offsets[0] = 0
    # The sums wrap around, and their difference does not.
    return np.empty(size % 2**32 + SPARE, np.uint8), offsets


def copied(data: Bytes, starts: Numbers, ends: Numbers, trim: int = 0) -> pa.Array:
    """Stretches of padded data as strings, less `trim` bytes at each side."""
    out, offsets = _room(starts, ends)
    tokenizer.copy_texts(data, starts, ends, trim, out, offsets)
    return arrays.from_text_buffers(offsets, out)


def rewritten(copy: Callable[..., Any], data: Bytes, starts: Numbers, ends: Numbers) -> pa.Array:
    """Stretches of padded data as strings, through a compiled loop that makes none of them longer."""
    out, offsets = _room(starts, ends)
    copy(data, starts, ends, out, offsets)
    return arrays.from_text_buffers(offsets, out)


class JsonTape(Tape):
    decimals: Numbers = np.zeros(0, np.int32)
    """Where the numbers start that are known to be decimals."""

    def __init__(self, data: Bytes, size: int, framing: Framing, pairs: bool = False) -> None:
        """The data is padded with zeros after `size`. With `pairs`, a record is a list of its keys and values."""
        self.fault = self.too_deep = -1
        """Where the first record starts that is not JSON, unless they are LINES; and the first value too deep."""

        def tokenize(most_paths: int, most_values: int) -> tokenizer.Tokenizer:
            found = tokenizer.Tokenizer(data, most_paths, most_values, MAX_COLUMNS, MAX_NESTING, _TRAIT_OF)
            if framing is Framing.LINES:
                found.read_lines(size)
            else:
                self.fault = found.read_values(size, framing is Framing.ARRAY, pairs)
            self.too_deep, self.longest, self.twins = found.too_deep, found.longest, found.twins
            return found

        super().__init__(data, size, tokenize)

    @classmethod
    def of(cls, texts: pa.Array, pairs: bool = False) -> "JsonTape":
        """With a record for each text."""
        offsets, data = arrays.text_buffers(texts)
        joined = np.insert(data, offsets[1:], ord(" "))
        return cls(padded(joined), len(joined), Framing.STREAM, pairs)

    @property
    def records(self) -> "TapeValues":
        return self.values(RECORDS)

    def values(self, path: int) -> "TapeValues":
        return TapeValues(self, *self.extents(path), (self, path))


class TapeValues(Values):
    """Some values of a tape, in the order of the text. Until they are `placed`, there may be nulls among them."""

    def __init__(
        self, tape: JsonTape, starts: Numbers, ends: Numbers, home: tuple[JsonTape, int] | None = None, less: int = 0
    ) -> None:
        """`home` is the path that has just these values, but for those with a trait in `less`."""
        self.tape, self.starts, self.ends, self._known_home, self._less = tape, starts, ends, home, less

    @override
    def __len__(self) -> int:
        return len(self.starts)

    def take(self, which: Numbers | slice) -> "TapeValues":
        return TapeValues(self.tape, np.ascontiguousarray(self.starts[which]), np.ascontiguousarray(self.ends[which]))

    @cached_property
    def _home(self) -> tuple[JsonTape, int, Numbers]:
        """A tape and path that hold just these values, and their starts there. Some of a path's are read anew."""
        if self._known_home:
            return *self._known_home, self.starts
        tape = JsonTape.of(copied(self.tape.data, self.starts, self.ends))
        return tape, RECORDS, tape.extents(RECORDS)[0]

    @cached_property
    def _traits(self) -> int:
        tape, path, _ = self._home
        return int(tape.traits[path]) & ~self._less

    @property
    def first_bytes(self) -> Bytes:
        return self.tape.data.take(self.starts)

    def _without(self, trait: int, first: str) -> Placed:
        if not self._traits & trait:
            return Placed(None, self)
        tape, path, starts = self._home
        # On the tape that was read anew, if there is one.
        own = self if self._known_home else tape.values(path)
        rows = np.flatnonzero(own.first_bytes != ord(first))
        return Placed(rows, TapeValues(tape, starts[rows], own.ends[rows], (tape, path), self._less | trait))

    def placed(self) -> Placed:
        return self._without(_NULL, "n")

    @property
    @override
    def without_nans(self) -> Placed:
        return self._without(_NAN, "N")

    @cached_property
    @override
    def sorts(self) -> Sort:
        return Sort(self._traits % _NULL | Sort.NUMBER.value * bool(self._traits & (_NAN | _INFINITY)))

    def are_all(self, sort: Sort) -> bool:
        return self.sorts is sort and not self._traits & _NULL

    @property
    @override
    def has_decimals(self) -> bool:  # type: ignore[override]
        return bool(len(self.tape.decimals) and np.isin(self.starts, self.tape.decimals).any())

    @property
    @override
    def short_numerals(self) -> Numerals | None:
        tape, path, _ = self._home
        if self._traits & (_NAN | _INFINITY | _EXPONENT) or tape.longest[path] > DOUBLE_DIGITS:
            return None
        return Numerals.FRACTION if self._traits & _POINT else Numerals.PLAIN

    @property
    @override
    def numerals(self) -> pa.Array:
        return copied(self.tape.data, self.starts, self.ends)

    @property
    @override
    def is_unicode(self) -> bool:
        if not self._traits & _ESCAPE:
            return True
        quoted = self if self.sorts is Sort.STRING else self.take(self.first_bytes == ord('"'))
        try:
            quoted.strings.validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    @cached_property
    @override
    def strings(self) -> pa.Array:
        if self._traits & _ESCAPE:
            return rewritten(tokenizer.copy_unescaped, self.tape.data, self.starts, self.ends)
        return copied(self.tape.data, self.starts, self.ends, trim=1)

    @override
    def booleans(self) -> pa.Array:
        return arrays.from_numpy(self.first_bytes == ord("t"))

    @override
    def json(self) -> pa.Array:
        return rewritten(tokenizer.copy_compact, self.tape.data, self.starts, self.ends)

    @property
    def contents(self) -> "tuple[Numbers, TapeValues]":
        """As `items`, with the nulls."""
        tape, path, starts = self._home
        inner = tape.values(tape.items[path]) if tape.items[path] else self.take(slice(0))
        return offsets_within(starts, inner.starts), inner

    @cached_property
    @override
    def items(self) -> tuple[Numbers, Placed]:
        offsets, values = self.contents
        return offsets, values.placed()

    def pairs(self) -> "tuple[Numbers, TapeValues, TapeValues]":
        """For objects whose keys may be data: how many members each has, and the keys and values of them all."""
        offsets, both = JsonTape.of(copied(self.tape.data, self.starts, self.ends), pairs=True).records.contents
        return np.diff(offsets) // 2, both.take(slice(0, None, 2)), both.take(slice(1, None, 2))

    @override
    def find_members(self, limit: int) -> dict[Key, Placed] | None:
        tape, parent, starts = self._home
        if tape.widths[parent] > limit:
            return None
        members, repeats = {}, dict[int, Key]()
        for path in tape.members.get(parent, ()):
            key = repeats.get(path) or Key(tape.name(path))
            if twin := tape.twins[path]:
                repeats[twin] = Key(key.name, key.repeat + 1)
            values = tape.values(path)
            members[key] = Placed(owners(starts, values.starts), values)
        return members
