"""Make an entity's key, `unique` fields and references real in a table, with the store's own UUID and JSON types."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.schema.entity import Entity, Field, referred
from rowmill.schema.errors import listing
from rowmill.schema.names import match_names
from rowmill.schema.schema import links_of, references_in
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.declared import UUID
from rowmill.stores.sql.syntax.names import TableName, name_list, quoted


class Target(NamedTuple):
    """A table as a foreign key sees it."""

    sql: str
    key: tuple[str, ...]
    unique: Sequence[str]

    @classmethod
    def of(cls, sql: str, entity: Entity) -> "Target":
        return cls(sql, entity.key, [field.name for field in entity if field.unique])


def clauses(name: str, entity: Entity, targets: Mapping[str, Target], skip: Callable[[str], None]) -> Iterator[str]:
    """For CREATE TABLE. `skip` is told of each reference whose columns are no key of one of the targets."""
    if entity.key:
        yield f"PRIMARY KEY ({name_list(entity.key)})"
    yield from (f"UNIQUE ({quoted(f.name)})" for f in entity if f.unique and (f.name,) != entity.key)
    for link in links_of(name, references_in(entity), {table: target.key for table, target in targets.items()}):
        target = targets.get(link.parent) or Target("", (), ())
        theirs = tuple(match_names(link.parent_columns, [*target.key, *target.unique]))
        if theirs == target.key or (len(theirs) == 1 and theirs[0] in target.unique):
            yield f"FOREIGN KEY ({name_list(link.columns)}) REFERENCES {target.sql} ({name_list(theirs)})"
        else:
            skip(f"{listing(link.columns)} gets no foreign key to {link.target}")


def publish_constrained(
    session: Session, table: TableName, filled: TableName, entity: Entity, columns: Sequence[SqlColumn]
) -> None:
    """The filled table takes the name, whether or not another has it."""
    database, targets = session.database, dict[str, Target]()
    for parent in {referred(reference)[0] for _, reference in references_in(entity)}:
        if session.dialect.fold(parent) == session.dialect.fold(table.name):
            targets |= {parent: Target.of(session.referred(table), entity)} if session.refers_to_itself else {}
        elif found := database.locate(TableName(table.schema, parent)):
            stored = StoredTable(database, found.table)
            unique = Target.of("", stored.entity).unique if stored.constraints is not None else ()
            targets[parent] = Target(session.referred(found.table), stored.real_key, unique)

    def skip(what: str) -> None:
        session.notices.append(f"{what}, as {session.dialect.title} cannot enforce one there. rowmill still checks it.")

    found_clauses = list(clauses(table.name, entity, targets, skip))
    final = [
        attrs.evolve(
            column,
            declared=_own_type(session, filled, entity[column.name], column),
            not_null=column.not_null or column.name in entity.key,
        )
        for column in columns
    ]
    if not (found_clauses or references_in(entity)):
        session.notices.append("it has no key or references to make real. Give them in an entity, or give a `key`.")
    session.constrain(table, filled, list(zip(columns, final, strict=True)), found_clauses)


def use_jsonb(
    session: Session, table: TableName, filled: TableName, entity: Entity, columns: Sequence[SqlColumn]
) -> None:
    """For a table without constraints. A column that was text in the table that it replaces stays so, for its views."""
    wanted = [each for each in columns if entity[each.name].json or pa.types.is_nested(entity[each.name].arrow)]
    wanted = [each for each in wanted if not each.parsed]
    before = StoredTable(session.database, table).columns if wanted and session.database.locate(table) else {}
    wanted = [each for each in wanted if each.name not in before or before[each.name].declared.upper() == "JSONB"]
    fitting = (each for each in wanted if _own_type(session, filled, entity[each.name], each) == "JSONB")
    session.retype_texts(filled, {each.name: "JSONB" for each in fitting})


def _keeps_in_jsonb(dtype: pa.DataType) -> bool:
    """JSONB has no NaN or -0.0, and sorts and merges an object's keys, which for a map are data."""
    inner = (dtype.field(position).type for position in range(dtype.num_fields))
    return not (pa.types.is_floating(dtype) or pa.types.is_map(dtype)) and all(map(_keeps_in_jsonb, inner))


def _own_type(session: Session, filled: TableName, field: Field, column: SqlColumn) -> str:
    """The first of the store's types for such text in which no value would change."""
    is_nested = pa.types.is_nested(field.arrow)
    wanted = ["UUID"] if field.pattern == UUID else ["JSONB", "JSON"] if field.json else []
    if is_nested and _keeps_in_jsonb(field.arrow):
        wanted = ["JSONB"]
    for declared in wanted if column.dtype == pa.string() and not column.parsed else ():
        if declared in session.text_types and session.holds_text(filled, column.name, declared, not is_nested):
            return declared
    return column.declared


def is_rebuildable(stored: StoredTable, is_replaced: Callable[[str], bool], recreate: bool, seen: Any = ()) -> bool:
    """Whether a replace may drop a table: it has only constraints that rowmill made, and its children go with it."""
    children = {key.child for key in stored.referrers if key.child != stored.table and key.child not in seen}
    made = stored.constraints
    return (recreate or (made is not None and set(stored.user_objects(with_referrers=False)) <= set(made))) and all(
        is_replaced(child.name)
        and is_rebuildable(StoredTable(stored.database, child), is_replaced, recreate, (*seen, stored.table))
        for child in children
    )


def delete_children_first(session: Session, stages: Iterable[Any]) -> None:
    """Children give up their old rows first, so that those do not hold on to the rows that their parents lose."""
    waiting = {stage.table: stage for stage in stages if session.database.locate(stage.table)}
    loading, cleared = set(waiting), set[TableName]()

    def visit(table: TableName) -> None:
        stage, stored = waiting.pop(table), StoredTable(session.database, table)
        children = {key.child for key in stored.referrers} - {table}
        for child in children:
            if child in waiting:
                visit(child)
        has_parent = any(key.parent in loading - {table} for key in stored.references)
        if has_parent and stage.release_old_rows(is_free=children <= cleared):
            cleared.add(table)

    while waiting:
        visit(next(iter(waiting)))
