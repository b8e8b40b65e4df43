"""Build a step or a check from `- key: value` in a definition."""

from collections.abc import Mapping
from typing import Any, TypeVar

from rowmill.schema.errors import OptionError, suggest
from rowmill.schema.options import option_names
from rowmill.schema.structuring import build

T = TypeVar("T")


def build_keyed(classes: Mapping[str, type[T]], kind: str, key: str, value: Any) -> T:
    """A class with a single option takes its value bare; any other takes a mapping of its options."""
    if key not in classes:
        raise OptionError(f"unknown {kind} {key!r}. {suggest(key, classes)}")
    options = option_names(classes[key])
    return build(classes[key], {options[0]: value} if len(options) == 1 else value)
