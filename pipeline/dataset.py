"""Look at every row of a pipeline or a source: its entity, and the statistics of each column."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import attrs
import pyarrow as pa

from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.receipt import Failure
from rowmill.schema.entity import Entity
from rowmill.schema.errors import plural, quote
from rowmill.schema.markup import html_table
from rowmill.schema.overriding import override
from rowmill.schema.parsing.evidence import Evidence
from rowmill.schema.statistics.figures import ColumnStatistics, as_text
from rowmill.writers.statistics import StatisticsWriter
from rowmill.writers.table import TableWriter
from rowmill.writers.writer import Writer

_SHOWN_COLUMNS = 40


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Dataset:
    """A source's statistics, gathered in the same memory for any number of rows."""

    rows: int
    entity: Entity
    """The pipeline's own, or else the best fit."""
    source_entity: Entity
    """The types that the source itself has."""
    statistics: Mapping[str, ColumnStatistics]
    """Each column's figures, by its name."""
    evidence: Mapping[str, Evidence]
    notices: tuple[str, ...]
    bad_files: tuple[Failure, ...] = ()
    """Those that `skip_bad_files` left out."""

    @classmethod
    def load(cls, source: Any, **settings: Any) -> Self:
        """Run a pipeline without its outputs, or read a reader or a path. `settings` go to `Pipeline.run`."""
        return cls(**_examine(source, [], settings))

    def __len__(self) -> int:
        return self.rows

    def _repr_html_(self) -> str:
        rows = []
        for field in self.entity:
            column = self.statistics[field.name].presented(as_text)
            distinct = f"about {column.distinct:,}" if column.approximate else column.distinct
            top = ", ".join(f"{quote(value, 30)} ({count:,})" for value, count in column.top[:3] if count > 1)
            rows.append((field.name, field.type, column.nulls, distinct, column.min, column.max, top))
        title = f"{plural(self.rows, 'row')} and {plural(len(self.entity), 'column')}"
        return html_table(
            title, ("column", "type", "nulls", "distinct", "min", "max", "most common"), rows, self.notices
        )

    @override
    def __repr__(self) -> str:
        fields = self.entity.fields[:_SHOWN_COLUMNS]
        names, types = (
            max(map(len, texts), default=0) for texts in ([repr(f.name) for f in fields], [f.type for f in fields])
        )
        lines = [f"{type(self).__name__} of {plural(self.rows, 'row')} and {plural(len(self.entity), 'column')}"]
        for field in fields:
            column = self.statistics[field.name]
            distinct = f"{'about ' if column.approximate else ''}{column.distinct:,} distinct"
            lines.append(f"  {field.name!r:{names}}  {field.type:{types}}  {plural(column.nulls, 'null')}, {distinct}")
        if len(self.entity) > len(fields):
            lines.append(f"  and {len(self.entity) - len(fields):,} more")
        return "\n".join(lines)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class MemoryDataset(Dataset):
    """A Dataset that also keeps the rows: as `table`, and as dicts when iterated."""

    table: pa.Table

    @classmethod
    @override
    def load(cls, source: Any, **settings: Any) -> Self:
        records = TableWriter()
        found = _examine(source, [records], settings)
        return cls(**found, table=records.table)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self.table.to_batches(max_chunksize=4096):
            yield from batch.to_pylist()


def _examine(source: Any, writers: list[Writer], settings: Mapping[str, Any]) -> dict[str, Any]:
    gatherer = StatisticsWriter()
    pipeline = (source if isinstance(source, Pipeline) else Pipeline(source)).without_outputs()
    for writer in (gatherer, *writers):
        pipeline = pipeline.write(writer)
    receipt = pipeline.run(thorough=True, **settings)
    summaries = gatherer.summaries
    return {
        "rows": next((summary.rows for summary in summaries.values()), 0),
        "entity": receipt.entity,
        "source_entity": receipt.source_entity,
        "statistics": {name: ColumnStatistics(each, receipt.evidence.get(name)) for name, each in summaries.items()},
        "evidence": receipt.evidence,
        "notices": tuple(receipt.notices),
        "bad_files": receipt.bad_files,
    }
