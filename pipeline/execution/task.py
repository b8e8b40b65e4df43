"""The work on one partition, wherever it runs."""

from collections.abc import Mapping

import attrs
from typing_extensions import override

from rowmill.pipeline.execution.converter import ConvertedBatch, Converter
from rowmill.pipeline.execution.result import TaskResult
from rowmill.pipeline.execution.transform import Transform
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import Conversion
from rowmill.readers.partitions import CutInsideRecord, Input, Partition
from rowmill.schema.errors import RowmillError
from rowmill.schema.parsing.scan import Depth


@attrs.frozen(kw_only=True, eq=False)
class Task:
    input: Input
    """Detached from its file and reader, so that it pickles."""
    partition: Partition
    ordinal: int
    lineage: Lineage
    is_light: bool
    """Its input is a small file on this machine."""

    def perform(self) -> TaskResult | None:
        """None if the partition ends inside a record."""
        result = TaskResult()
        try:
            self._fill(Converter(self.input, self.partition, self.lineage), result)
        except CutInsideRecord:
            return None
        except RowmillError as error:
            result.error = error
        return result

    def _fill(self, converter: Converter, result: TaskResult) -> None:
        raise NotImplementedError

    def converting(
        self,
        transform: Transform,
        conversions: Mapping[str, Conversion],
        converted: ConvertedBatch | None = None,
        rows: range | None = None,
    ) -> "ConvertTask":
        """The task that takes this partition the rest of the way."""
        return ConvertTask(
            input=self.input,
            partition=self.partition,
            ordinal=self.ordinal,
            lineage=self.lineage,
            is_light=self.is_light,
            transform=transform,
            conversions=conversions,
            converted=converted,
            rows=rows,
        )


@attrs.frozen(kw_only=True, eq=False)
class ExamineTask(Task):
    """Gather evidence and, while the cells are at hand, convert them as that evidence suggests."""

    depth: Depth
    keep: bool = False
    """Give the converted columns back."""
    proposal: Transform | None = None
    """Take them on to the outputs, under types that are not yet confirmed."""

    @override
    def _fill(self, converter: Converter, result: TaskResult) -> None:
        try:
            result.evidence = evidence = converter.examine(self.depth)
        except RowmillError as error:
            result.unreadable = error
            return
        batch = converter.batch
        result.notices, result.tallies, result.skipped_lines = tuple(batch.notices), batch.tallies, batch.skipped_lines
        result.parts, result.sheet = tuple(batch.parts), batch.sheet
        result.outline, result.first_malformed = batch.outline, next(iter(batch.malformed), None)
        if self.keep:
            result.converted = converter.convert(converter.guess(evidence, {}, self.lineage.guesses))
        elif proposal := self.proposal:
            result.used = converter.guess(evidence, proposal.plan.groups, proposal.guesses)
            proposal.apply(converter, converter.convert(result.used), self.ordinal, None, result)


@attrs.frozen(kw_only=True, eq=False)
class ConvertTask(Task):
    """Convert under given types, and transform. The partition is read only if `converted` does not serve."""

    transform: Transform
    conversions: Mapping[str, Conversion]
    converted: ConvertedBatch | None = None
    rows: range | None = None

    @override
    def _fill(self, converter: Converter, result: TaskResult) -> None:
        result.used = self.conversions
        converted = converter.convert(self.conversions, self.converted)
        self.transform.apply(converter, converted, self.ordinal, self.rows, result)
