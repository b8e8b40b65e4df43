"""Read .npz files: those that rowmill wrote, with their very types, and any other that needs no pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any, ClassVar

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File, reading
from rowmill.readers.objects.numpy_columns import named_column, split_columns
from rowmill.readers.partitions import Loaded, Partition, RawBatch
from rowmill.readers.reader import FileReader
from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import MAX_COLUMNS, Entity, Field
from rowmill.schema.errors import OptionError, ReadError, listing, plural, quote
from rowmill.schema.names import unique_names
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import ConversionError, refuse
from rowmill.schema.types import is_bytes

MANIFEST = "__rowmill__"
"""The array that holds, as JSON, the format version, the entity, and the names of each column's arrays."""
FORMAT_VERSION = 1
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
    ConversionError,
    OptionError,
)


class _Member:
    """One array of an archive, read from its start a few rows at a time."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        major, _ = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        self.shape, self._by_column, self.dtype = read_header(stream)
        if major == 3 and self.dtype.names:
            # This version differs only in having its header in UTF-8, and NumPy offers no reader for it.
            self.dtype.names = tuple(name.encode("latin-1").decode() for name in self.dtype.names)
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if not self.dtype.hasobject and math.prod(self.shape) * self.dtype.itemsize != size - stream.tell():
            raise ValueError("an array is not of the size that its header gives")
        self._rest: Numbers | None = None

    def take(self, rows: int) -> Numbers:
        if self._by_column and self._rest is None:
            self._rest = np.ndarray(self.shape, self.dtype, self._stream.read(), order="F")
        if self._rest is None:
            return np.ndarray((rows, *self.shape[1:]), self.dtype, self._stream.read(rows * self.row_bytes))
        taken, self._rest = self._rest[:rows], self._rest[rows:]
        return taken


class _Archive:
    def __init__(self, content: Content, stack: ExitStack) -> None:
        self._stack = stack
        self._zip = stack.enter_context(zipfile.ZipFile(stack.enter_context(content.open())))
        self.names = [name.removesuffix(".npy") for name in self._zip.namelist() if name.endswith(".npy")]

    def open(self, name: str) -> _Member:
        info = self._zip.getinfo(f"{name}.npy")
        return _Member(self._stack.enter_context(self._zip.open(info)), info.file_size)


@attrs.frozen(slots=False)
class NpzReader(FileReader):
    """Reads each array as a column. A lone array with fields, or with two dimensions, gives several."""

    suffixes: ClassVar[tuple[str, ...]] = (".npz",)

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        content = Content(file)
        with ExitStack() as stack:
            with reading(file.name, "an .npz file", *_DAMAGE):
                archive = _Archive(content, stack)
                source = (_Written if MANIFEST in archive.names else _Plain)(archive, file.name)
            picked = self.picked(source.names, file.name)
            if len(picked) > MAX_COLUMNS:
                raise ReadError(
                    f"{file.name}: more than the limit of {MAX_COLUMNS:,} columns. Pick some with `columns=[A, B]`."
                )
            with reading(file.name, "an .npz file", *_DAMAGE):
                rows, row_bytes = source.open(picked)
                step = max(self.partition_bytes // max(row_bytes, 8), 1)
                for start in range(0, rows or 1, step):
                    yield Loaded(attrs.evolve(source.batch(min(step, rows - start)), first_row=start))


class _Plain:
    def __init__(self, archive: _Archive, source: str) -> None:
        self._source = source
        members = {name: archive.open(name) for name in archive.names}
        if not members:
            raise ValueError("it holds no arrays")
        single = [name for name, member in members.items() if not member.shape]
        self._notices = [f"{listing(single)} left out: a single value is not a column."] if single else []
        self._members = {name: member for name, member in members.items() if member.shape}
        self._is_alone = len(self._members) == 1
        empty = {name: np.zeros((0, *member.shape[1:]), member.dtype) for name, member in self._members.items()}
        self.names = unique_names([name for name, _ in self._columns(empty)])

    def _columns(self, taken: dict[str, Numbers]) -> list[tuple[str, Numbers]]:
        name = next(iter(taken), "")
        return split_columns(taken[name], name) if self._is_alone else list(taken.items())

    def open(self, picked: list[int]) -> tuple[int, int]:
        """The number of rows, and the size of one."""
        self._picked = dict(
            zip([self.names[each] for each in picked], picked if self._is_alone else range(len(picked)), strict=True)
        )
        if not self._is_alone:
            members = list(self._members.items())
            self._members = dict(members[each] for each in picked)
        if pickled := [name for name, member in self._members.items() if member.dtype.hasobject]:
            raise ReadError(
                f"{self._source}: {listing(pickled)} holds pickled objects, which could run code, so it is not read. "
                "Save it as numbers or text, or leave it out with `columns=[A, B]`."
            )
        lengths = {member.shape[0]: name for name, member in self._members.items()}
        if len(lengths) > 1:
            sizes = " and ".join(f"{quote(name)} has {plural(size, 'row')}" for size, name in list(lengths.items())[:2])
            raise ReadError(
                f"{self._source}: the arrays differ in length: {sizes}. Pick some of one length with `columns=[A, B]`."
            )
        return next(iter(lengths), 0), sum(member.row_bytes for member in self._members.values())

    def batch(self, rows: int) -> RawBatch:
        found = self._columns({name: member.take(rows) for name, member in self._members.items()})
        columns = {name: named_column(found[each][1], name, self._source) for name, each in self._picked.items()}
        return RawBatch(table=pa.table(columns), notices=self._notices)


class _Written:
    def __init__(self, archive: _Archive, source: str) -> None:
        self._archive, self._source = archive, source
        self._manifest: dict[str, Any] = json.loads(archive.open(MANIFEST).take(1)[0])
        if self._manifest["version"] != FORMAT_VERSION:
            raise ReadError(f"{source}: this file is not of format version {FORMAT_VERSION}. Upgrade rowmill.")
        self._entity = Entity.from_dict(self._manifest["entity"])
        self.names = self._entity.names

    def open(self, picked: list[int]) -> tuple[int, int]:
        """The number of rows, and the size of one."""
        named = {self._entity.fields[each]: self._manifest["arrays"][each] for each in picked}
        self._columns = {
            f: {role: self._archive.open(name) for role, name in roles.items()} for f, roles in named.items()
        }
        members = [member for roles in self._columns.values() for member in roles.values()]
        rows = int(self._manifest["rows"])
        return rows, sum(member.row_bytes * member.shape[0] for member in members) // max(rows, 1)

    def batch(self, rows: int) -> RawBatch:
        columns = {field.name: self._column(field, roles, rows) for field, roles in self._columns.items()}
        return RawBatch(table=pa.table(columns), fields={field.name: field for field in self._columns})

    def _column(self, field: Field, roles: dict[str, _Member], rows: int) -> pa.Array:
        dtype = field.arrow
        valid = ~roles["mask"].take(rows) if "mask" in roles else np.ones(rows, np.bool_)
        lengths = roles["lengths"].take(rows) if "lengths" in roles else None
        if "bytes" in roles and lengths is not None:
            data = roles["bytes"].take(int(lengths.sum()))
            texts = arrays.from_text_buffers(arrays.offsets_of(lengths), data, valid, pa.binary())
            texts.validate(full=True)
            column = texts if is_bytes(dtype) else texts.cast(pa.string())
        elif (values := roles["values"].take(rows)).dtype.kind in "Mm":
            return arrays.from_numpy(values.view(np.int64).astype(f"i{dtype.bit_width // 8}"), dtype, valid)
        else:
            column = arrays.null_where(named_column(values, field.name, self._source, lengths), ~valid)
        column, errors = cast_column(column, Field(field.name, dtype, lenient=True))
        refuse(errors)
        return column
