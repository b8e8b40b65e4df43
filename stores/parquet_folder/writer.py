"""Load into a folder of Parquet files, which a commit swaps for a new one that links to the files that stay."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.columnar.foreign_types import plain_column
from rowmill.readers.columnar.parquet_types import described_schema, with_meanings
from rowmill.readers.columnar.stored_entity import recorded_fields
from rowmill.readers.files.file import folder_values, reading
from rowmill.readers.files.globbing import is_system_file
from rowmill.readers.files.systems import is_remote
from rowmill.schema import arrays
from rowmill.schema.caching import cached_property
from rowmill.schema.casting import cast_column
from rowmill.schema.disk import link_or_copy, sync_folder, write_durably
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, WriteError, quote
from rowmill.schema.formatting import to_text
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked
from rowmill.schema.types import arrow_type, type_name
from rowmill.stores.folder.draft import Draft
from rowmill.stores.folder.part_files import PartFormat
from rowmill.stores.folder.part_store import PartDraft, PartWriter
from rowmill.stores.folder.record import StoredRecord
from rowmill.stores.folder.table_change import TableChange
from rowmill.stores.folder.table_parts import Part
from rowmill.stores.folder.workspace import Workspace, place_of
from rowmill.stores.storage import physical_type, reconcile, refuse_case_clashes
from rowmill.writers.atomic.staging import writing
from rowmill.writers.files.parquet import parquet_schema
from rowmill.writers.writer import Job

RECORD = "_rowmill.json"
_SUMMARIES = (RECORD, "_metadata", "_common_metadata")
"""Files that describe all the parts, and that a load makes untrue."""
_PLACEHOLDERS = (".gitkeep", ".keep", ".gitignore")
"""Files that belong to the folder and not to the table, and stay in every mode."""


def native(dtype: pa.DataType) -> pa.DataType:
    """The type that comes back from a Parquet file."""
    if getattr(dtype, "unit", None) == "s" and not pa.types.is_duration(dtype):
        return arrow_type(type_name(dtype).replace("(s", "(ms"))
    return parquet_schema(Entity([Field("", dtype)])).types[0] if pa.types.is_nested(dtype) else dtype


@attrs.frozen(slots=False)
class ParquetFolderWriter(PartWriter):
    """A folder of Parquet files that takes appends, with a folder `name=value` for each partition."""

    @override
    def workspace(self) -> Workspace:
        if is_remote(place_of(self.path)):
            raise WriteError(
                f"{masked(self.path)}: a folder of Parquet files cannot be committed in one step there. "
                "End the name in .delta for a Delta table, or in .parquet for one file."
            )
        return super().workspace()

    @override
    def draft(self, workspace: Workspace, is_locked: bool) -> Draft:
        with writing(self.path):
            return _FolderDraft(workspace)


def _files(folder: Path) -> Iterator[str]:
    """Everything inside but the folders, by its path from this one. Links are not followed."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from (f"{entry.name}/{name}" for name in _files(Path(entry)))
        else:
            yield entry.name


def _place(name: str) -> int:
    found = re.search(r"(?:^|/)part-(\d+)-[^/]*$", name)
    return int(found[1]) if found else 0


def _is_part(name: str) -> bool:
    return name.lower().endswith((".parquet", ".pq")) and not any(step[0] in "._" for step in name.split("/"))


def _is_marker(name: str) -> bool:
    """What programs leave beside the parts, and what means nothing without them."""
    return name in (*_SUMMARIES, "_SUCCESS") or name.endswith(".crc") or is_system_file(name.rpartition("/")[2])


def _partition_field(name: str, parts: Sequence[str]) -> Field:
    """For a column that only the names of folders hold: the first type that spells them all as they are."""
    texts = sorted({text for part in parts if (text := folder_values(part)[name]) is not None})
    for field in (Field(name, kind) for kind in ("INT", "LONG", "DATE", "BOOLEAN") if texts):
        values, _ = cast_column(arrays.strings(texts), field)
        if to_text(values).to_pylist() == [text.lower() for text in texts]:
            return field
    return Field(name)


