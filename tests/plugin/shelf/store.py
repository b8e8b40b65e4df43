"""A store for small tables: one Arrow file, with its entity and ledger, that each commit writes anew."""

import json
import os
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import attrs
import pyarrow as pa
from filelock import FileLock

from rowmill import Entity, ReadError, WriteError
from rowmill.extend import (
    ConversionError,
    Input,
    Loaded,
    RawBatch,
    Reader,
    Store,
    StoreStage,
    StoreWriter,
    about,
    as_path,
    cast_column,
    dump_entries,
    load_entries,
)


def opened(path):
    if not Path(path).exists():
        raise ReadError(f"{path}: no such shelf.")
    table = pa.ipc.open_file(Path(path).read_bytes()).read_all()
    kept = table.schema.metadata
    return table.replace_schema_metadata(), Entity.from_dict(json.loads(kept[b"entity"])), load_entries(kept[b"ledger"])


def keys_of(table, names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


@attrs.frozen(slots=False)
class ShelfReader(Reader):
    path: str = attrs.field(converter=as_path, metadata=about("The shelf.", path=True))

    def inputs(self):
        table, entity, _ = opened(self.path)
        table = table.select(self.picked(entity.names, self.path))
        batch = RawBatch(table=table, fields={name: entity[name] for name in table.column_names})
        return [Input(name=self.path, partitions=lambda: iter([Loaded(batch)]))]


@attrs.frozen(slots=False)
class ShelfWriter(StoreWriter):
    path: str = attrs.field(converter=as_path, metadata=about("The shelf.", path=True))

    @contextmanager
    def open(self, job):
        with FileLock(Path(tempfile.gettempdir(), f"shelf-{zlib.crc32(os.fsencode(Path(self.path).resolve()))}.lock")):
            yield Shelf(self)

    def records(self):
        return opened(self.path)[2]

    def stored_entity(self):
        return opened(self.path)[1]


class Shelf(Store):
    ints_grow = True

    def __init__(self, writer):
        self.name, self.merges, self.table = writer.path, writer.mode == "merge", pa.table({})
        if Path(self.name).exists():
            writer.refuse_existing(self.name)
            table, entity, ledger = opened(self.name)
            if writer.adds:
                self.table, self.stored, self.ledger = table, entity, ledger
                return
            self.replaced_rows = len(table)
            if not writer.recreate:
                self.was_tracked, self.old_key = any(entry.tracked for entry in ledger), entity.key

    def scan(self, columns):
        yield self.table.select(columns)

    def stage(self, entity):
        return ShelfStage(self, entity)


class ShelfStage(StoreStage):
    def __init__(self, shelf, entity):
        self.shelf, self.key, self.old, self.new = shelf, entity.key, shelf.table, []
        self.draft = Path(f"{shelf.name}.draft")

    def remove(self, keys):
        gone = set(keys_of(keys, keys.column_names))
        self.old = self.old.filter(pa.array([key not in gone for key in keys_of(self.old, keys.column_names)], "bool"))

    def write(self, encoded, lacking=()):
        self.new.append(encoded)

    def finish(self, entity, entries=()):
        fields = {field.name: field for field in (*(self.shelf.stored or ()), *entity)}
        entity = Entity(fields.values(), entity.key)
        table = laid_out(self.old, entity)
        for rows in self.new:
            lacking = [field.name for field in entity if field.required and field.name not in rows.column_names]
            if lacking and not (self.shelf.merges and {*keys_of(rows, self.key)} <= {*keys_of(table, self.key)}):
                raise WriteError(f"{self.shelf.name}: a new row needs the column {lacking[0]!r}.")
            table = self.merged(table, rows, entity) if self.shelf.merges else joined(table, laid_out(rows, entity))
        kept = {"entity": json.dumps(entity.to_dict()), "ledger": dump_entries([*self.shelf.ledger, *entries])}
        try:
            with pa.ipc.new_file(str(self.draft), table.schema.with_metadata(kept)) as file:
                file.write_table(table)
        except OSError as error:
            raise WriteError(f"{self.shelf.name}: {error}") from error

    def merged(self, table, rows, entity):
        places = {key: place for place, key in enumerate(keys_of(table, self.key))}
        found = [places.get(key) for key in keys_of(rows, self.key)]
        before = table.take(pa.array(found, "int64"))
        after = pa.table({name: (rows if name in rows.column_names else before)[name] for name in entity.names})
        return joined(table.take(pa.array(sorted(set(range(len(table))) - set(found)), "int64")), after)

    def commit(self):
        self.draft.replace(self.shelf.name)

    def abort(self):
        self.draft.unlink(missing_ok=True)


def joined(first, second):
    return pa.concat_tables([first, second])


def laid_out(table, entity):
    columns = {}
    for field in entity:
        values = table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.arrow)
        columns[field.name], errors = cast_column(values, field)
        if errors:
            raise WriteError(f"a stored value would change: {ConversionError(errors)}")
    return pa.table(columns)
