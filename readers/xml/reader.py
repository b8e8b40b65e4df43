"""Read the elements that repeat in an XML file as records."""

from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar

import attrs
import numpy as np

from rowmill.readers.files.content import MAX_RECORD_BYTES, Span, line_ends, record_too_long
from rowmill.readers.files.file import File
from rowmill.readers.json.columns import ColumnPlan
from rowmill.readers.json.values import Values
from rowmill.readers.partitions import Partition, RawBatch
from rowmill.readers.reader import FileReader
from rowmill.readers.xml.document import XmlDocument
from rowmill.readers.xml.elements import OWN_TEXT, Elements, XmlTape
from rowmill.readers.xml.namespaces import local_name
from rowmill.readers.xml.series import unnested
from rowmill.readers.xml.survey import Element, MixedPrefixes, likely_records, named_records, series_of, survey
from rowmill.readers.xml.tokenizer import level_bit
from rowmill.schema.arrays import Bytes, Numbers, padded
from rowmill.schema.options.declaring import about, as_names
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind

_CUTS_PER_PARTITION = 16


@attrs.frozen(slots=False)
class XmlReader(FileReader):
    """Reads a row from each of the elements that repeat, with a column for each attribute and child."""

    suffixes: ClassVar[tuple[str, ...]] = (".xml",)

    root: str | None = attrs.field(
        default=None, kw_only=True, metadata=about("The name or dotted path of the element that is a record.")
    )
    flatten: bool = attrs.field(
        default=True, kw_only=True, metadata=about("Give the members of inner elements columns with dotted names.")
    )
    lists: tuple[str, ...] = attrs.field(
        default=(),
        kw_only=True,
        converter=as_names,
        metadata=about("The names of elements that are lists even where this file has one at a time."),
    )
    encoding: str | None = attrs.field(
        default=None, kw_only=True, metadata=about("The encoding, if it is not the one that the file declares.")
    )

    @property
    @override
    def part(self) -> str:
        return self.root or ""

    @property
    @override
    def inner_strings(self) -> Kind:
        return Kind.TEXT

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        document, spacing = XmlDocument.of(file, self.encoding), self.partition_bytes // _CUTS_PER_PARTITION + 1
        try:
            top = survey(document, spacing, self.lists)
        except MixedPrefixes:
            document = document.expanded()
            top = survey(document, spacing, self.lists)
        records, notices = (
            (named_records(top, self.root, file.name), []) if self.root else likely_records(top, file.name)
        )
        plan = ColumnPlan(
            source=file.name, flatten=self.flatten, wanted=self.columns, strings=Kind.TEXT, own_text=OWN_TEXT
        )
        series = series_of(top, records)
        place = RecordPath(series.tags, series.element, records.tags[len(series.tags) :])
        plan = plan.after(place.records(padded(np.zeros(0, np.uint8)))[0])
        plan.require_wanted()
        size, cuts = self.partition_bytes // plan.density(records.count, records.size), [min(series.cuts)]
        last = max(series.cuts)
        for before, cut in pairwise(series.cuts):
            if cut - before > MAX_RECORD_BYTES + self.partition_bytes:
                raise record_too_long(file.name, document.line_at(before))
            if cut - cuts[-1] >= size or cut == last:
                cuts.append(cut)
        content = document.content()
        for start, end in pairwise(cuts):
            yield XmlPartition(Span(content, start, end, end == last), series.cuts[start], place, plan, notices)


@attrs.frozen
class RecordPath:
    tags: tuple[str, ...]
    """Down to the element that no partition cuts: the record, or its series."""
    element: Element
    inner_tags: tuple[str, ...]
    """From a series to its observations."""

    def records(self, data: Bytes) -> tuple[Values, Numbers]:
        tape = XmlTape(data)
        return unnested(Elements.as_records(tape, tape.path_of(self.tags), self.element), self.inner_tags)


@attrs.frozen
class XmlPartition:
    span: Span
    spaces: int
    """Which of the elements around its start preserve spaces."""
    path: RecordPath
    plan: ColumnPlan
    notices: list[str]

    def read(self) -> RawBatch:
        # The span starts inside the records' parents.
        opened = "".join(
            f'<{tag} xml:space="{"preserve" if self.spaces & level_bit(depth) else "default"}">'
            for depth, tag in enumerate(self.path.tags[:-1], 1)
        ).encode()
        data = np.concatenate([np.frombuffer(opened, np.uint8), self.span.read_text()])
        records, starts = self.path.records(data)
        batch, starts = self.plan.batch(records), starts.copy()
        batch.notices, batch.outline = [*self.notices, *batch.notices], None
        # The ledger knows the records by this, however named.
        batch.sheet = ".".join(map(local_name, self.path.tags + self.path.inner_tags))
        batch.lines = lambda: self.span.first_line() + np.searchsorted(np.flatnonzero(line_ends(data)), starts)
        return batch
