"""What the writers of single files share: a file appears whole or not at all."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any

import attrs
import pyarrow as pa

from rowmill.readers.files.systems import FileAccess
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import about, as_path, one_of
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked
from rowmill.writers.atomic.staging import StagedFile, staged_file, writing
from rowmill.writers.writer import Destination, Job, Stage, Writer


class Sink:
    """Lays one format's bytes into a stream, which it never closes."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream

    def write(self, encoded: Any) -> None:
        raise NotImplementedError

    def finish(self, entity: Entity) -> None:
        """Write the end of the file. `entity` has all that inference has learned since the start."""

    def abort(self) -> None:
        """Let go of threads and scratch files."""


def _refuse_adding(_: Any, __: Any, mode: str) -> None:
    if mode in ("append", "merge"):
        raise OptionError(
            f"a single file cannot take mode {mode}. Use mode replace with all the inputs, or load to a store "
            "that grows: .duckdb, .sqlite, .delta, .tiledb, or a Parquet folder, whose name ends in /."
        )


@attrs.frozen(slots=False)
class FileWriter(Writer, FileAccess):
    """Writes one file, on disk, at an address, or to `-`. A format supplies `sink`, and perhaps `encoder`."""

    path: str = attrs.field(
        converter=as_path, repr=lambda path: repr(masked(path)), metadata=about("The file to write.", path=True)
    )
    mode: str = attrs.field(
        default="create",
        kw_only=True,
        validator=[_refuse_adding, one_of("create", "replace")],
        metadata=about("What to do with a destination that exists."),
    )

    def check(self, entity: Entity) -> None:
        """Raise WriteError if the format cannot hold this entity."""

    def encoder(self, entity: Entity) -> Callable[[pa.Table], Any] | None:
        """The work that can be done side by side, as in `Stage.encode`."""
        return None

    def sink(self, stream: IO[bytes], entity: Entity, job: Job) -> Sink:
        raise NotImplementedError

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        return nullcontext(_FileDestination(self, job))


class _FileDestination(Destination):
    def __init__(self, writer: FileWriter, job: Job) -> None:
        self.name, self._writer, self._job = masked(writer.path), writer, job
        with writing(self.name):
            self._staged_file().refuse_obstacle()

    def _staged_file(self) -> StagedFile:
        return staged_file(self._writer.path, self._writer.mode == "replace", self._writer.file_access())

    @override
    def check(self, entity: Entity) -> None:
        self._writer.check(entity)

    @override
    def vet(self, entity: Entity) -> Callable[[pa.Table], Any] | None:
        return self._writer.encoder(entity)

    @override
    def stage(self, entity: Entity) -> Stage:
        file = self._staged_file()
        try:
            with writing(self.name):
                file.begin()
                stage = _FileStage(self.name, file, self._writer.sink(file.stream, entity, self._job))
                stage.encode = self._writer.encoder(entity)
                return stage
        except BaseException:
            file.discard()
            raise


class _FileStage(Stage):
    def __init__(self, name: str, file: StagedFile, sink: Sink) -> None:
        self._name, self._file, self._sink = name, file, sink

    @override
    def write(self, encoded: Any) -> None:
        with writing(self._name):
            self._sink.write(encoded)

    @override
    def finish(self, entity: Entity) -> None:
        with writing(self._name):
            self._sink.finish(entity)
            self._file.seal()

    @override
    def commit(self) -> None:
        with writing(self._name):
            self._file.publish()

    @override
    def abort(self) -> None:
        try:
            with suppress(Exception):
                self._sink.abort()
        finally:
            self._file.discard()
