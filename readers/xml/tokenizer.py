"""Compiled: note where each element, attribute and text of some XML lies, under its path.

Whether the XML is well formed is for expat to say. These loops only keep within their arrays if it is not.
An attribute's name gets an @ before it, and the text of an element is the item of its path.
"""

import cython
import numpy as np

from rowmill.schema.arrays import Bytes, Numbers

if not cython.compiled:
    from rowmill.readers.json.paths import Paths
    from rowmill.readers.json.tokenizer import put_utf8


class XmlTokenizer(Paths):
    def __init__(self, most_paths: int, most_members: int, depth_limit: int, spacing: int) -> None:
        """With a `spacing`, the values are places to cut, about that far apart in each path, with the `spaces` there.

        The name of a namespace's declaration then goes on with = and the namespace.
        """
        Paths.__init__(self, np.zeros(8, np.uint8), most_paths, 0, most_members)
        self.depth_limit, self.spacing = depth_limit, spacing
        self.depth = self.base = 0
        self.too_deep = self.last_opened = -1
        # For each element that is open.
        self.open_paths = np.zeros(depth_limit + 1, np.int32)
        self.open_starts = np.full(depth_limit + 1, -1, np.int64)
        self.content_starts = np.zeros(depth_limit + 1, np.int64)
        self.has_text = np.zeros(depth_limit + 1, np.uint8)
        self.spaces = np.zeros(depth_limit + 1, np.int32)  # Has the `level_bit` of each level that preserves spaces.
        # For each path.
        self.repeats = np.zeros(most_paths, np.uint8)
        self.owners = np.zeros(most_paths, np.int64)
        self.totals = np.zeros(most_paths, np.int64)
        self.sizes = np.zeros(most_paths, np.int64)
        self.lasts = np.zeros(most_paths, np.int64)
        self.last_cuts = np.zeros(most_paths, np.int64)

    def read(self, data: Bytes, base: int, most_values: int) -> int:
        """Read on, in padded data from the offset `base`. Gives where an unfinished tag starts, or the end."""
        self.data, self.base = data, base
        self.names = np.concatenate([np.asarray(self.names)[: self.next_name()], np.empty(len(data), np.uint8)])
        self.values, self.value_count = np.empty(3 * most_values, np.int32), 0
        at = end = 0
        with cython.nogil:
            while end >= 0:
                at = end
                while self.data[at] != ord("<") and self.data[at]:
                    self.has_text[self.depth] |= self.data[at] > ord(" ")
                    at += 1
                end = after_markup(self.data, at) if self.data[at] and self.too_deep < 0 else -1
                if end < 0 or self.data[at + 1] == ord("?"):
                    continue
                if self.data[at + 1] == ord("!"):
                    self.has_text[self.depth] |= self.data[at + 2] == ord("[")
                elif self.data[at + 1] == ord("/"):
                    self._close(at, end)
                else:
                    self._open(at, end)
        return at

    def found(self) -> Numbers:
        """The path, start and end of each value that the last `read` noted."""
        return np.asarray(self.values)[: 3 * self.value_count].reshape(-1, 3)

    def _open(self, start: int, end: int) -> None:
        if self.depth == self.depth_limit:
            self.too_deep = self.base + start
            return
        at, to = start + 1, self.next_name()
        while self.data[at] > ord(" ") and self.data[at] != ord("/") and self.data[at] != ord(">"):
            self.names[to] = self.data[at]
            at += 1
            to += 1
        path = self.member_of(self.open_paths[self.depth], to)
        if not self.totals[path]:
            self.last_cuts[path] = self.base + start
            if self.spacing:
                self.add_value(path, self.spaces[self.depth], start)
        elif self.owners[path] == self.open_starts[self.depth]:
            self.repeats[path] = True
        self.totals[path] += 1
        self.owners[path] = self.open_starts[self.depth]
        self.depth += 1
        self.last_opened = self.base + start
        self.open_paths[self.depth], self.has_text[self.depth] = path, False
        self.open_starts[self.depth], self.content_starts[self.depth] = self.base + start, self.base + end
        self.spaces[self.depth] = self.spaces[self.depth - 1]
        self._preserve(self.spaces[self.depth] & level_bit(self.depth - 1))
        while at < end - 2:
            at = self._attribute(at, end, path) if self.data[at] > ord(" ") else at + 1
        if self.data[end - 2] == ord("/"):
            self._close(end, end)

    def _preserve(self, holds: int) -> None:
        bit = level_bit(self.depth)
        self.spaces[self.depth] = self.spaces[self.depth] | bit if holds else self.spaces[self.depth] & ~bit

    def _name_starts(self, end: int, word: bytes, size: int) -> bool:
        start, at = self.next_name(), 0
        while at < size and start + at < end and self.names[start + at] == word[at]:
            at += 1
        return at == size

    def _attribute(self, at: int, end: int, element: int) -> int:
        to = self.next_name() + 1
        self.names[to - 1] = ord("@")
        while at < end and self.data[at] != ord('"') and self.data[at] != ord("'"):
            if self.data[at] > ord(" ") and self.data[at] != ord("="):
                self.names[to] = self.data[at]
                to += 1
            at += 1
        start = at = at + 1
        while at < end and self.data[at] != self.data[start - 1]:
            at += 1
        size = to - self.next_name()
        if size == 10 and self._name_starts(to, b"@xml:space", 10):
            self._preserve(self.data[start] == ord("p"))
        is_declaration = self._name_starts(to, b"@xmlns:", 6 if size == 6 else 7)
        if is_declaration and not self.spacing:
            return at + 1
        if is_declaration:
            self.names[to] = ord("=")
            for place in range(start, min(at, end - 2)):
                to += 1
                self.names[to] = self.data[place]
            to += 1
        path = self.member_of(element, to)
        self.totals[path] += is_declaration
        if not self.spacing and at > start:
            self.add_value(path, start, at)
        return at + 1

    def _close(self, content_end: int, end: int) -> None:
        depth = self.depth
        if not depth:
            return
        path = self.open_paths[depth]
        self.depth -= 1
        self.sizes[path] += self.base + end - self.open_starts[depth]
        self.lasts[path] = self.base + end
        start = self.content_starts[depth] - self.base
        is_kept = self.spaces[depth] & level_bit(depth)
        # Spaces alone are a text only where they are preserved, and lie around no inner element.
        is_spaces = is_kept and content_end > start and self.last_opened == self.open_starts[depth]
        text = self.item_of(path) if self.has_text[depth] or is_spaces else 0
        if not self.spacing:
            self.add_value(path, self.open_starts[depth], end)
            if text and is_kept:
                self.add_value(text, start, content_end)
            elif text:
                self.add_value(text, self._past_indent(start, 1), self._past_indent(content_end - 1, -1) + 1)
        elif self.base + end - self.last_cuts[path] >= self.spacing:
            self.last_cuts[path] = self.base + end
            self.add_value(path, self.spaces[depth - 1], end)

    def _past_indent(self, start: int, step: int) -> int:
        """Spaces around a text are layout if they hold a line break, and otherwise part of the text."""
        at, has_break = start, False
        while self.data[at] <= ord(" "):
            has_break |= self.data[at] == ord("\n") or self.data[at] == ord("\r")
            at += step
        return at if has_break else start


