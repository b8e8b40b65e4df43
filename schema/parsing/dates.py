"""Read a column of dates or times: check each against the calendar, and convert without guessing."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays, zones
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.entity import Field
from rowmill.schema.overriding import override
from rowmill.schema.parsing import cell_loops, recipes
from rowmill.schema.parsing import date_shapes as d
from rowmill.schema.parsing import moment_loops as loops
from rowmill.schema.parsing.cells import Cells
from rowmill.schema.parsing.evidence import DATE, MARKER, MARKER_AS, TIME, stray
from rowmill.schema.parsing.markers import ZERO_DATE
from rowmill.schema.parsing.month_names import languages_with
from rowmill.schema.parsing.scan import AS_TEXT_ADVICE, EMPTY, ParseOptions, Refusals, Scan
from rowmill.schema.row_errors import RowErrors
from rowmill.schema.types import TICKS_PER_SECOND

DAY = 86_400
_NANOSECOND_DAYS = 2**63 // (DAY * 10**9) - 1
_YEAR_9999 = 2_932_532
"""Its first day, from 1970."""
_PIVOT = 69
"""A declared two-digit year below this is in the 2000s."""
_FIRST_ROWS = 256
_REAL_OFFSET = r"(?i)Z|\+(?:0\d|1[0-4]):(?:00|30|45)|-(?:0\d|1[0-2]):00|-0[2349]:30"
"""No zone is at -10:15, so after a date that is a time of day."""
_NOWHERE = (0, 0)
_ORDERS = (
    (d.DAY_FIRST, loops.ONLY_DAY_FIRST),
    (d.MONTH_FIRST, loops.ONLY_MONTH_FIRST),
    (d.EITHER_FIRST, loops.EITHER_ORDER),
)


@lru_cache(maxsize=4096)
def _moment_recipe(read: Callable[[str], d.DateShape | None], raw: bytes) -> bytes:
    fact = read(raw.decode(errors="replace"))
    if fact is None:
        return recipes.moment_recipe({}, [_NOWHERE] * 7)
    spans = {{"left": "day", "right": "month"}.get(part, part): span for part, span in fact.spans.items()}
    start, width = spans.get("year", _NOWHERE)
    year = [(start, 2), (start + 2, 2)] if width == 4 else [_NOWHERE, (start, width)]
    fields = {
        loops.HAS_DATE: "year" in spans,
        loops.HAS_CLOCK: not spans.keys().isdisjoint(["hour", "minute", "second"]),
        loops.IS_PAIRED: "left" in fact.spans,
        loops.PIVOT: _PIVOT * (width == 2),
        loops.MONTH_BASE: fact.month or "month" not in spans,
        loops.DAY_BASE: "day" not in spans,
        loops.WEEKDAY: fact.weekday,
        loops.HALF: fact.half,
    }
    rest = [spans.get(part, _NOWHERE) for part in ("month", "day", "hour", "minute", "second")]
    return recipes.moment_recipe(fields, year + rest)


@lru_cache(maxsize=4096)
def _part_recipe(span: tuple[int, int], words: int, factor: int) -> bytes:
    return recipes.number_recipe(range(span[0], sum(span)), words, factor)


class TimeScan(Scan):
    """Times of day. Numbers worked out for a cell that is no value are junk, and masks hide them."""

    family = TIME

    def __init__(self, cells: Cells, markers: bool, rule: d.DateRule = d.TIMES) -> None:
        super().__init__(cells, rule.read, rule.patterns, markers)
        self._parts = {part for fact in self.facts if fact for part in fact.spans}
        self._recipes = recipes.joined([_moment_recipe(rule.read, raw) for raw in self.shapes.raw])
        self._day_first = True
        if d.PAIRED in self.marks and cells.rows > 8 * _FIRST_ROWS:
            # A good guess at the order spares a second pass.
            self._day_first = not self._moments(True, _FIRST_ROWS)[0] & loops.ONLY_MONTH_FIRST
        self._seen, self._days, self._seconds, self._findings = self._moments(self._day_first, cells.rows)
        self._nanoseconds = None
        if "fraction" in self._parts:
            widths = [fact.spans.get("fraction", _NOWHERE)[1] if fact else 0 for fact in self.facts]
            self._nanoseconds = self._part("fraction", [10 ** (9 - width) for width in widths])
        self._rule_out(loops.NO_SUCH_TIME if self.family == DATE else loops.NO_SUCH_TIME | loops.END_OF_DAY)
        if self._nanoseconds is not None and max(widths) > 6:
            self.mark(d.NANOSECONDS, (self._nanoseconds % 1000 != 0) & ~self.outsiders)

    def _moments(
        self, day_first: bool, rows: int, table: Numbers | None = None
    ) -> tuple[int, Numbers, Numbers, Numbers]:
        offsets, data, index = self.shapes.arguments
        results = arrays.empty(rows, np.int32), np.empty(rows, np.int32), np.empty(rows, np.uint8)
        table = self._recipes if table is None else table
        return loops.moments(offsets, data, index[:rows], table, day_first, _NANOSECOND_DAYS, *results), *results

    def _found(self, findings: int) -> Mask:
        found: Mask = self._findings & findings != 0
        return found

    def _rule_out(self, findings: int) -> None:
        if self._seen & findings:
            self.mark(stray(self.family), self._found(findings))

    def _part(self, part: str, factors: list[int]) -> Numbers:
        """A numbered part of each cell times its shape's factor, or 0 where the shape has no such part."""
        spans = [fact.spans.get(part, _NOWHERE) if fact else _NOWHERE for fact in self.facts]
        words = 1 + any(width > 8 for _, width in spans)
        by_shape = [_part_recipe(span, words, factor) for span, factor in zip(spans, factors, strict=True)]
        return self.shapes.gathered(by_shape, words, cell_loops.INTS)[0]

    @override
    def look_closer(self) -> None:
        widths = np.array([fact.spans.get("hour", _NOWHERE)[1] if fact else 0 for fact in self.facts])
        # The first rows nearly always settle it.
        for rows in _FIRST_ROWS, self.cells.rows:
            if d.UNLIKE_MINUTES not in self.marks:
                hours, is_wide = self._seconds[:rows] // 3600, widths.take(self.shapes.index[:rows]) == 2
                if (is_wide & ((hours < 10) | (hours > 12)) & (self._findings[:rows] == 0)).any():
                    self.marks[d.UNLIKE_MINUTES] = None
        self._note_values(d.HOUR, self._seconds // 3600, ~self.outsiders)

    def _note_values(self, prefix: str, values: Numbers, rows: Mask) -> None:
        kept = values[rows]
        seen = np.zeros(kept.max(initial=0) + 1, np.bool_)
        seen[kept] = True  # Unlike bincount, this lets other threads run.
        self.marks.update({f"{prefix}{each}": None for each in np.flatnonzero(seen)})

    def _ticks(self, seconds: Numbers, field: Field, refusals: Refusals, days: Numbers) -> pa.Array:
        dtype = field.arrow
        per_second = TICKS_PER_SECOND[dtype.unit]
        ticks = arrays.empty(self.cells.rows, np.int64)
        loops.ticks(days, seconds, per_second, ticks)
        if self._nanoseconds is not None:
            whole = self._nanoseconds // (tick := 10**9 // per_second)
            reason = f"has more digits than {field.type} holds"
            refusals.of(whole * tick != self._nanoseconds, reason, "Declare a finer unit.")
            ticks += whole
        return arrays.from_numpy(ticks if dtype.bit_width == 64 else ticks.astype(np.int32), dtype, refusals.valid)

    @override
    def values(self, field: Field, options: ParseOptions, refusals: Refusals) -> pa.Array:
        return self._ticks(self._seconds, field, refusals, self._days)

    @override
    def advice(self, field: Field) -> str:
        return "Give its spelling with `formats={COLUMN: FORMAT}`. " + super().advice(field)


class DateScan(TimeScan):
    """Dates, with or without a time of day and a zone."""

    family = DATE
    quoted_in_notices = frozenset(
        [
            d.SHORT_YEAR,
            d.NOT_DMY,
            d.NOT_MDY,
            d.NOT_YMD,
            d.DAY_OFFSET,
            d.FOREIGN,
            d.UNCLEAR_ZONE,
            d.DAY_FIRST,
            d.MONTH_FIRST,
            d.EITHER_FIRST,
        ]
    )

    def __init__(self, cells: Cells, markers: bool, rule: d.DateRule = d.DATES) -> None:
        super().__init__(cells, markers, rule)
        self._markers, self._rule = markers, rule
        if self._seen & loops.END_OF_DAY:
            # The end of a day is the next one's midnight.
            is_late = (self._days >= _YEAR_9999) | (self._nanoseconds is not None and self._nanoseconds != 0)
            self.mark(stray(DATE), self._found(loops.END_OF_DAY) & is_late)
        if markers and self._seen & loops.ALL_ZEROS:
            self._set_zero_dates_aside(self._found(loops.ALL_ZEROS))
        if d.SHORT_YEAR in self.marks:
            # Either end of 14-03-21 may be the year, so such a value proves and disproves nothing.
            short = self.having(d.SHORT_YEAR) & ~self.outsiders
            self.mark(d.NOT_DMY, short & self._found(loops.NO_SUCH_DAY | loops.ONLY_MONTH_FIRST))
            self.mark(d.NOT_MDY, short & self._found(loops.NO_SUCH_DAY | loops.ONLY_DAY_FIRST))
            self._judge_short_years(short)
            self._findings[short] = 0
        for trait, finding in _ORDERS if d.PAIRED in self.marks else ():
            if self._seen & finding:
                self.mark(trait, self._found(finding))
        self._rule_out(loops.NO_SUCH_DAY)
        self._require(d.DAY_OFFSET, _REAL_OFFSET)
        if rule.patterns == d.FOREIGN_DATES.patterns:
            self._require(d.FOREIGN, d.LIKE_FOREIGN_DATE)
        if "zone_hour" in self._parts:
            hours, minutes = self._written_offsets
            self.mark(stray(DATE), (np.abs(hours) > 23 * 3600) | (np.abs(minutes) > 59 * 60))

    def _require(self, trait: str, pattern: str) -> None:
        """Rule out the cells that have a trait and lack a pattern, which sees the digits that a shape hides."""
        if trait in self.marks:
            fits = arrays.to_numpy(pc.match_substring_regex(self.cells.texts, pattern))
            self.mark(stray(DATE), self.having(trait) & ~fits & ~self.outsiders)

    def _judge_short_years(self, short: Mask) -> None:
        shapes = self.shapes
        table = recipes.joined([_moment_recipe(d.year_first, raw) for raw in shapes.raw])
        is_no_day = self._moments(True, self.cells.rows, table)[3] & loops.NO_SUCH_DAY != 0
        cannot = shapes.rows_of([d.year_first(raw.decode(errors="replace")) is None for raw in shapes.raw])
        self.mark(d.NOT_YMD, short & (is_no_day | cannot))
        years = self._part("year", [1] * len(self.facts))
        self.mark(d.UNCLEAR_CENTURY, short & (years >= d.SPREADSHEET_PIVOT) & (years < _PIVOT))

    def _set_zero_dates_aside(self, is_zero: Mask) -> None:
        self._findings[is_zero] = 0
        # How a marker is spelled says nothing about the column.
        for trait in [each for each in self.marks if each != EMPTY and not (self.having(each) & ~is_zero).any()]:
            del self.marks[trait]
        self.mark(MARKER, is_zero)
        self.mark(MARKER_AS + ZERO_DATE, is_zero)

    @override
    def convert(self, field: Field, options: ParseOptions) -> tuple[pa.Array, list[RowErrors]]:
        if self._rule is d.DATES and stray(DATE) in self.marks:
            return DateScan(self.cells, self._markers, d.DECLARED_DATES).convert(field, options)
        if d.UNCLEAR_MONTH in self.marks and options.language:
            return self._in_language(options.language).convert(field, options)
        return super().convert(field, options)

    def _in_language(self, language: str) -> "DateScan":
        return DateScan(self.cells, self._markers, d.in_language(self._rule, language))

    @cached_property
    def _written_offsets(self) -> tuple[Numbers, Numbers]:
        """The hours and the minutes of each offset in figures, both as seconds."""
        signs = [fact.sign if fact else 0 for fact in self.facts]
        hours = self._part("zone_hour", [3600 * sign for sign in signs])
        return hours, self._part("zone_minute", [60 * sign for sign in signs])

    @cached_property
    def _offsets(self) -> Numbers | int:
        named = [zones.NAMED_OFFSETS.get(fact.zone, 0) if fact else 0 for fact in self.facts]
        offsets: Numbers | int = self.shapes.each(named, np.int32) if any(named) else 0
        return sum(self._written_offsets, offsets) if "zone_hour" in self._parts else offsets

    @override
    def look_closer(self) -> None:
        if d.UNCLEAR_MONTH in self.marks:
            for language in languages_with({fact.month_word for fact in self.facts if fact and fact.month_word}):
                self.mark(d.NOT_IN + language, self._in_language(language).outsiders & ~self.outsiders)
        if d.SHORT_YEAR in self.marks or self.marks.keys() & {d.PAIRED, d.DAY_FIRST, d.MONTH_FIRST} == {d.PAIRED}:
            rows = self.having(d.PAIRED, d.SHORT_YEAR) & ~self.outsiders
            left, day, right, year = (self._part(p, [1] * len(self.facts)) for p in ("left", "day", "right", "year"))
            parts = {d.FIRST: left + day, d.SECOND: right, d.LAST: year, d.HOUR: self._seconds // 3600}
            for prefix, values in parts.items():
                self._note_values(prefix, values, rows)
        if self._seen & loops.FAR_OFF:
            beyond = self._beyond_nanoseconds(self._days, self._seconds - self._offsets)
            self.mark(d.BEYOND_NANOSECONDS, beyond & self._found(loops.FAR_OFF) & ~self.outsiders)
        if "zone_hour" in self._parts:
            numeric = self.shapes.rows_of([bool(fact and fact.sign) for fact in self.facts]) & ~self.outsiders
            offsets = np.asarray(self._offsets)[numeric]
            # The lowest and highest are enough to tell one zone from several.
            for offset in {offsets.min(), offsets.max()} if len(offsets) else ():
                self.mark(d.ZONE + zones.offset_label(int(offset)), numeric & (self._offsets == offset))

    @override
    def values(self, field: Field, options: ParseOptions, refusals: Refusals) -> pa.Array:
        dtype, seconds = field.arrow, self._seconds
        refusals.of_trait(d.SHORT_YEAR, "has a two-digit year", "Use `formats={COLUMN: FORMAT}`, such as %d/%m/%y.")
        refusals.of_trait(d.UNCLEAR_MONTH, "has a month that differs by language", AS_TEXT_ADVICE)
        days = self._ordered_days(options, refusals)
        zone = getattr(dtype, "tz", None)
        if zone is None and d.ZONED in self.marks:
            refusals.of_trait(
                d.ZONED, f"has a zone, which {field.type} lacks", 'Use `types={COLUMN: "DATETIME(us, UTC)"}`.'
            )
        if pa.types.is_date(dtype):
            advice = 'Use `types={COLUMN: "DATETIME"}`, or widen a stored type with `evolve=True`.'
            timed = seconds if self._nanoseconds is None else seconds | self._nanoseconds
            refusals.of(timed != 0, "has a time of day", advice)
            return arrays.from_numpy(days, dtype, refusals.valid)
        refusals.of_trait(d.DAY_OFFSET, "has an offset and no time of day", AS_TEXT_ADVICE)
        if zone is not None:
            seconds = seconds - self._zone_offsets(
                days, options.timezone or (zone if field.lenient else None), refusals
            )
        if dtype.unit == "ns":
            beyond = self._beyond_nanoseconds(days, seconds)
            refusals.of(beyond, f"is outside the years of {field.type}", "Declare DATETIME.")
        return self._ticks(seconds, field, refusals, days)

    def _beyond_nanoseconds(self, days: Numbers, seconds: Numbers) -> Mask:
        """To the nanosecond, since the first and last that 64 bits count stand for "always" in many tables."""
        whole, part = days * np.int64(DAY) + seconds, 0 if self._nanoseconds is None else self._nanoseconds
        (first, before), (last, after) = divmod(-(2**63), 10**9), divmod(2**63 - 1, 10**9)
        beyond: Mask = (whole - (part < before) < first) | (whole + (part > after) > last)
        return beyond

    def _ordered_days(self, options: ParseOptions, refusals: Refusals) -> Numbers:
        if options.day_first is None:
            refusals.of_trait(d.EITHER_FIRST, "may have the day or the month first", d.ORDER_ADVICE)
            return self._days
        other = d.MONTH_FIRST if options.day_first else d.DAY_FIRST
        refusals.of_trait(other, f"has the {other}, unlike the rest of its file", d.ORDER_ADVICE)
        if options.day_first == self._day_first or d.EITHER_FIRST not in self.marks:
            return self._days
        return self._moments(options.day_first, self.cells.rows)[1]

    def _zone_offsets(self, days: Numbers, timezone: str | None, refusals: Refusals) -> Numbers | int:
        """How far each cell is ahead of UTC, by what it says itself or else by `timezone`."""
        if timezone is None:
            refusals.of_trait(d.ZONELESS, "has no zone, and the column has one", d.ZONE_ADVICE)
            refusals.of_trait(d.UNCLEAR_ZONE, "has a zone name with more than one meaning", d.ZONE_ADVICE)
        elif (unplaced := self.having(d.ZONELESS, d.UNCLEAR_ZONE) & ~refusals.nulls).any():
            local = np.multiply(days, DAY, dtype=np.int64) + self._seconds
            earliest, latest = zones.instants_for(np.where(unplaced, local, 0), timezone)
            advice = "Write its offset after it, or use the zone that it was recorded in."
            reason = f"is skipped or repeated when the clocks change in {timezone}"
            refusals.of(self.having(d.ZONELESS) & (earliest != latest), reason, advice)
            if d.UNCLEAR_ZONE in self.marks:
                names = arrays.take(
                    arrays.strings([fact.zone if fact else "" for fact in self.facts]), self.shapes.index
                )
                first, second = (
                    arrays.to_numpy(pc.equal(names, zones.names_at(side, timezone)))
                    & (side + zones.offsets_at(side, timezone) == local)
                    for side in (earliest, latest)
                )
                refusals.of(self.having(d.UNCLEAR_ZONE) & ~(first | second), f"is not a time in {timezone}", advice)
                earliest = np.where(second, latest, earliest)
            return np.where(unplaced, local - earliest, self._offsets).astype(np.int32)
        return self._offsets
