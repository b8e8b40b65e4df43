"""`typing.override`, which Python 3.11 lacks. Only type checkers act on it."""

from typing import TYPE_CHECKING, TypeVar

__all__ = ["override"]
_Method = TypeVar("_Method")

if TYPE_CHECKING:
    from typing_extensions import override
else:

    def override(method: _Method) -> _Method:
        return method
