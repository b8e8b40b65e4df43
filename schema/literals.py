"""Single values that users write in rules, steps and checks, read by the same rules as the data."""

import datetime as dt
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Field
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.text import HEX_PREFIX


def as_written(value: Any) -> str:
    """A Python value as the text that reads back as it."""
    if value is None:
        raise OptionError("a value is missing. Put quotes around null if it is meant as text.")
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, default=as_written)
    if isinstance(value, dt.timedelta):
        return _duration(value)
    return HEX_PREFIX + value.hex() if isinstance(value, bytes) else str(value)


def _duration(value: dt.timedelta) -> str:
    seconds, micros = divmod(abs(value) // dt.timedelta(microseconds=1), 10**6)
    return f"PT{'-' if value.days < 0 else ''}{seconds}.{micros:06}S"


@lru_cache(maxsize=4096)
def try_values(texts: tuple[str, ...], dtype: pa.DataType) -> pa.Array | None:
    """The texts as values of a type, or None if any of them would change."""
    try:
        values, misfits = cast_column(arrays.strings(texts), Field("", dtype))
    except UnicodeEncodeError:
        return None
    return None if misfits or values.null_count else arrays.whole(values)


def values_for(field: Field, texts: Sequence[str], what: str, advice: str) -> pa.Array:
    """The texts as values of a field. `what` and `advice` go around the OptionError for one that is not."""
    values = try_values(tuple(texts), field.arrow)
    if values is None:
        wrong = next(text for text in texts if try_values((text,), field.arrow) is None)
        raise OptionError(f"column {field.name!r}: {what} {quote(wrong)} is not {field.type}. {advice}")
    return values


def natural_type(text: str) -> pa.DataType:
    """The type of a value that has no column to take one from."""
    kinds = (pa.int32(), pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us"))
    return next((dtype for dtype in kinds if try_values((text,), dtype) is not None), pa.string())