def level_bit(depth: int) -> int:
    """The outermost element has the depth 1. Those past 30 share a bit."""
    return 1 << min(depth, 30)


def after_markup(data: Bytes, at: int) -> int:
    """The offset after the tag, comment, instruction or CDATA section that starts here, or -1 if it does not end."""
    if data[at + 1] == ord("!") or data[at + 1] == ord("?"):
        mark = ord("?") if data[at + 1] == ord("?") else ord("-") if data[at + 2] == ord("-") else ord("]")
        start = at
        while data[at]:
            at += 1
            is_end = data[at] == ord(">") and data[at - 1] == mark
            if is_end and (mark == ord("?") or (at > start + 5 and data[at - 2] == mark)):
                return at + 1
        return -1
    quote = 0
    while data[at] and (quote or data[at] != ord(">")):
        if data[at] == ord('"') or data[at] == ord("'"):
            quote = data[at] if not quote else 0 if quote == data[at] else quote
        at += 1
    return at + 1 if data[at] else -1


def put_reference(data: Bytes, start: int, end: int, out: Bytes, to: int) -> int:
    """Write the character that a reference stands for, given what lies between its & and its semicolon."""
    first, second, code = data[start], data[start + 1], 0
    if first == ord("#"):
        radix = 16 if second == ord("x") else 10
        for at in range(start + 1 + (radix == 16), end):
            code = (code * radix + (data[at] & 15) + 9 * (data[at] > ord("9"))) & 0x1FFFFF
    elif first == ord("a"):
        code = ord("&") if second == ord("m") else ord("'")
    else:
        code = ord("<") if first == ord("l") else ord(">") if first == ord("g") else ord('"')
    return int(put_utf8(code, out, to))


def copy_decoded(data: Bytes, starts: Numbers, ends: Numbers, out: Bytes, offsets: Numbers) -> None:
    """Copy what attributes or texts stand for, less any markup inside them."""
    to = 0
    with cython.nogil:
        for value in range(starts.shape[0]):
            at, end, literal_end = starts[value], ends[value], 0
            is_attribute = data[at - 1] == ord('"') or data[at - 1] == ord("'")
            while at < end:
                byte, start = data[at], at
                at += 1
                if start < literal_end or (byte != ord("<") and byte != ord("&")):
                    if byte != ord("\r") or data[at] != ord("\n"):
                        out[to] = byte if byte >= 32 else 32 if is_attribute else 10 if byte == ord("\r") else byte
                        to += 1
                    at += 3 * (at == literal_end)
                elif byte == ord("&"):
                    while at < end and data[at] != ord(";"):
                        at += 1
                    to = put_reference(data, start + 1, at, out, to)
                    at += 1
                else:
                    at = after_markup(data, start)
                    if at < 0:
                        break
                    if data[start + 1] == ord("!") and data[start + 2] == ord("[") and at - start > 12:
                        at, literal_end = start + 9, at - 3
            offsets[value + 1] = to
