"""The sources and files that a load goes on without, under `allow_empty` and `skip_bad_files`."""

import json
from collections.abc import Iterable

import attrs

from rowmill.pipeline.execution.inputs import row_options
from rowmill.pipeline.failure import Failure
from rowmill.pipeline.settings import Settings
from rowmill.readers.files.file import File
from rowmill.readers.files.listing import NothingToRead, find_files
from rowmill.readers.folder_columns import inputs_with_folder_columns
from rowmill.readers.partitions import Input
from rowmill.readers.reader import FileReader, Reader, UnreadSource
from rowmill.schema.errors import OptionError, RowError, RowmillError, WriteError
from rowmill.schema.passwords import without_passwords
from rowmill.stores.store import StoreWriter

_SNAPSHOT, _CURSOR, _REPLACE = "`delete_missing`", "`cursor`", "mode replace"


class StartOver(Exception):
    """What has been found changes which rows are to be read, or rows that are already staged."""


def _needs_all(writer: object) -> str | None:
    if isinstance(writer, StoreWriter) and (writer.delete_missing or writer.cursor):
        return _CURSOR if writer.cursor else _SNAPSHOT
    return _REPLACE if getattr(writer, "mode", None) == "replace" else None


def naming(error: RowmillError, source: str) -> RowmillError:
    """The error, which now says what it is about."""
    if source not in str(error):
        error.args = (f"{source}: {error}", *error.args[1:])
    error.source = error.source or source
    return error


class LeftOut:
    """Is told of each error that is one file's own. It notes the file, or else raises the error."""

    def __init__(self, settings: Settings, writers: Iterable[object], notices: list[str]) -> None:
        self.skips, self._allows_no_files, self._notices = settings.skip_bad_files, settings.allow_empty, notices
        needs = set(map(_needs_all, writers))
        self.needs_all = next((each for each in (_SNAPSHOT, _CURSOR, _REPLACE) if each in needs), None)
        """The option under which a load that lacks a file would lose rows."""
        self.allows_empty = settings.allow_empty and self.needs_all != _SNAPSHOT
        """Whether a file with no content is no fault."""
        self._bad: list[Failure] = []
        self._files: set[str] = set()
        self._empty: list[NothingToRead] = []
        self._arriving: list[str] = []
        self._misfits: list[tuple[Reader, OptionError]] = []
        self.parents_files: dict[str, File] = {}
        """For a child table, whose inputs are named after these and have no file of their own."""

    @property
    def bad_files(self) -> tuple[Failure, ...]:
        return tuple(sorted(self._bad, key=lambda failure: failure.source or ""))

    def __bool__(self) -> bool:
        return bool(self._files or self._empty)

    def __contains__(self, input: object) -> bool:
        assert isinstance(input, Input)
        return bool(self._files and (file := self._file_of(input)) and file.identity in self._files)

    def _file_of(self, input: Input) -> File | None:
        return input.file or self.parents_files.get(input.name)

    def add(self, input: Input, error: RowmillError) -> None:
        if (file := self._file_of(input)) is None:
            raise error
        self._add_read(file, input.reader, error)

    def _add_read(self, file: File, reader: Reader, error: RowmillError) -> None:
        self._add_file(file, error)
        if isinstance(error, OptionError) and not file.has_no_bytes:
            self._misfits.append((reader, error))

    def update(self, other: "LeftOut") -> None:
        self._bad += other._bad
        self._files |= other._files

    def add_changed(self, inputs: Iterable[Input]) -> None:
        for file in filter(None, (each.file for each in inputs)):
            try:
                file.verify_unchanged()
            except RowmillError as error:
                self._add_file(file, error)

    def note_empty(self, files: Iterable[Input | File]) -> None:
        self._notices += (f"{each.name}: passed over, as it is empty." for each in files)

    def _add_file(self, file: File, error: RowmillError) -> None:
        if file.identity in self._files:
            return
        if self.allows_empty and file.has_no_bytes:
            self.note_empty([file])
        elif not self.skips:
            error.source = error.source or file.name
            raise error
        elif self.needs_all:
            error.args = (
                f"{naming(error, file.name)} No file is left out under {self.needs_all}: rows would be lost.",
            )
            raise error
        else:
            self._bad.append(Failure.of(naming(error, file.name)))
        self._files.add(file.identity)

    def inputs_of(self, reader: Reader) -> list[Input]:
        """Those of a reader's files that can be opened."""
        inputs = self._opened(reader)
        self._arriving += (name for each in inputs if each.file for name in each.file.arriving)
        return inputs

    def _opened(self, reader: Reader) -> list[Input]:
        try:
            return inputs_with_folder_columns(reader)
        except RowmillError as error:
            if isinstance(reader, FileReader) and "-" not in reader.path and (self.skips or self._allows_no_files):
                files = [file for path in reader.path for file in self._files_at(path, reader)]
                files = [file for file in files if self._opens(file, reader)]
                return inputs_with_folder_columns(attrs.evolve(reader, path=files)) if files else []
            if isinstance(error, NothingToRead):
                self._add_empty(error)
            elif isinstance(reader, UnreadSource) and reader.file:
                self._add_file(reader.file, error)
            else:
                raise
            return []

    def _files_at(self, path: str | File, reader: FileReader) -> list[File]:
        try:
            return find_files([path], reader, reader.suffixes, self._add_file)
        except NothingToRead as error:
            self._add_empty(error)
            return []

    def _opens(self, file: File, reader: FileReader) -> bool:
        try:
            attrs.evolve(reader, path=[file]).inputs()
        except RowmillError as error:
            self._add_read(file, reader, error)
            return False
        return True

    def _add_empty(self, error: NothingToRead) -> None:
        if not self._allows_no_files:
            raise NothingToRead(f"{error} If there may be nothing to load, use `allow_empty=True`.") from None
        self._empty.append(error)
        self._notices.append(str(error))

    def refuse_partial_snapshot(self) -> None:
        """Called if there are inputs. A source that has none must not cost the table the rows that it gave before."""
        if self.needs_all not in (_SNAPSHOT, _REPLACE):
            return
        if self._arriving:
            raise WriteError(
                f"{self._arriving[0]} seems to be still arriving, and without it {self.needs_all} could lose rows. "
                "Load when it is whole. If it is a leftover, remove it, or name the other files with a glob."
            )
        if self._empty:
            raise WriteError(
                f"{self._empty[0]} The other sources may be only part of the table, so {self.needs_all} is "
                "refused. If they are all of it, leave this one out."
            )

    def refuse_partial_slices(self, table: str) -> None:
        """Called if `replace_by` is about to remove rows. Which slices a bad file has cannot be known."""
        for failure in self.bad_files[:1]:
            message = (
                f"{failure.message} The file may hold part of a slice that `replace_by` would remove from {table}, "
                "so nothing was loaded. Mend it, or take it out of the inputs."
            )
            raise RowError(message, failure.source or "", failure.line, failure.column, failure.value)

    def refuse_unfit_options(self, readers: Iterable[Reader], recipes: Iterable[str]) -> None:
        """An option that has fitted no file, of those that these read or record, is the job's fault."""
        if not self._misfits:
            return
        fitted = {each for recipe in {*map(_recipe, readers), *recipes} for each in _options_in(recipe)}
        for reader, error in self._misfits:
            if not fitted.issuperset(_options_in(_recipe(reader))):
                raise error


def _recipe(reader: Reader) -> str:
    return without_passwords(json.dumps(row_options(reader), sort_keys=True, default=str))


def _options_in(recipe: str) -> list[str]:
    try:
        return list(map(repr, json.loads(recipe).items()))
    except ValueError:
        return []
