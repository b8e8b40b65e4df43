"""Each list of objects is a further table, whose inputs are the lists that its parent has spooled."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.execution.transform import ROW_BITS
from rowmill.pipeline.loading.lists import Lists, ListSpool, label_of
from rowmill.pipeline.loading.outputs import Output
from rowmill.pipeline.loading.selected import Selected, Share, Taken, input_without_rows
from rowmill.pipeline.loading.staged import Staged
from rowmill.pipeline.loading.table import Table
from rowmill.pipeline.planning.plan import refuse_unused_hints
from rowmill.pipeline.planning.union import columns_given
from rowmill.pipeline.steps.columns import SNAKE_CASE, Rename, snake_case
from rowmill.pipeline.tables.splitting import hints_within
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.readers.reader import Reader
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask, Numbers, from_numpy, take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, WriteError
from rowmill.schema.key_index import numbered
from rowmill.schema.names import match_names, unique_names
from rowmill.schema.nesting import items_of, leaves
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind
from rowmill.schema.schema import reference_to
from rowmill.stores.store import LOAD_ID, POSITION


@attrs.frozen(eq=False)
class Child:
    """A child table, as one attempt at its parent calls for it."""

    parent: Staged
    lists: Lists
    spool: ListSpool
    name: str
    column: str | None
    """None for a stored child whose list the input lacks."""

    @property
    def has_items(self) -> bool:
        return self.spool.has_items(self.column or "")

    @property
    def key(self) -> tuple[str, ...]:
        position = label_of(self.column) + POSITION if self.column else self.lists.children[self.name].key[-1]
        return tuple(unique_names([*(self.lists.prefix + field.name for field in self.spool.key), position]))

    def with_key(self, _: Output, entity: Entity) -> Entity:
        """The child's entity, which refers to its parent."""
        pairs = zip(self.key, self.spool.key, strict=False)
        targets = {name: reference_to(self.lists.name, field.name) for name, field in pairs}
        fields = (attrs.evolve(f, references=targets[f.name]) if f.name in targets else f for f in entity)
        return Entity(fields, self.key)

    def refuse_taken_name(self) -> None:
        if self.name not in self.lists.children and self.lists.output.place.has(self.name):
            raise WriteError(
                f"the lists in column {self.column!r} would go to the table {self.name!r}, which is there and was not "
                f"made as a child of {self.lists.name!r}. Rename that table, or rename or drop the column with a step."
            )

    def select(self, table: Table) -> Selected:
        """The parent's ledger has said which rows are new. An input has its parent's number and file."""
        parent, (output,) = self.parent, table.outputs
        assert parent.plan
        column = match_names([self.column], parent.plan.output.names)[0] if self.column else None
        given = partial(columns_given, parent.plan, parent.attempt.lineage)
        sources = [each for each in parent.selected.inputs if column in given(each)]
        # Under `whole_rows`, a file that lacks the list has an empty one.
        numbers = [each.number for each in (parent.selected.inputs if self.lists.output.rule.whole_rows else sources)]
        rows = self.spool.surviving(numbers)
        if self.has_items and sources:
            taken = [name for _, file in parent.survey.files for name in file.columns]
            inputs = [_items_of(each, self, table, rows, taken) for each in sources]
        else:
            first = parent.selected.inputs[0]
            inputs = [input_without_rows(first.name, self.lists.children.get(self.name) or Entity(()), first.number)]

        def displaced() -> Iterator[pa.Table]:
            yield from self.spool.removed
            # In a folder, a load that was killed may have left the children of a parent that is still to come.
            if self.lists.output.rule.merges or not output.place.is_database:
                yield from (keys.select(range(len(self.spool.key))) for _, keys, _ in self.spool.rows(numbers, rows))

        undoes = table.root.spec.undo is not None
        takes = {each.number: Taken(None if undoes else partial(table.load.entry, each)) for each in inputs}
        return Selected(inputs, [Share(output, takes)], displaced=displaced)


