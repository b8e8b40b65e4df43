"""Which writer takes which destination. A new one is one module and one line here."""

from collections.abc import Mapping
from typing import Any

from rowmill.readers.files import format_suffix
from rowmill.readers.formats import Format, mark_of, store_format
from rowmill.schema.errors import OptionError, suggest, without_passwords
from rowmill.schema.options import as_path, option_names
from rowmill.schema.structuring import at, build, with_keys
from rowmill.writers.writer import Writer

FORMATS = {
    "console": Format("writers.console:ConsoleWriter", ""),
    "parquet": Format("writers.parquet:ParquetWriter", ".parquet .pq"),
    "parquet-folder": Format("writers.parquet_folder:ParquetFolderWriter", "/"),
    "arrow": Format("writers.arrow:ArrowWriter", ".arrow .feather .ipc"),
    "csv": Format("writers.csv:CsvWriter", ".csv .tsv"),
    "jsonl": Format("writers.jsonl:JsonLinesWriter", ".jsonl .ndjson"),
    "xlsx": Format("writers.excel:ExcelWriter", ".xlsx"),
    "npz": Format("writers.arrays:ArrayWriter", ".npz"),
    "duckdb": Format("writers.duckdb:DuckDBWriter", ".duckdb"),
    "sqlite": Format("writers.sqlite:SQLiteWriter", ".sqlite .sqlite3 .db"),
    "postgresql": Format("writers.postgresql:PostgresWriter", "postgresql:// postgres://"),
    "vertica": Format("writers.vertica:VerticaWriter", "vertica://"),
    "tiledb": Format("writers.tiledb:TileDBWriter", ".tiledb tiledb://"),
    "delta": Format("writers.delta:DeltaWriter", ".delta"),
}
_BY_MARK = {mark: name for name, format in FORMATS.items() for mark in format.marks.split()}


def writer_class(path: str, named: str | None = None) -> type[Writer]:
    if named is not None:
        if named not in FORMATS:
            raise OptionError(f"unknown format {named!r}. {suggest(named, FORMATS)}")
        return FORMATS[named].load()
    name = "console" if path == "console" else store_format(path) or _BY_MARK.get(mark_of(path))
    if name is None and (packed := _BY_MARK.get(format_suffix(path))) in ("csv", "jsonl"):
        name = packed
    if path.endswith("/") and name in (None, "parquet"):
        name = "parquet-folder"
    if name is None:
        marks = " ".join(mark for mark in _BY_MARK if mark != "/")
        raise OptionError(
            f"{without_passwords(path)}: cannot tell what to write. Use one of {marks}, or / for a Parquet folder, "
            "or name the format with `to_format`."
        )
    return FORMATS[name].load()


def writer_for(destination: Any, options: Mapping[str, Any]) -> Writer:
    """The writer for a path or an address. `format` overrides the extension."""
    path = as_path(destination)
    if path == "console":
        return build(writer_class(path), options)
    with at(options, "format" if "format" in options else "path"):
        cls = writer_class(path, options.get("format"))
    fixed = {"path": path} if "path" in option_names(cls) else {}
    return build(cls, with_keys(options, options.keys() - {"format"}), **fixed)
