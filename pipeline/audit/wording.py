"""Faults in words for whoever made the file, who knows neither rowmill nor its types."""

import datetime as dt
import difflib
import re
from collections.abc import Sequence

import pyarrow as pa

from rowmill.pipeline.audit.result import EXTRA_COLUMN, MALFORMED, MISSING_COLUMN
from rowmill.pipeline.checks.parents import REFERENCES
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import listing, plural, quote
from rowmill.schema.table_schema import PATTERNS
from rowmill.schema.types import integer_range, is_calendar, is_number

_MOST_COMPARED = 20
_MOMENT = dt.datetime(2031, 1, 30, 14, 5, 9, tzinfo=dt.UTC)
_SPELLINGS = {None: "%Y-%m-%d", "DMY": "%d/%m/%Y", "MDY": "%m/%d/%Y"}
_FORMS = {
    PATTERNS["email"]: "an email address",
    PATTERNS["uri"]: "an address, such as https://example.org",
    PATTERNS["uuid"]: "a UUID",
    PATTERNS["binary"]: "in base64",
    PATTERNS["yearmonth"]: "a month, written like 2031-01",
    PATTERNS["duration"]: "a duration, written like P1DT12H",
}
_OF_ANY_FIELD = {
    MALFORMED: "Each row needs one cell for each column, with its quotes closed.",
    MISSING_COLUMN: "This column must be there, under this name.",
    EXTRA_COLUMN: "This column is not expected. Remove it, or correct its name.",
    "key": "Must be filled in, and differ from every other row.",
    "unique": "Must differ from every other row.",
    "required": "Must be filled in.",
}


def expected(entity: Entity, column: str | None, rule: str) -> str:
    """What a rule asks for."""
    if own := next((each for each in entity.rules if each.rule == rule), None):
        return own.description or f"Each row must keep to: {rule}"
    if rule in _OF_ANY_FIELD:
        return _OF_ANY_FIELD[rule]
    if rule == REFERENCES:
        names = [column] if column in entity else (column or "").split(", ")
        return f"Must be found in {', '.join(str(entity[str(name)].references) for name in names)}."
    field = entity[column or ""]
    unit = "character" if field.type == "STRING" else "item" if pa.types.is_list(field.arrow) else "byte"
    low, high = ("later", "earlier") if pa.types.is_temporal(field.arrow) else ("more", "less")
    demands = {
        "type": f"be {_kind_of(field)}" + (f", in {field.unit}" if field.unit else ""),
        "min": f"be {field.min} or {low}",
        "max": f"be {field.max} or {high}",
        "allowed": f"be one of {listing(field.allowed, 30)}",
        "pattern": f"be {_FORMS[field.pattern]}" if field.pattern in _FORMS else f"match the pattern {field.pattern}",
        "min_length": f"have at least {plural(field.min_length or 0, unit)}",
        "max_length": f"have at most {plural(field.max_length or 0, unit)}",
    }
    return f"Must {demands[rule]}."


def _kind_of(field: Field) -> str:
    dtype = field.arrow
    if pa.types.is_integer(dtype):
        return "a whole number" + (" from {:,} to {:,}".format(*integer_range(dtype)) if dtype.bit_width < 32 else "")
    if pa.types.is_decimal(dtype):
        return f"a number of at most {dtype.precision - dtype.scale} digits and {plural(dtype.scale, 'decimal')}"
    if is_number(dtype):
        return f"a number, written like {field.format or '1234' + (field.decimal or '.') + '5'}"
    if pa.types.is_boolean(dtype):
        return f"one of {listing([*(field.true_values or ['true']), *(field.false_values or ['false'])])}"
    if pa.types.is_time(dtype):
        return f"a time of day, written like {_example(field.format or '%H:%M:%S')}"
    if is_calendar(dtype):
        is_date = pa.types.is_date(dtype)
        clock = "" if is_date else " %H:%M:%S" + "%z" * bool(dtype.tz)
        example = _example(field.format or _SPELLINGS[field.date_order] + clock)
        return f"a date{'' if is_date else ' and time'}, written like {example}"
    return f"of the type {field.type}"


def _example(spelling: str) -> str:
    # On Windows, strftime refuses text that the system's code page lacks.
    return re.sub("%-?(.)", lambda code: _MOMENT.strftime(f"%{code[1]}"), spelling)


def plain_reason(reason: str, rule: str, field: Field | None) -> str:
    """A load's reason, less the names of types. It reads on from the value."""
    if reason.startswith("is not allowed, since"):
        return "stands for no value, and one is needed"
    if rule == "pattern" and field:
        return f"is not {_FORMS.get(field.pattern or '', 'in the expected form')}"
    if rule != "type" or field is None:
        return reason
    if reason.startswith("does not fit") and is_number(field.arrow):
        return "is not a whole number, or is too large" if pa.types.is_integer(field.arrow) else "has too many digits"
    if reason.startswith("is not in the format"):
        return f"is not {_kind_of(field)}"
    return re.sub(rf" (\({re.escape(field.type)}\)|as {re.escape(field.type)})$", "", reason)


def unexpected(column: str, absent: Sequence[str]) -> str:
    alike = difflib.get_close_matches(column, absent[:_MOST_COMPARED], n=1)
    return "the column is not expected" + (f", and may be meant as {quote(alike[0])}" if alike else "")


def message(value: str | None, reason: str) -> str:
    if value:
        return f"{quote(value)} {reason}"
    return "the cell is empty" if reason.startswith("stands for no value") else f"an empty cell {reason}"