class _FolderDraft(PartDraft):
    native = staticmethod(native)
    parts_need_every_column = True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._folder = workspace.target
        if self._folder.is_file():
            raise WriteError(f"{self.name} is a file, and is never replaced by a folder. Choose another name.")
        found = _files(self._folder) if self._folder.exists() else ()
        self._names = [name for name in found if name not in _PLACEHOLDERS]
        self.exists = not all(map(_is_marker, self._names))
        if self.exists and ((self._folder / "_delta_log").exists() or not any(map(_is_part, self._names))):
            raise WriteError(f"{self.name} is not a folder of Parquet files, and is left alone. Choose another name.")

    @override
    def read(self) -> None:
        if self.is_changed:
            return
        with reading(self.name):
            is_ours = RECORD in self._names
            record = StoredRecord.load((self._folder / RECORD).read_bytes(), self.name) if is_ours else StoredRecord()
            names = list(filter(_is_part, self._names))
            in_files = self._columns_of(names[0])
            self.partition_by = tuple(folder_values(names[0]))
            for name in names[1:]:
                is_alike = is_ours or self._columns_of(name) == in_files
                if not is_alike or tuple(folder_values(name)) != self.partition_by:
                    raise WriteError(
                        f"{self.name}: {quote(names[0])} and {quote(name)} differ in their columns, so this is not "
                        "one table. Load the folder into a new one, and append to that."
                    )
            known = record.entity or Entity(())
            columns = [field for field in in_files if field.name not in self.partition_by]
            for name in self.partition_by:
                if name in known:
                    columns.append(Field(name, physical_type(known[name].arrow, native)))
                else:
                    columns.append(in_files.get(name) or _partition_field(name, names))
            order = {name: position for position, name in enumerate(known.names)}
            self.real = Entity(sorted(columns, key=lambda field: order.get(field.name, len(order))))
            self.entity, self.ledger = reconcile(record.entity, self.real, native), record.entries
            self._stored_real = self.real

    @override
    def stored_parts(self) -> Sequence[Part]:
        return self._parts

    @cached_property
    def _parts(self) -> list[Part]:
        return [self._part(name) for name in self._names if _is_part(name)]

    def _columns_of(self, name: str) -> Entity:
        """With what the file's metadata says of geometry."""
        with Part(name=name, location=f"{self._folder}/{name}", values={}, size=0).opened() as file:
            schema, footer = described_schema(file), file.metadata
            (empty,) = with_meanings([pa.Table.from_batches([], schema)], footer, range(footer.num_columns))
        recorded = {} if RECORD in self._names else recorded_fields(schema, footer.metadata or {}, self.name)
        fields = []
        for column, values in zip(schema, empty.columns, strict=True):
            field = Field(column.name, column.type, required=not column.nullable)
            if plain_column(values).type != field.arrow:
                raise WriteError(
                    f"{self.name}: rowmill would write the column {quote(column.name)} in another form than "
                    f"{quote(name)} has. Load the folder into a new one, and append to that."
                )
            known = recorded.get(column.name)
            fields.append(attrs.evolve(known, required=field.required) if known and known.geometry else field)
        return Entity(fields)

    def _part(self, name: str) -> Part:
        values = {}
        for column, text in folder_values(name).items():
            value, errors = cast_column(arrays.strings([text]), field := self._stored_real[column])
            if errors:
                raise WriteError(f"{self.name}: {quote(name)} is in a folder whose value is not {field.type}.")
            values[column] = arrays.whole(value)
        return Part(name=name, location=f"{self._folder}/{name}", values=values, size=0, place=_place(name))

    @override
    def part_format(self, writer: PartWriter, change: TableChange) -> PartFormat:
        return attrs.evolve(super().part_format(writer, change), recorded=change.entity)

    @override
    def check(self, writer: PartWriter, change: TableChange, job: Job) -> Callable[[pa.Table], Any]:
        self.workspace.refuse_immovable()
        if change.before is None and self._names:
            self._refuse_to_remove()
        for name in self.part_format(writer, change).partition_by:
            refuse_case_clashes([each for each in change.entity.names if each.lower() == name.lower()], self.name)
            if not name or name[0] in "._":
                raise OptionError(f"{self.name}: readers skip folders named like the column {quote(name)}. Rename it.")
        return super().check(writer, change, job)

    def _refuse_to_remove(self) -> None:
        """Loose Parquet files may be many tables, so only a folder that rowmill has loaded counts as one."""
        for name in self._names:
            if not _is_marker(name) and not (_is_part(name) and RECORD in self._names):
                raise WriteError(
                    f"{self.name} holds {quote(name)}, which rowmill did not write, so the folder is not replaced. "
                    "Move that away, or choose another name."
                )

    @override
    def publish(self) -> None:
        if not self.is_changed:
            return
        with writing(self.name):
            staged = self.workspace.new_folder()
            write_durably(staged / RECORD, StoredRecord(self.entity, self.ledger).dump())
            if not (self.added or self.removed or self.is_emptied):
                (staged / RECORD).replace(self._folder / RECORD)
                sync_folder(self._folder)
                return
            sources, gone = dict(self._numbered()), {*_SUMMARIES, *(self._names if self.is_emptied else self.removed)}
            # Listed afresh, so that what others have put in the folder during the load stays too.
            found = _files(self._folder) if self._folder.exists() else ()
            sources |= {name: f"{self._folder}/{name}" for name in found if name not in gone}
            folders = self._make_folders(staged, sources)
            for name, source in sources.items():
                link_or_copy(source, f"{staged}/{name}")
            for folder in folders:
                sync_folder(folder)
            self.workspace.install(staged)

    def _make_folders(self, staged: Path, names: Iterable[str]) -> list[Path]:
        """Only a folder's name holds its value, so two values must not end up in one."""
        inner = {name.rpartition("/")[0] for name in names} - {""}
        folders = sorted({each for name in inner for each in accumulate(name.split("/"), "{}/{}".format)})
        for folder in folders:
            try:
                (staged / folder).mkdir()
            except FileExistsError:
                raise WriteError(
                    f"{self.name}: this disk cannot tell the folder {quote(folder)} from another that differs only in "
                    "case, so nothing was loaded. Make the values alike with a step, or load a Delta table."
                ) from None
        return [staged / folder for folder in folders]

    def _numbered(self) -> Iterator[tuple[str, str]]:
        """The name and the location of each new part. Names sort in row order, and none is used for two contents."""
        last = 0 if self.is_emptied else max(map(_place, self._names), default=0)
        for part in self.added:
            place = (last := last + 1) if part.place is None else part.place
            folder, _, name = part.name.rpartition("part-")
            yield f"{folder}part-{place:08}-{name.partition('-')[2]}", part.location
