"""Choose and build the writer for a destination."""

from collections.abc import Mapping
from typing import Any

from rowmill.readers.engines import as_address
from rowmill.readers.files.file import codec_of
from rowmill.readers.files.systems import is_web
from rowmill.readers.registry import format_at, format_named, formats
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import option_names
from rowmill.schema.options.structuring import at, build, with_keys
from rowmill.schema.passwords import masked
from rowmill.writers.writer import Writer


def writer_class(path: str, named: str | None = None) -> type[Writer]:
    if is_web(path):
        raise OptionError(f"{masked(path)}: a web address cannot take a file. Write a local file, and upload that.")
    if named is not None or path == "console":
        chosen = format_named(named or path, "writer")
        if path == "-" and (chosen.is_store or chosen.marks == "/"):
            raise OptionError(f"standard output takes one file, and {named} is a store. Give it a path in place of -.")
        return chosen.load("writer")
    found = format_at(path, "writer")
    if path.endswith("/") and (found is None or found.name == "parquet"):
        found = format_named("parquet-folder", "writer")
    if found is None or (codec_of(path) and found.name not in ("csv", "jsonl")):
        marks = " ".join(mark for each in formats("writer") for mark in each.marks_for("writer") if len(mark) > 1)
        raise OptionError(
            f"{masked(path)}: cannot tell what to write. Use one of {marks}, or / for a Parquet folder, "
            "or name the format with `to_format=NAME`."
        )
    return found.load("writer")


def writer_for(destination: Any, options: Mapping[str, Any]) -> Writer:
    """The writer for a path or an address. `format` overrides the extension."""
    path = as_address(destination)
    if path == "console":
        return build(writer_class(path), options)
    with at(options, "format" if "format" in options else "path"):
        cls = writer_class(path, options.get("format"))
    fixed = {"path": path} if "path" in option_names(cls) else {}
    return build(cls, with_keys(options, options.keys() - {"format"}), **fixed)
