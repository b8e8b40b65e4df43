"""Keep a call into a compiled driver from holding up or swallowing Ctrl-C."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def interruptibly(call: Callable[[], T], cancel: Callable[[], object]) -> T:
    """The call's result. If a signal's handler raises meanwhile, the call is cancelled, and that error goes on.

    Python runs handlers only in the main thread, between its own instructions. So the call gets another thread.
    """
    outcome: Future[T] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        threading.Thread(target=work, daemon=True).start()
        return outcome.result()
    finally:
        # A request to cancel is lost if it comes before the statement has begun, so it is repeated.
        while not (outcome.cancel() or outcome.done()):
            with suppress(Exception):
                cancel()
            wait([outcome], 0.1)
