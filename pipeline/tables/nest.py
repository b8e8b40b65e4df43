"""Keep the lists of objects that a table's rows carry, for its child tables. The input is read only once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.checks.check import Running
from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.execution.task import Task
from rowmill.pipeline.execution.transform import ROW_BITS
from rowmill.pipeline.incremental.edit import row_keys
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan
from rowmill.pipeline.planning.union import columns_given
from rowmill.pipeline.tables.neighbours import named_after
from rowmill.readers.partitions import Input, Loaded, Partition
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers, from_numpy, take, to_numpy
from rowmill.schema.entity import Entity, Field, referred
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.external_sort import Spill, Ticket
from rowmill.schema.key_index import KeySet, comparable, numbered
from rowmill.schema.names import match_names
from rowmill.schema.schema import references_in
from rowmill.stores.ledger import is_child

if TYPE_CHECKING:
    from rowmill.pipeline.incremental.edit import Edit

POSITION = "_position"
_STARTS_OBJECTS, _STARTS_LIST = r"^\s*\[\s*\{", r"^\s*(\{|\[\s*[{\]])"


def label_of(column: str) -> str:
    """What a list's table and position are named after."""
    return re.sub(r"\W+", "_", column).strip("_") or "items"


def stored_children(output: Output, parent: str) -> dict[str, Entity]:
    """The child tables of earlier loads, which are known by their names, keys and ledgers."""
    return {
        name: stored.entity
        for name, stored in named_after(output).items()
        for last in stored.entity.key[-1:]
        if last.endswith(POSITION) and name.casefold() == f"{parent}_{last.removesuffix(POSITION)}".casefold()
        if is_child(stored.ledger)
    }


def removed_keys(edit: "Edit", key: Sequence[str]) -> Iterator[pa.Table]:
    """Of the stored rows that go."""
    for removal in edit.removals() if key else ():
        by = removal.column_names
        for stored in [removal] if by == list(key) else edit.store.lookup(list(dict.fromkeys([*key, *by])), [removal]):
            goes = to_numpy(pc.is_in(row_keys(stored.select(by)), row_keys(removal)))
            yield take(stored.select(key), goes)


class Kept(NamedTuple):
    """One partition's rows."""

    input: int
    partition: Partition | None
    """To find the rows' lines in, if it can be read again."""
    keys: Ticket
    """With the rows' places last."""
    lists: Mapping[str, Ticket]


Summary = tuple[pa.Table, pa.Table, dict[str, tuple[bool, bool]]]


def _summarize(
    key: Sequence[str], lists: Sequence[str], texts: Sequence[str], rows: pa.Table, places: Numbers
) -> Summary:
    """Of each JSON column, whether all its values are objects or lists of them, and whether any list has one."""
    seen = {
        name: (
            bool(pc.all(pc.match_substring_regex(rows[name], _STARTS_LIST), min_count=0).as_py()),
            bool(pc.any(pc.match_substring_regex(rows[name], _STARTS_OBJECTS), min_count=0).as_py()),
        )
        for name in texts
    }
    return numbered([*rows.select(key).columns, from_numpy(places)]), rows.select(lists), seen


