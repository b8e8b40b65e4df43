"""What the commands say. Data goes to standard output, and everything else to standard error."""

import logging
import sys
import time
from collections.abc import Iterable
from functools import partial

import click

from rowmill.cli.progress import progress_bar
from rowmill.pipeline.loading.log import LOGGER
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.receipt import Receipt
from rowmill.schema.advice import for_shell
from rowmill.schema.overriding import override
from rowmill.schema.passwords import without_passwords
from rowmill.writers.console.terminal import printable

_MOST_NOTICES = 30


def say(lines: Iterable[str], error: bool = False) -> None:
    """Standard error takes messages, whose advice is spelled here for a shell."""
    click.echo("".join(printable(for_shell(line) if error else line) + "\n" for line in lines), err=error, nl=False)


def say_notices(notices: Iterable[str]) -> None:
    shown = [f"Notice: {without_passwords(notice)}" for notice in notices]
    more = [f"… and {len(shown) - _MOST_NOTICES:,} more notices."] if len(shown) > _MOST_NOTICES else []
    say([*shown[:_MOST_NOTICES], *more], error=True)


class _LogLines(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"{time.strftime('%H:%M:%S')} {record.getMessage()}", err=True)


def _show_log(context: click.Context, _: object, is_wanted: bool) -> None:
    if is_wanted:
        context.call_on_close(partial(LOGGER.setLevel, LOGGER.level))
        context.call_on_close(partial(LOGGER.removeHandler, handler := _LogLines()))
        LOGGER.setLevel(logging.INFO)
        LOGGER.addHandler(handler)


def verbose_flag() -> click.Option:
    told = "Log each input, retry and commit on standard error."
    return click.Option(["--verbose", "-v"], is_flag=True, expose_value=False, callback=_show_log, help=told)


def prints_rows(pipeline: Pipeline) -> bool:
    from rowmill.writers.console.writer import ConsoleWriter

    return any(isinstance(each, ConsoleWriter) or getattr(each, "path", None) == "-" for each in pipeline.writers)


def run_with_progress(pipeline: Pipeline, quiet: bool = False) -> Receipt:
    with progress_bar(not quiet and not (sys.stdout.isatty() and prints_rows(pipeline))) as progress:
        return pipeline.run(progress=progress)
