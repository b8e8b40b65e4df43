"""Compiled loops that split delimited text and copy its cells into columns. records.py is their only caller.

`data` is `size` bytes of text, a line end, and spare bytes. `marks` is a dialect, as numbers. A record has a run
of `bounds`: one before its first cell, as if a delimiter stood there, and then the end of each cell.
"""

import cython

if not cython.compiled:
    from rowmill.schema.arrays import Bytes, Numbers
    from rowmill.schema.parsing.words import ONES, copy_32, count_ones, put_word, trailing_zeros, word_at, word_in

    # Compiled, these are the constants of the .pxd file. The places in `marks`, where -1 is no such byte:
    QUOTE, ESCAPE, SPACING, QUOTES_ALL, MARK_SIZE, MARK = range(6)
    # Which spaces are no part of a cell:
    NO_SPACES, SPACES_AFTER, PADDED, ALIGNED = range(4)
    # The states of a record:
    BROKEN, BLANK, ALL_NULLS, LIKE_HEADER = 1, 2, 4, 8
    TAB, LF, CR, SPACE, APOSTROPHE, EQUALS, CAPITAL_N, BACKSLASH = b"\t\n\r '=N\\"
    # How many rows are copied together, so that they stay in the cache:
    TILE = 256

GATHER = 0x0102040810204080
"""Multiplying by this brings the lowest bit of each byte into the top byte."""


def mark_edges(data: Bytes, marks: Numbers, edges: Numbers) -> tuple[int, bool]:
    """Set a bit for each byte that may end a cell. Returns how many do, and whether all of the text is ASCII."""
    flags = cython.declare(cython.uchar[64])
    every = cython.declare(cython.uchar[64])
    first, count, seen = marks[MARK], 0, 0
    second = TAB if marks[SPACING] == ALIGNED else first
    with cython.nogil:
        for place in range(64):
            every[place] = 0
        for word in range(len(edges)):
            # The compiler turns this loop into a few vector instructions.
            for place in range(64):
                byte = data[64 * word + place]
                every[place] |= byte
                flags[place] = (byte == first) | (byte == second) | (byte == LF) | (byte == CR)
            bits = 0
            for place in range(8):
                bits |= (word_in(flags, 8 * place) * GATHER >> 56) << 8 * place
            edges[word] = bits
            count += count_ones(bits)
        for place in range(64):
            seen |= every[place]
    return count, seen < 128


def is_utf8(data: Bytes, size: int) -> bool:
    """Arrow's check follows the text a byte at a time. This one judges each byte alone, so it runs on vectors."""
    with cython.nogil:
        faults = _is_misplaced(0, 0, 0, data[0]) | _is_misplaced(0, 0, data[0], data[1])
        faults |= _is_misplaced(0, data[0], data[1], data[2])
        for at in range(size):
            faults |= _is_misplaced(data[at], data[at + 1], data[at + 2], data[at + 3])
    return not faults


def _is_misplaced(third: int, second: int, last: int, byte: int) -> int:
    """Whether UTF-8 forbids a byte after these three."""
    is_due = (last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)
    is_never_used = (byte >= 0xF5) | (byte == 0xC0) | (byte == 0xC1)
    is_overlong = (last == 0xE0) & (byte < 0xA0) | (last == 0xF0) & (byte < 0x90)
    is_no_character = (last == 0xED) & (byte > 0x9F) | (last == 0xF4) & (byte > 0x8F)
    return (is_due ^ ((byte >= 0x80) & (byte < 0xC0))) | is_never_used | is_overlong | is_no_character


def _bytes_equal(word: int, byte: int) -> int:
    """Has a bit in the first byte of the word that equals `byte`, and none before it."""
    word ^= ONES * byte
    return (word - ONES) & ~word & (ONES * 0x80)


def _is_space(byte: int, marks: Numbers) -> bool:
    return byte == SPACE or (byte == TAB and marks[SPACING] == ALIGNED)


def _past_spaces(data: Bytes, at: int, marks: Numbers) -> int:
    while _is_space(data[at], marks):
        at += 1
    return at


