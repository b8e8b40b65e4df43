"""What a run tells the logger `rowmill`: a line for each input, retry and commit."""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.execution.result import Examined
from rowmill.pipeline.loading import known
from rowmill.pipeline.loading.known import BadFile, Finding
from rowmill.pipeline.receipt import Receipt
from rowmill.readers.partitions import Input
from rowmill.schema.errors import plural
from rowmill.schema.passwords import without_passwords
from rowmill.writers.console.terminal import printable

LOGGER = logging.getLogger("rowmill")
_REASONS: dict[type, str] = {
    known.EmptyFile: "a file is empty",
    known.NewLayout: "later records changed an input's layout",
    known.ListColumns: "some columns proved to be lists",
    known.EarlierColumns: "the job names columns that only earlier files had",
    known.ReadAgain: "skipped files have rows in the slices that are replaced",
    known.SwayingRows: "rejected rows had swayed a type",
    known.OtherEntity: "a column must be read in another way",
    known.Apart: "some small files must be examined one at a time",
    known.UnconfirmedGuess: "the first rows did not show the final types, or a row failed",
}


def _say(line: str) -> None:
    LOGGER.info("%s", printable(without_passwords(line)))


def _is_heard() -> bool:
    return LOGGER.isEnabledFor(logging.INFO)


class InputLog:
    """Results come in order, so an input has ended when the next one begins."""

    def __init__(self, examined: Mapping[int, Examined]) -> None:
        self._examined, self._since = examined, time.perf_counter()
        self._input: Input | None = None

    def move_to(self, input: Input | None) -> None:
        """None ends the last."""
        if (ended := self._input) is not input:
            now, self._input = time.perf_counter(), input
            if ended and _is_heard() and (examined := self._examined.get(ended.number)):
                _say(f"{ended.name}: read {plural(examined.rows, 'row')} in {now - self._since:.2f} s.")
            self._since = now if ended else self._since


def log_retry(table: str, findings: Iterable[Finding], seconds: float) -> None:
    if _is_heard() and (reasons := list(dict.fromkeys(map(_reason, findings)))):
        more = f", and {plural(len(reasons) - 1, 'other reason')}" * (len(reasons) > 1)
        _say(f"{table}: retry after {seconds:.2f} s, as {reasons[0]}{more}.")


def _reason(finding: Finding) -> str:
    if isinstance(finding, BadFile):
        return f"{finding.file.name if finding.file else 'an input'} is left out"
    if isinstance(finding, RowsAtFault):
        return f"a check failed for {plural(len(finding.places), 'row')}"
    return _REASONS[type(finding)]


def log_commit(receipt: Receipt, block: ExitStack | None) -> None:
    """Within a `block`, the commit comes when that ends well."""

    def tell(failure: object = None, *_: object) -> None:
        for each in receipt.tables.values() or [receipt] if _is_heard() and not failure else ():
            for name in each.skipped:
                _say(f"{name}: skipped, as it is already loaded.")
            for outputs in [", ".join(each.outputs)] * bool(each.outputs):
                verb = "would commit" if receipt.dry_run else "committed"
                _say(f"{outputs}: {verb} after {receipt.seconds:.2f} s. Rows: {_counts(each)}.")

    tell() if block is None else block.push(tell)


def _counts(receipt: Receipt) -> str:
    kinds = "rejected", "filtered", "inserted", "updated", "unchanged", "deleted"
    counts = ((getattr(receipt, f"rows_{kind}"), kind) for kind in kinds)
    return ", ".join([f"{receipt.rows_read:,} read", *(f"{count:,} {kind}" for count, kind in counts if count)])
