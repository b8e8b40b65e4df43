"""Where a table is: in a database's schema or in a folder, under a name. Related tables lie beside it."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.readers.files.file import reading
from rowmill.readers.files.systems import FileAccess, is_remote
from rowmill.readers.formats import readers_for
from rowmill.readers.registry import format_at, formats
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import with_keys
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked
from rowmill.stores.ledger import Entry
from rowmill.stores.store import Neighbour, Store, StoreWriter
from rowmill.writers.writer import Job, Writer

_LONGEST_FILE_NAME = 200
_NOT_ON_WINDOWS = r'(?i)[<>:"|?*]|[. ]$|^(con|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\.|$)'
"""Windows would refuse such a name, shorten it, or take it for a device or for a stream of another file."""
_BY_COLUMN = ("partition_by", "dimensions", "tile", "domain", "filters")


class Place:
    name: str
    is_database = False

    def __init__(self, writer: Writer) -> None:
        self._writer, self.options = writer, chosen_options(writer)

    @staticmethod
    def of(writer: Writer, store: Store | None = None) -> "Place":
        """Of the writer's own table. In a database, only the open store knows its name and schema."""
        if "table" in option_names(type(writer)):
            return _InDatabase(writer, store)
        path = str(getattr(writer, "path", ""))
        folder, slash, last = path.rstrip("/").rpartition("/")
        name, suffix = os.path.splitext(last) if last and format_at(last, "writer") else (last, "")  # noqa: PTH122
        return _InFolder(writer, folder + slash, name, suffix + "/" * path.endswith("/"))

    @staticmethod
    def inside(writer: Writer) -> "Place":
        """For a writer that names the database or folder of several tables."""
        if (own := Place.of(writer)).is_database:
            if "table" in own.options:
                raise OptionError("each of several tables has its own name, so leave out `table`.")
            return own
        if not isinstance(path := getattr(writer, "path", None), str):
            raise OptionError(
                "this reads one table at a time, so leave out `each`. In Python, read_each gives several."
            )
        if not path.endswith("/") and format_at(path, "writer"):
            raise OptionError(
                f"{masked(path)} holds one table. Several need a SQL store, "
                "or a folder, whose name ends in /. For a file of each in it, add `to_format=NAME`."
            )
        kinds = (each for each in formats("writer") if isinstance(writer, each.load("writer")))
        suffix = next((mark for each in kinds for mark in each.marks_for("writer")), "")
        return _InFolder(writer, path.rstrip("/") + "/", "", suffix)

    def writer_for(self, name: str) -> Writer:
        """The same writer for the table of this name."""
        return attrs.evolve(self._writer, **self._address(name))

    def related_writer(self, name: str, mode: str, **more: Any) -> Writer:
        """The same, without the options that name a table's columns, or say what becomes of its rows."""
        shared = ("evolve", "track", "children", *["recreate"] * (mode == "replace"))
        own = {*option_names(StoreWriter), *_BY_COLUMN}.difference(shared)
        kept = {option: value for option, value in self.options.items() if option not in own}
        return type(self._writer)(**kept | self._address(name) | {"mode": mode, **more})

    def _address(self, name: str) -> dict[str, Any]:
        raise NotImplementedError

    def names(self) -> list[str]:
        """Of all that may be a table beside it."""
        raise NotImplementedError

    def neighbour(self, name: str) -> Neighbour | None:
        """In a database, that of the default schema will do."""
        raise NotImplementedError

    def has(self, name: str) -> bool:
        """Whether its own schema or folder has this table."""
        return self.neighbour(name) is not None

    def named_with(self, prefix: str) -> Mapping[str, Neighbour]:
        """The tables whose names start so, or at least those of them that refer to another."""
        names = (each for each in self.names() if each.startswith(prefix))
        return {each: found for each in names if (found := self.neighbour(each))}


class _InDatabase(Place):
    is_database = True

    def __init__(self, writer: Writer, store: Store | None) -> None:
        super().__init__(writer)
        self._store = store or Store()
        self.name = self._store.table_name

    @override
    def _address(self, name: str) -> dict[str, Any]:
        schema = {"schema": self._store.schema_name} if self.name else {}
        return {"table": '"' + name.replace('"', '""') + '"', **schema}

    @override
    def names(self) -> list[str]:
        access = with_keys(self.options, {"schema", "connection", *option_names(FileAccess)})
        readers = readers_for(self.options["path"], access)
        return list({each.name: None for reader in readers for each in reader.tables([])})

    @override
    def neighbour(self, name: str) -> Neighbour | None:
        return self._store.neighbour(name)

    @override
    def has(self, name: str) -> bool:
        return self._store.has_neighbour(name)

    @override
    def named_with(self, prefix: str) -> Mapping[str, Neighbour]:
        return self._store.referring(prefix)


class _InFolder(Place):
    def __init__(self, writer: Writer, folder: str, name: str, suffix: str) -> None:
        super().__init__(writer)
        self._folder, self.name, self._suffix = folder, name, suffix

    @override
    def _address(self, name: str) -> dict[str, Any]:
        """A name from an archive or a database must not lead out of the folder, or be hidden in it."""
        is_plain = name.isprintable() and not any(sign in name for sign in "/\\") and not name.startswith(".")
        if sys.platform == "win32" and not is_remote(self._folder):
            is_plain = is_plain and not re.search(_NOT_ON_WINDOWS, name + self._suffix.rstrip("/"))
        if not (name and is_plain and len(name.encode()) <= _LONGEST_FILE_NAME):
            raise OptionError(
                f"the table {quote(name)} cannot be the name of a file. Give it another under `tables` in a definition."
            )
        return {"path": self._folder + name + self._suffix}

    @override
    def names(self) -> list[str]:
        """With no ending, only a folder can be a table."""
        from pyarrow.fs import FileSelector, FileType

        folder, suffix = self._folder, self._suffix.rstrip("/")
        access = FileAccess(**with_keys(self.options, option_names(FileAccess)))
        with reading(folder or "."):
            system, path = access.filesystem(folder if is_remote(folder) else os.path.realpath(folder))
            found = system.get_file_info(FileSelector(path.rstrip("/") or "/", allow_not_found=True))
        names = (each.base_name for each in found if suffix or each.type == FileType.Directory)
        return [name.removesuffix(suffix) for name in names if name.endswith(suffix)]

    @override
    def neighbour(self, name: str) -> Neighbour | None:
        writer, job = self.related_writer(name, "append"), Job(table_name=name, dry_run=True)
        with job.resources, writer.open(job) as store:
            return _Closed(writer, store.stored, store.ledger) if isinstance(store, Store) and store.stored else None


class _Closed(NamedTuple):
    """A table of a folder, which is opened again when its rows are wanted."""

    writer: Writer
    entity: Entity
    ledger: Sequence[Entry]

    def rows(self, names: Sequence[str]) -> Iterator[pa.Table]:
        job = Job(table_name="", dry_run=True)
        with job.resources, self.writer.open(job) as store:
            assert isinstance(store, Store)
            yield from store.scan(names)
