"""Keep the foreign keys of a stored table true, and leave the tables that refer to it unchanged."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers
from rowmill.schema.errors import WriteError, listing, plural
from rowmill.stores.sql.connection.database import Database, ForeignKey
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.staging.scratch import ScratchTable
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import OWN_PREFIX, name_list, quoted
from rowmill.stores.sql.syntax.values import RowEncoder

_PLACE = SqlColumn(f"{OWN_PREFIX}_place", "BIGINT", pa.int64())
_MERGE = 'Remove the rows that refer to it first, or use `mode="merge"`, which updates rows in place.'


def find_orphans(
    session: Session,
    stored: StoredTable,
    key: ForeignKey,
    columns: Sequence[SqlColumn],
    rows_stay: bool,
    tables: Iterable[pa.Table],
) -> Numbers:
    """The places of the new rows that have no parent. Each table has `columns`, and then the rows' places."""
    scratch = ScratchTable(session, stored, [*columns, _PLACE], key.parent_columns if key.parent == key.child else ())
    database, place, pairs = (
        session.database,
        quoted(_PLACE.name),
        list(zip(key.parent_columns, key.columns, strict=True)),
    )
    parents = {}
    if rows_stay or key.parent != key.child:
        parents["p"] = database.reference(key.parent), [f"p.{quoted(own)}" for own, _ in pairs]
    if key.parent == key.child and set(key.parent_columns) <= scratch.columns.keys():
        parents["n"] = scratch.reference, [scratch.value(own, "n") for own, _ in pairs]
    joins, conditions = "", [f"s.{quoted(name)} IS NOT NULL" for name in key.columns]
    for alias, (source, values) in parents.items():
        equal = (f"{value} = {scratch.value(name)}" for value, name in zip(values, key.columns, strict=True))
        joins += f" LEFT JOIN {source} AS {alias} ON {' AND '.join(equal)}"
        conditions.append(f"{values[0]} IS NULL")
    orphans = f"SELECT s.{place} FROM {scratch.reference} AS s{joins} WHERE {' AND '.join(conditions)}"
    found = [np.empty(0, np.int64)]
    try:
        encode = RowEncoder(stored.dialect, list(scratch.columns.values()))
        for table in tables:
            scratch.add(encode(table.rename_columns(list(scratch.columns))))
        scratch.seal()
        while more := [arrays.to_numpy(places) for (places,) in database.stream(orphans)]:
            found += more
            if "n" not in parents:
                break
            # A row whose parent is an orphan is one too.
            database.run(f"DELETE FROM {scratch.reference} WHERE {place} IN ({orphans})")
    finally:
        with suppress(WriteError):
            scratch.drop()
    return np.unique(np.concatenate(found))


@contextmanager
def adding_no_orphans(database: Database, keys: Sequence[ForeignKey], name: str) -> Iterator[None]:
    """For a store that does not enforce these keys. The orphans that it already had are let be."""

    def count(key: ForeignKey) -> int:
        filled = "".join(f" AND c.{quoted(column)} IS NOT NULL" for column in key.columns)
        ((orphans,),) = database.rows(
            f"SELECT COUNT(*) FROM {database.reference(key.child)} AS c "
            f"LEFT JOIN {database.reference(key.parent)} AS p ON {key.joined('p', 'c')} "
            f"WHERE p.{quoted(key.parent_columns[0])} IS NULL{filled}"
        )
        return int(orphans)

    before = list(map(count, keys))
    yield
    for key, orphans in zip(keys, before, strict=True):
        if (added := count(key) - orphans) > 0:
            raise WriteError(
                f"{name}: in {plural(added, 'row')}, {listing(key.columns)} would refer to no row of table "
                f"{key.parent.name!r}, which its foreign key forbids. Load that table first."
            )


def first_referred(
    stored: StoredTable, key: ForeignKey, parents: str, children: str = "", alias: str = ""
) -> Sequence[str]:
    """The key of one of `parents` that a row refers to, or nothing. `parents` and `children` are what follows FROM.

    Columns are named, since a * would leave out an invisible one. In a join, `alias` is that of the parents' table.
    """
    database = stored.database
    shown = ", ".join(stored.dialect.text_of(f"p.{quoted(name)}") for name in key.parent_columns)
    parents = f"SELECT {name_list(key.parent_columns, alias)} FROM {parents}"
    source = f"(SELECT {name_list(key.columns)} FROM {children})" if children else database.reference(key.child)
    found = database.rows(f"SELECT {shown} FROM ({parents}) AS p JOIN {source} AS c ON {key.joined('p', 'c')} LIMIT 1")
    return found[0] if found else ()


def refuse_referred(
    stored: StoredTable, keys: Iterable[ForeignKey], condition: str, name: str, advice: str = _MERGE
) -> None:
    """Refuse to remove the rows that meet a condition, if a row that stays refers to one."""
    for key in keys:
        if not key.visible:
            if key.cascades:
                raise WriteError(
                    f"{name}: removing rows could change table {key.child.name!r}, which refers to it, and of which "
                    "this role cannot see every row. Load as a role that can."
                )
            continue
        rows = f"{stored.reference} WHERE"
        staying = f"{rows} ({condition}) IS NOT TRUE" if key.child == key.parent else ""
        if values := first_referred(stored, key, f"{rows} {condition}", staying):
            effect = "which its ON DELETE rule would change" if key.cascades else "which would be left with no parent"
            raise WriteError(
                f"{name}: the load would remove the row in which {listing(key.parent_columns)} is {listing(values)}. "
                f"A row of table {key.child.name!r} refers to it, {effect}. {advice}"
            )
