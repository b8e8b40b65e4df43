"""The timestamps of a regular series: its resolution, and each timestamp's position in it.

Steps of days, months and years keep the time on the clock. Shorter units count elapsed time.
"""

import datetime as dt
import re
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa
from dateutil.relativedelta import relativedelta

from rowmill.schema import zones
from rowmill.schema.arrays import Mask, Numbers, from_numpy
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.formatting import to_text
from rowmill.schema.overriding import override
from rowmill.schema.types import TICKS_PER_SECOND

_SECOND, _DAY = 10**9, 86_400
_UNITS = {
    "y yr year": (12, 0, 0), "q quarter": (3, 0, 0), "mo month": (1, 0, 0), "w week": (0, 7, 0), "d day": (0, 1, 0),
    "h hr hour": (0, 0, 3600 * _SECOND), "min minute": (0, 0, 60 * _SECOND), "s sec second": (0, 0, _SECOND),
    "ms millisecond": (0, 0, 10**6), "us microsecond": (0, 0, 1000), "ns nanosecond": (0, 0, 1),
}  # fmt: skip
_UNIT_NAMED = {name: unit for names, unit in _UNITS.items() for name in names.split()}
_LONGEST = (1200, 36_525, 36_525 * _DAY * _SECOND)


class Resolution(NamedTuple):
    """Just one of these is not zero."""

    months: int = 0
    days: int = 0
    nanoseconds: int = 0

    @classmethod
    def parse(cls, text: str) -> "Resolution":
        found = re.fullmatch(r"\s*([0-9]{0,19})\s*([A-Za-z]+)\s*", text)
        name = found[2].lower() if found else ""
        unit = _UNIT_NAMED.get(name) or (_UNIT_NAMED.get(name.removesuffix("s")) if len(name) > 2 else None)
        parts = [int(found[1] or 1) * part for part in unit] if found and unit else []
        if not any(parts) or any(part > most for part, most in zip(parts, _LONGEST, strict=True)):
            raise OptionError(
                f"the resolution cannot be {quote(text)}. Write a whole number and a unit, up to 100 years, "
                "like 30s, 15min, 1h, 1d, 1w, 1mo or 1y."
            )
        return cls(*parts)

    @classmethod
    def of(cls, span: dt.timedelta | relativedelta) -> "Resolution":
        if isinstance(span, relativedelta):
            months = 12 * span.years + span.months
            if span == relativedelta(months=months):
                return cls.parse(f"{months}mo")
            elapsed = dt.timedelta(span.days, span.seconds, span.microseconds, 0, span.minutes, span.hours)
            if span != relativedelta() + elapsed:
                raise OptionError(
                    f"the resolution cannot be {span}. Give only months and years, or only shorter units."
                )
            span = elapsed
        whole_days = span == dt.timedelta(span.days)
        return cls.parse(f"{span.days}d" if whole_days else f"{span // dt.timedelta(microseconds=1)}us")

    @override
    def __str__(self) -> str:
        sizes = ((names.split()[0], max(unit), self[unit.index(max(unit))]) for names, unit in _UNITS.items())
        return next(
            f"{count // size}{name}" for name, size, count in sizes if count and not count % size and name != "q"
        )