def _is_escape(data: Bytes, at: int, marks: Numbers) -> bool:
    following = data[at + 1]
    if data[at] != marks[ESCAPE] or following == LF:
        return False
    return following in (marks[ESCAPE], marks[QUOTE], marks[MARK])


def _find_either(data: Bytes, at: int, end: int, one: int, other: int) -> int:
    """The first place of either byte from `at` on. If there is none before `end`, it may be any place from there."""
    while at < end:
        word = word_at(data, at)
        found = _bytes_equal(word, one) | _bytes_equal(word, other)
        if found:
            return at + (trailing_zeros(found) >> 3)
        at += 8
    return at


def _closing_quote(data: Bytes, at: int, size: int, marks: Numbers) -> int:
    """The first quote from `at` on that is neither doubled nor escaped, or else `size`."""
    quote = marks[QUOTE]
    while True:
        at = _find_either(data, at, size, quote, quote if marks[ESCAPE] < 0 else marks[ESCAPE])
        if at >= size or (data[at] == quote and data[at + 1] != quote):
            return min(at, size)
        at += 2


def _stop(data: Bytes, at: int, marks: Numbers) -> int:
    """The bound of a cell that ends here, or -1 if nothing here ends one."""
    byte = data[at]
    if byte in (LF, CR):
        return at
    if marks[SPACING] == ALIGNED:
        after = _past_spaces(data, at, marks)
        return -1 if after == at else after if data[after] == LF or data[after] == CR else after - 1
    for place in range(marks[MARK_SIZE]):
        if data[at + place] != marks[MARK + place]:
            return -1
    return at


def _bare_end(data: Bytes, at: int, marks: Numbers) -> int:
    while True:
        end = _stop(data, at, marks)
        if end >= 0:
            return end
        at += 2 if marks[ESCAPE] >= 0 and _is_escape(data, at, marks) else 1


def _blankness(data: Bytes, at: int, end: int, marks: Numbers) -> int:
    """BLANK for a record of empty cells. ALL_NULLS for `"",,`, which is how a row of nulls is written."""
    quote, state = marks[QUOTE], BLANK
    if data[at] == quote and data[at + 1] == quote:
        at, state = at + 2, ALL_NULLS
    while at < end:
        if data[at] == quote and marks[QUOTES_ALL] and (state == BLANK or data[at - 1] != quote):
            at, state = _past_spaces(data, at + 1, marks) + 1, BLANK
            if data[at - 1] != quote or data[at] == quote:
                return 0
        elif data[at] == SPACE or data[at] == TAB:
            at += 1
        elif _stop(data, at, marks) == at:
            at += marks[MARK_SIZE]
        else:
            return 0
    return state


def _swallows_rows(data: Bytes, edges: Numbers, start: int, end: int, marks: Numbers, width: int) -> bool:
    """Whether a record spans lines, each of which has as many delimiters as a whole row, and starts as a row would."""
    word, cells, after, spans_lines = start >> 6, 1, start, False
    bits = edges[word] >> (start & 63) << (start & 63)
    while cells <= width:
        while not bits:
            word += 1
            bits = edges[word]
        at = 64 * word + trailing_zeros(bits)
        bits &= bits - 1
        if at < after:
            continue
        if data[at] == LF or data[at] == CR:
            if cells != width or at >= end:
                return spans_lines and cells == width
            cells, spans_lines, after = 1, True, at + 1 + (data[at] == CR and data[at + 1] == LF)
            if (0x30 <= data[after] <= 0x39) != (0x30 <= data[start] <= 0x39):
                return False
        elif _stop(data, at, marks) == at:
            cells, after = cells + 1, at + marks[MARK_SIZE]
    return False


