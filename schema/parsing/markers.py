"""The rule for null markers: what people and programs write where a number, date, time or boolean is missing."""

import re

ZERO_DATE = "0000-00-00"
"""Stands for any date that is all zeros. Its shape is a date's, so the scan of dates finds it."""
_WORDS = r"NA|N/A|n/a|NULL|null|\\N|\?|(?i:n\.a\.?|missing|suppressed|not (?:available|applicable)|\[[cxz]\])"
_EXCEL_ERRORS = r"#(?:N/A|NAME\?|GETTING_DATA|(?:DIV/[09]|NULL|NUM|REF|VALUE|SPILL|CALC|FIELD|BLOCKED|UNKNOWN)!)"
_PLACEHOLDER = "[-‐‑‒–—―−.…:*][-‐‑‒–—―−.…:* ]*"
MARKER_PATTERN = f"{_WORDS}|{_EXCEL_ERRORS}|{_PLACEHOLDER}|"
_MARKER = re.compile(MARKER_PATTERN)


def marker_of(shape: str) -> str | None:
    """The marker that a shape without surrounding spaces stands for, if any. A blank cell's is empty."""
    return shape.replace("9", "0") if _MARKER.fullmatch(shape) else None
