"""Find the table in rows of text: its titles and header. Serves delimited files and sheets alike."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import attrs

from rowmill.readers.row_traits import (
    Row,
    column_families,
    filled_cells,
    is_blank,
    is_data,
    is_labels,
    quote_rows,
    tally,
    used_width,
)
from rowmill.schema.errors import plural
from rowmill.schema.families import NULL, TEXT, family_of_text
from rowmill.schema.names import unique_names
from rowmill.schema.options import about, as_names, at_least

_TYPING_ROWS = 40


@attrs.frozen(kw_only=True, slots=False)
class Layout:
    """Each option overrides what would be found from the rows."""

    header: bool | None = attrs.field(default=None, metadata=about("Whether the first row holds the column names."))
    header_rows: int | None = attrs.field(
        default=None, validator=at_least(0), metadata=about("How many rows are joined into the names.")
    )
    names: tuple[str, ...] = attrs.field(
        default=(), converter=as_names, metadata=about("Names for the columns, from the first.")
    )
    skip_rows: int | None = attrs.field(
        default=None, validator=at_least(0), metadata=about("Lines to skip at the top. 0 looks for no titles.")
    )
    skip_footer: int | None = attrs.field(
        default=None, validator=at_least(0), metadata=about("Lines to skip at the end, not counting blank ones.")
    )


class Head(NamedTuple):
    titles: int
    """How many rows come before the header, or before the data if there is none."""
    start: int
    """The index of the first row of data."""
    names: list[str]
    required: int
    """Columns past this many have no name and held nothing. They exist only if a later row fills them."""
    usual_width: int
    families: list[str]
    """The family that each column's first values belong to, or TEXT."""
    always_filled: list[bool]
    header: Row
    notices: list[str]


def _table_rows(rows: Sequence[Row]) -> list[Row]:
    """Rows of the table's usual width. A run of typed rows is a table, however many other rows follow it."""
    for width, group in groupby(rows, key=len):
        run = list(group)
        used = max(map(filled_cells, run[:_TYPING_ROWS]))
        if len(run) == len(rows) or (
            width > 1 and len(run) > (3 if used > 2 else 8) and set(column_families(run[1:_TYPING_ROWS], 1)) - {TEXT}
        ):
            return run
    counts = Counter(map(len, rows))
    usual = max(counts, key=lambda width: (counts[width] * min(width, 4) ** 2, width))
    return [row for row in rows if len(row) == usual]


def _counts_up(row: Row, below: Sequence[Row]) -> bool:
    """Whether numbers in a row are labels: years, or 0, 1, 2…, over columns of other numbers."""
    places = [place for place, cell in enumerate(row) if family_of_text(cell) not in (TEXT, NULL)]
    if not places or not all(re.fullmatch(r"[0-9]{1,4}", row[place].strip()) for place in places):
        return False
    numbers = [int(row[place]) for place in places]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    under = [cell for other in below for place in places if place < len(other) and (cell := other[place].strip())]
    if not steps:
        return (
            len(row) > 1 < len(under)
            and 1990 <= numbers[0] <= 2100
            and not any(re.fullmatch(r"\d{4}", c) for c in under)
        )
    if all(1800 <= number <= 2200 for number in numbers) and (min(steps) > 0 or max(steps) < 0):
        return sum(bool(re.fullmatch(r"(18|19|20|21)\d\d", cell)) for cell in under) <= len(under) / 2
    fractions = sum(not cell.lstrip("-").isdigit() for cell in under)
    return steps == {1} and numbers[0] <= (len(numbers) > 2) and 2 * fractions > len(under)


def _first_row(rows: Sequence[Row], table: Sequence[Row], families: Sequence[str]) -> int:
    """The index of the header, or of the first row of data, after any titles."""
    present = [index for index, row in enumerate(rows) if not is_blank(row)]
    width, fullest = min(map(len, table)), max(map(filled_cells, table))
    needed = min(width, max(map(used_width, table)))

    def is_full(row: Row) -> bool:
        unnamed_index = len(row) == 2 and not row[0].strip()
        return len(row) >= needed and (2 * filled_cells(row) > fullest or unnamed_index)

    position = next((p for p, index in enumerate(present) if is_full(rows[index])), 0)
    # Titles are a cell or two. Several fuller rows are a table, even if a wider one comes later.
    meaty = [p for p in range(position) if filled_cells(rows[present[p]]) > 2]
    if len(meaty) > (3 if meaty and len(rows[present[meaty[0]]]) >= width else 12):
        return present[meaty[0]]
    for later in range(position + 1, min(position + 30, len(present) - 1)):
        index, before = present[later], [rows[i] for i in present[position:later]]
        records = sum(is_data(row, families) and is_full(row) for row in before)
        is_table = len(before) > 1 and filled_cells(before[0]) >= fullest and is_data(before[1], families)
        if is_table or records > (0 if fullest > 3 else 2) or sum(filled_cells(row) > 2 for row in before) > 3:
            break
        set_off = present[later - 1] < index - 1 or all(len(row) != len(rows[index]) for row in before)
        heads_data = is_labels(rows[index], families) and is_data(rows[present[later + 1]], families)
        rivals = [filled_cells(row) for row in before if used_width(row) <= width]
        if set_off and heads_data and filled_cells(rows[index]) >= max([fullest, *rivals]):
            return index
    # Thin rows just above the first full one are data if they fit, and so is a thin header above those.
    while position and is_data(rows[present[position]], families):
        above = rows[present[position - 1]]
        if not is_data(above, families):
            labels = (filled_cells(above) > 1 or not above[0].strip()) and 2 * len(above) > needed
            return present[position - 1] if labels else present[position]
        if present[position - 1] < present[position] - 1 and len(above) < needed:
            break
        position -= 1
    return present[position]


