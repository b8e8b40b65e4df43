"""The builder: sources, steps, a target entity, checks and writers."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.loading.load import load
from rowmill.pipeline.loading.spec import Progress, TableSpec
from rowmill.pipeline.planning.contradictions import refuse_overruled_types
from rowmill.pipeline.planning.lineage import Source, listed
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.steps.step import Step
from rowmill.readers.formats import PathSource, are_paths, is_path, readers_for
from rowmill.readers.reader import Reader
from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, RowmillError
from rowmill.schema.options.declaring import Validator, as_path, chosen_options
from rowmill.schema.options.structuring import build
from rowmill.schema.parsing.scan import Depth
from rowmill.schema.schema import Schema, load_entity_or_schema
from rowmill.stores.store import StoreWriter
from rowmill.writers.formats import writer_for
from rowmill.writers.table import TableWriter
from rowmill.writers.writer import Writer

if TYPE_CHECKING:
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


def _for_replay(writer: Writer) -> Writer:
    """A few mended rows are added. They are no snapshot, no slice and no file."""
    assert isinstance(writer, StoreWriter)
    plain: dict[str, Any] = {"delete_missing": False, "replace_by": (), "replace_changed": False, "cursor": None}
    writer = attrs.evolve(writer, mode=writer.mode if writer.adds else "append", recreate=False, lookback=None, **plain)
    # Where no table is named, the rows of a database that has just one can only have come from that.
    with suppress(RowmillError):
        return writer.located() if getattr(writer, "table", "") is None else writer
    return writer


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
        from rowmill.pipeline.steps.apply import Apply

        return self.step(Apply(function, entity))

    def convert(self, entity: "Entity | Schema | str | os.PathLike[str]") -> "Pipeline":
        """Convert to this entity or schema, or to the one in this file, and hold every row to its rules."""
        if isinstance(entity, Entity):
            return attrs.evolve(self, entity=entity)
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
        from rowmill.pipeline.tables.splitting import TablePicker, entities_for, split_sources, writer_of_table

        if self.sources and not self.settings.each:
            raise OptionError("beside named tables, other sources need `each=True`, or a table of their own.")
        picker, rejects = TablePicker(self.settings), self.settings.rejects
        whole = attrs.evolve(self, tables=tuple(each for each in self.tables if picker.takes(each.name)))
        for name, sources in split_sources(listed(self.sources), self.writers, rejects, picker, notices).items():
            whole = whole.table(name, sources)
        picker.finish(notices)
        unread = [name for name, own, _ in whole.tables if any(s.reader.is_unread for s in own.sources)]
        entities = entities_for({name: own.entity for name, own, _ in whole.tables}, self.entity, notices, unread)
        return {
            name: Pipeline(
                own.sources,
                steps=own.steps + self.steps,
                entity=entities[name],
                checks=own.checks + self.checks,
                writers=(*(writer_of_table(writer, name, options) for writer in self.writers), *own.writers),
                settings=attrs.evolve(self.settings, each=False, include=(), exclude=()),
            )
            for name, own, options in whole.tables
        }

    def check(self, *checks: Check) -> "Pipeline":
        """Add checks on all the rows together, such as `Unique`."""
        return attrs.evolve(self, checks=self.checks + checks)

    def write(self, destination: "Writer | BatchWriter | str | os.PathLike[str] | Any", **options: Any) -> "Pipeline":
        """Add an output: a writer, or a path, address or SQLAlchemy engine with that writer's options."""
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

    def spec(self, **how: Any) -> TableSpec:
        """This pipeline as one table of a load."""
        if self.has_tables:
            raise OptionError("this takes one table at a time, so it cannot go with `each` or `tables`.")
        if self.settings.include or self.settings.exclude:
            raise OptionError("`include` and `exclude` choose among several tables, so they need `each=True`.")
        if not isinstance(self.entity, Entity | None):
            raise OptionError("the entity file describes several tables. Use `each=True`, or give the entity of one.")
        if self.entity is not None:
            for source in self.sources:
                refuse_overruled_types(source, self.steps, self.entity)
        return TableSpec(self.sources, self.steps, self.entity, self.checks, self.writers, **how)

    def load_tables(self, block: ExitStack | None = None, **how: Any) -> Receipt:
        notices: list[str] = []
        tables = self.split(notices).items() if self.has_tables else [(None, self)]
        return load([each.spec(name=name, **how) for name, each in tables], self.settings, block).with_notices(notices)

    def run(self, *, thorough: bool = False, progress: Progress | None = None, **settings: Any) -> Receipt:
        """Load every row into every output and give the Receipt, or raise a RowmillError and change nothing."""
        return self.using(**settings).load_tables(depth=Depth.COUNTS if thorough else Depth.QUICK, progress=progress)

    def infer(self, *, thorough: bool = False, progress: Progress | None = None, **settings: Any) -> Receipt:
        """Examine every row, write nothing, and give a Receipt with the entity."""
        depth = Depth.EXAMPLES if thorough else Depth.QUICK
        return self.using(**settings).without_outputs().load_tables(depth=depth, types_only=True, progress=progress)

    def to_table(self, **settings: Any) -> pa.Table:
        """The rows as a `pyarrow.Table`. The outputs are not written."""
        writer = TableWriter()
        receipt = self.without_outputs().write(writer).run(**settings)
        return writer.table if receipt.inputs else empty_table(receipt.entity.schema)

    def scan(self, **settings: Any) -> pa.RecordBatchReader:
        """The rows as a `pyarrow.RecordBatchReader`, in bounded memory. The outputs are not written."""
        return self.scanned(**settings)[0]

    def scanned(self, **settings: Any) -> tuple[pa.RecordBatchReader, Receipt]:
        from rowmill.writers.scan import ScanWriter

        if self.using(**settings).has_tables:
            raise OptionError("a scan gives one table, so it cannot go with `each` or `tables`.")
        writer = ScanWriter()
        receipt = self.without_outputs().write(writer).run(**settings)
        return writer.reader(receipt.entity.schema), receipt

    def replay(
        self,
        rejects: "str | os.PathLike[str]",
        *,
        again: bool = False,
        progress: Progress | None = None,
        **settings: Any,
    ) -> Receipt:
        """Append the mended rows of a rejects file through these steps. The file keeps those that still fail.

        With `again`, they land even over what later loads stored.
        """
        from rowmill.pipeline.loading.replay import checks_on_rows
        from rowmill.pipeline.rejects.file import read_rejects

        stores = [writer for writer in self.writers if isinstance(writer, StoreWriter)]
        if not stores or len(stores) < len(self.writers):
            raise OptionError(
                "rejects can be replayed only into stores that take appends. Mend the source and load again."
            )
        if next(read_rejects(path := as_path(rejects)), None) is None:
            return Receipt(entity=Entity(()), notices=(f"{rejects}: there are no rejects to replay.",), passes=0)
        pipeline = self.using(**settings | {"rejects": path, "max_rejects": None, "tolerance": None})
        if self.settings.each:
            pipeline = pipeline.using(include=(), exclude=())  # Only tables that were loaded have rejects.
        pipeline = attrs.evolve(pipeline, writers=tuple(attrs.evolve(w, again=again or w.again) for w in stores))
        tables, notices = self.tables, list[str]()
        if self.settings.each or settings.get("each"):  # Its inputs may be gone by now.
            from rowmill.pipeline.tables.rejecting import tables_with_rejects

            own = Pipeline([Source(Reader(), each.steps) for each in self.sources] or ())
            names = set(tables_with_rejects(stores[0], path, notices)).difference(each.name for each in tables)
            tables += tuple(NamedTable(name, own, {}) for name in sorted(names))
        parts = attrs.evolve(pipeline, sources=(), tables=tables).split([]).items() if tables else [(None, pipeline)]
        specs = [
            attrs.evolve(spec, checks=checks_on_rows(spec.checks), writers=list(map(_for_replay, spec.writers)))
            for spec in (each.spec(name=name, progress=progress, replays=True) for name, each in parts)
        ]
        return load(specs, pipeline.settings).with_notices(notices)