def split(
    data: Bytes,
    size: int,
    marks: Numbers,
    edges: Numbers,
    width: int,
    label: bytes,
    label_place: int,
    bounds: Numbers,
    firsts: Numbers,
    states: Bytes,
) -> tuple[int, int, int, int, bool, bool, bool, bool]:
    """Fill in each record's bounds, where its first is among them, and its state. An empty line is a record too.

    Only a quote at the start of a cell opens one. If it is not closed at the end of a cell, it is text and its record
    is BROKEN. A record is LIKE_HEADER if its cell at `label_place` starts with `label`.

    Returns how many records there are; how many have a state or another `width`; the first that swallows rows and the
    place of the first quote that nothing closes, or -1; and whether a cell may hold a line end, one is `""`, one has
    a doubled quote, and one is in quotes.
    """
    quote, step, spacing = marks[QUOTE], marks[MARK_SIZE], marks[SPACING]
    is_plain = step == 1 and spacing == NO_SPACES and marks[ESCAPE] < 0
    count = used = odd = at = word = 0
    swallowing = open_at = -1
    any_hides = has_empty_text = has_doubled = has_quotes = False
    bits = edges[0]
    with cython.nogil:
        while at < size:
            start, first, state, hides = at, used, 0, False
            bounds[used] = at - step
            used += 1
            while True:
                while not bits:
                    word += 1
                    bits = edges[word]
                end = edge = 64 * word + trailing_zeros(bits)
                bits &= bits - 1
                if is_plain and data[at] != quote:
                    pass
                elif is_plain and _find_either(data, at + 1, end, quote, quote) == end - 1 > at:
                    has_empty_text, has_quotes = has_empty_text | (end == at + 2), True
                else:
                    if spacing >= PADDED or (spacing == SPACES_AFTER and at > start):
                        at = _past_spaces(data, at, marks)
                    end = -1
                    if data[at] == quote:
                        close, has_quotes = _closing_quote(data, at + 1, size, marks), True
                        if close < size:
                            end = _past_spaces(data, close + 1, marks) if spacing == PADDED else close + 1
                            end = _stop(data, end, marks)
                            hides |= edge < close
                            has_doubled = has_doubled or _find_either(data, at + 1, close, quote, quote) < close
                            has_empty_text |= close == at + 1
                        elif open_at < 0:
                            open_at = at
                        state |= BROKEN if end < 0 else 0
                    if end < 0:
                        end = _bare_end(data, at, marks)
                    word = end >> 6
                    bits = edges[word] >> (end & 63) >> 1 << 1 << (end & 63)
                bounds[used] = end
                used += 1
                if data[end] == LF or data[end] == CR:
                    break
                at = end + step
            at = end + 1
            if data[end] == CR and data[at] == LF:
                word = at >> 6
                bits = edges[word] >> (at & 63) >> 1 << 1 << (at & 63)
                at += 1
            if not state and (data[start] <= SPACE or data[start] == quote or data[start] == marks[MARK]):
                state = _blankness(data, start, end, marks)
            if not state and used - first > label_place + 1 and len(label):
                state = _likeness(data, bounds[first + label_place] + step, marks, label)
            if hides:
                any_hides = True
                if swallowing < 0 and width > 2 and spacing != ALIGNED:
                    swallowing = count if _swallows_rows(data, edges, start, end, marks, width) else -1
            firsts[count], states[count] = first, state
            odd += (state != 0) | (used - first != width + 1)
            count += 1
        firsts[count], bounds[used] = used, size - step
    return count, odd, swallowing, open_at, any_hides, has_empty_text, has_doubled, has_quotes


def _likeness(data: Bytes, at: int, marks: Numbers, label: bytes) -> int:
    while data[at] == SPACE or data[at] == marks[QUOTE]:
        at += 1
    for place in range(len(label)):
        if data[at + place] != label[place]:
            return 0
    return LIKE_HEADER


def measure_columns(bounds: Numbers, firsts: Numbers, states: Bytes, rows: Numbers, step: int, sizes: Numbers) -> None:
    """Add the bytes of some records' first cells to `sizes`."""
    with cython.nogil:
        for row in range(len(rows)):
            first = firsts[rows[row]]
            for place in range(min(_width(firsts, states, rows[row]), len(sizes))):
                sizes[place] += bounds[first + place + 1] - bounds[first + place] - step


def _width(firsts: Numbers, states: Bytes, record: int) -> int:
    return 0 if states[record] & (BROKEN | ALL_NULLS) else firsts[record + 1] - firsts[record] - 1


