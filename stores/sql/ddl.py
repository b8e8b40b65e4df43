"""The CREATE TABLE statement for an entity."""

import attrs

from rowmill.readers.registry import format_marked, formats
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, suggest
from rowmill.schema.schema import Schema
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.syntax.dialect import with_clauses
from rowmill.stores.sql.syntax.names import TableName, quoted
from rowmill.stores.sql.writer import SqlWriter


def create_table(entity: Entity, table: str | TableName, dialect: str) -> str:
    """The statement for the table that a load would make. `dialect` names a SQL store.

    `table` is read as `table` or `schema.table`, so a name that has a dot goes in double quotes.
    """
    name = TableName.parse(table) if isinstance(table, str) else table
    return _session_of(dialect).store.dialect.create_table(name, entity.enforced())


def create_tables(schema: Schema, dialect: str) -> str:
    """The statements for a schema's tables, parents first, with the constraints that a load could make."""
    from rowmill.stores.sql.staging.constraints import Target, clauses

    session, statements = _session_of(dialect), []
    entities = {name: schema[name].enforced() for name in schema.order}
    for name, entity in entities.items():
        others = (each for each in entities if each != name or session.refers_to_itself)
        targets = {each: Target.of(quoted(each), entities[each]) for each in others}
        entity = entity.with_fields(attrs.evolve(f, required=True) if f.name in entity.key else f for f in entity)
        creation = create_table(entity, TableName(None, name), dialect)
        made = list(clauses(name, entity, targets, lambda _: None)) if session.takes_constraints else []
        statements.append(with_clauses(creation, made))
    return "\n\n".join(statements)


def _session_of(dialect: str) -> type[Session]:
    found = format_marked(f"{dialect.lower()}://", "writer")
    if not found or not issubclass(writer := found.load("writer"), SqlWriter):
        known = [each.name for each in formats("writer") if issubclass(each.load("writer"), SqlWriter)]
        raise OptionError(f"unknown SQL dialect {dialect!r}. {suggest(dialect, known)}")
    return writer.session
