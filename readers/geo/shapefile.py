"""Shapefiles: attributes, and geometry as WKB with its reference system."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import compress, islice
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.columnar.stored_entity import LONGITUDE_LATITUDE
from rowmill.readers.files.companions import find_companions
from rowmill.readers.files.content import Content
from rowmill.readers.files.file import BLOCK_BYTES, File, reading, require_for
from rowmill.readers.geo.code_pages import declared_encoding
from rowmill.readers.geo.dbase import DbaseTable
from rowmill.readers.geo.shapes import shape_to_wkb
from rowmill.readers.partitions import Loaded, Partition, RawBatch
from rowmill.readers.reader import FileReader
from rowmill.schema import arrays
from rowmill.schema.entity import Field
from rowmill.schema.errors import ReadError
from rowmill.schema.names import unique_names
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind

_COMPANIONS = (".dbf", ".shx", ".prj", ".cpg")
_SIGNATURE = 9994
_WGS84 = re.compile(r'GEOGCS\["(GCS_WGS_1984|WGS 84)",(?!.*VERT).*UNIT\["degree"', re.IGNORECASE | re.DOTALL)


@attrs.frozen(slots=False)
class ShapefileReader(FileReader):
    """Reads a .shp file with the .dbf, .prj and .cpg files beside it, in a folder or a zip archive."""

    suffixes = (".shp",)

    encoding: str | None = attrs.field(default=None, kw_only=True, metadata=about("Overrides the declared encoding."))

    @override
    def files(self) -> list[File]:
        return [attrs.evolve(f, companions=tuple(find_companions(f, _COMPANIONS).values())) for f in super().files()]

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        pyshp = require_for(file.name, "shapefile", "shapefile")
        beside = {companion.suffix: Content(companion) for companion in file.companions}
        if ".dbf" not in beside:
            raise ReadError(f"{file.name}: {file.stem}.dbf, which holds its attributes, is missing. Put it beside it.")
        table = DbaseTable(beside[".dbf"], self.encoding or declared_encoding(_text(beside.get(".cpg"))))
        *names, geometry, measures = unique_names([*(each.name for each in table.attributes), "geometry", "measures"])
        picked = self.picked([*names, geometry], file.name)
        field = Field(geometry, "BINARY", geometry=True, crs=_reference_system(_text(beside.get(".prj"))))
        layer = _Layer(file.name, table, names, picked, field, measures)
        content = Content(file)
        step = max(table.rows * self.partition_bytes // (2 * (content.size + beside[".dbf"].size)), 1)
        damage = pyshp.ShapefileException, struct.error, ValueError, LookupError, OverflowError, MemoryError
        with reading(file.name, "a shapefile", *damage), ExitStack() as stack:
            shapes = None
            if len(names) in picked:
                parts = {"shp": content} | ({"shx": beside[".shx"]} if ".shx" in beside else {})
                streams = {key: stack.enter_context(_stream(part)) for key, part in parts.items()}
                shapes = pyshp.Reader(**streams).iterShapes()
            for first in range(0, max(table.rows, 1), step):
                yield Loaded(layer.batch(first, min(step, table.rows - first), shapes))
            if shapes is not None and next(shapes, None) is not None:
                raise layer.out_of_step()


def _stream(content: Content) -> Any:
    """pyshp reads a file that is cut short as far as it goes."""
    header = content.read(0, 28).to_pybytes().ljust(28)
    signature, words = struct.unpack(">i20xI", header)
    if signature != _SIGNATURE or 2 * words > content.size:
        raise ReadError(
            f"{content.name}: its header does not match it. It may be cut short, damaged or not a shapefile."
        )
    return io.BufferedReader(content.open(), BLOCK_BYTES)


def _text(content: Content | None) -> str:
    return content.read(0, BLOCK_BYTES).to_pybytes().decode("utf-8-sig", "replace").strip("\0 \r\n") if content else ""


def _reference_system(wkt: str) -> str | None:
    return LONGITUDE_LATITUDE if _WGS84.match(wkt) else wkt or None


@attrs.frozen(eq=False)
class _Layer:
    name: str
    table: DbaseTable
    names: list[str]
    picked: list[int]
    geometry: Field
    measures: str

    def out_of_step(self) -> ReadError:
        return ReadError(
            f"{self.name}: its shapes do not match the {self.table.rows:,} records of its .dbf file. "
            "One of the two is damaged, or from another export."
        )

    def batch(self, first: int, count: int, shapes: Iterator[Any] | None) -> RawBatch:
        grid, alive = self.table.records(first, count)
        grid, numbers = grid[alive], np.flatnonzero(alive) + first + 1
        columns: dict[str, pa.Array] = {}
        kinds: dict[str, Kind] = {}
        notices = []
        for position in self.picked:
            if position < len(self.names):
                name, attribute = self.names[position], self.table.attributes[position]
                columns[name], kinds[name] = self.table.column(grid, attribute, numbers)
                if attribute.letter == b"M":
                    notices.append(f"column {name!r} holds places in a memo file, which is not read.")
            elif shapes is not None:
                if len(taken := list(islice(shapes, count))) < count:
                    raise self.out_of_step()
                columns |= self._geometry(list(compress(taken, alive)), numbers)
                if self.geometry.crs is None:
                    notices.append("there is no .prj file beside it, so its reference system is unknown.")
        return RawBatch(
            table=pa.Table.from_arrays(list(columns.values()), list(columns)),
            kinds=kinds,
            fields={self.geometry.name: self.geometry},
            notices=notices,
            tallies={"left out {} marked as deleted.": count - len(numbers)} if len(numbers) < count else {},
            lines=numbers.copy,
        )

    def _geometry(self, shapes: list[Any], numbers: arrays.Numbers) -> dict[str, pa.Array]:
        encoded = []
        for shape, number in zip(shapes, numbers, strict=True):
            try:
                encoded.append(shape_to_wkb(shape))
            except ValueError as error:
                raise ReadError(
                    f"{self.name}, record {number:,}: {error}. Read the attributes alone with `columns=[A, B]`."
                ) from error
        offsets = arrays.offsets_of(np.array([len(wkb or b"") for wkb, _ in encoded]))
        valid = np.array([wkb is not None for wkb, _ in encoded], np.bool_)
        data = b"".join(wkb or b"" for wkb, _ in encoded)
        columns = {self.geometry.name: arrays.from_text_buffers(offsets, data, valid, pa.binary())}
        if any(measures for _, measures in encoded):
            columns[self.measures] = pa.array([measures for _, measures in encoded], pa.list_(pa.float64()))
        return columns
