"""How a command that changes a table ends, for a person and for a scheduler."""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import click

from rowmill.cli.messages import prints_rows, run_with_progress, say, say_notices
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.receipt import Failure, Receipt
from rowmill.schema.advice import for_shell
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError

FAILED, PARTIAL, INTERRUPTED = 1, 3, 130

json_option = click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON, on failure too.")
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Say nothing but errors, bad files and rejects.")


def asks_for_json(words: Sequence[str]) -> bool:
    """Told from the bare words, since a malformed command line must be answered in JSON too."""
    return "--json" in takewhile("--".__ne__, words)


def print_json(content: Any) -> None:
    click.echo(json.dumps(content))


def _print_outcome(outcome: dict[str, Any]) -> None:
    for failure in filter(None, [outcome["error"], *outcome["bad_files"]]):
        failure["message"] = for_shell(failure["message"])
    print_json(outcome | {name: list(map(for_shell, outcome[name])) for name in ("notices", "missed")})


def print_failure(failure: Failure) -> None:
    """With every key of a receipt, so that a reader need not look before it asks."""
    _print_outcome(Receipt(entity=Entity(())).to_dict() | {"status": "failed", "error": failure._asdict()})


def report(receipt: Receipt, as_json: bool, quiet: bool) -> int:
    """Gives the exit code."""
    # Each bad file has a notice, and those come first. They are errors, so all of them are always shown.
    bad = len(receipt.bad_files)
    say_notices(() if quiet else [each for each in receipt.notices[bad:] if each not in receipt.missed])
    aside = [receipt.set_aside] * bool(receipt.rows_rejected)
    say([*receipt.notices[:bad], *receipt.missed, *(aside if quiet else receipt.summary().split("\n"))], error=True)
    if as_json:
        _print_outcome(receipt.to_dict())
    return PARTIAL if receipt.status == "partial" else 0


def run_job(pipeline: Pipeline, as_json: bool, quiet: bool) -> Receipt:
    if as_json and prints_rows(pipeline):
        raise OptionError("--json needs standard output to itself. Write the rows to a file or store.")
    return run_with_progress(pipeline, quiet)
