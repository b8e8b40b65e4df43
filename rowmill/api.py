"""The short way in from Python."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Unpack

import attrs
import pyarrow as pa

from rowmill.option_sorting import pipeline_for
from rowmill.pipeline.loading import load as loading
from rowmill.pipeline.loading.spec import TableSpec, Undo
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.receipt import Receipt
from rowmill.pipeline.settings import Settings
from rowmill.schema.advice import for_yaml
from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, RowmillError, RowmillWarning, plural
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import build, with_keys
from rowmill.schema.passwords import without_passwords
from rowmill.stores.ledger import Entry
from rowmill.stores.place import Place
from rowmill.stores.store import PLACE_OPTIONS, StoreWriter
from rowmill.writers.atomic import signals
from rowmill.writers.console.terminal import printable
from rowmill.writers.formats import writer_for
from rowmill.writers.table import TableWriter
from rowmill.writers.writer import Writer

if TYPE_CHECKING:
    from rowmill.keywords import LoadKeywords, ReadKeywords, RunKeywords
    from rowmill.readers.csv.reader import Sniffed
    from rowmill.schema.schema import Schema

Path = str | os.PathLike[str]


def _warn(receipt: Receipt) -> None:
    for notice in (*receipt.notices, *[receipt.set_aside] * bool(receipt.rows_rejected)):
        warnings.warn(printable(notice), RowmillWarning, stacklevel=3)


def read(source: Any, **options: "Unpack[ReadKeywords]") -> pa.Table:
    """A source as a `pyarrow.Table`, typed from every row. Notices arrive as `RowmillWarning`."""
    writer = TableWriter()
    pipeline, _ = pipeline_for(source, None, options)
    _warn(receipt := pipeline.without_outputs().write(writer).run())
    return writer.table if receipt.inputs else empty_table(receipt.entity.schema)


def scan(source: Any, **options: "Unpack[ReadKeywords]") -> pa.RecordBatchReader:
    """Like `read`, as a `pyarrow.RecordBatchReader`. The rows wait in a temporary file, so memory is bounded."""
    reader, receipt = pipeline_for(source, None, options)[0].scanned()
    _warn(receipt)
    return reader


def infer(source: Any, **options: "Unpack[ReadKeywords]") -> Entity:
    """The entity that fits every row of a source. Notices arrive as `RowmillWarning`."""
    if (pipeline := pipeline_for(source, None, options)[0]).has_tables:
        raise OptionError("infer gives one entity. For several tables, use infer_each.")
    _warn(receipt := pipeline.infer())
    return receipt.entity


def read_each(source: Any, **options: "Unpack[ReadKeywords]") -> dict[str, pa.Table]:
    """A table for each file, subfolder, archive member, sheet or source table, by its name."""
    pipeline, notices = pipeline_for(source, None, options)[0].without_outputs(), list[str]()
    tables = pipeline.using(each=bool(pipeline.sources)).split(notices)
    writers = {name: TableWriter() for name in tables}
    specs = [each.write(writers[name]).spec(name=name) for name, each in tables.items()]
    _warn(receipt := loading.load(specs, pipeline.settings).with_notices(notices))
    return {name: writer.table for name, writer in writers.items() if receipt.tables[name].inputs}


def infer_each(source: Any, **options: "Unpack[ReadKeywords]") -> "Schema":
    """The entity of each table, with the key and the references that the names suggest and every row bears out."""
    from rowmill.pipeline.proposals.propose import propose

    pipeline = pipeline_for(source, None, options)[0]
    proposal = propose(pipeline.using(each=bool(pipeline.sources)))
    _warn(proposal.receipt)
    return proposal.schema


def load(source: Any, destination: Any, **options: "Unpack[LoadKeywords]") -> Receipt:
    """Load a source into a file or store, whole or not at all, and give the Receipt."""
    pipeline, writing = pipeline_for(source, destination, options)
    return pipeline.write(destination, **writing).run()


def run(definition: Path, *, set: Mapping[str, Any] | None = None, **settings: "Unpack[RunKeywords]") -> Receipt:
    """Run a YAML definition, and give its Receipt. `set` overrides its keys, as in `{"output.mode": "replace"}`."""
    from rowmill.pipeline.definition import load_definition

    return advised_in_yaml(lambda: load_definition(definition, set=set).run(**settings))


def advised_in_yaml(work: Callable[[], Receipt]) -> Receipt:
    """Do what a definition asks, with the advice of its notices and errors spelled for that file."""
    try:
        receipt = work()
    except RowmillError as error:
        error.args = tuple(for_yaml(each) if isinstance(each, str) else each for each in error.args)
        raise
    bad_files = tuple(each._replace(message=for_yaml(each.message)) for each in receipt.bad_files)
    notices, missed = (tuple(map(for_yaml, texts)) for texts in (receipt.notices, receipt.missed))
    return attrs.evolve(receipt, notices=notices, missed=missed, bad_files=bad_files)


def sniff(path: Path, **options: Any) -> "Sniffed":
    """The `delimiter`, `quote`, `escape`, `header`, `skip_rows` and `names` of a delimited file."""
    from rowmill.readers.csv.reader import CsvReader

    return build(CsvReader, options, path=path).sniff()


def store_at(destination: Path, **options: Any) -> StoreWriter:
    writer = writer_for(destination, {name: value for name, value in options.items() if value is not None})
    if not isinstance(writer, StoreWriter):
        raise OptionError(
            f"{without_passwords(str(destination))} is a single file, and this needs a store that takes appends."
        )
    return writer


def _is_definition(path: Path) -> bool:
    return str(path).lower().endswith((".yaml", ".yml"))


def _loaded_store(target: Path, options: dict[str, Any]) -> StoreWriter:
    """The store at a path, or the one that a definition loads."""
    if not _is_definition(target):
        return store_at(target, **options)
    from rowmill.pipeline.definition import load_definition

    stores = [writer for writer in load_definition(target).writers if isinstance(writer, StoreWriter)]
    if len(stores) != 1:
        raise OptionError(f"{target} loads {plural(len(stores), 'store')}, and this needs one. Give the store's path.")
    place = with_keys(chosen_options(stores[0]), {"path", *PLACE_OPTIONS})
    return build(type(stores[0]), place | {name: value for name, value in options.items() if value is not None})


def history(destination: Any, **options: Any) -> list[Entry]:
    """A table's ledger, with an entry for each input of each load, oldest first. A definition can name the table.

    An entry's `obstacle` says why it cannot be undone, or is None.
    """
    return _loaded_store(destination, options).history()


def undo(
    destination: Any, *, load: int | None = None, file: Path | None = None, dry_run: bool = False, **options: Any
) -> Receipt:
    """Take the last load's rows out of a tracked table and its ledger, or those of one entry, or of one file."""
    if load is not None and file is not None:
        raise OptionError("choose one of `load` and `file`.")
    writer = attrs.evolve(
        _loaded_store(destination, options).located(), mode="append", replace_changed=True, again=True
    )
    spec = TableSpec(writers=[writer], undo=Undo(load, None if file is None else os.fspath(file)))
    return loading.load([spec], Settings(dry_run=dry_run))


