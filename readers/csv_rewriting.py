"""Rewrite a block with escapes or a longer delimiter, so that one way of finding cells serves every dialect."""

import re

import numpy as np

from rowmill.readers.dialect import Dialect
from rowmill.schema.arrays import Bytes

UNIT_SEPARATOR = "\x1f"
_STAND_INS = b"\xf8\xf9\xfa"
"""For an escaped escape, quote and delimiter. UTF-8 never has these bytes."""


def simple_dialect(dialect: Dialect) -> Dialect:
    """The dialect that `simplify` leaves: a delimiter of one byte, and no escapes."""
    mark = dialect.delimiter.rstrip(" ") or dialect.delimiter
    return Dialect(mark if len(mark.encode()) == 1 and not dialect.aligned else UNIT_SEPARATOR, dialect.quote)


def _escapable(dialect: Dialect) -> bytes:
    return (dialect.escape + dialect.quote + dialect.delimiter).encode()[:3]


def simplify(data: Bytes, dialect: Dialect) -> Bytes | None:
    """A block in its simple dialect, with the same lines, unless it is in that already."""
    rewrites_separators = dialect.delimiter and simple_dialect(dialect).delimiter != dialect.delimiter
    if not dialect.escape and not rewrites_separators:
        return None
    raw = data.tobytes()
    if dialect.escape:
        for mark, stand_in in zip(_escapable(dialect), _STAND_INS, strict=False):
            raw = raw.replace(dialect.escape.encode() + bytes([mark]), bytes([stand_in]))
    if rewrites_separators:
        quote = re.escape(dialect.quote)
        between, tab = dialect.delimiter.encode(), b"\t" * dialect.aligned
        before, after = (b"[^%s\r\n]" % re.escape(edges + tab) for edges in (between[-1:] + between[:1], between[:1]))
        # A quote that is not closed at the end of a cell opens nothing, or it would hide the delimiters of later rows.
        quoted = f"({quote}(?<!%s{quote})(?:[^{quote}]++|{quote}{quote})*+{quote}(?!%s))".encode() % (before, after)
        parts = re.split(quoted, raw) if quote and dialect.quote.encode() in raw else [raw]
        outside = b"\xfb".join(parts[::2])
        parts[::2] = _with_simple_separators(outside, dialect).split(b"\xfb")
        raw = b"".join(parts)
    return np.frombuffer(raw, np.uint8)


def _with_simple_separators(text: bytes, dialect: Dialect) -> bytes:
    mark = dialect.delimiter.encode()
    if dialect.aligned or (mark.endswith(b" ") and mark.strip()):
        text = text.replace(b"\t", b" ") if dialect.aligned else text
        mark = mark.rstrip(b" ") or b" "
        while mark + b" " in text:
            text = text.replace(mark + b" ", mark)
    if dialect.aligned:
        for end in (b"\n", b"\r"):
            text = text.replace(b" " + end, end).replace(end + b" ", end)
        text = text.strip(b" ")
    simple = simple_dialect(dialect).delimiter.encode()
    return text if mark == simple else text.replace(mark, simple)


def restore(data: Bytes, dialect: Dialect) -> Bytes:
    """Put back what was escaped."""
    if not dialect.escape:
        return data
    marks = _escapable(dialect)
    return np.frombuffer(data.tobytes().translate(bytes.maketrans(_STAND_INS[: len(marks)], marks)), np.uint8)
