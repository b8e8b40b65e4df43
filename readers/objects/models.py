"""Pydantic models as records."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from typing import Any

_SPELLED_BY = ("pydantic.networks", "pydantic_core", "ipaddress")
"""The modules whose values are their text, such as a URL."""


@lru_cache(maxsize=256)
def _dumper(cls: type) -> Callable[[Any], Any] | None:
    if any(base.__name__ == "BaseModel" and base.__module__.startswith("pydantic.") for base in cls.__mro__):
        return getattr(cls, "model_dump", None) or cls.dict  # type: ignore[attr-defined, no-any-return]
    return None


def is_model(value: Any) -> bool:
    cls: type = type(value)
    return _dumper(cls) is not None


def dumped(value: Any) -> Any:
    """A model as its own dump has it, in values that a column can hold. JSON would turn decimals and dates to text."""
    cls: type = type(value)
    if cls in (str, int, float):
        return value
    if dump := _dumper(cls):
        return dumped(dump(value))
    if isinstance(value, dict):
        return {(key.value if isinstance(key, Enum) else key): dumped(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | deque):
        return list(map(dumped, value))
    if isinstance(value, set | frozenset):
        # A set's own order differs from run to run, which a merge would take for a change.
        items = sorted(map(dumped, value), key=repr)
        with suppress(TypeError):
            return sorted(items)
        return items
    if isinstance(value, Enum):
        return dumped(value.value)
    return str(value) if cls.__module__.startswith(_SPELLED_BY) else value
