"""What the pipeline asks of a store, which is a destination that keeps rows and a ledger from load to load.

A store has one operation: remove the stored rows that match some keys, write some rows, and add to the ledger, all
in one commit. Which rows those are, and how many, is worked out above the stores, from what `scan` gives.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol, Self

import attrs
import pyarrow as pa

from rowmill.schema.arrays import Numbers, with_null_columns
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, RowError, WriteError, listing
from rowmill.schema.options.declaring import about, as_names, one_of
from rowmill.schema.overriding import override
from rowmill.schema.schema import Link
from rowmill.stores.ledger import Entry, Ledger
from rowmill.writers.writer import Destination, Job, Stage, Writer

LOAD_ID = "_load_id"
"""The column of a tracked table that holds the number of each row's ledger entry. To a store it is a plain LONG."""
VALID_FROM, VALID_TO = "_valid_from", "_valid_to"
"""The columns of a table that keeps history. A current version has no end."""
POSITION = "_position"
"""How the column ends that numbers a child table's rows within their list."""

_MODE_NEEDED = {
    "recreate": "replace",
    "replace_changed": "append",
    "replace_by": "append",
    "latest_by": "merge",
    "keep_stored": "merge",
    "delete_missing": "merge",
    "new_only": "merge",
    "lookback": "merge",
    "delete_when": "merge",
    "keep_history": "merge",
    "whole_rows": "merge",
}
_CONTRADICTIONS = {
    ("replace_changed", "reused_names"): "a changed file is either a correction or new data",
    ("latest_by", "keep_stored"): "a stored row either can be overwritten or cannot",
    ("new_only", "delete_missing"): "the new files alone are not the whole table",
    ("lookback", "delete_missing"): "the rows within a lookback are not the whole table",
    ("delete_when", "latest_by"): "an old row that came late would bring a deleted key back",
    ("delete_when", "keep_stored"): "a stored row either can be changed or cannot",
    ("keep_history", "children"): "a child's row would not say which version of its parent it belongs to",
    ("cursor", "replace_by"): "the rows past a cursor may be only part of a slice",
    ("cursor", "replace_changed"): "a cursor reads no file that could be corrected",
}

PLACE_OPTIONS = {"table", "schema", "anonymous", "region", "endpoint", "config", "wait"}
"""Those of a writer that say where a stored table is, besides its path."""


class Reference(NamedTuple):
    """A foreign key that the store declares, in a form to which the pipeline can hold new rows."""

    columns: tuple[str, ...]
    parent: str
    """The table that they refer to, for messages."""
    needs: tuple[str, ...]
    """`columns`, and where a table refers to itself, those by which a new row can be a parent."""
    orphans: Callable[[Iterable[pa.Table]], Numbers]
    """Given new rows as `needs` and a last column of int64 places, finds the places of those with no parent."""


class Lookback(NamedTuple):
    amount: str
    """A number, as it was written."""
    unit: int | None
    """In seconds. None for a cursor that is a number."""

    @classmethod
    def parse(cls, text: str) -> "Lookback":
        if not (match := re.fullmatch(r"(\d{1,18}(?:\.\d{1,18})?) ?([smhdw]?)", text.strip())):
            raise OptionError(f"lookback cannot be {text!r}. Write it like 90s, 30m, 1h, 7d or 2w, or as a number.")
        return cls(match[1], {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}.get(match[2]))


class Neighbour(Protocol):
    """Another stored table, which is only read."""

    @property
    def entity(self) -> Entity: ...

    @property
    def ledger(self) -> Sequence[Entry]: ...

    @property
    def rows(self) -> Callable[[Sequence[str]], Iterator[pa.Table]]:
        """Gives some of its columns, as `Store.scan` does."""


class StoreStage(Stage):
    """One commit. The calls come in this order: any `remove`, any `write`, `finish`, `commit`.

    A stage of the stored entity that gets no keys and no rows changes only the ledger, and rewrites no data.
    """

    def remove(self, keys: pa.Table) -> None:
        """Remove each stored row that equals a row of `keys` in all of its columns. Here a null equals a null.

        The keys are distinct values that `scan` gave, so they have the types of before this load. Each call may name
        other columns, and the staged entity may lack them. Raises WriteError if another table would change.
        """
        raise NotImplementedError

    @override
    def write(self, encoded: Any, lacking: Collection[str] = ()) -> None:
        """Add rows. In mode merge, a row whose key is stored updates that row in place, and no key comes twice.

        `lacking` are the staged columns that these rows' input did not have, so `encode` did not get them. Like those
        that the staged entity lacks, they keep their value in an updated row, and take their default in a new one.
        """
        raise NotImplementedError

    @override
    def finish(self, entity: Entity, entries: Sequence[Entry] = ()) -> None:
        """`entries` go at the end of the ledger. A store gives them back as they are, and in their order."""


