"""Move tables out of memory, to nameless temporary files, where they can still be used as they are."""

import mmap
import tempfile
from typing import IO, Any
from weakref import WeakKeyDictionary

import pyarrow as pa

from rowmill.schema.spool import close_quietly, writing_aside

_FIRST_BYTES, _MOST_BYTES = 2**27, 2**30
"""Of a file. Each holds a descriptor, so they are few."""


class MappedTables:
    """A file goes once this is closed, and no table has a column in it."""

    def __init__(self, memory: int) -> None:
        self._room, self._file_bytes = memory, _FIRST_BYTES
        self._addresses = WeakKeyDictionary[mmap.mmap, range]()
        self._file: IO[bytes] | None = None
        self._free = pa.py_buffer(b"")
        """The end of the newest file, which is yet to be written."""

    def moved(self, table: pa.Table) -> pa.Table:
        """The first few stay in memory. A column that has been moved before is not written again."""
        columns, addresses = table.columns, list(self._addresses.values())
        places = [place for place, column in enumerate(columns) if not _lies_in(column, addresses)]
        part = table.select(places).replace_schema_metadata()
        self._room -= part.nbytes
        if self._room < 0 and places:
            for place, column in zip(places, self._written(part).columns, strict=True):
                columns[place] = column
            table = pa.Table.from_arrays(columns, schema=table.schema)
        self.release()
        return table

    def release(self) -> None:
        """Give back the pages that have been read. They are read again if they are needed."""
        for each in list(self._addresses) if hasattr(mmap, "MADV_DONTNEED") else ():
            each.madvise(mmap.MADV_DONTNEED)

    def close(self) -> None:
        if self._file:
            close_quietly(self._file)
        self._file, self._free = None, pa.py_buffer(b"")

    def _written(self, table: pa.Table) -> pa.Table:
        size = _write(table, pa.MockOutputStream()).size()
        with writing_aside():
            file = self._file if self._file and size <= self._free.size else self._opened(size)
            _write(table, file).flush()
        written, self._free = self._free.slice(0, size), self._free.slice(size)
        return pa.ipc.open_stream(written, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()

    def _opened(self, least: int) -> IO[bytes]:
        self.close()
        size, self._file_bytes = max(least, self._file_bytes), min(2 * self._file_bytes, _MOST_BYTES)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._file.truncate(size)
        self._free = pa.py_buffer(mapped := mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ))
        self._addresses[mapped] = range(self._free.address, self._free.address + size)
        return self._file


def _write(table: pa.Table, sink: Any) -> Any:
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(use_threads=False)) as writer:
        writer.write_table(table)
    return sink


def _lies_in(column: pa.ChunkedArray, addresses: list[range]) -> bool:
    buffers = (buffer for chunk in column.chunks for buffer in chunk.buffers() if buffer and buffer.size)
    return all(any(buffer.address in each for each in addresses) for buffer in buffers)
