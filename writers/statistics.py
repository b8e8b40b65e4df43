"""A destination that keeps no rows, only a summary of each column."""

from contextlib import AbstractContextManager, nullcontext

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity
from rowmill.schema.overriding import override
from rowmill.schema.statistics.summary import Summary, capacity_for
from rowmill.writers.writer import Destination, Job, Stage, Writer


@attrs.frozen(slots=False, eq=False)
class StatisticsWriter(Writer):
    summaries: dict[str, Summary] = attrs.field(factory=dict, init=False, repr=False)
    """By column, once a run has committed."""

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        return nullcontext(_Summaries(self.summaries))


class _Summaries(Destination):
    name = "statistics"

    def __init__(self, published: dict[str, Summary]) -> None:
        self._published = published

    @override
    def stage(self, entity: Entity) -> Stage:
        return _StatisticsStage(entity, self._published)


def _summarize(table: pa.Table) -> list[Summary]:
    return [Summary.of(column, capacity_for(table.num_columns)) for column in table.columns]


class _StatisticsStage(Stage):
    def __init__(self, entity: Entity, published: dict[str, Summary]) -> None:
        self.encode = _summarize
        self._entity, self._published = entity, published
        self._gathered: list[Summary] = []

    @override
    def write(self, encoded: list[Summary]) -> None:
        self._gathered = list(map(Summary.__add__, self._gathered, encoded)) if self._gathered else encoded

    @override
    def commit(self) -> None:
        gathered = self._gathered or [Summary.of(pa.nulls(0, field.arrow)) for field in self._entity]
        self._published.clear()
        self._published.update(zip(self._entity.names, gathered, strict=True))
