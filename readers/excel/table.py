"""The table in a sheet, or in any grid whose cells may be merged."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.excel.choice import CellRange
from rowmill.readers.excel.columns import ColumnBuilder, cell_text
from rowmill.readers.excel.workbook import Row, Sheet
from rowmill.readers.layout.excerpt import excerpt
from rowmill.readers.layout.finder import find_table
from rowmill.readers.layout.table import Grid, TableOptions, TablePlace
from rowmill.readers.partitions import RawBatch
from rowmill.readers.reader import FileReader
from rowmill.schema.entity import Field
from rowmill.schema.errors import OptionError, ReadError, quote
from rowmill.schema.inference.hints import family_of_format
from rowmill.schema.parsing.column import Kind
from rowmill.schema.parsing.evidence import NUMBER
from rowmill.schema.parsing.families import TEXT
from rowmill.schema.parsing.number_shapes import format_decimal_mark

_SLICE_CELLS = 2**17


@attrs.frozen(slots=False)
class GridReader(FileReader, TableOptions):
    """A reader of files whose tables are found among cells."""


@attrs.frozen(eq=False)
class SheetTable:
    reader: GridReader
    source: str
    range: str | None = None

    def read(self, sheet: Sheet, notices: list[str]) -> RawBatch:
        reader, source = self.reader, self.source
        cells = CellRange.parse(self.range) if self.range else CellRange()
        cells = cells._replace(rows=cells.rows[reader.skip_rows or 0 :])
        grid = grid_of(source, cells.rows_of(sheet), reader.skip_footer or 0)
        if self.range and not grid.rows:
            raise ReadError(f"{source}: the cells {self.range} of {sheet.name!r} are empty. Check `range` and `sheet`.")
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
        picked = reader.picked(head.names, self.source)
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


def grid_of(source: str, rows: Iterable[Row], last: int) -> Grid:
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
