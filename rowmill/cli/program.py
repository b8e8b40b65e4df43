"""Start a command, and turn every way that it can end into a message and an exit code."""

import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from rowmill.cli.commands import add_commands
from rowmill.cli.group import rowmill
from rowmill.cli.messages import say
from rowmill.cli.outcome import FAILED, INTERRUPTED, asks_for_json, print_failure
from rowmill.pipeline.receipt import Failure
from rowmill.schema.errors import RowmillError
from rowmill.schema.overriding import override
from rowmill.schema.passwords import without_passwords
from rowmill.writers.atomic import signals


def run(words: Sequence[str]) -> int:
    add_commands(words[0] if words else "")

    def failed(failure: Failure, code: int) -> int:
        if asks_for_json(words):
            print_failure(failure)
        return code

    try:
        with rowmill.make_context("rowmill", list(words)) as context:
            code = rowmill.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        say(without_passwords(shown.getvalue()).splitlines(), error=True)
        return failed(Failure(without_passwords(error.format_message())), error.exit_code)
    except BrokenPipeError:
        # Python would otherwise complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (RowmillError, OSError, MemoryError) as error:
        failure = Failure.of(error) if str(error) else Failure("out of memory. Try fewer --threads.")
        say([f"Error: {failure.message}"], error=True)
        return failed(failure, FAILED)
    except KeyboardInterrupt:
        say([message := "Stopped. Whatever had not been committed was discarded."], error=True)
        return failed(Failure(message), INTERRUPTED)
    except Exception as error:
        failed(Failure(without_passwords(f"unexpected {type(error).__name__}: {error}")), FAILED)
        raise
    return int(code or 0)


class _Pipe(io.FileIO):
    """Windows reports a reader that has gone as an invalid argument."""

    @override
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            raise BrokenPipeError if error.errno == errno.EINVAL else error from None


def main() -> int:
    # A scheduler's polite stop gets the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signals.never_deliver()
    if sys.stdout is None:
        # A scheduler may start a job with standard output closed.
        sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    elif sys.platform == "win32" and not sys.stdout.isatty():
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Pipe(sys.stdout.fileno(), "w", closefd=False)), "utf-8")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = run(sys.argv[1:])
    # Nothing that is left needs collecting, and looking through it all would delay the exit.
    gc.freeze()
    return code
