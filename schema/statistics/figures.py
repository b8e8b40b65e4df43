"""The figures of one column, as a profile shows them."""

import decimal
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.schema.formatting import to_text
from rowmill.schema.overriding import override
from rowmill.schema.parsing import number_shapes as n
from rowmill.schema.parsing.evidence import FAMILIES, NUMBER, Evidence
from rowmill.schema.parsing.families import TEXT, family_of_type
from rowmill.schema.statistics.distribution import Bin, Distribution
from rowmill.schema.statistics.ordinals import from_ordinals, is_measurable
from rowmill.schema.statistics.summary import Lengths, Summary
from rowmill.schema.types import is_number

PERCENTS = (1, 5, 25, 50, 75, 95, 99)
TOP_VALUES = 10
_GAPS = 5
_PERIODS = 60


class Gap(NamedTuple):
    """A run of days without a value."""

    first: Any
    last: Any
    days: int


class Coverage(NamedTuple):
    """Which days have a value, in the column's own zone."""

    first: Any
    last: Any
    days: int
    span: int
    """The days from the first to the last, both included."""
    gaps: list[Gap]
    """The longest few, longest first."""
    periods: list[float]
    """The span in equal parts, and the share of the days in each that have a value."""


def as_python(values: pa.Array) -> list[Any]:
    """Python's own values, or text where it has none, as for nanoseconds and the year 10000."""
    if getattr(values.type, "unit", None) == "ns":
        return as_text(values)
    try:
        return list(values.to_pylist())
    except (OverflowError, ValueError):
        return as_text(values)


def as_text(values: pa.Array) -> list[Any]:
    return list(to_text(values).to_pylist()) if len(values) else []


