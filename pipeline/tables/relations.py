"""Find how the tables of a run refer to each other and to stored ones, and set the checks that this takes."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.incremental.edit import Edit
from rowmill.pipeline.planning.union import name_after
from rowmill.pipeline.tables.children import follow
from rowmill.pipeline.tables.neighbours import neighbour
from rowmill.pipeline.tables.nest import Nest
from rowmill.pipeline.tables.references import ParentKeys, Refers
from rowmill.schema.entity import Entity, referred
from rowmill.schema.errors import OptionError
from rowmill.schema.names import match_names
from rowmill.schema.schema import Link, links_of, parents_first, references_in
from rowmill.stores.ledger import Entry
from rowmill.stores.store import Neighbour, Store

_CARRIED = ("required", "unique", "references", "pattern", "max_length")


class _Own(NamedTuple):
    """The stored rows of a table that is open."""

    entity: Entity
    rows: Callable[[Sequence[str]], Iterator[pa.Table]]
    ledger: Sequence[Entry] = ()


def _stored(output: Output | None) -> Neighbour | None:
    if output and output.store and output.stored is not None and output.options and output.options.adds:
        return _Own(output.stored, output.store.scan)
    return None


class Relations:
    def __init__(self, tables: Sequence[TableLoad], stack: ExitStack) -> None:
        """The tables must be open."""
        self._stack = stack
        self._tables = {table.called or table.stored_name: table for table in tables}
        for table in tables:
            follow(table, stack, list(self._tables))
        self._leads = {name: table.lead for name, table in self._tables.items()}
        self._declared = {name: self._carry_over(table) for name, table in self._tables.items()}
        self._outside: dict[str, Neighbour] = {}
        self._parents: dict[tuple[str, tuple[str, ...]], ParentKeys] = {}
        links = [link for name in self._tables for link in self._links(name)]
        self.ordered = [self._tables[name] for name in parents_first(self._tables, links)]
        strangers = [found for name in self._tables for found in self._referring(name)]
        keys = {(link.parent, link.parent_columns) for link in (*links, *(link for link, _ in strangers))}
        self._memory = tables[0].settings.holding_memory // max(len(keys), 1)
        self._unloaded = [(link, stored, self._parent(link)) for link, stored in strangers]
        for link, parent in [(link, self._parent(link)) for link in links]:
            table = self._tables[link.table]
            table.ties.checks.append(Refers(link, parent, table.settings.rejects is not None))
            if stored := _stored(self._leads[link.table]):
                self._unloaded.append((link, stored, parent))

    def _carry_over(self, table: TableLoad) -> Entity | None:
        """With `constraints` and no entity, a table keeps its one source's rules. A merge keeps its key."""
        outputs = [each for each in table.outputs if getattr(each.writer, "constraints", False) and not each.stored]
        first = table.inputs[0] if len(table.inputs) == 1 else None
        merges = [each for each in table.outputs if each.merges and each not in outputs]
        if not ((outputs or merges) and first and first.declared) or table.entity is not None:
            return None
        source, fields = first.declared(), []
        names = {name: name_after(table.steps_of(first), name) for name in source.names}
        for field in source:
            is_inside = (
                field.references and match_names([referred(field.references)[0]], self._tables)[0] in self._tables
            )
            if name := names[field.name]:
                fields.append(attrs.evolve(field, name=name, references=field.references if is_inside else None))
        key = [name for part in source.key if (name := names[part])]
        declared = Entity(fields, key if len(key) == len(source.key) else ())
        for output in outputs:
            output.adaptations.append(partial(_with_rules, declared, _CARRIED))
        for output in merges:
            output.adaptations.append(partial(_with_rules, declared, ()))
        return declared if outputs else None

    def _entities(self, name: str) -> list[Entity]:
        lead = self._leads[name]
        found = self._tables[name].entity, self._declared[name], lead and lead.stored
        return [entity for entity in found if entity]

    def _key(self, name: str) -> tuple[str, ...]:
        lead = self._leads[name]
        keys = lead.options.key if lead and lead.options else (), *(entity.key for entity in self._entities(name))
        return next(filter(None, keys), ())

    def _links(self, name: str) -> list[Link]:
        """A store sees to its own foreign keys, but can name no line while their parent is being loaded too."""
        lead, keys = self._leads[name], {each: self._key(each) for each in self._tables}
        real = list(lead.store.foreign_keys) if lead and lead.store else []
        references = []
        for column, reference in (pair for entity in self._entities(name) for pair in references_in(entity)):
            (parent,) = match_names([referred(reference)[0]], keys)
            if parent in self._tables or self._find_outside(name, column, parent):
                keys.setdefault(parent, self._outside[parent].entity.key if parent in self._outside else ())
                references.append((column, reference))
        real = [link._replace(table=name, parent=match_names([link.parent], keys)[0]) for link in real]
        wanted = [link for link in links_of(name, references, keys) if link not in real]
        return wanted + [link for link in real if link.parent in self._tables and link.parent != name]

    def _find_outside(self, name: str, column: str, parent: str) -> bool:
        lead = self._leads[name]
        if not (lead and lead.store):
            notice = f"column {column!r} refers to table {parent!r}, which is not being read, so that is not checked."
            self._tables[name].notices.append(notice)
        elif found := self._outside.get(parent) or neighbour(lead, parent):
            self._outside[parent] = found
        else:
            raise OptionError(
                f"{lead.store.name}: column {column!r} refers to table {parent!r}, which is neither in this load nor "
                "stored beside it. Load that first, or load them together with `each=True`."
            )
        return parent in self._outside

    def _referring(self, name: str) -> Iterator[tuple[Link, Neighbour]]:
        """The stored tables outside the load whose rows it might leave without a parent."""
        lead = self._leads[name]
        if not (lead and lead.store and lead.options and lead.options.removes):
            return
        nest = self._tables[name].ties.follower
        for child, stored in lead.store.referring().items():
            is_nested = isinstance(nest, Nest) and child in nest.stored and not nest.is_tentative
            if match_names([child], self._tables)[0] not in self._tables and not is_nested:
                links = links_of(child, references_in(stored.entity), {name: self._key(name)})
                yield from ((link, stored) for link in links if link.parent == name)

    def _parent(self, link: Link) -> ParentKeys:
        if (key := (link.parent, link.parent_columns)) not in self._parents:
            table, lead = self._tables.get(link.parent), self._leads.get(link.parent)
            may_lose = bool(lead and lead.options and lead.options.removes)
            may_lose |= bool(lead and lead.merges and not set(link.parent_columns) <= set(self._key(link.parent)))
            stored = _stored(lead) if table else self._outside[link.parent]
            self._parents[key] = self._stack.enter_context(closing(ParentKeys(link, stored, self._memory, may_lose)))
            if table:
                table.ties.checks.append(self._parents[key])
        return self._parents[key]

    def staged(self, table: TableLoad) -> None:
        """A table whose files all proved bad gives none of the keys that they had."""
        for (name, _), parent in self._parents.items():
            if self._tables.get(name) is table and not table.inputs:
                parent.close()

    def finish(self, loaded: Container[str | None]) -> None:
        """Check the stored children of the tables that got no rows, and so ran no checks."""
        for link, stored, parent in self._unloaded:
            table, giver = self._tables.get(link.table), self._tables.get(link.parent)
            if parent.may_lose and giver and giver.inputs and not (table.inputs if table else link.table in loaded):
                parent.refuse_stranded(link, stored.rows(match_names(link.columns, stored.entity.names)))


