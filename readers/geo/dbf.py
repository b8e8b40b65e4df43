"""A dBASE or FoxPro table that has no shapes."""

from collections.abc import Iterator

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.files.companions import find_companions
from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File
from rowmill.readers.files.signatures import seeming_kind
from rowmill.readers.geo.code_pages import declared_encoding
from rowmill.readers.geo.dbase import Attribute, DbaseTable
from rowmill.readers.partitions import Loaded, Partition, RawBatch
from rowmill.readers.reader import FileReader
from rowmill.schema import arrays
from rowmill.schema.errors import ReadError, quote
from rowmill.schema.names import unique_names
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind

_NULL_FLAGS, _NULLABLE = b"0", 2
_JULIAN_1970, _DAY_MILLISECONDS = 2_440_588, 86_400_000


@attrs.frozen(slots=False)
class DbfReader(FileReader):
    """Reads a dBASE or FoxPro table. Records that are marked as deleted are left out."""

    suffixes = (".dbf",)

    encoding: str | None = attrs.field(default=None, kw_only=True, metadata=about("Overrides the declared encoding."))

    @override
    def files(self) -> list[File]:
        return [
            file if file.once else attrs.evolve(file, companions=tuple(find_companions(file, [".cpg"]).values()))
            for file in super().files()
        ]

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        table = self._table(file)
        attributes = [each for each in table.attributes if each.letter != _NULL_FLAGS]
        names = unique_names([each.name for each in attributes])
        picked = {names[at]: attributes[at] for at in self.picked(names, file.name)}
        memos = [name for name, each in picked.items() if each.letter == b"M"]
        step = max(self.partition_bytes // table.width, 1)
        for first in range(0, max(table.rows, 1), step):
            grid, alive = table.records(first, min(step, table.rows - first))
            grid, numbers = grid[alive], np.flatnonzero(alive) + first + 1
            columns, kinds = {}, {}
            for name, attribute in picked.items():
                values, kinds[name] = _column(table, grid, attribute, numbers, file.name)
                columns[name] = _with_nulls(values, table, grid, attribute)
            deleted = len(alive) - len(numbers)
            yield Loaded(
                RawBatch(
                    table=pa.Table.from_arrays(list(columns.values()), list(columns)),
                    kinds=kinds,
                    notices=[f"column {name!r} holds places in a memo file, which is not read." for name in memos],
                    tallies={"left out {} marked as deleted.": deleted} if deleted else {},
                    lines=numbers.copy,
                )
            )

    def _table(self, file: File) -> DbaseTable:
        content = Content(file)
        head = content.read(0, 4096).to_pybytes()
        kind = "a table of dBASE 7" if head[:1] in (b"\x04", b"\x8c") else b"\0" not in head[:32] and seeming_kind(head)
        if kind:
            raise ReadError(f"{file.name}: this seems to be {kind}, and not of dBASE III or FoxPro. Check `format`.")
        cpg = b"".join(next(each.blocks(), b"") for each in file.companions).decode("utf-8-sig", "replace")
        table = DbaseTable(content, self.encoding or declared_encoding(cpg.strip("\0 \r\n")))
        # Clipper keeps part of a long field's width elsewhere, and every later field would be out of place.
        if not table.attributes or table.width - sum(each.width for each in table.attributes) > 256:
            raise ReadError(f"{file.name}: its fields do not fill its records. Export it as CSV.")
        return table


def _column(
    table: DbaseTable, grid: arrays.Bytes, attribute: Attribute, numbers: arrays.Numbers, source: str
) -> tuple[pa.Array, Kind]:
    """FoxPro's binary fields are read here, and those that a shapefile can have by the table."""
    cells = np.ascontiguousarray(grid[:, attribute.start : attribute.start + attribute.width])
    match attribute.letter, attribute.width:
        case b"B", 8:
            return arrays.from_numpy(cells.view("<f8").ravel()), Kind.TYPED
        case b"Y", 8:
            low = cells.view("<i8").ravel()
            words = pa.py_buffer(np.column_stack([low, low >> 63]).tobytes())
            return pa.Array.from_buffers(pa.decimal128(19, 4), len(low), [None, words]), Kind.TYPED
        case b"T", 8:
            days, milliseconds = cells.view("<i4").astype(np.int64).T
            valid = (days != 0) & (cells != ord(" ")).any(axis=1)
            moments = (days - _JULIAN_1970) * _DAY_MILLISECONDS + milliseconds
            return arrays.from_numpy(moments, pa.timestamp("ms"), valid=valid), Kind.TYPED
        case ((b"I" | b"M"), 4):
            return table.column(grid, attribute._replace(letter=b"I"), numbers)
        case ((b"C" | b"N" | b"F" | b"D" | b"L" | b"M"), _):
            return table.column(grid, attribute, numbers)
    raise ReadError(
        f"{source}, column {quote(attribute.name)}: fields of type {attribute.letter.decode('latin-1')!r} are not "
        "read. Leave it out with `columns=[A, B]`, or export the table as CSV."
    )


def _with_nulls(values: pa.Array, table: DbaseTable, grid: arrays.Bytes, attribute: Attribute) -> pa.Array:
    """FoxPro has a hidden field with a bit for each field that may be null, and for each of varying length."""
    flags = next((each for each in table.attributes if each.letter == _NULL_FLAGS), None)
    if flags is None or not attribute.flags & _NULLABLE:
        return values
    earlier = (each for each in table.attributes if each.start < attribute.start)
    byte, bit = divmod(sum(bool(each.flags & _NULLABLE) + (each.letter in b"VQ") for each in earlier), 8)
    return arrays.null_where(values, grid[:, flags.start + byte] >> bit & 1 == 1) if byte < flags.width else values
