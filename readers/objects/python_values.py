"""Python values, seen as the values of JSON are, so that dicts are typed by the same rules."""

import datetime as dt
import enum
import json
import math
import os
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.readers.json.outline import Key, Sort
from rowmill.readers.json.values import Placed, Values
from rowmill.readers.objects.models import dumped, is_model
from rowmill.readers.objects.numpy_columns import numpy_column
from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.errors import ReadError, quote
from rowmill.schema.formatting import HEX_PREFIX, to_json
from rowmill.schema.overriding import override
from rowmill.schema.types import MAX_NESTING
from rowmill.schema.widening import widen_all

_SORTS: dict[Any, Sort] = {
    bool: Sort.BOOLEAN,
    int | float | Decimal: Sort.NUMBER,
    str: Sort.STRING,
    list | tuple: Sort.LIST,
    Mapping: Sort.OBJECT,
    bytes | dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64: Sort.TYPED,
}
_MOST_PLACES = 80
_PLAIN = {bool, int, float, Decimal, str, list, tuple, dict, bytes, dt.date, dt.datetime, dt.timedelta, type(None)}


class UnreadableValue(Exception):
    """A value that no column can hold. Its message reads on from the column."""


@contextmanager
def explaining(source: str, records: Iterable[Mapping[Any, Any]], first_row: int) -> Iterator[None]:
    """Turn an UnreadableValue from these records into an error that gives its row and column."""
    try:
        yield
    except UnreadableValue as error:
        for number, record in enumerate(records, first_row + 1):
            for key, value in record.items():
                try:
                    json_text(value, 1)
                except UnreadableValue as own:
                    raise ReadError(f"{source}, row {number}, column {quote(key)}: {own}") from None
        raise ReadError(f"{source}: a column {error}") from None


@cache
def _sort_of(cls: type) -> Sort:
    for kinds, sort in _SORTS.items():
        if issubclass(cls, kinds):
            return sort
    raise UnreadableValue(
        f"holds a value of type {cls.__name__}, which no column can. Turn it into text, a number or a dict."
    )


