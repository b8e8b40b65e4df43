"""Dates and times, which these programs store as numbers and mark only by a display format.

pyreadstat's own conversion knows fewer formats, drops fractions of a second and wraps hours past 24.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.arrays import Mask, Numbers

_SECOND, _DAY = 10**6, 86_400 * 10**6
_YEARS = np.array(["0001-01-01", "10000-01-01"], "M8[us]").view(np.int64)


class Clock(NamedTuple):
    formats: str
    tick: int
    """In microseconds."""
    epoch: str | None
    """None for a length of time. The same formats show a time of day, which is the time since midnight."""
    shows_days: bool = False
    as_ticks: Callable[[Numbers], Numbers] | None = None
    """For numbers that count something of no fixed length, such as months."""

    def array(self, ticks: Numbers, valid: Mask) -> pa.Array | None:
        """None if some number is no time."""
        ticks = np.where(valid, ticks, 0)
        ticks = self.as_ticks(ticks) if self.as_ticks else ticks
        origin = int(np.datetime64(self.epoch or "1970-01-01", "us").astype(np.int64))
        if not ((_YEARS[0] <= ticks * self.tick + origin) & (ticks * self.tick + origin < _YEARS[1])).all():
            return None
        whole = np.floor(ticks)
        # A double that counts seconds from 1582 holds no more than five places.
        fractions = np.round((ticks - whole) * self.tick, -1 if origin < -(2**53) else 0)
        micros = whole.astype(np.int64) * self.tick + fractions.astype(np.int64) + origin
        if self.epoch is None:
            return arrays.from_numpy(micros, pa.duration("us"), valid)
        if self.shows_days and not (micros % _DAY).any():
            return arrays.from_numpy((micros // _DAY).astype(np.int32), pa.date32(), valid)
        return arrays.from_numpy(micros, pa.timestamp("us"), valid)


def _first_days(in_year: int, periods: Numbers) -> Numbers:
    """The days from 1960 on which Stata's periods start. Its years all have 52 weeks, of which the last is longer."""
    is_period = (periods == np.floor(periods)) & (np.abs(periods) < 10**6)
    years, within = np.divmod(np.where(is_period, periods, 0).astype(np.int64), in_year)
    months, days = (0, 7 * within) if in_year == 52 else (within * 12 // in_year, 0)
    firsts = (np.datetime64("1960-01") + 12 * years + months).astype("M8[D]") + days
    return np.where(is_period, (firsts - np.datetime64("1960-01-01")).astype(np.float64), np.inf)


def _without_leap_seconds(milliseconds: Numbers) -> Numbers:
    """A leap second itself is no time that a timestamp can hold."""
    starts = (_AFTER_LEAPS - np.datetime64("1960-01-01", "ms")).astype(np.int64) + 1000 * np.arange(len(_AFTER_LEAPS))
    begun, ended = (np.searchsorted(edges, milliseconds, side="right") for edges in (starts, starts + 1000))
    return np.where(begun == ended, milliseconds - 1000 * ended, np.inf)


_JANUARIES = (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)
_JULYS = (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)
_AFTER_LEAPS = np.sort(np.array([*(f"{y}-01" for y in _JANUARIES), *(f"{y}-07" for y in _JULYS)], "M8[ms]"))

# SAS names its formats by family. Three letters before DF are a language, and those before 8601 a notation.
_ISO = "(B|E|IS|ND)8601"
_SAS_DAYS = (
    "DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ[RZ]?)[BCDNPS]?|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|"
    "QTRR?|WEEKDAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|WORDDAT[EX]|YEAR|YYMON|H(EB)?DATE|MINGUO|J?NENGOW?|JDATE(?!YT)[A-Z]+|"
    f"NLDATE[A-Z]*|[A-Z]{{3}}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|{_ISO}DA"
)
_SAS_MOMENTS = (
    "DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|MDYAMPM|J(DATEY|NENGO)TW?|"
    f"NLDATM[A-Z]*|[A-Z]{{3}}DFDT|{_ISO}(D[NTXZ]|LX)"
)
_SAS_TIMES = f"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|JTIME[A-Z]+|NLTIM(E|AP)|{_ISO}(T[MXZ]|LZ)"
_WIDTH = r"\d*(\.\d*)?"
CLOCKS = {
    "SPSS": [
        Clock(f"([AEJS]?DATE|QYR|MOYR|WKYR){_WIDTH}", _SECOND, "1582-10-14", shows_days=True),
        Clock(f"(DATETIME|YMDHMS){_WIDTH}", _SECOND, "1582-10-14"),
        Clock(f"[DM]?TIME{_WIDTH}", _SECOND, None),
    ],
    "Stata": [
        Clock("%-?t?d.*", _DAY, "1960-01-01", shows_days=True),
        Clock("%-?tc.*", 1000, "1960-01-01"),
        Clock("%-?tC.*", 1000, "1960-01-01", as_ticks=_without_leap_seconds),
        *(
            Clock(f"%-?t{letter}.*", _DAY, "1960-01-01", shows_days=True, as_ticks=partial(_first_days, in_year))
            for letter, in_year in {"w": 52, "m": 12, "q": 4, "h": 2}.items()
        ),
    ],
    "SAS": [
        Clock(f"({_SAS_DAYS}){_WIDTH}", _DAY, "1960-01-01", shows_days=True),
        Clock(f"({_SAS_MOMENTS}){_WIDTH}", _SECOND, "1960-01-01"),
        Clock(f"({_SAS_TIMES}){_WIDTH}", _SECOND, None),
    ],
}


def clock_of(program: str, display: str) -> Clock | None:
    display = display if program == "Stata" else display.upper()
    return next((clock for clock in CLOCKS[program] if re.fullmatch(clock.formats, display)), None)