def _with_rules(declared: Entity, rules: Sequence[str], entity: Entity) -> Entity:
    fields = (
        attrs.evolve(field, **{rule: getattr(source, rule) for rule in rules})
        if (source := declared.get(field.name)) and (source.type == field.type or not source.pattern)
        else field
        for field in entity
    )
    has_key = not entity.key and all(name in entity for name in declared.key)
    return attrs.evolve(entity, fields=tuple(fields), key=declared.key if has_key else entity.key)


def refuse_stranding(store: Store, edit: Edit, memory: int, going_too: Container[str]) -> None:
    """For a change outside a run, such as an undo: no stored row of another table may lose its parent."""
    name, staying = store.table_name, edit.surroundings(memory).stored
    for child, stored in store.referring().items():
        for link in links_of(child, references_in(stored.entity), {name: edit.entity.key}):
            if link.parent == name and staying and child not in going_too:
                with closing(
                    ParentKeys(link, _Own(edit.entity, lambda names: _only(names, staying)), memory, True)
                ) as keys:
                    keys.refuse_stranded(link, stored.rows(link.columns))


def _only(names: Sequence[str], rows: Callable[[Sequence[str]], Iterator[pa.Table]]) -> Iterator[pa.Table]:
    return (table.select(names) for table in rows(names))
