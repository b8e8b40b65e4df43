"""Follow a `root` through arrays, positions and objects, in a file that is held whole."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rowmill.readers.files.content import MAX_RECORD_BYTES, Content, Span
from rowmill.readers.json.features import crs_of
from rowmill.readers.json.outline import SCALARS, Key, Sort
from rowmill.readers.json.repeating import Inherited
from rowmill.readers.json.row_names import Extent
from rowmill.readers.json.structure import diagnose, too_deep
from rowmill.readers.json.tape import Framing, JsonTape, TapeValues, copied
from rowmill.readers.json.values import Placed
from rowmill.schema.arrays import Numbers
from rowmill.schema.errors import OptionError, ReadError, suggest

_POSITION = re.compile(r"[0-9]{1,9}")


class Reached(NamedTuple):
    """What a root leads to. Offsets count from the start of the file."""

    ranges: list[tuple[int, int]]
    """The insides of arrays, and whole objects."""
    is_one_object: bool
    inherited: list[Inherited]
    others: list[Extent]
    """The arrays beside the path."""
    crs: str | None


class _Level(NamedTuple):
    """All the values at one depth of the path. Positions have narrowed them to those that are `kept`."""

    path: str
    values: TapeValues
    kept: Numbers
    repeats: bool

    @property
    def members(self) -> Mapping[Key, Placed]:
        return self.values.members() or {}

    def member(self, key: Key) -> "_Level":
        rows, inner = self.members[key]
        assert isinstance(inner, TapeValues)
        kept = self.kept if rows is None else self.kept[rows]
        return _Level(f"{self.path}{key.name}.", inner, kept, self.repeats)

    def items(self, position: str = "") -> "_Level":
        offsets, inner = self.values.contents
        owners = np.repeat(np.arange(len(self.values)), np.diff(offsets))
        if not position:
            return _Level(self.path, inner, self.kept[owners], True)
        is_there = np.arange(len(inner)) - offsets[owners] == int(position)
        return _Level(f"{self.path}{position}.", inner, self.kept[owners] & is_there, self.repeats)

    def extents(self, brackets: bytes, base: int) -> list[tuple[int, int]]:
        """Where the kept values are that open with one of these brackets. An array's own are left out."""
        firsts = self.values.first_bytes
        which, trim = self.kept & np.isin(firsts, list(brackets)), firsts == ord("[")
        starts, ends = self.values.starts + base + trim, self.values.ends + base - trim
        return list(zip(starts[which].tolist(), ends[which].tolist(), strict=True))


def reach(content: Content, start: int, root: str, known: list[str]) -> Reached:
    """`known` are the paths of the outermost arrays, to suggest if the root leads nowhere."""
    if content.size > MAX_RECORD_BYTES:
        raise OptionError(
            f"{content.name}: the root {root!r} does not lead through objects to an array, and any other root has the "
            f"limit of 64 MB on the file. Read an outermost array, and `explode` its lists. {suggest(root, known)}"
        )
    records = _parsed(Span(content, start, content.size, True))
    level, rest, ancestors = _Level("", records, np.ones(len(records), np.bool_), False), f"{root}.", []
    while rest:
        step = rest.partition(".")[0]
        # A key may have dots of its own.
        keys = [key for key in level.members if rest.startswith(f"{key.name}.")]
        if keys and level.extents(b"{", start):
            key = max(keys, key=lambda each: len(each.name))
            ancestors.append(level)
            level, rest = level.member(key), rest[len(key.name) + 1 :]
        elif Sort.LIST not in level.values.sorts:
            break
        elif _POSITION.fullmatch(step):
            level, rest = level.items(step), rest[len(step) + 1 :]
        else:
            level = level.items()
    if rest or not (ranges := level.extents(b"[{", start)):
        inner = [level.member(key) for key in level.members]
        deeper = [each.path[:-1] for each in inner if each.values.sorts not in SCALARS]
        raise OptionError(f"{content.name}: there is no array at the root {root!r}. {suggest(root, known + deeper)}")
    data = records.tape.data
    is_one_object = len(ranges) == 1 and not level.repeats and not level.extents(b"[", start)
    beside = (each.member(key) for each in ancestors for key in each.members)
    return Reached(
        [(begin, end) for begin, end in ranges if data[begin - start : end - start].max(initial=0) > ord(" ")],
        is_one_object,
        _inherited(ancestors, level, start),
        [
            Extent(each.path[:-1], *extent)
            for each in beside
            if not f"{root}.".startswith(each.path)
            for extent in each.extents(b"[", start)
        ],
        _crs(content.name, ancestors[-1]) if root.rpartition(".")[2] == "features" else None,
    )


def _crs(source: str, collections: _Level) -> str | None:
    """The reference system that GeoJSON collections name, if any does."""
    if not {Key("crs"), Key("type")} <= collections.members.keys():
        return None
    if '"FeatureCollection"' not in collections.member(Key("type")).values.json().to_pylist():
        return None
    named = collections.member(Key("crs"))
    found = {crs_of(json.loads(text)) for text in named.values.take(named.kept).json().to_pylist()}
    if found and named.kept.sum() < collections.kept.sum():
        found.add(crs_of(None))
    if len(found) > 1:
        raise ReadError(f"{source}: the collections differ in their `crs`. Choose one by its position in the root.")
    return found.pop() if found else None


def _parsed(span: Span) -> TapeValues:
    data, size = span.read_text(), span.end - span.start
    tape, content = JsonTape(data, size, Framing.STREAM), span.content
    if tape.too_deep >= 0:
        raise too_deep(content.name, content.line_at(span.start + tape.too_deep))
    if tape.fault >= 0:
        text = data[tape.fault : size].tobytes().decode()
        raise diagnose(content.name, text, content.line_at(span.start + tape.fault), ("",))
    return tape.records


def _inherited(ancestors: list[_Level], last: _Level, base: int) -> list[Inherited]:
    """The plain members of the ancestors that repeat. A name that is used further in gets a prefix."""
    own = {key.name for level in (last, last.items()) for key in level.members}
    found: list[Inherited] = []
    for ancestor in reversed([each for each in ancestors if each.repeats]):
        prefix, columns = ancestor.path[:-1].rpartition(".")[2] or "parent", []
        for key, (rows, _) in ancestor.members.items():
            values = ancestor.member(key).values
            if values.sorts in SCALARS and values is not last.values:
                name = f"{prefix}.{key.name}" if key.name in own else key.name
                written = copied(values.tape.data, values.starts, values.ends)
                texts = Placed(rows, values).spread(written, len(ancestor.values))
                columns.append(Inherited(name, ancestor.values.starts + base, texts))
        own |= {column.name for column in columns}
        found = columns + found
    return found
