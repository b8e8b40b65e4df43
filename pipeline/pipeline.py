"""The builder: sources, steps, a target entity, checks and writers."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.execution.passes import Progress
from rowmill.pipeline.execution.run import Run
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.planning.lineage import Source, listed
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.steps.step import Step
from rowmill.readers.formats import PathSource, are_paths, is_path, readers_for
from rowmill.readers.reader import Reader
from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import Validator, as_path, chosen_options
from rowmill.schema.options.structuring import build
from rowmill.schema.parsing.scan import Depth
from rowmill.stores.store import StoreWriter
from rowmill.writers.formats import writer_for
from rowmill.writers.table import TableWriter
from rowmill.writers.writer import Writer

if TYPE_CHECKING:
    from rowmill.schema.schema import Schema
    from rowmill.writers.custom import BatchWriter


def _sources(source: Any) -> tuple[Source, ...]:
    if isinstance(source, list | tuple) and (
        source == () or any(isinstance(each, Source | Reader) for each in source[:100])
    ):
        return tuple(found for each in source for found in _sources(each))
    if isinstance(source, Source):
        return (source,)
    if are_paths(source):
        return (Source(PathSource(source)),)
    return tuple(map(Source, [source] if isinstance(source, Reader) else readers_for(source, {})))


def _flattened(columns: tuple[str | list[str], ...]) -> list[str]:
    return [name for each in columns for name in (each if isinstance(each, list | tuple) else [each])]


def _adding(stores: Sequence[Any]) -> list[Writer]:
    return [each if each.adds else attrs.evolve(each, mode="append", recreate=False) for each in stores]


def _all_of(kind: type) -> Validator:
    def check(_: Any, attribute: Any, values: tuple[Any, ...]) -> None:
        for value in values:
            if not isinstance(value, kind):
                raise OptionError(f"each of the {attribute.name} must be a {kind.__name__}, not {value!r:.60}.")

    return check


class NamedTable(NamedTuple):
    name: str
    pipeline: "Pipeline"
    options: Mapping[str, Any]
    """Its own options for the shared writers."""


@attrs.frozen
class Pipeline:
    """A load to describe and then run: a reader, path or object, or a list of them. Each method gives a new one."""

    sources: tuple[Source, ...] = attrs.field(default=(), converter=_sources)
    steps: tuple[Step, ...] = attrs.field(default=(), kw_only=True, validator=_all_of(Step))
    entity: "Entity | Schema | None" = attrs.field(default=None, kw_only=True)
    tables: tuple[NamedTable, ...] = attrs.field(default=(), kw_only=True)
    checks: tuple[Check, ...] = attrs.field(default=(), kw_only=True, validator=_all_of(Check))
    writers: tuple[Writer, ...] = attrs.field(default=(), kw_only=True)
    settings: Settings = attrs.field(factory=Settings, kw_only=True)

    def step(self, *steps: Step) -> "Pipeline":
        """Add steps, such as your own."""
        return attrs.evolve(self, steps=self.steps + steps)

    def _step(self, key: str, value: Any) -> "Pipeline":
        from rowmill.pipeline.steps.catalog import step_from

        return self.step(step_from(key, value))

    def select(self, *columns: str | list[str]) -> "Pipeline":
        """Keep these columns, in this order."""
        return self._step("select", _flattened(columns))

    def drop(self, *columns: str | list[str]) -> "Pipeline":
        """Leave these columns out."""
        return self._step("drop", _flattened(columns))

    def rename(self, names: Mapping[str, str] | str) -> "Pipeline":
        """Rename columns by a mapping, or all of them to "snake_case"."""
        return self._step("rename", names)

    def cast(self, types: Mapping[str, Any]) -> "Pipeline":
        """Give columns other types."""
        return self._step("cast", types)

    def fill_null(self, values: Mapping[str, Any]) -> "Pipeline":
        """Put a value in place of each null of these columns."""
        return self._step("fill_null", values)

    def filter(self, expression: str) -> "Pipeline":
        """Keep the rows for which an expression is true."""
        return self._step("filter", expression)

    def derive(self, columns: Mapping[str, str]) -> "Pipeline":
        """Add or replace columns, each by an expression."""
        return self._step("derive", columns)

    def unpivot(self, keep: list[str] | str, names_to: str = "name", values_to: str = "value") -> "Pipeline":
        """Make a row of each cell outside `keep`."""
        return self._step("unpivot", {"keep": keep, "names_to": names_to, "values_to": values_to})

    def explode(self, column: str) -> "Pipeline":
        """Make a row of each item of a list."""
        return self._step("explode", column)

    def lookup(self, source: Any, key: list[str] | str, columns: list[str] | str = "", **options: Any) -> "Pipeline":
        """Add columns from another table. The other options are `source_key` and `required`."""
        return self._step("lookup", {"source": source, "key": key, "columns": columns or None, **options})

    def apply(self, function: Callable[[pa.Table], pa.Table], entity: Entity | None = None) -> "Pipeline":
        """Call a function on each batch. It may be called more than once for the same rows."""
        from rowmill.pipeline.steps.catalog import Apply

        return self.step(Apply(function, entity))

    def convert(self, entity: "Entity | Schema | str | os.PathLike[str]") -> "Pipeline":
        """Convert to this entity or schema, or to the one in this file, and hold every row to its rules."""
        if isinstance(entity, Entity):
            return attrs.evolve(self, entity=entity)
        from rowmill.schema.schema import Schema, load_entity_or_schema

        return attrs.evolve(
            self, entity=entity if isinstance(entity, Schema) else load_entity_or_schema(as_path(entity))
        )

    def table(self, name: str, source: Any, **options: Any) -> "Pipeline":
        """Add one of several tables. The source may be a Pipeline. The options are its own for the writers."""
        if name.casefold() in (each.name.casefold() for each in self.tables):
            raise OptionError(f"two tables are called {name!r}. Give each its own name.")
        pipeline = source if isinstance(source, Pipeline) else Pipeline(source)
        return attrs.evolve(self, tables=(*self.tables, NamedTable(name, pipeline, options)))

    @property
    def has_tables(self) -> bool:
        return bool(self.tables or self.settings.each)

    def split(self, notices: list[str]) -> "dict[str, Pipeline]":
        """A whole pipeline for each of several tables. The shared steps and checks follow a table's own."""
        from rowmill.pipeline.tables.splitting import entities_for, split_sources, writer_of_table

        if self.sources and not self.settings.each:
            raise OptionError("beside named tables, other sources need `each=True`, or a table of their own.")
        whole = self
        for name, sources in split_sources(listed(self.sources), self.writers, self.settings.rejects, notices).items():
            whole = whole.table(name, sources)
        unread = [name for name, own, _ in whole.tables if any(s.reader.is_unread for s in own.sources)]
        entities = entities_for({name: own.entity for name, own, _ in whole.tables}, self.entity, notices, unread)
        return {
            name: Pipeline(
                own.sources,
                steps=own.steps + self.steps,
                entity=entities[name],
                checks=own.checks + self.checks,
                writers=(*(writer_of_table(writer, name, options) for writer in self.writers), *own.writers),
                settings=attrs.evolve(self.settings, each=False),
            )
            for name, own, options in whole.tables
        }

    def check(self, *checks: Check) -> "Pipeline":
        """Add checks on all the rows together, such as `Unique`."""
        return attrs.evolve(self, checks=self.checks + checks)

    def write(self, destination: "Writer | BatchWriter | str | os.PathLike[str]", **options: Any) -> "Pipeline":
        """Add an output: a writer, or a path or address with that writer's options."""
        if is_path(destination):
            writer = writer_for(destination, options)
        elif options:
            raise OptionError(f"give {', '.join(options)} to the writer itself, or name the destination by its path.")
        elif isinstance(destination, Writer):
            writer = destination
        else:
            from rowmill.writers.custom import BatchWriter, CustomWriter

            if not isinstance(destination, BatchWriter):
                raise OptionError(
                    "a destination is a path, a Writer, or an object with begin, write, commit and abort."
                )
            writer = CustomWriter(destination)
        return attrs.evolve(self, writers=(*self.writers, writer))

    def without_outputs(self) -> "Pipeline":
        tables = tuple(each._replace(pipeline=each.pipeline.without_outputs()) for each in self.tables)
        return attrs.evolve(self, writers=(), tables=tables)

    def using(self, **settings: Any) -> "Pipeline":
        """Change settings of the run, such as `rejects` or `threads`."""
        return (
            attrs.evolve(self, settings=build(Settings, chosen_options(self.settings) | settings)) if settings else self
        )

    def table_load(self, **how: Any) -> TableLoad:
        """This pipeline's part in a Run."""
        if self.has_tables:
            raise OptionError("this takes one table at a time, so it cannot go with `each` or `tables`.")
        if not isinstance(self.entity, Entity | None):
            raise OptionError("the entity file describes several tables. Use `each=True`, or give the entity of one.")
        if self.entity is not None:
            from rowmill.pipeline.planning.contradictions import refuse_overruled_types

            for source in self.sources:
                refuse_overruled_types(source, self.steps, self.entity)
        return TableLoad(self.sources, self.steps, self.entity, self.checks, self.writers, **how)

    def table_loads(self, **how: Any) -> list[TableLoad]:
        if not self.has_tables:
            return [self.table_load(**how)]
        notices: list[str] = []
        loads = [pipeline.table_load(called=name, **how) for name, pipeline in self.split(notices).items()]
        loads[0].shared_notices = notices
        return loads

    def run(self, *, thorough: bool = False, progress: Progress | None = None, **settings: Any) -> Receipt:
        """Load every row into every output and give the Receipt, or raise a RowmillError and change nothing."""
        pipeline = self.using(**settings)
        tables = pipeline.table_loads(depth=Depth.COUNTS if thorough else Depth.QUICK, progress=progress)
        return Run(pipeline.settings).execute(tables)

    def infer(self, *, thorough: bool = False, progress: Progress | None = None, **settings: Any) -> Receipt:
        """Examine every row, write nothing, and give a Receipt with the entity."""
        pipeline = self.using(**settings).without_outputs()
        depth = Depth.EXAMPLES if thorough else Depth.QUICK
        return Run(pipeline.settings).execute(pipeline.table_loads(depth=depth, types_only=True, progress=progress))

    def to_table(self, **settings: Any) -> pa.Table:
        """The rows as a `pyarrow.Table`. The outputs are not written."""
        writer = TableWriter()
        receipt = self.without_outputs().write(writer).run(**settings)
        return writer.table if receipt.inputs else empty_table(receipt.entity.schema)

    def replay(
        self, rejects: "str | os.PathLike[str]", *, progress: Progress | None = None, **settings: Any
    ) -> Receipt:
        """Append the mended rows of a rejects file through these steps. The file keeps those that still fail."""
        from rowmill.pipeline.execution.replay import Replay
        from rowmill.pipeline.rejects.file import read_rejects

        stores = [writer for writer in self.writers if isinstance(writer, StoreWriter)]
        if not stores or len(stores) < len(self.writers):
            raise OptionError(
                "rejects can be replayed only into stores that take appends. Mend the source and load again."
            )
        path, writers = as_path(rejects), _adding(stores)
        if next(read_rejects(path), None) is None:
            return Receipt(entity=Entity(()), notices=(f"{rejects}: there are no rejects to replay.",), passes=0)
        pipeline = self.using(**settings | {"rejects": path, "max_rejects": None, "tolerance": None})
        if not self.has_tables:
            table = Replay(self.sources, self.steps, self.table_load().entity, self.checks, writers, progress=progress)
            return Run(pipeline.settings).execute([table])
        from rowmill.pipeline.tables.replays import SharedReplay, tables_with_rejects

        tables = self.tables
        if self.settings.each:  # Its inputs may be gone by now.
            stored = [
                name for name in tables_with_rejects(stores[0], path) if all(name != each.name for each in tables)
            ]
            tables += tuple(
                NamedTable(name, Pipeline([Source(Reader(), s.steps) for s in self.sources] or ()), {})
                for name in stored
            )
        loads = [
            SharedReplay(own.sources, own.steps, own.table_load().entity, own.checks, _adding(own.writers), called=name)
            for name, own in attrs.evolve(self, sources=(), tables=tables).split([]).items()
        ]
        return Run(pipeline.settings).execute(loads)
