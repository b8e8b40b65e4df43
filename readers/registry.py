"""The one list of formats and stores. Other packages add to it through the entry points `rowmill.formats`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs

from rowmill.readers.files.file import format_suffix
from rowmill.readers.files.systems import is_web, scheme_of
from rowmill.schema.errors import OptionError, suggest

ENTRY_POINTS = "rowmill.formats"


@attrs.frozen
class Format:
    """A kind of file or store. Its classes are named as `module:Class`, and imported only when they are needed."""

    name: str
    marks: str = ""
    """The extensions and address schemes that mean it, such as `.csv .tsv` or `postgresql://`."""
    reader: str | None = attrs.field(default=None, kw_only=True)
    writer: str | None = attrs.field(default=None, kw_only=True)
    written_marks: str | None = attrs.field(default=None, kw_only=True)
    """The marks that a destination may have, if they are fewer."""
    aliases: str = attrs.field(default="", kw_only=True)
    is_store: bool = attrs.field(default=False, kw_only=True)
    """A store is opened by its own library, with one `path`, and is never a folder to look into."""
    inner_folder: str | None = attrs.field(default=None, kw_only=True)
    """A folder of any name is such a store if it holds this one. Plug-ins are not asked, as they are slow to find."""

    def marks_for(self, role: str) -> list[str]:
        return (self.written_marks if role == "writer" and self.written_marks else self.marks).split()

    def load(self, role: str) -> type[Any]:
        """The class of its `reader` or its `writer`."""
        module, name = getattr(self, role).split(":")
        return getattr(import_module(module, "rowmill"), name)  # type: ignore[no-any-return]


def _store(name: str, marks: str, prefix: str, **more: Any) -> Format:
    reader, writer = f".stores.{name}.reader:{prefix}Reader", f".stores.{name}.writer:{prefix}Writer"
    return Format(name, marks, reader=reader, writer=writer, is_store=True, **more)


_BUILT_IN = (
    Format(
        "csv",
        ".csv .tsv .tab .psv .txt .dat",
        reader=".readers.csv.reader:CsvReader",
        writer=".writers.files.csv:CsvWriter",
        written_marks=".csv .tsv -",
        aliases="tsv",
    ),
    Format(
        "parquet",
        ".parquet .pq",
        reader=".readers.columnar.parquet:ParquetReader",
        writer=".writers.files.parquet:ParquetWriter",
    ),
    _store("duckdb", ".duckdb duckdb://", "DuckDB"),
    _store("sqlite", ".sqlite .sqlite3 .db sqlite://", "SQLite"),
    _store("postgresql", "postgresql:// postgres://", "Postgres"),
    _store("delta", ".delta", "Delta", inner_folder="_delta_log"),
    _store("tiledb", ".tiledb tiledb://", "TileDB", inner_folder="__schema"),
    Format("parquet-folder", "/", writer=".stores.parquet_folder.writer:ParquetFolderWriter"),
    Format(
        "json",
        ".json .jsonl .ndjson .geojson",
        reader=".readers.json.reader:JsonReader",
        aliases="jsonl ndjson geojson",
    ),
    Format("jsonl", ".jsonl .ndjson", writer=".writers.files.jsonl:JsonLinesWriter", aliases="ndjson"),
    Format(
        "xlsx",
        ".xlsx .xlsm .xls .xlsb .ods",
        reader=".readers.excel.reader:ExcelReader",
        writer=".writers.files.excel:ExcelWriter",
        written_marks=".xlsx",
        aliases="excel",
    ),
    Format(
        "arrow",
        ".arrow .arrows .feather .ipc",
        reader=".readers.columnar.arrow:ArrowReader",
        writer=".writers.files.arrow:ArrowWriter",
        written_marks=".arrow .feather .ipc",
    ),
    Format("xml", ".xml", reader=".readers.xml.reader:XmlReader"),
    Format(
        "statistical",
        ".sav .zsav .por .dta .sas7bdat .xpt",
        reader=".readers.statistical.reader:StatisticalReader",
        aliases="spss stata sas",
    ),
    Format("orc", ".orc", reader=".readers.columnar.orc:OrcReader"),
    Format("avro", ".avro", reader=".readers.avro.reader:AvroReader"),
    Format("shapefile", ".shp", reader=".readers.geo.shapefile:ShapefileReader", aliases="shp"),
    Format("dbf", ".dbf", reader=".readers.geo.dbf:DbfReader", aliases="dbase"),
    Format("html", ".html .htm", reader=".readers.html.reader:HtmlReader"),
    Format("npz", ".npz", reader=".readers.objects.npz:NpzReader", writer=".writers.arrays:ArrayWriter"),
    _store("mysql", "mysql:// mariadb://", "MySQL", aliases="mariadb"),
    _store("vertica", "vertica://", "Vertica"),
    Format("console", writer=".writers.console.writer:ConsoleWriter"),
)
"""The likeliest come first, since the command line imports each in turn until it has found every flag."""


@cache
def _plugged_in() -> tuple[Format, ...]:
    from importlib.metadata import entry_points

    found = []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            found.append(point.load())
        except Exception as error:
            raise OptionError(f"the plug-in {point.value} cannot be loaded ({error}). Mend or uninstall it.") from error
        if not isinstance(found[-1], Format):
            raise OptionError(f"the plug-in {point.value} is not a rowmill.extend.Format. Mend or uninstall it.")
    return tuple(found)


def formats(role: str) -> Iterator[Format]:
    """Those that have a `reader`, or a `writer`. Plug-ins are slow to find, so they come last."""
    yield from (format for format in _BUILT_IN if getattr(format, role))
    yield from (format for format in _plugged_in() if getattr(format, role))


def format_named(name: str, role: str) -> Format:
    if found := next((each for each in formats(role) if name == each.name or name in each.aliases.split()), None):
        return found
    raise OptionError(f"unknown format {name!r}. {suggest(name, (each.name for each in formats(role)))}")


@cache
def format_marked(mark: str, role: str) -> Format | None:
    return next((each for each in formats(role) if mark in each.marks_for(role)), None) if mark else None


def format_at(path: str, role: str) -> Format | None:
    """By the address scheme, what an existing folder holds, or the extension.

    A database file is never looked into: closing it would drop the locks that this process holds on it.
    """
    if is_web(path):
        return None
    # SQLAlchemy's addresses name a driver too, as in postgresql+psycopg2://.
    scheme = scheme_of(path).partition("+")[0]
    if scheme and (found := format_marked(scheme + "://", role)):
        return found
    with suppress(OSError, ValueError):
        if not scheme and Path(path).is_dir():
            inner = (each for each in _BUILT_IN if each.inner_folder and Path(path, each.inner_folder).is_dir())
            if found := next(inner, None):
                return found
    return format_marked(path if path == "-" else format_suffix(path), role)


def store_format(path: str) -> str | None:
    """The kind of store at a path, if it is one."""
    found = format_at(path, "reader")
    return found.name if found and found.is_store else None
