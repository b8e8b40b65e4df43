"""Tables in text: CSV, TSV and their relatives, and columns that are aligned or of fixed widths."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.readers.csv.cuts import LEAST_BYTES, spans
from rowmill.readers.csv.formulas import formulas_option, unguarded_names
from rowmill.readers.csv.outline import SEARCHED_BYTES, Outline, Punctuation, outline
from rowmill.readers.csv.partition import CsvPartition
from rowmill.readers.csv.precedent import Precedent
from rowmill.readers.files.content import Content, Span, codec_name
from rowmill.readers.files.file import File
from rowmill.readers.layout.table import Head, TableOptions, TablePlace
from rowmill.readers.partitions import Input, Partition, RawBatch, read_in_order
from rowmill.readers.pools import Pool, Poolable
from rowmill.readers.reader import PARTITION_BYTES, FileReader
from rowmill.schema.errors import OptionError, RowmillError
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override

_EARLIER_PARTS, _FILES_PER_MODEL = 8, 32
_NAMED_MARKS = {"\\t": "\t", "tab": "\t", "space": " ", "none": ""}


def _mark(value: str | None) -> str | None:
    return _NAMED_MARKS.get(value, value) if isinstance(value, str) else value


def _one_character(_: Any, attribute: Any, value: str | None) -> None:
    if value and (len(value) > 1 or not value.isascii() or value.isalnum() or value.isspace()):
        raise OptionError(f"{attribute.alias} must be one punctuation mark, or none, not {value!r}.")


def _as_widths(value: int | str | Iterable[int | str]) -> tuple[int, ...]:
    widths = [value] if isinstance(value, int) else value.split(",") if isinstance(value, str) else list(value)
    if not all(str(width).strip().isdecimal() and int(width) > 0 for width in widths):
        raise OptionError(f"widths must be numbers of characters, such as 8,20,5, not {value!r}.")
    return tuple(map(int, widths))


@attrs.frozen
class Sniffed:
    """What was found in a file. Each attribute is also an option of CsvReader."""

    delimiter: str
    """Empty for a file of one column."""
    quote: str
    escape: str
    header: bool
    skip_rows: int
    """Lines above the header."""
    names: tuple[str, ...]
    widths: tuple[int, ...] = ()
    """Those of the columns, as far as the lines that were seen fill them, if the text is aligned."""


class _Earlier(NamedTuple):
    """Some of the files before one. Its place in the list decides which, so it is read the same way by any worker."""

    headed: Sequence[File] = ()
    """Those in which its header may be."""
    models: Sequence[File] = ()
    """Those whose precedent it may follow."""

    @classmethod
    def of(cls, files: Sequence[File], at: int) -> "_Earlier":
        models = (files[each] for each in sorted({0, at - at % _FILES_PER_MODEL} - {at}))
        small = [file for file in models if file.size <= SEARCHED_BYTES and not file.url]
        return cls((*files[: min(at, 1)], *files[max(at - _EARLIER_PARTS, 1) : at]), small)


_NONE = _Earlier()


@attrs.frozen(slots=False)
class CsvReader(FileReader, TableOptions):
    """Reads delimited or aligned text on every core. The dialect and the table are found unless they are given."""

    suffixes = (".csv", ".tsv", ".tab", ".psv")

    delimiter: str | None = attrs.field(
        default=None, kw_only=True, converter=_mark, metadata=about("What separates cells: a mark, tab, space or none.")
    )
    quote: str | None = attrs.field(
        default=None,
        kw_only=True,
        converter=_mark,
        validator=_one_character,
        metadata=about("The quote mark, or none."),
    )
    escape: str | None = attrs.field(
        default=None,
        kw_only=True,
        converter=_mark,
        validator=_one_character,
        metadata=about("What comes before a quote inside quotes, if it is not doubled."),
    )
    comment: str | None = attrs.field(
        default=None, kw_only=True, converter=_mark, metadata=about("What starts each line that is a comment, or none.")
    )
    widths: tuple[int, ...] = attrs.field(
        default=(),
        kw_only=True,
        converter=_as_widths,
        metadata=about("How many characters or bytes each column has, for fixed-width text."),
    )
    widths_in: str | None = attrs.field(
        default=None,
        kw_only=True,
        metadata=about("What widths count, if the lines do not show it: characters, bytes, or an encoding's bytes."),
    )
    encoding: str | None = attrs.field(default=None, kw_only=True, metadata=about("The text's encoding, if not UTF-8."))
    formulas: str = formulas_option()

    @delimiter.validator
    def _check_delimiter(self, _: Any, value: str | None) -> None:
        if value and (set(value) & {"\r", "\n", "\0", self.quote or '"', self.escape} or len(value) > 8):
            raise OptionError(f"the delimiter cannot be {value!r}: it must be short, and hold no quote or line end.")

    @widths.validator
    def _check_widths(self, _: Any, value: tuple[int, ...]) -> None:
        if value and self.delimiter is not None:
            raise OptionError("give `widths` or a `delimiter`, not both.")

    @widths_in.validator
    def _check_widths_in(self, _: Any, value: str | None) -> None:
        try:
            codec_name(None if value in ("characters", "bytes") else value)
        except OptionError:
            raise OptionError(f"widths_in must be characters, bytes or an encoding, not {value!r}.") from None

    @property
    @override
    def part(self) -> str:
        return self.section_name

    def sniff(self) -> Sniffed:
        """The dialect and header of the first file."""
        found = self._outline(self._content(self.files()[0]))
        dialect, head, ruler = found.dialect, found.table.head, found.ruler
        names = tuple(head.names_as_option(head.required))
        delimiter, widths = (" ", ruler.widths) if ruler else (dialect.delimiter, ())
        return Sniffed(delimiter, dialect.quote, dialect.escape, bool(head.header), found.skipped_lines, names, widths)

    @override
    def inputs(self) -> list[Input]:
        files, inputs = self.files(), []
        for at, file in enumerate(files):
            inputs.append(input := self.input_of(file))
            input.partitions = partial(self.without_paths.partitions, file, _Earlier.of(files, at))
            input.travels = True
        if self.section is not None or self.skip_footer is not None:
            return inputs
        return [attrs.evolve(each, revised=partial(_searched_throughout, each)) for each in inputs]

    @override
    def partitions(self, file: File, earlier: _Earlier = _NONE, is_thorough: bool = False) -> Iterator[Partition]:
        content = self._content(file)
        is_large = content.size > min(self.partition_bytes, LEAST_BYTES)
        found = self._outline(content, earlier, is_thorough) if is_large or is_thorough else None
        if found is None or not found.table.head.names:
            yield _SmallFile(self, content, earlier)
            return
        found = self._with_totals(content, found)
        for span in self._spans(content, found):
            yield self._partition(span, found, self.columns)

    def _spans(self, content: Content, found: Outline) -> Iterable[Span]:
        head, whole = found.table.head, Span(content, found.start, found.end, True)
        size = None if self.partition_bytes == PARTITION_BYTES else self.partition_bytes
        return spans(whole, found.dialect, head.usual_width, len(head.names), size)

    def _with_totals(self, content: Content, found: Outline) -> Outline:
        partitions = (self._partition(span, found, ()) for span in self._spans(content, found))
        return found._replace(table=found.table.with_totals(lambda: read_in_order(partitions)))

    def _content(self, file: File) -> Content:
        return Content(file, self.encoding, in_lines=True)

    def _outline(self, content: Content, earlier: _Earlier = _NONE, is_thorough: bool = False) -> Outline:
        escape = "" if self.escape and self.escape == (self.quote or '"') else self.escape
        for precedent in filter(None, map(self._precedent, earlier.models if content.size <= SEARCHED_BYTES else ())):
            if found := precedent.applied_to(content, self._partition):
                return found
        given = Punctuation(
            self.delimiter, self.quote, escape, self.widths, self.widths_in, self.encoding, self.comment
        )
        found = outline(content, given, self, is_thorough)
        if self.formulas == "guard":
            found.table.head.names[:] = unguarded_names(found.table.head.names)
        is_left_open = self.header is None and self.header_rows is None and not self.names
        if is_left_open and found.table.head.names and not found.table.head.header:
            for file in reversed(earlier.headed):
                if file.name not in self._heads:
                    self._heads[file.name] = self._outline(self._content(file)).table.head
                if (head := self._heads[file.name]).header:
                    return found._replace(table=found.table.named_after(head, file.name))
        return found

    def _precedent(self, file: File) -> Precedent | None:
        if file.name not in self._precedents:
            try:
                self._precedents[file.name] = Precedent.of(content := self._content(file), self._outline(content))
            except RowmillError:
                self._precedents[file.name] = None  # The fault is told when that file is read.
        return self._precedents[file.name]

    @cached_property
    def _precedents(self) -> dict[str, Precedent | None]:
        return {}

    @cached_property
    def _heads(self) -> dict[str, Head]:
        return {}

    def _partition(self, span: Span, found: Outline, columns: Sequence[str | int]) -> "_TextPartition":
        head, notices = found.table.head, found.table.notices
        picked = self.picked(head.names, span.content.name) if columns else None
        if found.ruler:
            from rowmill.readers.fixed.partition import FixedWidthPartition

            lines = FixedWidthPartition(span, found.ruler, found.dialect.comment, head, picked, notices)
            return _TextPartition(lines, found.table, span.start == found.start)
        rows = CsvPartition(span, found.dialect, head, picked, notices, self.formulas == "keep")
        is_searched = found.end <= SEARCHED_BYTES or found.table.tables > 1
        return _TextPartition(rows, found.table, span.start == found.start, is_searched)


def _searched_throughout(first: Input, doubts: int) -> Input | None:
    """A long file is judged by its ends, unless some of its partitions then meet what may be another header."""
    partitions: Callable[..., Iterator[Partition]] = first.partitions
    return attrs.evolve(first, partitions=partial(partitions, is_thorough=True)) if doubts else None


@attrs.frozen(eq=False)
class _TextPartition:
    rows: Any
    table: TablePlace
    is_first: bool
    is_searched: bool = True
    """Whether the file's middle needs no further search for other tables."""

    @property
    def span(self) -> Span:
        span: Span = self.rows.span
        return span

    def joined(self, following: "_TextPartition") -> "_TextPartition":
        return attrs.evolve(self, rows=self.rows.joined(following.rows))

    def read(self) -> RawBatch:
        batch = self.table.described(self.rows.read(), self.is_first)
        batch.outline = 0 if self.is_searched else batch.outline
        if self.table.skipped and (span := self.span).is_last:
            kept = [span.content.line_at(span.start) - 1, *(row.line for row in batch.malformed)]
            kept += (lines := batch.line_numbers())[-1:].tolist()
            footer = [span.content.line_at(span.end)] * (span.end < span.content.size)
            batch.last_line = min([*footer, *(line for line in self.table.totals if line > max(kept))], default=1) - 1
            batch.lines = lines.copy
        return batch


@attrs.frozen(eq=False)
class _SmallFile(Poolable):
    """A whole file, so that even its dialect is found by a worker."""

    reader: CsvReader
    content: Content
    earlier: _Earlier

    @override
    def read(self) -> RawBatch:
        found = self.reader._outline(self.content, self.earlier)
        if not found.table.head.names:
            return RawBatch(table=pa.table({}), notices=found.table.notices)
        whole, reader = Span(self.content, found.start, found.end, True), self.reader
        return reader._partition(whole, reader._with_totals(self.content, found), reader.columns).read()

    @property
    @override
    def size(self) -> int:
        return self.content.size

    @classmethod
    @override
    def pools(cls, partitions: Sequence["_SmallFile"]) -> list[Pool]:
        reader, models = partitions[0].reader, partitions[0].earlier.models[:1]
        is_shared = all(each.earlier.models[:1] == models for each in partitions)
        for precedent in filter(None, map(reader._precedent, models if is_shared else ())):
            if pool := precedent.pool([each.content for each in partitions], reader._partition, reader.columns):
                return [pool]
        return super().pools(partitions)
