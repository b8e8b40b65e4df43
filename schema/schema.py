"""Schema: the entities of several tables, and the references between them."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

from rowmill.schema.entity import Entity, referred
from rowmill.schema.entity_file import FORMAT_VERSION, read_entities, save_text, without_version
from rowmill.schema.errors import OptionError, listing, suggest
from rowmill.schema.names import match_names
from rowmill.schema.options.structuring import at, refuse_unknown
from rowmill.schema.overriding import override


class Link(NamedTuple):
    """A reference: the values in some columns of a table are among those in columns of its parent."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]

    @property
    def target(self) -> str:
        return ", ".join(f"{self.parent}.{name}" for name in self.parent_columns)


def reference_to(table: str, column: str) -> str:
    """As a field's `references` spells it."""
    is_plain = "." not in table and not table.startswith('"')
    return f"{table}.{column}" if is_plain else '"' + table.replace('"', '""') + f'".{column}'


def links_of(table: str, references: Iterable[tuple[str, str]], keys: Mapping[str, tuple[str, ...]]) -> list[Link]:
    """From columns with their `references`. Those that cover a parent's key of several columns are one link."""
    by_parent: dict[str, list[tuple[str, str]]] = {}
    for column, reference in dict.fromkeys(references):
        parent, parent_column = referred(reference)
        by_parent.setdefault(match_names([parent], keys)[0], []).append((column, parent_column))
    links = []
    for parent, pairs in by_parent.items():
        key = keys.get(parent, ())
        parts = [[column for column, theirs in pairs if theirs == name] for name in key]
        if len(key) > 1 and len(set(map(len, parts))) == 1:
            links += [Link(table, columns, parent, key) for columns in zip(*parts, strict=True)]
            pairs = [(column, theirs) for column, theirs in pairs if theirs not in key]
        links += [Link(table, (column,), parent, (theirs,)) for column, theirs in pairs]
    return links


def references_in(entity: Entity | None) -> list[tuple[str, str]]:
    return [(field.name, field.references) for field in entity or () if field.references]


def parents_first(tables: Collection[str], links: Iterable[Link]) -> list[str]:
    """Otherwise in the given order. A table may refer to itself, but not to one that refers back."""
    between = {(link.table, link.parent): link for link in links if link.table != link.parent and link.parent in tables}
    parents: dict[str, list[str]] = {name: [] for name in tables}
    for table, parent in between:
        parents[table].append(parent)
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        steps = (between[pair] for pair in pairwise(circle))
        shown = ", and ".join(f"{link.table}.{link.columns[0]} refers to {link.target}" for link in steps)
        raise OptionError(
            f"the references go round in a circle, so no table can be loaded first: {shown}. "
            "Take `references` off one of those fields."
        ) from None


class Schema(Mapping[str, Entity]):
    """Entities by their tables' names. A reference may also name a table that is not here, but is stored."""

    def __init__(self, tables: Mapping[str, Entity]) -> None:
        if not isinstance(tables, Mapping) or not all(isinstance(each, Entity) for each in tables.values()):
            raise OptionError("a Schema takes names with entities, such as {'orders': Entity(...)}.")
        self._tables, keys = dict(tables), {name: entity.key for name, entity in tables.items()}
        self.links = [link for name in tables for link in links_of(name, references_in(tables[name]), keys)]
        for link in (link for link in self.links if link.parent in tables):
            names = tables[link.parent].names
            if lacking := [name for name in match_names(link.parent_columns, names) if name not in names]:
                raise OptionError(
                    f"{link.table}.{link.columns[0]} refers to {link.target}, but that table has no column "
                    f"{listing(lacking)}. {suggest(lacking[0], names)}"
                )
        self.order = parents_first(tables, self.links)
        """The tables, parents first."""

    @override
    def __getitem__(self, name: str) -> Entity:
        return self._tables[name]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    @override
    def __len__(self) -> int:
        return len(self._tables)

    def with_field(self, table: str, name: str, **changes: Any) -> "Schema":
        """A copy in which one field is changed: `schema.with_field("trips", "route", references="routes.id")`."""
        if table not in self:
            raise OptionError(f"there is no table {table!r}. {suggest(table, self)}")
        return Schema(self._tables | {table: self[table].with_field(name, **changes)})

    def to_dict(self) -> dict[str, Any]:
        tables = {name: without_version(entity.to_dict()) for name, entity in self.items()}
        return {"version": FORMAT_VERSION, "tables": tables}

    @classmethod
    def from_dict(cls, content: Any) -> "Schema":
        content = without_version(content)
        if not isinstance(content, dict) or not isinstance(content.get("tables"), dict):
            raise OptionError("a schema has `tables:`, with an entity for each. `rowmill infer --each` prints one.")
        refuse_unknown(content, ["tables"], "a schema")
        tables = {}
        for name, entity in content["tables"].items():
            with at(content["tables"], name):
                tables[name] = Entity.from_dict(entity)
        with at(content, "tables"):
            return cls(tables)

    def to_yaml(self) -> str:
        from rowmill.schema.options.documents import write_document

        return write_document(self.to_dict())

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Write its file, which `entity` takes."""
        save_text(self.to_yaml(), path)

    @classmethod
    def load(cls, path: "str | os.PathLike[str]") -> "Schema":
        """Read such a file."""
        with at(content := read_entities(path)):
            return cls.from_dict(content)

    def _repr_html_(self) -> str:
        return "".join(entity.as_html(f"{name}: ") for name, entity in self.items())

    @override
    def __repr__(self) -> str:
        return "\n".join(f"{name}: {entity!r}" for name, entity in self.items())


def entity_or_schema(content: Any) -> Entity | Schema:
    return (Schema if isinstance(content, dict) and "tables" in content else Entity).from_dict(content)


def load_entity_or_schema(path: str) -> Entity | Schema:
    with at(content := read_entities(path)):
        return Schema.from_dict(content) if "tables" in content else Entity.from_file(content, path)
