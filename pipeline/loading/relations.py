"""How the tables of a run refer to each other and to stored ones, and the checks that this takes."""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.check import Check
from rowmill.pipeline.checks.parents import ParentKeys, Refers
from rowmill.pipeline.loading.outputs import Output
from rowmill.pipeline.loading.table import Table
from rowmill.pipeline.planning.union import carried_name, name_after
from rowmill.schema.entity import Entity, Field, referred
from rowmill.schema.errors import OptionError, listing
from rowmill.schema.inference.notices import Notice
from rowmill.schema.names import match_names
from rowmill.schema.schema import Link, links_of, parents_first, references_in
from rowmill.stores.ledger import Entry, keeps_history
from rowmill.stores.store import Neighbour

_CARRIED = ("required", "unique", "references", "pattern", "max_length")


class _Own(NamedTuple):
    """The stored rows of a table that is open."""

    entity: Entity
    rows: Callable[[Sequence[str]], Iterator[pa.Table]]
    ledger: Sequence[Entry] = ()


def _stored(output: Output | None) -> Neighbour | None:
    if output and output.store and output.stored and output.rule.keeps_rows:
        return _Own(output.stored, output.store.scan)
    return None


def _is_constrained(output: Output) -> bool:
    return bool(getattr(output.writer, "constraints", False)) and not output.stored


def _leads(start: str, end: str, links: Sequence[Link]) -> bool:
    reached = {start}
    while more := {link.parent for link in links if link.table in reached} - reached:
        reached |= more
    return end in reached


def _follow_source(table: Table) -> None:
    """Tell each store which of its columns come unchanged from a database, and what they are there."""
    (input,), steps = table.inputs, table.steps_of(table.inputs[0])
    stores = [each.store for each in table.outputs if each.store and (each.stored is None or each.rule.evolves)]
    if stores and input.queryable and table.spec.entity is None:
        finals = {name: carried_name(steps, name) for name in input.queryable.columns}
        for store in stores:
            store.follow({final: input.queryable.columns[name] for name, final in finals.items() if final})


