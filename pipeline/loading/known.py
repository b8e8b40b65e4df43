"""What an attempt can find out, and all of it that outlives the attempt."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from rowmill.pipeline.checks.check import RowsAtFault
from rowmill.pipeline.execution.converter import ConvertedBatch
from rowmill.pipeline.execution.task import Task
from rowmill.pipeline.loading.survey import Examined
from rowmill.readers.files.file import File
from rowmill.readers.partitions import Input
from rowmill.readers.reader import Reader
from rowmill.schema.entity import Entity
from rowmill.schema.errors import RowmillError

Cached = tuple[tuple[Task, ConvertedBatch | None], ...]


class BadFile(NamedTuple):
    """An error that is one input's own."""

    file: File | None
    error: RowmillError
    reader: Reader | None = None

    @classmethod
    def of(cls, input: Input, error: RowmillError) -> "BadFile":
        return cls(input.file, error, input.reader)


class EmptyFile(NamedTuple):
    """Under `allow_empty`, one that would make or replace a table with no rows."""

    file: File


class NewLayout(NamedTuple):
    """An input whose later records showed that it was laid out on too little knowledge."""

    number: int
    input: Input


class ListColumns(NamedTuple):
    """Columns of JSON text, and XML elements, that have proved to be lists of objects."""

    json: frozenset[str] = frozenset()
    xml: frozenset[str] = frozenset()


class EarlierColumns(NamedTuple):
    """Columns that the job names and only skipped files had, with their types."""

    types: Mapping[str, str]


class ReadAgain(NamedTuple):
    """Skipped inputs that may have rows in the slices that one output is about to lose."""

    output: str
    numbers: frozenset[int]


class OtherEntity(NamedTuple):
    """For `check`, an entity that settles how a column is read."""

    entity: Entity


class UnconfirmedGuess(NamedTuple):
    """Rows were staged under types that the later ones did not bear out, or one failed before the types were final."""


Finding = (
    BadFile
    | EmptyFile
    | RowsAtFault
    | NewLayout
    | ListColumns
    | EarlierColumns
    | ReadAgain
    | OtherEntity
    | UnconfirmedGuess
)
"""Each undoes some of the work so far. `review` says what it means for the next attempt."""


@attrs.frozen(kw_only=True, eq=False)
class Known:
    """Of one table. Inputs go by their numbers."""

    examined: Mapping[int, Examined] = {}
    cached: Cached | None = None
    """The partitions, with what was converted of them, if they were few enough or are kept in memory anyway."""
    passes: int = 0
    left_out: Mapping[str, BadFile | EmptyFile] = {}
    """By the file's identity."""
    bad_rows: tuple[RowsAtFault, ...] = ()
    layouts: Mapping[int, Input] = {}
    lists: ListColumns = attrs.Factory(ListColumns)
    earlier_columns: Mapping[str, str] = {}
    read_again: Mapping[str, frozenset[int]] = {}
    """By the output's name."""
    entity: Entity | None = None

    def is_left_out(self, input: Input) -> bool:
        return bool(self.left_out) and input.file is not None and input.file.identity in self.left_out

    @property
    def bad_files(self) -> list[BadFile]:
        bad = (each for each in self.left_out.values() if isinstance(each, BadFile))
        return sorted(bad, key=lambda each: each.error.source)
