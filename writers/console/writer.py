"""Print records to standard output."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import attrs
import pyarrow as pa

from rowmill.schema.arrays import text_buffers
from rowmill.schema.entity import Entity
from rowmill.schema.errors import WriteError
from rowmill.schema.options.declaring import about, at_least, one_of
from rowmill.schema.overriding import override
from rowmill.writers.console import dump
from rowmill.writers.console.grid import TextGrid, cells_of
from rowmill.writers.writer import Destination, Job, Stage, Writer


@attrs.frozen(kw_only=True, slots=False)
class ConsoleWriter(Writer):
    """Prints each record with its types, or all of them as a table. Control characters are shown escaped."""

    format: str = attrs.field(
        default="dump", validator=one_of("dump", "table"), metadata=about("A block for each record, or a table.")
    )
    limit: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("Print only the first rows."))

    @override
    def open(self, job: Job) -> AbstractContextManager[Destination]:
        return nullcontext(_Console(self))


class _Console(Destination):
    name = "console"
    retractable = False

    def __init__(self, writer: ConsoleWriter) -> None:
        self._writer = writer

    @override
    def stage(self, entity: Entity) -> Stage:
        return (_DumpStage if self._writer.format == "dump" else _TableStage)(entity, self._writer.limit)


class _Printing(Stage):
    def __init__(self, entity: Entity, limit: int | None) -> None:
        self.entity, self.limit, self.printed = entity, limit, 0
        # Under a limit most partitions are never printed, so none is turned into text ahead of time.
        self.render = self.renderer()
        self.encode = self.render if limit is None else None

    def renderer(self) -> Any:
        raise NotImplementedError

    def show(self, rendered: Any) -> None:
        raise NotImplementedError

    @override
    def write(self, encoded: Any) -> None:
        if self.limit is None:
            self.show(encoded)
        elif self.printed < self.limit:
            self.show(self.render(encoded.slice(0, self.limit - self.printed)))


class _DumpStage(_Printing):
    @override
    def renderer(self) -> Any:
        return partial(dump.record_bodies, entity=self.entity)

    @override
    def show(self, rendered: list[pa.Array]) -> None:
        for bodies in rendered:
            _print(dump.numbered(bodies, self.printed))
            self.printed += len(bodies)

    @override
    def finish(self, entity: Entity) -> None:
        _print(f"{dump.RULE}\n{self.printed} records\n")


class _TableStage(_Printing):
    @override
    def renderer(self) -> Any:
        self._grid = TextGrid(self.entity)
        return cells_of

    @override
    def show(self, rendered: Any) -> None:
        if rendered and (rows := len(rendered[0].texts)):
            for lines in self._grid.add(rendered):
                _print(lines)
            self.printed += rows

    @override
    def finish(self, entity: Entity) -> None:
        for lines in self._grid.end_page():
            _print(lines)
        _print(f"{self.printed} records\n")


def _print(lines: pa.Array | str) -> None:
    text = lines if isinstance(lines, str) else str(text_buffers(lines)[1].data, "utf-8")
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        sys.stdout.write(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(f"standard output: cannot write: {error.strerror}. Check where it is sent.") from error
