"""Go back to a delimited file for the lines and the text of some records, which are seldom wanted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rowmill.readers.files.content import Span, line_starts
from rowmill.readers.partitions import Malformed
from rowmill.schema.arrays import Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.overriding import override

Refused = Mapping[int, tuple[str, str]]
"""The reason and the advice for each malformed record of a partition, by its number."""


class RecordLocator:
    """Where the records of a partition are in their file."""

    def __init__(self, span: Span, offsets: Numbers | None) -> None:
        """`offsets` are where each record begins and the last ends, unless each is one line."""
        self.span, self._offsets = span, offsets

    def _read(self) -> tuple[memoryview, Numbers]:
        data = np.frombuffer(self.span.read(), np.uint8)
        return data.data, line_starts(data)

    @cached_property
    def _first_lines(self) -> Numbers | None:
        return None if self._offsets is None else np.searchsorted(self._read()[1], self._offsets)

    def lines(self, records: Numbers) -> Numbers:
        if not len(records):
            return records
        own = records if self._first_lines is None else self._first_lines[records]
        return own.astype(np.int64) + self.span.first_line()

    def originals(self, records: Numbers) -> list[str]:
        """These records as they were written, without their line ends."""
        if not len(records):
            return []
        text, lines = self._read()
        offsets = lines if self._offsets is None else self._offsets
        bounds = zip(offsets[records].tolist(), offsets[records + 1].tolist(), strict=True)
        return [str(text[start:end], "utf-8").rstrip("\r\n") for start, end in bounds]


class MalformedRows(Sequence[Malformed]):
    """Those of a partition. There may be millions, and an error needs only the first."""

    def __init__(self, locator: RecordLocator, refused: Refused) -> None:
        self._locator, self._refused = locator, refused

    @override
    def __len__(self) -> int:
        return len(self._refused)

    @override
    def __getitem__(self, index: Any) -> Any:
        return self._first if index == 0 and self._refused else self._all[index]

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._all,)

    @cached_property
    def _first(self) -> Malformed:
        return self._described([min(self._refused)])[0]

    @cached_property
    def _all(self) -> list[Malformed]:
        return self._described(sorted(self._refused))

    def _described(self, records: list[int]) -> list[Malformed]:
        numbers = np.array(records, np.intp)
        found = zip(records, self._locator.lines(numbers).tolist(), self._locator.originals(numbers), strict=True)
        return [Malformed(line, *self._refused[record], text) for record, line, text in found]
