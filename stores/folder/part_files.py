"""Write rows as Parquet parts, one for each combination of values in the partition columns."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote as escape

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.files.file import HIVE_NULL
from rowmill.readers.files.systems import FileAccess, is_remote
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.disk import sync_file, token
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.formatting import to_text
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.types import is_bytes, is_calendar
from rowmill.stores.folder.table_parts import Part
from rowmill.stores.storage import outside_years, to_physical
from rowmill.writers.atomic.staging import writing
from rowmill.writers.files.parquet import ParquetSink, write_parquet
from rowmill.writers.writer import Job

PART_BYTES = 2**27
_LONGEST_NAME = 255


def partition_text(value: pa.Array) -> str | None:
    """A partition's value as Delta's log and Hive's folder names spell it."""
    text: str | None = to_text(value)[0].as_py()
    return text.replace(" ", "T") if text and getattr(value.type, "tz", None) else text


def folder_name(column: str, text: str | None) -> str:
    """Windows drops a dot from the end of a name, so that one is escaped too."""
    return re.sub(r"\.\Z", "%2E", f"{_escaped(column)}={HIVE_NULL if text is None else _escaped(text)}")


def _escaped(text: str) -> str:
    """Spark turns each %XX into one character, so only ASCII may be escaped."""
    return re.sub(r"[\0-\x7f]+", lambda run: escape(run[0], safe=""), text)


class PartRows(NamedTuple):
    """Some rows that have the same partition values, without those."""

    folder: str
    values: Mapping[str, pa.Array]
    table: pa.Table
    size: int
    statistics: str | None


