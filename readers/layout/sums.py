"""Add up a whole table, to tell which of its rows are the sums of others."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.readers.layout.lines import LABEL_COLUMNS
from rowmill.readers.layout.wording import ONLY_TOTAL, SUMMARY, TOTAL_WORDS, names_a_total
from rowmill.readers.partitions import RawBatch
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Mask, Numbers
from rowmill.schema.entity import Field
from rowmill.schema.parsing.cells import Cells
from rowmill.schema.parsing.number_shapes import PROVES, UNCLEAR, UNIT
from rowmill.schema.parsing.numbers import NumberScan
from rowmill.schema.parsing.scan import ParseOptions
from rowmill.schema.types import is_number

_MOST_GROUPS = 64  # A higher subtotal may add up so many of those above it, or else all.


def amounts_of(column: pa.Array | pa.ChunkedArray, mark: str = "") -> tuple[Numbers, str]:
    """A column's numbers, with 0 for any other cell, and the decimal mark that they were read with."""
    if (values := arrays.whole(column)).type == pa.string() and (cells := Cells(values)).longest:
        scan = NumberScan(cells, markers=True)
        # Where no value proves the mark, it is taken to group digits, which scales a column of fractions evenly.
        is_comma = PROVES + "." not in scan.marks and (PROVES + "," in scan.marks or UNCLEAR + "." in scan.marks)
        mark = mark or ("," if is_comma else ".")
        unit = max((trait.removeprefix(UNIT) for trait in scan.marks if trait.startswith(UNIT)), default="")
        values = scan.convert(Field("amount", "DOUBLE", unit=unit or None), ParseOptions(mark, plus=True))[0]
    if not is_number(values.type):
        return np.zeros(len(values)), mark
    floats = arrays.to_numpy(values if values.type == pa.float64() else values.cast(pa.float64(), safe=False))
    return np.where(arrays.validity(values) & (np.abs(floats) < 1e200), floats, 0), mark


def are_sums(totals: Numbers, sums: Numbers, counts: Numbers, fewest: int) -> Mask:
    """For each row of totals. A rate or a year is no sum, so one column of three digits will do, or half of any."""
    unit = np.ones_like(totals)
    for places in range(6):
        unit[np.abs(np.round(totals, places) - totals) > 1e-12 * np.abs(totals)] /= 10
    rounding = np.minimum(unit * (counts + 1) / 2, 0.005 * np.abs(totals)) + 1e-9 * np.abs(totals)
    agree = (totals != 0) & (np.abs(totals - sums) <= rounding)
    is_sure = (agree & (counts > 1) & (np.abs(totals) >= 100 * unit)).any(axis=-1)
    is_most = 2 * agree.sum(axis=-1) >= np.count_nonzero(totals, axis=-1)
    return np.asarray((is_sure | is_most) & ((agree * counts).sum(axis=-1) >= fewest))


def ends_in_a_sum(columns: Sequence[pa.Array | pa.ChunkedArray]) -> bool:
    """Whether the first row or the last may be the total of all the others."""
    if not columns:
        return False
    amounts = np.column_stack([amounts_of(each)[0] for each in columns])
    ends, counts = amounts[[0, -1]], np.count_nonzero(amounts, axis=0)
    return bool(are_sums(ends, amounts.sum(axis=0) - ends, counts - (ends != 0), 1).any())


class Entry(NamedTuple):
    line: int
    label_place: int
    label: str
    amounts: Numbers
    sums: Numbers
    """Those of the records above it."""
    counts: Numbers
    """How many of those are not 0."""