def children_of(parent: Staged) -> list[Child]:
    """A stored child that gets no rows may still have to lose some."""
    lists, spool = parent.table.lists, parent.staging and parent.staging.lists
    if not (lists and spool) or (lists.is_tentative and not spool.columns):
        return []
    columns = {lists.table_for(column): column for column in spool.columns}
    if len(columns) < len(spool.columns):
        raise OptionError(f"two lists of {lists.name!r} would get one table name. Rename one with a step.")
    children = (Child(parent, lists, spool, name, columns.get(name)) for name in {**columns, **lists.children})
    may_lose = bool(spool.removed) or not lists.output.rule.keeps_rows or lists.output.rule.whole_rows
    return [each for each in children if each.has_items or (each.name in lists.children and (each.column or may_lose))]


def _renames(table: Table) -> bool:
    """Whether `rename: snake_case` applies. A stored table keeps the names that it was made with."""
    stored, root = table.outputs[0].stored or Entity(()), table.root
    is_snake = all(name == snake_case(name) for name in stored.names if name not in (*stored.key, LOAD_ID))
    return is_snake and Rename(SNAKE_CASE) in (*root.spec.steps, *(step for own in root.own_steps for step in own))


def _items_of(source: Input, child: Child, table: Table, rows: Mask | None, taken: Sequence[str]) -> Input:
    assert child.column
    field, renames, stored = child.spool.columns[child.column], _renames(table), table.outputs[0].stored
    hints = {name: getattr(source.reader, name) for name in ("nulls", "timezone", "decimal", "date_order")}
    for option, given in hints_within(source.reader, [child.name, child.column], without=taken).items():
        hints[option] = given | ({snake_case(name): value for name, value in given.items()} if renames else {})
    reader = _ItemReader(**hints, strings=source.reader.inner_strings)
    shown = f"{source.name}, column {child.column!r}"
    items = partial(_Items, child.key, shown, reader.strings, renames, stored.names if stored else None)

    def partitions(plan: Any = None) -> Iterator[Partition]:
        is_empty = True
        for each, keys, mask in child.spool.rows([source.number], rows):
            lists, is_empty = child.spool.tables[each.lists[field.name]][0], False
            yield items(plan, keys, lists if mask is None else take(lists, mask), each.partition)
        if is_empty:
            keys = numbered([*(pa.nulls(0, each.arrow) for each in child.spool.key), pa.nulls(0, pa.int64())])
            yield items(plan, keys, pa.nulls(0, field.arrow), None)

    input = Input(
        name=source.name,
        partitions=partitions,
        file=source.file,
        reader=reader,
        number=source.number,
        shares_options=True,
    )
    if field.type != "STRING":
        return input
    from rowmill.readers.json.columns import revisable

    return revisable(input)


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
    stored: Collection[str] | None
    """The child's columns, if it is there."""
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
        if self.stored is not None:
            # The lists of all files share one type, so a member that is only null here may be another file's alone.
            new = (
                name for name, own in zip(names, match_names(names, self.stored), strict=True) if own not in self.stored
            )
            table = table.drop_columns([name for name in new if table[name].null_count == len(table)])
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
        lines = self.home.read().line_numbers()
        return lines.take(to_numpy(self.parents.columns[-1])[owners] % (1 << ROW_BITS))


def refuse_unused_options(tables: Sequence[Staged]) -> None:
    """Of `types` and `formats` that several tables share. A list that a stored child has may be empty today."""
    files = [(each.table, file) for each in tables if each.plan for _, file in each.survey.files]
    names = [prefix + name for table, file in files for prefix in ("", *_prefixes(table)) for name in file.columns]
    lists = filter(None, (each.table.lists for each in tables))
    stored = tuple(f".{name}".casefold() for each in lists for name in each.descendant_columns)
    spellings = (
        set(map(snake_case, names)) if any(each.table.parent and _renames(each.table) for each in tables) else ()
    )
    for name in {name for _, file in files for name in (*file.hints.types, *file.hints.formats)}:
        if f".{name}".casefold().endswith(stored) or (spellings and snake_case(name) in spellings):
            names.append(name)
    refuse_unused_hints((file for _, file in files), (), names)


def _prefixes(table: Table) -> list[str]:
    """What may stand before its columns in those options: its name, or the path of its list, as in `items.`."""
    if not table.parent:
        return [f"{table.name}."] * any(source.shares_options for source in table.spec.sources)
    return [f"{table.name}.", *(f"{start}{table.list_column}." for start in ("", *_prefixes(table.parent)))]
