"""Parse one range of a delimited file into columns of text, and account for every row that does not split evenly."""

from collections import Counter
from functools import cached_property

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowmill.readers.content import MAX_RECORD_BYTES, Span, record_too_long
from rowmill.readers.csv_records import Records, restore, simple_dialect, simplify
from rowmill.readers.dialect import Dialect, split_records
from rowmill.readers.layout import Head
from rowmill.readers.partitions import Chunk, CutInsideRecord, Malformed
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask, Numbers
from rowmill.schema.cells import Cells
from rowmill.schema.column import Kind
from rowmill.schema.errors import plural
from rowmill.schema.evidence import stray
from rowmill.schema.families import TEXT, scan_as

_WIDTH_ADVICE = "Mend the row, or check `delimiter`, `quote`, `names` and `skip_footer`."


@attrs.frozen(eq=False)
class CsvPartition:
    span: Span
    dialect: Dialect
    head: Head
    picked: list[int] | None
    notices: list[str]

    def joined(self, following: "CsvPartition") -> "CsvPartition":
        return attrs.evolve(self, span=self.span.joined(following.span))

    def read(self) -> Chunk:
        return _Block(self).chunk()


def _lengths(texts: pa.Array) -> Numbers:
    return np.diff(arrays.text_buffers(texts)[0])


