"""Hidden tables that take a table's name when a load commits, since no CREATE or ALTER can be undone here.

A stand-in commits with its records under its own name. One RENAME then makes both the table's: see `ledger_key`.
"""

import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from rowmill.schema.errors import WriteError, listing
from rowmill.stores.mysql import queries
from rowmill.stores.mysql.database import MySQLDatabase
from rowmill.stores.mysql.dialect import EXACT, IN_UTC, ZONED, is_text
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, quoted

_COUNTER = re.compile(r"(?m)^(\) ENGINE=\w+) (AUTO_INCREMENT=\d+)")


def hidden_name(database: MySQLDatabase, table: TableName) -> TableName:
    return TableName(table.schema, database.hidden_prefix(table) + os.urandom(8).hex())


def leftovers(database: MySQLDatabase, table: TableName) -> list[str]:
    prefix = database.hidden_prefix(table)
    return [each.table.name for each in database.listed(table.schema) if each.table.name.startswith(prefix)]


def tidy(database: MySQLDatabase, table: TableName) -> None:
    """Give a renamed stand-in's records to the table, and drop the other hidden tables. This commits."""
    catalog, literal = database.reference(TableName(table.schema, OWN_PREFIX)), database.dialect.literal
    hidden, own = leftovers(database, table), literal(database.settled_key(table))
    for key in database.hidden_keys(table):
        database.run(f"DELETE FROM {catalog} WHERE table_name = {literal(key) if key in hidden else own}")
        database.run(f"UPDATE {catalog} SET table_name = {own} WHERE table_name = {literal(key)}")
    # Records must be gone before their stand-in is, or they would be taken for the table's.
    database.run("COMMIT")
    for name in hidden:
        with suppress(WriteError):
            database.run(f"DROP TABLE {database.reference(TableName(table.schema, name))}")


def renaming(database: MySQLDatabase, stand_ins: dict[TableName, TableName]) -> str:
    """One statement, which does all or nothing."""
    pairs = []
    for table, hidden in stand_ins.items():
        pairs += [(table, hidden_name(database, table))] if database.listed(*table) else []
        pairs.append((hidden, table))
    return "RENAME TABLE " + ", ".join(" TO ".join(map(database.dialect.qualified, pair)) for pair in pairs)


def refuse_uncopied(database: MySQLDatabase, table: TableName) -> None:
    found = [fixture for query in queries.UNCOPIED for (fixture,) in database.ask(query, table)]
    found += [f"the foreign key from {key.child.name} to {key.parent.name}" for key in database.foreign_keys(table)]
    if found:
        raise WriteError(
            f"{database.name}: the columns of table {table.name!r} cannot change in the same commit as its rows. "
            f"That takes a copy of the table, which would lack {listing(found)}. Alter it yourself, and load again."
        )


def _creation(database: MySQLDatabase, table: TableName) -> str:
    return str(database.rows(f"SHOW CREATE TABLE {database.reference(table)}")[0][1])


def alterations(
    database: MySQLDatabase,
    table: TableName,
    retyped: Sequence[tuple[SqlColumn, SqlColumn]],
    added: Sequence[SqlColumn],
) -> str:
    """What makes an empty copy of the table into its successor."""
    creation = _creation(database, table)
    changes = [f"ADD COLUMN {database.dialect.definition(column)}" for column in added]
    # An index may not suit a column's new type. rowmill makes its own again when it needs them.
    names = {old.name for old, _ in retyped}
    indexes = {index for index, name in database.ask(queries.INDEXES, table) if name in names}
    changes += [f"DROP INDEX {quoted(index)}" for index in indexes if index.startswith(OWN_PREFIX)]
    for old, new in retyped:
        # MODIFY drops whatever it does not repeat, such as a default.
        start = re.escape(f"{quoted(old.name)} {old.declared}")
        found = re.search(rf"(?m)^  {start}(?: CHARACTER SET \w+)?(?: COLLATE \w+)?(.*?),?$", creation)
        if not found:
            raise WriteError(f"{database.name}: cannot change column {old.name!r} to {new.declared}. Do it yourself.")
        collation = (f" COLLATE {old.collation}" if old.collation else f" {EXACT}") * is_text(new)
        comment = f" COMMENT '{IN_UTC}'"
        rest = found[1].replace(comment, "") + comment * (new.dtype == ZONED)
        changes.append(f"MODIFY COLUMN {quoted(old.name)} {new.declared}{collation}{rest}")
    return ", ".join(changes + [counter[2] for counter in _COUNTER.finditer(creation)])


def fingerprint(database: MySQLDatabase, table: TableName) -> object:
    """Differs once a row or the definition has changed."""
    sums = ", ".join(f"IFNULL(CRC32({database.selected(c, quoted(c.name))}), '')" for c in database.columns(table))
    digest = f"CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {sums}), 256), 15), 16, 10) AS UNSIGNED)"
    rows = database.rows(f"SELECT COUNT(*), SUM({digest}) FROM {database.reference(table)}")
    return rows, _COUNTER.sub(r"\1", _creation(database, table))


def swap_copy(database: MySQLDatabase, side: MySQLDatabase, table: TableName, copy: TableName, copied: object) -> None:
    """Give a copy its table's name, unless another program has written to the table since `copied` was taken.

    MariaDB cannot rename a locked table. So the other connection asks, and the lock is let go once that request is
    queued, where it comes before those of any waiting writers.
    """
    statement, ((number,),) = renaming(database, {table: copy}), side.rows("SELECT CONNECTION_ID()")
    is_queued = f"SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = {number} AND STATE LIKE 'Waiting for table%'"
    side.run("COMMIT")
    with ThreadPoolExecutor(1) as pool:
        database.run(f"LOCK TABLES {database.reference(table)} WRITE")
        try:
            if fingerprint(database, table) != copied:
                raise WriteError(
                    f"{database.name}: another program changed table {table.name!r} while a copy of it was given new "
                    "columns. Run the load again, or alter the table yourself first."
                )
            renamed = pool.submit(side.run, statement)
            while not (renamed.done() or database.rows(is_queued)):
                time.sleep(0.002)
        finally:
            with suppress(WriteError):
                database.run("UNLOCK TABLES")
        renamed.result()
