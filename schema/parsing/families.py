"""Which family a text or a type belongs to, and the scan that reads it."""

import re
from functools import lru_cache

import pyarrow as pa

from rowmill.schema import compute as pc
from rowmill.schema.parsing.booleans import BooleanScan, boolean_shape
from rowmill.schema.parsing.cells import LONGEST, Cells
from rowmill.schema.parsing.date_shapes import DATES, FOREIGN, FOREIGN_DATES, LIKE_FOREIGN_DATE, TIMES, declared_rule
from rowmill.schema.parsing.dates import DateScan, TimeScan
from rowmill.schema.parsing.evidence import BOOLEAN, DATE, NUMBER, TIME, stray
from rowmill.schema.parsing.full_width import NARROWING, narrow_cells, narrow_text
from rowmill.schema.parsing.markers import marker_of, may_be_a_name
from rowmill.schema.parsing.number_shapes import number_shape
from rowmill.schema.parsing.numbers import NumberScan
from rowmill.schema.parsing.scan import Scan
from rowmill.schema.parsing.shapes import SPACES, shape_of
from rowmill.schema.types import is_calendar, is_number

NULL, TEXT = "null", "text"


def family_of_text(text: str) -> str:
    """The family that a cell's spelling belongs to, or NULL, or TEXT."""
    bare = narrow_text(text).strip(SPACES)
    return TEXT if len(bare) > LONGEST else _family_of_shape(shape_of(bare))


def likely_family(text: str) -> str:
    """The same for a cell below the names, where `Missing` is null and an unknown word may be a month."""
    family = family_of_text(text)
    if family != TEXT or len(text := narrow_text(text).strip(SPACES)) > LONGEST:
        return family
    if may_be_a_name(text):
        return NULL
    return DATE if re.search("[0-9]{4}", text) and re.match(LIKE_FOREIGN_DATE, text, re.ASCII) else TEXT


@lru_cache(maxsize=8192)
def _family_of_shape(shape: str) -> str:
    if len(shape := shape.strip(SPACES)) > LONGEST:
        return TEXT
    if marker_of(shape) is not None:
        return TEXT if may_be_a_name(shape) else NULL
    if number_shape(shape):
        return NUMBER
    if "9" not in shape:
        return BOOLEAN if boolean_shape(shape) else TEXT
    # Compiling the date patterns takes a while, and most text is plainly no date.
    if re.search(r"9:|9\W?[ap]", shape, re.IGNORECASE) and TIMES.read(shape):
        return TIME
    return DATE if shape.count("9") >= 3 and DATES.read(shape) else TEXT


@lru_cache(maxsize=256)
def family_of_type(dtype: pa.DataType) -> str | None:
    if is_number(dtype):
        return NUMBER
    if is_calendar(dtype):
        return DATE
    return TIME if pa.types.is_time(dtype) else BOOLEAN if pa.types.is_boolean(dtype) else None


def scan_as(family: str, cells: Cells, markers: bool, spelling: str | None = None) -> Scan:
    """Rare spellings are looked for only where the usual ones leave some cells unread."""
    scan = _scan(family, cells, markers, spelling)
    if stray(family) in scan.marks and (narrow := narrow_cells(cells)):
        scan = _scan(family, narrow, markers, spelling and spelling.translate(NARROWING))
    if family == DATE and not spelling and stray(DATE) in scan.marks:
        strays = scan.cells.texts_of(scan.having(stray(DATE)).nonzero()[0])
        if pc.any(pc.match_substring_regex(strays, LIKE_FOREIGN_DATE)).as_py():
            foreign = DateScan(scan.cells, markers, FOREIGN_DATES)
            return foreign if FOREIGN in foreign.marks else scan
    return scan


def _scan(family: str, cells: Cells, markers: bool, spelling: str | None) -> Scan:
    if family in (DATE, TIME):
        dated = family == DATE
        rule = declared_rule(spelling) if spelling else DATES if dated else TIMES
        return (DateScan if dated else TimeScan)(cells, markers, rule)
    return (NumberScan if family == NUMBER else BooleanScan)(cells, markers)
