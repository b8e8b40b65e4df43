"""Every step, and the keys by which a definition names them."""

from typing import Any

from rowmill.pipeline.apply import Apply
from rowmill.pipeline.column_steps import Drop, Rename, Select
from rowmill.pipeline.expression_steps import Derive, Filter
from rowmill.pipeline.keyed import build_keyed
from rowmill.pipeline.step import Step
from rowmill.pipeline.unpivot import Unpivot
from rowmill.pipeline.value_steps import Cast, FillNull

__all__ = ["STEPS", "Apply", "Cast", "Derive", "Drop", "FillNull", "Filter", "Rename", "Select", "Unpivot", "step_from"]

STEPS: dict[str, type[Step]] = {
    "select": Select,
    "drop": Drop,
    "rename": Rename,
    "cast": Cast,
    "fill_null": FillNull,
    "filter": Filter,
    "derive": Derive,
    "unpivot": Unpivot,
}


def step_from(key: str, value: Any) -> Step:
    """The step that `- key: value` stands for in a definition."""
    return build_keyed(STEPS, "step", key, value)
