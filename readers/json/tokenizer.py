"""Compiled: check that text is JSON, and note where each value lies, under its path.

A method that reads gives the offset after what it read, or else the complement of the offset of a fault.
The data ends in zeros, which no token holds, so no loop needs to look for its end.
"""

import cython
import numpy as np

from rowmill.schema.arrays import Bytes, Numbers

if not cython.compiled:
    from rowmill.readers.json.paths import Paths
    from rowmill.schema.parsing.words import trailing_zeros

ONES, TOPS = 0x0101010101010101, 0x8080808080808080
# Sets of bytes, as bits: space and tab; line feed and carriage return.
BLANKS, LINE_ENDS = 0x100000200, 0x2400


class Tokenizer(Paths):
    def __init__(
        self, data: Bytes, most_paths: int, most_values: int, most_members: int, depth_limit: int, trait_of: Numbers
    ) -> None:
        """A path gathers `trait_of` how each value starts after any sign, and each point, exponent and backslash."""
        Paths.__init__(self, data, most_paths, most_values, most_members)
        self.depth_limit, self.trait_of = depth_limit, trait_of
        self.too_deep = -1
        self.spaces = BLANKS | LINE_ENDS
        self.pairs = False
        self.longest = np.zeros(most_paths, np.int32)
        # For a member: where its key was last spelled, and in which object.
        self.key_starts = np.zeros(most_paths, np.int32)
        self.key_sizes = np.zeros(most_paths, np.int32)
        self.owners = np.full(most_paths, -1, np.int32)
        # Keys mostly come in the order that they came in before, so each is tried there first.
        self.first_members = np.zeros(most_paths, np.int32)
        self.followers = np.zeros(most_paths, np.int32)
        # A key that an object repeats has a path for each time.
        self.twins = np.zeros(most_paths, np.int32)
        self.last_twins = np.zeros(most_paths, np.int32)

    def read_lines(self, size: int) -> None:
        """Objects, each within a line. Any other line becomes a value of path 1."""
        self.spaces = BLANKS
        line = 0
        with cython.nogil:
            while line < size and self.too_deep < 0 and not self.lacks_paths and not self.lacks_values:
                at = self._skip(line)
                while at >= 0 and self.data[at] == ord("{"):
                    at = self._value(at, 0, 0)
                    if at >= 0:
                        at = self._skip(at)
                if at < 0 or not (at == size or self._ends_line(at)):
                    at = line
                    while at < size and not self._ends_line(at):
                        at += 1
                    self.add_value(1, line, at)
                line = at + 1

    def read_values(self, size: int, commas: bool, pairs: bool) -> int:
        """Values, with or without commas between. Gives the offset of the first that is not sound, or -1.

        With `pairs`, an object at the top is taken for a list of its keys and values in turn.
        """
        self.pairs = pairs
        start, fault = self._skip(0), -1
        with cython.nogil:
            while (commas or start < size) and fault < 0 and not self.lacks_paths and not self.lacks_values:
                end = self._value(start, 0, 0)
                at = self._skip(end) if end >= 0 else end
                if at == size:
                    break
                if at < 0 or (commas and self.data[at] != ord(",")):
                    fault = start
                elif commas:
                    start = self._skip(at + 1)
                elif at == end and self.data[at - 1] != ord("}") and self.data[at - 1] != ord("]"):
                    fault = start
                else:
                    start = at
        return fault

    def _ends_line(self, at: int) -> bool:
        return bool(self.data[at] == ord("\n") or self.data[at] == ord("\r"))

    def _skip(self, at: int) -> int:
        while self.data[at] <= ord(" ") and self.spaces >> self.data[at] & 1:
            at += 1
        return at

    def _value(self, start: int, path: int, depth: int) -> int:
        first = self.data[start]
        if first == ord('"'):
            end = self._string(start, path)
        elif ord("0") <= first <= ord("9") or (first == ord("-") and self.data[start + 1] != ord("I")):
            end = self._number(start, path)
        elif first != ord("{") and first != ord("["):
            end = self._word(start)
        elif depth == self.depth_limit:
            self.too_deep = start
            return ~start
        elif first == ord("{") and (depth or not self.pairs):
            end = self._object(start, path, depth + 1)
        else:
            end = self._list(start, self.item_of(path), depth + 1)
        if end >= 0:
            self.traits[path] |= self.trait_of[self.data[start + (first == ord("-"))]]
            self.add_value(path, start, end)
        return end

    def _list(self, at: int, item: int, depth: int) -> int:
        has_keys, close = self.data[at] == ord("{"), self.data[at] + 2
        at = self._skip(at + 1)
        if self.data[at] == close:
            return at + 1
        while True:
            if has_keys:
                if self.data[at] != ord('"'):
                    return ~at
                at = self._after_colon(self._value(at, item, depth))
                if at < 0:
                    return at
            at = self._value(at, item, depth)
            if at < 0:
                return at
            at = self._skip(at)
            if self.data[at] != ord(","):
                return at + 1 if self.data[at] == close else ~at
            at = self._skip(at + 1)

    def _object(self, start: int, parent: int, depth: int) -> int:
        at = self._skip(start + 1)
        if self.data[at] == ord("}"):
            return at + 1
        path, before = self.first_members[parent], 0
        while True:
            if path and self.same_bytes(self.key_starts[path], at, self.key_sizes[path]):
                at += self.key_sizes[path]
            else:
                end = self._string(at, 2) if self.data[at] == ord('"') else ~at
                if end < 0:
                    return end
                path = self.member_of(parent, unescape(self.data, at + 1, end - 1, self.names, self.next_name()))
                if path != 2:
                    self.key_starts[path], self.key_sizes[path] = at, end - at
                    if before:
                        self.followers[before] = path
                    else:
                        self.first_members[parent] = path
                at = end
            before = path if path != 2 else before
            if self.owners[path] == start and path != 2:
                path = self._twin(path, start)
            self.owners[path] = start
            at = self._after_colon(at)
            if at < 0:
                return at
            # A null member is as good as a missing one, once it has a path.
            at = self._word(at) if self.data[at] == ord("n") else self._value(at, path, depth)
            if at < 0:
                return at
            at = self._skip(at)
            if self.data[at] != ord(","):
                return at + 1 if self.data[at] == ord("}") else ~at
            at = self._skip(at + 1)
            path = self.followers[before]

    def _twin(self, first: int, owner: int) -> int:
        last = self.last_twins[first]
        if not last or self.owners[last] != owner:
            last = first
        if not self.twins[last]:
            twin = self.add_path(self.parents[first], self.next_name())
            if twin == 2:
                return twin
            self.twins[last] = twin
        self.last_twins[first] = self.twins[last]
        return int(self.twins[last])

    def _after_colon(self, at: int) -> int:
        if at < 0:
            return at
        at = self._skip(at)
        return self._skip(at + 1) if self.data[at] == ord(":") else ~at

    def _string(self, at: int, path: int) -> int:
        at += 1
        while True:
            word = self.words[at]
            # The top bit of the first byte that is a quote, a backslash or a control character.
            found = ((word ^ ONES * 34) - ONES | (word ^ ONES * 92) - ONES | word - ONES * 32) & ~word & TOPS
            if not found:
                at += 8
                continue
            at += trailing_zeros(found) >> 3
            if self.data[at] != ord("\\"):
                return at + 1 if self.data[at] == ord('"') else ~at
            self.traits[path] |= self.trait_of[ord("\\")]
            if escaped_code(self.data, at) < 0:
                return ~at
            at += 6 if self.data[at + 1] == ord("u") else 2

    def _number(self, start: int, path: int) -> int:
        at = start + (self.data[start] == ord("-"))
        at = at + 1 if self.data[at] == ord("0") else self._digits(at)
        if at >= 0 and self.data[at] == ord("."):
            self.traits[path] |= self.trait_of[ord(".")]
            at = self._digits(at + 1)
        if at >= 0 and self.data[at] | 32 == ord("e"):
            self.traits[path] |= self.trait_of[ord("e")]
            at = self._digits(at + 1 + (self.data[at + 1] == ord("+") or self.data[at + 1] == ord("-")))
        if at - start > self.longest[path]:
            self.longest[path] = at - start
        return int(at)

    def _digits(self, start: int) -> int:
        at = start
        while True:
            word = self.words[at] ^ ONES * 48
            found = (word | word + ONES * 118) & TOPS
            if found:
                at += trailing_zeros(found) >> 3
                return at if at > start else ~at
            at += 8

    def _word(self, at: int) -> int:
        """null, true, false, NaN, Infinity or -Infinity, as the little-endian numbers that they spell."""
        if self.data[at] == ord("-"):
            at += 1
        head = self.words[at] ^ self.words[at] >> 32 << 32
        if head == 0x6C6C756E or head == 0x65757274:
            return at + 4
        if head == 0x736C6166 and self.data[at + 4] == ord("e"):
            return at + 5
        if head & 0xFFFFFF == 0x4E614E:
            return at + 3
        return at + 8 if head == 0x69666E49 and self.words[at] >> 32 == 0x7974696E else ~at