@attrs.frozen
class TickClock:
    """What a time column's ticks mean. A date counts as its midnight, in seconds."""

    unit: str
    zone: str | None
    holds_instants: bool
    """Otherwise the ticks are what the clocks show."""
    holds_dates: bool

    @property
    def per_second(self) -> int:
        return TICKS_PER_SECOND[self.unit]

    @property
    def per_day(self) -> int:
        return self.per_second * _DAY

    def shown_at(self, instants: Numbers) -> Numbers:
        offsets = zones.offsets_at(instants // self.per_second, self.zone or "UTC")
        shown: Numbers = instants + offsets * self.per_second
        return shown

    def shown(self, ticks: Numbers) -> Numbers:
        return self.shown_at(ticks) if self.holds_instants else ticks

    def instants(self, ticks: Numbers) -> tuple[Numbers, Numbers, Mask]:
        """The earlier and the later instant that each could be, and false where the clocks skip it."""
        exists = np.ones(len(ticks), np.bool_)
        if self.holds_instants or self.zone is None:
            return ticks, ticks, exists
        seconds, fractions = divmod(ticks, self.per_second)
        earlier, later = (side * self.per_second + fractions for side in zones.instants_for(seconds, self.zone))
        odd = earlier != later
        exists[odd] = self.shown_at(earlier[odd]) == ticks[odd]
        return earlier, later, exists

    def written(self, ticks: Numbers, *, shown: bool = False) -> list[str]:
        """Ticks as text, as the column holds them, or as the clocks show them."""
        if self.holds_dates:
            return list(to_text(from_numpy((ticks // _DAY).astype(np.int32), pa.date32())).to_pylist())
        zone = self.zone if self.holds_instants and not shown else None
        return list(to_text(from_numpy(ticks, pa.timestamp(self.unit, zone))).to_pylist())


def _months(shown: Numbers, clock: TickClock) -> Numbers:
    return (shown // clock.per_day).astype("M8[D]").astype("M8[M]").astype(np.int64)


def _first_days(months: Numbers) -> Numbers:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


@attrs.frozen
class TimeGrid:
    clock: TickClock
    resolution: Resolution
    origin: int
    """The first timestamp: an instant for a step of elapsed time, and otherwise what the clocks show."""
    day_of_month: int = 0
    """For steps of months. A shorter month has its last day."""

    @property
    def step(self) -> int:
        """In ticks, or 0 for months."""
        return (
            self.resolution.days * self.clock.per_day + self.resolution.nanoseconds * self.clock.per_second // _SECOND
        )

    @property
    def is_even(self) -> bool:
        """Whether the column's ticks are `origin` plus a multiple of `step`."""
        plain = self.clock.zone in (None, "UTC")
        return not self.resolution.months and (plain or self.clock.holds_instants == bool(self.resolution.nanoseconds))

    def _at(self, positions: Numbers) -> Numbers:
        if not self.resolution.months:
            return np.asarray(self.origin + positions * self.step)
        months = _months(np.array([self.origin]), self.clock) + positions * self.resolution.months
        days = np.minimum(_first_days(months) + self.day_of_month, _first_days(months + 1)) - 1
        ticks: Numbers = days * self.clock.per_day + self.origin % self.clock.per_day
        return ticks

    def _positions(self, ticks: Numbers) -> Numbers:
        if self.resolution.months:
            origin = _months(np.array([self.origin]), self.clock)
            positions = (_months(ticks, self.clock) - origin) // self.resolution.months
        else:
            positions = (ticks - self.origin) // self.step
        return np.where((self._at(positions) == ticks) & (positions >= 0), positions, -1)

    def positions(self, ticks: Numbers) -> tuple[Numbers, Numbers]:
        """The earlier and later position of each, or -1 for none. They differ for a time that the clocks repeat."""
        if not self.resolution.nanoseconds:
            positions = self._positions(self.clock.shown(ticks))
            return positions, positions
        earlier, later, exists = self.clock.instants(ticks)
        return np.where(exists, self._positions(earlier), -1), np.where(exists, self._positions(later), -1)

    def written(self, positions: Numbers) -> list[str]:
        ticks = self._at(positions)
        if not self.resolution.nanoseconds:
            return self.clock.written(ticks, shown=True)
        return self.clock.written(ticks if self.clock.holds_instants else self.clock.shown_at(ticks))


def _commonest(gaps: Numbers) -> int:
    values, counts = np.unique(gaps[gaps > 0], return_counts=True)
    return int(values[counts.argmax()]) if len(values) else 0


def likely_resolutions(clock: TickClock, earliest: Numbers) -> list[Resolution]:
    """The commonest step between distinct, rising ticks, counted in months, in days and in elapsed time."""
    if len(earliest) < 2:
        return [Resolution(days=1)]
    shown = clock.shown(earliest)
    elapsed = _commonest(np.diff(earliest))
    steps = [Resolution(nanoseconds=elapsed * (_SECOND // clock.per_second))] * (not clock.holds_dates)
    if days := round(elapsed / clock.per_day):
        steps.insert(0, Resolution(days=days))
    if days >= 28 and (months := _commonest(np.diff(_months(shown, clock)))):
        steps.insert(0, Resolution(months=months))
    return steps


def grids_from(clock: TickClock, resolution: Resolution, instant: int) -> list[TimeGrid]:
    """Monthly steps from 30 April may mean the 30th or the last day, so there can be several."""
    shown = int(clock.shown_at(np.array([instant]))[0])
    if not resolution.months:
        return [TimeGrid(clock, resolution, instant if resolution.nanoseconds else shown)]
    first, following = _first_days(_months(np.array([shown]), clock) + np.arange(2)).tolist()
    day = shown // clock.per_day - first + 1
    days = range(31, day - 1, -1) if day == following - first else [day]
    return [TimeGrid(clock, resolution, shown, day_of_month) for day_of_month in days]


def best_grid(grids: list[TimeGrid], earliest: Numbers) -> TimeGrid:
    """The first of the grids on which the most ticks follow one another."""

    def neighbours(grid: TimeGrid) -> int:
        positions = grid.positions(earliest)[0]
        return int(((np.diff(positions) == 1) & (positions[:-1] >= 0)).sum())

    return max(grids, key=neighbours)