def encoded_batch(encode: Callable[[pa.Table], Any] | None, batch: tuple[pa.Table, Any]) -> tuple[Any, Any]:
    """The arguments of `StoreStage.write`, from some rows and the columns that they lack."""
    return encode(batch[0]) if encode else batch[0], batch[1]


class Store(Destination):
    """An open table. It holds whatever lock keeps `stored`, `ledger` and the scanned rows true until the commit."""

    stored: Entity | None = None
    """What rows must be converted to: set when the table stays, as in an append, a merge or some replaces."""
    ledger: Sequence[Entry] = ()
    """Every record of earlier commits, in order, when the stored rows stay. `Ledger.of` reads as few as it can."""
    ints_grow = False
    """Whether a stored INT is really kept in 64 bits, and may become LONG without `evolve`."""
    defaulted: frozenset[str] = frozenset()
    """The columns that give a row which lacks them something other than null."""
    generated: frozenset[str] = frozenset()
    """The columns that the store computes or numbers itself."""
    primary_key: Sequence[str] = ()
    """The one that the store itself enforces."""
    unique: tuple[str, ...] = ()
    """Columns in which the store cannot keep two rows that agree. Set by `check`."""
    references: Sequence[Reference] = ()
    """Set by `check`."""
    kept_for: Sequence[str] = ()
    """In mode replace, what the table has that rowmill did not make. If anything, only its rows are replaced."""
    replaced_rows = 0
    """In mode replace, how many rows go."""
    was_tracked = False
    """In mode replace, whether the ledger that goes was tracking them. `recreate` forgets that."""
    old_key: Sequence[str] = ()
    """In mode replace, the key that the table remembered. `recreate` forgets that too."""
    table_name = ""
    """In a database. Only such a store needs this and the rest of these."""
    schema_name: str | None = None

    @property
    def foreign_keys(self) -> Sequence[Link]:
        """Those that the table declares to others of its schema, if it stays."""
        return ()

    def neighbour(self, name: str) -> Neighbour | None:
        return None

    def has_neighbour(self, name: str) -> bool:
        """In its own schema, where `neighbour` also looks in the default one."""
        return False

    def referring(self, prefix: str = "") -> Mapping[str, Neighbour]:
        """The other tables whose remembered entities have `references`, and whose names start so."""
        return {}

    def has_type(self, dtype: pa.DataType) -> bool:
        """False for one that it would keep as text."""
        return True

    def follow(self, columns: Mapping[str, object]) -> None:
        """Told the columns that come unchanged from a database, as that describes them. New ones may be made alike."""

    def refer_at_commit(self, link: Link) -> bool:
        """Give a new table a foreign key that holds only at the end of each load. False if the store cannot."""
        return False

    @override
    def check(self, entity: Entity) -> None:
        """When `stored` is set, the entity lacks the stored columns that the input lacks.

        Its fields differ from the stored ones only where INT grew, or `evolve` or `track` widened, typed or added one.
        The store must refuse a new row that so lacks a required column, unless that has a default.
        """

    @override
    def stage(self, entity: Entity) -> StoreStage:
        raise NotImplementedError

    def scan(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """These columns of the rows that were stored before this load, in their stored entity's types.

        Called before `stage`, and only when `stored` is set.
        """
        raise NotImplementedError

    def rows(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """As `scan`, for any columns: one that this load adds is null. If it adds them all, no rows come."""
        known = [name for name in columns if name in (self.stored or ())]
        return (with_null_columns(table, columns) for table in (self.scan(known) if known else ()))

    def lookup(self, columns: Sequence[str], keys: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """As `scan`, but it may leave out rows that match none of `keys`, so as to cost in step with those.

        The keys are distinct, have their stored types, and all have the same columns, which are among `columns`.
        A null matches a null. No row may come twice. Called before `stage`, and on a dry run too.
        """
        return self.scan(columns)


@attrs.frozen(kw_only=True, slots=False)
class StoreWriter(Writer):
    """The options of every destination that takes appends. The pipeline acts on all but `mode`."""

    mode: str = attrs.field(
        default="create",
        validator=one_of("create", "append", "replace", "merge"),
        metadata=about("What to do with a destination that exists."),
    )
    key: tuple[str, ...] = attrs.field(
        default=(), converter=as_names, metadata=about("The columns that identify a row. The entity remembers them.")
    )
    evolve: bool = attrs.field(default=False, metadata=about("Let an append add columns and widen types."))
    recreate: bool = attrs.field(
        default=False, metadata=about("Let a replace drop the table's keys, indexes, grants and the like.")
    )
    again: bool = attrs.field(default=False, metadata=about("Load each file whatever the ledger says."))
    reused_names: bool = attrs.field(
        default=False, metadata=about("A known path with other content holds new data, and not a correction.")
    )
    track: bool = attrs.field(
        default=False, metadata=about("Add the column _load_id, so that loads can be undone. The table remembers it.")
    )
    replace_changed: bool = attrs.field(
        default=False, metadata=about("A changed file's rows take the place of those that it gave before.")
    )
    replace_by: tuple[str, ...] = attrs.field(
        default=(),
        converter=as_names,
        metadata=about("First remove the stored rows whose values in these columns occur in the input."),
    )
    latest_by: str | None = attrs.field(
        default=None, metadata=about("In a merge, the row with the greatest value in this column wins.")
    )
    keep_stored: bool = attrs.field(default=False, metadata=about("A merge only adds rows with new keys."))
    delete_missing: bool = attrs.field(
        default=False, metadata=about("A merge deletes the stored rows whose keys are in none of the inputs.")
    )
    new_only: bool = attrs.field(
        default=False, metadata=about("A merge applies edited options and steps only to new files and lines.")
    )
    cursor: str | None = attrs.field(
        default=None, metadata=about("From a store, read only the rows that this column shows to be new or changed.")
    )
    lookback: str | None = attrs.field(
        default=None,
        converter=attrs.converters.optional(str),
        metadata=about("A merge compares only the rows from this far behind its cursor: 1h, 7d, or a number."),
    )
    delete_when: str | None = attrs.field(
        default=None, metadata=about("In a merge, a row for which this expression is true deletes its key.")
    )
    keep_history: bool = attrs.field(
        default=False,
        metadata=about("A merge closes a row's stored version and adds a new one. The table remembers it."),
    )
    whole_rows: bool = attrs.field(
        default=False, metadata=about("In a merge, the stored columns that a file lacks become null.")
    )
    children: bool = attrs.field(
        default=False, metadata=about("Make a child table of each list of objects, with the parent's key.")
    )

    @mode.validator
    def _refuse_contradictions(self, _: Any, mode: str) -> None:
        for name in (each for each in ("cursor", "delete_when") if getattr(self, each) == ""):
            raise OptionError(f"`{name}` is empty. Give it a value, or leave it out.")
        for name, needed in _MODE_NEEDED.items():
            if getattr(self, name) and mode != needed:
                raise OptionError(f'`{name}` does not go with mode {mode}. Use `mode="{needed}"`.')
        for (one, other), reason in _CONTRADICTIONS.items():
            if getattr(self, one) and getattr(self, other):
                raise OptionError(f"choose one of `{one}` and `{other}`: {reason}.")
        if self.lookback is not None and Lookback.parse(self.lookback) and not self.cursor:
            raise OptionError("`lookback` needs `cursor=COLUMN`, the column in which it looks back.")

    @property
    def adds(self) -> bool:
        """Whether stored rows stay."""
        return self.mode in ("append", "merge")

    @property
    def edits(self) -> bool:
        """Whether stored rows or columns may change, so that other writers must wait and `remove` may be called."""
        return self.mode == "merge" or self.evolve or self.track or self.children or (self.adds and self.removes)

    @property
    def removes(self) -> bool:
        """Whether stored rows may go."""
        options = self.delete_missing, self.replace_changed, self.replace_by, self.delete_when, self.keep_history
        return self.mode == "replace" or any(options)

    def refuse_existing(self, name: str) -> None:
        if self.mode == "create":
            raise WriteError(
                f'{name} already exists. Use `mode="append"` to add to it, or `mode="replace"` to start it afresh.'
            )

    @contextmanager
    def advising_recreate(self, store: Store) -> Iterator[None]:
        """To a refusal of data that does not fit a kept table, add what building it afresh would cost."""
        try:
            yield
        except (RowError, WriteError) as error:
            if store.kept_for:
                error.add_advice(
                    f"The replace keeps {store.name} and its types, as it has {listing(store.kept_for, 20)}. "
                    "`recreate=True` would drop that, and build the table afresh."
                )
            raise

    def note_emptied(self, store: Store, has_rows: Callable[[], bool], job: Job) -> None:
        """Another program may have deleted the rows that the ledger lists."""
        lists_files = store.ledger and any(e.rows and e.digest for e in Ledger.of(store.ledger).at_hand.standing())
        if not self.again and lists_files and not has_rows():
            job.notices.append(
                f"{store.name} is empty, but its ledger still lists files. To load them anew, "
                "use `again=True` or mode replace."
            )

    def transaction(self) -> AbstractContextManager[Callable[[Any], Writer]]:
        """Gives what binds a writer to the block, so that its load lands when that ends, and not if it raises."""
        kind = type(self).__name__
        raise OptionError(f"{kind} cannot commit several loads together. Give all the files to one load.")

    def records(self) -> list[Entry]:
        """As `Store.ledger`. Changes nothing, and raises a RowmillError if there is no such table."""
        raise NotImplementedError

    def history(self) -> list[Entry]:
        """The entries of the loads that have not been undone, oldest first."""
        return list(Ledger(self.records()).entries.values())

    def located(self) -> Self:
        """This writer, with the table named that `history` would find. Raises as that does."""
        self.stored_entity()
        return self

    def stored_entity(self) -> Entity:
        """The entity that an append would convert to. Changes nothing."""
        raise NotImplementedError