@attrs.frozen(eq=False, repr=False, slots=False)
class ColumnStatistics:
    """A figure is None, or empty, where the type has none or there is no value.

    NaN and infinity are part of `count`, and of no other figure but their own.
    """

    summary: Summary
    evidence: Evidence | None = None
    """What the source's cells showed, if the column came straight from there."""
    present: Callable[[pa.Array], list[Any]] = as_python
    """How values of the column are given."""

    def presented(self, present: Callable[[pa.Array], list[Any]]) -> "ColumnStatistics":
        return attrs.evolve(self, present=present)

    @property
    def rows(self) -> int:
        return self.summary.rows

    @property
    def count(self) -> int:
        """The values that are not null."""
        return self.summary.rows - self.summary.nulls

    @property
    def nulls(self) -> int:
        return self.summary.nulls

    @property
    def nans(self) -> int:
        return self.summary.nans

    @property
    def infinities(self) -> int:
        return self.summary.infinities

    @property
    def approximate(self) -> tuple[str, ...]:
        """The names of the figures that are estimates."""
        if self.summary.exact:
            return ()
        return ("distinct", "top", "quantiles", "histogram") if self.summary.buckets else ("distinct", "top")

    @property
    def distinct(self) -> int:
        hashes = self.summary.hashes
        return len(self.summary.frequencies.counts) if hashes is None else min(hashes.distinct, self.summary.finite)

    @cached_property
    def _extremes(self) -> list[Any]:
        return self.present(self.summary.extremes) or [None, None]

    @property
    def min(self) -> Any:
        return self._extremes[0]

    @property
    def max(self) -> Any:
        return self._extremes[1]

    @property
    def _per_unit(self) -> int:
        return int(10 ** getattr(self.summary.dtype, "scale", 0))

    @property
    def mean(self) -> float | None:
        count = self.summary.finite
        return float(self.summary.total / count / self._per_unit) if count and is_number(self.summary.dtype) else None

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation."""
        summary, count = self.summary, self.summary.finite
        if count < 2 or not is_number(summary.dtype):
            return None
        variance = max(Fraction(), summary.squares - summary.total**2 / count) / (count - 1) / self._per_unit**2
        context = decimal.Context()  # The variance of large doubles is itself too large for one.
        return float(context.sqrt(context.divide(variance.numerator, variance.denominator)))

    @property
    def lengths(self) -> Lengths | None:
        return self.summary.lengths

    @property
    def mean_length(self) -> float | None:
        return self.lengths.total / self.count if self.lengths else None

    @cached_property
    def top(self) -> list[tuple[Any, int]]:
        """The commonest values, with their counts. An approximate count is never too high."""
        values, counts = self.summary.frequencies.in_order().commonest(TOP_VALUES)
        pairs = zip(self.present(values), counts.tolist(), strict=True)
        return [(value, count) for value, count in pairs if count > self.summary.undercount]

    @cached_property
    def _distribution(self) -> Distribution | None:
        return Distribution(self.summary) if is_measurable(self.summary.dtype) and self.summary.finite else None

    def _values(self, ordinals: list[Any]) -> list[Any]:
        return self.present(from_ordinals(ordinals, self.summary.extremes.type))

    @cached_property
    def quantiles(self) -> dict[int, Any]:
        """By percent. An exact one is a value of the column, never a point between two."""
        if self._distribution is None:
            return {}
        return dict(zip(PERCENTS, self._values(list(map(self._distribution.quantile, PERCENTS))), strict=True))

    @cached_property
    def histogram(self) -> list[Bin]:
        if self._distribution is None:
            return []
        bins = self._distribution.histogram()
        edges = self._values([bins[0].low, *(each.high for each in bins)])
        return [each._replace(low=edges[at], high=edges[at + 1]) for at, each in enumerate(bins)]

    @cached_property
    def coverage(self) -> Coverage | None:
        days = self.summary.days
        if days is None or not len(days) or np.abs(days).max() >= 2**31:
            return None

        def dates(*numbers: Any) -> list[Any]:
            return self.present(from_ordinals(list(map(int, numbers)), pa.date32()))

        missing, span = np.diff(days) - 1, int(days[-1] - days[0]) + 1
        longest = [at for at in np.argsort(-missing, kind="stable")[:_GAPS] if missing[at]]
        gaps = [Gap._make([*dates(days[at] + 1, days[at + 1] - 1), int(missing[at])]) for at in longest]
        parts = min(span, _PERIODS)
        edges = days[0] + np.arange(parts + 1) * span // parts
        periods = np.diff(np.searchsorted(days, edges)) / np.diff(edges)
        first, last = dates(days[0], days[-1])
        return Coverage(first, last, len(days), span, gaps, periods.tolist())

    @cached_property
    def fits(self) -> dict[str, int]:
        """How many of the source's values read as a boolean, a number, a whole number, a date, a time and text."""
        evidence = self.evidence
        if evidence is None or evidence.types:
            counts = {family_of_type(self.summary.dtype) or TEXT: self.count, TEXT: self.count}
        else:
            counts = {family: evidence.times(family) for family in FAMILIES}
            counts |= {"whole number": _whole_numbers(evidence), TEXT: evidence.rows - evidence.nulls}
        return {kind: count for kind, count in counts.items() if count}

    @override
    def __repr__(self) -> str:
        written = self.presented(as_text)
        figures = {name: getattr(written, name) for name in ("count", "nulls", "distinct", "min", "max", "mean")}
        shown = [
            f"{name}{'≈' if name in self.approximate else '='}"
            + (repr(value)[:40] if name in ("min", "max") and self.lengths else str(value))
            for name, value in figures.items()
            if value is not None
        ]
        return f"ColumnStatistics({', '.join(shown)})"


def _whole_numbers(evidence: Evidence) -> int:
    """Numbers written without a fraction. 1,250 may have one, so it is left out."""
    doubtful = [n.FRACTION, n.UNCLEAR + ".", n.UNCLEAR + ","]
    counted = all(evidence.times(trait) for trait in [n.FINITE, *doubtful] if trait in evidence.traits)
    return evidence.times(NUMBER) - sum(map(evidence.times, doubtful)) if counted and n.FINITE in evidence.traits else 0
