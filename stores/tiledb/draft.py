"""An open TileDB array, and the staged arrays that will join it or take its place."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from rowmill.readers.files.globbing import is_system_file
from rowmill.schema.disk import token
from rowmill.schema.entity import Entity
from rowmill.schema.errors import WriteError, quote
from rowmill.schema.overriding import override
from rowmill.stores.folder.draft import Draft, DraftStage
from rowmill.stores.folder.record import StoredRecord
from rowmill.stores.folder.table_change import TableChange
from rowmill.stores.folder.workspace import Workspace
from rowmill.stores.tiledb import commit
from rowmill.stores.tiledb.array import FIRST, RECORD_PREFIX, Client, StoredArray
from rowmill.stores.tiledb.columns import native
from rowmill.stores.tiledb.options import ArrayOptions
from rowmill.stores.tiledb.plan import plan_for
from rowmill.stores.tiledb.schema import described
from rowmill.stores.tiledb.stage import ArrayStage
from rowmill.writers.writer import Job

_PANDAS_INDEX, _PANDAS_TYPES = "__pandas_index_dims", "__pandas_attribute_repr"


class ArrayDraft(Draft):
    """An array on a disk."""

    native = staticmethod(native)
    shares_workspace = True
    """Whether every worker can be expected to see the workspace."""

    def __init__(self, client: Client, workspace: Workspace, old: StoredArray | None) -> None:
        self.name, self.client, self.workspace = client.name, client, workspace
        self.old, self.exists = old, old is not None
        self.staged: list[StoredArray] = []
        self.keeps_fragments = self.exists
        self._keeps_metadata = self.exists
        self._retyped: set[str] = set()
        self._described: list[str] = []

    @property
    def _arrays(self) -> list[StoredArray]:
        return [*([self.old] if self.old and self.keeps_fragments else []), *self.staged]

    @override
    def read(self) -> None:
        if self.old and not self.staged:
            # Rows are appended to a dense array by number, so its dimensions are not the input's to give.
            old = self.old
            names = [name for name in old.real.names if old.schema.sparse or not old.columns[name].is_dimension]
            self.entity = old.entity.with_fields(old.entity[name] for name in names)
            self.real, self.ledger = Entity(old.real[name] for name in names), old.record.entries

    @property
    def _is_foreign(self) -> bool:
        if self.old is None or self.is_rebuilt:
            return False
        has_rules = any(not each.isnullable or each.enum_label for each in self.old.schema)
        return has_rules or not self.old.record_keys or self.old.record.is_foreign

    @override
    def foreign_parts(self) -> Sequence[str]:
        return ["the dimensions, attributes and filters that its maker chose"] if self._is_foreign else []

    @override
    def tables(self, columns: Sequence[str], keys: Iterable[pa.Table] | None = None) -> Iterator[pa.Table]:
        return (table for array in self._arrays for table in array.tables(columns))

    @override
    def check(self, writer: ArrayOptions, change: TableChange, job: Job) -> Callable[[pa.Table], Any]:
        plan = plan_for(self.client, writer, change, self._arrays)
        self.unique = plan.unique
        job.notices += plan.notices
        if not change.keeps_rows or plan.may_rewrite:
            self.refuse_swap(plan.keeps_schema)
        if writer.print_schema:
            # An earlier check may have described a proposed entity.
            job.notices[:] = [notice for notice in job.notices if notice not in self._described]
            self._described = [f"schema of {self.name}: {line}" for line in described(plan.schema)]
            job.notices += self._described
        return partial(plan.cells.physical, merges=bool(change.merge_key))

    def refuse_swap(self, keeps_schema: bool) -> None:
        """Raise WriteError if other rows cannot take the place of the stored ones in one step."""
        self.workspace.refuse_immovable()
        # All that TileDB keeps in an array's folder starts with two underscores.
        for path in Path(self.old.uri).glob("[!.]*") if self.old else ():
            if not path.name.startswith("__") and not is_system_file(path.name):
                raise WriteError(
                    f"{self.name} holds {quote(path.name)}, which is no part of the array and would be lost when "
                    "that is written again. Move it away."
                )

    def copy_schema(self, array: StoredArray, new: Path) -> None:
        commit.empty_like(Path(array.uri), new)

    @override
    def stage(self, writer: ArrayOptions, change: TableChange, job: Job) -> DraftStage:
        plan = plan_for(self.client, writer, change, self._arrays)
        with self.client.library() as tiledb:
            folder = self.workspace.new_folder()
            if plan.keeps_schema:
                self.copy_schema(self._arrays[-1], folder / "array")
            else:
                tiledb.Array.create(str(folder / "array"), plan.schema, ctx=self.client.context())
            take = partial(self._take, change, not writer.recreate)
            return ArrayStage(self, change, folder, job, plan, self.shares_workspace, take)

    def _take(self, change: TableChange, keeps_metadata: bool, staged: StoredArray, has_all_rows: bool) -> None:
        if has_all_rows:
            self.keeps_fragments, self.staged = False, []
        self._keeps_metadata &= keeps_metadata
        self._retyped.update(change.retyped)
        self.staged.append(staged)

    def record(self) -> tuple[str, str]:
        """The metadata key of this commit, and what it adds to the earlier ones."""
        keys = self.old.record_keys if self.old else []
        earlier = self.old.record if self.old and not self.is_emptied else StoredRecord()
        number = int(keys[-1].removeprefix(RECORD_PREFIX).partition(".")[0]) + 1 if keys else 0
        entity = None if self.entity == earlier.entity else self.entity
        record = StoredRecord(entity, self.ledger[len(earlier.entries) :], self._is_foreign)
        return f"{RECORD_PREFIX}{number:09}.{token()}{FIRST * self.is_emptied}", record.dump()

    def metadata(self) -> dict[str, str | None]:
        """For a commit that replaces every fragment. `.df` needs two keys for its index and its booleans."""
        old = self.old.array.meta if self.old and not self.is_rebuilt else {}
        kept = {
            name: kind for name, kind in json.loads(old.get(_PANDAS_TYPES, "{}")).items() if name not in self._retyped
        }
        types = {field.name: "boolean" for field in self.real if field.type == "BOOLEAN"} | kept
        index = {each.name: "object" if each.isvar else str(each.dtype) for each in self.staged[-1].schema.domain}
        dropped = self.old.record_keys if self.old and self.is_emptied else []
        key, record = self.record()
        return {
            **dict.fromkeys(dropped),
            key: record,
            _PANDAS_INDEX: json.dumps(index),
            _PANDAS_TYPES: json.dumps(types),
        }

    @override
    def publish(self) -> None:
        if not self.staged:
            return
        folders = [Path(array.uri) for array in self.staged]
        with self.client.library():
            if self.keeps_fragments:
                commit.append(self.client, self.workspace, folders, *self.record())
                return
            whole, *later = folders
            for folder in later:
                commit.move_fragments(folder, whole, commit.fragments_of(folder))
            has_own = self.old is not None and not all(map(_is_ours, self.old.keys))
            if self._keeps_metadata and (has_own or not self.is_emptied):
                commit.copy_metadata(self.workspace.target, whole)
            commit.write_metadata(self.client, str(whole), self.metadata())
            self.workspace.install(whole)


def _is_ours(key: str) -> bool:
    return key.startswith(RECORD_PREFIX) or key in (_PANDAS_INDEX, _PANDAS_TYPES)
