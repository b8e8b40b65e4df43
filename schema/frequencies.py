"""How often each value of a column occurs. Every other statistic is worked out from these, once per value."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.schema import arrays
from rowmill.schema.arrays import Numbers, from_numpy, to_numpy
from rowmill.schema.ordinals import is_measurable


class Frequencies(NamedTuple):
    values: pa.Array
    """Each value once, and no null."""
    counts: Numbers

    @classmethod
    def of(cls, values: pa.Array) -> "Frequencies":
        """Count an array that has no nulls."""
        if not is_native(values.type):
            distinct, counts = pc.value_counts(values).flatten()
            return cls(distinct, to_numpy(counts))
        # Sorting beats hashing here, and what follows is quicker on values in order.
        ordered = np.sort(to_numpy(values))
        starts = run_starts(ordered)
        distinct = ordered[starts] + 0  # Adding zero turns -0.0 into 0.0.
        return cls(from_numpy(distinct, values.type), np.diff(starts, append=len(ordered)))

    def merged(self, other: "Frequencies") -> "Frequencies":
        if not len(self.counts) or not len(other.counts):
            return self if len(self.counts) else other
        encoded = pa.concat_arrays([self.values, other.values]).dictionary_encode()
        counts, places = np.zeros(len(encoded.dictionary), np.int64), to_numpy(encoded.indices)
        counts[: len(self.counts)] = self.counts
        counts[places[len(self.counts) :]] += other.counts
        return Frequencies(encoded.dictionary, counts)

    def take(self, rows: Numbers) -> "Frequencies":
        return Frequencies(arrays.take(self.values, rows), self.counts[rows])

    def in_order(self) -> "Frequencies":
        return self.take(to_numpy(pc.sort_indices(self.values)))

    def sizes(self) -> Numbers:
        """The bytes that each value takes."""
        if self.values.type in (pa.string(), pa.binary()):
            return np.diff(arrays.text_buffers(self.values)[0])
        return np.full(len(self.counts), self.values.type.bit_width // 8)

    def commonest(self, limit: int) -> "Frequencies":
        """The most frequent values, in falling order. Ties go to the one that stands first."""
        rows = np.arange(len(self.counts))
        if len(rows) > limit:
            lowest = np.sort(self.counts)[-limit]
            rows = np.concatenate([np.flatnonzero(self.counts > lowest), np.flatnonzero(self.counts == lowest)[:limit]])
        return self.take(rows[np.argsort(-self.counts[rows], kind="stable")[:limit]])


def is_native(dtype: pa.DataType) -> bool:
    """Whether NumPy can hold the values as they are."""
    return is_measurable(dtype) and not pa.types.is_decimal(dtype)


def run_starts(ordered: Numbers) -> Numbers:
    """Where each run of equal numbers starts."""
    changes = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def distinct_numbers(*parts: Numbers) -> Numbers:
    ordered = np.sort(np.concatenate(parts))
    distinct: Numbers = ordered[run_starts(ordered)]
    return distinct
