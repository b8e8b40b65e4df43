"""The check that no two rows agree in some columns."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import attrs
import numpy as np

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
from rowmill.schema.arrays import Numbers, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, listing
from rowmill.schema.key_index import KeySet
from rowmill.schema.options.declaring import about, as_names
from rowmill.schema.overriding import override


def _distinct_names(value: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(as_names(value)))


@attrs.frozen
class Unique(Check):
    """No two rows, new or stored, agree in all of these columns. As in SQL, a row with a null in one is exempt."""

    columns: tuple[str, ...] = attrs.field(converter=_distinct_names, metadata=about("The columns, taken together."))

    rule, warns = "unique", False

    def __attrs_post_init__(self) -> None:
        if not self.columns:
            raise OptionError("unique needs at least one column.")

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        keys = KeySet([entity[name] for name in self.columns], surroundings.memory)
        # In a merge on some of these columns, a stored row that a new one agrees with is replaced by it.
        if not (self.warns or (surroundings.merge_key and set(surroundings.merge_key) <= set(self.columns))):
            rivals = surroundings._replace(stored=surroundings.agreeing or surroundings.stored)
            for table in rivals.complete_rows(entity, self.columns):
                keys.add(stored_keys(table))
        return Gathering(partial(placed_keys, self.columns), keys.add, partial(self._refuse_repeats, keys))

    def _refuse_repeats(self, keys: KeySet) -> None:
        pairs = [np.zeros((2, 0), np.int64)]
        for bucket in (each for each in keys.buckets() if not each.index.is_unique):
            order, leads = bucket.in_groups()
            places = to_numpy(bucket.carried[0])[order]
            repeating = np.flatnonzero(~leads & (places != STORED))
            pairs.append(np.stack([places[repeating], places[repeating - 1]]))
        repeats, rivals = np.hstack(pairs)
        if len(repeats):
            kinds = {"a stored": (rivals == STORED).any(), "an earlier": (rivals != STORED).any()}
            advice = f"Each row needs its own {listing(self.columns)}. Remove the repeats"
            advice += ", or use mode merge with that key to replace stored rows." if kinds["a stored"] else "."
            reason = f"repeats {' or '.join(kind for kind in kinds if kinds[kind])} row"
            raise RepeatFault(repeats, rivals, self.columns, reason, advice, self.rule, self.warns)


@attrs.frozen
class _Implied(Unique):
    """One that only warns is compared among the rows of this load."""

    rule: str
    warns: bool


def implied_by(entities: Sequence[Entity], required: tuple[str, ...] = (), but: tuple[str, ...] = ()) -> list[Check]:
    """The checks that keys and `unique` fields imply, on the columns of the first entity. A store may require one."""
    fields = sorted((f for entity in entities for f in entity if f.unique), key=lambda field: not field.warns)
    kinds: dict[tuple[str, ...], tuple[str, bool]] = {(field.name,): ("unique", field.warns) for field in fields}
    kinds |= dict.fromkeys([required, *(entity.key for entity in entities)], ("key", False))
    wanted = (names for names in sorted(kinds) if names not in ((), but) and all(n in entities[0] for n in names))
    return [_Implied(names, *kinds[names]) for names in wanted]


class RepeatFault(RowsAtFault):
    """Rows that agree with an earlier one."""

    def __init__(self, places: Numbers, rivals: Numbers, *fault: Any) -> None:
        """Each row's rival is the last one before it that agrees. The place of a stored row is negative."""
        super().__init__(places, *fault)
        self.pairs = places, rivals

    def of_bad_files(self, input_of: Callable[[Numbers], Numbers]) -> RowsAtFault:
        """Without those that repeat only rows of a file that is itself left out."""
        order = np.argsort(self.pairs[0], kind="stable")
        places, rivals = (each[order] for each in self.pairs)
        inputs, rival_inputs = input_of(places), np.where(rivals < 0, -1, input_of(np.maximum(rivals, 0)))
        # Rows that agree make a chain, which is known by its first repeat.
        links = np.searchsorted(places, rivals).clip(max=len(places) - 1)
        chains = np.where(places[links] == rivals, links, np.arange(len(places)))
        while (chains != chains[chains]).any():
            chains = chains[chains]
        is_repeat = inputs == rival_inputs
        is_taken = np.zeros(len(places), np.bool_)
        stays = np.ones(max(inputs.max(), rival_inputs.max()) + 2, np.bool_)  # The last is for the stored rows.
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(inputs)) + 1, len(places)]):
            own = slice(start, stop)
            is_taken[chains[own][stays[rival_inputs[own]] & ~is_repeat[own]]] = True
            is_repeat[own] |= is_taken[chains[own]]
            stays[inputs[start]] = not is_repeat[own].any()
        return RowsAtFault(places[is_repeat], self.columns, self.reason, self.advice)