class Sums:
    """One pass over a table's batches, which keeps only its two ends and the rows that are labelled as totals."""

    def __init__(self, batches: Iterable[RawBatch], names: Sequence[str], marks: Mapping[int, str]) -> None:
        """`marks` are the decimal marks of the columns to add up, by their places."""
        self.labelled, self.ends, self.has_malformed = list[Entry](), list[Entry](), False
        self.sums, self.counts, self.rows = np.zeros(len(marks)), np.zeros(len(marks)), 0
        for batch in (each for each in batches if each.table.num_rows):
            self.has_malformed |= bool(batch.malformed)
            table = arrays.with_null_columns(batch.table, names)
            labels, lines = _labels(table.select(names[:LABEL_COLUMNS])), batch.line_numbers()
            amounts = np.column_stack([amounts_of(table[names[at]], mark)[0] for at, mark in marks.items()])
            records = amounts.copy()
            records[list(labels)] = 0
            sums, counts = self.sums + records.cumsum(axis=0), self.counts + (records != 0).cumsum(axis=0)
            *labelled, first, last = (
                Entry(int(lines[row]), *labels.get(row, (0, "")), *np.array([amounts[row], sums[row], counts[row]]))
                for row in (*sorted(labels), 0, len(lines) - 1)
            )
            self.labelled += labelled
            self.ends = [self.ends[0] if self.ends else first, last]
            self.sums, self.counts, self.rows = sums[-1], counts[-1], self.rows + table.num_rows

    def totals(self, unlabelled: Sequence[int]) -> dict[int, str]:
        """The label of each total, by its line. `unlabelled` has 0 or -1, if the first or last row needs none."""
        found = self._subtotals()
        others = sum((each.amounts for each in self.labelled if each.line not in found), np.zeros_like(self.sums))
        for end, at in zip(self.ends, (0, -1), strict=False):
            rest, counts = self.sums + others - end.amounts, self.counts - (end.amounts != 0) * (not end.label)
            is_plain = bool(ONLY_TOTAL.fullmatch(end.label))
            # A row that could not be read may hold what a total has over the sum.
            is_over = is_plain and self.has_malformed and any(end.amounts > rest)
            is_sum = is_over or are_sums(end.amounts, rest, counts, 3 - is_plain)
            if is_sum and (end.label or (at in unlabelled and self.rows > 3)):
                found[end.line] = end.label
        return dict(sorted(found.items()))

    def _subtotals(self) -> dict[int, str]:
        """Where few labelled rows are the sums of those above, the label is a category like any other."""
        if not (entries := [each for each in self.labelled if each.amounts.any()]):
            return {}
        totals, sums, counts = map(np.array, zip(*(each[3:] for each in entries), strict=True))
        fewest = 1 if len(entries) > 1 else 3  # Several that add up bear each other out.
        is_sum = are_sums(totals, sums, counts, fewest)
        is_sum[0] |= entries[0].line == self.ends[0].line and are_sums(totals[0], self.sums, self.counts, 3)
        for back in range(1, min(len(entries), _MOST_GROUPS)):
            is_sum[back:] |= are_sums(totals[back:], sums[back:] - sums[:-back], counts[back:] - counts[:-back], 1)
        proven = {
            each.line: each for each, holds in zip(entries, is_sum & (is_sum.mean() >= 0.6), strict=True) if holds
        }
        # Withheld figures may keep a subtotal from adding up, while its like in other groups do.
        usual = {each[1:3] for each in proven.values() if ONLY_TOTAL.fullmatch(each.label)}
        return {x.line: x.label for x in self.labelled if x.line in proven or x[1:3] in usual}


def _labels(table: pa.Table) -> dict[int, tuple[int, str]]:
    """The rows that call themselves totals, with where and how. Arrow passes over the cells that have no such word."""
    found: dict[int, tuple[int, str]] = {}
    for at, column in reversed([each for each in enumerate(table.columns) if each[1].type == pa.string()]):
        has_word = pc.match_substring_regex(column, TOTAL_WORDS, ignore_case=True).fill_null(False)
        rows = np.flatnonzero(arrays.to_numpy(has_word))
        texts = zip(rows.tolist(), map(str.strip, arrays.take(column, rows).to_pylist()), strict=True)
        found |= {row: (at, text) for row, text in texts if names_a_total(text) and not SUMMARY.search(text)}
    return found
