"""Keep any number of rows in bounded memory, with the rest in a nameless temporary file."""

import pickle
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Generic, TypeVar

import pyarrow as pa

from rowmill.schema import arrays
from rowmill.schema.errors import WriteError

T = TypeVar("T")


class Spool(Generic[T]):
    """A list that holds its first items in memory, and pickles the rest. Its file goes with its last reference."""

    def __init__(self, memory: int) -> None:
        self._room = memory
        self._in_memory: list[T] = []
        self._offsets: list[int] = []
        self._file: IO[bytes] | None = None

    def append(self, item: T) -> int:
        """Gives its index. An item without `nbytes` always goes to the file."""
        self._room -= getattr(item, "nbytes", self._room + 1)
        if self._room >= 0 and not self._offsets:
            self._in_memory.append(item)
            return len(self) - 1
        with writing_aside():
            self._file = self._file or self._opened()
            self._offsets.append(self._file.seek(0, 2))
            pickler = pickle.Pickler(self._file, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = {pa.Table: _reduced}
            pickler.dump(item)
            self._file.flush()
        return len(self) - 1

    def _opened(self) -> IO[bytes]:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with its last reference
        weakref.finalize(self, close_quietly, file)
        return file

    def __len__(self) -> int:
        return len(self._in_memory) + len(self._offsets)

    def __getitem__(self, index: int) -> T:
        if index < len(self._in_memory) or self._file is None:
            return self._in_memory[index]
        self._file.seek(self._offsets[index - len(self._in_memory)])
        item: T = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))


@contextmanager
def writing_aside() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"the load cannot keep its rows in a temporary file: {error.strerror}. "
            "Free some space, or set TMPDIR to a folder that has more."
        ) from error


def close_quietly(file: IO[bytes]) -> None:
    # After a full disk, closing tries once more to write what is buffered.
    with suppress(OSError):
        file.close()


def _reduced(table: pa.Table) -> tuple[Any, ...]:
    """Arrow would pickle a slice with all that it was cut from."""
    batch = pa.RecordBatch.from_arrays(list(map(arrays.whole, table.columns)), schema=table.schema)
    return _restored, (table.schema, pickle.PickleBuffer(batch.serialize()))


def _restored(schema: pa.Schema, message: bytes) -> pa.Table:
    return pa.Table.from_batches([pa.ipc.read_record_batch(pa.py_buffer(message), schema)])
