"""Hidden tables that take a table's name when a load commits, since no CREATE or ALTER can be undone here.

A stand-in commits with its records under its own name. One RENAME then makes both the table's: see `ledger_key`.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from rowmill.schema.errors import WriteError
from rowmill.stores.mysql import copies
from rowmill.stores.mysql.database import MySQLDatabase
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, quoted


def hidden_name(database: MySQLDatabase, table: TableName) -> TableName:
    return TableName(table.schema, database.hidden_prefix(table) + os.urandom(8).hex())


def leftovers(database: MySQLDatabase, table: TableName) -> list[str]:
    prefix = database.hidden_prefix(table)
    return [each.table.name for each in database.listed(table.schema) if each.table.name.startswith(prefix)]


def tidy(database: MySQLDatabase, table: TableName) -> None:
    """Give a renamed stand-in's records to the table, drop the other hidden tables, name its checks, and commit."""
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
    with suppress(WriteError):
        copies.restore_names(database, table)


def renaming(database: MySQLDatabase, stand_ins: dict[TableName, TableName]) -> str:
    """One statement, which does all or nothing."""
    pairs = []
    for table, hidden in stand_ins.items():
        pairs += [(table, hidden_name(database, table))] if database.listed(*table) else []
        pairs.append((hidden, table))
    return "RENAME TABLE " + ", ".join(" TO ".join(map(database.dialect.qualified, pair)) for pair in pairs)


def fingerprint(database: MySQLDatabase, table: TableName) -> object:
    """Differs once a row or the definition has changed."""
    sums = ", ".join(f"IFNULL(CRC32({database.selected(c, quoted(c.name))}), '')" for c in database.columns(table))
    digest = f"CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {sums}), 256), 15), 16, 10) AS UNSIGNED)"
    rows = database.rows(f"SELECT COUNT(*), SUM({digest}) FROM {database.reference(table)}")
    return rows, copies.COUNTER.sub(r"\1", copies.creation_of(database, table))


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
