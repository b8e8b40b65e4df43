"""Read an .xlsx sheet with openpyxl, which is slow, but shows each cell's format and all of its digits."""

import datetime as dt
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any

from rowmill.readers.excel.markup import shows_only_a_clock, zero_padding
from rowmill.readers.files.file import reading, require_for

_LONGEST_SPAN = dt.timedelta(days=1000)
"""Under a clock's format, a larger number is a date whose day is not shown."""


def formatted_cells(stream: IO[bytes], sheet: str, source: str) -> Iterator[tuple[int, dict[int, Any]]]:
    """The number of each row that has values, and those by their column from 0."""
    openpyxl = require_for(source, "openpyxl", "excel")
    with reading(source, "an Excel workbook", KeyError, IndexError, TypeError, ValueError), warnings.catch_warnings():
        # It warns of the features that it would drop if it saved the workbook.
        warnings.filterwarnings("ignore", module="openpyxl")
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        cells = book[sheet]
        cells.reset_dimensions()
        for number, row in enumerate(cells.iter_rows(), 1):
            if row and (
                values := {at: _shown(cell, book.epoch) for at, cell in enumerate(row) if cell.value is not None}
            ):
                yield number, values


def _shown(cell: Any, epoch: dt.datetime) -> Any:
    value = cell.value
    if isinstance(value, str):
        # How a workbook stores control characters, which openpyxl leaves as it is.
        return re.sub("_x(00[0-9A-F]{2})_", lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, dt.datetime):
        if shows_only_a_clock(cell.number_format) and (span := value - epoch) < _LONGEST_SPAN:
            # openpyxl moves the first 59 days by one, since Excel counts a 29 February 1900.
            return span - dt.timedelta(days=epoch.year == 1899 and 0 < span.days <= 60)
        return value.date() if value.time() == dt.time() else value
    return padded(value, cell.number_format) if type(value) in (int, float) else value


def padded(value: float, number_format: str) -> float | str:
    """The number, or its text if the format pads it with zeros."""
    if value >= 0 and value % 1 == 0 and (picture := zero_padding(number_format)):
        places = picture.count("0")
        digits = str(int(value)).zfill(places)
        # Digits that the picture has no place for go in front of its first.
        return picture.replace("0", "{}").format(digits[: 1 - places], *digits[1 - places :])
    return value
