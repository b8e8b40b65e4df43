"""Once a commit has begun, Ctrl-C and SIGTERM wait, so that what is reported is what happened."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_handlers: dict[int, Any] = {}
"""Those that stand aside while signals wait."""
_waiting: list[int] = []
_depth = 0


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def hold() -> None:
    """From now until the outermost `delivering` block ends."""
    for number in (signal.SIGINT, signal.SIGTERM) if _is_main_thread() and _depth and not _handlers else ():
        if callable(signal.getsignal(number)):
            _handlers[number] = signal.signal(number, lambda number, _: _waiting.append(number))


def _deliver() -> None:
    while _handlers:
        signal.signal(*_handlers.popitem())
    waiting, _waiting[:] = _waiting[:1], []
    for number in waiting:
        signal.raise_signal(number)


def let_through() -> None:
    """For a commit that is waiting for a lock, and has changed nothing yet."""
    if _waiting and _is_main_thread():
        _deliver()
        hold()


@contextmanager
def delivering() -> Iterator[None]:
    global _depth
    _depth += _is_main_thread()
    try:
        yield
    finally:
        _depth -= _is_main_thread()
        if _is_main_thread() and not _depth:
            _deliver()


def never_deliver() -> None:
    """For a command, which ends anyway once it has said what it committed."""
    global _depth
    _depth += 1
