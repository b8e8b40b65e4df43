"""Turn the files people really have into typed tables.

The public names are listed once, in __init__.pyi, where type checkers read them. Each is imported on first use.
"""

import gc
import re
from importlib import import_module
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parent.parent
# A wheel was built whole, and has its folders in place.
if (_ROOT / "schema/parsing/words.pxd").exists():
    from rowmill.compiled import use_checkout

    use_checkout(_ROOT)

_IMPORTS = re.findall(r"from (\S+) import (\w+)", Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
_MODULES = {name: module for module, name in _IMPORTS}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rowmill' has no attribute {name!r}")
    # Importing NumPy and Arrow makes a great many objects and no garbage, so collecting meanwhile is wasted.
    was_collecting, is_first = gc.isenabled(), globals().keys().isdisjoint(_MODULES)
    gc.disable()
    try:
        globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
    finally:
        if is_first and not gc.get_freeze_count():
            # This moves them to the oldest generation, where they would otherwise arrive by two long collections.
            gc.freeze()
            gc.unfreeze()
        if was_collecting:
            gc.enable()
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
