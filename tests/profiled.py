"""Tables for the tests of the profile reports."""

import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa

SCRIPT = '"><script>document.title="ran"</script><img src=x onerror=alert(1)>'
ESCAPE = "\x1b[2J\x9b\u202e\r\n"


def every_kind():
    return pa.table(
        {
            "id": [2**60 + 1, 2**60 + 2, 2**60 + 4],
            "exact": [Decimal("12345678901234567890.123456789"), Decimal("-0.000000001"), None],
            "odd": [math.nan, math.inf, 0.1],
            "huge": [-1.7e308, 1.7e308, None],
            "single": pa.array([0.1, 0.7, 0.7], pa.float32()),
            "moment": pa.array([1, 2, 86_400 * 10**9 * 3], pa.timestamp("ns", "Asia/Tokyo")),
            "clock": [dt.time(0), dt.time(23, 59, 59), None],
            "lasted": [dt.timedelta(1), dt.timedelta(-3), None],
            "flag": [True, True, False],
            "bytes": [b"\xff", b"", None],
            "list": [[1], [], None],
            "struct": [{"a": ESCAPE}, None, None],
            "nothing": pa.nulls(3),
            "名前がとても長い列の名前です、本当に長い": ["東京" * 40, "", " "],
            SCRIPT: [SCRIPT, SCRIPT, "b"],
            ESCAPE + "name": [ESCAPE, ESCAPE, "b"],
        }
    )


def sensors(columns):
    random = np.random.default_rng(1)
    readings = {f"sensor_{number}": random.normal(size=40).round(2) for number in range(columns - 2)}
    return pa.table({"Site": ["a", None] * 20, "count": range(40), **readings})
