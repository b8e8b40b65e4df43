"""What the pipeline asks of a destination: open it, stage rows, then commit or abort."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Protocol

import attrs
import pyarrow as pa

from rowmill.readers.cores import InlineExecutor
from rowmill.schema.entity import Entity


@attrs.define(kw_only=True, eq=False)
class Job:
    """What one run tells its writers."""

    table_name: str
    """The default for a table's name, from the first input."""
    dry_run: bool = False
    """Nothing may be created or changed, not even an empty database file."""
    memory: int = 2**28
    """Bytes that a writer may hold."""
    threads: int = 1
    spread: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]] = map
    """Maps a function that pickles over items, in order, on the workers."""
    pool: Executor = attrs.Factory(InlineExecutor)
    """The run's own threads in this process, for work that goes on between the calls of a stage."""
    notices: list[str] = attrs.Factory(list)
    """Writers append what the user should know."""
    resources: ExitStack = attrs.Factory(ExitStack)
    """Closed when the run ends, after every destination."""
    replaced: Collection[str] = ()
    """The names of all the tables that the run replaces, if it has several."""
    shared: dict[Any, Any] = attrs.Factory(dict)
    """For outputs of one run to find each other, so that those in one database share a transaction."""


class Gatherer(Protocol):
    def write(self, encoded: Any) -> None: ...

    def finish(self) -> Any: ...

    def abort(self) -> None:
        """Also called after `finish`. Never raises."""


class Stage:
    """Rows on their way to a destination, which nobody can see yet.

    The pipeline calls `write` for each partition in order, then `finish`, then `commit`. If anything
    fails before `commit` has returned, or the proposed entity proves wrong, it calls `abort`.
    """

    encode: Callable[[pa.Table], Any] | None = None
    """Runs on the workers, in any order, perhaps twice or in another process, so it must pickle.

    Its result goes to `write`; without it, the table does. A result that never reaches `write` must
    never be published. It raises ConversionError for values that the destination would change.
    """

    gather: Callable[[], Gatherer] | None = None
    """On a cluster, a worker passes it what `encode` gave for a run of partitions. `write` gets its result instead."""

    shared_folder: str | None = None
    """Where `encode` or `gather` writes, if it does, which every worker must be able to see."""

    def write(self, encoded: Any) -> None:
        raise NotImplementedError

    def finish(self, entity: Entity) -> None:
        """Do all that can fail, short of publishing.

        `entity` has the staged types, and all that inference has learned since.
        """

    def commit(self) -> None:
        """Publish in one step."""

    def abort(self) -> None:
        """Leave no trace. Never raises."""


class Destination:
    """An open destination."""

    name: str
    """For messages and receipts. Never holds a password."""
    holds_rows = False
    """Whether all the rows go back to the calling program, so that the pipeline may keep them between its passes."""
    retractable = True
    """False if a stage cannot be aborted and begun again. The pipeline then confirms the entity first."""

    def kept(self, table: pa.Table) -> pa.Table:
        """If it `holds_rows`: the same table, held where it would hold it."""
        return table

    def check(self, entity: Entity) -> None:
        """Raise WriteError if the destination cannot hold this entity exactly. Writes nothing."""

    def vet(self, entity: Entity) -> Callable[[pa.Table], Any] | None:
        """For rows that are not staged yet, or ever: raises the ConversionError that `encode` would. Writes nothing."""
        return None

    def stage(self, entity: Entity) -> Stage:
        """Called after `check`, and again after an abort if the entity changed."""
        raise NotImplementedError


@attrs.frozen(slots=False)
class Writer:
    """A frozen description of a destination. Its fields are the options, in Python, YAML and the shell."""

    def open(self, job: Job) -> AbstractContextManager[Destination]:
        """Refuse here what can be refused without reading anything, such as `create` on what exists."""
        raise NotImplementedError
