"""Propose each table's key and references. The names choose the candidates, and every row decides."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.pipeline.checks.check import Check, Gathering, Running, Surroundings
from rowmill.pipeline.loading.spec import Progress
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.planning.union import name_after
from rowmill.pipeline.proposals import naming
from rowmill.pipeline.receipt import Receipt
from rowmill.schema.arrays import Numbers, take
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, plural, quote
from rowmill.schema.formatting import joined_texts
from rowmill.schema.key_index import KeySet
from rowmill.schema.keys import complete_rows
from rowmill.schema.overriding import override
from rowmill.schema.schema import Link, Schema, links_of, parents_first, reference_to, references_in
from rowmill.schema.spool import Spool
from rowmill.schema.types import is_bytes, is_calendar

_MOST_PAIRS = 6
Key = tuple[str, ...]


class Proposal(NamedTuple):
    schema: Schema
    evidence: Mapping[str, Sequence[str]]
    """For each table, why it has its key and references, and why it lacks those that the names suggest."""
    receipt: Receipt


def propose(pipeline: Pipeline, thorough: bool = False, progress: Progress | None = None) -> Proposal:
    """One pass finds the types, and a second keeps the columns that could be keys or references."""
    notices: list[str] = []
    tables, whole = pipeline.without_outputs().split(notices), Pipeline(settings=pipeline.settings)
    for name, table in tables.items():
        whole = whole.table(name, table)
    receipt = whole.infer(thorough=thorough, progress=progress)
    receipt = attrs.evolve(receipt, notices=(*notices, *receipt.notices))
    search = _Search(tables, {name: receipt.tables[name] for name in tables}, pipeline.settings.holding_memory)
    return Proposal(search.schema(), search.evidence, receipt)


def _family(field: Field) -> str | None:
    """Of the types that keys have."""
    dtype = field.arrow
    if pa.types.is_integer(dtype) or (pa.types.is_decimal(dtype) and not dtype.scale):
        return None if field.unit else "number"
    if field.untyped or field.json or field.geometry:
        return None
    return "text" if field.type == "STRING" else "date" if is_calendar(dtype) else "bytes" if is_bytes(dtype) else None


def _declared(table: Pipeline) -> Entity:
    """What the table's entity says, or else its database."""
    if isinstance(table.entity, Entity):
        return table.entity
    (source, *others), steps = table.sources, (*table.sources[0].steps, *table.steps)
    declared = None if others else source.reader.inputs()[0].declared
    entity = declared() if declared else Entity(())
    return entity if all(name_after(steps, name) == name for name in entity.names) else Entity(())


def _selected(names: Sequence[str], table: pa.Table, places: Numbers) -> pa.Table:
    return table.select(names)