def escaped_code(data: Bytes, at: int) -> int:
    """The UTF-16 unit that the escape at this backslash stands for, or -1 if it is none."""
    letter = data[at + 1]
    if letter == ord("u"):
        code = 0
        for place in range(at + 2, at + 6):
            if ord("0") <= data[place] <= ord("9"):
                code = code * 16 + data[place] - ord("0")
            elif ord("a") <= data[place] | 32 <= ord("f"):
                code = code * 16 + (data[place] | 32) - ord("a") + 10
            else:
                return -1
        return int(code)
    if letter == ord('"') or letter == ord("\\") or letter == ord("/"):
        return int(letter)
    if letter == ord("n") or letter == ord("r"):
        return ord("\n") if letter == ord("n") else ord("\r")
    if letter == ord("b") or letter == ord("f"):
        return ord("\b") if letter == ord("b") else ord("\f")
    return ord("\t") if letter == ord("t") else -1


def put_utf8(code: int, out: Bytes, to: int) -> int:
    if code < 0x80:
        out[to] = code
        return to + 1
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    out[to] = (0xFF80 >> more | code >> 6 * more) & 0xFF
    for place in range(1, more + 1):
        out[to + place] = 0x80 | (code >> 6 * (more - place)) & 0x3F
    return to + more + 1


