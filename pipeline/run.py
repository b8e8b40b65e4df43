"""One run of a pipeline, from opening the destinations to the receipt."""

import datetime as dt
import os
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import attrs

from rowmill.pipeline.admission import Admission
from rowmill.pipeline.engine import Engine
from rowmill.pipeline.feeds import Feed, feeds_of, groups_of
from rowmill.pipeline.outputs import Output
from rowmill.pipeline.passes import Passes, Progress
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.route import Route
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.staging import Setup
from rowmill.readers.files import File
from rowmill.readers.s3 import SCHEME
from rowmill.schema.declared import Latitude
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, ReadError
from rowmill.schema.ledger import Entry
from rowmill.schema.scan import Depth
from rowmill.schema.tolerance import share_of
from rowmill.writers.writer import Job

if TYPE_CHECKING:
    from rowmill.pipeline.pipeline import Pipeline
    from rowmill.pipeline.replay import Replay


def _digest(file: File | None) -> str:
    return file.digest() if file else ""


@attrs.define(eq=False)
class Run:
    pipeline: "Pipeline"
    settings: Settings
    depth: Depth = Depth.QUICK
    types_only: bool = False
    """Stop once the entity is known."""
    progress: Progress | None = None
    replay: "Replay | None" = None
    _load: str = attrs.field(init=False, factory=lambda: os.urandom(8).hex())
    _loaded_at: str = attrs.field(init=False, factory=lambda: dt.datetime.now(dt.UTC).isoformat(timespec="seconds"))

    def execute(self) -> Receipt:
        started = time.perf_counter()
        if self.settings.tolerance and not self.settings.rejects and not self.types_only:
            raise OptionError("tolerance needs `rejects`, the file for the rows that do not fit the chosen types.")
        with ExitStack() as stack:
            receipt = self._execute(stack)
        return attrs.evolve(receipt, seconds=time.perf_counter() - started, dry_run=self.settings.dry_run)

    def _execute(self, stack: ExitStack) -> Receipt:
        pipeline, settings = self.pipeline, self.settings
        feeds = self.replay.feeds() if self.replay else feeds_of(pipeline.sources, pipeline.steps)
        if not feeds:
            raise OptionError("there is nothing to read. Give the pipeline a source.")
        job = Job(
            table_name=feeds[0].input.table_name,
            dry_run=settings.dry_run,
            memory=settings.holding_memory,
            threads=settings.workers,
        )
        stack.enter_context(job.resources)
        outputs = [Output(writer, stack.enter_context(writer.open(job)), set()) for writer in pipeline.writers]
        if self.replay:
            feeds = self.replay.not_yet_landed(outputs, job.notices)
        engine = job.resources.enter_context(closing(settings.start_engine()))
        job.spread = engine.map
        files = [feed.input.file for feed in feeds if feed.input.file]
        engine.require_visible({file.location for file in files if not file.location.startswith(SCHEME)})

        hasher = stack.enter_context(ThreadPoolExecutor(1))
        hashing = self._identify(feeds, outputs, engine, hasher)
        stack.callback(hasher.shutdown, cancel_futures=True)
        wanted = self._admit(feeds, outputs, job.notices)
        skipped = tuple(feed.input.name for feed in feeds if feed not in wanted)
        names = tuple(output.destination.name for output in outputs)
        if not wanted:
            entity = outputs[0].destination.stored or Entity(())
            return Receipt(entity=entity, skipped=skipped, outputs=names, notices=tuple(job.notices), passes=0)

        outputs = [output for output in outputs if output.takes]
        setup = Setup(self._route(outputs), wanted, outputs, pipeline.checks, settings, self.replay is not None)
        passes = Passes(setup, engine, pipeline.entity, self.depth, pipeline.row_limit, self.progress)
        stack.callback(passes.abort)
        survey = passes.survey(stage=not self.types_only)
        self._verify(wanted)
        typing = survey.typing()
        only_reading = outputs and all(output.destination.holds_rows for output in outputs) and pipeline.entity is None
        if not any(typing.conversions) and not only_reading:
            raise ReadError(f"{wanted[0].input.name} is empty: it has no columns. Check that the export finished.")
        targets = passes.targets(typing)
        counts = {"read": survey.rows(), "written": survey.rows()}
        if not self.types_only:
            staging = passes.settle(survey, typing, targets)
            counts = staging.counts
            for feed, digest in hashing:
                feed.digest = digest.result()

            def entry_of(feed: Feed) -> Entry:
                entry = feed.entry(self._load, self._loaded_at, staging.rows_by_feed[feed.number])
                return self.replay.entry(entry, feed, staging.rejected_lines) if self.replay else entry

            staging.commit(targets, entry_of, lambda: self._verify(wanted))
        return Receipt(
            entity=targets.by_output[0] if outputs else targets.entity,
            rows_read=counts["read"],
            rows_written=counts["written"],
            rows_rejected=counts.get("rejected", 0),
            rows_filtered=counts.get("filtered", 0),
            inputs=tuple(feed.input.name for feed in wanted),
            skipped=skipped,
            table_name=job.table_name,
            outputs=names,
            rejects=settings.rejects,
            faults=passes.staging.faults if passes.staging else {},
            notices=tuple(dict.fromkeys([*survey.notices(typing), *targets.notices, *job.notices])),
            passes=passes.count,
            source_entity=survey.source_entity(typing),
            findings=typing.findings,
        )

    def _identify(
        self, feeds: Sequence[Feed], outputs: Sequence[Output], engine: Engine, hasher: ThreadPoolExecutor
    ) -> list[tuple[Feed, Future[str]]]:
        """Hash the files for the ledger: now if anything depends on it, and otherwise alongside the load."""
        if not any(output.destination.keeps_ledger for output in outputs):
            return []
        if engine.shares_memory and not self.settings.rejects and not any(o.store and o.store.adds for o in outputs):
            return [(feed, hasher.submit(_digest, feed.input.file)) for feed in feeds]
        for feed, digest in zip(feeds, engine.map(_digest, [feed.input.file for feed in feeds]), strict=True):
            feed.identify(digest, self._load)
        return []

    def _admit(self, feeds: Sequence[Feed], outputs: Sequence[Output], notices: list[str]) -> list[Feed]:
        """The feeds that any output still needs."""
        for output in outputs:
            store, destination = output.store, output.destination
            output.takes = {feed.number for feed in feeds}
            if store and store.adds and not store.again:
                admission = Admission(destination.ledger, destination.name, output.merges, store.reused_names)
                entries = ((feed, feed.entry(self._load, self._loaded_at)) for feed in feeds)
                output.takes = {
                    feed.number for feed, entry in entries if admission.admits(entry, feed.input.name, notices)
                }
        return [feed for feed in feeds if not outputs or any(feed.number in output.takes for output in outputs)]

    def _route(self, outputs: Sequence[Output]) -> Route:
        pipeline = self.pipeline
        target, latitude = pipeline.entity, Latitude()
        first = next((output for output in outputs if output.destination.stored is not None), None)
        if target is None and first:
            target, latitude = first.destination.stored, first.latitude
        tolerance = share_of(self.settings.tolerance) if self.settings.tolerance else 0
        return Route(
            tuple(groups_of(pipeline.sources)),
            pipeline.steps,
            target,
            latitude,
            tolerance,
            self.settings.rejects is not None,
        )

    @staticmethod
    def _verify(feeds: Sequence[Feed]) -> None:
        for feed in feeds:
            if feed.input.file:
                feed.input.file.verify_unchanged()
