"""The definition of a copy that stands in for a table whose columns change."""

import json
import re
from collections.abc import Mapping, Sequence

from rowmill.schema.errors import WriteError, listing
from rowmill.stores.mysql import queries
from rowmill.stores.mysql.database import MySQLDatabase
from rowmill.stores.mysql.dialect import EXACT, IN_UTC, ROW_KEY, ZONED, is_text, kind_of
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.existing.catalog import Catalog
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import OWN_PREFIX, TableName, quoted, scratch_table, unquoted

COUNTER = re.compile(r"(?m)^(\) ENGINE=\w+) (AUTO_INCREMENT=\d+)")
_CHECK = re.compile(r'(?m)^  CONSTRAINT ("(?:[^"]|"")+") (CHECK .*?),?$')
_TEXT = r"'(?:[^']|'')*+'"
_CHECK_NAMES = "checks"
"""The kind of record that gives, for each check of a copy, the name that it should have."""


def refuse_uncopied(database: MySQLDatabase, table: TableName) -> None:
    found = [fixture for query in queries.UNCOPIED for (fixture,) in database.ask(query, table)]
    found += [f"the foreign key from {key.child.name} to {key.parent.name}" for key in database.foreign_keys(table)]
    if found:
        raise WriteError(
            f"{database.name}: the columns of table {table.name!r} cannot change in the same commit as its rows. "
            f"That takes a copy of the table, which would lack {listing(found)}. Alter it yourself, and load again."
        )


def creation_of(database: MySQLDatabase, table: TableName) -> str:
    """Its CREATE TABLE statement, with the characters past U+FFFF that the server would show as ?."""
    database.run("SET character_set_results = binary")
    try:
        ((_, shown),) = database.rows(f"SHOW CREATE TABLE {database.reference(table)}")
    finally:
        database.run("SET character_set_results = utf8mb4")
    creation: str = shown.decode(errors="surrogateescape")
    for column in database.columns(table) if "?" in creation else ():
        start, kind = re.escape(f"\n  {quoted(column.name)} "), kind_of(column)
        if kind in ("ENUM", "SET") and (found := re.search(rf"{start}(\w+\((?:{_TEXT},?)+\))", creation)):
            creation = creation[: found.start(1)] + column.declared + creation[found.end(1) :]
        found = re.search(rf"{start}(?:[^'\n]|{_TEXT})*? DEFAULT ({_TEXT})", creation)
        if column.default and found and "?" in found[1] and kind in ("ENUM", "SET", "CHAR", "VARCHAR"):
            (default,) = database.stored_as(table, column.name, ["DEFAULT"])
            creation = creation[: found.start(1)] + default + creation[found.end(1) :]
    return creation


def make_empty(database: MySQLDatabase, table: TableName, copy: TableName) -> dict[str, str]:
    """Gives the names that its checks have for now, with the table's own. In MySQL no two in a database share one."""
    creation, (old, new) = creation_of(database, table), map(database.reference, (table, copy))
    checks = {} if database.is_mariadb else {scratch_table(None).name: name for name, _ in _CHECK.findall(creation)}
    lacks_key = bool(database.key_rules.intersection(queries.KEY_REQUIRED)) and "\n  PRIMARY KEY " not in creation
    body = creation.removeprefix(f"CREATE TABLE {quoted(table.name)} (")
    for passing, name in checks.items():
        body = body.replace(f"\n  CONSTRAINT {name} CHECK ", f"\n  CONSTRAINT {passing} CHECK ")
    shape = f"({f'{ROW_KEY},' * lacks_key}{body}" if checks or lacks_key else f"LIKE {old}"
    database.run(f"CREATE TABLE {new} {shape}")
    return {passing: unquoted(name) for passing, name in checks.items()}


def _names(catalog: Catalog) -> dict[str, str]:
    return next(iter(catalog.read(_CHECK_NAMES, json.loads)), {})


def remember_names(session: Session, table: TableName, checks: Mapping[str, str]) -> None:
    """They commit with the copy, so a later load can restore them if this one is killed."""
    catalog = Catalog(session.database, table)
    earlier = _names(catalog)
    catalog.forget(session, [_CHECK_NAMES])
    catalog.write(session, [{_CHECK_NAMES: json.dumps({new: earlier.get(old, old) for new, old in checks.items()})}])


def lacks_names(database: MySQLDatabase, table: TableName) -> bool:
    return not database.is_mariadb and bool(database.ask(queries.OWN_CHECKS, table))


def restore_names(database: MySQLDatabase, table: TableName) -> None:
    """They are free once the old table has been dropped. MySQL cannot rename a check, so each is made again."""
    if lacks_names(database, table):
        names = _names(Catalog(database, table))
        changes = [
            f"DROP CHECK {passing}, ADD CONSTRAINT {quoted(names[unquoted(passing)])} {check}"
            for passing, check in _CHECK.findall(creation_of(database, table))
            if unquoted(passing) in names
        ]
        database.run(f"ALTER TABLE {database.reference(table)} {', '.join(changes)}")


def alterations(
    database: MySQLDatabase,
    table: TableName,
    retyped: Sequence[tuple[SqlColumn, SqlColumn]],
    added: Sequence[SqlColumn],
) -> str:
    """What makes an empty copy of the table into its successor."""
    creation = creation_of(database, table)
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
    return ", ".join(changes + [counter[2] for counter in COUNTER.finditer(creation)])