class Nest(Running):
    """A follower of the parent's load, and its own check on each attempt."""

    def __init__(self, output: Output, name: str, stored: Mapping[str, Entity], memory: int, is_nested: bool) -> None:
        self._output, self._memory, self.name = output, memory, name
        self.stored = stored
        self.is_tentative = not (output.options and (output.options.children or output.options.adds))
        """A replace that was not asked for children leaves the stored ones alone, unless its input has lists."""
        self._prefix = "" if is_nested else f"{self.name}_"
        self._spill, self.lists = Spill(0), dict[str, Field]()
        self._as_text: set[str] = set()
        """The JSON columns that have proved to hold lists of objects."""
        self._seen: dict[str, tuple[bool, bool]] = {}
        output.adaptations.append(self._without_lists)
        beside = named_after(output).items() if stored else ()
        self.stored_columns = [n for table, each in beside if table.startswith(f"{name}_") for n in each.entity.names]
        """Of its stored descendants."""

    def table_for(self, column: str) -> str:
        return match_names([f"{self.name}_{label_of(column)}"], self.stored)[0]

    def _is_list(self, field: Field) -> bool:
        if self._output.stored and match_names([field.name], self._output.stored.names)[0] in self._output.stored:
            return False
        if pa.types.is_list(field.arrow):
            return bool(pa.types.is_struct(field.arrow.value_type) or pa.types.is_null(field.arrow.value_type))
        return field.name in self._as_text or (
            (field.json or field.untyped) and self.table_for(field.name) in self.stored
        )

    def _without_lists(self, entity: Entity) -> Entity:
        output, lists = self._output, [field.name for field in entity if self._is_list(field)]
        if lists and not (
            (output.options and output.options.key) or (output.stored and output.stored.key) or entity.key
        ):
            child = next(iter(self.stored.values()), Entity(()))
            key = match_names([referred(each)[1] for _, each in references_in(child)], entity.names)
            if not (key and all(name in entity for name in key)):
                raise OptionError(
                    f"{output.destination.name}: the rows of {lists[0]!r} need their parent's key. Give `key=COLUMNS`."
                )
            entity = attrs.evolve(entity, key=tuple(key))
        return entity.with_fields(field for field in entity if field.name not in lists)

    def start(self, plan: TypePlan) -> Running:
        self.close()
        self._spill, self.kept, self._seen = Spill(self._memory), list[Kept](), {}
        self._applied: dict[int, Numbers] | None = None
        self.removed: list[Ticket] = []
        """The keys of the stored parents that go."""
        entity, key = plan.entity, plan.by_output[0].key
        self.lists = {field.name: field for field in entity if self._is_list(field)}
        self.key = [plan.by_output[0][name] for name in key]
        self.carried_key = [self._prefix + name for name in key]
        texts = [field.name for field in entity if field.json and field.name not in self.lists]
        self.summarize = partial(_summarize, match_names(key, entity.names), list(self.lists), texts)
        return self

    def announce(self, task: Task) -> None:
        self._task = task.input.number, None if isinstance(task.partition, Loaded) else task.partition

    @override
    def add(self, summary: Summary) -> None:
        keys, lists, seen = summary
        for name, (all_lists, any_object) in seen.items():
            before = self._seen.get(name, (True, False))
            self._seen[name] = before[0] and all_lists, before[1] or any_object
        if keys.num_rows and self.lists:
            tickets = {name: self._spill.put(lists.select([name])) for name in self.lists}
            self.kept.append(Kept(*self._task, self._spill.put(keys), tickets))

    @override
    def finish(self) -> None:
        pass

    def found_more(self) -> bool:
        """Whether a JSON column has turned out to hold lists of objects, so that the rows must be staged again."""
        known = len(self._as_text)
        self._as_text |= {name for name, seen in self._seen.items() if all(seen)}
        return len(self._as_text) > known

    def resolved(self, edit: "Edit") -> None:
        self._applied = _by_partition(edit.applied())
        self.removed += map(self._spill.put, removed_keys(edit, [field.name for field in self.key]))

    def is_moot(self, notice: str) -> bool:
        return any(f"column {quote(name)} is text" in notice for name in self.lists)

    def get(self, ticket: Ticket) -> pa.Table:
        return self._spill.get(ticket)

    def givers(self, column: str, plan: TypePlan, lineage: Lineage, inputs: Sequence[Input]) -> list[Input]:
        """The inputs that have a list."""
        (name,) = match_names([column], plan.output.names)
        return [each for each in inputs if name in columns_given(plan, lineage, each)]

    def standing(self, inputs: Sequence[Input]) -> "Standing":
        """The rows of these inputs whose lists count: those that took effect and, of one key, only the last."""
        numbers = {each.number for each in inputs}
        rows = Standing(self, [each for each in self.kept if each.input in numbers], self._applied)
        if not self._output.merges or len(numbers) < 2:
            return rows
        with closing(KeySet(len(self.key), self._memory)) as keys:
            for _, table, _ in rows.of(numbers):
                keys.add(comparable(table.columns[:-1], self.key)[0], table.columns[-1])
            return attrs.evolve(rows, places=_by_partition(_last_places(keys)))

    @override
    def close(self) -> None:
        self._spill.close()


def _last_places(keys: KeySet) -> Iterator[Numbers]:
    for table, index in keys.shares():
        last = np.full(table.num_rows, -1)
        np.maximum.at(last, index.find(keys.keys_of(table)), to_numpy(table.columns[-1]))
        yield last[last >= 0]


def _by_partition(batches: Iterator[Numbers]) -> dict[int, Numbers]:
    """Places as a mask of rows for each partition, which takes a byte for each row."""
    masks: dict[int, Numbers] = {}
    for places in map(np.sort, batches):
        for run in np.split(places, np.flatnonzero(np.diff(places >> ROW_BITS)) + 1) if len(places) else ():
            ordinal, rows = int(run[0]) >> ROW_BITS, run % (1 << ROW_BITS)
            mask = masks.get(ordinal, np.zeros(0, np.bool_))
            masks[ordinal] = mask = np.pad(mask, (0, max(int(rows[-1]) + 2 - len(mask), 0)))
            mask[rows] = True
    return masks


@attrs.frozen(eq=False)
class Standing:
    """Some of the rows that a nest has kept."""

    nest: Nest
    kept: Sequence[Kept]
    places: Mapping[int, Numbers] | None
    """None for all."""

    def of(self, inputs: set[int]) -> Iterator[tuple[Kept, pa.Table, Numbers | None]]:
        """Each partition with the keys and places of its rows, and their mask unless they are all of them."""
        for kept in (each for each in self.kept if each.input in inputs):
            keys, mask = self.nest.get(kept.keys), None
            if self.places is not None:
                places = to_numpy(keys.columns[-1])
                wanted = self.places.get(int(places[0]) >> ROW_BITS, np.zeros(1, np.bool_))
                mask = wanted.take(places % (1 << ROW_BITS), mode="clip")
            yield (kept, keys, None) if mask is None or mask.all() else (kept, take(keys, mask), mask)
