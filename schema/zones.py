"""Time zones: the names that have one meaning, offsets, and local times in a named zone."""

import datetime as dt
import re
from bisect import bisect_left
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from rowmill.schema.arrays import Numbers, strings, take
from rowmill.schema.errors import OptionError

_HOURS = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2,
    "EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "SAST": 2, "EAT": 3, "PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8,
    "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "AKST": -9, "AKDT": -8, "HST": -10, "BRT": -3,
}  # fmt: skip
NAMED_OFFSETS = {name: int(hours * 3600) for name, hours in _HOURS.items()}
UNCLEAR_NAMES = ("ADT", "AMT", "AST", "BST", "CAT", "CST", "ECT", "GST", "IDT", "IST", "NDT", "NST", "SST")
_OFFSET = re.compile(r"([-+])([01]\d|2[0-3]):?([0-5]\d)")
_DAY = 86_400
_PERIOD = 366 * _DAY
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_FIRST_SECOND, _LAST_SECOND = -170 * _PERIOD, 253_402_300_799 - _DAY
"""No clock changed before 1800, and Python's calendar ends with 9999."""


def offset_label(seconds: int) -> str:
    """The name that Arrow takes for a fixed offset."""
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if seconds else "UTC"


def fixed_offset(zone: str) -> int | None:
    """Seconds east of UTC, if the zone is UTC or an offset."""
    if match := _OFFSET.fullmatch(zone):
        return int(match[1] + "1") * (int(match[2]) * 3600 + int(match[3]) * 60)
    return 0 if zone == "UTC" else None


def zone_info(zone: str) -> dt.tzinfo:
    if (seconds := fixed_offset(zone)) is not None:
        return dt.timezone(dt.timedelta(seconds=seconds))
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError, OSError) as error:
        raise OptionError(f"unknown time zone {zone!r}. Use a name like Europe/Berlin, or UTC, or +02:00.") from error


@cache
def _settings_in(zone: str, period: int) -> list[tuple[int, int, str]]:
    """The instant, offset and name at the start of a period, and at each change of the clocks in it."""
    info = zone_info(zone)

    def setting(second: int) -> tuple[int, str]:
        local = (_EPOCH + dt.timedelta(seconds=min(second, _LAST_SECOND))).astimezone(info)
        return int((local.utcoffset() or dt.timedelta()).total_seconds()), local.tzname() or ""

    def change_after(day: int) -> int:
        return day + bisect_left(range(day, day + _DAY), True, key=lambda second: setting(second) != setting(day))

    days = {day: setting(day) for day in range(period * _PERIOD, (period + 1) * _PERIOD + 1, _DAY)}
    changes = [change_after(day) for day, following in pairwise(days) if days[day] != days[following]]
    return [(second, *setting(second)) for second in (period * _PERIOD, *changes)]


def _settings_at(instant_seconds: Numbers, zone: str) -> tuple[Numbers, Numbers, Numbers, tuple[str, ...]]:
    """Which setting of the clocks each instant falls under, and the starts, offsets and names of the settings.

    They come from zoneinfo, since Arrow ignores the rule that ends a zone's file, and so has no summers after 2037.
    """
    seconds = np.clip(instant_seconds.astype(np.int64), _FIRST_SECOND, _LAST_SECOND)
    periods = np.flatnonzero(np.bincount((seconds - _FIRST_SECOND) // _PERIOD)) + _FIRST_SECOND // _PERIOD
    settings = [setting for period in periods.tolist() or [0] for setting in _settings_in(zone, period)]
    starts, offsets, names = zip(*settings, strict=True)
    return np.searchsorted(starts, seconds, "right") - 1, np.array(starts), np.array(offsets), names


def instants_for(local_seconds: Numbers, zone: str) -> tuple[Numbers, Numbers]:
    """The earliest and latest instant for each local time. They differ where the clocks skip or repeat it."""
    if (seconds := fixed_offset(zone)) is not None:
        return local_seconds - seconds, local_seconds - seconds
    local = local_seconds.astype(np.int64)
    earliest, latest = (local - offsets_at(local + side, zone) for side in (-_DAY, _DAY))
    near = np.flatnonzero(earliest != latest)
    old, new = earliest[near], latest[near]
    by_old, by_new = (each + offsets_at(each, zone) == local[near] for each in (old, new))
    which, starts, _, _ = _settings_at(old, zone)
    resumed = starts[which]
    earliest[near] = np.select([by_old, by_new], [old, new], resumed - 1)
    latest[near] = np.select([by_new, by_old], [new, old], resumed)
    return earliest, latest


def offsets_at(instant_seconds: Numbers, zone: str) -> Numbers:
    """Seconds east of UTC in a zone at each instant."""
    if (seconds := fixed_offset(zone)) is not None:
        return np.full(len(instant_seconds), seconds)
    which, _, offsets, _ = _settings_at(instant_seconds, zone)
    return offsets.take(which)


def names_at(instant_seconds: Numbers, zone: str) -> pa.Array:
    """What a named zone is called at each instant: CST or CDT in Chicago."""
    which, _, _, names = _settings_at(instant_seconds, zone)
    return take(strings(names), which)
