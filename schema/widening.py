"""The narrowest type that holds the values of two others without loss."""

from collections.abc import Iterable

import pyarrow as pa

from rowmill.schema.types import MAX_DIGITS, TICKS_PER_SECOND, integer_range, is_bytes, is_calendar, is_number

_INTEGERS = (pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64())


def widen(first: pa.DataType, second: pa.DataType, small_longs: bool = False) -> pa.DataType | None:
    """None if only text holds both. `small_longs` says that DOUBLE holds every 64-bit integer present."""
    kinds = pa.types
    if first == second or kinds.is_null(second):
        return first
    if kinds.is_null(first):
        return second
    pair = (first, second)
    if all(map(is_number, pair)):
        return _numbers(first, second, small_longs)
    if all(map(is_bytes, pair)):
        return pa.binary()
    if all(map(is_calendar, pair)):
        zones = {getattr(dtype, "tz", None) for dtype in pair}
        if None in zones and len(zones) > 1:
            return None
        return pa.timestamp(_finest(pair), zones.pop() if len(zones) == 1 else "UTC")
    if all(map(kinds.is_time, pair)) or all(map(kinds.is_duration, pair)):
        return first if first.unit == _finest(pair) else second
    if all(map(kinds.is_list, pair)):
        items = widen(first.value_type, second.value_type, small_longs)
        return None if items is None else pa.list_(items)
    if all(map(kinds.is_struct, pair)):
        members = {member.name: member.type for member in first}
        for member in second:
            members[member.name] = widen(members.get(member.name, pa.null()), member.type, small_longs)
        return None if any(dtype is None for dtype in members.values()) else pa.struct(members)
    return None


def evolved(stored: pa.DataType, new: pa.DataType, small_longs: bool = False) -> pa.DataType | None:
    """As `widen`, and also from a type that was chosen by a column's values to that of its declaration."""
    kinds = pa.types
    pairs = (
        (kinds.is_boolean, kinds.is_integer),
        (kinds.is_time, kinds.is_duration),
        (kinds.is_floating, kinds.is_decimal),
    )
    is_declared = any(was(stored) and now(new) for was, now in pairs)
    wider = widen(stored, new, small_longs)
    return new if wider is None and is_declared else wider


def widen_all(types: Iterable[pa.DataType], small_longs: bool = False) -> pa.DataType | None:
    result = pa.null()
    for dtype in types:
        if (result := widen(result, dtype, small_longs)) is None:
            return None
    return result


def _finest(types: Iterable[pa.DataType]) -> str:
    return str(max((dtype.unit for dtype in types if hasattr(dtype, "unit")), key=TICKS_PER_SECOND.__getitem__))


def digits_and_scale(dtype: pa.DataType) -> tuple[int, int]:
    """The digits before and after the mark that an integer or decimal type can have."""
    if pa.types.is_integer(dtype):
        return len(str(integer_range(dtype)[1])), 0
    return dtype.precision - dtype.scale, dtype.scale


def _numbers(first: pa.DataType, second: pa.DataType, small_longs: bool) -> pa.DataType | None:
    kinds, pair = pa.types, (first, second)
    if all(map(kinds.is_floating, pair)):
        return max(pair, key=lambda dtype: dtype.bit_width)
    if any(map(kinds.is_floating, pair)):
        other = second if kinds.is_floating(first) else first
        fits = other.precision <= 15 if kinds.is_decimal(other) else other.bit_width < 64 or small_longs
        return pa.float64() if fits else None
    if all(map(kinds.is_integer, pair)):
        lows, highs = zip(*map(integer_range, pair), strict=True)
        for dtype in _INTEGERS:
            if integer_range(dtype)[0] <= min(lows) and max(highs) <= integer_range(dtype)[1]:
                return dtype
    digits, scale = map(max, zip(*map(digits_and_scale, pair), strict=True))
    if any(map(kinds.is_decimal256, pair)):
        return pa.decimal256(min(digits + scale, 2 * MAX_DIGITS), scale)
    # Inferred decimals claim all 38 digits and seldom use them. The cast checks every value.
    return pa.decimal128(min(digits + scale, MAX_DIGITS), scale)
