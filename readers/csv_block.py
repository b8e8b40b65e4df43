"""Parse one range of a delimited file into columns of text, and account for every row that does not split evenly."""

from collections import Counter

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.readers.content import MAX_RECORD_BYTES, Span, record_too_long
from rowmill.readers.csv_records import Records
from rowmill.readers.csv_rewriting import restore, simple_dialect, simplify
from rowmill.readers.dialect import Dialect, split_records
from rowmill.readers.layout import Head
from rowmill.readers.partitions import Chunk, CutInsideRecord, Malformed
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask, Numbers
from rowmill.schema.caching import cached_property
from rowmill.schema.cells import Cells
from rowmill.schema.column import Kind
from rowmill.schema.errors import plural
from rowmill.schema.evidence import stray
from rowmill.schema.families import TEXT, scan_as
from rowmill.schema.spans import Spans, padded

_NO_ROWS = np.zeros(0, np.intp)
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


class _Block:
    def __init__(self, partition: CsvPartition) -> None:
        self.partition, self.head, self.span = partition, partition.head, partition.span
        raw = self.span.read_text()
        simple = simplify(raw, partition.dialect)
        self.records = Records(simple, simple_dialect(partition.dialect))
        self._raw = None if simple is raw else raw
        self.width = len(self.head.names)
        self.malformed: list[Malformed] = []
        self.tallies: Counter[str] = Counter()
        self.notices = list(partition.notices)

    def chunk(self) -> Chunk:
        records, head, dialect = self.records, self.head, self.partition.dialect
        if records.ends_open and not self.span.is_last and records.buffer.size - records.broken[-1] <= MAX_RECORD_BYTES:
            raise CutInsideRecord
        if records.buffer.size > MAX_RECORD_BYTES and (sizes := np.diff(records.offsets)).max() > MAX_RECORD_BYTES:
            raise record_too_long(self.span.content.name, int(self._lines(np.array([sizes.argmax()]))[0]))
        mended = self._mended()
        kept = self._sound_records(mended)
        columns = self._with_mended(records.cells(kept, self.width), np.searchsorted(kept, list(mended)), mended)
        if self.width > 1 and len(
            dropped := np.append(self._blank_rows(columns, kept), self._repeated_headers(columns))
        ):
            rows = np.delete(np.arange(len(kept)), dropped)
            kept, columns = kept[rows], [column.take(rows) for column in columns]
        for line in self._lines(records.swallowed_rows(head.usual_width)[:1]):
            self.notices.append(f"the quoted cell on line {line} holds what look like whole rows. Check its quotes.")
        records.forget_cells()
        picked = self.partition.picked or [
            p for p in range(self.width) if p < head.required or columns[p].lengths.any()
        ]
        data = arrays.from_numpy(restore(columns[0].data, dialect) if dialect.escape else columns[0].data)
        return Chunk(
            table=pa.Table.from_arrays([columns[p].to_arrow(data) for p in picked], [head.names[p] for p in picked]),
            kinds=Kind.TEXT,
            malformed=sorted(self.malformed),
            notices=self.notices,
            tallies=self.tallies,
            semicolons=dialect.delimiter.startswith(";"),
            lines=lambda: self._lines(kept),
            originals=lambda rows: self._originals(kept[rows]),
            layout={
                "format": "csv",
                **{key: getattr(dialect, key) for key in ("delimiter", "quote", "escape")},
                "names": head.names[: max(head.required, max(picked) + 1)],
                "header": False,
                "skip_rows": 0,
                "skip_footer": 0,
            },
        )

    def _sound_records(self, mended: dict[int, list[bytes]]) -> Numbers:
        """The records that are rows. The rest are blank, or are recorded as malformed."""
        records, usual = self.records, self.head.usual_width
        is_plain = self.head.required <= usual <= self.width
        sound = records.widths == usual if is_plain else np.zeros(len(records.widths), np.bool_)
        if not sound.all():
            odd = np.setdiff1d(np.flatnonzero(~sound), self._broken, assume_unique=True)
            widths = records.widths[odd]
            for width in np.flatnonzero(np.bincount(widths)).tolist():
                members = odd[widths == width]
                sound[members] = self._vet(members, width)
        sound[self._broken] = False
        sound[list(mended)] = True
        return np.flatnonzero(sound)

    def _vet(self, members: Numbers, width: int) -> Mask:
        """Which of the records that have this unusual number of cells can be trusted."""
        head, miscount = (
            self.head,
            f"has {plural(width, 'cell')}, and the table has {plural(self.head.required, 'column')}",
        )
        is_short, is_long = width < head.required, width > max(self.width, head.usual_width)
        is_absurd = width > 2 * self.width + 100
        columns = [] if is_absurd else self.records.cells(members, width)
        sound = np.full(len(members), not is_absurd)
        for extra in columns[self.width :]:
            if extra.lengths.any():
                sound &= arrays.to_numpy(pc.binary_length(pc.ascii_trim_whitespace(extra.strings()))) == 0
        blank = np.zeros(len(members), np.bool_)
        if is_short or is_long or not sound.all():
            blank[self._blank_rows(columns, members)] = True
            for column, family in zip(columns, head.families, strict=False):
                if family != TEXT:
                    scan = scan_as(family, Cells(column.to_arrow(arrays.from_numpy(column.data))), markers=True)
                    sound &= ~scan.cells.spread(scan.having(stray(family))) | (not is_short and not is_long)
        if is_short and width > 1:
            # A remark alone in the first cell cannot have slipped from another column, so it is kept as text.
            sound |= sum(column.lengths for column in columns[1:]) == 0
        if is_long and not head.always_filled[head.required - 1]:
            # A stray delimiter mid-row also leaves an empty last cell, and a gap where there never is one.
            for column, filled in zip(columns, head.always_filled, strict=False):
                sound &= (column.lengths > 0) | (not filled)
        self._refuse(members[~sound & ~blank], miscount, _WIDTH_ADVICE)
        sound &= ~blank
        ends_file = self.span.is_last and self.records.lacks_line_end and members[-1] == len(self.records.widths) - 1
        if is_short and ends_file and sound[-1]:
            sound[-1] = False
            advice = "The file may be cut off. If it is whole, end it with a line break."
            self._refuse(members[-1:], f"{miscount}, and ends the file with no line end", advice)
        if is_short and sound.any():
            self.tallies["rows that lack their last cells were filled with nulls: {}."] += int(sound.sum())
        return sound

    @cached_property
    def _broken(self) -> Numbers:
        """The records with a quote that opens a cell and is not closed as it should be."""
        records = np.searchsorted(self.records.offsets, self.records.broken, side="right") - 1
        return records[np.diff(records, prepend=-1) > 0]

    def _mended(self) -> dict[int, list[bytes]]:
        """The cells of those broken records that have one sensible reading, with the right number of cells."""
        simple, mended = self.records.dialect, {}
        texts = self.records.texts(self._broken).to_pylist() if len(self._broken) else []
        for member, raw in zip(self._broken.tolist(), texts, strict=True):
            text = raw.decode(errors="surrogateescape")
            for dialect in (simple._replace(escape="\\"), simple) if "\\" + simple.quote in text else (simple,):
                record, *more = split_records(text, dialect)
                fits = len(record.cells) >= self.head.required and not any(record.cells[self.width :])
                if fits and not more and not record.unclosed:
                    cells = (record.cells + [""] * self.width)[: self.width]
                    mended[member] = [cell.encode(errors="surrogateescape") for cell in cells]
                    if record.mended:
                        self.tallies["rows with undoubled quotes inside a quoted cell keep those quotes: {}."] += 1
                    break
            else:
                advice = "Close it and double any quote inside, or set `quote` to none if quotes are plain text here."
                self._refuse(np.array([member]), "has a quote that is never closed, or closed in mid-cell", advice)
        return mended

    def _with_mended(self, columns: list[Spans], rows: Numbers, mended: dict[int, list[bytes]]) -> list[Spans]:
        if not mended:
            return columns
        cells = [cell for record in mended.values() for cell in record]
        lengths = np.array(list(map(len, cells)))
        starts = arrays.offsets_of(lengths)[:-1] + len(columns[0].data)
        data = padded(np.append(columns[0].data, np.frombuffer(b"".join(cells), np.uint8)))
        for place, column in enumerate(columns):
            column.starts[rows], column.lengths[rows] = starts[place :: self.width], lengths[place :: self.width]
        return [column._replace(data=data) for column in columns]

    def _blank_rows(self, columns: list[Spans], records: Numbers) -> Numbers:
        rows: Numbers = np.arange(len(records))
        for column in columns:
            starts, lengths, data = column if len(rows) == len(records) else column.take(rows)
            rows = rows[(lengths == 0) | (data.take(starts) <= ord(" "))]
            if not len(rows):
                return _NO_ROWS
        return np.compress(self.records.are_blank(records[rows]), rows)

    def _repeated_headers(self, columns: list[Spans]) -> Numbers:
        """Files joined end to end repeat their header. In a table with a typed column, that cannot be a record."""
        header, families = self.head.header, self.head.families
        typed = [place for place, label in enumerate(header) if label and families[place] != TEXT]
        if not typed:
            return _NO_ROWS
        (starts, lengths, data), label = columns[typed[-1]], header[typed[-1]].encode()
        rows: Numbers = np.flatnonzero(lengths == len(label))
        rows = rows[data.take(starts[rows]) == label[0]]
        for column, name in zip(columns, header, strict=False):
            if not len(rows):
                return _NO_ROWS
            cells = pc.utf8_trim(column.take(rows).strings(), " \t\ufeff")
            rows = rows[arrays.to_numpy(pc.equal(cells, arrays.scalar(name)))]
        if len(rows):
            self.tallies["rows that repeat the header were skipped: {}."] += len(rows)
        return np.asarray(rows)

    @cached_property
    def _first_line(self) -> int:
        return self.span.first_line()

    def _lines(self, members: Numbers) -> Numbers:
        lines: Numbers = self.records.first_lines[members] + self._first_line if len(members) else members
        return lines

    def _originals(self, members: Numbers) -> list[str]:
        written = self.records if self._raw is None else Records(self._raw, Dialect("\x1f", quote=""))
        starts, ends = (written.line_starts[self.records.first_lines[members + step]].tolist() for step in (0, 1))
        raw = memoryview(written.buffer)
        return [str(raw[start:end], "utf-8").rstrip("\r\n") for start, end in zip(starts, ends, strict=True)]

    def _refuse(self, members: Numbers, reason: str, advice: str) -> None:
        if len(members):
            found = zip(self._lines(members).tolist(), self._originals(members), strict=True)
            self.malformed += [Malformed(line, reason, advice, text) for line, text in found]
