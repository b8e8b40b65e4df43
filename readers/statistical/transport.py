"""The members of a SAS transport file, which is a library of data sets in records of 80 bytes.

pyreadstat reads the first member's rows to the end of the file, whatever follows them and wherever the file stops.
"""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File
from rowmill.readers.files.spool import Spool
from rowmill.schema.errors import ReadError
from rowmill.schema.names import unique_names

_RECORD = 80
_LIBRARY_BYTES = 3 * _RECORD
_STEP = 2**14 * _RECORD
_HEADER = re.compile(rb"HEADER RECORD\*{7}(LIB|MEMB|OBS)[A-Z8 ]{4,5}HEADER RECORD!{7}")


class Member(NamedTuple):
    name: str
    start: int
    rows_start: int
    end: int

    def alone(self, content: Content) -> Content:
        """A transport file of this member only."""
        if (self.start, self.end) == (_LIBRARY_BYTES, content.size):
            return content
        ranges = chain([(0, _LIBRARY_BYTES)], pairwise([*range(self.start, self.end, _STEP), self.end]))
        spool = Spool.of((content.read(*each).to_pybytes() for each in ranges), content.name)
        return Content(File(name=content.name, location=content.name, called="member.xpt", once=spool))

    def require_whole(self, content: Content, row_bytes: int) -> None:
        """Only spaces may follow the last row, to fill its record. Version 8 may also state the number of rows."""
        rows, left = divmod(self.end - self.rows_start, max(row_bytes, 1))
        header = content.read(self.rows_start - _RECORD, self.rows_start).to_pybytes()
        stated = re.match(rb".{20}OBSV8.{23} *(\d+) ", header)
        is_padding = left < _RECORD and not content.read(self.end - left, self.end).to_pybytes().strip(b" ")
        if not is_padding or (stated and len(stated[1]) <= 15 and int(stated[1]) > rows):
            raise _cut_short(content, f"its member {self.name} stops in row {rows + 1:,}")


def _cut_short(content: Content, sign: str) -> ReadError:
    return ReadError(f"{content.name}: the file was cut short or damaged: {sign}. Copy or export it again, as binary.")


def _headers(content: Content) -> Iterator[tuple[int, bytes]]:
    for start in range(0, content.size, _STEP):
        for found in _HEADER.finditer(content.read(start, start + _STEP).to_pybytes()):
            if not found.start() % _RECORD:
                yield start + found.start(), found[1]


def members_of(content: Content) -> list[Member]:
    """In the order of the file, at least one. Libraries that were joined end to end count as one."""
    headers = [*_headers(content), (content.size, b"")]
    if headers[0] != (0, b"LIB"):
        raise ReadError(
            f"{content.name}: this is no XPORT transport file. If PROC CPORT wrote it, export it again with the "
            "XPORT engine."
        )
    if content.size % _RECORD:
        raise _cut_short(content, f"its {content.size:,} bytes are not whole records of {_RECORD}")
    members = []
    for at, (start, kind) in enumerate(headers):
        if kind == b"MEMB":
            if headers[at + 1][1] != b"OBS":
                raise _cut_short(content, "a member stops within its description")
            head = content.read(start, start + 3 * _RECORD).to_pybytes()
            name = head[2 * _RECORD + 8 :][: 32 if b"MEMBV8" in head else 8].decode("latin-1")
            members.append(Member(name, start, headers[at + 1][0] + _RECORD, headers[at + 2][0]))
    if not members:
        raise _cut_short(content, "it has no member")
    names = unique_names([member.name for member in members])
    return [member._replace(name=name) for member, name in zip(members, names, strict=True)]
