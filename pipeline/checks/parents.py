"""The two checks of a reference: one gathers the parent's keys, and the other holds a table's rows to them."""

from collections.abc import Iterable, Sequence
from functools import partial

import attrs
import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.checks.check import Check, RowsAtFault, Running, Surroundings
from rowmill.pipeline.checks.stored_rows import StoredRows, replacing_keys
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask, Numbers, from_numpy, to_numpy
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import CheckError, OptionError, listing, plural, quote, suggest
from rowmill.schema.formatting import joined_texts
from rowmill.schema.key_index import KeyIndex, KeySet, comparable, numbered
from rowmill.schema.keys import complete_rows
from rowmill.schema.names import match_names
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.schema import Link
from rowmill.stores.store import Neighbour

_STORED = -1
_ADVICE = "Add the row that it refers to, or correct the value."


def _present(names: Sequence[str], entity: Entity) -> list[str]:
    """As the entity spells them, if it has them all."""
    found = match_names(names, entity.names)
    return found if all(name in entity for name in found) else []


class ParentKeys(Check):
    """The values that some columns of a table will have once the load has landed."""

    def __init__(self, link: Link, stored: Neighbour | None, memory: int, may_lose: bool) -> None:
        """`stored` serves if the load gives those columns no rows. `may_lose` says that stored values may go."""
        self._link, self._stored, self._memory, self.may_lose = link, stored, memory, may_lose
        self._keys: KeySet | None = None
        self._fields: list[Field] = []

    def _begin(self, entity: Entity) -> KeySet:
        link = self._link
        if not (names := _present(link.parent_columns, entity)):
            raise OptionError(
                f"{link.table}.{link.columns[0]} refers to {link.target}, which that table lacks. "
                f"{suggest(link.parent_columns[0], entity.names)}"
            )
        self.close()
        self._fields, self._keys = [entity[name] for name in names], KeySet(len(names), self._memory)
        return self._keys

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        if self._stored and not _present(self._link.parent_columns, entity):
            return _Idle()
        return _Collecting(self._begin(entity), self._fields, entity, surroundings)

    def known(self) -> tuple[KeySet, list[Field]]:
        if self._keys is None:
            keys = self._begin(self._stored.entity if self._stored else Entity(map(Field, self._link.parent_columns)))
            for table in self._stored.rows([field.name for field in self._fields]) if self._stored else ():
                _add_stored(keys, self._fields, table)
        assert self._keys
        return self._keys, self._fields

    def close(self) -> None:
        """After this, `known` gives the stored values, unless the table is staged again."""
        keys, self._keys = self._keys, None
        if keys:
            keys.close()

    def refuse_stranded(self, link: Link, stored: Iterable[pa.Table]) -> None:
        """Stored rows of a child, in the link's columns, must not lose their parent."""
        (keys, fields), count, example = self.known(), 0, ""

        def sought() -> Iterable[pa.Table]:
            for table in stored:
                values, has_key = comparable(table.columns, fields)
                yield numbered([*values, *arrays.take(table, has_key).columns])

        for table, is_found in keys.matched(sought()):
            if not is_found.all():
                count += int(np.count_nonzero(~is_found))
                example = joined_texts(table.slice(int(is_found.argmin()), 1).columns[len(fields) :])[0].as_py()
        if count:
            raise CheckError(
                f"this would leave {plural(count, 'stored row')} of table {link.table!r} without a parent: "
                f"{listing(link.columns)} is {quote(example)} in one, which would not be in {link.target}. "
                "Keep those parents, or remove their children first or in the same load."
            )


def _add_stored(keys: KeySet, fields: Sequence[Field], table: pa.Table) -> None:
    values, _ = comparable(table.columns, fields)
    keys.add(values, from_numpy(np.full(len(values[0]), _STORED, np.int64)))


def _nothing(table: pa.Table, places: Numbers) -> None:
    return None


class _Idle(Running):
    def __init__(self) -> None:
        self.summarize = _nothing

    @override
    def add(self, summary: None) -> None:
        pass

    @override
    def finish(self) -> None:
        pass


Gathered = tuple[list[pa.Array], Numbers, pa.Table | None]
"""Exact keys, the places of their rows, and what a merge replaces."""


def _gather(fields: Sequence[Field], merge_key: Sequence[str], table: pa.Table, places: Numbers) -> Gathered:
    values, has_key = comparable([table[field.name] for field in fields], fields)
    return values, places[has_key], replacing_keys(table, merge_key)


