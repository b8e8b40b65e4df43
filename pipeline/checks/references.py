"""The check that each new row has the parent that a store's foreign key asks for."""

from collections.abc import Sequence
from functools import partial

import attrs
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.checks.check import Check, RowsAtFault, Running, Surroundings
from rowmill.schema.arrays import Numbers, from_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.external_sort import SortedSpill
from rowmill.stores.store import Reference

_PLACE = "place"


@attrs.frozen
class HasParent(Check):
    """The store does the comparing, by its own rules and with its own indexes."""

    reference: Reference

    @override
    def start(self, entity: Entity, surroundings: Surroundings) -> Running:
        return _Gathering(self.reference, surroundings.memory)


def _placed(names: Sequence[str], table: pa.Table, places: Numbers) -> pa.Table:
    columns = [*(table[name] for name in names), from_numpy(places)]
    return pa.Table.from_arrays(columns, [*map(str, range(len(names))), _PLACE])


class _Gathering(Running):
    def __init__(self, reference: Reference, memory: int) -> None:
        self._reference, self._rows = reference, SortedSpill([_PLACE], memory)
        self.summarize = partial(_placed, reference.needs)

    @override
    def add(self, summary: pa.Table) -> None:
        self._rows.add(summary)

    @override
    def finish(self) -> None:
        reference = self._reference
        if len(places := reference.orphans(self._rows.blocks())):
            reason = f"refers to no row of table {reference.parent!r}"
            advice = "Its foreign key forbids that. Load that table first, or correct the value."
            raise RowsAtFault(places, reference.columns, reason, advice)

    @override
    def close(self) -> None:
        self._rows.close()
