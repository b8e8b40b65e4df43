"""The check that each id has every timestamp of a regular series, exactly once."""

import datetime as dt

import attrs
import pyarrow as pa
from dateutil.relativedelta import relativedelta

from rowmill.pipeline.checks.check import Check, Running, Surroundings
from rowmill.pipeline.checks.time_grid import Resolution, TickClock
from rowmill.pipeline.checks.time_watch import Series, Watching
from rowmill.schema.arrays import to_numpy
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.options.declaring import about, as_names, at_least
from rowmill.schema.overriding import override
from rowmill.schema.parsing.literals import try_values
from rowmill.schema.types import is_calendar
from rowmill.schema.zones import zone_info

MAX_LENGTH = 2**62


def _start(value: str | dt.date | None) -> str | None:
    return None if value is None else str(value)


def _resolution(value: str | dt.timedelta | relativedelta | None) -> str | None:
    if isinstance(value, dt.timedelta | relativedelta):
        return str(Resolution.of(value))
    return None if value is None else str(Resolution.parse(str(value)))


@attrs.frozen
class TimeSeries(Check):
    """Each id has every timestamp from `start`, for `length` steps of `resolution`, exactly once.

    What is left out is inferred, once for all ids. On an append or merge, stored rows in the series count too.
    """

    time: str = attrs.field(metadata=about("The DATE or DATETIME column."))
    ids: tuple[str, ...] = attrs.field(default=(), converter=as_names, metadata=about("Columns that name a series."))
    # The option is `start`, which as an attribute would hide the method.
    first: str | None = attrs.field(
        default=None, alias="start", converter=_start, metadata=about("The first timestamp.")
    )
    length: int | None = attrs.field(default=None, validator=at_least(1), metadata=about("Timestamps per id."))
    resolution: str | None = attrs.field(
        default=None, converter=_resolution, metadata=about("The step, such as 15min, 1h, 1d or 1mo.")
    )
    timezone: str | None = attrs.field(
        default=None, metadata=about("The zone whose clock changes the series follows, such as America/Denver.")
    )

    def __attrs_post_init__(self) -> None:
        if self.timezone is not None:
            zone_info(self.timezone)
        if len({self.time, *self.ids}) <= len(self.ids):
            raise OptionError("time_series names a column twice. Give `time` and each of `ids` once.")
        if (self.length or 0) > MAX_LENGTH:
            raise OptionError(f"time_series: no series has a length of {self.length:,}.")

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        clock = self._clock(entity[self.time])
        series = Series(self.time, self.ids, clock, self._origin(clock), self.length, self._step(clock))
        return Watching(series, entity, surroundings)

    def _clock(self, field: Field) -> TickClock:
        if field.untyped:
            return TickClock("us", self.timezone, holds_instants=False, holds_dates=False)
        if not is_calendar(field.arrow):
            raise OptionError(
                f"time_series needs a DATE or DATETIME column, but {field.name!r} is {field.type}. "
                "Declare its type or format, or make one with a cast or derive step."
            )
        if pa.types.is_date(field.arrow):
            return TickClock("s", None, holds_instants=False, holds_dates=True)
        zone = field.arrow.tz
        return TickClock(field.arrow.unit, self.timezone or zone, holds_instants=bool(zone), holds_dates=False)

    def _origin(self, clock: TickClock) -> int | None:
        if self.first is None:
            return None
        dtype = pa.date32() if clock.holds_dates else pa.timestamp(clock.unit, clock.zone)
        if (value := try_values((self.first,), dtype)) is not None:
            return int(to_numpy(value)[0]) * (clock.per_day if clock.holds_dates else 1)
        if clock.zone and try_values((self.first,), pa.timestamp(clock.unit)) is not None:
            raise OptionError(
                f"time_series: the clocks in {clock.zone} skip or repeat the start, {quote(self.first)}. "
                "Write it with its offset, like 2020-11-01 01:00:00-07:00."
            )
        example = "2020-01-31" if clock.holds_dates else "2020-01-31 00:00:00"
        raise OptionError(
            f"time_series: the start, {quote(self.first)}, is not a value that {self.time!r} can hold. "
            f"Write it like {example}, with an offset only if the column has a zone or `timezone` is given."
        )

    def _step(self, clock: TickClock) -> Resolution | None:
        if self.resolution is None:
            return None
        resolution = Resolution.parse(self.resolution)
        tick = 10**9 * 86_400 if clock.holds_dates else 10**9 // clock.per_second
        if resolution.nanoseconds % tick:
            raise OptionError(f"time_series: {self.time!r} cannot hold steps of {resolution}. Give a coarser one.")
        return (
            Resolution(days=resolution.nanoseconds // tick)
            if clock.holds_dates and resolution.nanoseconds
            else resolution
        )
