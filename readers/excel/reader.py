"""One sheet of an Excel workbook."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.excel.choice import CellRange, default_sheet, front_matter_rank, named_sheet
from rowmill.readers.excel.columns import ColumnBuilder, cell_text
from rowmill.readers.excel.workbook import Row, Sheet, open_workbook
from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File
from rowmill.readers.layout.excerpt import excerpt
from rowmill.readers.layout.finder import find_table
from rowmill.readers.layout.table import Grid, TableOptions, TablePlace
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.readers.reader import FileReader, NamedReader
from rowmill.schema.entity import Field
from rowmill.schema.errors import OptionError, ReadError, listing, quote
from rowmill.schema.inference.hints import family_of_format
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind
from rowmill.schema.parsing.evidence import NUMBER
from rowmill.schema.parsing.families import TEXT
from rowmill.schema.parsing.number_shapes import format_decimal_mark

_SLICE_CELLS = 2**17


@attrs.frozen(slots=False)
class ExcelReader(FileReader, TableOptions):
    """Reads one sheet. Its titles, header and footer are found unless they are given."""

    suffixes = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

    sheet: str | int | None = attrs.field(
        default=None,
        kw_only=True,
        metadata=about("By name or by position from 0. The default is the first that holds a table of data."),
    )
    range: str | None = attrs.field(default=None, kw_only=True, metadata=about("Read only these cells, as in B4:H90."))

    @range.validator
    def _check_range(self, _: Any, value: str | None) -> None:
        if value is not None:
            CellRange.parse(value)

    @property
    @override
    def part(self) -> str:
        sheet = "" if self.sheet is None else str(self.sheet)
        return " ".join(filter(None, [sheet, self.range and self.range.upper(), self.section_name]))

    @override
    def inputs(self) -> list[Input]:
        inputs = super().inputs()
        for each in inputs if self.sheet is None else ():
            each.keeping_to = partial(partial, each.partitions)
        return inputs

    @override
    def _tables_in(self, whole: NamedReader, file: File, notices: list[str]) -> list[NamedReader]:
        """Each visible sheet that holds a table. Among other files, a workbook of one such sheet keeps its name."""
        if self.sheet is not None:
            return [whole]
        with Content(file).open() as stream, open_workbook(stream, file.name) as book:
            sheets = (book.sheet(name) for name in book.is_visible)
            doubts = {sheet.name: front_matter_rank(sheet, book.names) for sheet in sheets if sheet.width}
            names = [name for name, doubt in doubts.items() if book.is_visible[name] and doubt < 2] or list(doubts)
        if others := [name for name in doubts if name not in names]:
            notices.append(f"{file.name}: passed over the sheet {listing(others)}, as hidden or as holding no table.")
        return [
            whole._replace(
                name=name if len(names) > 1 else whole.name,
                reader=attrs.evolve(self, path=[file], sheet=name),
                origin=f"{file.name}, sheet {name!r}",
                lone_name=name,
            )
            for name in names
        ] or [whole]

    @override
    def partitions(self, file: File, preferred: str = "") -> Iterator[Partition]:
        yield _SheetPartition(attrs.evolve(self, path=()), Content(file), preferred)


@attrs.frozen(eq=False)
class _SheetPartition:
    """A sheet is one packed stream of XML, so it is one partition."""

    reader: ExcelReader
    content: Content
    preferred: str

    def read(self) -> RawBatch:
        name, wanted = self.content.name, self.reader.sheet
        with self.content.open() as stream, open_workbook(stream, name) as book:
            sheet, notices = (
                default_sheet(book, name, self.preferred) if wanted is None else (named_sheet(book, wanted, name), [])
            )
            batch = self._table(sheet, notices)
        batch.sheet = "" if str(wanted) == sheet.name else sheet.name
        batch.parts = [f"the sheet {sheet.name!r}", *batch.parts]
        return batch

    def _table(self, sheet: Sheet, notices: list[str]) -> RawBatch:
        reader, source = self.reader, self.content.name
        cells = CellRange.parse(reader.range) if reader.range else CellRange()
        cells = cells._replace(rows=cells.rows[reader.skip_rows or 0 :])
        grid = _grid(source, cells.rows_of(sheet), reader.skip_footer or 0)
        if reader.range and not grid.rows:
            raise ReadError(
                f"{source}: the cells {reader.range} of {sheet.name!r} are empty. Check `range` and `sheet`."
            )
        place = find_table(grid, reader)
        if grid.rows and len(reader.names) > len(grid.rows[0]):
            raise OptionError(
                f"{source}: `names` has {len(reader.names)} names for {len(grid.rows[0])} columns. Give fewer."
            )
        numbers = (
            range(grid.numbers[place.start], grid.numbers[place.end - 1] + 1) if place.end > place.start else range(0)
        )
        body = sheet.records(cells._replace(rows=numbers).rows_of(sheet), notices, cells.first_column(sheet))
        unused = {each + sheet.first_column - cells.first_column(sheet) for each in sheet.unused}
        repeats: list[int] = []
        if any(family != TEXT for family in place.head.families) and any(place.head.header):
            body = _without_header(body, place.head.header, repeats)
        batch = self._batch(_with_blanks(body) if len(place.head.names) == 1 else body, place, unused)
        if repeats:
            batch.tallies = {**batch.tallies, "rows that repeat the header were skipped: {}.": len(repeats)}
        batch.notices = place.notices + notices
        return place.described(batch)

    def _batch(self, body: Iterator[Row], place: TablePlace, unused: set[int]) -> RawBatch:
        reader, head = self.reader, place.head
        picked = reader.picked(head.names, self.content.name)
        picked = [each for each in picked if reader.columns or each < head.required or each not in unused]
        builders = {position: ColumnBuilder(self._decimal_mark(head.names[position])) for position in picked}
        numbers: list[int] = []
        while part := list(islice(body, max(_SLICE_CELLS // max(len(head.names), 1), 1))):
            numbers += [number for number, _ in part]
            for position, builder in builders.items():
                builder.add([cells[position] for _, cells in part])
        columns: dict[str, pa.Array] = {}
        kinds: dict[str, Kind] = {}
        fields: dict[str, Field] = {}
        tallies: dict[str, int] = {}
        for position, builder in builders.items():
            name, (values, kind) = head.names[position], builder.finish()
            if reader.columns or head.margin <= position < head.required or values.null_count < len(values):
                columns[name], kinds[name] = values, kind
            if builder.spelled_with:
                fields[name] = Field(name, decimal=builder.spelled_with)
            if builder.markers:
                tallies[f"markers such as NA among durations are read as null ({{}} in {quote(name)})."] = (
                    builder.markers
                )
        table = pa.Table.from_arrays(list(columns.values()), list(columns))
        return RawBatch(
            table=table, kinds=kinds, fields=fields, tallies=tallies, lines=np.array(numbers, np.int64).copy
        )

    def _decimal_mark(self, name: str) -> str:
        """Numbers among text cells are spelled as the user says that those are."""
        spelling = self.reader.formats.get(name)
        if spelling and family_of_format(spelling) == NUMBER:
            return format_decimal_mark(spelling)
        return self.reader.decimal or "."


def _grid(source: str, rows: Iterable[Row], last: int) -> Grid:
    """The rows that show where the sheet's tables are, with the blank ones between them."""

    def with_gaps() -> Iterator[Row]:
        previous = None
        for number, cells in rows:
            if previous and number > previous + 1:
                yield from ((blank, ()) for blank in range(previous + 1, min(number, previous + 20)))
            previous = number
            yield number, cells

    kept = excerpt(with_gaps(), lambda row: (not row[1], set(map(type, row[1])) == {str}), last)
    return Grid(source, [list(map(cell_text, cells)) for _, cells in kept], [number for number, _ in kept])


def _without_header(rows: Iterable[Row], header: Sequence[str], repeats: list[int]) -> Iterator[Row]:
    """A sheet laid out for printing has its header on each page. The numbers of those rows go into `repeats`."""
    place, name = next((place, name) for place, name in reversed(list(enumerate(header))) if name)
    for number, cells in rows:
        is_near = isinstance(cell := cells[place], str) and cell.strip() == name
        if is_near and [cell_text(each).strip() for each in cells] == header:
            repeats.append(number)
        else:
            yield number, cells


def _with_blanks(rows: Iterable[Row]) -> Iterator[Row]:
    """Between the values of a single column, a blank row is a null."""
    previous = None
    for number, cells in rows:
        yield from ((blank, [""]) for blank in range((previous or number) + 1, number))
        previous = number
        yield number, cells