def _unescape(data: Bytes, at: int, end: int, marks: Numbers, is_quoted: bool, out: Bytes, to: int) -> int:
    quote = marks[QUOTE] if is_quoted else marks[ESCAPE]
    escape = quote if marks[ESCAPE] < 0 else marks[ESCAPE]
    while at < end:
        word = word_at(data, at)
        put_word(out, to, word)
        found = _bytes_equal(word, quote) | _bytes_equal(word, escape)
        if not found:
            at, to = at + 8, to + 8
            continue
        run = trailing_zeros(found) >> 3
        at, to = at + run, to + run
        if at < end:
            at += data[at] == marks[QUOTE] or _is_escape(data, at, marks)
            out[to] = data[at]
            at, to = at + 1, to + 1
    return to - (at - end)


def copy_columns(
    data: Bytes,
    marks: Numbers,
    has_doubled: bool,
    bounds: Numbers,
    firsts: Numbers,
    states: Bytes,
    rows: Numbers,
    places: Numbers,
    starts: Numbers,
    offsets: Numbers,
    out: Bytes,
    guarded: Bytes,
    empty_texts: Bytes,
) -> None:
    r"""Copy the cells at some `places` of some records, without their quotes. One that is missing or `\N` is empty.

    Each column has a row of `offsets`, from its place in `starts`, and needs 32 spare bytes in `out`. It is marked in
    `guarded` if a cell starts with `'` or `=`. Cells that are `""` are marked in `empty_texts`, unless that is empty.
    """
    is_special = cython.declare(cython.uchar[256])
    tile_firsts = cython.declare(cython.int[256])
    tile_widths = cython.declare(cython.int[256])
    quote, step, spacing, escapes = marks[QUOTE], marks[MARK_SIZE], marks[SPACING], marks[ESCAPE] >= 0
    simple_quote = -1 if has_doubled else quote
    with cython.nogil:
        for byte in range(256):
            is_special[byte] = (
                spacing != NO_SPACES or escapes or byte == quote or byte in (APOSTROPHE, EQUALS, BACKSLASH)
            )
        for column in range(len(places)):
            offsets[column, 0] = starts[column]
        for tile in range((len(rows) + TILE - 1) // TILE):
            top = tile * TILE
            height = min(TILE, len(rows) - top)
            for row in range(height):
                tile_firsts[row], tile_widths[row] = firsts[rows[top + row]], _width(firsts, states, rows[top + row])
            for column in range(len(places)):
                place, to = places[column], offsets[column, top]
                for row in range(height):
                    if place < tile_widths[row]:
                        at, end = bounds[tile_firsts[row] + place] + step, bounds[tile_firsts[row] + place + 1]
                        is_quoted = data[at] == simple_quote
                        if not is_special[data[at + is_quoted]]:
                            at, end = at + is_quoted, end - is_quoted
                            copy_32(data, at, out, to)
                            if end - at > 32:
                                _copy(data, at + 32, end, out, to + 32)
                            to += end - at
                        else:
                            if spacing >= PADDED or (spacing == SPACES_AFTER and place):
                                at = min(_past_spaces(data, at, marks), end)
                            while spacing >= PADDED and end > at and _is_space(data[end - 1], marks):
                                end -= 1
                            begun = to
                            if end > at and data[at] == quote:
                                to = _unescape(data, at + 1, end - 1, marks, True, out, to)
                                if to == begun and len(empty_texts):
                                    empty_texts[column, top + row] = 1
                            elif end - at != 2 or data[at] != BACKSLASH or data[at + 1] != CAPITAL_N:
                                to = (
                                    _unescape(data, at, end, marks, False, out, to)
                                    if escapes
                                    else _copy(data, at, end, out, to)
                                )
                            if to > begun and (out[begun] == APOSTROPHE or out[begun] == EQUALS):
                                guarded[column] = 1
                    offsets[column, top + row + 1] = to


def _copy(data: Bytes, at: int, end: int, out: Bytes, to: int) -> int:
    while at < end:
        copy_32(data, at, out, to)
        at, to = at + 32, to + 32
    return to - (at - end)
