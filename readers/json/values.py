"""The values at one path of some records, parsed or in Python: outline them, then make an Arrow array of them."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.json.outline import MAX_LEAVES, MAX_LEVELS, UNSEEN, Key, Numerals, Sort, ValueOutline
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import MAX_COLUMNS, Field
from rowmill.schema.overriding import override
from rowmill.schema.parsing import number_shapes as n
from rowmill.schema.parsing.cells import Cells
from rowmill.schema.parsing.digits import DOUBLE_DIGITS
from rowmill.schema.parsing.evidence import NUMBER, stray
from rowmill.schema.parsing.numbers import NumberScan
from rowmill.schema.parsing.scan import Depth
from rowmill.schema.row_errors import refuse
from rowmill.schema.types import MAX_DIGITS

_NUMERALS = {
    n.FRACTION: Numerals.FRACTION,
    n.UNCLEAR + ".": Numerals.FRACTION,
    n.NOT_FINITE: Numerals.NOT_FINITE,
    n.BEYOND_LONG: Numerals.BEYOND_LONG,
    n.BEYOND_DOUBLE: Numerals.INEXACT,
    stray(NUMBER): Numerals.BEYOND_LONG | Numerals.INEXACT,
}


class Values:
    """Values of which none is null. Each way of reading them applies only if all are of its sort."""

    has_decimals = False
    measures_all = False
    """Whether the digits of short numbers are counted. Otherwise they are taken to have the most they can."""
    _members: "Mapping[Key, Placed] | None" = None

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def sorts(self) -> Sort:
        raise NotImplementedError

    @property
    def short_numerals(self) -> Numerals | None:
        """What the numbers are like, if it is known without a look at them that a double holds each."""
        return None

    @property
    def is_unicode(self) -> bool:
        """Whether UTF-8 can hold each string among values of any sorts."""
        raise NotImplementedError

    @property
    def numerals(self) -> pa.Array:
        """Numbers as JSON spells them."""
        raise NotImplementedError

    @property
    def strings(self) -> pa.Array:
        raise NotImplementedError

    @property
    def typed(self) -> pa.Array | None:
        """None if no one type holds them."""
        raise NotImplementedError

    @property
    def without_nans(self) -> "Placed":
        return Placed(None, self)

    def booleans(self) -> pa.Array:
        raise NotImplementedError

    def json(self) -> pa.Array:
        """Values of any sorts, as JSON text with no spaces."""
        raise NotImplementedError

    @property
    def items(self) -> "tuple[Numbers, Placed]":
        """The items of all the lists, after the offsets at which each list starts and the last one ends."""
        raise NotImplementedError

    def find_members(self, limit: int) -> "Mapping[Key, Placed] | None":
        raise NotImplementedError

    def members(self, limit: int = MAX_COLUMNS) -> "Mapping[Key, Placed] | None":
        """The values under each key, in the order in which the keys appear. None if there are too many keys."""
        if self._members is None:
            self._members = self.find_members(limit)
        return self._members


class Placed(NamedTuple):
    """Values, and the rows that have them. The other rows are null."""

    rows: Numbers | None
    """None if they are every row."""
    values: Values

    def within(self, outer: Numbers | None) -> "Placed":
        """The same values, where the rows that they count from are themselves the `outer` rows."""
        if outer is None:
            return self
        return Placed(outer if self.rows is None else outer.take(self.rows), self.values)

    def without_nans(self) -> "Placed":
        return self.values.without_nans.within(self.rows) if Sort.NUMBER in self.values.sorts else self

    def spread(self, array: pa.Array, size: int) -> pa.Array:
        if self.rows is None or len(self.rows) == size:
            return array
        index, valid = np.zeros(size, np.int32), np.zeros(size, np.bool_)
        valid[self.rows] = True
        if array.type == pa.string():
            offsets, data = arrays.text_buffers(array)
            index[self.rows] = offsets[1:] - offsets[:-1]
            return arrays.from_text_buffers(arrays.offsets_of(index), data, valid)
        index[self.rows] = np.arange(len(self.rows))
        return pc.take(array, arrays.from_numpy(index, valid=valid))


class Objects(Values):
    """Objects put together from their members."""

    def __init__(self, size: int, members: Mapping[Key, Placed] | None) -> None:
        self._size, self._given = size, members

    @override
    def __len__(self) -> int:
        return self._size

    @property
    @override
    def sorts(self) -> Sort:
        return Sort.OBJECT

    @override
    def find_members(self, limit: int) -> Mapping[Key, Placed] | None:
        return self._given


def survey(values: Values, known: ValueOutline, flat_levels: int, nested_levels: int = 0) -> ValueOutline:
    """`known`, with what the values add to it. Objects become columns for another `flat_levels` levels."""
    if Sort.NUMBER in values.sorts and len(values.sorts | known.sorts) > 1:
        values = values.without_nans.values
    sorts = values.sorts
    if known.only_nan and sorts & ~Sort.NUMBER:
        known = UNSEEN
    awkward = ValueOutline(sorts | Sort.AWKWARD)
    if not sorts or len(sorts | known.sorts) > 1:
        return known + (awkward if Sort.STRING in sorts and not values.is_unicode else ValueOutline(sorts))
    if nested_levels > MAX_LEVELS:
        return awkward
    if sorts is Sort.OBJECT:
        return _survey_objects(values, known, flat_levels, nested_levels)
    if sorts is Sort.LIST:
        item = survey(values.items[1].values, known.item or UNSEEN, 0, nested_levels + 1)
        return awkward if item.is_mixed else ValueOutline(sorts, item=item)
    if sorts is Sort.NUMBER:
        found = _survey_numbers(values, known, nested_levels > 0)
        return known + (found if len(values.without_nans.values) else attrs.evolve(found, only_nan=True))
    if sorts is Sort.TYPED:
        return awkward if values.typed is None else known + ValueOutline(sorts, typed=values.typed.type)
    return awkward if sorts is Sort.STRING and not values.is_unicode else ValueOutline(sorts)


def _survey_objects(values: Values, known: ValueOutline, flat_levels: int, nested_levels: int) -> ValueOutline:
    limit = MAX_COLUMNS if flat_levels else MAX_LEAVES
    members, leaves = dict(known.members), 0
    if (found := values.members(limit)) is None:
        return ValueOutline(Sort.OBJECT | Sort.CROWDED)
    for key, (_, inner) in found.items():
        levels = (flat_levels - 1, 0) if flat_levels else (0, nested_levels + 1)
        members[key] = member = survey(inner, members.get(key, UNSEEN), *levels)
        if (leaves := leaves + member.leaves) > limit or (flat_levels > 1 and Sort.CROWDED in member.sorts):
            return ValueOutline(Sort.OBJECT | Sort.CROWDED)
        if member.is_mixed and not flat_levels:
            return ValueOutline(Sort.OBJECT | Sort.AWKWARD)
    return ValueOutline(Sort.OBJECT, members=members)


def _survey_numbers(values: Values, known: ValueOutline, nested: bool) -> ValueOutline:
    """A column of numbers is passed on as written, for the type rules. Nested ones and decimals are typed here."""
    if not (nested or values.has_decimals or Numerals.DECIMAL in known.numerals):
        return ValueOutline(Sort.NUMBER)
    if values.measures_all or not nested:
        return _measured(values.numerals, Numerals.DECIMAL if values.has_decimals else Numerals.PLAIN)
    short = values.short_numerals
    found = _measured(values.numerals, Numerals.PLAIN) if short is None else ValueOutline(Sort.NUMBER, short)
    scale = DOUBLE_DIGITS * (Numerals.FRACTION in found.numerals)
    return found + ValueOutline(Sort.NUMBER, digits=DOUBLE_DIGITS, scale=scale)


def _measured(texts: pa.Array, numerals: Numerals) -> ValueOutline:
    """The most digits before and after the point, and what stands in the way of a long, a double or a decimal."""
    seen = NumberScan(Cells(texts), markers=False).evidence(Depth.QUICK, lambda _: None)
    # The scan takes 1.250 to be in doubt, and gives up on a number that is longer than any type holds.
    least = MAX_DIGITS + 1 if stray(NUMBER) in seen.traits else 3 if n.UNCLEAR + "." in seen.traits else 0
    for trait in _NUMERALS.keys() & seen.traits:
        numerals |= _NUMERALS[trait]
    return ValueOutline(Sort.NUMBER, numerals, max(seen.digits, least), max(seen.scale, least))


class Builder:
    """Makes the arrays of one column, and counts the NaNs that it takes for null."""

    nans = 0

    def without_nans(self, placed: Placed) -> Placed:
        kept = placed.without_nans()
        self.nans += len(placed.values) - len(kept.values)
        return kept

    def build(self, placed: Placed | None, size: int, outline: ValueOutline, dtype: pa.DataType) -> pa.Array:
        """The values as `dtype`: the outline's exact type, or else text, with numbers and mixed sorts as JSON."""
        if placed is not None and outline.sorts is not Sort.NUMBER:
            placed = self.without_nans(placed)
        if placed is None or not len(placed.values):
            return pa.nulls(size, dtype)
        return placed.spread(self._dense(placed.values, outline, dtype), size)

    def _dense(self, values: Values, outline: ValueOutline, dtype: pa.DataType) -> pa.Array:
        if dtype == pa.string():
            if outline.sorts is Sort.STRING:
                return values.strings
            return values.numerals if outline.sorts is Sort.NUMBER else values.json()
        if outline.item:
            offsets, items = values.items
            inner = self.build(items, int(offsets[-1]), outline.item, dtype.value_type)
            return pa.ListArray.from_arrays(arrays.from_numpy(offsets), inner)
        if outline.sorts is Sort.OBJECT:
            found, members = values.members() or {}, zip(outline.members.items(), dtype, strict=True)
            columns = [self.build(found.get(key), len(values), member, field.type) for (key, member), field in members]
            return pa.StructArray.from_arrays(columns, fields=list(dtype))
        if outline.sorts is Sort.BOOLEAN:
            return values.booleans()
        if outline.sorts is Sort.NUMBER and not pa.types.is_decimal(dtype):
            return pc.cast(values.numerals, dtype)
        source = values.typed if outline.sorts is Sort.TYPED else values.numerals
        array, errors = cast_column(source, Field("", dtype, lenient=True))
        refuse(errors)
        return array
