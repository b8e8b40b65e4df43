"""A run: one engine and one commit, for any number of tables."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import attrs
import pyarrow as pa

from rowmill.pipeline.execution.engine import Engine, ThreadEngine
from rowmill.pipeline.execution.left_out import StartOver
from rowmill.pipeline.execution.receipts import receipt_of_run
from rowmill.pipeline.execution.schedule import Schedule
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.planning.lineage import Source
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.settings import Settings
from rowmill.readers.reader import Reader
from rowmill.schema.errors import RowmillError, WriteError
from rowmill.writers.atomic import signals
from rowmill.writers.table import TableWriter
from rowmill.writers.writer import Job

_BROKEN_CONSTRAINT = r"(?i)constraint (\S+ )?(failed|error|is violated)|violates .*constraint|duplicate (key|entry)"
"""As the databases word it. Their drivers have no class in common for that."""


class Run:
    def __init__(self, settings: Settings, block: ExitStack | None = None) -> None:
        """`block` unwinds when an enclosing transaction has ended. Only then have the rows landed."""
        self._settings, self._block = settings, block

    @signals.delivering()
    def execute(self, tables: Sequence[TableLoad]) -> Receipt:
        """Load the tables, parents first, and commit them together."""
        started = time.perf_counter()
        while True:
            try:
                with ExitStack() as stack:
                    loaded = self._load(tables, stack)
                break
            except StartOver:
                tables = [table.afresh() for table in tables]
            except WriteError as error:
                if self._settings.skip_bad_files and not error.source and re.search(_BROKEN_CONSTRAINT, str(error)):
                    error.args = (
                        f"{error} The database does not say which file broke this, so `skip_bad_files` cannot leave "
                        "it out. To find it, load the new files one at a time.",
                    )
                raise
        return receipt_of_run(tables, loaded, time.perf_counter() - started, self._settings.dry_run)

    def _load(self, tables: Sequence[TableLoad], stack: ExitStack) -> list[TableLoad]:
        """The way of the data. Gives the tables in the order of their loading, with the children that they had."""
        for table in tables:
            table.find_inputs(self._settings)
            table.prepare_steps(partial(_read, notices=table.notices))
        engine = self._open(tables, stack)
        schedule = self._schedule(tables, engine, stack)
        for table in schedule.tables:
            table.ask_ledger(engine, stack)
        loaded = []
        for table in schedule:
            loaded.append(table)
            if table.inputs:
                with _naming(table):
                    table.examine(engine, stack)
                    schedule.examined(table)
                    table.settle_types()
                    table.stage()  # Convert, transform and check on the way.
        _refuse_unfit_options(schedule.tables)
        writing = [table for table in loaded if not table.types_only]
        self._restage(writing)
        schedule.finish()
        self._commit(writing)
        return loaded

    def _open(self, tables: Sequence[TableLoad], stack: ExitStack) -> Engine:
        """Open the destinations, which may refuse at once, and only then start the workers."""
        settings, resources = self._settings, stack.enter_context(ExitStack())
        self._job = Job(
            table_name="",
            dry_run=settings.dry_run,
            memory=settings.holding_memory // len(tables),
            threads=settings.workers,
            spread=lambda function, items: engine.map(function, items),
            resources=resources,
            replaced=[
                t.called
                for t in tables
                if t.called and t.inputs and any(getattr(w, "mode", "") == "replace" for w in t.writers)
            ],
        )
        for table in tables:
            table.open(attrs.evolve(self._job, table_name=table.name, notices=table.notices), stack)
        for source in (source for table in tables if table.called for source in table.sources):
            stack.enter_context(source.reader.snapshot())
        engine: Engine = resources.enter_context(closing(_start_engine(settings)))
        return engine

    def _schedule(self, tables: Sequence[TableLoad], engine: Engine, stack: ExitStack) -> Schedule:
        if len(tables) == 1 and not _may_be_related(tables[0]):
            return Schedule(tables)
        from rowmill.pipeline.tables.schedule import RelatedSchedule

        return RelatedSchedule(tables, self._job, engine, stack)

    @staticmethod
    def _restage(tables: Sequence[TableLoad]) -> None:
        """The tables of a database share a transaction, so one that dropped a stage took the earlier ones with it."""
        while lost := next((table for table in tables if table.inputs and table.attempt.is_lost), None):
            lost.passes.abort()
            lost.stage()

    def _commit(self, tables: Sequence[TableLoad]) -> None:
        for table in tables:
            table.finish()
        changes = [change for table in tables if (change := table.rejects_change())]
        for table in tables:
            table.verify_inputs()
        landed: list[str] = []
        # A server may have committed although its answer was lost.
        is_remote = any("://" in output.destination.name for table in tables for output in table.outputs)
        try:
            with ExitStack() as stack:
                if changes and self._settings.rejects:
                    from rowmill.pipeline.rejects.file import RejectsFile

                    rejects = RejectsFile(self._settings.rejects)
                    stack.enter_context(rejects.changing(changes, lambda: is_remote or bool(landed), self._block))
                destinations = [output.destination for table in tables for output in table.outputs]
                if self._block is None and any(each.retractable and not each.holds_rows for each in destinations):
                    signals.hold()
                # Once a parent's ledger has a file, the children in it are never read again. So they land first.
                for table in sorted(tables, key=lambda table: not table.ties.distinct):
                    table.commit(landed)
        except RowmillError as error:
            if landed:
                raise WriteError(f"{error} These outputs had already landed: {', '.join(landed)}.") from error
            raise
        for table in tables if not self._settings.dry_run else ():
            if self._block is None:
                table.tidy_rejects()
            else:
                self._block.push(lambda failure, *_, table=table: None if failure else table.tidy_rejects())


def _may_be_related(table: TableLoad) -> bool:
    """Whether references or children might tie a lone table to others."""
    if table.called:
        return True
    entities = table.entity, *(output.stored for output in table.outputs)
    return any(field.references for entity in entities for field in entity or ()) or any(
        options.children or getattr(options, "constraints", False) or store.referring()
        for options, store in ((output.options, output.store) for output in table.outputs)
        if options and store
    )


@contextmanager
def _naming(table: TableLoad) -> Iterator[None]:
    """Say which of several tables an error is about, if it names neither an input nor an output."""
    try:
        yield
    except RowmillError as error:
        names = (*(each.name for each in table.inputs), *(each.destination.name for each in table.outputs))
        if table.called and isinstance(next(iter(error.args), None), str) and not any(n in str(error) for n in names):
            error.args = (f"table {table.called!r}: {error.args[0]}", *error.args[1:])
        raise


def _read(reader: Reader, notices: list[str]) -> pa.Table:
    """A step's own source, in a run of its own."""
    writer = TableWriter()
    receipt = Run(Settings()).execute([TableLoad([Source(reader)], writers=[writer])])
    notices += receipt.notices
    return writer.table


def _refuse_unfit_options(tables: Sequence[TableLoad]) -> None:
    """Those for which every file has been left out as bad."""
    ledgers = [output.ledger for table in tables for output in table.outputs]
    for table in tables:
        readers = (each.reader for other in tables for each in other.inputs)
        table.left_out.refuse_unfit_options(readers, (e.recipe for ledger in ledgers for e in ledger.entries.values()))


def _start_engine(settings: Settings) -> Engine:
    if settings.engine in (None, "threads"):
        return ThreadEngine(settings.workers)
    from rowmill.pipeline.execution.dask_engine import DaskEngine

    return DaskEngine(None if settings.engine == "dask" else settings.engine, settings.workers)
