"""An append to a child table, which first removes the children of the parents that go or are merged over."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
from typing_extensions import override

from rowmill.pipeline.changes.edit import Displacing, Edit
from rowmill.pipeline.checks.check import Surroundings
from rowmill.pipeline.execution.encoder import SpooledRows
from rowmill.schema.arrays import from_numpy, take, to_numpy
from rowmill.schema.entity import Entity
from rowmill.schema.key_index import KeySet, comparable, numbered
from rowmill.stores.store import Store


class ReplaceChildren(Edit):
    def __init__(
        self, store: Store, entity: Entity, memory: int, by: Sequence[str], parents: Callable[[], Iterable[pa.Table]]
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
    def rows(self) -> Iterator[SpooledRows]:
        return (self.spooled(batch)._replace(lacking=frozenset()) for batch in self.batches)

    @override
    def displacing(self) -> Displacing:
        return Displacing(self._by, lambda: ((None, keys) for keys in self._displaced()))

    @override
    def surroundings(self, memory: int) -> Surroundings:
        return Surroundings(memory)
