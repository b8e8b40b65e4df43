"""Lay a table out as an .npz file that needs no pickle, with one array for each column."""

import json
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.readers.objects.npz import FORMAT_VERSION, MANIFEST
from rowmill.readers.reader import PARTITION_BYTES
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import quote
from rowmill.schema.formatting import to_text
from rowmill.schema.overriding import override
from rowmill.schema.types import is_bytes
from rowmill.writers.files.file import Sink

_MAX_PADDING = 16
"""Text is padded to its longest value unless that makes it this many times as large, and larger than a partition."""


def _native_type(dtype: pa.DataType) -> np.dtype | None:
    kinds = pa.types
    if kinds.is_date(dtype):
        return np.dtype("M8[D]")
    if kinds.is_temporal(dtype):
        return np.dtype(f"{'M' if kinds.is_timestamp(dtype) else 'm'}8[{dtype.unit}]")
    is_plain = kinds.is_boolean(dtype) or kinds.is_integer(dtype) or kinds.is_floating(dtype)
    return arrays.to_numpy(pa.nulls(0, dtype)).dtype if is_plain else None


def native_values(column: pa.Array | pa.ChunkedArray) -> Numbers | None:
    """A copy of the values, if NumPy has a type for them, with NaN, NaT or zero for a null."""
    if (dtype := _native_type(column.type)) is None:
        return None
    values = arrays.to_numpy(column).astype(dtype)
    values[~arrays.validity(column)] = {"f": np.nan, "M": "NaT", "m": "NaT"}.get(dtype.kind, 0)
    return values


class Encoded(NamedTuple):
    """One column of one partition."""

    batch: bytes
    rows: int
    nulls: int
    longest: int = 0
    size: int = 0
    has_final_nul: bool = False


def encode_columns(table: pa.Table) -> list[Encoded]:
    return [_encode(arrays.whole(column)) for column in table.columns]


def _stored_type(dtype: pa.DataType) -> pa.DataType:
    return pa.binary() if is_bytes(dtype) else pa.string() if _native_type(dtype) is None else dtype


def _encode(column: pa.Array) -> Encoded:
    stored = _stored_type(column.type)
    column = to_text(column) if stored == pa.string() else column.cast(stored)
    if _native_type(stored) is not None:
        return Encoded(_serialized(column), len(column), column.null_count)
    offsets, data = _filled_buffers(column)
    has_final_nul = not data[offsets[1:][np.diff(offsets) > 0] - 1].all()
    longest = int(_lengths(column).max(initial=0))
    return Encoded(_serialized(column), len(column), column.null_count, longest, len(data), has_final_nul)


def _serialized(column: pa.Array) -> bytes:
    return bytes(pa.record_batch([column], [""]).serialize())


def _filled_buffers(texts: pa.Array) -> tuple[Numbers, Numbers]:
    """The offsets and bytes, with none for a null."""
    return arrays.text_buffers(texts.fill_null(arrays.scalar("").cast(texts.type)))


def _lengths(texts: pa.Array) -> Numbers:
    """In the units that NumPy pads: characters of text, and bytes otherwise."""
    lengths = (pc.utf8_length if texts.type == pa.string() else pc.binary_length)(texts)
    return arrays.to_numpy(lengths) * arrays.validity(texts)


