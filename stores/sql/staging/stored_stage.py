"""One commit to a SQL table that stays: alter its columns, remove rows, and add or update others."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import pyarrow as pa

from rowmill.schema.casting import cast_table
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import quote
from rowmill.schema.overriding import override
from rowmill.stores.sql.connection.database import ForeignKey
from rowmill.stores.sql.existing.catalog import LOAD
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.staging.evolve import Evolution
from rowmill.stores.sql.staging.foreign_keys import adding_no_orphans, first_referred, refuse_referred
from rowmill.stores.sql.staging.load import SqlLoad
from rowmill.stores.sql.staging.scratch import KeyTable
from rowmill.stores.sql.staging.stage import SqlStage
from rowmill.stores.sql.staging.transfer import Transfer
from rowmill.stores.sql.syntax.column import Alteration, SqlColumn
from rowmill.stores.sql.syntax.names import quoted
from rowmill.stores.sql.syntax.values import RowEncoder
from rowmill.stores.storage import merged
from rowmill.stores.store import LOAD_ID


class StoredTarget(NamedTuple):
    """A table that stays, and what the load may do to it."""

    table: StoredTable
    mode: str
    evolve: bool
    column_for: Callable[[Field], SqlColumn]
    may_delete_last: bool
    """No row that the load writes has the key of one that it removes."""
    checked: Collection[ForeignKey] = ()
    """The foreign keys that the pipeline checks, row by row."""

    @property
    def referred_key(self) -> tuple[str, ...]:
        """In mode replace, the columns by which other tables refer to its rows."""
        keys = (key for key in self.table.referrers if key.child != key.parent and self.mode == "replace")
        return next((key.parent_columns for key in keys), ())


class StoredTableStage(SqlStage):
    """A plain append goes straight into the table. Otherwise the rows wait in a scratch table until all have come."""

    evolution = Evolution

    def __init__(
        self, load: SqlLoad, name: str, entity: Entity, encode: RowEncoder, notices: list[str], target: StoredTarget
    ) -> None:
        self._removals: dict[tuple[str, ...], KeyTable] = {}
        self._transfer: Transfer | None = None
        super().__init__(load, name, entity, encode, notices)
        self._target, self._stored, self.table = target, target.table, target.table.table
        self._evolution = self.evolution(self._session, name, self._stored, entity, target.column_for)
        self._stretching = [column for column in self._columns if column.stretches and target.evolve]
        self._has_rows = self._deletes_last = False
        self._is_direct = (
            target.mode == "append"
            and load.undoable
            and not (self._evolution.columns or self._stretching or self._stored.references)
            and not any(column.parsed for column in self._columns)
            and self._session.takes_bulk(self._stored.table)
        )

    @override
    def remove(self, keys: pa.Table) -> None:
        # Columns are altered before rows are removed, so the keys take their new types.
        names, stored = tuple(keys.column_names), self._stored
        if names not in self._removals:
            columns = stored.columns | self._evolution.columns
            self._removals[names] = KeyTable(self._session, stored, [columns[name] for name in names])
        fields = (Field(name, (self._entity.get(name) or stored.entity[name]).type) for name in names)
        self._removals[names].add_keys(cast_table(keys, Entity(fields)))
        self._is_direct = False

    @override
    def write(self, encoded: pa.Table, lacking: Collection[str] = ()) -> None:
        if not encoded.num_rows:
            return
        self._has_rows = True
        if self._is_direct:
            given = [column for column in self._columns if column.name not in lacking or column.default is None]
            self._session.insert(self._stored.table, given, encoded.select([column.name for column in given]))
            return
        if not self._transfer:
            self._transfer = Transfer(self._session, self._name, self._stored, self._columns, self._wanted_key)
        self._transfer.add(encoded, lacking)

    @override
    def seal(self) -> None:
        self._session.end_inserts(self._stored.table)
        for keys in self._removals.values():
            keys.seal()
        if self._transfer:
            self._transfer.scratch.seal(will_join=bool(self._key))

    @property
    def _wanted_key(self) -> tuple[str, ...]:
        return self._entity.key if self._target.mode == "merge" else self._target.referred_key

    @property
    def _key(self) -> tuple[str, ...]:
        """The columns by which a new row updates a stored one.

        A row that another table refers to cannot be deleted and inserted again, so a replace updates it too.
        """
        key = self._wanted_key
        return key if self._transfer and all(name in self._entity for name in key) else ()

    @override
    def verify(self) -> None:
        if self._target.mode != "replace":
            self._evolution.verify()
        if self._transfer:
            self._transfer.refuse_conversions()
        if not self._alters_first:
            self._verify_matches()

    @property
    def _alters_first(self) -> bool:
        return bool(self._evolution.retyped) or any(column.name in self._key for column in self._evolution.added)

    def _verify_matches(self) -> None:
        """The refusals that compare new values with stored ones, which must have their new types first."""
        stored, key = self._stored, self._key
        for names, keys in self._removals.items():
            keys.refuse_other_spellings(names, self._name)
        if self._target.mode == "replace":
            self._session.before_removing(stored.table)
            others = [foreign for foreign in stored.referrers if foreign.child != foreign.parent]
            refuse_referred(stored, [foreign for foreign in others if foreign.cascades], "TRUE", self._name)
            refuse_referred(stored, others, self._not_replaced(), self._name)
        else:
            self._verify_removal()
        if self._transfer and key:
            self._transfer.scratch.refuse_other_spellings(key, self._name)
            self._transfer.refuse_repeated(key)
            self._transfer.refuse_rekeying(key)

    @override
    def release_old_rows(self, is_free: bool) -> bool:
        session, stored = self._session, self._stored
        if not (session.sees_own_deletes and self._load.undoable) or self._evolution.retyped:
            return False
        if self._target.mode == "replace" and is_free:
            session.before_removing(stored.table)
            session.empty(stored.table)
            return True
        for keys in self._removals.values():
            keys.seal()
        self._verify_removal()
        if self._removals and not self._deletes_last:
            if stored.is_own:
                session.allow_changes(stored.table)
            self._delete()
        return False

    def _verify_removal(self, may_wait: bool = True) -> None:
        """Rows that a table of this load refers to go last, since that one may yet turn to other parents."""
        stored, session = self._stored, self._session
        if not (condition := " OR ".join(f"({each})" for each in self._removed())):
            return
        session.before_removing(stored.table)
        loading = [
            key for key in stored.referrers if key.visible and stored.dialect.folded(key.child) in self._load.tables
        ]
        going, advice = f"{stored.reference} WHERE {condition}", "Remove or change those rows first."
        if may_wait and self._target.may_delete_last and session.sees_own_deletes:
            self._deletes_last = self._deletes_last or any(first_referred(stored, key, going) for key in loading)
        elif any(key.child != key.parent for key in loading) and not session.sees_own_deletes:
            advice = (
                f"{stored.dialect.title} cannot remove a parent in the transaction that changes its children. "
                "Load that table alone first. For a copy with no foreign keys, leave out `constraints`, and use "
                '`mode="replace", recreate=True` once.'
            )
        if not (may_wait and self._deletes_last):
            refuse_referred(stored, stored.referrers, condition, self._name, advice)

    def _delete(self) -> None:
        for condition in self._removed():
            self._session.database.run(f"DELETE FROM {self._stored.reference} WHERE {condition}")

    @override
    def conclude(self) -> None:
        if self._deletes_last:
            self._verify_removal(may_wait=False)
            self._delete()
            self.drop_scratch()

    def _removed(self) -> list[str]:
        return [keys.selecting(*pattern) for keys in self._removals.values() for pattern in keys.patterns()]

    def _not_replaced(self) -> str:
        if not (self._transfer and self._key):
            return "TRUE"
        scratch = self._transfer.scratch
        matching = scratch.matching(self._key, stored=self._stored.reference)
        return f"NOT EXISTS (SELECT 1 FROM {scratch.reference} AS s WHERE {matching})"

    @override
    def publish(self) -> None:
        session, stored, replaces = self._session, self._stored, self._target.mode == "replace"
        self._lengthen()
        self._evolution.apply()
        if self._alters_first:
            self._verify_matches()
        if not self._is_direct and stored.is_own:
            session.allow_changes(stored.table)
        if replaces and not self._key:
            session.empty(stored.table)
        elif replaces:
            session.database.run(f"DELETE FROM {stored.reference} WHERE {self._not_replaced()}")
        elif not self._deletes_last:
            self._delete()
        if self._transfer:
            self._transfer.refuse_incomplete(self._key)
            with adding_no_orphans(session.database, self._unchecked(self._transfer), self._name):
                self._transfer.run(self._key, whole_rows=replaces)
        if not self._deletes_last:
            self.drop_scratch()
        if self._has_rows:
            session.advance_sequences(stored.table, [column for column in self._columns if column.default])
        altered = StoredTable(session.database, stored.table) if self._evolution.columns or self._stretching else stored
        merge_key = self._entity.key if self._target.mode == "merge" else ()
        if (merge_key or LOAD_ID in altered.columns) and stored.is_own:
            self._index(altered, merge_key)
        altered.remember(session, merged(stored.entity, self._entity), self._entries, [LOAD] * replaces)

    def _lengthen(self) -> None:
        retyped = []
        for column in self._stretching if self._transfer else ():
            assert self._transfer and column.max_length
            if (length := self._transfer.longest(column.name)) > column.max_length:
                longer = self._stored.dialect.column_for(Field(column.name, max_length=length))
                retyped.append(Alteration(column, longer, quoted(column.name)))
                self._session.notices.append(f"column {quote(column.name)} becomes {longer.declared}.")
        if retyped:
            self._session.alter(self._stored.table, retyped, [])

    def _unchecked(self, transfer: Transfer) -> list[ForeignKey]:
        """The foreign keys that new rows could break unseen."""
        lacking, columns = frozenset().union(*transfer.groups), self._stored.columns
        return [
            key
            for key in self._stored.references
            if not self._session.enforces_foreign_keys
            and (key not in self._target.checked or lacking.intersection(key.columns))
            and any(name in self._entity or columns[name].default for name in key.columns)
        ]

    @override
    def drop_scratch(self) -> None:
        for scratch in [*self._removals.values(), *([self._transfer.scratch] if self._transfer else [])]:
            scratch.drop()