def _plain(value: Any) -> Any:
    """The built-in value that a NumPy scalar, a missing-value marker or the like stands for."""
    pandas = sys.modules.get("pandas")
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if is_model(value):
        return _plain(dumped(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else value
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else _plain(value[()])
    if isinstance(value, np.longdouble):
        return Decimal(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    # Arrow's times have no zone, and it would drop one unannounced.
    is_zoned_time = isinstance(value, dt.time) and value.tzinfo is not None
    return str(value) if is_zoned_time or isinstance(value, uuid.UUID | os.PathLike) else value


def _is_nan(value: Any) -> bool:
    return value.is_nan() if isinstance(value, Decimal) else isinstance(value, float) and math.isnan(value)


def _numeral(value: int | float | Decimal) -> str:
    if isinstance(value, int):
        # Python refuses to print very long integers, but not as decimals.
        return int.__repr__(value) if value.bit_length() < 2000 else str(Decimal(value))
    if isinstance(value, Decimal):
        is_plain = value.is_finite() and abs(value.adjusted()) < _MOST_PLACES
        return "NaN" if value.is_nan() else f"{value:f}" if is_plain else str(value)
    return float.__repr__(value) if math.isfinite(value) else json.dumps(value)


def json_text(value: Any, depth: int = 0) -> str:
    """A Python value as `to_json` writes an Arrow one."""
    if (value := _plain(value)) is None:
        return "null"
    cls: type = type(value)
    sort = _sort_of(cls)
    if sort is Sort.NUMBER:
        return _numeral(value)
    if sort is Sort.LIST:
        return f"[{','.join([json_text(item, _deeper(depth)) for item in value])}]"
    if sort is Sort.OBJECT:
        members = [f"{json_text(str(key), depth)}:{json_text(inner, _deeper(depth))}" for key, inner in value.items()]
        return f"{{{','.join(members)}}}"
    if sort is Sort.TYPED:
        return json.dumps(HEX_PREFIX + value.hex()) if isinstance(value, bytes) else to_json(_typed([value]))[0].as_py()
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise UnreadableValue(f"is nested deeper than the limit of {MAX_NESTING}, or holds itself.")
    return depth + 1


def _typed(values: Sequence[Any]) -> pa.Array:
    """Values of one class, zone and unit."""
    first = values[0]
    try:
        if isinstance(first, np.generic):
            return numpy_column(np.array(values))
        if getattr(first, "nanosecond", 0):
            return pa.array(values, pa.timestamp("ns", first.tzinfo))
        return pa.array(values, pa.duration("ns") if getattr(first, "nanoseconds", 0) else None)
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise UnreadableValue(f"holds a value like {first!r:.80} that Arrow cannot: {error}.") from error


class PythonValues(Values):
    measures_all = True

    def __init__(self, values: list[Any], depth: int = 0) -> None:
        self._values, self._depth = values, depth
        self._classes = set(map(type, values))
        self.has_decimals = any(issubclass(cls, Decimal) for cls in self._classes)

    @override
    def __len__(self) -> int:
        return len(self._values)

    @cached_property
    @override
    def sorts(self) -> Sort:
        return Sort(sum({_sort_of(cls).value for cls in self._classes}))

    @cached_property
    @override
    def numerals(self) -> pa.Array:
        return arrays.strings(list(map(_numeral, self._values)))

    @property
    @override
    def is_unicode(self) -> bool:
        try:
            "".join([value for value in self._values if isinstance(value, str)]).encode()
        except UnicodeEncodeError:
            return False
        return True

    @property
    @override
    def strings(self) -> pa.Array:
        return arrays.strings(self._values)

    @cached_property
    @override
    def typed(self) -> pa.Array | None:
        # Given them together, Arrow would take a time with no zone for UTC, and cut a datetime to its date.
        groups: dict[Any, list[int]] = {}
        for row, value in enumerate(self._values):
            zone, finer = getattr(value, "tzinfo", None), getattr(value, "nanosecond", getattr(value, "nanoseconds", 0))
            groups.setdefault((getattr(value, "dtype", type(value)), repr(zone), bool(finer)), []).append(row)
        parts = [_typed([self._values[row] for row in rows]) for rows in groups.values()]
        if (dtype := widen_all(part.type for part in parts)) is None:
            return None
        try:
            joined = pa.concat_arrays([part.cast(dtype) for part in parts])
        except pa.ArrowInvalid:
            return None
        return arrays.take(joined, np.argsort(list(chain.from_iterable(groups.values()))))

    @cached_property
    @override
    def without_nans(self) -> Placed:
        if self._classes == {int} or (self._classes == {float} and not any(map(math.isnan, self._values))):
            return Placed(None, self)
        return placed([None if _is_nan(value) else value for value in self._values], self._depth)

    @override
    def booleans(self) -> pa.Array:
        return arrays.from_numpy(np.array(self._values, np.bool_))

    @override
    def json(self) -> pa.Array:
        return arrays.strings([json_text(value, self._depth) for value in self._values])

    @cached_property
    @override
    def items(self) -> tuple[Numbers, Placed]:
        counts = np.array(list(map(len, self._values)), np.int32)
        return arrays.offsets_of(counts), placed(list(chain.from_iterable(self._values)), _deeper(self._depth))

    @override
    def find_members(self, limit: int) -> dict[Key, Placed] | None:
        keys = dict.fromkeys(chain.from_iterable(self._values))
        if len(keys) > limit:
            return None
        members, seen = {}, Counter[str]()
        for key in keys:
            name = str(key)
            members[Key(name, seen[name])] = placed([each.get(key) for each in self._values], _deeper(self._depth))
            seen[name] += 1
        return members


def placed(values: list[Any], depth: int = 0) -> Placed:
    classes = set(map(type, values))
    if classes <= _PLAIN and type(None) not in classes:
        return Placed(None, PythonValues(values, depth))
    values = values if classes <= _PLAIN else list(map(_plain, values))
    rows = [row for row, value in enumerate(values) if value is not None]
    return Placed(np.array(rows, np.intp), PythonValues([values[row] for row in rows], depth))