class Relations:
    """Found once for a run."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = {table.name: table for table in tables}
        self._declared = {table: self._declared_by_source(table) for table in tables}
        self._keys = {name: self.key_of(table) for name, table in self.tables.items()}
        self.outside: dict[str, Neighbour] = {}
        """The stored parents that the run does not load."""
        self._unchecked: list[Link] = []
        """Those that close a circle. A database vouches for them."""
        self.links = self._without_circles([link for table in self.tables.values() for link in self._links(table)])
        self.ordered = [self.tables[name] for name in parents_first(self.tables, self.links)] if self.links else tables
        self.referring = [found for table in self.tables.values() for found in self._referring(table)]
        """The stored tables outside the run whose rows it might leave without a parent."""
        self._refuse_versioned_parents()
        for table in (each for each in tables if len(each.inputs) == 1 and each.inputs[0].queryable):
            _follow_source(table)

    def _without_circles(self, links: list[Link]) -> list[Link]:
        """An optional reference gives way first, since rows can be loaded before it is filled in."""

        def is_required(link: Link) -> bool:
            fields = (entity.get(link.columns[0]) for entity in self._entities(self.tables[link.table]))
            return any(field and field.required for field in fields)

        kept: list[Link] = []
        for link in sorted(links, key=lambda link: not is_required(link)):
            table = self.tables[link.table]
            is_vouched = table.spec.entity is None and (self._declared[table] or (table.lead and table.lead.stored))
            if is_vouched and link.table != link.parent and _leads(link.parent, link.table, kept):
                self._leave_to_store(table, link)
            else:
                kept.append(link)
        return [link for link in links if link in kept]

    def _leave_to_store(self, table: Table, link: Link) -> None:
        self._unchecked.append(link)
        for output in (each for each in table.outputs if _is_constrained(each)):
            if not (output.store and output.store.refer_at_commit(link)):
                notice = f"{listing(link.columns)} gets no foreign key to {link.target}, as that table refers back."
                table.notices.append(Notice(notice))

    def _refuse_versioned_parents(self) -> None:
        for link in (*self.links, *dict(self.referring)):
            lead = self.tables[link.parent].lead if link.parent in self.tables else None
            ledger = self.outside[link.parent].ledger if link.parent in self.outside else ()
            if (lead and lead.rule.keeps_history) or keeps_history(ledger):
                raise OptionError(
                    f"table {link.table!r} refers to {link.target}, which has a row for each version under "
                    "`keep_history`. Keep the history in a table of its own, or leave out the reference."
                )

    def parents_of(self, table: Table) -> list[Table]:
        parents = (link.parent for link in self.links if link.table == table.name != link.parent)
        return [self.tables[name] for name in parents if name in self.tables]

    def carried_over(self, table: Table, output: Output, entity: Entity) -> Entity:
        """With `constraints` and no entity, a table keeps its one source's rules. A merge keeps its key."""
        if not (declared := self._declared[table]) or not (_is_constrained(output) or output.rule.merges):
            return entity
        rules = _CARRIED * (_is_constrained(output) and table.spec.entity is None)
        fields = (
            attrs.evolve(field, **{rule: getattr(source, rule) for rule in rules})
            if (source := declared.get(field.name)) and (source.type == field.type or not source.pattern)
            else field
            for field in entity
        )
        circular = {name for link in self._unchecked if link.table == table.name for name in link.columns}
        fields = (attrs.evolve(field, references=None) if field.name in circular else field for field in fields)
        has_key = not entity.key and all(name in entity for name in declared.key)
        return attrs.evolve(entity, fields=tuple(fields), key=declared.key if has_key else entity.key)

    def _declared_by_source(self, table: Table) -> Entity | None:
        first = table.inputs[0] if len(table.inputs) == 1 else None
        is_constrained = table.spec.entity is None and any(map(_is_constrained, table.outputs))
        lacks_key = any(each.rule.merges and not (each.stored and each.stored.key) for each in table.outputs)
        if not ((is_constrained or lacks_key) and first and first.declared):
            return None
        source, fields = first.declared(), []
        names = {name: name_after(table.steps_of(first), name) for name in source.names}
        for field in source:
            is_inside = field.references and match_names([referred(field.references)[0]], self.tables)[0] in self.tables
            if name := names[field.name]:
                fields.append(attrs.evolve(field, name=name, references=field.references if is_inside else None))
        key = [name for part in source.key if (name := names[part])]
        kept = fields if is_constrained else (Field(name) for name in key)
        return Entity(kept, key if len(key) == len(source.key) else ())

    def _entities(self, table: Table) -> list[Entity]:
        declared = self._declared[table] if any(map(_is_constrained, table.outputs)) else None
        return [entity for entity in (table.spec.entity, declared, table.lead and table.lead.stored) if entity]

    def key_of(self, table: Table) -> tuple[str, ...]:
        keys = table.lead.rule.key if table.lead else (), *(entity.key for entity in self._entities(table))
        return next(filter(None, keys), ())

    def _links(self, table: Table) -> list[Link]:
        """A store sees to its own foreign keys, but can name no line while their parent is being loaded too."""
        if table.spec.undo:
            return []
        name, keys = table.name, self._keys
        real = list(table.lead.store.foreign_keys) if table.lead and table.lead.store else []
        references = []
        for column, reference in (pair for entity in self._entities(table) for pair in references_in(entity)):
            (parent,) = match_names([referred(reference)[0]], keys)
            if parent in self.tables or self._find_outside(table, column, parent):
                keys.setdefault(parent, self.outside[parent].entity.key if parent in self.outside else ())
                references.append((column, reference))
        real = [link._replace(table=name, parent=match_names([link.parent], keys)[0]) for link in real]
        wanted = [link for link in links_of(name, references, keys) if link not in real]
        return wanted + [link for link in real if link.parent in self.tables and link.parent != name]

    def _find_outside(self, table: Table, column: str, parent: str) -> bool:
        if not (table.lead and table.lead.store):
            notice = f"column {column!r} refers to table {parent!r}, which is not being read, so that is not checked."
            table.notices.append(Notice(notice))
        elif found := self.outside.get(parent) or table.lead.place.neighbour(parent):
            self.outside[parent] = found
        else:
            raise OptionError(
                f"{table.lead.name}: column {column!r} refers to table {parent!r}, which is neither in this load nor "
                "stored beside it. Load that first, or load them together with `each=True`."
            )
        return parent in self.outside

    def _referring(self, table: Table) -> Iterator[tuple[Link, Neighbour]]:
        lead, lists = table.lead, table.lists
        may_strand = lead and (lead.rule.deletes or lead.rule.keeps_history)
        for child, stored in lead.store.referring().items() if lead and lead.store and may_strand else ():
            is_nested = lists and child in lists.children and not lists.is_tentative
            if match_names([child], self.tables)[0] not in self.tables and not is_nested:
                links = links_of(child, references_in(stored.entity), {table.name: self.key_of(table)})
                yield from ((link, stored) for link in links if link.parent == table.name)


class References:
    """For one attempt: each parent gathers its keys, and its children look for theirs among them."""

    def __init__(self, relations: Relations, memory: int) -> None:
        self._relations = relations
        links = {(link.parent, link.parent_columns): link for link in (*relations.links, *dict(relations.referring))}
        self._keys = {key: self._parent_keys(link, memory // len(links)) for key, link in links.items()}

    def _parent_keys(self, link: Link, memory: int) -> ParentKeys:
        if not (table := self._relations.tables.get(link.parent)):
            return ParentKeys(link, self._relations.outside[link.parent], memory, may_lose=False)
        rule, is_key = table.lead and table.lead.rule, set(link.parent_columns) <= set(self._relations.key_of(table))
        return ParentKeys(
            link, _stored(table.lead), memory, bool(rule and (rule.deletes or (rule.merges and not is_key)))
        )

    def checks_of(self, table: Table) -> list[Check]:
        gathering = [keys for (parent, _), keys in self._keys.items() if parent == table.name]
        own, sets_aside = (
            (link for link in self._relations.links if link.table == table.name),
            bool(table.settings.rejects),
        )
        return [*gathering, *(Refers(link, self._keys[link.parent, link.parent_columns], sets_aside) for link in own)]

    def refuse_stranded(self, loaded: Container[str]) -> None:
        """Check the stored children of the tables that got rows, unless those got rows too and so were checked."""
        tables = self._relations.tables
        idle = [(link, _stored(tables[link.table].lead)) for link in self._relations.links]
        for link, stored in [*self._relations.referring, *idle]:
            keys = self._keys[link.parent, link.parent_columns]
            if stored and keys.may_lose and link.parent in loaded and link.table not in loaded:
                keys.refuse_stranded(link, stored.rows(match_names(link.columns, stored.entity.names)))
