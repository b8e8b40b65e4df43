"""Read JSON, JSON Lines and GeoJSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import ClassVar

import attrs

from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File
from rowmill.readers.json.choice import TOP
from rowmill.readers.json.columns import CELLS_PER_BYTE, ColumnPlan, revisable
from rowmill.readers.json.layout import SAMPLE_BYTES, JsonLayout, find_layout
from rowmill.readers.json.partition import JsonPartition, ParsedPiece
from rowmill.readers.json.row_names import find_names
from rowmill.readers.json.tables import find_rows
from rowmill.readers.json.tape import Framing
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.readers.pools import Poolable
from rowmill.readers.reader import FileReader
from rowmill.schema.errors import ReadError
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind

_SMALL_BYTES = 2**19
_ARRAY = re.compile(rb"\s*\[")


@attrs.frozen(slots=False)
class JsonReader(FileReader):
    """Reads an array, JSON Lines, objects that follow one another, or the records under a `root`."""

    suffixes: ClassVar[tuple[str, ...]] = (".json", ".jsonl", ".ndjson", ".geojson")

    root: str | None = attrs.field(
        default=None, kw_only=True, metadata=about("The dotted path of the array of records, or . for the top values.")
    )
    flatten: bool = attrs.field(
        default=True, kw_only=True, metadata=about("Give the members of inner objects columns with dotted names.")
    )
    encoding: str | None = attrs.field(default=None, kw_only=True, metadata=about("The encoding, if it is not UTF-8."))

    @property
    @override
    def part(self) -> str:
        return self.root or ""

    @property
    @override
    def inner_strings(self) -> Kind:
        return Kind.QUOTED

    @override
    def inputs(self) -> list[Input]:
        return [revisable(attrs.evolve(self.without_paths.input_of(file), travels=True)) for file in self.files()]

    @override
    def partitions(self, file: File, plan: ColumnPlan | None = None) -> Iterator[Partition]:
        """Without a plan for the whole file, each partition starts from what the first records show."""
        is_small = not file.is_packed and not file.once and file.size <= min(self.partition_bytes, _SMALL_BYTES)
        if is_small and plan is None:
            yield _SmallJsonFile(self, file)
            return
        content, layout = find_layout(file, self.encoding, self.root, self.partition_bytes)
        if layout.is_document:
            yield self._first(content, layout, content.size + 1)
            return
        first = self._first(content, layout, min(self.partition_bytes, SAMPLE_BYTES))
        sample, rows = first.informed()
        if sample.plan.density(rows, sample.size) > 1:
            # The keys may be data. If so, a larger sample passes the column limit at once.
            sample, rows = attrs.evolve(first, piece=next(layout.pieces(content, self.partition_bytes))).informed()
        most_cells, plan = None if plan else self._most_cells, plan or self._foreseen(sample, layout)
        for piece in layout.pieces(content, self.partition_bytes // plan.density(rows, sample.size) or 1):
            yield attrs.evolve(sample, piece=piece, plan=plan, most_cells=most_cells)

    @property
    def _most_cells(self) -> int:
        return int(2 * CELLS_PER_BYTE * max(self.partition_bytes, SAMPLE_BYTES))

    def _foreseen(self, sample: JsonPartition, layout: JsonLayout) -> ColumnPlan:
        """A type that drifts is seldom back by the end of the file, and seeing it now saves a second pass."""
        content = sample.span.content
        if content.size > 2 * self.partition_bytes:
            # A fault is reported when its partition is read, after any that come before it.
            with suppress(ReadError):
                last, _ = attrs.evolve(sample, piece=layout.tail(content)).informed()
                return attrs.evolve(sample.plan, outline=sample.plan.outline.foreseeing(last.plan.outline))
        return sample.plan

    def _first(self, content: Content, layout: JsonLayout, size: int) -> JsonPartition:
        first = JsonPartition(
            piece=next(layout.pieces(content, size)),
            framing=layout.framing,
            plan=ColumnPlan(source=content.name, flatten=self.flatten, wanted=self.columns),
            is_first=True,
            crs=layout.crs,
            is_document=layout.is_document,
            inherited=layout.inherited,
            notices=tuple(layout.notices),
            chosen_root="" if self.root else layout.root,
        )
        return self._with_rows(first, layout)

    def _with_rows(self, first: JsonPartition, layout: JsonLayout) -> JsonPartition:
        """Arrays are rows only if all are equally long, which takes a pass to learn."""
        content, start = first.span.content, first.span.start
        may_be_rows = self.flatten and self.root != TOP and layout.framing is not Framing.LINES
        if not may_be_rows or not _ARRAY.match(content.read(start, min(start + SAMPLE_BYTES, first.span.end))):
            return first
        pieces = layout.pieces(content, self.partition_bytes)
        arrays = (ParsedPiece(attrs.evolve(first, piece=piece)).values for piece in pieces)
        rows = find_rows(arrays, start, layout.may_have_header, partial(find_names, content, layout.others))
        return first if rows is None else attrs.evolve(first, rows=rows, notices=(*first.notices, rows.notice))


@attrs.frozen
class _SmallJsonFile(Poolable):
    """A whole file, not yet looked at, so that many can be read side by side."""

    is_mostly_python = True
    """Each file of a pool is laid out by itself, so threads would only queue."""
    reader: JsonReader
    file: File

    @property
    @override
    def size(self) -> int:
        return self.file.size

    @override
    def read(self) -> RawBatch:
        content, layout = find_layout(self.file, self.reader.encoding, self.reader.root, _SMALL_BYTES)
        whole = self.reader._first(content, layout, content.size + 1)
        return attrs.evolve(whole, most_cells=self.reader._most_cells).read()