@attrs.frozen(kw_only=True, eq=False, slots=False)
class PartFormat:
    """How the parts of one table are written. Workers get a copy."""

    name: str
    real: Entity
    partition_by: tuple[str, ...]
    compression: str
    merges: bool = False
    """Whether the columns that rows lack keep their stored values, so that their nulls are no fault."""
    part_bytes: int = PART_BYTES
    """A part ends once it has about so many. With 0, no two partitions of the input share one."""
    folder: str = ""
    """Where parts are staged: a folder of the workspace, or the table's own address."""
    access: FileAccess = attrs.Factory(FileAccess)
    mark: str = attrs.Factory(token)
    """In the name of each part."""
    recorded: Entity | None = None
    """What each file says of the table's logical types."""
    describe: Callable[[pa.Table], str] | None = None
    """Gives the statistics of some rows."""
    add_up: Callable[[Sequence[str]], str] | None = None
    """Gives those of a part, from those of its rows."""
    rules: Callable[[pa.Table], list[RowErrors]] | None = None
    """Finds the whole rows that break the table's own rules."""

    def __attrs_post_init__(self) -> None:
        if len(self.partition_by) >= len(self.real):
            raise OptionError(f"{self.name}: partition_by takes every column. Leave at least one for the files.")
        for field in map(self.real.__getitem__, self.partition_by):
            if pa.types.is_nested(field.arrow) or pa.types.is_floating(field.arrow) or is_bytes(field.arrow):
                raise OptionError(
                    f"{self.name}: column {quote(field.name)} is {field.type}, which cannot name a folder. "
                    "Partition by text, whole numbers, booleans or dates."
                )

    def physical(self, table: pa.Table) -> pa.Table:
        """The rows in the stored types. Raises ConversionError for a value that the table cannot hold."""
        given, table = set(table.column_names), to_physical(table, self.real)
        errors = [error for name in self.partition_by for error in _unfit_for_folders(name, table[name])]
        for field in self.real:
            if field.required and table[field.name].null_count and (field.name in given or not self.merges):
                column = arrays.whole(table[field.name])
                errors += RowErrors.where(
                    ~arrays.validity(column), field.name, column, "is null, and the column is not"
                )
        if self.rules and table.num_rows and (not self.merges or given >= set(self.real.names)):
            errors += self.rules(table)
        refuse(errors)
        return table

    @cached_property
    def stored(self) -> Entity:
        """The columns that the files have."""
        return Entity(field for field in self.real if field.name not in self.partition_by)

    def encode(self, table: pa.Table) -> list[PartRows]:
        groups = ((values, rows.select(self.stored.names)) for values, rows in self._groups(self.physical(table)))
        return [
            PartRows(_folder(values), values, rows, rows.nbytes, self.describe(rows) if self.describe else None)
            for values, rows in groups
        ]

    def _groups(self, table: pa.Table) -> Iterator[tuple[dict[str, pa.Array], pa.Table]]:
        if not table.num_rows:
            return
        if not self.partition_by:
            yield {}, table
            return
        encoded = (arrays.whole(table[name]).dictionary_encode("encode") for name in self.partition_by)
        codes = np.stack([arrays.to_numpy(column.indices) for column in encoded])
        order = np.lexsort(codes)
        starts = np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1
        for rows in np.split(order, starts):
            values = {name: arrays.whole(arrays.take(table[name], rows[:1])) for name in self.partition_by}
            yield values, arrays.take(table, rows)

    def place(self, values: Mapping[str, pa.Array], suffix: str) -> tuple[str, str]:
        """A part's name, and where it is staged."""
        file_name = f"part-{self.mark}-{suffix}.parquet"
        name = _folder(values) + file_name
        return name, f"{self.folder}/{name if is_remote(self.folder) else file_name}"

    def sink(self, stream: IO[bytes], job: Job) -> ParquetSink:
        return ParquetSink(stream, self.stored, self.compression, attrs.evolve(job, notices=[]), self.recorded)

    def write_part(
        self, values: Mapping[str, pa.Array], table: pa.Table, suffix: str, statistics: Sequence[str] = ()
    ) -> Part:
        name, location = self.place(values, suffix)
        with writing(self.name):
            content = pa.BufferOutputStream()
            write_parquet(table, self.stored, content, self.compression, self.recorded)
            size = content.tell()
            put(location, content.getvalue(), self.access)
        return self.part(name, location, values, size, table.num_rows, statistics)

    def part(
        self, name: str, location: str, values: Mapping[str, pa.Array], size: int, rows: int, statistics: Sequence[str]
    ) -> Part:
        return Part(
            name=name,
            location=location,
            access=self.access,
            is_staged=True,
            values=values,
            size=size,
            num_rows=rows,
            statistics=self.add_up(statistics) if self.add_up else None,
        )


def _folder(values: Mapping[str, pa.Array]) -> str:
    return "".join(folder_name(name, partition_text(value)) + "/" for name, value in values.items())


def put(location: str, content: pa.Buffer | bytes, access: FileAccess) -> None:
    with created(location, access) as stream:
        stream.write(content)


@contextmanager
def created(location: str, access: FileAccess) -> Iterator[IO[bytes]]:
    """A file of a new name, which outlasts a power cut once it is closed."""
    if is_remote(location):
        system, path = access.filesystem(location)
        with system.open_output_stream(path, compression=None) as upload:
            yield upload
    else:
        with Path(location).open("xb") as stream:
            yield stream
            sync_file(stream)


def _unfit_for_folders(name: str, column: pa.ChunkedArray) -> list[RowErrors]:
    values = arrays.whole(column)
    if not pa.types.is_string(values.type):
        return outside_years(name, values) if is_calendar(values.type) else []
    distinct, advice = values.unique().drop_null().to_pylist(), "Change it with a step, or partition by another column."
    unfit = {
        "would read back as null from a partition's name": [text for text in distinct if text in ("", HIVE_NULL)],
        "is too long for a folder's name": [
            text for text in distinct if len(folder_name(name, text).encode()) > _LONGEST_NAME
        ],
    }
    return [
        error
        for reason, texts in unfit.items()
        for error in RowErrors.where(
            arrays.to_numpy(pc.is_in(values, arrays.strings(texts))), name, values, reason, advice
        )
    ]