def _has_header(first: Row, below: Sequence[Row], names: Sequence[str]) -> bool:
    if not below:
        return _counts_up(first, ()) or all(family_of_text(cell) in (TEXT, NULL) for cell in first)
    if _counts_up(first, below):
        return True
    fitting, clashing = tally(first, column_families(below, 1))
    if not fitting and not clashing:
        fitting, clashing = tally(first, column_families(below))
    if names and not clashing:
        return bool({cell.strip().casefold() for cell in first} & {name.casefold() for name in names})
    has_marker = any(cell.strip() and family_of_text(cell) == NULL for cell in first)
    return clashing > 0 or not (fitting or (has_marker and set(column_families(below)) != {TEXT}))


def _joined(rows: Sequence[Row], width: int) -> list[str]:
    """One name per column from several header rows. A label over empty cells spans them, as a merged cell does."""
    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]
    for upper, lower in pairwise(padded):
        for place in range(1, width):
            if not upper[place] and lower[place] and lower[place - 1]:
                upper[place] = upper[place - 1]
    return [" ".join(filter(None, parts)) for parts in zip(*padded, strict=True)]


def _header_span(rows: Sequence[Row], first: int, families: Sequence[str], may_go_up: bool) -> tuple[int, int]:
    """The header's rows. There are two where neither row alone gives each column its own name."""
    row = [cell.strip() for cell in rows[first]]
    named = list(filter(None, row))
    above = rows[first - 1] if first and may_go_up else ()
    if len(set(named)) < len(named) and filled_cells(above) > 1 and len(above) == len(row):
        return first - 1, first + 1
    below = [cell.strip() for cell in rows[first + 1]] if first + 1 < len(rows) else []
    gaps = [place for place in range(1, min(len(row), used_width(below))) if not row[place]]
    if gaps and all(below[place] for place in gaps) and tally(below, families)[0] == 0 and is_labels(below, families):
        return first, first + 2
    return first, first + 1


def find_head(rows: Sequence[Row], layout: Layout) -> Head:
    """Where the data starts and what its columns are called, given the first rows after `skip_rows`."""
    present = [index for index, row in enumerate(rows) if not is_blank(row)]
    if not present:
        names = unique_names(layout.names)
        return Head(0, 0, names, len(names), len(names), [TEXT] * len(names), [False] * len(names), (), [])
    table = _table_rows([rows[index] for index in present])
    families = column_families(table[1:][-_TYPING_ROWS:])
    first = _first_row(rows, table, families) if layout.skip_rows is None else present[0]
    below = [rows[index] for index in present if index > first][:_TYPING_ROWS]
    header, start, notices = list[str](), first, []
    has_header = layout.header if layout.header_rows is None else layout.header_rows > 0
    if has_header or (has_header is None and _has_header(rows[first], below, layout.names)):
        if layout.header_rows:
            start = first + layout.header_rows
        else:
            first, start = _header_span(rows, first, families, layout.skip_rows is None)
        header = _joined(rows[first:start], max(map(len, rows[first:start])))
        if has_header is None and _counts_up(rows[first], below):
            notices.append("the numbers in the first row were taken as names. Set `header` to false if they are data.")
        if start > first + 1 and not layout.header_rows:
            notices.append("two rows were joined into the column names. Set `header_rows` to 1 to use one.")
    elif has_header is None and not layout.names:
        notices.append("the first row looks like data, so the columns are numbered. Set `header` if it holds names.")
    if titles := [rows[index] for index in present if index < first]:
        notices.append(f"skipped {plural(len(titles), 'title line')}: {quote_rows(titles)}. Set `skip_rows` to choose.")

    body = [rows[index] for index in present if index >= start]
    usual = len(table[-1]) if body else len(header)
    regular = [row for row in body if len(row) == usual]
    width = max(len(header), len(layout.names)) or max([usual, *map(len, body[:1])])
    names = [*layout.names, *header[len(layout.names) :]]
    names += [""] * (width - len(names))
    required = max(
        [used_width(names), 1, *(min(used_width(row), width) for row in body if len(row) <= max(width, usual))]
    )
    required = required if header or layout.names else width
    if titles or start != present[0] + 1:
        families = column_families(regular[-_TYPING_ROWS:])
    families = (families + [TEXT] * width)[:width]
    if header and len(body) > 2 and tally(body[0], families)[1] > 1 and not tally(body[0], families)[0]:
        notices.append(f"the row {quote_rows(body[:1])} is kept as data. If it holds units, set `header_rows`.")
    filled = [all(map(str.strip, column)) for column in zip(*regular[:_TYPING_ROWS], strict=True)]
    return Head(
        first,
        start,
        unique_names(names),
        required,
        usual,
        families,
        (filled + [False] * width)[:width],
        header,
        notices,
    )
