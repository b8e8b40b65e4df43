"""A time-series check during one pass: gather each partition's runs, settle the grid, and word what is wrong."""

import json
import math
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.checks.check import Running, Surroundings
from rowmill.pipeline.checks.time_coverage import EDGE_ORDER, Cover, Flaws, Positions, Strays, cover_of, find_flaws
from rowmill.pipeline.checks.time_grid import Resolution, TickClock, TimeGrid, best_grid, grids_from, likely_resolutions
from rowmill.pipeline.checks.time_runs import EARLIEST_KEPT, earliest_ticks, runs_of
from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import CheckError, plural, quote
from rowmill.schema.external_sort import ExternalSort
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.spool import Spool


class _Unplaced(NamedTuple):
    """Runs that must wait for the grid to be inferred."""

    runs: pa.Table
    earliest: Numbers


@attrs.frozen
class Series:
    """The check's options, in the terms of the time column."""

    time: str
    ids: tuple[str, ...]
    clock: TickClock
    origin: int | None
    """The instant of `start`."""
    length: int | None
    resolution: Resolution | None

    @cached_property
    def grid(self) -> TimeGrid | None:
        """None if it takes the rows to settle it."""
        if self.origin is None or self.resolution is None:
            return None
        grids = grids_from(self.clock, self.resolution, self.origin)
        return grids[0] if len(grids) == 1 else None

    @cached_property
    def first_ticks(self) -> Numbers:
        """`start` as the column would hold it, if it is given."""
        instants = np.array([] if self.origin is None else [self.origin], np.int64)
        return instants if self.clock.holds_instants else self.clock.shown_at(instants)

    def summarize(self, table: pa.Table, places: Numbers) -> Cover | _Unplaced | None:
        for name in (self.time, *self.ids):
            if table[name].null_count:
                values, reason = arrays.whole(table[name]), "has no place in a time series"
                refuse(RowErrors.where(~arrays.validity(values), name, values, reason, "Fill it in, or filter it out."))
        return self.reduce(table)

    def reduce(self, table: pa.Table) -> Cover | _Unplaced | None:
        if not table.num_rows:
            return None
        ticks = to_numpy(table[self.time])
        runs = runs_of(
            table, self.ids, ticks.astype(np.int64) * self.clock.per_day if self.clock.holds_dates else ticks
        )
        if self.grid is None:
            return _Unplaced(runs, earliest_ticks(runs, next(iter(self.first_ticks.tolist()), None)))
        return cover_of(runs, self.grid, self.length)


