"""What MySQL's JSON type would lose. It keeps one value for each key, and a number as 64 bits, and warns of neither."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Context, Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.schema.arrays import Mask

DOUBTFUL = r"[\d.]{17}|\d[eE]"
"""Any other number is whole, or takes one division of two exact doubles, which every parser gets right."""
_NUMBERS_PER_STATEMENT = 10_000
_LENIENT = Context(traps=[])
"""A vast exponent gives NaN, which equals nothing."""


class _LossError(Exception):
    pass


def _members(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise _LossError("repeats a key, of which MySQL's JSON keeps only the last")


def _fraction(text: str) -> None:
    if (kept := repr(float(text))) != text and Decimal(kept) != Decimal(text, _LENIENT):
        raise _LossError("has a number that MySQL's JSON would round")


def _whole(text: str) -> None:
    if len(text) > 20 or not -(2**63) <= int(text) < 2**64:
        _fraction(text)


def losses(values: pa.Array) -> Iterator[tuple[Mask, str]]:
    """The values that no parser could fit into that type, and why."""
    decoder = json.JSONDecoder(object_pairs_hook=_members, parse_float=_fraction, parse_int=_whole)
    found: dict[str, list[int]] = {}
    for row, text in enumerate(values.to_pylist()):
        try:
            _visit(decoder, text)
        except _LossError as loss:
            found.setdefault(str(loss), []).append(row)
    yield from ((np.isin(np.arange(len(values)), rows), reason) for reason, rows in found.items())


def misread(values: Iterable[str], kept_as: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """Numbers, and what the server makes of them. It does not always find the nearest double, so it is asked."""
    numbers: dict[str, None] = {}

    def note(text: str) -> None:
        if re.search(DOUBTFUL, text):
            numbers[text] = None

    decoder = json.JSONDecoder(parse_float=note, parse_int=note)
    for text in values:
        _visit(decoder, text)
    doubtful = list(numbers)
    for start in range(0, len(doubtful), _NUMBERS_PER_STATEMENT):
        given = doubtful[start : start + _NUMBERS_PER_STATEMENT]
        kept = json.loads(kept_as(f"[{','.join(given)}]"), parse_float=str, parse_int=str)
        yield from (pair for pair in zip(given, kept, strict=True) if Decimal(pair[0]) != Decimal(pair[1]))


def _visit(decoder: json.JSONDecoder, text: str | None) -> None:
    # The server refuses what is not JSON, or is too deep.
    with suppress(ValueError, RecursionError):
        decoder.decode(text or "null")
