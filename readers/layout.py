"""Find the table in rows of text: its titles, header and footer. Serves delimited files and sheets alike."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import attrs

from rowmill.schema.errors import listing, plural
from rowmill.schema.families import NULL, TEXT, families_of_texts, family_of_text
from rowmill.schema.names import unique_names
from rowmill.schema.options import about, as_names, at_least

Row = Sequence[str]
_TYPING_ROWS = 40
_TYPING_CELLS = 1500
_LONGEST_FOOTER = 12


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


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def _filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _used(row: Row) -> int:
    """The width, less empty cells at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def _shown(rows: Sequence[Row]) -> str:
    return listing((" ".join(cell.strip() for cell in row if cell.strip()) for row in rows), 3)


def column_families(rows: Sequence[Row], share: float = 0.6) -> list[str]:
    families = []
    rows = rows[: max(_TYPING_CELLS // len(rows[0]), 5)] if rows and rows[0] else rows
    for column in zip_longest(*rows, fillvalue=""):
        found = [family for family in families_of_texts(column) if family != NULL]
        likeliest = max(set(found), key=found.count, default=TEXT)
        families.append(likeliest if found.count(likeliest) >= share * len(found) else TEXT)
    return families


def _tally(row: Row, families: Sequence[str]) -> tuple[int, int]:
    """How many of a row's cells in typed columns fit, and how many do not."""
    fits = [
        found == family
        for cell, family in zip(row, families, strict=False)
        if family != TEXT and (found := family_of_text(cell)) != NULL
    ]
    return fits.count(True), fits.count(False)


def _is_data(row: Row, families: Sequence[str]) -> bool:
    fitting, clashing = _tally(row, families)
    return fitting > 0 and not clashing


def _is_labels(row: Row, families: Sequence[str]) -> bool:
    fitting, clashing = _tally(row, families)
    return clashing > fitting


def _table_rows(rows: Sequence[Row]) -> list[Row]:
    """Rows of the table's usual width. A run of typed rows is a table, however many other rows follow it."""
    for width, group in groupby(rows, key=len):
        run = list(group)
        used = max(map(_filled, run[:_TYPING_ROWS]))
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
    width, fullest = min(map(len, table)), max(map(_filled, table))
    needed = min(width, max(map(_used, table)))

    def is_full(row: Row) -> bool:
        unnamed_index = len(row) == 2 and not row[0].strip()
        return len(row) >= needed and (2 * _filled(row) > fullest or unnamed_index)

    position = next((p for p, index in enumerate(present) if is_full(rows[index])), 0)
    # Titles are a cell or two. Several fuller rows are a table, even if a wider one comes later.
    meaty = [p for p in range(position) if _filled(rows[present[p]]) > 2]
    if len(meaty) > (3 if meaty and len(rows[present[meaty[0]]]) >= width else 12):
        return present[meaty[0]]
    for later in range(position + 1, min(position + 30, len(present) - 1)):
        index, before = present[later], [rows[i] for i in present[position:later]]
        records = sum(_is_data(row, families) and is_full(row) for row in before)
        is_table = len(before) > 1 and _filled(before[0]) >= fullest and _is_data(before[1], families)
        if is_table or records > (0 if fullest > 3 else 2) or sum(_filled(row) > 2 for row in before) > 3:
            break
        set_off = present[later - 1] < index - 1 or all(len(row) != len(rows[index]) for row in before)
        heads_data = _is_labels(rows[index], families) and _is_data(rows[present[later + 1]], families)
        rivals = [_filled(row) for row in before if _used(row) <= width]
        if set_off and heads_data and _filled(rows[index]) >= max([fullest, *rivals]):
            return index
    # Thin rows just above the first full one are data if they fit, and so is a thin header above those.
    while position and _is_data(rows[present[position]], families):
        above = rows[present[position - 1]]
        if not _is_data(above, families):
            labels = (_filled(above) > 1 or not above[0].strip()) and 2 * len(above) > needed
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
    fitting, clashing = _tally(first, column_families(below, 1))
    if not fitting and not clashing:
        fitting, clashing = _tally(first, column_families(below))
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
    if len(set(named)) < len(named) and _filled(above) > 1 and len(above) == len(row):
        return first - 1, first + 1
    below = [cell.strip() for cell in rows[first + 1]] if first + 1 < len(rows) else []
    gaps = [place for place in range(1, min(len(row), _used(below))) if not row[place]]
    if gaps and all(below[place] for place in gaps) and _tally(below, families)[0] == 0 and _is_labels(below, families):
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
        notices.append(f"skipped {plural(len(titles), 'title line')}: {_shown(titles)}. Set `skip_rows` to choose.")

    body = [rows[index] for index in present if index >= start]
    usual = len(table[-1]) if body else len(header)
    regular = [row for row in body if len(row) == usual]
    width = max(len(header), len(layout.names)) or max([usual, *map(len, body[:1])])
    names = [*layout.names, *header[len(layout.names) :]]
    names += [""] * (width - len(names))
    required = max([_used(names), 1, *(min(_used(row), width) for row in body if len(row) <= max(width, usual))])
    required = required if header or layout.names else width
    if titles or start != present[0] + 1:
        families = column_families(regular[-_TYPING_ROWS:])
    families = (families + [TEXT] * width)[:width]
    if header and len(body) > 2 and _tally(body[0], families)[1] > 1 and not _tally(body[0], families)[0]:
        notices.append(f"the row {_shown(body[:1])} is kept as data. If it holds units, set `header_rows`.")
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


def find_footer(rows: Sequence[Row], head: Head, layout: Layout) -> tuple[int, list[str]]:
    """How many of the last rows of data are no data, blank ones included, and notices."""
    present = [index for index, row in enumerate(rows) if not is_blank(row)]
    if layout.skip_footer is not None:
        kept = present[: max(len(present) - layout.skip_footer, 0)]
        return len(rows) - (kept[-1] + 1 if kept else 0), []
    footer: list[Row] = []
    keep = len(present)
    # Where blank lines lie between the records too, one sets nothing off.
    is_spaced = any(later > earlier + 1 and _used(rows[later]) >= head.required for earlier, later in pairwise(present))
    for position in range(len(present) - 1, max(len(present) - 1 - _LONGEST_FOOTER, 0), -1):
        if not _is_note(rows[present[position]], head, is_spaced):
            break
        if present[position - 1] < present[position] - 1:
            keep, footer = position, [rows[index] for index in present[position:]]
    notices = []
    if footer:
        notices.append(
            f"skipped a footer of {plural(len(footer), 'line')}: {_shown(footer)}. Set `skip_footer` to choose."
        )
    if keep > 2 and _is_totals(rows[present[keep - 1]], head):
        notices.append(
            f"the last row, {_shown([rows[present[keep - 1]]])}, is data. If it holds totals, set `skip_footer`."
        )
    return len(rows) - (present[keep - 1] + 1 if keep else 0), notices


def _is_note(row: Row, head: Head, is_spaced: bool) -> bool:
    """Whether a row is short, and reads as a remark and not as a record with its last cells missing."""
    used = _used(row)
    if used >= head.required:
        return False
    fitting, clashing = _tally(row, head.families)
    text = " ".join(row).strip()
    if clashing:
        return len(row) < head.required or 2 * used <= head.required + 1
    is_prose = bool(re.search(r":|^[*#(\[©]|(\S+ ){4}", text)) and family_of_text(row[0]) == TEXT
    return (is_prose and used <= 2) or (not fitting and not is_spaced and len(row) < head.required and used == 1)


def _is_totals(row: Row, head: Head) -> bool:
    label = next(cell for cell in row if cell.strip())
    totals = r"\W*(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|insgesamt)\b"
    return bool(re.match(totals, label, re.IGNORECASE)) and _tally(row, head.families)[0] > 0