def _padded(texts: pa.Array, width: int) -> Iterator[Numbers]:
    step = max(PARTITION_BYTES // (4 * width), 1)
    for start in range(0, len(texts), step):
        part = texts.slice(start, step)
        codes = _filled_buffers(part)[1]
        if part.type == pa.string():
            codes = np.frombuffer(codes.tobytes().decode().encode("utf-32-le"), "<u4")
        grid = np.zeros((len(part), width), codes.dtype)
        grid[np.arange(width) < _lengths(part)[:, None]] = codes
        yield grid


class NpzSink(Sink):
    """An array must be written whole, so the columns wait in a scratch file until the last row has come."""

    def __init__(self, stream: IO[bytes], entity: Entity, notices: list[str]) -> None:
        super().__init__(stream)
        self._scratch = tempfile.TemporaryFile()  # noqa: SIM115 - closed by finish or abort
        self._notices = notices
        self._places: list[Numbers] = []
        """For each partition, where its columns start and end in the scratch file."""
        self._totals = [Encoded(b"", 0, 0)] * len(entity)
        self._taken = {MANIFEST, *entity.names}

    @override
    def write(self, encoded: list[Encoded]) -> None:
        self._places.append(np.cumsum([self._scratch.tell(), *(self._scratch.write(each.batch) for each in encoded)]))
        self._totals = [
            Encoded(
                b"",
                a.rows + b.rows,
                a.nulls + b.nulls,
                max(a.longest, b.longest),
                a.size + b.size,
                a.has_final_nul or b.has_final_nul,
            )
            for a, b in zip(self._totals, encoded, strict=True)
        ]

    @override
    def finish(self, entity: Entity) -> None:
        with self._scratch, zipfile.ZipFile(self.stream, "w") as self._archive:
            named = [self._write_column(position, field) for position, field in enumerate(entity)]
            rows = self._totals[0].rows if self._totals else 0
            manifest = {"version": FORMAT_VERSION, "entity": entity.to_dict(), "rows": rows, "arrays": named}
            text = np.array([json.dumps(manifest).encode()])
            self._write_array(MANIFEST, text.dtype, 1, [text])

    @override
    def abort(self) -> None:
        self._scratch.close()

    def _write_column(self, position: int, field: Field) -> dict[str, str]:
        """The names of the column's arrays, by the part that each plays."""
        total, stored, name = self._totals[position], _stored_type(field.arrow), self._name_for(field.name)
        roles: dict[str, str] = {}

        def add(
            role: str, dtype: object, parts: Callable[[pa.Array], Iterable[Numbers]], size: int = total.rows
        ) -> None:
            roles[role] = name if role == "values" else self._unused(f"{name}.{role}")
            blocks = (block for column in self._stored(position, stored) for block in parts(column))
            self._write_array(roles[role], np.dtype(dtype), size, blocks)  # type: ignore[call-overload]

        width = max(total.longest, 1)
        if (native := _native_type(stored)) is not None:
            add("values", native, lambda column: [native_values(column)])  # type: ignore[list-item]
        elif total.rows * width > max(_MAX_PADDING * (total.size + total.rows), PARTITION_BYTES):
            add("bytes", "u1", lambda column: [_filled_buffers(column)[1]], total.size)
            add("lengths", "i4", lambda column: [np.diff(_filled_buffers(column)[0])])
            self._notices.append(
                f"column {quote(field.name)} has values of very different lengths, so it is stored "
                f"end to end in {quote(roles['bytes'])}, with {quote(roles['lengths'])}."
            )
        else:
            add("values", f"{'<U' if stored == pa.string() else 'S'}{width}", lambda column: _padded(column, width))
            if total.has_final_nul:
                add("lengths", "i4", lambda column: [_lengths(column)])
        if total.nulls:
            add("mask", "?", lambda column: [~arrays.validity(column)])
        return roles

    def _name_for(self, column: str) -> str:
        """The column's name, unless a zip file would change it or unpack it to another folder."""
        safe = re.sub(r"[\x00-\x1f\\]|^/|\.(?=\./)|\.(?=npy$)", "_", column)[:200]
        return column if safe == column != MANIFEST else self._unused(safe)

    def _unused(self, name: str) -> str:
        numbered = (f"{name}_{number}" for number in count(2))
        name = name if name not in self._taken else next(each for each in numbered if each not in self._taken)
        self._taken.add(name)
        return name

    def _stored(self, position: int, dtype: pa.DataType) -> Iterator[pa.Array]:
        for places in self._places:
            self._scratch.seek(places[position])
            batch = self._scratch.read(places[position + 1] - places[position])
            yield pa.ipc.read_record_batch(pa.py_buffer(batch), pa.schema({"": dtype})).column(0)

    def _write_array(self, name: str, dtype: np.dtype, size: int, blocks: Iterable[Numbers]) -> None:
        with self._archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, {"descr": dtype.str, "fortran_order": False, "shape": (size,)})
            for block in blocks:
                member.write(block.tobytes())
