"""Turn a typed column into another type, finding every value that would change."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, from_numpy, to_numpy, validity
from rowmill.schema.entity import Entity, Field
from rowmill.schema.formatting import HEX_PREFIX, to_json, to_text
from rowmill.schema.parsing.booleans import SHORT_FORMS
from rowmill.schema.parsing.cells import Cells
from rowmill.schema.parsing.durations import read_durations
from rowmill.schema.parsing.evidence import BOOLEAN, NUMBER
from rowmill.schema.parsing.families import family_of_type, scan_as
from rowmill.schema.parsing.number_shapes import DECIMAL_ADVICE
from rowmill.schema.parsing.numbers import WIDER_ADVICE, narrow_floats
from rowmill.schema.parsing.scan import ParseOptions
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.types import (
    TICKS_PER_SECOND,
    arrow_type,
    integer_range,
    is_bytes,
    is_calendar,
    is_number,
    type_name,
)

EXACT_IN_DOUBLE = 2**53


def plain_layout(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The same values in the one Arrow layout that rowmill uses for their type."""
    dtype = arrow_type(type_name(column.type))
    if column.type == dtype:
        return column
    array = arrays.whole(column)
    if isinstance(array, pa.ExtensionArray):
        return plain_layout(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return plain_layout(array.dictionary).take(array.indices)
    return plain_layout(pc.run_end_decode(array)) if pa.types.is_run_end_encoded(array.type) else array.cast(dtype)


def cast_table(table: pa.Table, entity: Entity, sources: Mapping[str, Field] = {}) -> pa.Table:
    """The entity's columns, null where the table lacks one. Raises ConversionError if any value would change.

    `sources` has the fields that the columns have now, by the entity's names.
    """
    if table.schema.equals(entity.schema):
        return table
    given = dict(zip(table.column_names, table.columns, strict=True))
    results = [
        cast_column(given.get(field.name, pa.nulls(table.num_rows)), field, sources.get(field.name)) for field in entity
    ]
    refuse([error for _, errors in results for error in errors])
    return pa.Table.from_arrays([column for column, _ in results], schema=entity.schema)


def cast_column(
    column: pa.Array | pa.ChunkedArray, field: Field, source: Field | None = None
) -> tuple[pa.Array | pa.ChunkedArray, list[RowErrors]]:
    """The column as the field's type, null where a value does not fit, and the row errors.

    Text is read by the decimal mark and date order of `source`, the field that it has now.
    """
    if column.type == field.arrow:
        return column, []
    array = arrays.whole(column)
    if array.null_count == len(array):
        return pa.nulls(len(array), field.arrow), []
    if pa.types.is_string(array.type) and (family := family_of_type(field.arrow)):
        return _scanned(array, family, field, source or Field(field.name))
    if _differ_in_zone(array.type, field.arrow):
        return cast_column(to_text(array), field)
    result, refused = _cast(array, field)
    refused = refused & validity(array)
    reason = (
        f"does not fit {field.type}"
        if family_of_type(array.type) == family_of_type(field.arrow)
        else f"is not {field.type}"
    )
    return arrays.null_where(result, refused), RowErrors.where(refused, field.name, array, reason, WIDER_ADVICE)


def _scanned(texts: pa.Array, family: str, field: Field, source: Field) -> tuple[pa.Array, list[RowErrors]]:
    errors = []
    if family == BOOLEAN and field.lenient:
        texts = spell_out_booleans(texts)
    elif family == NUMBER and source.grouping == "." and source.decimal is None:
        unclear = to_numpy(pc.match_substring_regex(texts, r"^\D*[1-9]\d?\d?\.\d{3}\D*$"))
        reason = "may have a decimal point or a thousands separator"
        errors = RowErrors.where(unclear, field.name, texts, reason, DECIMAL_ADVICE)
        texts = arrays.null_where(texts, unclear)
    reading = ParseOptions(source.decimal, None if source.date_order is None else source.date_order == "DMY")
    values, others = scan_as(family, Cells(texts), True, field.format).convert(field, reading)
    return values, errors + others


def _differ_in_zone(source: pa.DataType, target: pa.DataType) -> bool:
    """Only the rules for text know how to place a local time in a zone, or to refuse to."""
    has_zone = [bool(getattr(dtype, "tz", None)) for dtype in (source, target)]
    return is_calendar(source) and is_calendar(target) and has_zone[0] != has_zone[1]


def spell_out_booleans(texts: pa.Array) -> pa.Array:
    found = pc.index_in(pc.ascii_lower(pc.ascii_trim_whitespace(texts)), arrays.strings(list(SHORT_FORMS)))
    return pc.coalesce(arrays.strings(list(SHORT_FORMS.values())).take(found), texts)


def _refused(size: int, errors: list[RowErrors]) -> Mask:
    mask = np.zeros(size, np.bool_)
    for error in errors:
        mask[error.rows] = True
    return mask


def _via(array: pa.Array, field: Field) -> tuple[pa.Array, Mask]:
    result, errors = cast_column(array, field)
    return result, _refused(len(array), errors)


def _cast(array: pa.Array, field: Field) -> tuple[pa.Array, Mask]:
    source, target, kinds = array.type, field.arrow, pa.types
    nothing = np.zeros(len(array), np.bool_)
    if kinds.is_string(target):
        return (to_json if field.json else to_text)(array), nothing
    if kinds.is_string(source):
        return _from_text(array, field)
    if is_number(source) and is_number(target):
        return _numbers(array, field)
    if kinds.is_integer(source) and kinds.is_boolean(target):
        values = to_numpy(array)
        return from_numpy(values == 1, valid=validity(array)), (values < 0) | (values > 1)
    if field.lenient and kinds.is_integer(source) and field.format:
        return _via(to_text(array), field)
    if kinds.is_integer(source) and is_calendar(target):
        return _via(to_text(array), field)
    # Stores with no boolean type keep them as 0 and 1, so a typed boolean may join whole numbers.
    if kinds.is_boolean(source) and (kinds.is_integer(target) or (field.lenient and is_number(target))):
        return _via(array.cast(pa.int8()), field)
    if kinds.is_time(source) and kinds.is_duration(target):
        return _rescale(array, target)
    if kinds.is_duration(source) and kinds.is_time(target):
        (times, refused), ticks = _rescale(array, target), to_numpy(array)
        return times, refused | (ticks < 0) | (ticks >= _ticks_per_day(source))
    if any(same(source) and same(target) for same in (is_calendar, kinds.is_time, kinds.is_duration)):
        return _rescale(array, target)
    if is_bytes(source) and is_bytes(target):
        refused = to_numpy(pc.binary_length(array)) != target.byte_width if target != pa.binary() else nothing
        return arrays.null_where(array, refused).cast(target), refused
    if kinds.is_struct(source) and kinds.is_struct(target):
        return _structs(array, field)
    if (kinds.is_list(source) or kinds.is_map(source)) and (kinds.is_list(target) or kinds.is_map(target)):
        return _lists(array, field)
    return pa.nulls(len(array), target), ~nothing


def _numbers(array: pa.Array, field: Field) -> tuple[pa.Array, Mask]:
    source, target, kinds = array.type, field.arrow, pa.types
    if kinds.is_floating(source) and kinds.is_floating(target):
        doubles = array.cast(pa.float64())
        return (doubles, np.zeros(len(array), np.bool_)) if target == pa.float64() else narrow_floats(doubles, field)
    if kinds.is_integer(source) and (kinds.is_integer(target) or target == pa.float64()):
        values = to_numpy(array)
        lowest, highest = integer_range(target) if kinds.is_integer(target) else (-EXACT_IN_DOUBLE, EXACT_IN_DOUBLE)
        outside = ((values < lowest) | (values > highest)) & validity(array)
        if kinds.is_integer(target) or not outside.any():
            letter = "i" if kinds.is_integer(target) else "f"
            valid = validity(array) if array.null_count else None
            return arrays.from_numpy(values.astype(f"{letter}{target.byte_width}"), target, valid), outside
    if kinds.is_decimal(target) and not kinds.is_floating(source):
        digits, scale = (source.precision - source.scale, source.scale) if kinds.is_decimal(source) else (20, 0)
        if scale <= target.scale and digits <= target.precision - target.scale:
            return array.cast(target), np.zeros(len(array), np.bool_)
    return _via(to_text(array), field)


def _ticks_per_day(dtype: pa.DataType) -> int:
    return 1 if pa.types.is_date(dtype) else 86_400 * TICKS_PER_SECOND[dtype.unit]


def _rescale(array: pa.Array, target: pa.DataType) -> tuple[pa.Array, Mask]:
    ticks, old, new = to_numpy(array).astype(np.int64), _ticks_per_day(array.type), _ticks_per_day(target)
    if new >= old:
        limit = (2**63 - 1) // (new // old)
        refused, ticks = (ticks > limit) | (ticks < -limit - (new == old)), ticks * (new // old)
    else:
        refused, ticks = ticks % (old // new) != 0, ticks // (old // new)
    return from_numpy(ticks.astype(f"i{target.bit_width // 8}"), target, validity(array)), refused


def _member(parent: Field, dtype: pa.DataType) -> Field:
    return Field(parent.name, dtype, exact=parent.exact)


def _structs(array: pa.Array, field: Field) -> tuple[pa.Array, Mask]:
    given = dict(zip((member.name for member in array.type), array.flatten(), strict=True))
    members, refused = [], np.zeros(len(array), np.bool_)
    for member in field.arrow:
        values, changed = _via(given.pop(member.name, pa.nulls(len(array))), _member(field, member.type))
        members.append(values)
        refused |= changed
    for dropped in given.values():
        refused |= validity(dropped)
    return pa.StructArray.from_arrays(members, fields=list(field.arrow), mask=from_numpy(~validity(array))), refused


def _as_list(dtype: pa.DataType) -> pa.DataType:
    is_map = pa.types.is_map(dtype)
    return pa.list_(pa.struct([("key", dtype.key_type), ("value", dtype.item_type)])) if is_map else dtype


def _lists(array: pa.Array, field: Field) -> tuple[pa.Array, Mask]:
    array, valid = array.cast(_as_list(array.type)), validity(array)
    counts = to_numpy(pc.list_value_length(array)) * valid
    items, changed = _via(array.flatten(), _member(field, _as_list(field.arrow).value_type))
    offsets, mask = from_numpy(arrays.offsets_of(counts)), from_numpy(~valid)
    refused = np.zeros(len(array), np.bool_)
    if pa.types.is_map(field.arrow):
        keys, values = items.flatten()
        if keys.null_count:
            return pa.nulls(len(array), field.arrow), ~refused
        result = pa.MapArray.from_arrays(offsets, keys, values, field.arrow, mask=mask)
    else:
        result = pa.ListArray.from_arrays(offsets, items, field.arrow, mask=mask)
    refused[np.repeat(np.arange(len(array)), counts)[changed]] = True
    return result, refused


def _from_text(texts: pa.Array, field: Field) -> tuple[pa.Array, Mask]:
    """Undo `to_text` for the types that have no scan."""
    target = field.arrow
    if is_bytes(target):
        refused = ~to_numpy(pc.match_substring_regex(texts, r"^\\x([0-9a-fA-F]{2})*$"))
        digits = pc.utf8_slice_codeunits(pc.if_else(from_numpy(refused), arrays.scalar(""), texts), len(HEX_PREFIX))
        offsets, data = arrays.text_buffers(digits)
        decoded = arrays.from_text_buffers(offsets // 2, bytes.fromhex(data.tobytes().decode()), ~refused, pa.binary())
        result, wrong_size = _via(decoded, field)
        return result, refused | wrong_size
    if pa.types.is_duration(target):
        return read_durations(texts, target)
    if pa.types.is_nested(target):
        skeletons, refused = _json_skeletons(texts, target)
        result, changed = _via(skeletons, field)
        return result, refused | changed
    return pa.nulls(len(texts), target), np.ones(len(texts), np.bool_)


def _skeleton(dtype: pa.DataType) -> pa.DataType:
    """The same nesting, with text at every leaf."""
    dtype = _as_list(dtype)
    if pa.types.is_struct(dtype):
        return pa.struct([(member.name, _skeleton(member.type)) for member in dtype])
    return pa.list_(_skeleton(dtype.value_type)) if pa.types.is_list(dtype) else pa.string()


def _json_skeletons(texts: pa.Array, target: pa.DataType) -> tuple[pa.Array, Mask]:
    """Parse JSON text, keeping each leaf as written so that the rules for text can check it."""

    def fit(value: Any, dtype: pa.DataType) -> Any:
        if value is None:
            return None
        if isinstance(value, list) and pa.types.is_list(dtype):
            return [fit(item, dtype.value_type) for item in value]
        if isinstance(value, dict) and pa.types.is_struct(dtype):
            return {name: fit(item, dtype.field(name).type) for name, item in value.items()}
        if isinstance(value, list | dict) or dtype != pa.string():
            raise ValueError
        return str(value).lower() if isinstance(value, bool) else value

    skeleton, decoder = _skeleton(target), json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    values, refused = [], np.zeros(len(texts), np.bool_)
    for row, text in enumerate(texts.to_pylist()):
        try:
            values.append(None if text is None else fit(decoder.decode(text), skeleton))
        except (ValueError, KeyError, RecursionError):
            values.append(None)
            refused[row] = True
    return pa.array(values, skeleton), refused