def replay_pipeline(target: Path, options: dict[str, Any]) -> Pipeline:
    options = dict(options)
    entity, settings = options.pop("entity", None), with_keys(options, option_names(Settings))
    if _is_definition(target):
        from rowmill.pipeline.definition import load_definition

        pipeline = load_definition(target).using(**options)
    else:
        writer = store_at(target, **with_keys(options, options.keys() - settings.keys()))
        pipeline = Pipeline(()).write(writer).using(**settings)
    return pipeline if entity is None else pipeline.convert(entity)


def replay(rejects: Path, target: Any, *, again: bool = False, **options: Any) -> Receipt:
    """Load the mended rows of a rejects file into a store, or through the definition that rejected them."""
    return replay_pipeline(target, options).replay(rejects, again=again)


@attrs.frozen
class Transaction:
    """Loads that commit together."""

    _destination: Path = attrs.field(repr=False)
    _options: dict[str, Any] = attrs.field(repr=False)
    _bind: Callable[[Any], Writer] = attrs.field(repr=False)
    _block: ExitStack = attrs.field(repr=False)

    def load(self, source: Any, **options: "Unpack[LoadKeywords]") -> Receipt:
        """Like `rowmill.load`. The source may be a Pipeline, for steps and checks."""
        pipeline, writing = pipeline_for(source, self._destination, options)
        writer = self._bind(store_at(self._destination, **self._options | writing))
        if (pipeline.has_tables or getattr(writer, "children", False)) and not Place.of(writer).is_database:
            raise OptionError("a block on a folder holds one table, so it takes neither `each` nor `children`.")
        pipeline = pipeline.without_outputs().write(writer)
        return pipeline.load_tables(self._block)


@contextmanager
def transaction(destination: Any, **options: Any) -> Iterator[Transaction]:
    """Every load in the block lands, or none does. The options are the writer's, and apply to each load."""
    with signals.delivering(), ExitStack() as block, store_at(destination, **options).transaction() as bind:
        yield Transaction(destination, options, bind, block)
        signals.hold()
