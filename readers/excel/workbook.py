"""A workbook's sheets, as rows of the values that they show."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, Protocol

from rowmill.readers.excel.formatted import formatted_cells
from rowmill.readers.excel.markup import Markup, Place, read_markup
from rowmill.schema.entity import MAX_COLUMNS
from rowmill.schema.errors import ReadError, listing, plural

MAX_MARKUP_BYTES = 512 * 2**20
MAX_PLACES = 20_000_000

Row = tuple[int, Sequence[Any]]
"""The number that Excel shows beside a row, and its cells. An empty cell is an empty string."""


def require_room(source: str, rows: int, columns: int) -> None:
    """A few bytes of markup can claim a vast grid."""
    if columns > MAX_COLUMNS or rows * columns > MAX_PLACES:
        raise ReadError(
            f"{source}: a table spreads over {rows:,} rows and {columns:,} columns, and the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_PLACES:,} cells. Export it as CSV."
        )


def require_small(source: str, size: int) -> None:
    if size > MAX_MARKUP_BYTES:
        raise ReadError(f"{source}: the file is past the limit of 512 MB for tables in markup. Export it as CSV.")


def _reference(place: Place) -> str:
    (row, column), letters = place, ""
    while column >= 0:
        column, letters = column // 26 - 1, chr(ord("A") + column % 26) + letters
    return f"{letters}{row}"


class Sheet:
    """Its rows are all as wide as the rectangle around its cells, which starts at `first_column`, from 0."""

    def __init__(self, name: str, markup: Markup, cells: Any) -> None:
        """`cells` is calamine's sheet, or a list of what `formatted_cells` gives."""
        self.name, self._markup, self._cells = name, markup, cells
        if isinstance(cells, list):
            used = {column for _, values in cells for column in values}
        else:
            used = {cells.start[1], cells.end[1]} if cells.start else set()
        self.first_column: int = min(used, default=0)
        self.width: int = max(used, default=-1) + 1 - self.first_column
        self.unused = (
            set(range(self.width)) - {each - self.first_column for each in used} if isinstance(cells, list) else set()
        )
        """Positions in a row that are known to be empty in every row."""

    def rows(self) -> Iterator[Row]:
        """The rows that hold anything. It can be called again. A merged cell fills only its first place."""
        uncalculated: dict[int, list[int]] = {}
        for number, column in self._markup.uncalculated:
            uncalculated.setdefault(number, []).append(column - self.first_column)
        for number, cells in self._stored_rows():
            for position in uncalculated.get(number, ()):
                if 0 <= position < self.width:
                    cells[position] = ""
            if cells.count("") < len(cells):
                yield number, cells

    def _stored_rows(self) -> Iterator[tuple[int, list[Any]]]:
        if not isinstance(self._cells, list):
            yield from enumerate(self._cells.iter_rows(preserve_errors=True) if self.width else (), 1)
            return
        for number, values in self._cells:
            cells: list[Any] = [""] * self.width
            for column, value in values.items():
                cells[column - self.first_column] = value
            yield number, cells

    def records(self, body: Iterable[Row], notices: list[str], first_column: int | None = None) -> Iterator[Row]:
        """A table's rows, with each cell that is merged downwards from one of them in every row that it spans.

        `first_column` is where their cells start, if they were cut to a range. The notices are added at the end.
        """
        offset = self.first_column if first_column is None else first_column
        starts: dict[int, list[tuple[int, int]]] = {}
        for (top, column), (bottom, _) in self._markup.merged:
            if bottom > top and column >= offset:
                starts.setdefault(top, []).append((column - offset, bottom))
        spanning: list[tuple[int, int, Any]] = []
        filled: list[Place] = []
        for number, cells in body:
            if spanning and (spanning := [each for each in spanning if each[1] >= number]):
                cells = list(cells)
                for position, _, value in spanning:
                    cells[position] = value
                    filled.append((number, position + offset))
            for position, bottom in starts.get(number, ()):
                if position < len(cells) and cells[position] != "":
                    spanning.append((position, bottom, cells[position]))
            yield number, cells
        if places := sorted(self._markup.uncalculated):
            notices.append(
                f"{plural(len(places), 'formula')} never calculated, so null: {listing(map(_reference, places), 5)}. "
                "Open the workbook in a spreadsheet program and save it."
            )
        if filled:
            notices.append(f"cells merged downwards repeat their value in {listing(map(_reference, filled), 5)}.")


class Workbook(Protocol):
    names: list[str]
    is_visible: dict[str, bool]
    """For each sheet of cells, in order. Charts are left out."""

    def sheet(self, name: str) -> Sheet: ...


class CalamineWorkbook:
    def __init__(self, stream: IO[bytes], source: str, calamine: Any) -> None:
        self._stream, self._source, self._calamine = stream, source, calamine
        try:
            self._book = calamine.CalamineWorkbook.from_filelike(stream)
        except calamine.PasswordError as error:
            raise ReadError(f"{source}: the workbook has a password. Save a copy without one.") from error
        self.names: list[str] = self._book.sheet_names
        self.is_visible: dict[str, bool] = {
            each.name: each.visible == calamine.SheetVisibleEnum.Visible
            for each in self._book.sheets_metadata
            if each.typ == calamine.SheetTypeEnum.WorkSheet
        }

    def sheet(self, name: str) -> Sheet:
        markup = None
        if name in self.is_visible and zipfile.is_zipfile(self._stream):
            with zipfile.ZipFile(self._stream) as archive:
                markup = read_markup(archive, name)
        if markup and markup.needs_formats:
            return Sheet(name, markup, list(formatted_cells(self._stream, name, self._source)))
        if markup is None:
            with suppress(self._calamine.MergedCellsNotSupported):
                cells = self._book.get_sheet_by_name(name, load_merged_cells=True)
                ranges = cells.merged_cell_ranges
                merged = [((top + 1, left), (bottom + 1, right)) for (top, left), (bottom, right) in ranges]
                return Sheet(name, Markup(merged=merged), cells)
        return Sheet(name, markup or Markup(), self._book.get_sheet_by_name(name, load_merged_cells=False))
