"""The options that all readers share, and those that all readers of files share."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import attrs

from rowmill.readers.files.file import File
from rowmill.readers.files.listing import find_files
from rowmill.readers.files.systems import FileAccess, WebAccess
from rowmill.readers.partitions import Input, Partition
from rowmill.schema.errors import ReadError, RowmillError
from rowmill.schema.inference.hints import Hints
from rowmill.schema.names import pick_columns
from rowmill.schema.options.declaring import about, as_path, at_least
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind
from rowmill.schema.passwords import masked

PARTITION_BYTES = 8 * 2**20
"""About how much data a partition holds."""


def _as_columns(value: str | int | Iterable[str | int]) -> tuple[str | int, ...]:
    return (value,) if isinstance(value, str | int) else tuple(value)


def _as_paths(value: Any) -> tuple[str | File, ...]:
    paths = [value] if isinstance(value, str | os.PathLike | File) else value
    return tuple(path if isinstance(path, File) else as_path(path) for path in paths)


class NamedReader(NamedTuple):
    """One of the tables that a source holds, or some of its files."""

    name: str
    reader: "Reader"
    origin: str
    """For messages. Those of one name must have one origin, such as a subfolder."""
    file: str = ""
    lone_name: str = ""
    """What it is called instead, if its file is the only source."""


@attrs.frozen(kw_only=True, slots=False)
class Reader(Hints):
    """A frozen description of a source. It can be opened any number of times."""

    is_unread: ClassVar[bool] = False

    columns: tuple[str | int, ...] = attrs.field(
        default=(), converter=_as_columns, metadata=about("Read only these columns, by name or by position from 0.")
    )
    limit: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("Take only the first rows."))
    add_source: bool = attrs.field(default=False, metadata=about("Add the columns source_file and source_line."))

    def inputs(self) -> list[Input]:
        """The pipeline applies `limit` and `add_source`. A reader applies `columns`, and may stop at `limit`."""
        raise NotImplementedError

    def tables(self, notices: list[str]) -> list[NamedReader]:
        """What `each` makes a table of."""
        first = self.inputs()[0]
        return [NamedReader(first.table_name, self, first.name)]

    def snapshot(self) -> AbstractContextManager[object]:
        """While this is open, the readers of one database see one state of it."""
        return nullcontext()

    @property
    def inner_strings(self) -> Kind:
        """What the strings inside its lists are, once they are columns of their own."""
        return Kind.TYPED

    def picked(self, names: Sequence[str], source: str) -> list[int]:
        """The positions that `columns` asks for, in its order."""
        return pick_columns(self.columns, names, source) if self.columns else list(range(len(names)))


@attrs.frozen(slots=False)
class FileReader(Reader, FileAccess, WebAccess):
    """Reads files, folders, globs, archives, addresses, or `-` for standard input."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The files that this reader takes from a folder or an archive."""
    adds_folder_columns: ClassVar[bool] = False
    """Whether it gives `key=value` folders their columns itself, with types that its files record."""

    path: tuple[Any, ...] = attrs.field(
        converter=_as_paths,
        repr=lambda paths: repr(tuple(masked(path) if isinstance(path, str) else path for path in paths)),
        metadata=about("Files, folders or globs.", path=True),
    )
    partition_bytes: int = attrs.field(
        default=PARTITION_BYTES, kw_only=True, validator=at_least(1), metadata=about("How much one task reads.")
    )

    @cached_property
    def _standard_input(self) -> File:
        return File.standard_input()

    @cached_property
    def without_paths(self) -> Self:
        """What a worker needs of it."""
        return attrs.evolve(self, path=())

    def files(self) -> list[File]:
        paths = [self._standard_input if path == "-" else path for path in self.path]
        return find_files(paths, self, self.suffixes, headers=self.http_headers)

    @override
    def inputs(self) -> list[Input]:
        return [self.input_of(file) for file in self.files()]

    def input_of(self, file: File) -> Input:
        partitions, watched = partial(self.partitions, file), None if file.once else file
        return Input(name=file.name, partitions=partitions, file=watched, part=self.part, table_name=file.stem)

    @override
    def tables(self, notices: list[str]) -> list[NamedReader]:
        from rowmill.readers.files.grouping import by_table

        found = []
        for (name, folder), files in by_table(self.files()).items():
            for group in [files] if folder else ([file] for file in files):
                named = NamedReader(name, attrs.evolve(self, path=group), folder or group[0].name, group[0].identity)
                try:
                    found += [named] if folder else self._tables_in(named, group[0], notices)
                except ReadError as error:
                    found.append(named._replace(reader=UnreadSource(error=error, file=group[0])))
        return found

    def _tables_in(self, whole: NamedReader, file: File, notices: list[str]) -> list[NamedReader]:
        return [whole]

    @property
    def part(self) -> str:
        """The sheet or root that was asked for."""
        return ""

    def partitions(self, file: File) -> Iterator[Partition]:
        """Keep this cheap for a small file, and leave the work to `read`, so that many are read side by side."""
        raise NotImplementedError


@attrs.frozen(kw_only=True, slots=False)
class UnreadSource(Reader):
    """An empty folder, or a file whose format cannot be told. Its error waits for the run, which may excuse it."""

    is_unread = True

    error: RowmillError
    file: File | None = None

    @override
    def inputs(self) -> list[Input]:
        raise self.error

    @override
    def tables(self, notices: list[str]) -> list[NamedReader]:
        from rowmill.readers.files.grouping import by_table

        if self.file is None:
            return [NamedReader("data", self, "an empty source")]
        ((name, folder),) = by_table([self.file])
        return [NamedReader(name, self, folder or self.file.name, self.file.identity)]
