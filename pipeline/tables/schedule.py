"""Take related tables in order: parents first, and after each the child tables that its lists give."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import attrs
from typing_extensions import override

from rowmill.pipeline.execution.engine import Engine
from rowmill.pipeline.execution.left_out import StartOver
from rowmill.pipeline.execution.schedule import Schedule
from rowmill.pipeline.execution.table_load import TableLoad
from rowmill.pipeline.planning.plan import refuse_unused_hints
from rowmill.pipeline.steps.columns import snake_case
from rowmill.pipeline.tables.children import children_of, follow, prefixes_of
from rowmill.pipeline.tables.lone_items import lone_elements, read_as_lists
from rowmill.pipeline.tables.nest import Nest
from rowmill.pipeline.tables.relations import Relations
from rowmill.writers.writer import Job


class RelatedSchedule(Schedule):
    def __init__(self, tables: Sequence[TableLoad], job: Job, engine: Engine, stack: ExitStack) -> None:
        """The tables must be open."""
        self._job, self._engine, self._stack = job, engine, stack
        for table in tables:
            if table.ties.lists:
                read_as_lists(table, table.ties.lists)
        self._relations = Relations(tables, stack)
        self._staged: list[TableLoad] = []
        super().__init__(self._relations.ordered)

    @override
    def __iter__(self) -> Iterator[TableLoad]:
        for root in self.tables:
            self._root, start = root, len(self._staged)
            yield from self._family(root)
            if root.ties.follower and root.inputs and not _shares_options(root):
                _refuse_unused_options(self._staged[start:])
            self._relations.staged(root)
        # A shared option may be for a column of an input that was not read.
        if all(table.called and table.inputs and not table.skipped and _shares_options(table) for table in self.tables):
            _refuse_unused_options(self._staged)

    def _family(self, table: TableLoad) -> Iterator[TableLoad]:
        """The table and its descendants, whose rows all come from the files of the root."""
        yield table
        self._staged.append(table)
        if table is not self._root and table.left_out:
            # The parent has staged the other rows of these bad files.
            self._root.left_out.update(table.left_out)
            raise StartOver
        for child in children_of(table):
            self._open(child)
            yield from self._family(child)

    def _open(self, child: TableLoad) -> None:
        root = self._root
        child.find_inputs(root.settings)
        child.left_out.needs_all = root.left_out.needs_all
        child.left_out.parents_files = {each.name: each.file for each in root.inputs if each.file}
        child.open(attrs.evolve(self._job, table_name=child.name, notices=child.notices), self._stack)
        follow(child, self._stack)
        child.ask_ledger(self._engine, self._stack)

    @override
    def examined(self, table: TableLoad) -> None:
        if table.ties.follower and (more := lone_elements(table, self._root) - self._root.ties.lists):
            self._root.ties.lists |= more
            raise StartOver

    @override
    def finish(self) -> None:
        self._relations.finish({table.called for table in self._staged if table.inputs})


def _shares_options(table: TableLoad) -> bool:
    return any(source.shares_options for source in table.sources)


def _refuse_unused_options(tables: Sequence[TableLoad]) -> None:
    """Of those that the tables share. A list that a stored child has may be empty today."""
    files = [(table, file) for table in tables if table.inputs for _, file in table.survey.files]
    names = [prefix + name for table, file in files for prefix in prefixes_of(table) for name in file.columns]
    nests = (nest for table in tables if isinstance(nest := table.ties.follower, Nest))
    stored = tuple(f".{name}".casefold() for nest in nests for name in nest.stored_columns)
    given = {name for _, file in files for name in (*file.hints.types, *file.hints.formats)}
    names += [name for name in given if f".{name}".casefold().endswith(stored)]
    if any(getattr(table, "renames", False) for table in tables):
        known = {snake_case(name) for name in (*names, *(name for _, file in files for name in file.columns))}
        names += [name for name in given if snake_case(name) in known or f".{snake_case(name)}".endswith(stored)]
    refuse_unused_hints((file for _, file in files), (), names)
