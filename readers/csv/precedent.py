"""Spare each of many plain files the search for its table, where it is plainly laid out as an earlier one is."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import attrs
import numpy as np

from rowmill.readers.csv.dialect import split_records
from rowmill.readers.csv.outline import Outline
from rowmill.readers.csv.sampling import blank_line
from rowmill.readers.files.content import Content, HeldContent, Span
from rowmill.readers.layout.body import agree
from rowmill.readers.layout.lines import EMPTY, KINDS, Line, kinds_of
from rowmill.readers.layout.sums import ends_in_a_sum
from rowmill.readers.partitions import Partition
from rowmill.readers.pools import Member, Pool
from rowmill.schema.arrays import Numbers
from rowmill.schema.parsing.column import Kind

_END_BYTES = 2**13
PartitionOf = Callable[[Span, Outline, Sequence[str | int]], Partition]
"""Takes the columns to pick, or none for all."""


class Precedent(NamedTuple):
    header: bytes
    kinds: str
    outline: Outline

    @classmethod
    def of(cls, content: Content, found: Outline) -> "Precedent | None":
        """None unless the file is a header on its first line, and then nothing but rows."""
        table, head, dialect = found.table, found.table.head, found.dialect
        if table.notices or table.suspects or table.skipped or found.skipped_lines or found.ruler:
            return None
        if (table.top, table.start) != (0, 1):
            return None
        if head.margin or dialect.escape or not 1 < head.usual_width == head.required == len(head.names):
            return None
        found = found._replace(table=table._replace(parts=["the header, line 1", "the rows, from line 2"]))
        return cls(content.read(0, found.start).to_pybytes(), "".join(KINDS[each] for each in head.families), found)

    def applied_to(self, content: Content, partition_of: PartitionOf) -> Outline | None:
        """The file must have the same header and no blank line, and start and end with rows of the same kinds."""
        rows = self._rows_in(content, partition_of)
        has_blank = blank_line(self.outline.dialect.mark.encode()).search(b"\n" + rows)
        return self.outline._replace(end=content.size) if rows and not has_blank else None

    def pool(self, files: Sequence[Content], partition_of: PartitionOf, columns: Sequence[str | int]) -> Pool | None:
        """The files that fit, read as one text. None if a record of theirs is no plain row, as a blank line is."""
        pieces = [self._rows_in(file, partition_of) for file in files]
        content, offsets = HeldContent(files[0].file, pieces), np.cumsum([0, *map(len, pieces)])
        batch = partition_of(Span(content, 0, content.size, True), self.outline, columns).read()
        if batch.block is None or batch.notices or batch.kinds is not Kind.TEXT:
            return None
        starts = np.append(batch.block.text.row_starts, content.size)
        firsts = np.searchsorted(starts, offsets)
        if not np.array_equal(starts[firsts], offsets):
            return None  # A quote runs on from one file into the next.

        def lines() -> Numbers:
            numbers = batch.line_numbers()
            return np.asarray(numbers - numbers[np.repeat(firsts[:-1], np.diff(firsts))] + 2)

        joined, spans = attrs.evolve(batch, lines=lines, parts=self.outline.table.parts), pairwise(firsts.tolist())
        return Pool(joined, [Member(place, range(a, b), joined) for place, (a, b) in enumerate(spans) if a < b])

    def _rows_in(self, file: Content, partition_of: PartitionOf) -> memoryview:
        """Nothing, unless the file fits."""
        raw, start = file.read(0, file.size).to_pybytes(), len(self.header)
        fits = bool(ends := self._ends(raw)) and all(line and self._is_record(line) for line in ends)
        if fits and any(line and self._has_gap(line) for line in (ends[0], ends[-1])):
            columns = partition_of(Span(file, start, file.size, True), self.outline, ()).read().table.columns
            fits = not ends_in_a_sum([each for each, kind in zip(columns, self.kinds, strict=False) if kind == "n"])
        return memoryview(raw if raw.endswith(b"\n") else raw + b"\n")[start:] if fits else memoryview(b"")

    def _ends(self, raw: bytes) -> list[Line | None]:
        """The first two rows and the last two, if the file has this header and dialect."""
        start = len(self.header)
        # Other quotes or escapes would make another dialect.
        is_other = (b"'" in raw and re.search(rb"(?<!\w)'", raw)) or (b"\\" in raw and b'\\"' in raw)
        first = raw[start : start + _END_BYTES].split(b"\n", 2)
        last = raw[max(start, len(raw) - _END_BYTES) :].rstrip(b"\r\n").rsplit(b"\n", 2)
        are_whole = len(first) == len(last) == 3 or len(raw) - start <= _END_BYTES
        if is_other or not (are_whole and raw.startswith(self.header)):
            return []
        return [self._line(each.removesuffix(b"\r")) for each in (*filter(None, first[:2]), *last[-2:])]

    def _line(self, raw: bytes) -> Line | None:
        dialect = self.outline.dialect
        record = next(split_records(raw.decode(errors="replace"), dialect), None)
        if not record or record.unclosed or raw.count(b'"') % 2 or b"\r" in raw or len(record.cells) != len(self.kinds):
            return None
        if dialect.quotes_all != (raw.count(b'"') >= 2 * len(record.cells)):
            return None
        return Line(0, 0, record.cells, kinds_of(record.cells))

    def _is_record(self, line: Line) -> bool:
        """One with a gap may be a note. If it is values with no label it may be a total, which arithmetic tells."""
        is_full = 2 * len(line.kinds.replace("-", "").replace(EMPTY, "")) > len(self.kinds)
        is_odd = line.is_remark or line.is_setting or line.is_comment or line.total_label
        may_be_note = self._has_gap(line) and not (line.left and line.has_values)
        return is_full and agree(line.kinds, self.kinds) and not (is_odd or may_be_note)

    def _has_gap(self, line: Line) -> bool:
        """A row with a date or a number for a key is a record whatever it lacks."""
        needed = (at for at, holds in enumerate(self.outline.table.head.always_filled) if holds)
        return line.kinds[:1] not in ("n", "d") and any(line.kinds[at : at + 1] in " -" for at in needed)