class _KeptColumns(Check):
    def __init__(self, names: Sequence[str], memory: int) -> None:
        self._names, self._memory, self._rows = names, memory, Spool[pa.Table](0)

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        self._rows = Spool(self._memory)
        return Gathering(partial(_selected, self._names), self._rows.append)

    def complete(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """The rows with no null in these columns."""
        return (take(table.select(names), complete_rows(table, names)) for table in self._rows)

    def count(self) -> int:
        return sum(map(len, self._rows))


class _Search:
    def __init__(self, tables: Mapping[str, Pipeline], receipts: Mapping[str, Receipt], memory: int) -> None:
        self._tables, self._memory = tables, memory
        self._entities = {name: receipt.entity for name, receipt in receipts.items()}
        self._rows = {name: receipt.rows_read for name, receipt in receipts.items()}
        self._declared = {name: _declared(table) for name, table in tables.items()}
        self._usable = {name: [f.name for f in entity if _family(f)] for name, entity in self._entities.items()}
        self._keys = {name: self._key_candidates(name) for name in tables}
        self._links = [link for name in tables for link in self._link_candidates(name)]
        self._kept: dict[str, _KeptColumns] = {}
        self.evidence: dict[str, list[str]] = {name: [] for name in tables}
        self._read()

    def _key_candidates(self, table: str) -> list[Key]:
        """The likeliest first."""
        entity, usable = self._entities[table], self._usable[table]
        if key := self._declared[table].key:
            return [key] if all(name in entity for name in key) else []
        owned = sorted((n for n in usable if naming.ownership(table, n)), key=lambda n: -naming.ownership(table, n))
        others = [name for other, names in self._usable.items() if other != table for name in names]
        first = [
            name
            for name in usable[:1]
            if name == entity.names[0]
            and (naming.is_identifier(name) or any(naming.are_alike(name, n) for n in others))
        ]
        identifiers = [name for name in usable if naming.is_identifier(name) or name in first][:3]
        seconds = [*filter(naming.is_ordinal, usable), *identifiers]
        pairs = ((a, b) for a in identifiers for b in seconds if b not in identifiers[: identifiers.index(a) + 1])
        return list(dict.fromkeys([*((name,) for name in (*owned, *first)), *islice(pairs, _MOST_PAIRS)]))

    def _link_candidates(self, table: str) -> Iterator[Link]:
        keys = {name: entity.key for name, entity in self._declared.items()}
        declared = links_of(table, references_in(self._declared[table]), keys)
        for link in (link for link in declared if link.parent in self._tables):
            ends = (link.table, link.columns), (link.parent, link.parent_columns)
            if all(column in self._entities[name] for name, columns in ends for column in columns):
                yield link
        for column in (name for name in self._usable[table] if not any(name in link.columns for link in declared)):
            found = [
                Link(table, (column,), parent, key)
                for parent, keys_of_parent in self._keys.items()
                for key in keys_of_parent
                if len(key) == 1 and self._may_refer(table, column, parent, key[0])
            ]
            yield from sorted(found, key=lambda link: -naming.ownership(link.parent, link.parent_columns[0]))

    def _may_refer(self, table: str, column: str, parent: str, key: str) -> bool:
        families = _family(self._entities[table][column]), _family(self._entities[parent][key])
        if (table, column) == (parent, key) or (families[0] != families[1] and families != ("number", "text")):
            return False
        return naming.points_to(table, column, parent, key)

    def _read(self) -> None:
        wanted = {name: {column for key in keys for column in key} for name, keys in self._keys.items()}
        for link in self._links:
            wanted[link.table].update(link.columns)
            wanted[link.parent].update(link.parent_columns)
        for name, table in self._tables.items():
            self._kept[name] = kept = _KeptColumns(sorted(wanted[name]), self._memory // (2 * len(self._tables)))
            if wanted[name]:
                bare = attrs.evolve(table, checks=(kept,), entity=None).select(sorted(wanted[name]))
                is_lenient = table.settings.rejects or table.settings.tolerance
                (attrs.evolve(table, checks=(kept,)) if table.entity else bare).run(
                    dry_run=True, rejects=os.devnull if is_lenient else None, union=True
                )

    def _values(self, table: str, columns: Key) -> KeySet:
        keys = KeySet([self._entities[table][name] for name in columns], self._memory // 2)
        for rows in self._kept[table].complete(columns):
            keys.add(rows.columns)
        return keys

    def _key(self, table: str) -> Key:
        doubts = []
        for key in self._keys[table]:
            keys = self._values(table, key)
            nulls = self._kept[table].count() - keys.size
            repeats = 0 if nulls else keys.size - sum(map(len, keys.distinct()))
            shown, is_named = ", ".join(key), len(key) == 1 and naming.ownership(table, key[0]) > 1
            if nulls or repeats:
                fault = f"a null in {plural(nulls, 'row')}" if nulls else f"a repeat in {plural(repeats, 'row')}"
                doubts.append(f"{shown} is not the key: it has {fault}.")
            elif keys.size >= (1 if is_named else 2) or key == self._declared[table].key:
                self.evidence[table].append(f"the key is {shown}: no repeat and no null in {plural(keys.size, 'row')}.")
                return key
        self.evidence[table] += doubts[:1] or ["no column is named like a key."]
        return ()

    def _holds(self, link: Link) -> bool:
        keys, total, found, example = self._values(link.parent, link.parent_columns), 0, 0, None
        for rows, is_found in keys.matched(self._kept[link.table].complete(link.columns), link.columns):
            total, found = total + rows.num_rows, found + int(is_found.sum())
            if example is None and not is_found.all():
                example = joined_texts(rows.slice(int(is_found.argmin()), 1).columns)[0].as_py()
        shown, is_declared = ", ".join(link.columns), bool(self._is_declared(link))
        if found == total and (total or is_declared):
            amount = "its one value is" if total == 1 else f"all {total:,} values are"
            self.evidence[link.table].append(f"{shown} refers to {link.parent}: {amount} among {link.target}.")
            return True
        if total:
            such_as = "" if example is None else f", such as {quote(example)}"
            self.evidence[link.table].append(
                f"{shown} does not refer to {link.parent}: "
                f"{link.target} lacks {total - found:,} of its {total:,} values{such_as}."
            )
        return False

    def _is_declared(self, link: Link) -> bool:
        return bool((field := self._declared[link.table].get(link.columns[0])) and field.references)

    def _is_upward(self, link: Link, keys: Mapping[str, Key]) -> bool:
        """Of two tables with one key, the parent lends its name to the key or the other, or else is the larger."""
        if link.columns != keys[link.table]:
            return True

        def rank(table: str, column: str, other: str) -> tuple[int, bool, int]:
            return naming.ownership(table, column), naming.extends(other, table), self._rows[table]

        return rank(link.table, link.columns[0], link.parent) <= rank(link.parent, link.parent_columns[0], link.table)

    def schema(self) -> Schema:
        keys, taken = {name: self._key(name) for name in self._tables}, list[Link]()
        entities = {name: attrs.evolve(entity, key=keys[name]) for name, entity in self._entities.items()}
        for link in self._links:
            is_new = not any(link.table == other.table and link.columns == other.columns for other in taken)
            is_named = link.parent_columns == keys[link.parent] and self._is_upward(link, keys)
            if is_new and (is_named or self._is_declared(link)) and not self._closes_circle(link, taken):
                taken += [link] * self._holds(link)
        for link in taken:
            for column, theirs in zip(link.columns, link.parent_columns, strict=True):
                entity, target = entities[link.table], entities[link.parent][theirs]
                field = Field(column) if target.type == "STRING" != entity[column].type else entity[column]
                field = attrs.evolve(field, references=reference_to(link.parent, theirs))
                entities[link.table] = entity.with_fields(field if each.name == column else each for each in entity)
        return Schema(entities)

    def _closes_circle(self, link: Link, taken: Sequence[Link]) -> bool:
        with suppress(OptionError):
            parents_first(self._tables, [*taken, link])
            return False
        self.evidence[link.table].append(
            f"{link.columns[0]} is not tried against {link.parent}, which refers to this table."
        )
        return True
