"""A progress bar for long work at a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rowmill.pipeline.loading.spec import Progress

_PATIENCE = 0.5


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Progress | None]:
    if not wanted or not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    bar: Any = None

    def report(pass_number: int, share: float | None) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - started < _PATIENCE:
                return
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task("", total=None if share is None else 1)
            bar.start()
        bar.update(0, description="Reading" if pass_number < 2 else "Converting", completed=share or 0)

    try:
        yield report
    finally:
        if bar is not None:
            bar.stop()