class _Collecting(Running):
    def __init__(self, keys: KeySet, fields: Sequence[Field], entity: Entity, surroundings: Surroundings) -> None:
        self._keys, names = keys, [field.name for field in fields]
        if set(names) <= set(surroundings.merge_key):
            # A row that takes another's place has the same values.
            surroundings = surroundings._replace(merge_key=())
        self._stored = StoredRows(entity, names, surroundings, partial(_add_stored, keys, fields))
        self.summarize = partial(_gather, fields, self._stored.merge_key)
        self._stored.read(self)

    @override
    def add(self, summary: Gathered) -> None:
        self._keys.add(summary[0], from_numpy(summary[1]))
        self._stored.replace(summary[2])

    @override
    def finish(self) -> None:
        self._stored.finish()

    @override
    def close(self) -> None:
        self._stored.close()


@attrs.frozen(eq=False)
class Refers(Check):
    """Each row with no null in the link's columns has a parent."""

    link: Link
    parent: ParentKeys
    sets_aside: bool

    @property
    def is_own(self) -> bool:
        """Whether the table refers to itself."""
        return self.link.parent == self.link.table

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        columns = _present(self.link.columns, entity)
        return _Seeking(self, columns, entity, surroundings) if columns else _Idle()


@attrs.frozen(eq=False)
class _Probe:
    """Refuses orphans on the workers, where it has the parent's keys. Otherwise it gives what is to be sought."""

    columns: Sequence[str]
    fields: Sequence[Field]
    index: KeyIndex | None
    merge_key: Sequence[str]
    reason: str

    def __call__(self, table: pa.Table, places: Numbers) -> Gathered:
        columns = [table[name] for name in self.columns]
        values, has_key = comparable(columns, self.fields)
        is_orphan: Mask = complete_rows(table, self.columns)
        is_orphan[has_key] = self.index.find(values) < 0 if self.index else False
        if is_orphan.any():
            refuse(RowErrors.where(is_orphan, ", ".join(self.columns), joined_texts(columns), self.reason, _ADVICE))
        replacing = replacing_keys(table, self.merge_key)
        return ([], places[:0], replacing) if self.index else (values, places[has_key], replacing)


class _Seeking(Running):
    def __init__(self, check: Refers, columns: list[str], entity: Entity, surroundings: Surroundings) -> None:
        self._check, self._columns, link = check, columns, check.link
        self._keys, fields = check.parent.known()
        self._is_own, self._reason = check.is_own, f"is not in {link.target}"
        self._sought, self._staying = (KeySet(len(columns), surroundings.memory) for _ in range(2))
        if not check.parent.may_lose:
            surroundings = Surroundings(surroundings.memory)
        self._stored = StoredRows(entity, columns, surroundings, lambda table: self._staying.add(table.columns))
        index = None if self._is_own else self._keys.index()
        self.summarize = _Probe(columns, fields, index, self._stored.merge_key, self._reason)
        self._stored.read(self)

    @override
    def add(self, summary: Gathered) -> None:
        if summary[0]:
            self._sought.add(summary[0], from_numpy(summary[1]))
        self._stored.replace(summary[2])

    @override
    def finish(self) -> None:
        if self._sought.size:
            matches = self._keys.matched(self._sought.tables())
            places = np.concatenate([to_numpy(table.columns[-1])[~is_found] for table, is_found in matches])
            if len(places):
                places = self._with_descendants(places) if self._is_own and self._check.sets_aside else places
                raise RowsAtFault(np.unique(places), self._columns, self._reason, _ADVICE)
        self._stored.finish()
        if self._staying.size:
            self._check.parent.refuse_stranded(self._check.link, self._staying.tables())

    def _with_descendants(self, orphans: Numbers) -> Numbers:
        """In a table that refers to itself. Each round looks twice as many generations up as the one before."""
        pairs = [
            (to_numpy(table.columns[-1]), np.where(rows < 0, _STORED, to_numpy(own.columns[-1])[rows]) if own else rows)
            for table, own, rows in self._keys.joined(self._sought.tables())
        ]
        places, parents = map(np.concatenate, zip(*pairs, strict=True))
        order = np.argsort(places)
        places, parents = places[order], parents[order]
        above = np.searchsorted(places, parents).clip(max=len(places) - 1)
        above, is_lost = np.where(places[above] == parents, above, np.arange(len(places))), np.isin(places, orphans)
        for _ in range(len(places).bit_length()):
            is_lost, above = is_lost | is_lost[above], above[above]
        lost: Numbers = places[is_lost]
        return lost

    @override
    def close(self) -> None:
        for each in (self._sought, self._staying, self._stored):
            each.close()
