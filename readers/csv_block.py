"""Parse one range of a delimited file into columns of text, and account for every row that does not split evenly."""

from collections import Counter

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rowmill.readers.content import MAX_RECORD_BYTES, Span, record_too_long
from rowmill.readers.csv_columns import gather_columns
from rowmill.readers.csv_records import Records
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
        self.records = Records(self.span.read_text(), partition.dialect)
        self.width = len(self.head.names)
        self.malformed: list[Malformed] = []
        self.tallies: Counter[str] = Counter()
        self.notices = list(partition.notices)

    def chunk(self) -> Chunk:
        records, head, dialect = self.records, self.head, self.partition.dialect
        if not self.span.is_last and 0 < records.open_bytes <= MAX_RECORD_BYTES:
            raise CutInsideRecord
        if records.size > MAX_RECORD_BYTES and (sizes := np.diff(records.offsets)).max() > MAX_RECORD_BYTES:
            raise record_too_long(self.span.content.name, int(self._lines(np.array([sizes.argmax()]))[0]))
        mended = self._mended()
        kept = self._sound_records(list(mended))
        if mended:
            records.mend(mended)
        if self.width > 1 and len(dropped := np.append(self._blank_rows(kept), self._repeated_headers(kept))):
            kept = np.delete(kept, dropped)
        for line in self._lines(records.swallowed_rows(head.usual_width)[:1]):
            self.notices.append(f"the quoted cell on line {line} holds what look like whole rows. Check its quotes.")
        picked = self.partition.picked or [
            p for p in range(self.width) if p < head.required or records.column(kept, p).lengths.any()
        ]
        columns = gather_columns(records, kept, picked, [family == TEXT for family in head.families])
        records.forget_cells()
        return Chunk(
            table=pa.Table.from_arrays([columns[p] for p in picked], [head.names[p] for p in picked]),
            kinds=Kind.TEXT,
            malformed=sorted(self.malformed),
            notices=self.notices,
            tallies=self.tallies,
            semicolons=dialect.delimiter.startswith(";"),
            lines=lambda: self._lines(kept),
            originals=lambda rows: records.originals(kept[rows]),
            layout={
                "format": "csv",
                **{key: getattr(dialect, key) for key in ("delimiter", "quote", "escape")},
                "names": head.names[: max(head.required, max(picked) + 1)],
                "header": False,
                "skip_rows": 0,
                "skip_footer": 0,
            },
        )

    def _sound_records(self, mended: list[int]) -> Numbers:
        """The records that are rows. The rest are blank, or are recorded as malformed."""
        records, usual = self.records, self.head.usual_width
        is_plain = self.head.required <= usual <= self.width
        sound = records.widths == usual if is_plain else np.zeros(len(records.widths), np.bool_)
        if not sound.all():
            odd = np.setdiff1d(np.flatnonzero(~sound), self.records.broken, assume_unique=True)
            widths = records.widths[odd]
            for width in np.flatnonzero(np.bincount(widths)).tolist():
                members = odd[widths == width]
                sound[members] = self._vet(members, width)
        sound[self.records.broken] = False
        sound[mended] = True
        return np.flatnonzero(sound)

    def _vet(self, members: Numbers, width: int) -> Mask:
        """Which of the records that have this unusual number of cells can be trusted."""
        head, miscount = (
            self.head,
            f"has {plural(width, 'cell')}, and the table has {plural(self.head.required, 'column')}",
        )
        is_short, is_long = width < head.required, width > max(self.width, head.usual_width)
        is_absurd = width > 2 * self.width + 100
        cells = self.records.cells(members, range(1 if is_absurd else width))
        columns = [] if is_absurd else [cells.take(place) for place in range(width)]
        sound = np.full(len(members), not is_absurd)
        for extra in columns[self.width :]:
            if extra.lengths.any():
                sound &= arrays.to_numpy(pc.binary_length(pc.ascii_trim_whitespace(extra.strings()))) == 0
        blank = np.zeros(len(members), np.bool_)
        if is_short or is_long or not sound.all():
            blank[self._blank_rows(members)] = True
            for column, family in zip(columns, head.families, strict=False):
                if family != TEXT:
                    scan = scan_as(family, Cells(column.strings()), markers=True)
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

    def _mended(self) -> dict[int, list[bytes]]:
        """The cells of those broken records that have one sensible reading, with the right number of cells."""
        simple, mended = self.records.dialect, {}
        texts = self.records.texts(self.records.broken).to_pylist() if len(self.records.broken) else []
        for member, raw in zip(self.records.broken.tolist(), texts, strict=True):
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

    def _blank_rows(self, members: Numbers) -> Numbers:
        """Which of some records are blank. The first few cells rule out nearly all."""
        rows: Numbers = np.arange(len(members))
        for place in range(self.width):
            starts, lengths, data = self.records.column(members[rows] if place else members, place)
            rows = rows[(lengths == 0) | (data.take(starts) <= ord(" "))]
            if not len(rows):
                return _NO_ROWS
        return np.compress(self.records.are_blank(members[rows]), rows)

    def _repeated_headers(self, members: Numbers) -> Numbers:
        """Files joined end to end repeat their header. In a table with a typed column, that cannot be a record."""
        header, families = self.head.header, self.head.families
        typed = [place for place, label in enumerate(header) if label and families[place] != TEXT]
        if not typed:
            return _NO_ROWS
        (starts, lengths, data), label = self.records.column(members, typed[-1]), header[typed[-1]].encode()
        rows: Numbers = np.flatnonzero(lengths == len(label))
        rows = rows[data.take(starts[rows]) == label[0]]
        for place, name in enumerate(header[: self.width]):
            if not len(rows):
                return _NO_ROWS
            cells = pc.utf8_trim(self.records.column(members[rows], place).strings(), " \t\ufeff")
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

    def _refuse(self, members: Numbers, reason: str, advice: str) -> None:
        if len(members):
            found = zip(self._lines(members).tolist(), self.records.originals(members), strict=True)
            self.malformed += [Malformed(line, reason, advice, text) for line, text in found]
