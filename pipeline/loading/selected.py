"""Which inputs an attempt reads, and which of them each output takes."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.loading.known import BadFile, Known
from rowmill.pipeline.loading.outputs import Output
from rowmill.readers.partitions import Input, Loaded, RawBatch
from rowmill.readers.reader import Reader
from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import Entity
from rowmill.stores.ledger import Entry, Selection, digest_of_text
from rowmill.stores.store import LOAD_ID

if TYPE_CHECKING:
    from rowmill.pipeline.cursors.cursor import Cursor
    from rowmill.pipeline.loading.hashing import Hashes
    from rowmill.pipeline.rejects.file import Reject


class LoadId(NamedTuple):
    """What all the entries of one table's commit have in common."""

    load: str
    loaded_at: str

    @classmethod
    def new(cls) -> LoadId:
        return cls(os.urandom(8).hex(), dt.datetime.now(dt.UTC).isoformat(timespec="seconds"))

    def entry(self, input: Input) -> Entry:
        """For an input that is no file, and so is always loaded."""
        return Entry(
            load=self.load,
            loaded_at=self.loaded_at,
            path=input.name,
            part=input.part,
            recipe="{}",
            recipe_digest=digest_of_text("{}"),
        )


class Taken(NamedTuple):
    """One input, as one output takes it."""

    entry: Callable[[], Entry] | None
    """Its ledger entry, as far as that is known before its rows are. It waits for the hash. An undo has none."""
    selection: Selection = Selection()
    cursor: Cursor | None = None
    replays: Entry | None = None
    """The entry that rejected its rows."""


@attrs.frozen(eq=False)
class Share:
    """What one output takes of the inputs, and what its ledger learns besides."""

    output: Output
    takes: Mapping[int, Taken] = {}
    """By the input's number, in the order of the rows."""
    skips: Mapping[int, Selection] = {}
    earlier_records: Sequence[Entry] = ()
    """About the entries that are replaced or undone, and those whose files were renamed."""
    sightings: Callable[[Mapping[int, int], Container[int]], Iterable[Entry]] = lambda numbers, spared: ()
    """Where skipped files are now. It is given `entry_numbers`, and the files that must be recorded in any case."""

    @property
    def entry_numbers(self) -> dict[int, int]:
        return {input: number for number, input in enumerate(self.takes, self.output.ledger.next_number)}

    @property
    def cursors(self) -> list[Cursor]:
        return list(dict.fromkeys(taken.cursor for taken in self.takes.values() if taken.cursor))

    @property
    def selections(self) -> dict[int, Selection]:
        return {**self.skips, **{input: taken.selection for input, taken in self.takes.items()}}


@attrs.frozen(eq=False)
class Selected:
    inputs: Sequence[Input]
    shares: Sequence[Share]
    skipped: Sequence[Input] = ()
    refused: Sequence[BadFile] = ()
    notices: Sequence[str] = ()
    displaced: Callable[[], Iterable[pa.Table]] | None = None
    """For a child table, the keys of the parents whose stored children go."""
    rejects: Mapping[int, Sequence[Reject]] = {}
    """For a replay, the lines of each input."""
    hashes: Hashes | None = None

    @property
    def taking(self) -> list[Share]:
        """The shares of the outputs that get rows."""
        return [share for share in self.shares if share.takes]


def select_all(inputs: Sequence[Input], outputs: Sequence[Output], known: Known) -> Selected:
    """For outputs that have no ledger to ask."""
    kept = [each for each in inputs if not known.is_left_out(each)]
    return Selected(kept, [Share(output, {each.number: Taken(None) for each in kept}) for output in outputs])


def input_without_rows(name: str, entity: Entity, number: int = 0) -> Input:
    """For a table that only loses rows."""
    batch = RawBatch(table=empty_table(Entity(field for field in entity if field.name != LOAD_ID).schema))
    return Input(name=name, partitions=lambda: iter([Loaded(batch)]), reader=Reader(), number=number)
