"""The stored tables beside one that is being loaded: those of its database's schema, or of its folder."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.loading.outputs import Output
from rowmill.pipeline.tables.splitting import is_database, writer_beside
from rowmill.pipeline.tables.stored import names_beside
from rowmill.schema.entity import Entity
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.stores.ledger import Entry
from rowmill.stores.store import Neighbour, Store, StoreWriter
from rowmill.writers.formats import place_of
from rowmill.writers.writer import Job, Writer

_BY_COLUMN = ("partition_by", "dimensions", "tile", "domain", "filters")


def plain(writer: Writer, mode: str) -> Writer:
    """Without the options that name a table's columns, or say what becomes of its rows."""
    shared = ("evolve", "track", "children", *["recreate"] * (mode == "replace"))
    own = {*option_names(StoreWriter), *_BY_COLUMN}.difference(shared)
    kept = {name: value for name, value in chosen_options(writer).items() if name not in own}
    return type(writer)(**kept | {"mode": mode})


def child_writer(parent: Output, name: str) -> Writer:
    """A child table lies beside its parent, in the same schema or folder."""
    assert isinstance(parent.writer, StoreWriter) and parent.store
    mode = "append" if parent.rule.keeps_rows else parent.writer.mode
    writer = writer_beside(plain(attrs.evolve(parent.writer, children=True), mode), name)
    return attrs.evolve(writer, schema=parent.store.schema_name) if is_database(writer) else writer  # type: ignore[call-arg]


class _InFolder(NamedTuple):
    writer: Writer
    entity: Entity
    ledger: Sequence[Entry]

    def rows(self, names: Sequence[str]) -> Iterator[pa.Table]:
        job = Job(table_name="", dry_run=True)
        with job.resources, self.writer.open(job) as store:
            assert isinstance(store, Store)
            yield from store.scan(names)


def neighbour(output: Output, name: str) -> Neighbour | None:
    if output.store is None or is_database(output.writer):
        return output.store.neighbour(name) if output.store else None
    writer, job = writer_beside(plain(output.writer, "append"), name), Job(table_name=name, dry_run=True)
    with job.resources, writer.open(job) as store:
        return _InFolder(writer, store.stored, store.ledger) if isinstance(store, Store) and store.stored else None


def is_taken(output: Output, name: str) -> bool:
    """Whether a table of this name is in the output's own schema or folder."""
    assert output.store
    return output.store.has_neighbour(name) if is_database(output.writer) else neighbour(output, name) is not None


def named_after(output: Output) -> dict[str, Neighbour]:
    """At least the tables whose names start with this one's and an underscore, as those of its children do."""
    if output.store is None or is_database(output.writer):
        return dict(output.store.referring()) if output.store else {}
    names = [each for each in names_beside(output.writer) if each.startswith(f"{place_of(output.writer)[1]}_")]
    return {each: found for each in names if (found := neighbour(output, each))}
