"""The step that adds columns from another table, which is held in memory."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import pyarrow as pa

from rowmill.pipeline.steps.step import Bound, Rows, Step
from rowmill.readers.formats import is_path, readers_for
from rowmill.readers.reader import Reader
from rowmill.schema import arrays
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, ReadError, listing, quote
from rowmill.schema.formatting import joined_texts, to_text
from rowmill.schema.key_index import KeyIndex
from rowmill.schema.keys import complete_rows, text_hashes
from rowmill.schema.names import pick_columns
from rowmill.schema.options.declaring import about, as_names
from rowmill.schema.options.structuring import at, with_keys
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked
from rowmill.schema.row_errors import RowErrors, refuse


def _name_of(source: Any) -> str:
    """Its options are not shown, as they may hold secrets."""
    path = source.get("path") if isinstance(source, Mapping) else source
    return masked(str(path)) if is_path(path) else "the lookup's source"


@attrs.frozen
class Lookup(Step):
    """Add columns from the row of another table that has the same key. A row with no match gets nulls."""

    source: Any = attrs.field(
        repr=_name_of, metadata=about("The other table: a path, or `path` with a reader's options.", path=True)
    )
    key: tuple[str, ...] = attrs.field(converter=as_names, metadata=about("The columns that must be equal."))
    columns: tuple[str, ...] = attrs.field(
        default=(), converter=as_names, metadata=about("The columns to add. The default is all but the key.")
    )
    source_key: tuple[str, ...] = attrs.field(
        default=(), converter=as_names, metadata=about("What the other table calls the key, if that differs.")
    )
    required: bool = attrs.field(default=False, metadata=about("A row with no match is at fault."))

    def __attrs_post_init__(self) -> None:
        if not self.key or len(self.source_key) not in (0, len(self.key)):
            raise OptionError("lookup needs a `key`, and a `source_key` must name as many columns.")

    def _reader(self) -> tuple[Reader, str]:
        source, options = self.source, {}
        if isinstance(source, Mapping) and is_path(source.get("path")):
            source, options = source["path"], with_keys(source, source.keys() - {"path"})
        name = _name_of(source)
        readers = [source] if isinstance(source, Reader) else readers_for(source, options)
        if len(readers) > 1:
            raise OptionError(f"{name} has files of several formats, and a lookup reads one. Name them with a glob.")
        return readers[0], name

    @override
    def prepare(self, read: Callable[[Reader], pa.Table]) -> Step:
        with at(self.written):
            reader, name = self._reader()
            table = read(reader)
            key = [pick_columns([each], table.column_names, name)[0] for each in self.source_key or self.key]
            added = pick_columns(self.columns, table.column_names, name)
        added = added or [position for position in range(table.num_columns) if position not in key]
        joining = _Joining(self, name, table.select(key), table.select(added).combine_chunks())
        joining.written = self.written
        return joining


class _Joining(Step):
    """A lookup whose table has been read."""

    def __init__(self, lookup: Lookup, name: str, key: pa.Table, added: pa.Table) -> None:
        self._key, self._required, self._name = lookup.key, lookup.required, name
        self._fields, self._entity = Entity.of(key.schema).fields, Entity.of(added.schema)
        self._digest, has_key = _digest([*key.columns, *added.columns]), complete_rows(key, key.column_names)
        key, self._added = arrays.take(key, has_key), arrays.take(added, has_key)
        self._index = KeyIndex(key.columns, self._fields)
        if not self._index.is_unique:
            row = int(self._index.is_first.argmin())
            raise ReadError(
                f"{name} has more than one row in which {listing(key.column_names)} is "
                f"{quote(joined_texts(key.slice(row, 1).columns)[0])}, so a lookup cannot choose. "
                "Remove the repeats, or add a column to the `key`."
            )

    @override
    def bind(self, entity: Entity) -> Bound:
        own = [entity[name] for name in self._key]
        if taken := [name for name in self._entity.names if name in entity]:
            raise OptionError(
                f"lookup would add the column {listing(taken)}, which the rows have already. "
                "Leave it out of `columns`, or rename the rows' own first."
            )
        result = Entity([*entity, *self._entity], entity.key)

        def apply(rows: Rows) -> Rows:
            columns = []
            for mine, theirs in zip(own, self._fields, strict=True):
                written = rows.as_written(mine.name) if theirs.type == "STRING" != mine.type else None
                columns.append(rows.table[mine.name] if written is None else written)
            found = self._index.find(columns)
            if self._required and (found < 0).any():
                reason, advice = f"is not in {self._name}", "Add it there, or correct the value."
                refuse(RowErrors.where(found < 0, ", ".join(self._key), joined_texts(columns), reason, advice))
            added = self._added.take(arrays.from_numpy(found, valid=found >= 0))
            table = pa.Table.from_arrays([*rows.table.columns, *added.columns], schema=result.schema)
            absent = rows.absent if rows.absent.isdisjoint(self._key) else rows.absent.union(self._entity.names)
            return Rows(table, rows.origin, absent)

        return Bound(result, apply)

    @override
    def uses(self, column: str) -> bool:
        return column in self._key

    @override
    def recipe(self) -> object:
        how = {"key": list(self._key), "columns": self._entity.names, "required": self._required}
        return {"lookup": how | {"content": self._digest}}


def _digest(columns: list[pa.ChunkedArray]) -> str:
    """So that a merge does not skip a file for which the other table now gives other values."""
    digest = hashlib.sha256()
    for column in columns:
        digest.update(arrays.validity(column).tobytes())
        for chunk in column.chunks:
            digest.update(text_hashes(to_text(chunk).fill_null(arrays.scalar(""))).tobytes())
    return digest.hexdigest()[:16]
