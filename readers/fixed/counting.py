"""Tell whether fixed-width text was padded to so many characters, or to so many bytes as C and COBOL pad it."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from rowmill.readers.files.content import Content
from rowmill.readers.files.file import BLOCK_BYTES
from rowmill.readers.fixed.ruler import spread

_MOST_LINES = 200
_RUN = re.compile(r"[0-9]+|[^0-9\s]+")
_CLEAR_LEAD = 0.2
"""Nearly what an edge adds to a line's fit if half of the other lines have it."""


def counted_encoding(content: Content, sample: Sequence[str], encoding: str, widths: Sequence[int]) -> str:
    """The encoding, if the lines keep to their columns better in its bytes than in characters. Otherwise nothing."""
    if len("a".encode(encoding)) > 1:
        return ""
    wide = [line for line in islice(_lines_past_ascii(content), _MOST_LINES) if spread(line, encoding) != line]
    if not wide:
        return ""
    # Given widths are as one more line, of the full length.
    plain = [line for line in sample if line.strip() and line.isascii()] + [" " * sum(widths)] * bool(widths)
    in_bytes = [spread(line, encoding) for line in wide]
    leads = [b - c for b, c in zip(_fits(in_bytes, plain), _fits(wide, plain), strict=True)]
    # A line that would run past the last column speaks against bytes, whatever its edges do.
    leads = [-1 if 0 < sum(widths) < len(line.rstrip()) else lead for line, lead in zip(in_bytes, leads, strict=True)]
    return encoding if sum((lead > _CLEAR_LEAD) - (lead < -_CLEAR_LEAD) for lead in leads) > 0 else ""


def _lines_past_ascii(content: Content) -> Iterator[str]:
    """Only they show the difference, and the first may lie anywhere."""
    for start in range(0, content.size, BLOCK_BYTES):
        if not (block := content.read(start, start + BLOCK_BYTES).to_pybytes()).isascii():
            whole = block.removeprefix(codecs.BOM_UTF8).splitlines()
            whole = whole[bool(start) : -1 if start + BLOCK_BYTES < content.size else None]
            yield from (line.decode(errors="replace") for line in whole if not line.isascii())


def _edges(line: str) -> set[tuple[str, int]]:
    """Where its numbers and words start and end, and where the line does."""
    runs = [run.span() for run in _RUN.finditer(line)]
    return {("length", len(line)), *(("start", start) for start, _ in runs), *(("end", end) for _, end in runs)}


def _fits(lines: Sequence[str], others: Sequence[str]) -> list[float]:
    """How well each line keeps to the rest. Shares are squared, so that edges which meet by chance count for little."""
    edges = [_edges(line) for line in [*lines, *others]]
    counts, rest = Counter(edge for each in edges for edge in each), max(len(edges) - 1, 1)
    return [sum(((counts[edge] - 1) / rest) ** 2 for edge in each) for each in edges[: len(lines)]]
