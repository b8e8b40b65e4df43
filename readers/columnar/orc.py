"""ORC files, a stripe at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import pyarrow as pa

from rowmill.readers.columnar.typed_batches import Selection, partitions_of, require_utf8
from rowmill.readers.cores import ahead
from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File, reading
from rowmill.readers.partitions import Partition, RawBatch
from rowmill.readers.reader import FileReader
from rowmill.schema.errors import ReadError
from rowmill.schema.overriding import override

_WHAT = "ORC"
_EXPANSION = 16
"""About how much larger than its file a well compressed table is."""


@attrs.frozen(slots=False)
class OrcReader(FileReader):
    """Reads ORC files, with their own types, and only the columns asked for."""

    suffixes = (".orc",)
    adds_folder_columns = True

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        content = Content(file)
        with _opened(content) as orc:
            selection = Selection.of(self, file, orc.schema)
            if (
                content.size * _EXPANSION <= self.partition_bytes
                and orc.nrows * len(orc.schema) <= self.partition_bytes
            ):
                yield _SmallOrcFile(content, selection)
            else:
                # Arrow tells a stripe's rows only by reading it, and one stripe can fill dozens of partitions.
                stripes = _stripes(orc, selection)
                yield from ahead(partitions_of(stripes, selection, self.partition_bytes, file.name, _WHAT))


@contextmanager
def _opened(content: Content) -> Iterator[Any]:
    from pyarrow.orc import ORCFile

    if sys.platform == "win32":
        from importlib.resources import files

        # The ORC library reads the files of time zones, and Windows has none of its own.
        os.environ.setdefault("TZDIR", str(files("tzdata") / "zoneinfo"))
    with reading(content.name, _WHAT, UnicodeError), content.open() as stream:
        try:
            yield ORCFile(stream)
        except (OSError, pa.ArrowException) as error:
            if "nanosecond resolution" not in str(error):
                raise
            raise ReadError(
                f"{content.name}: Arrow reads ORC timestamps only for the years 1678 to 2261, and this file has "
                "others. Leave the column out with `columns=[A, B]`, or export it as Parquet."
            ) from error


def _stripes(orc: Any, selection: Selection) -> Iterator[pa.Table]:
    """The selected columns, in at least one table."""
    names, positions = orc.schema.names, selection.positions
    wanted = None
    # The library picks columns by name, and takes a dot for a step into a struct.
    if len(positions) < len(set(names)) == len(names) and all(name and "." not in name for name in names):
        wanted, positions = [names[at] for at in positions] or names[:1], list(range(len(positions)))
    if not orc.nstripes:
        yield pa.Table.from_batches([], orc.schema).select(selection.positions)
    for stripe in range(orc.nstripes):
        yield require_utf8(pa.Table.from_batches([orc.read_stripe(stripe, wanted)]).select(positions))


@attrs.frozen(eq=False)
class _SmallOrcFile:
    content: Content
    selection: Selection

    def read(self) -> RawBatch:
        with _opened(self.content) as orc:
            table = pa.concat_tables(_stripes(orc, self.selection))
            return self.selection.batch(table.columns, orc.nrows, 0)
