"""`pyarrow.compute`, imported on first use. That takes a tenth of a small job's time, and many need none of it."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    globals()[name] = getattr(import_module("pyarrow.compute"), name)
    return globals()[name]
