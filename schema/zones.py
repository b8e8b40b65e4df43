"""Time zones: the names that have one meaning, offsets, and local times in a named zone."""

import datetime as dt
import re

import numpy as np
import pyarrow as pa

from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers, from_numpy, to_numpy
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


def instants_for(local_seconds: Numbers, zone: str) -> tuple[Numbers, Numbers]:
    """The earliest and latest instant for each local time. They differ where the clocks skip or repeat it."""
    if (seconds := fixed_offset(zone)) is not None:
        return local_seconds - seconds, local_seconds - seconds
    local = from_numpy(local_seconds.astype(np.int64), pa.timestamp("s"))
    earliest, latest = (
        to_numpy(pc.assume_timezone(local, zone, ambiguous=side, nonexistent=side)) for side in ("earliest", "latest")
    )
    return earliest, latest


def offsets_at(instant_seconds: Numbers, zone: str) -> Numbers:
    """Seconds east of UTC in a zone at each instant."""
    if (seconds := fixed_offset(zone)) is not None:
        return np.full(len(instant_seconds), seconds)
    instants = from_numpy(instant_seconds.astype(np.int64), pa.timestamp("s", zone))
    offsets: Numbers = to_numpy(pc.local_timestamp(instants)) - instant_seconds
    return offsets


def names_at(instant_seconds: Numbers, zone: str) -> pa.Array:
    """What a named zone is called at each instant: CST or CDT in Chicago."""
    return pc.strftime(from_numpy(instant_seconds.astype(np.int64), pa.timestamp("s", zone)), "%Z")
