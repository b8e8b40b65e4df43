"""What a run tells the logger `rowmill`: a line for each input, retry and commit."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack

from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.execution.result import Examined
from rowmill.pipeline.loading import known
from rowmill.pipeline.loading.known import BadFile, Finding
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.loading.table import Table
from rowmill.readers.partitions import Input
from rowmill.schema.errors import plural
from rowmill.schema.passwords import without_passwords
from rowmill.writers.console.terminal import printable

LOGGER = logging.getLogger("rowmill")
_COUNTED = "rejected", "filtered", "inserted", "updated", "unchanged", "deleted"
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

    def __init__(self, table: Table, examined: Mapping[int, Examined]) -> None:
        self._is_told = _is_heard() and not table.root.spec.undo
        self._noun = "child row" if table.parent else "rejected row" if table.spec.replays else "row"
        self._examined, self._since = examined, time.perf_counter()
        self._input: Input | None = None

    def move_to(self, input: Input | None) -> None:
        """None ends the last."""
        if (ended := self._input) is not input:
            now, self._input = time.perf_counter(), input
            if ended and self._is_told and (examined := self._examined.get(ended.number)):
                _say(f"{ended.name}: read {plural(examined.rows, self._noun)} in {now - self._since:.2f} s.")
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


def log_commit(tables: Sequence[Staged], seconds: float, block: ExitStack | None) -> None:
    """Within a `block`, the commit comes when that ends well."""

    def tell(failure: object = None, *_: object) -> None:
        for staged in tables if _is_heard() and not failure else ():
            for each in staged.selected.skipped:
                _say(f"{each.name}: skipped, as it is already loaded.")
            verb = "would commit" if staged.table.settings.dry_run else "committed"
            for share in (each for each in staged.selected.taking if not each.output.destination.holds_rows):
                counts = staged.counts(share)
                rows = ", ".join(f"{counts[kind]:,} {kind}" for kind in _COUNTED if counts[kind]) or "none"
                _say(f"{share.output.name}: {verb} after {seconds:.2f} s. Rows: {rows}.")

    tell() if block is None else block.push(tell)
