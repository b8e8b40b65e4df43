"""Every step, and the keys by which a definition names them."""

from typing import Any

from rowmill.pipeline.steps.columns import Drop, Rename, Select
from rowmill.pipeline.steps.computed import Derive, Filter
from rowmill.pipeline.steps.explode import Explode
from rowmill.pipeline.steps.lookup import Lookup
from rowmill.pipeline.steps.step import Step
from rowmill.pipeline.steps.unpivot import Unpivot
from rowmill.pipeline.steps.values import Cast, FillNull
from rowmill.schema.options.structuring import build_keyed

STEPS: dict[str, type[Step]] = {
    "select": Select,
    "drop": Drop,
    "rename": Rename,
    "cast": Cast,
    "fill_null": FillNull,
    "filter": Filter,
    "derive": Derive,
    "unpivot": Unpivot,
    "explode": Explode,
    "lookup": Lookup,
}


def step_from(key: str, value: Any) -> Step:
    """The step that `- key: value` stands for in a definition."""
    return build_keyed(STEPS, "step", key, value)