class _Block:
    def __init__(self, partition: CsvPartition) -> None:
        self.partition, self.head, self.span = partition, partition.head, partition.span
        self.raw = self.span.read_text()
        self.records = Records(simplify(self.raw, partition.dialect), simple_dialect(partition.dialect))
        self.width = len(self.head.names)
        self.malformed: list[Malformed] = []
        self.tallies: Counter[str] = Counter()
        self.notices = list(partition.notices)
        self._kept: Numbers | None = None

    @property
    def kept(self) -> Numbers:
        """The record that each row came from."""
        if self._kept is None:
            self._kept = np.flatnonzero(~self.records.is_empty | (self.width == 1))
        return self._kept

    def chunk(self) -> Chunk:
        records, head, dialect = self.records, self.head, self.partition.dialect
        if records.ends_open and not self.span.is_last and len(records.data) - records.broken[-1] <= MAX_RECORD_BYTES:
            raise CutInsideRecord
        if len(records.data) > MAX_RECORD_BYTES and (sizes := np.diff(records.offsets)).max() > MAX_RECORD_BYTES:
            raise record_too_long(self.span.content.name, int(self._lines(np.array([sizes.argmax()]))[0]))
        columns = self._even_columns() or self._uneven_columns()
        columns = self._without_non_data(columns)
        if dialect.escape:
            columns = [restore(column, dialect) for column in columns]
        if len(records.quotes) and len(records.line_starts) - 1 > len(columns[0]):
            for line in self._lines(records.swallowed_rows(head.usual_width)[:1]):
                self.notices.append(
                    f"the quoted cell on line {line} holds what look like whole rows. Check its quotes."
                )
        picked = self.partition.picked or [
            p for p in range(self.width) if p < head.required or _lengths(columns[p]).any()
        ]
        return Chunk(
            table=pa.Table.from_arrays([columns[p] for p in picked], [head.names[p] for p in picked]),
            kinds=Kind.TEXT,
            malformed=sorted(self.malformed),
            notices=self.notices,
            tallies=self.tallies,
            semicolons=dialect.delimiter.startswith(";"),
            lines=lambda: self._lines(self.kept),
            originals=lambda rows: self._originals(self.kept[rows]),
            layout={
                "format": "csv",
                **{key: getattr(dialect, key) for key in ("delimiter", "quote", "escape")},
                "names": head.names[: max(head.required, max(picked) + 1)],
                "header": False,
                "skip_rows": 0,
                "skip_footer": 0,
            },
        )

    def _parse(self, buffer: pa.Buffer, width: int) -> list[pa.Array]:
        names = list(map(str, range(width)))
        if not buffer.size:
            return [arrays.strings([])] * width
        table = pyarrow.csv.read_csv(
            buffer,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=buffer.size + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.records.dialect.delimiter,
                quote_char=self.records.dialect.quote
                if len(self.records.quotes) or len(self.records.broken)
                else False,
                newlines_in_values=bool(len(self.records.quotes)),
                ignore_empty_lines=self.width > 1,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[], check_utf8=False
            ),
        )
        return [arrays.whole(column) for column in table.columns]

    def _padded(self, columns: list[pa.Array]) -> list[pa.Array]:
        blank = arrays.from_text_buffers(np.zeros(len(columns[0]) + 1, np.int32), b"")
        return (columns + [blank] * self.width)[: self.width]

    def _even_columns(self) -> list[pa.Array] | None:
        """The usual case: well-formed quotes, and the same number of cells in every row."""
        usual = self.head.usual_width
        if len(self.records.broken) or usual < self.head.required:
            return None
        try:
            columns = self._parse(self.records.buffer, usual)
        except pa.ArrowInvalid:
            return None
        return None if any(_lengths(extra).any() for extra in columns[self.width :]) else self._padded(columns)

    def _uneven_columns(self) -> list[pa.Array]:
        """Parse the records of each width apart, keep those that can be trusted, and put them back in order."""
        records = self.records
        widths = records.widths.copy()
        odd = np.flatnonzero(widths != self.head.usual_width)
        if self.width > 1:
            widths[odd[records.are_blank(odd)]] = 0
            widths[records.is_empty] = 0
        broken = np.unique(np.searchsorted(records.offsets, records.broken, side="right") - 1)
        widths[broken] = 0
        groups = [self._mended(broken)]
        for width in np.unique(widths[widths > 0]).tolist():
            members = np.flatnonzero(widths == width)
            if width > 2 * self.width + 100:
                self._refuse(members, self._miscount(width), _WIDTH_ADVICE)
                continue
            columns = self._parse(pa.py_buffer(arrays.text_buffers(records.texts(members))[1]), width)
            trusted = self._vet(members, columns)
            columns = self._padded(columns)
            groups.append(
                (members, columns) if trusted.all() else (members[trusted], [arrays.take(c, trusted) for c in columns])
            )
        groups = [group for group in groups if len(group[0])] or groups[:1]
        if len(groups) == 1:
            self._kept, columns = groups[0]
            return columns
        members = np.concatenate([members for members, _ in groups])
        order = np.argsort(members, kind="stable")
        self._kept = members[order]
        return [arrays.take(pa.concat_arrays([columns[p] for _, columns in groups]), order) for p in range(self.width)]

    def _miscount(self, width: int) -> str:
        return f"has {plural(width, 'cell')}, and the table has {plural(self.head.required, 'column')}"

    def _vet(self, members: Numbers, columns: list[pa.Array]) -> Mask:
        """Which rows of one width are sound. The rest are recorded as malformed."""
        head, width = self.head, len(columns)
        sound = np.ones(len(members), np.bool_)
        for extra in columns[self.width :]:
            sound &= arrays.to_numpy(pc.binary_length(pc.ascii_trim_whitespace(extra))) == 0
        is_short, is_long = width < head.required, width > max(self.width, head.usual_width)
        if is_short or is_long:
            for texts, family in zip(columns, head.families, strict=False):
                if family != TEXT:
                    scan = scan_as(family, Cells(texts), markers=True)
                    sound &= ~scan.cells.spread(scan.having(stray(family)))
        if is_short and width > 1:
            # A remark alone in the first cell cannot have slipped from another column, so it is kept as text.
            sound |= sum(map(_lengths, columns[1:])) == 0
        if is_long and not head.always_filled[head.required - 1]:
            # A stray delimiter mid-row also leaves an empty last cell, and a gap where there never is one.
            for texts, filled in zip(columns, head.always_filled, strict=False):
                sound &= (_lengths(texts) > 0) | (not filled)
        self._refuse(members[~sound], self._miscount(width), _WIDTH_ADVICE)
        last = len(self.records.offsets) - 2
        at_end = self.span.is_last and self.records.lacks_line_end
        if is_short and at_end and members[-1] == last and sound[-1]:
            sound[-1] = False
            advice = "The file may be cut off. If it is whole, end it with a line break."
            self._refuse(members[-1:], f"{self._miscount(width)}, and ends the file with no line end", advice)
        if is_short and sound.any():
            self.tallies["rows that lack their last cells were filled with nulls: {}."] += int(sound.sum())
        return sound

    def _mended(self, broken: Numbers) -> tuple[Numbers, list[pa.Array]]:
        """Records with undoubled quotes inside a cell, if they split into the right number of cells."""
        simple, members, rows = self.records.dialect, [], []
        for member, raw in zip(broken.tolist(), self.records.texts(broken).to_pylist(), strict=True):
            text = raw.decode(errors="surrogateescape")
            for dialect in (simple._replace(escape="\\"), simple) if "\\" + simple.quote in text else (simple,):
                record, *more = split_records(text, dialect)
                cells = record.cells
                if (
                    not more
                    and not record.unclosed
                    and len(cells) >= self.head.required
                    and not any(cells[self.width :])
                ):
                    members.append(member)
                    rows.append((cells + [""] * self.width)[: self.width])
                    if record.mended:
                        self.tallies["rows with undoubled quotes inside a quoted cell keep those quotes: {}."] += 1
                    break
            else:
                advice = "Close it and double any quote inside, or set `quote` to '' if quotes are plain text here."
                self._refuse(np.array([member]), "has a quote that is never closed, or closed in mid-cell", advice)
        columns = []
        for place in range(self.width):
            encoded = [row[place].encode(errors="surrogateescape") for row in rows]
            columns.append(
                arrays.from_text_buffers(
                    arrays.offsets_of(np.array(list(map(len, encoded)), np.int32)), b"".join(encoded)
                )
            )
        return np.array(members, np.intp), columns

    def _without_non_data(self, columns: list[pa.Array]) -> list[pa.Array]:
        if self.width == 1 or not len(columns[0]):
            return columns
        dropped = np.concatenate([self._blank_rows(columns), self._repeated_headers(columns)])
        if not len(dropped):
            return columns
        keep = np.ones(len(columns[0]), np.bool_)
        keep[dropped] = False
        self._kept = self.kept[keep]
        return [arrays.take(column, keep) for column in columns]

    def _blank_rows(self, columns: list[pa.Array]) -> Numbers:
        rows = np.arange(len(columns[0]))
        for column in columns:
            offsets, data = arrays.text_buffers(column)
            if len(data):
                starts, ends = (
                    (offsets[:-1], offsets[1:]) if len(rows) == len(column) else (offsets[rows], offsets[rows + 1])
                )
                rows = rows[(starts == ends) | (data.take(starts, mode="clip") <= ord(" "))]
            if not len(rows):
                return rows
        return rows[self.records.are_blank(self.kept[rows])]

    def _repeated_headers(self, columns: list[pa.Array]) -> Numbers:
        """Files joined end to end repeat their header. In a table with a typed column, that cannot be a record."""
        header, families = self.head.header, self.head.families
        typed = [place for place, label in enumerate(header) if label and families[place] != TEXT]
        if not typed:
            return np.zeros(0, np.intp)
        rows = np.flatnonzero(arrays.to_numpy(pc.equal(columns[typed[0]], arrays.scalar(header[typed[0]]))))
        for column, label in zip(columns, header, strict=False):
            if len(rows):
                cells = pc.utf8_trim(arrays.take(column, rows), " \t\ufeff")
                rows = rows[arrays.to_numpy(pc.equal(cells, arrays.scalar(label)))]
        if len(rows):
            self.tallies["rows that repeat the header were skipped: {}."] += len(rows)
        return rows

    @cached_property
    def _first_line(self) -> int:
        return self.span.first_line()

    def _lines(self, members: Numbers) -> Numbers:
        lines: Numbers = self.records.first_lines[members] + (self._first_line if len(members) else 0)
        return lines

    def _originals(self, members: Numbers) -> list[str]:
        written = self.records if self.records.buffer is self.raw else Records(self.raw, Dialect(quote=""))
        starts, ends = (written.line_starts[self.records.first_lines[members + step]].tolist() for step in (0, 1))
        raw = memoryview(self.raw)
        return [str(raw[start:end], "utf-8").rstrip("\r\n") for start, end in zip(starts, ends, strict=True)]

    def _refuse(self, members: Numbers, reason: str, advice: str) -> None:
        if len(members):
            found = zip(self._lines(members).tolist(), self._originals(members), strict=True)
            self.malformed += [Malformed(line, reason, advice, text) for line, text in found]
