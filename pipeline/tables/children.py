"""Load each list of objects as a table of its own, with the parent's key and a position."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.checks.check import Surroundings
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.execution.transform import ROW_BITS
from rowmill.pipeline.incremental.edit import Displacing, Edit
from rowmill.pipeline.incremental.held import HeldRows
from rowmill.pipeline.steps.columns import SNAKE_CASE, Rename, snake_case
from rowmill.pipeline.steps.step import Step
from rowmill.pipeline.tables.neighbours import child_writer, is_taken
from rowmill.pipeline.tables.nest import POSITION, Nest, Standing, label_of, stored_children
from rowmill.pipeline.tables.splitting import hints_within, is_database
from rowmill.readers.partitions import Input, Loaded, Partition, RawBatch
from rowmill.readers.reader import Reader
from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers, from_numpy, take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, WriteError
from rowmill.schema.key_index import KeySet, comparable, numbered
from rowmill.schema.names import match_names, unique_names
from rowmill.schema.nesting import items_of, leaves
from rowmill.schema.parsing.column import Kind
from rowmill.schema.schema import reference_to
from rowmill.stores.store import LOAD_ID, Store
from rowmill.writers.writer import Job


def follow(table: TableLoad, stack: ExitStack, others: Sequence[str] = ()) -> None:
    """If an open table is to have children, see that its lists are kept for them. A SQL table remembers that.

    The `others` have inputs of their own in this run, so they are no one's children in it.
    """
    output, is_asked = table.lead, any(each.options and each.options.children for each in table.outputs)
    if is_asked and len(table.outputs) > 1:
        raise OptionError("`children` takes one output, beside which the child tables go.")
    may_remember = len(table.outputs) == 1 and output and is_database(output.writer)
    if output and (is_asked or may_remember):
        name, memory = table.called or table.stored_name, table.settings.holding_memory // 2
        stored = {
            n: each for n, each in stored_children(output, name).items() if match_names([n], others)[0] not in others
        }
        if stored or is_asked:
            for each in table.inputs:
                each.shares_options |= bool(each.reader and (each.reader.types or each.reader.formats))
            nest = Nest(output, name, stored, memory, isinstance(table, ChildLoad))
            table.ties.follower = stack.enter_context(closing(nest))


def children_of(parent: TableLoad) -> Iterator["ChildLoad"]:
    """Once the parent is staged. A stored child that gets no rows may still have to lose some."""
    nest = parent.ties.follower
    if not isinstance(nest, Nest) or not parent.inputs:
        return
    while nest.found_more():
        parent.passes.abort()
        parent.settle_types()
        parent.stage()
    if nest.is_tentative and not nest.lists:
        return
    options, tables = parent.outputs[0].options, {nest.table_for(column): column for column in nest.lists}
    assert options
    if len(tables) < len(nest.lists):
        raise OptionError(f"two lists of {nest.name!r} would get one table name. Rename one with a step.")
    for name in {**tables, **nest.stored}:
        column = tables.get(name)
        has_items = column is not None and nest.lists[column].type != "LIST<NULL>" and not nest.lists[column].untyped
        if not has_items and name not in nest.stored:
            parent.notices.append(f"column {column!r} has only empty lists, so there is no table {name!r} yet.")
        elif column is not None or nest.removed or not options.adds:
            if name not in nest.stored and is_taken(parent.outputs[0], name):
                raise WriteError(
                    f"the lists in column {column!r} would go to the table {name!r}, which is there and was not made "
                    f"as a child of {nest.name!r}. Rename that table, or rename or drop the column with a step."
                )
            writer = child_writer(parent.outputs[0], "append" if options.adds else options.mode, name)
            child = ChildLoad((), writers=[writer], called=name, progress=parent.progress)
            child.descend_from(parent, nest, column, has_items)
            yield child


def prefixes_of(table: TableLoad) -> tuple[str, ...]:
    """What may stand before its columns in `types` and `formats`."""
    is_named = table.ties.distinct or any(source.shares_options for source in table.sources)
    return (f"{table.called}.", *table.ties.prefixes) if is_named else ()


def _all_steps(table: TableLoad) -> list[Step]:
    return [*table.steps, *(step for steps in table.groups for step in steps)]


class ChildLoad(TableLoad):
    """Its inputs are the lists that its parent's load has kept. The parent's ledger has said which are new."""

    def descend_from(self, parent: TableLoad, nest: Nest, column: str | None, has_items: bool) -> None:
        self._parent, self._nest, self._column, self._has_items = parent, nest, column or "", has_items
        self._givers = nest.givers(column, parent.plan, parent.lineage, parent.inputs) if column else []
        self._rows = nest.standing(self._givers)
        position = label_of(column) + POSITION if column else nest.stored[str(self.called)].key[-1]
        self.ties.distinct = tuple(unique_names([*nest.carried_key, position]))
        stored = nest.stored.get(str(self.called)) or Entity(())
        # A stored table keeps the names that it was made with.
        is_snake = all(name == snake_case(name) for name in stored.names if name not in (*stored.key, LOAD_ID))
        self.renames = is_snake and (getattr(parent, "renames", False) or Rename(SNAKE_CASE) in _all_steps(parent))
        self.ties.prefixes = tuple(f"{start}{column}." for start in ("", *prefixes_of(parent)))

    @override
    def _found(self) -> list[Input]:
        if not (self._has_items and self._givers):
            stored = self._nest.stored.get(str(self.called)) or Entity(())
            empty = RawBatch(table=arrays.empty_table(Entity(f for f in stored if f.name != LOAD_ID).schema))
            return [Input(name=self._parent.inputs[0].name, partitions=lambda: iter([Loaded(empty)]), reader=Reader())]
        inputs, taken = [], [name for _, file in self._parent.survey.files for name in file.columns]
        for number, each in enumerate(self._givers):
            hints = {name: getattr(each.reader, name) for name in ("nulls", "timezone", "decimal", "date_order")}
            hints |= hints_within(each.reader, [str(self.called), self._column], without=taken)
            for option in ("types", "formats") if self.renames else ():
                hints[option] = hints[option] | {snake_case(name): value for name, value in hints[option].items()}
            reader = _ItemReader(**hints, strings=each.reader.inner_strings)
            partitions = partial(self._partitions, each)
            inputs.append(
                Input(name=each.name, partitions=partitions, reader=reader, number=number, shares_options=True)
            )
        if not self._nest.lists[self._column].json:
            return inputs
        from rowmill.readers.json.columns import revisable

        return list(map(revisable, inputs))

    def _partitions(self, input: Input, plan: Any = None) -> Iterator[Partition]:
        nest, column = self._nest, self._column
        items = partial(
            _Items,
            self.ties.distinct,
            f"{input.name}, column {column!r}",
            input.reader.inner_strings,
            self.renames,
            plan,
        )
        is_empty = True
        # The parent may have been staged again since, to the same effect, so its rows are fetched anew.
        for kept, keys, mask in Standing(nest, nest.kept, self._rows.places).of({input.number}):
            lists, is_empty = nest.get(kept.lists[column])[0], False
            yield items(keys, lists if mask is None else take(lists, mask), kept.partition)
        if is_empty:
            keys = numbered([*(pa.nulls(0, field.arrow) for field in nest.key), pa.nulls(0, pa.int64())])
            yield items(keys, pa.nulls(0, nest.lists[column].arrow), None)

    @override
    def open(self, job: Job, stack: ExitStack) -> None:
        super().open(job, stack)
        (output,) = self.outputs
        output.adaptations.append(self._with_ties)
        if output.stored is not None and output.options and output.options.adds:
            output.editor = partial(Resettling, self.ties.distinct[:-1], self._displaced)

    def _with_ties(self, entity: Entity) -> Entity:
        nest, key = self._nest, self.ties.distinct
        targets = {name: reference_to(nest.name, field.name) for name, field in zip(key, nest.key, strict=False)}
        return Entity((attrs.evolve(f, references=targets[f.name]) if f.name in targets else f for f in entity), key)

    def _displaced(self) -> Iterator[pa.Table]:
        """The keys of the parents whose stored children go."""
        nest = self._nest
        yield from map(nest.get, nest.removed)
        # In a folder, a load that was killed may have left the children of a parent that is still to come.
        if self._parent.outputs[0].merges or not is_database(self.writers[0]):
            rows = Standing(nest, nest.kept, self._rows.places).of({each.number for each in self._givers})
            yield from (keys.select(range(len(nest.key))) for _, keys, _ in rows)


@attrs.frozen(kw_only=True, slots=False)
class _ItemReader(Reader):
    strings: Kind

    @property
    @override
    def inner_strings(self) -> Kind:
        return self.strings


@attrs.frozen(eq=False)
class _Items:
    """A partition of a child: the lists of some parent rows, taken apart on a worker."""

    key: Sequence[str]
    source: str
    strings: Kind
    renames: bool
    plan: Any
    parents: pa.Table
    lists: pa.Array | pa.ChunkedArray
    home: Partition | None

    def read(self) -> RawBatch:
        counts, batch = self._items()
        owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        positions = np.arange(1, len(owners) + 1, dtype=np.int32) - arrays.offsets_of(counts)[owners]
        columns = [*(take(each, owners) for each in self.parents.columns[:-1]), from_numpy(positions)]
        members = batch.table.column_names
        names = unique_names([*self.key, *(map(snake_case, members) if self.renames else members)])
        kinds = {name: batch.kind(member) for name, member in zip(names[len(self.key) :], members, strict=True)}
        table = pa.Table.from_arrays([*columns, *batch.table.columns], names)
        return attrs.evolve(batch, table=table, kinds=kinds, lines=partial(self._lines, owners) if self.home else None)

    def _items(self) -> tuple[Numbers, RawBatch]:
        if pa.types.is_string(self.lists.type):
            from rowmill.readers.json.lists import read_items

            return read_items(arrays.whole(self.lists), self.source, self.plan)
        counts, items = items_of(self.lists)
        found = list(leaves("", items)) if items.type.num_fields else []
        names = unique_names([name for name, _ in found])
        table = pa.Table.from_arrays([values for _, values in found], names)
        kinds = {field.name: self.strings for field in table.schema if pa.types.is_string(field.type)}
        return counts, RawBatch(table=table, kinds=kinds, json=self.strings is Kind.QUOTED)

    def _lines(self, owners: Numbers) -> Numbers:
        """An item's line is that of its parent's record."""
        assert self.home
        batch = self.home.read()
        lines: Numbers = batch.lines() if batch.lines else batch.row_numbers()
        return lines.take(to_numpy(self.parents.columns[-1])[owners] % (1 << ROW_BITS))


class Resettling(Edit):
    """An append that first removes the children of some parents."""

    def __init__(
        self,
        by: Sequence[str],
        parents: Callable[[], Iterable[pa.Table]],
        store: Store,
        entity: Entity,
        memory: int,
    ) -> None:
        super().__init__(store, entity, memory)
        self._by, self._parents = list(by), parents

    def _displaced(self) -> Iterator[pa.Table]:
        return (self.as_loaded(keys.rename_columns(self._by), self._by) for keys in self._parents() if keys.num_rows)

    @override
    def resolve(self) -> None:
        by, fields = self._by, [self.entity[name] for name in self._by]

        def keyed(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            for table in tables:
                keys, has_key = comparable(table.columns, fields)
                yield numbered([*keys, *take(table, has_key).columns])

        with closing(KeySet(len(by), self.memory // 2)) as going, closing(KeySet(len(by), self.memory // 2)) as stored:
            for table in keyed(self._displaced()):
                going.add(table.columns)
            for table in keyed(self.lookup(by, by, self._displaced()) if going.size else ()):
                stored.add(table.columns)
            for table, index in stored.shares():
                is_first = index.find(stored.keys_of(table)) == np.arange(table.num_rows)
                for rows, goes in going.matched([table.append_column("first", from_numpy(is_first))]):
                    self.counts["deleted"] += int(np.count_nonzero(goes))
                    first = take(rows, goes & to_numpy(rows["first"]))
                    self.remove(pa.Table.from_arrays(first.columns[len(by) : -1], by))
        self.counts["inserted"] = self.size
        self.by_input[next(reversed(self.lacking), 0), "deleted"] = self.counts["deleted"]
        for batch in self.batches:
            self.by_input[batch.input, "inserted"] += batch.size

    @override
    def rows(self) -> Iterator[HeldRows]:
        return (self.held(batch)._replace(lacking=frozenset()) for batch in self.batches)

    @override
    def displacing(self) -> Displacing:
        return Displacing(self._by, lambda: ((None, keys) for keys in self._displaced()))

    @override
    def surroundings(self, memory: int) -> Surroundings:
        return Surroundings(memory)
