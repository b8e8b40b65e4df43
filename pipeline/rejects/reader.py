"""Read the mended rows of a rejects file as their own files were read."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from rowmill.pipeline.planning.conventions import settled_by
from rowmill.pipeline.rejects.file import Reject
from rowmill.readers.files.file import File
from rowmill.readers.files.spool import Spool
from rowmill.readers.folder_columns import LAYOUT_KEY, with_folder_columns
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.readers.reader import Reader
from rowmill.readers.registry import formats
from rowmill.schema.arrays import Numbers
from rowmill.schema.errors import ReadError
from rowmill.schema.options.structuring import build
from rowmill.schema.overriding import override


@attrs.frozen(eq=False)
class _Renumbered:
    """A partition of mended rows, with the lines that they had in their source."""

    inner: Partition
    source_lines: Numbers

    def read(self) -> RawBatch:
        batch = self.inner.read()
        lines = self.source_lines[batch.line_numbers()]
        malformed = [row._replace(line=int(self.source_lines[row.line])) for row in batch.malformed]
        return attrs.evolve(batch, lines=lines.copy, malformed=malformed)


def _renumbered(inner: Input, source_lines: Numbers) -> Input:
    def partitions() -> Iterator[Partition]:
        return map(partial(_Renumbered, source_lines=source_lines), inner.partitions())

    def revised(outline: Any) -> Input | None:
        better = inner.revised and inner.revised(outline)
        return _renumbered(better, source_lines) if better else None

    return attrs.evolve(inner, partitions=partitions, revised=revised)


@attrs.frozen(slots=False)
class RejectsReader(Reader):
    """Some lines of a rejects file. Those that came from one input are one input again, under its name."""

    path: str
    rejects: Sequence[Reject]

    def batches(self) -> list[list[Reject]]:
        """The lines of each input."""
        batches: dict[str, list[Reject]] = {}
        for reject in self.rejects:
            batches.setdefault(repr((reject["source"], reject["replay"])), []).append(reject)
        return list(batches.values())

    @override
    def inputs(self) -> list[Input]:
        return [self._input(batch) for batch in self.batches()]

    def _input(self, batch: Sequence[Reject]) -> Input:
        source, replay = batch[0]["source"], batch[0]["replay"]
        texts = [reject["text"].rstrip("\r\n").encode(errors="replace") + b"\n" for reject in batch]
        lines = np.repeat([0, *(reject["line"] for reject in batch)], [1, *(len(text.splitlines()) for text in texts)])
        options, columns = dict(replay["options"]), replay.get("columns", {})
        name, folder_values = options.pop("format", None), options.pop(LAYOUT_KEY, None)
        format = next((each for each in formats("reader") if each.name == name), None)
        if format is None or format.is_store or not all(isinstance(each, list) for each in columns.values()):
            raise ReadError(
                f"{self.path}: the rejects of {source} do not say how to read them. Change only their text."
            )
        spool = Spool.of(texts, self.path)
        file = File(name="rejects", location=self.path, once=spool)
        reader = build(format.load("reader"), options, path=file, partition_bytes=spool.size + 1)
        (inner,) = reader.inputs()
        inner = with_folder_columns(inner, reader, file, folder_values) if folder_values else inner
        settled = settled_by(columns)
        return attrs.evolve(
            _renumbered(inner, lines), name=source, table_name=table_name_of(source), settled=settled, reader=reader
        )


def table_name_of(source: str) -> str:
    return File(name=source, location=source).stem
