"""Read one partition, gather its evidence, and convert its columns to their types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import Conversion, type_sources
from rowmill.pipeline.rejects.rows import RowLocator
from rowmill.pipeline.steps.step import Written
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import RowmillError
from rowmill.schema.inference.conventions import FileEvidence
from rowmill.schema.inference.declared import Widening
from rowmill.schema.names import members_of, unique_names
from rowmill.schema.parsing.column import SPELLED_AS_JSON, Column, Kind, how_read
from rowmill.schema.parsing.familiar import VisitedColumn
from rowmill.schema.parsing.families import TEXT, family_of_type
from rowmill.schema.parsing.in_place import Memory, PlacedCells, columns_of
from rowmill.schema.parsing.scan import Depth, ParseOptions
from rowmill.schema.parsing.spellings import has_own_spellings, respelled, with_true_dates
from rowmill.schema.row_errors import RowErrors

SOURCE_COLUMNS = ("source_file", "source_line")
_MOST_GUESSES = 50_000
_SAMPLE_ROWS = 1000


class ConvertedColumn(NamedTuple):
    values: Any
    conversion: Conversion
    errors: list[RowErrors]
    kind: Kind


class ConvertedBatch(NamedTuple):
    """Its columns go by the names that their input gives them."""

    table: pa.Table
    conversions: Mapping[str, Conversion]
    errors: Mapping[str, list[RowErrors]]
    """Of the columns that have any."""
    kinds: Mapping[str, Kind]
    locator: RowLocator | None
    """Of its failed rows, if it has any."""
    objects: frozenset[str]

    @property
    def rows(self) -> int:
        return int(self.table.num_rows)

    @property
    def columns(self) -> dict[str, ConvertedColumn]:
        return {
            name: ConvertedColumn(values, conversion, self.errors.get(name, []), self.kinds[name])
            for (name, conversion), values in zip(self.conversions.items(), self.table.columns, strict=True)
        }

    def part(self, rows: range, is_pickled: bool) -> "ConvertedBatch":
        """Only for a batch in which no row has failed. A slice would be pickled with all that it was cut from."""
        table = self.table.slice(rows.start, len(rows))
        return self._replace(table=arrays.take(table, np.arange(len(rows))) if is_pickled else table)


class SetAside(NamedTuple):
    """Rows of a partition that are known to fail, and the columns in whose types they have no say."""

    errors: Sequence[RowErrors] = ()
    columns: frozenset[str] = frozenset()

    @property
    def rows(self) -> Numbers:
        return _rows_of(self.errors)


def _rows_of(errors: Iterable[RowErrors]) -> Numbers:
    return np.concatenate([np.zeros(0, np.intp), *(error.rows for error in errors)])


class _Declared(NamedTuple):
    """What a column must be, as far as that was said."""

    family: str | None
    format: str | None
    field: Field | None
    widening: Widening

    def may_sway(self, type: str) -> bool:
        """Whether some rows alone may have given the column this type."""
        grows, evolves = self.widening
        return evolves or (grows and type == "LONG") if self.field else type == "STRING"


def stands(used: Conversion, final: Conversion) -> bool:
    """Whether a conversion made on part of the evidence gave what the final one would."""
    return used is final or (how_read(used.field) == how_read(final.field) and used.options.agrees_with(final.options))


def _reuse(kept: ConvertedColumn, final: Conversion) -> ConvertedColumn | None:
    """The kept column under the final conversion, if that can be had without reading the partition again."""
    used, field = kept.conversion, final.field
    if kept.errors:
        return kept if used == final else None
    if stands(used, final):
        return ConvertedColumn(kept.values, final, [], kept.kind)
    if used.field.type == "STRING" and not used.field.json and kept.kind in (Kind.TEXT, Kind.QUOTED):
        values, errors = Column(kept.values, kept.kind).convert(*final)
        return ConvertedColumn(values, final, errors, kept.kind)
    widens = used.field.type in ("INT", "LONG") and field.type in ("LONG", "DOUBLE") and not field.format
    if widens and stands(used._replace(field=attrs.evolve(used.field, type=field.type)), final):
        values, errors = cast_column(kept.values, field)
        return None if errors else ConvertedColumn(values, final, [], kept.kind)
    return None


class Converter:
    """The partition is read only if something needs it."""

    def __init__(
        self,
        input: Input,
        partition: Partition,
        lineage: Lineage,
        set_aside: SetAside,
        sources: Callable[[], pa.Array] | None = None,
    ) -> None:
        """`sources` gives the name of each row's input, if the partition has the rows of several."""
        self.input, self._partition, self._lineage, self.set_aside = input, partition, lineage, set_aside
        self._sources = sources
        self._columns: dict[str, Column] = {}
        self._misspelled: dict[str, list[RowErrors]] = {}

    @cached_property
    def batch(self) -> RawBatch:
        return self._partition.read()

    @cached_property
    def lines(self) -> Numbers:
        return self.batch.line_numbers()

    @cached_property
    def _placed(self) -> dict[str, PlacedCells]:
        block = self.batch.block
        return columns_of(block, self._lineage.guesses.get("memory", Memory())) if block else {}

    def remember(self) -> None:
        """The next partition's columns will most likely be read as these were."""
        if placed := vars(self).get("_placed"):
            self._lineage.guesses["memory"] = self._lineage.guesses.get("memory", Memory()).after(placed)

    @cached_property
    def _raw(self) -> dict[str, Any]:
        if not (columns := dict[str, Any](self._placed)):
            columns = dict(zip(self.batch.table.column_names, self.batch.table.columns, strict=True))
        if self.input.reader.add_source:
            file, line = unique_names([*columns, *SOURCE_COLUMNS])[-2:]
            name, sources = arrays.scalar(self.input.name), self._sources
            columns[file] = sources() if sources else pa.repeat(name, self.batch.rows)
            columns[line] = arrays.from_numpy(self.lines.astype(np.int64))
        return columns

    def _kind(self, name: str) -> Kind:
        is_added = self.input.reader.add_source and name in list(self._raw)[-2:]
        return Kind.TYPED if is_added else self.batch.kind(name)

    def _is_mixed(self, name: str) -> bool:
        return self._kind(name) is Kind.TEXT and not self.batch.is_all_text

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            values, kind, nulls = self._raw[name], self._kind(name), self.input.reader.nulls
            target = self._lineage.target if name in self.batch.objects else None
            if target and members_of(name, [*target.names, *self._lineage.earlier_columns]):
                values, kind = pa.nulls(len(values)), Kind.TYPED  # An empty object is a null in each of its columns.
            field = self._declared[name].field
            nulls += field.nulls if field else ()
            is_respelled = field and has_own_spellings(field) and kind not in SPELLED_AS_JSON
            if isinstance(values, PlacedCells) and (nulls or is_respelled):
                values = values.texts
            if field and is_respelled and values.type == pa.string():
                values, self._misspelled[name] = respelled(arrays.whole(values), field, nulls, self._is_mixed(name))
            visit = values.visit if isinstance(values, PlacedCells) else None
            self._columns[name] = VisitedColumn(values, visit) if visit else Column(values, kind, nulls)
        return self._columns[name]

    def examine(self, depth: Depth) -> FileEvidence:
        columns, failed = self.set_aside.columns, self.set_aside.rows
        sound = np.setdiff1d(np.arange(self.batch.rows), failed) if columns else None
        return self._evidence({name: sound if name in columns else None for name in self._declared}, depth)

    def ends_in_zero(self, name: str) -> bool:
        return self._column(name).ends_in_zero()

    def swayed_columns(self, batch: ConvertedBatch, sound: Mask) -> frozenset[str]:
        """Those that the failed rows alone would widen in a stored table, or turn into text in a new one.

        Any other type that holds them is no worse for the rest, and lets them in once they are mended.
        """
        failed = np.flatnonzero(~sound)
        types = {name: field.type for name, (field, _) in batch.conversions.items()}
        suspects = {
            name: np.setdiff1d(failed, _rows_of(batch.errors.get(name, ())))
            for name, type in types.items()
            if self._declared[name].may_sway(type)
        }
        # A sample of the sound rows clears most suspects. All of them then judge the rest.
        for rows in np.flatnonzero(sound)[:_SAMPLE_ROWS], np.flatnonzero(sound):
            with suppress(RowmillError):
                without = self._types(dict.fromkeys(suspects, rows))
                within = self._types({name: np.union1d(rows, own) for name, own in suspects.items()})
                differing = (name for name in suspects if without[name] != within[name])
                suspects = {n: suspects[n] for n in differing if self._declared[n].field or within[n] == "STRING"}
        return frozenset(suspects)

    def _types(self, rows: Mapping[str, Numbers]) -> dict[str, str | None]:
        guesses = self.guess(self._evidence(rows, Depth.COUNTS if self._lineage.tolerance else Depth.QUICK), {}, {})
        return {name: None if field.untyped else field.type for name, (field, _) in guesses.items()}

    def _evidence(self, rows: Mapping[str, Numbers | None], depth: Depth) -> FileEvidence:
        """Of these rows of each of these columns. None stands for all."""
        input, batch, evidence = self.input, self.batch, {}
        for name, own in rows.items():
            column = self._column(name) if own is None else self._column(name).of_rows(own)
            family, spelling, *_ = self._declared[name]
            evidence[name] = column.examine(partial(self._line_of, own), family, spelling, depth)
        return FileEvidence(
            input.name,
            input.reader,
            evidence,
            batch.semicolons,
            batch.json,
            batch.fields,
            batch.is_all_text,
            batch.objects,
        )

    @cached_property
    def _declared(self) -> dict[str, _Declared]:
        """The next partition's are most often the same."""
        lineage, hints, group, names = self._lineage, self.input.reader, self.input.group, list(self._raw)
        key = group, names, hints.types, hints.formats
        last_key, found = lineage.guesses.get("declared", (None, []))
        if key != last_key:
            found = []
            for field, widening, _, _ in lineage.declarations(hints, names, lineage.follow(group, names)):
                is_open = field is None or (widening.evolve and field.untyped)
                family = None if field is None or is_open else family_of_type(field.arrow) or TEXT
                found.append(_Declared(family, field.format if field else None, field, widening))
            lineage.guesses["declared"] = key, found
        return dict(zip(names, found, strict=True))

    def _line_of(self, rows: Numbers | None, row: int) -> int:
        return int(self.lines[row if rows is None else rows[row]])

    def guess(
        self, evidence: FileEvidence, proposed: Mapping[int, Entity], memo: dict[Any, Any]
    ) -> dict[str, Conversion]:
        """Conversions by this partition's own evidence, and to the proposed types if there are any."""
        group = self.input.group
        # A guess is compared with the final plan later, so columns that show the same traits can share one.
        keys = {
            name: (group, name, seen.family, seen.nulls == seen.rows, seen.digits, seen.scale, seen.types, *seen.traits)
            for name, seen in evidence.columns.items()
        }
        guesses = {name: guess for name, key in keys.items() if (guess := memo.get(key))}
        if len(guesses) < len(keys):
            (fresh,) = type_sources(self._lineage, [(self.input, evidence)], proposed, guesses).conversions.values()
            if len(memo) > _MOST_GUESSES:
                memo.clear()
            memo.update((keys[name], guess) for name, guess in fresh.items())
            guesses |= fresh
        return guesses

    def convert(self, conversions: Mapping[str, Conversion], kept: ConvertedBatch | None = None) -> ConvertedBatch:
        """Columns that were `kept` from an earlier conversion are used where they can stand."""
        ways = {name: conversions[name] for name in (kept.conversions if kept else self._raw)}
        if kept and not kept.errors and all(map(stands, kept.conversions.values(), ways.values())):
            return kept._replace(conversions=ways)
        columns, before, nulls = {}, kept.columns if kept else {}, cache(pa.nulls)
        for name, wanted in ways.items():
            converted = _reuse(before[name], wanted) if kept else None
            if converted is None:
                column = self._column(name)
                # The empty columns of a sparse table share one array.
                values, errors = (
                    (nulls(column.rows, wanted.field.arrow), []) if column.is_empty else column.convert(*wanted)
                )
                if errors and self._is_mixed(name):
                    values, errors = with_true_dates(self._column(name).values, values, errors, *wanted)
                errors = [*self._misspelled.get(name, ()), *errors]
                converted = ConvertedColumn(values, wanted, errors, self._kind(name))
                del self._columns[name]
            columns[name] = converted
        table = pa.Table.from_arrays([column.values for column in columns.values()], list(columns))
        failed = {name: column.errors for name, column in columns.items() if column.errors}
        if kept:
            return kept._replace(table=table, conversions=ways, errors=failed)
        if not columns:
            table = pa.table({"": pa.nulls(self.batch.rows)}).select([])
        kinds, locator = {name: column.kind for name, column in columns.items()}, None
        if failed or self.batch.malformed:
            # A load that is about to fail needs one row's line, and not the text of a million.
            rows = _rows_of(chain(*failed.values()) if self._lineage.sets_aside else ())
            locator = RowLocator.of(self.batch, self.lines, rows)
        return ConvertedBatch(table, ways, failed, kinds, locator, self.batch.objects)

    def written(self, kept: ConvertedBatch) -> Written:
        return {field.name: partial(self._written, name, kept) for name, (field, _) in kept.conversions.items()}

    def _written(self, name: str, kept: ConvertedBatch, rows: Numbers) -> pa.Array | None:
        """What the rows would be as a STRING, but null where they are null under their type."""
        if kept.kinds[name] is Kind.TYPED:
            return None
        texts, _ = self._column(name).convert(Field(name), ParseOptions())
        texts, valid = arrays.take(arrays.whole(texts), rows), arrays.validity(kept.table[name])[rows]
        return texts if valid.all() else pc.if_else(arrays.from_numpy(valid), texts, pa.nulls(len(rows), pa.string()))

    def locate(self, kept: ConvertedBatch, rows: Numbers) -> RowLocator:
        """Reads the partition again only for rows that had not failed when it was kept."""
        known = kept.locator
        return (
            known if known and known.texts.keys() >= set(rows.tolist()) else RowLocator.of(self.batch, self.lines, rows)
        )
