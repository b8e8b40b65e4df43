"""Text cells that still lie in the block that they were read from, as Arrow list views over its bytes.

Most cells become numbers or dates, so copying each into a string array first would be wasted work.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.arrays import Bytes, Numbers

SPANS = pa.list_view(pa.uint8())
WORD = 8


def padded(data: Bytes) -> Bytes:
    """A copy with room after it, so that it can be read a whole word at a time."""
    copy = np.empty(len(data) // WORD * WORD + 2 * WORD, np.uint8)
    copy[: len(data)], copy[len(data) :] = data, 0
    return copy


class Spans(NamedTuple):
    starts: Numbers
    lengths: Numbers
    data: Bytes
    """As `padded` gives it."""

    @classmethod
    def of(cls, array: pa.Array) -> "Spans":
        """The cells of a string array, where a null is empty, or of an array that `to_arrow` made."""
        if array.type == SPANS:
            _, starts, lengths, _, data = array.buffers()
            views = (np.frombuffer(buffer, np.int32, len(array), array.offset * 4) for buffer in (starts, lengths))
            return cls(next(views), next(views), np.frombuffer(data, np.uint8))
        offsets, data = arrays.text_buffers(array)
        lengths = offsets[1:] - offsets[:-1]
        if array.null_count:
            lengths *= arrays.validity(array)
        return cls(offsets[:-1], lengths, padded(data))

    def to_arrow(self, values: pa.Array) -> pa.Array:
        """`values` is `data` as an Arrow array, which all the columns of a block share."""
        buffers = [None, pa.py_buffer(self.starts), pa.py_buffer(self.lengths)]
        return pa.Array.from_buffers(SPANS, len(self.starts), buffers, 0, children=[values])

    def take(self, rows: Numbers) -> "Spans":
        return Spans(self.starts[rows], self.lengths[rows], self.data)

    def text(self, row: int) -> str:
        start = int(self.starts[row])
        return self.data[start : start + int(self.lengths[row])].tobytes().decode()

    def strings(self) -> pa.Array:
        # Every other value of this array is a cell, and the rest is what lies between them.
        offsets = np.empty(2 * len(self.starts) + 2, np.int32)
        offsets[0], offsets[1:-1:2], offsets[-1] = 0, self.starts, len(self.data)
        np.add(self.starts, self.lengths, out=offsets[2::2][: len(self.starts)])
        cells = np.arange(1, 2 * len(self.starts), 2, dtype=np.int32)
        return arrays.from_text_buffers(offsets, self.data).take(arrays.from_numpy(cells))
