"""Every check, and the keys by which a definition names them."""

from typing import Any

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.checks.row_count import RowCount
from rowmill.pipeline.checks.time_series import TimeSeries
from rowmill.pipeline.checks.unique import Unique
from rowmill.schema.options.structuring import build_keyed

CHECKS: dict[str, type[Check]] = {"row_count": RowCount, "unique": Unique, "time_series": TimeSeries}


def check_from(key: str, value: Any) -> Check:
    """The check that `- key: value` stands for in a definition."""
    return build_keyed(CHECKS, "check", key, value)
