"""Lay records out as columns, and notice when two partitions did so in ways that do not agree."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import attrs
import pyarrow as pa

from rowmill.readers.json.outline import SCALARS, UNSEEN, Key, Numerals, Sort, ValueOutline
from rowmill.readers.json.values import Builder, Placed, Values, survey
from rowmill.readers.partitions import Input, RawBatch
from rowmill.schema.caching import cached_property
from rowmill.schema.entity import MAX_COLUMNS
from rowmill.schema.errors import OptionError, ReadError, quote
from rowmill.schema.names import members_of, pick_columns, unique_names
from rowmill.schema.parsing.column import Kind
from rowmill.schema.types import MAX_NESTING

Path = tuple[Key, ...]
CELLS_PER_BYTE = 1.5
"""How many cells a partition should have, at most, for each byte of `partition_bytes`."""


class PlannedColumn(NamedTuple):
    name: str
    path: Path
    outline: ValueOutline
    kind: Kind
    dtype: pa.DataType

    def stands_as(self, final: "PlannedColumn") -> bool:
        """Whether values laid out as this column end up just as they would have in the final one."""
        if self.name != final.name or not self.outline.sorts:
            return self.name == final.name
        return self.kind is final.kind and self.dtype == final.dtype


@attrs.frozen(kw_only=True, slots=False)
class ColumnPlan:
    """The columns that the records seen so far call for. The plans of partitions add up."""

    source: str
    flatten: bool = True
    wanted: Sequence[str | int] = ()
    strings: Kind = Kind.QUOTED
    """TEXT for a format whose numbers are strings too."""
    own_text: Key | None = None
    """A member that is its object's own value, and so takes its name."""
    outline: ValueOutline = UNSEEN
    disputed: bool = False
    """Some partition was laid out in a way that later ones proved wrong, or was not laid out at all."""
    rows_per_byte: float = 0
    """The most in any partition that had too many cells to be laid out."""

    def after(self, records: Values) -> "ColumnPlan":
        """The plan that also holds these records, which must be objects."""
        outline = survey(records, self.outline, MAX_NESTING + 1 if self.flatten else 1)
        return self if outline == self.outline else attrs.evolve(self, outline=outline)

    def __add__(self, later: "ColumnPlan") -> "ColumnPlan":
        rows_per_byte = max(self.rows_per_byte, later.rows_per_byte)
        if later.outline == self.outline:
            return attrs.evolve(later, rows_per_byte=rows_per_byte) if later.disputed else self
        both = attrs.evolve(self, outline=self.outline + later.outline, rows_per_byte=rows_per_byte)
        final, used = {column.path: column for column in both.columns}, self.columns + later.columns
        agreed = list(dict.fromkeys(column.path for column in used)) == list(final)
        agreed = agreed and all(column.stands_as(final[column.path]) for column in used)
        agreed = agreed and (not self.wanted or self._picked_paths == later._picked_paths)
        return attrs.evolve(both, disputed=self.disputed or later.disputed or not agreed)

    def revised(self) -> "ColumnPlan | None":
        """For the sum over a whole input: the plan to read it again with, if it must be."""
        self.require_wanted()
        return attrs.evolve(self, disputed=False) if self.disputed else None

    def require_wanted(self) -> None:
        for asked in self.wanted if self.columns else ():
            self._named(asked)

    def _leaves(self, outline: ValueOutline, path: Path) -> Iterator[tuple[Path, ValueOutline]]:
        if path and not (self.flatten and (outline.members or Sort.CROWDED in outline.sorts)):
            yield path, outline
        elif Sort.CROWDED in outline.sorts:
            raise self._too_wide()
        else:
            for key, member in sorted(outline.members.items(), key=lambda entry: entry[0].repeat < 0):
                yield from self._leaves(member, (*path, key))

    def _dotted(self, path: Path) -> str:
        return ".".join(key.label for key in path if key != self.own_text)

    def _too_wide(self) -> ReadError:
        return ReadError(
            f"{self.source}: the records have more than the limit of {MAX_COLUMNS:,} columns. "
            "If the keys of an inner object are data, use `flatten=False`. If the records lie deeper, use `root=PATH`."
        )

    @cached_property
    def columns(self) -> list[PlannedColumn]:
        leaves = list(self._leaves(self.outline, ()))
        if len(leaves) > MAX_COLUMNS:
            raise self._too_wide()
        names = unique_names([self._dotted(path) for path, _ in leaves])
        return [PlannedColumn(name, *leaf, *self._form(leaf[1])) for name, leaf in zip(names, leaves, strict=True)]

    def _form(self, outline: ValueOutline) -> tuple[Kind, pa.DataType]:
        if outline.sorts is Sort.STRING:
            return self.strings, pa.string()
        if outline.is_mixed and outline.sorts in SCALARS:
            return Kind.SCALARS, pa.string()
        dtype = outline.exact_type()
        if outline.sorts is Sort.NUMBER and (dtype is None or Numerals.DECIMAL not in outline.numerals):
            return Kind.NUMERAL, pa.string()
        return (Kind.JSON, pa.string()) if dtype is None else (Kind.TYPED, dtype)

    @cached_property
    def _by_name(self) -> dict[str | int, PlannedColumn]:
        return {column.name: column for column in self.columns}

    def _named(self, asked: str | int) -> list[PlannedColumn]:
        """The column with this name or position, or else all those of the object with this name."""
        if asked in self._by_name:
            return [self._by_name[asked]]
        try:
            return [self.columns[pick_columns([asked], [column.name for column in self.columns], self.source)[0]]]
        except OptionError:
            if inside := members_of(str(asked), [column.name for column in self.columns]):
                return [self._by_name[name] for name in inside]
            raise

    @cached_property
    def picked(self) -> list[PlannedColumn]:
        """The wanted columns that have been seen. A later partition may have the others."""
        found: dict[str, PlannedColumn] = {}
        for asked in self.wanted:
            with suppress(OptionError):
                found |= {column.name: column for column in self._named(asked)}
        return list(found.values()) if self.wanted else self.columns

    @property
    def _picked_paths(self) -> list[Path]:
        return [column.path for column in self.picked]

    def batch(self, records: Values) -> RawBatch:
        """The picked columns of records that this plan holds."""
        columns, tallies, rows = {}, {}, len(records)
        nulls = cache(partial(pa.nulls, rows))  # Most of many sparse keys are absent, and those can share one array.
        for name, path, outline, _, dtype in self.picked:
            builder = Builder()
            placed = _follow(records, path, builder)
            columns[name] = nulls(dtype) if placed is None else builder.build(placed, rows, outline, dtype)
            if builder.nans:
                tallies[f"NaN is read as null ({{}} in {quote(name)}), as it is not among numbers."] = builder.nans
        table = pa.Table.from_arrays(list(columns.values()) or [pa.nulls(rows)], list(columns) or [""])
        return RawBatch(
            table=table if columns else table.select([]),
            kinds={column.name: column.kind for column in self.picked},
            json=self.strings is Kind.QUOTED,
            objects=self._objects,
            notices=self._notices,
            tallies=tallies,
            outline=self,
        )

    def density(self, rows: int, size: int) -> int:
        """How many times smaller partitions must be. Records with few of many keys make far more cells than bytes."""
        return 1 + int(max(rows / (size + 1), self.rows_per_byte) * len(self.picked) / CELLS_PER_BYTE)

    @cached_property
    def _objects(self) -> frozenset[str]:
        """With `wanted`, the other members of an object were not read, and so are not known to be null."""
        members = self.outline.members.items() if self.flatten and not self.wanted else ()
        return frozenset(key.label for key, member in members if member.members or member.sorts in Sort.OBJECT)

    @cached_property
    def _notices(self) -> list[str]:
        return [
            f"more than one value is called {quote(name)}, so the later one is in column {quote(column.name)}."
            for column in self.picked
            if (name := self._dotted(column.path).strip()) not in ("", column.name)
        ]


def revisable(first: Input) -> Input:
    """The input, able to be read again under the plan of all its batches. Its `partitions` must take a plan."""

    def revised(total: ColumnPlan) -> Input | None:
        if (plan := total.revised()) is None:
            return None
        return attrs.evolve(first, partitions=partial(first.partitions, plan))  # type: ignore[call-arg]

    return attrs.evolve(first, revised=revised)


def _follow(records: Values, path: Path, builder: Builder) -> Placed | None:
    placed = Placed(None, records)
    for key in path:
        placed = builder.without_nans(placed)
        if (inner := (placed.values.members() or {}).get(key)) is None:
            return None
        placed = inner.within(placed.rows)
    return placed
