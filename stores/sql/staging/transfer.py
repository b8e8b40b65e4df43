"""Move rows from a scratch table into a stored one: all as new rows, or by key in place of stored ones."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.casting import plain_layout
from rowmill.schema.errors import WriteError, listing, quote
from rowmill.stores.sql.connection.results import spelling_intervals
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.staging.foreign_keys import first_referred
from rowmill.stores.sql.staging.scratch import ScratchTable
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import OWN_PREFIX, name_list, quoted

_GROUP = SqlColumn(f"{OWN_PREFIX}_group", "BIGINT", pa.int64())


class Transfer:
    """Rows that lack the same columns form a group."""

    def __init__(
        self, session: Session, name: str, stored: StoredTable, columns: Sequence[SqlColumn], key: Sequence[str]
    ) -> None:
        self._session, self._database, self._name, self._stored = session, session.database, name, stored
        self._columns = {column.name: column for column in columns}
        self.scratch = ScratchTable(session, stored, [*columns, _GROUP], key)
        self.groups: dict[frozenset[str], int] = {}

    def add(self, rows: pa.Table, lacking: Collection[str]) -> None:
        # The first group is most often the only one, so its number is not sent.
        if number := self.groups.setdefault(frozenset(lacking), len(self.groups)):
            rows = rows.append_column(_GROUP.name, arrays.from_numpy(np.full(rows.num_rows, number, np.int64)))
        self.scratch.add(rows)

    def _by_columns(self, matters: Callable[[SqlColumn], bool] = lambda _: True) -> Iterator[tuple[list[str], str]]:
        """The columns that some rows have, and the condition that picks those rows. Only some absences matter."""
        numbers: dict[tuple[str, ...], list[str]] = {}
        for lacking, number in self.groups.items():
            names = (name for name, column in self._columns.items() if name not in lacking or not matters(column))
            numbers.setdefault(tuple(names), []).append(str(number))
        for given, some in numbers.items():
            picks = f"COALESCE(s.{quoted(_GROUP.name)}, 0) IN ({', '.join(some)})"
            yield list(given), picks if len(numbers) > 1 else "TRUE"

    def _unmatched(self, key: Sequence[str], picks: str) -> str:
        if not key:
            return f"{self.scratch.reference} AS s WHERE {picks}"
        return f"{self.scratch.joined(key, join='LEFT JOIN')} WHERE t.{quoted(key[0])} IS NULL AND {picks}"

    def refuse_conversions(self) -> None:
        """Only the store knows what it makes of text for a type such as BIT or INTERVAL, so ask it."""
        for column in (column for column in self._columns.values() if column.verified):
            given, value = f"s.{quoted(column.name)}", self.scratch.value(column.name)
            kept = f"CAST({value} AS {self._session.dialect.spell(column.sent)})"
            read = self._database.selected(column, value) if column.is_interval else kept
            for before, after, again in self._database.stream(
                f"SELECT {given}, {kept}, {read} FROM {self.scratch.reference} AS s WHERE {given} <> {kept}"
            ):
                changed = np.ones(len(before), np.bool_)
                if column.is_interval:
                    # It may also be spelled as rowmill reads it, in ISO 8601.
                    plain = pc.replace_substring_regex(before, r"(\.\d*[1-9])0*S$|\.0*S$", r"\1S")
                    changed = arrays.to_numpy(pc.not_equal(plain_layout(plain), spelling_intervals(again)))
                for row in np.flatnonzero(changed)[:1]:
                    raise WriteError(
                        f"{self._name}, column {quote(column.name)}: {column.declared} would turn "
                        f"{quote(before[row].as_py())} into {quote(after[row].as_py())}. "
                        "Spell the values as the store does, with a step."
                    )

    def refuse_repeated(self, key: Sequence[str]) -> None:
        """One new row cannot take the place of several."""
        shown = ", ".join(self._stored.dialect.text_of(f"t.{quoted(name)}") for name in key)
        for *values, count in self._database.rows(
            f"SELECT {shown}, COUNT(*) FROM {self.scratch.joined(key)} "
            f"GROUP BY {', '.join(self.scratch.stored_key(key, 't'))} HAVING COUNT(*) > 1 "
            # Hoping for an early row, PostgreSQL would otherwise walk the table's whole index.
            "ORDER BY COUNT(*) DESC LIMIT 1"
        ):
            raise WriteError(
                f"{self._name} has {count:,} rows in which {listing(key)} is {listing(values)}, so a merge cannot tell "
                "which to replace. Choose a key that identifies one row."
            )

    def refuse_incomplete(self, key: Sequence[str]) -> None:
        """A row that updates another may lack a column which a new row needs."""
        for given, picks in self._by_columns():
            if (error := lacks_required(self._stored, given, self._name)) and self._database.any_row(
                self._unmatched(key, picks)
            ):
                raise error

    def refuse_rekeying(self, key: Sequence[str]) -> None:
        """An update of a value that other rows refer to would change them, or leave them with no parent."""
        for foreign in (foreign for foreign in self._stored.referrers if foreign.visible):
            for given, picks in self._by_columns():
                names = [name for name in foreign.parent_columns if name in given and name not in key]
                differs = " OR ".join(f"({self.scratch.matching([name])}) IS NOT TRUE" for name in names)
                parents = f"{self.scratch.joined(key)} WHERE ({differs}) AND {picks}"
                if names and (values := first_referred(self._stored, foreign, parents, alias="t")):
                    raise WriteError(
                        f"{self._name}: the load would change {listing(foreign.parent_columns)} from "
                        f"{listing(values)}, to which table {foreign.child.name!r} refers. "
                        "Leave that column out with a drop step."
                    )

    def longest(self, name: str) -> int:
        ((length,),) = self._database.rows(f"SELECT MAX(CHAR_LENGTH({quoted(name)})) FROM {self.scratch.reference}")
        return length or 0

    def _updates(self, values: dict[str, str]) -> Iterator[tuple[dict[str, str], str]]:
        """The assignments of each UPDATE, and what narrows its condition.

        DuckDB sets a foreign key's column by deleting and inserting the row, which the row's own children forbid.
        """
        stored = self._stored
        keys = stored.references if not self._session.sees_own_deletes and stored.referrers else ()
        apart = [name for name in values if any(name in key.columns for key in keys)]
        if rest := {name: value for name, value in values.items() if name not in apart}:
            yield rest, ""
        yield from (({name: values[name]}, f" AND t.{quoted(name)} IS DISTINCT FROM {values[name]}") for name in apart)

    def run(self, key: Sequence[str] = (), whole_rows: bool = False) -> None:
        """With `whole_rows`, an updated row takes the default for each column that its input lacks."""
        session, stored, scratch = self._session, self._stored, self.scratch
        dialect, conflict = stored.dialect, session.on_conflict(stored.table)
        is_complete = not any(self.groups) and stored.columns.keys() <= self._columns.keys()
        if key and is_complete and session.merges_by_deleting(stored.table):
            self._database.run(f"DELETE FROM {stored.reference} WHERE {scratch.selecting(key)}")
            key = ()
        for given, picks in self._by_columns() if key else ():
            values = {name: scratch.value(name) for name in given if name not in key}
            for column in stored.columns.values() if whole_rows else ():
                if not (column.name in given or column.in_key or column.generated):
                    values[column.name] = session.default(column)
            for some, differs in self._updates(values):
                session.before_updating()
                condition = f"{scratch.matching(key)} AND {picks}{differs}"
                self._database.run(dialect.update(stored.reference, some, scratch.reference, condition, conflict))
        if key and (deletion := dialect.delete_matched(stored.reference, scratch.reference, scratch.matching(key))):
            self._database.run(deletion)
            key = ()
        # Without a default, a lacking column is just null, so all such rows go in together and keep their order.
        for given, picks in self._by_columns(lambda column: column.default is not None):
            if lacks_required(stored, given, self._name):
                continue  # None of these rows is new, but a store may refuse the statement all the same.
            self._database.run(
                f"INSERT{conflict} INTO {stored.reference} ({name_list(given)}) {session.overriding} "
                f"SELECT {', '.join(map(scratch.value, given))} FROM {self._unmatched(key, picks)}"
            )


def lacks_required(stored: StoredTable, given: Collection[str], name: str) -> WriteError | None:
    if needed := [field.name for field in stored.entity if field.required and field.name not in given]:
        return WriteError(
            f"the input lacks the column {listing(needed)}, which a new row of {name} needs and has no default for. "
            "Add it with a derive step."
        )
    return None
