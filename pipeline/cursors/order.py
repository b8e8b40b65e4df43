"""The order of a cursor column's values, whatever their type, and how far back a lookback reaches."""

import datetime as dt
from contextlib import suppress
from decimal import Context, Decimal

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.partitions import RawBatch
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, from_numpy, to_numpy
from rowmill.schema.casting import cast_column, plain_layout
from rowmill.schema.entity import Field
from rowmill.schema.errors import OptionError, ReadError, quote, suggest
from rowmill.schema.formatting import to_text
from rowmill.schema.names import match_names
from rowmill.schema.parsing.column import Kind
from rowmill.schema.types import is_bytes, is_calendar, is_number
from rowmill.stores.store import Lookback

_ANY_DECIMAL = Field("", "DECIMAL(76,38)")
_UNORDERED = (
    # A UUID rises only in version 7. Other long runs of hexadecimal digits are hashes.
    r"(?i)^\{?[0-9a-f]{8}-?[0-9a-f]{4}-?[0-68-9a-f][0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}\}?$|^[0-9a-f]{40,}$"
    # A date that does not start with its year, and a time on a clock of twelve hours.
    r"|^\d\d?[-/. ]\w{1,9}[-/. ]\d\d|^[a-z]{3,9}[.,]? (\d\d?,? |[a-z]{3})|^\d{4}[-/. ][a-z]{3}|:\d\d ?[ap]m"
)
_MICROSECONDS = 10**6
_WESTMOST = 12 * 3600 * _MICROSECONDS


class NoOrder(ReadError):
    """A column's values do not say which came later."""


def text_of(value: pa.Array) -> str:
    return str(to_text(value)[0].as_py())


def is_missing(values: pa.Array) -> Mask:
    return to_numpy(pc.is_null(values, nan_is_null=True))


def least_of(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Null if any is, or if they are neither numbers nor dates."""
    if values.null_count or not (is_number(values.type) or is_calendar(values.type)):
        return pa.nulls(1, values.type)
    return pa.repeat(pc.min(values), 1)


@attrs.frozen
class Order:
    """A value is an array of one, so that it keeps its type."""

    source: str
    column: str

    def name_in(self, names: list[str]) -> str:
        (name,) = match_names([self.column], names)
        if name not in names:
            raise OptionError(f"cursor: {self.source} has no column {name!r}. {suggest(name, names)}")
        return name

    def values(self, batch: RawBatch) -> pa.Array:
        name = self.name_in(batch.table.column_names)
        values = arrays.whole(plain_layout(batch.table[name]))
        return cast_column(values, _ANY_DECIMAL)[0] if batch.kind(name) is Kind.EXACT else values

    def greatest(self, values: pa.Array) -> pa.Array | None:
        if is_missing(values).all():
            return None
        ordered = self._ordered(values)
        return arrays.take(values, np.array([pc.index(ordered, pc.max(ordered)).as_py()]))

    def compared(self, values: pa.Array, one: pa.Array) -> tuple[Mask, Mask]:
        """Which values are greater than the one, and which equal it. A null is neither."""
        if values.null_count == len(values):
            return np.zeros(len(values), np.bool_), np.zeros(len(values), np.bool_)
        left, right = self._ordered(values), self._ordered(one)
        if left.type != right.type:
            fitted, errors = cast_column(right, Field("", left.type, exact=True))
            right = right if errors or pa.types.is_string(left.type) else fitted
        if left.type != right.type and is_number(left.type) and is_number(right.type):
            left, right = (cast_column(each, _ANY_DECIMAL)[0] for each in (left, right))
        if pa.types.is_string(left.type) and pa.types.is_string(right.type):
            self._refuse_other_lengths(left, right)
        try:
            return to_numpy(pc.greater(left, right[0])), to_numpy(pc.equal(left, right[0]))
        except pa.ArrowException as error:
            raise NoOrder(
                f"{self.source}, column {self.column!r}: {quote(text_of(values.drop_null()))} cannot be compared with "
                f"the cursor's position, {quote(text_of(one))}. Merge all rows anew with `again=True`."
            ) from error

    def _ordered(self, values: pa.Array) -> pa.Array:
        """The values in a type that sorts as they rise. As text, 10 would come before 9."""
        kinds, dtype = pa.types, values.type
        is_bytes_in_order = is_bytes(dtype) and dtype != pa.binary(16)  # Sixteen bytes are a UUID.
        if not (is_number(dtype) or is_calendar(dtype) or kinds.is_string(dtype) or is_bytes_in_order):
            raise self._no_order(values)
        if not kinds.is_string(dtype):
            return values
        # MySQL's zero date stands before every other.
        times = pc.replace_substring_regex(values, "^0000-00-00", "0001-01-01")
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return times.cast(pa.timestamp("us", zone))
        if len(odd := values.filter(pc.match_substring_regex(values, _UNORDERED))):
            raise self._no_order(odd)
        self._refuse_other_lengths(values, values.drop_null())
        return values

    def _no_order(self, values: pa.Array) -> NoOrder:
        return NoOrder(
            f"{self.source}, column {self.column!r}: values such as {quote(text_of(values.drop_null()))} do not rise "
            "with time, so they cannot be a cursor. Choose a time or a serial number, or cast it with `query=SQL`."
        )

    def _refuse_other_lengths(self, values: pa.Array, like: pa.Array) -> None:
        if len(odd := values.filter(pc.not_equal(pc.binary_length(values), pc.binary_length(like[:1])[0]))):
            raise NoOrder(
                f"{self.source}, column {self.column!r}: the cursor cannot tell the order of the texts "
                f"{quote(text_of(like))} and {quote(text_of(odd))}. Cast the column with `query=SQL`."
            )

    def behind(self, position: pa.Array, lookback: Lookback, reached_at: dt.datetime) -> pa.Array:
        """The least value within a lookback. A position that was still to come counts as the time of its run."""
        value = self._ordered(position)
        if lookback.unit is None and is_number(value.type):
            least = Context(prec=200).subtract(Decimal(text_of(value)), Decimal(lookback.amount))
            texts = arrays.strings([f"{least:f}"])
            fitted, errors = cast_column(texts, Field("", value.type, lenient=True))
            return cast_column(texts, _ANY_DECIMAL)[0] if errors else fitted
        if lookback.unit is None or not is_calendar(value.type):
            wanted = "a span of time, such as 1h or 7d" if is_calendar(value.type) else "a plain number"
            fault = (
                f"must be {wanted}" if is_calendar(value.type) or is_number(value.type) else "needs times or numbers"
            )
            raise OptionError(
                f"{self.source}: column {self.column!r} holds {quote(text_of(position))}, so `lookback` {fault}."
            )
        zone = getattr(value.type, "tz", None)
        ticks = int(to_numpy(value.cast(pa.timestamp("us", zone), safe=False))[0])
        if ticks > (then := int(reached_at.timestamp()) * _MICROSECONDS):
            ticks = then if zone else then - _WESTMOST  # Times with no zone may be those of any.
        ticks = max(ticks - int(Decimal(lookback.amount) * lookback.unit * _MICROSECONDS), _earliest(value.type))
        return from_numpy(np.array([ticks]), pa.timestamp("us", zone)).cast(value.type, safe=False)


def _earliest(dtype: pa.DataType) -> int:
    """In microseconds: the start of the year 1, or as far back as nanoseconds can count."""
    return -(2**63) // 1000 + 1 if getattr(dtype, "unit", "") == "ns" else -719_162 * 86_400 * _MICROSECONDS
