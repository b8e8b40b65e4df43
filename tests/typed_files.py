"""A table with a column of every type, and ways to look at files."""

import datetime as dt
import random
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import rowmill


def every_type():
    moment = dt.datetime(2014, 12, 26, 10, 41, 57)
    columns = {
        "flag": ([True, False], pa.bool_()),
        "tiny": ([-128, 127], pa.int8()),
        "long": ([2**63 - 1, -(2**63)], pa.int64()),
        "unsigned": ([2**64 - 1, 0], pa.uint64()),
        "single": ([0.1, -2.5], pa.float32()),
        "double": ([0.1 + 0.2, 1e-300], pa.float64()),
        "exact": ([Decimal("12345678901234567890.12"), Decimal("-0.05")], pa.decimal128(24, 2)),
        "day": ([dt.date(1, 1, 1), dt.date(9999, 12, 31)], pa.date32()),
        "clock": ([dt.time(0, 0), dt.time(23, 59, 59)], pa.time32("s")),
        "seconds": ([moment, moment], pa.timestamp("s")),
        "nanos": ([1, 1_700_000_000_123_456_789], pa.timestamp("ns", "Europe/Berlin")),
        "took": ([-1, 90_061], pa.duration("s")),
        "text": (["00501", 'Zoë, "Z"\r\n日本'], pa.string()),
        "bytes": ([b"\x00\xff", b"a"], pa.binary()),
        "moments": ([[moment, None], []], pa.list_(pa.timestamp("s"))),
        "point": (
            [{"x": 1, "tag": None}, {"x": None, "tag": "a"}],
            pa.struct([("x", pa.int32()), ("tag", pa.string())]),
        ),
        "counts": ([[("a", 1)], []], pa.map_(pa.string(), pa.int64())),
        "hollow": ([{}, {}], pa.struct([])),
    }
    return pa.table({name: pa.array([*values, None], dtype) for name, (values, dtype) in columns.items()})


def files_here():
    return sorted(path.as_posix() for path in Path().rglob("*"))


def read_with_notices(source, **options):
    with pytest.warns(rowmill.RowmillWarning) as caught:
        table = rowmill.read(source, **options)
    return table, "\n".join(str(each.message) for each in caught)


def assert_damage_is_reported(name, source=None, flips=25):
    """A file that is cut short is refused by name. One with changed bytes may read, but never crashes."""
    path, chance = Path(name), random.Random(1)
    sound = path.read_bytes()
    for size in (0, 3, len(sound) // 2, len(sound) - 9):
        path.write_bytes(sound[:size])
        with pytest.raises(rowmill.ReadError, match=name):
            rowmill.read(source or name)
    for _ in range(flips):
        damaged = bytearray(sound)
        for _ in range(3):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        path.write_bytes(damaged)
        with suppress(rowmill.RowmillError):
            rowmill.read(source or name).validate(full=True)
    path.write_bytes(sound)