class Watching(Running):
    def __init__(self, series: Series, entity: Entity, surroundings: Surroundings) -> None:
        self._series, self.summarize, memory = series, series.summarize, surroundings.memory // 2
        self._edges, self._waiting = ExternalSort(EDGE_ORDER, memory), Spool[pa.Table](memory // 2)
        self._are_stored: list[bool] = []
        """For each of the runs that are waiting."""
        self._earliest = series.first_ticks
        self._end, self._counts_stored = 0, False
        self._strays: Strays | None = None
        for table in surroundings.complete_rows(entity, [series.time, *series.ids]):
            self.add(series.reduce(table), stored=True)

    @override
    def add(self, part: Cover | _Unplaced | None, stored: bool = False) -> None:
        if isinstance(part, _Unplaced):
            self._waiting.append(part.runs)
            self._are_stored.append(stored)
            # With a length and no start, each load is a stretch of its own, such as one day.
            if not stored or self._series.length is None or self._series.origin is not None:
                self._earliest = np.union1d(self._earliest, part.earliest)[:EARLIEST_KEPT]
        elif part is not None:
            self._edges.add(part.edges)
            self._end = max(self._end, part.end)
            self._counts_stored |= stored and bool(part.end)
            if part.strays and not stored:
                rows = part.strays.rows + (self._strays.rows if self._strays else 0)
                self._strays = min(part.strays, self._strays or part.strays)._replace(rows=rows)

    @override
    def finish(self) -> None:
        series = self._series
        grid = series.grid or self._infer_grid()
        if grid is not None:
            for runs, stored in zip(self._waiting, self._are_stored, strict=True):
                self.add(cover_of(runs, grid, series.length), stored)
        if grid is None or not (self._end or self._strays):
            if not series.ids and (series.length or series.origin is not None):
                raise CheckError("time_series: there are no rows, so every timestamp is missing. Check the input.")
            return
        length = series.length or max(self._end, 1)
        flaws = find_flaws(self._edges.blocks(), length)
        if flaws or self._strays:
            raise CheckError(self._report(grid, length, flaws))

    def _infer_grid(self) -> TimeGrid | None:
        series, clock, origin = self._series, self._series.clock, self._series.origin
        if not self._waiting or not len(self._earliest):
            return None
        if origin is None:
            earlier, later, _ = clock.instants(self._earliest[:1])
            if earlier[0] != later[0]:
                raise CheckError(
                    f"time_series: the clocks in {clock.zone} skip or repeat the first timestamp, "
                    f"{clock.written(self._earliest[:1])[0]}. Give `start` with its offset."
                )
            origin = int(earlier[0])
        if series.resolution is None and len(self._earliest) == 1 and (series.length or 1) > 1:
            raise CheckError(
                f"time_series: the series has only {clock.written(self._earliest)[0]}, but its length must be "
                f"{series.length:,}. Check the input."
            )
        resolutions = [series.resolution] if series.resolution else likely_resolutions(clock, self._earliest)
        return best_grid([grid for step in resolutions for grid in grids_from(clock, step, origin)], self._earliest)

    def _named(self, label: str) -> str:
        values = json.loads(f"[{label}]")
        return (
            ", ".join(f"{name} {quote(value)}" for name, value in zip(self._series.ids, values, strict=True))
            or "the series"
        )

    def _report(self, grid: TimeGrid, length: int, flaws: Flaws | None) -> str:
        series, clock, sentences = self._series, grid.clock, []

        def first_of(positions: Positions) -> str:
            count, named = math.ceil(positions.count), list(dict.fromkeys(grid.written(np.array(positions.first))))
            return f"{plural(count, 'timestamp')} ({', '.join(named + ['…'] * (count > len(named)))})"

        if flaws:
            wrong = [f"is missing {first_of(flaws.missing)}"] if flaws.missing.count else []
            wrong += [f"has doubled {first_of(flaws.doubled)}"] if flaws.doubled.count else []
            others = f" In all, {flaws.ids:,} ids have missing or doubled timestamps." if flaws.ids > 1 else ""
            sentences.append(f"{self._named(flaws.id)} {' and '.join(wrong)}.{others}")
        if strays := self._strays:
            tick = np.array([strays.tick])
            why = (
                "which is not in the series" if clock.instants(tick)[2][0] else f"which the clocks in {clock.zone} skip"
            )
            others = f" In all, {strays.rows:,} rows are outside the series." if strays.rows > 1 else ""
            sentences.append(
                f"{'Also, ' * bool(flaws)}{self._named(strays.id)} has {clock.written(tick)[0]}, {why}.{others}"
            )
        given = {"start": series.origin, "length": series.length, "resolution": series.resolution}
        inferred = [name for name, value in given.items() if value is None]
        sentences.append(
            f"Expected {plural(length, 'timestamp')} from {grid.written(np.zeros(1, np.int64))[0]}, "
            f"{grid.resolution} apart{f' in {clock.zone}' if clock.zone else ''}"
            + (f" (inferred: {', '.join(inferred)})." if inferred else ".")
        )
        if self._counts_stored:
            sentences.append("The rows already stored count too; mode merge replaces them.")
        if clock.zone and not clock.holds_instants and grid.resolution.nanoseconds:
            sentences.append("A time that the clocks repeat must appear twice.")
        local = " If the times follow local clock changes, give `timezone`." * (
            not clock.zone and not clock.holds_dates
        )
        return f"time_series: {' '.join(sentences)} Mend the input, or change the check.{local}"
