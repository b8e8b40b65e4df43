"""Load the mended rows of a rejects file, each of them once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from rowmill.pipeline.feeds import Feed, groups_of
from rowmill.pipeline.outputs import Output
from rowmill.pipeline.rejects_file import read_rejects
from rowmill.pipeline.route import Source
from rowmill.pipeline.step import Step
from rowmill.readers.files import File
from rowmill.readers.formats import FORMATS
from rowmill.readers.partitions import Chunk, Input, Partition
from rowmill.readers.spool import Spool
from rowmill.schema.arrays import Numbers
from rowmill.schema.errors import OptionError, ReadError, plural
from rowmill.schema.ledger import Entry
from rowmill.schema.structuring import build

_PART = "rejects of "


@attrs.frozen(eq=False)
class _Renumbered:
    """A partition of mended rows, with the lines that they had in their source."""

    inner: Partition
    source_lines: Numbers

    def read(self) -> Chunk:
        chunk = self.inner.read()
        lines = self.source_lines[chunk.lines() if chunk.lines else chunk.row_numbers()]
        malformed = [row._replace(line=int(self.source_lines[row.line])) for row in chunk.malformed]
        return attrs.evolve(chunk, lines=lines.copy, malformed=malformed)


def _renumbered(inner: Input, source_lines: Numbers) -> Input:
    def partitions() -> Iterator[Partition]:
        return map(partial(_Renumbered, source_lines=source_lines), inner.partitions())

    def revised(outline: Any) -> Input | None:
        better = inner.revised and inner.revised(outline)
        return _renumbered(better, source_lines) if better else None

    return attrs.evolve(inner, partitions=partitions, revised=revised)


class Replay:
    """The ledger records which lines of which content each replay landed."""

    def __init__(self, path: str, sources: Sequence[Source], steps: Sequence[Step]) -> None:
        self._path, self._groups, self._steps = path, groups_of(sources), steps
        self.rejects = [reject for reject in read_rejects(path) if reject["text"].strip()]
        self._lines: dict[int, list[int]] = {}
        for reject in self.rejects:
            group = reject["replay"].get("group")
            if (group is not None) != bool(steps or (group and group < len(self._groups))):
                raise OptionError(
                    f"{path}: these rows were loaded with other steps. Replay them through the same definition."
                )

    def feeds(self) -> list[Feed]:
        batches: dict[str, list[dict[str, Any]]] = {}
        for reject in self.rejects:
            batches.setdefault(repr((reject["source"], reject["replay"])), []).append(reject)
        return [self._feed(number, batch) for number, batch in enumerate(batches.values())]

    def _feed(self, number: int, batch: list[dict[str, Any]]) -> Feed:
        source, replay = batch[0]["source"], batch[0]["replay"]
        texts = [reject["text"].rstrip("\r\n").encode(errors="replace") + b"\n" for reject in batch]
        self._lines[number] = [int(reject["line"]) for reject in batch]
        source_lines = np.repeat([0, *self._lines[number]], [1, *(len(text.splitlines()) for text in texts)])
        spool = Spool.of(texts, self._path)
        options = dict(replay.get("options", {}))
        if (format := FORMATS.get(options.pop("format", None))) is None or format.is_store:
            raise ReadError(
                f"{self._path}: the rejects of {source} do not say how to read them. Change only their text."
            )
        file = File(name="rejects", location=self._path, once=spool)
        reader = build(format.load(), options, path=file, partition_bytes=spool.size + 1)
        (inner,) = reader.inputs()
        stem = File(name=source, location=source).stem
        named = attrs.evolve(_renumbered(inner, source_lines), name=source, table_name=stem)
        group = replay.get("group") or 0
        return Feed(
            number, named, reader, group, (*self._groups[group], *self._steps), content=replay.get("content", "")
        )

    def not_yet_landed(self, outputs: Sequence[Output], notices: list[str]) -> list[Feed]:
        landed: set[tuple[str, int]] = set()
        for output in outputs:
            if output.destination.stored is None:
                raise OptionError(f"{output.destination.name} does not exist, so there is nothing to add the rows to.")
            for entry in output.destination.ledger:
                if entry.part.startswith(_PART):
                    content, _, lines = entry.part.removeprefix(_PART).partition(": ")
                    landed.update((content, int(line)) for line in lines.split())
        fresh = [r for r in self.rejects if (r["replay"].get("content"), int(r["line"])) not in landed]
        if len(fresh) < len(self.rejects):
            notices.append(
                f"{self._path}: skipped {plural(len(self.rejects) - len(fresh), 'row')} that an earlier replay landed."
            )
        self.rejects = fresh
        return self.feeds()

    def entry(self, entry: Entry, feed: Feed, rejected: Mapping[int, set[int]]) -> Entry:
        landed = (str(line) for line in self._lines[feed.number] if line not in rejected.get(feed.number, ()))
        return attrs.evolve(
            entry, path=str(Path(self._path).resolve()), part=f"{_PART}{feed.content}: {' '.join(landed)}"
        )
