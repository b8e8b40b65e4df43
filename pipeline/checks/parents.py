"""The checks of a reference: one gathers the parent's keys, and another holds a table's rows to them."""

from collections.abc import Iterable, Sequence
from functools import partial

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.checks.check import (
    STORED,
    Check,
    Gathering,
    RowsAtFault,
    Running,
    Surroundings,
    placed_keys,
    stored_keys,
)
from rowmill.schema.arrays import Numbers, from_numpy, to_numpy
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import CheckError, OptionError, listing, plural, quote, suggest
from rowmill.schema.formatting import joined_texts
from rowmill.schema.key_index import KeyIndex, KeySet, numbered
from rowmill.schema.keys import complete_rows
from rowmill.schema.names import match_names
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.schema import Link
from rowmill.schema.spool import Spool
from rowmill.stores.store import Neighbour, Reference

REFERENCES = "references"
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

    def _begin(self, entity: Entity) -> KeySet:
        link = self._link
        if not (names := _present(link.parent_columns, entity)):
            raise OptionError(
                f"{link.table}.{link.columns[0]} refers to {link.target}, which that table lacks. "
                f"{suggest(link.parent_columns[0], entity.names)}"
            )
        self._keys = KeySet([entity[name] for name in names], self._memory)
        return self._keys

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        if self._stored and not _present(self._link.parent_columns, entity):
            return Gathering()
        keys = self._begin(entity)
        for table in surroundings.complete_rows(entity, keys.names):
            keys.add(stored_keys(table))
        return Gathering(partial(placed_keys, keys.names), keys.add)

    def known(self) -> KeySet:
        """Each key carries the place of its row."""
        if self._keys:
            return self._keys
        keys = self._begin(self._stored.entity if self._stored else Entity(map(Field, self._link.parent_columns)))
        for table in self._stored.rows(keys.names) if self._stored else ():
            keys.add(stored_keys(table))
        return keys

    def refuse_stranded(self, link: Link, stored: Iterable[pa.Table]) -> None:
        """Stored rows of a child, in the link's columns, must not lose their parent."""
        count, example, by = 0, "", _positions(link.columns)
        for table in self.known().without((numbered(stored_keys(table)) for table in stored), by):
            count, example = count + table.num_rows, joined_texts(table.select(by).slice(0, 1).columns)[0].as_py()
        if count:
            raise CheckError(
                f"this would leave {plural(count, 'stored row')} of table {link.table!r} without a parent: "
                f"{listing(link.columns)} is {quote(example)} in one, which would not be in {link.target}. "
                "Keep those parents, or remove their children first or in the same load."
            )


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

    @property
    def _reason(self) -> str:
        return f"is not in {self.link.target}"

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        if not (columns := _present(self.link.columns, entity)):
            return Gathering()
        sought, staying = (Spool[pa.Table](surroundings.memory // 4) for _ in range(2))
        for table in surroundings.complete_rows(entity, columns) if self.parent.may_lose else ():
            staying.append(table)
        finish = partial(self._finish, columns, sought, staying)
        # Where all of the parent's keys are at hand, the workers refuse the orphans.
        if not self.is_own and (whole := self.parent.known().whole()):
            return Gathering(partial(_refuse_orphans, columns, whole.index, self._reason), finish=finish)
        return Gathering(partial(placed_keys, columns), lambda keys: sought.append(numbered(keys)), finish)

    def _finish(self, columns: Sequence[str], sought: Spool[pa.Table], staying: Spool[pa.Table]) -> None:
        keys, by = self.parent.known(), _positions(columns)
        if sought and (found := [to_numpy(table.columns[-1]) for table in keys.without(sought, by)]):
            orphans = np.concatenate(found)
            orphans = _with_descendants(orphans, keys, sought, by) if self.is_own and self.sets_aside else orphans
            raise RowsAtFault(orphans, columns, self._reason, _ADVICE, REFERENCES)
        if staying:
            self.parent.refuse_stranded(self.link, staying)


def _positions(columns: Sequence[str]) -> list[str]:
    return list(map(str, range(len(columns))))


def _refuse_orphans(names: Sequence[str], parents: KeyIndex, reason: str, table: pa.Table, places: Numbers) -> None:
    if (is_orphan := complete_rows(table, names) & (parents.find(table.select(names).columns) < 0)).any():
        refuse([RowErrors.across(table, names, np.flatnonzero(is_orphan), reason, _ADVICE, rule=REFERENCES)])


def _with_descendants(orphans: Numbers, keys: KeySet, sought: Iterable[pa.Table], by: Sequence[str]) -> Numbers:
    """In a table that refers to itself. Each round looks twice as many generations up as the one before."""
    pairs = [
        (to_numpy(table.columns[-1]), own[found])
        for bucket, matches in keys.beside(sought, by)
        for own in [np.append(to_numpy(bucket.carried[0]), STORED)]
        for table, found in matches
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


@attrs.frozen
class HasParent(Check):
    """For a foreign key that the store declares. The store compares, by its own rules and with its own indexes."""

    reference: Reference

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        rows = Spool[pa.Table](surroundings.memory)
        return Gathering(partial(_placed, self.reference.needs), rows.append, partial(self._finish, rows))

    def _finish(self, rows: Iterable[pa.Table]) -> None:
        if len(places := self.reference.orphans(filter(len, rows))):
            reason = f"refers to no row of table {self.reference.parent!r}"
            advice = "Its foreign key forbids that. Load that table first, or correct the value."
            raise RowsAtFault(places, self.reference.columns, reason, advice)


def _placed(names: Sequence[str], table: pa.Table, places: Numbers) -> pa.Table:
    return numbered([*table.select(names).columns, from_numpy(places)])
