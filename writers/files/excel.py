"""Write a workbook of one sheet, in which nothing is a formula and no value changes."""

import re
import tempfile
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import attrs
import pyarrow as pa

from rowmill.readers.files.file import require_for
from rowmill.schema.entity import Entity
from rowmill.schema.errors import WriteError, plural, require
from rowmill.schema.overriding import override
from rowmill.writers.files.excel_cells import SheetColumn, sheet_columns
from rowmill.writers.files.file import FileWriter, Sink
from rowmill.writers.writer import Job

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
_ROWS_AT_ONCE = 2048
_WIDEST = 60
_ADVICE = "Write another format, such as .parquet or .csv."


def _sheet_name(wanted: str) -> str:
    name = re.sub(r"[][:*?/\\\x00-\x1f\ud800-\udfff]", "_", wanted)[:31].strip("' ")
    return name if name and name.lower() != "history" else "data"


def _close_archives(error: BaseException) -> None:
    """XlsxWriter leaves its ZipFile open on a failure. Collecting that later would print a traceback."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for archive in (value for value in list(frame.f_locals.values()) if isinstance(value, zipfile.ZipFile)):
            with suppress(OSError, ValueError):
                archive.close()


class _ExcelSink(Sink):
    def __init__(self, stream: IO[bytes], entity: Entity, name: str, job: Job) -> None:
        super().__init__(stream)
        self._name, self._names, self._notices = name, entity.names, job.notices
        self._library = require("xlsxwriter", "excel")
        self._scratch = tempfile.TemporaryDirectory(prefix="rowmill-")
        options = {"constant_memory": True, "tmpdir": self._scratch.name, "use_zip64": True}
        self._book = self._library.Workbook(stream, options)
        self._sheet = self._book.add_worksheet(_sheet_name(job.table_name))
        self._formats: dict[str, Any] = {}
        self._widths = [len(name) for name in self._names]
        self._kept_as_text: Counter[tuple[str, str]] = Counter()
        heading = self._book.add_format({"bold": True, "num_format": "@"})
        for position, name in enumerate(self._names):
            self._write_text(0, position, name, heading)
        self._sheet.freeze_panes(1, 0)
        self._rows = 1

    def _format(self, number_format: str) -> Any:
        if number_format not in self._formats:
            self._formats[number_format] = self._book.add_format({"num_format": number_format})
        return self._formats[number_format]

    def _write_text(self, row: int, position: int, text: str, style: Any) -> None:
        if self._sheet.write_string(row, position, text, style):
            raise WriteError(f"{self._name}: row {row + 1:,} has a text too long for an Excel cell. {_ADVICE}")

    @override
    def write(self, encoded: list[SheetColumn]) -> None:
        rows = len(encoded[0].texts) if encoded else 0
        if self._rows + rows > MAX_ROWS:
            raise WriteError(
                f"{self._name}: a sheet holds {MAX_ROWS - 1:,} rows under its header, and there are more. {_ADVICE}"
            )
        for position, column in enumerate(encoded):
            self._widths[position] = max(self._widths[position], column.width)
            if column.why_text:
                self._kept_as_text[self._names[position], column.why_text] += rows - column.texts.null_count
        for start in range(0, rows, _ROWS_AT_ONCE):
            self._write_rows(encoded, start)

    def _write_rows(self, columns: list[SheetColumn], start: int) -> None:
        sheet, as_text = self._sheet, self._format("@")
        styles = [self._format(column.number_format) for column in columns]
        writes = [sheet.write_boolean if each.natives.type == pa.bool_() else sheet.write_number for each in columns]
        natives = zip(*(column.natives.slice(start, _ROWS_AT_ONCE).to_pylist() for column in columns), strict=True)
        texts = zip(*(column.texts.slice(start, _ROWS_AT_ONCE).to_pylist() for column in columns), strict=True)
        for row in map(zip, natives, texts):
            for position, (native, text) in enumerate(row):
                if native is not None:
                    writes[position](self._rows, position, native, styles[position])
                elif text is not None:
                    self._write_text(self._rows, position, text, as_text)
            self._rows += 1

    @override
    def finish(self, entity: Entity) -> None:
        for position, width in enumerate(self._widths):
            self._sheet.set_column(position, position, min(width, _WIDEST) + 2)
        try:
            self._book.close()
        except BaseException as error:
            cause = error.args[0] if isinstance(error, self._library.exceptions.FileCreateError) else error
            _close_archives(cause)
            raise cause from None
        self._scratch.cleanup()
        self._notices += [
            f"{self._name}: column {name!r}: {plural(count, 'value')} kept as text, because {why}."
            for (name, why), count in self._kept_as_text.items()
            if count
        ]

    @override
    def abort(self) -> None:
        try:
            self._sheet.row_data_fh.close()
        finally:
            self._scratch.cleanup()


@attrs.frozen(slots=False)
class ExcelWriter(FileWriter):
    """An .xlsx workbook with real numbers and dates. What Excel would change is kept as text, with a notice."""

    @override
    def check(self, entity: Entity) -> None:
        require_for(self.path, "xlsxwriter", "excel")
        if len(entity) > MAX_COLUMNS:
            raise WriteError(f"{self.path}: a sheet holds {MAX_COLUMNS:,} columns, not {len(entity):,}. {_ADVICE}")

    @override
    def encoder(self, entity: Entity) -> Callable[[pa.Table], list[SheetColumn]]:
        return sheet_columns

    @override
    def sink(self, stream: IO[bytes], entity: Entity, job: Job) -> Sink:
        return _ExcelSink(stream, entity, self.path, job)