def unescape(data: Bytes, at: int, end: int, out: Bytes, to: int) -> int:
    """Write what the inside of a sound string stands for. Half of a surrogate pair is written as if it were whole."""
    while at < end:
        if data[at] != ord("\\"):
            out[to] = data[at]
            at += 1
            to += 1
            continue
        code = escaped_code(data, at)
        at += 6 if data[at + 1] == ord("u") else 2
        if code >> 10 == 0x36 and data[at] == ord("\\") and escaped_code(data, at) >> 10 == 0x37:
            code = 0x10000 + ((code & 0x3FF) << 10) + (escaped_code(data, at) & 0x3FF)
            at += 6
        to = put_utf8(code, out, to)
    return to


def copy_texts(data: Bytes, starts: Numbers, ends: Numbers, trim: int, out: Bytes, offsets: Numbers) -> None:
    """Copy stretches of the data end to end, less `trim` bytes at each side. `out` has eight bytes to spare."""
    copy_words(
        np.ndarray(len(data) - 7, np.uint64, data, strides=(1,)),
        starts,
        ends,
        trim,
        np.ndarray(len(out) - 7, np.uint64, out, strides=(1,)),
        offsets,
    )


def copy_words(words: Numbers, starts: Numbers, ends: Numbers, trim: int, out: Numbers, offsets: Numbers) -> None:
    to = 0
    with cython.nogil:
        for value in range(starts.shape[0]):
            at, done = starts[value] + trim, 8
            size = ends[value] - trim - at
            out[to] = words[at]
            while done < size:
                out[to + done] = words[at + done]
                done += 8
            to += size
            offsets[value + 1] = to


def copy_unescaped(data: Bytes, starts: Numbers, ends: Numbers, out: Bytes, offsets: Numbers) -> None:
    with cython.nogil:
        for value in range(starts.shape[0]):
            offsets[value + 1] = unescape(data, starts[value] + 1, ends[value] - 1, out, offsets[value])


def copy_compact(data: Bytes, starts: Numbers, ends: Numbers, out: Bytes, offsets: Numbers) -> None:
    """Copy sound values without the spaces between their tokens."""
    to, in_string, escaped = 0, False, False
    with cython.nogil:
        for value in range(starts.shape[0]):
            for at in range(starts[value], ends[value]):
                if in_string or data[at] > ord(" "):
                    out[to] = data[at]
                    to += 1
                if data[at] == ord('"') and not escaped:
                    in_string = not in_string
                escaped = data[at] == ord("\\") and not escaped
            offsets[value + 1] = to
