"""Which writer takes which destination. A new one is one module and one line here."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from rowmill.readers.formats import mark_of
from rowmill.schema.errors import OptionError, suggest, without_passwords
from rowmill.schema.options import as_path, option_names
from rowmill.schema.structuring import at, build, with_keys
from rowmill.writers.writer import Writer


class Format(NamedTuple):
    writer: str
    """The module and class, imported only when needed."""
    marks: str
    """The extensions and address schemes that mean this format."""

    def load(self) -> type[Writer]:
        module, name = self.writer.split(":")
        return getattr(import_module(f"rowmill.writers.{module}"), name)  # type: ignore[no-any-return]


FORMATS = {
    "console": Format("console:ConsoleWriter", ""),
    "parquet": Format("parquet:ParquetWriter", ".parquet .pq"),
    "parquet-folder": Format("parquet_folder:ParquetFolderWriter", "/"),
    "arrow": Format("arrow:ArrowWriter", ".arrow .feather .ipc"),
    "csv": Format("csv:CsvWriter", ".csv .tsv"),
    "jsonl": Format("jsonl:JsonLinesWriter", ".jsonl .ndjson"),
    "xlsx": Format("excel:ExcelWriter", ".xlsx"),
    "npz": Format("arrays:ArrayWriter", ".npz"),
    "duckdb": Format("duckdb:DuckDBWriter", ".duckdb"),
    "sqlite": Format("sqlite:SQLiteWriter", ".sqlite .sqlite3 .db"),
    "postgresql": Format("postgresql:PostgresWriter", "postgresql:// postgres://"),
    "vertica": Format("vertica:VerticaWriter", "vertica://"),
    "tiledb": Format("tiledb:TileDBWriter", ".tiledb tiledb://"),
    "delta": Format("delta:DeltaWriter", ".delta"),
}
_BY_MARK = {mark: name for name, format in FORMATS.items() for mark in format.marks.split()}


def writer_class(path: str, named: str | None = None) -> type[Writer]:
    if named is not None:
        if named not in FORMATS:
            raise OptionError(f"unknown format {named!r}. {suggest(named, FORMATS)}")
        return FORMATS[named].load()
    name = "console" if path == "console" else _BY_MARK.get(mark_of(path))
    if path.endswith("/") and name in (None, "parquet"):
        name = "parquet-folder"
    if name is None:
        marks = " ".join(mark for mark in _BY_MARK if mark != "/")
        raise OptionError(
            f"{without_passwords(path)}: cannot tell what to write. Use one of {marks}, or / for a Parquet folder."
        )
    return FORMATS[name].load()


def writer_for(destination: Any, options: Mapping[str, Any]) -> Writer:
    """The writer for a path or an address. `format` overrides the extension."""
    path = as_path(destination)
    if path == "console":
        return build(FORMATS["console"].load(), options)
    with at(options, "format" if "format" in options else "path"):
        cls = writer_class(path, options.get("format"))
    fixed = {"path": path} if "path" in option_names(cls) else {}
    return build(cls, with_keys(options, options.keys() - {"format"}), **fixed)
