"""Choose and build the readers for a source."""

import os
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import attrs

from rowmill.readers.engines import as_address, is_engine
from rowmill.readers.files.file import File
from rowmill.readers.files.listing import NothingToRead, find_files
from rowmill.readers.files.packing import ARCHIVES
from rowmill.readers.files.signatures import PAGES, UNTELLING, identified
from rowmill.readers.files.systems import FileAccess, WebAccess
from rowmill.readers.reader import FileReader, Reader, UnreadSource
from rowmill.readers.registry import Format, format_at, format_marked, format_named, formats, store_format
from rowmill.schema.errors import OptionError, RowmillError
from rowmill.schema.options.declaring import option_names
from rowmill.schema.options.structuring import at, build, refuse_unknown, with_keys
from rowmill.schema.overriding import override
from rowmill.schema.passwords import masked


def is_path(source: object) -> bool:
    """An address counts, and so does an engine that stands for one."""
    return isinstance(source, str | os.PathLike) or is_engine(source)


def are_paths(source: object) -> bool:
    return is_path(source) or (isinstance(source, list | tuple) and bool(source) and all(map(is_path, source)))


def _addresses(source: Any) -> list[str]:
    return list(map(as_address, [source] if is_path(source) else source))


Candidate = tuple[type[Any], dict[str, Any]]
"""A reader's class, and the arguments that the source itself gives."""


def candidates_for(source: Any, options: Mapping[str, Any]) -> list[Candidate]:
    """Find what a path, a list of paths or an object holds. Only `format` and the options of access matter here."""
    with at(options, "format"):
        named = None if options.get("format") is None else format_named(str(options["format"]), "reader")
    if are_paths(source):
        return list(_classes(_addresses(source), named, options))
    from rowmill.readers.objects.reader import ObjectReader

    return [(ObjectReader, {"data": source})]


def options_of(candidates: list[Candidate], taken: Container[str] = ()) -> list[str]:
    """A source that gave no reader might have had any format's options, unless they are `taken` by the writer."""
    names = [name for cls, fixed in candidates for name in option_names(cls) if name not in fixed]
    if any(cls is UnreadSource for cls, _ in candidates):
        classes = (format.load("reader") for format in formats("reader") if not format.is_store)
        names += [name for cls in classes for name in option_names(cls) if name not in taken and name != "path"]
    return ["format", *dict.fromkeys(names)]


def build_readers(candidates: list[Candidate], options: Mapping[str, Any]) -> list[Reader]:
    """Each reader takes the options that it knows, and each option must be known to one."""
    refuse_unknown(options, options_of(candidates), " or ".join(sorted({cls.__name__ for cls, _ in candidates})))
    return [build(cls, with_keys(options, option_names(cls)), **fixed) for cls, fixed in candidates]


def readers_for(source: Any, options: Mapping[str, Any]) -> list[Reader]:
    return build_readers(candidates_for(source, options), options)


@attrs.frozen(slots=False, repr=False)
class PathSource(Reader):
    """Paths whose files, and so whose formats, are found anew for each run."""

    source: list[str] = attrs.field(converter=_addresses)
    options: Mapping[str, Any] = attrs.Factory(dict)
    _piped: list[Reader] = attrs.field(factory=list, init=False, eq=False)

    def readers(self) -> list[Reader]:
        readers = self._piped or readers_for(self.source, self.options)
        if any(file.once for reader in readers if isinstance(reader, FileReader) for file in reader.path):
            self._piped[:] = readers  # A pipe gives its content only once.
        return readers

    @override
    def __repr__(self) -> str:
        return f"PathSource({', '.join(repr(masked(path)) for path in self.source)})"


@attrs.frozen
class _DataSuffixes:
    """The extensions that a folder gives: one format's, or those of any kind of file."""

    named: Format | None

    def __contains__(self, suffix: object) -> bool:
        if self.named:
            return suffix in self.named.marks.split()
        # Pages lie beside data as its documentation.
        return suffix not in PAGES and (found := format_marked(suffix, "reader")) is not None and not found.is_store


def _stores_in(path: str) -> list[str]:
    """What a folder holds, if that is only tables that are folders themselves, such as Delta's."""
    found = []
    with suppress(OSError, ValueError), os.scandir(path) as entries:
        for entry in (entry for entry in entries if not entry.name.startswith((".", "_"))):
            if not (entry.is_dir() and store_format(entry.path)):
                return []
            found.append(entry.path)
    return sorted(found)


def _classes(paths: list[str], named: Format | None, options: Mapping[str, Any]) -> Iterator[Candidate]:
    access = build(FileAccess, with_keys(options, option_names(FileAccess)))
    headers = build(WebAccess, with_keys(options, option_names(WebAccess))).http_headers
    items: list[tuple[Format, str | File]] = []
    unread: list[Candidate] = []

    def unopened(file: File | None, error: RowmillError) -> None:
        unread.append((UnreadSource, {"error": error, "file": file}))

    for path in paths if named else (each for given in paths for each in _stores_in(given) or [given]):
        format = named or format_at(path, "reader")
        if format and format.is_store:
            items.append((format, path))
            continue
        try:
            given = File.standard_input() if path == "-" else path
            files = find_files([given], access, _DataSuffixes(named), unopened, headers)
        except NothingToRead as error:
            unopened(None, error)
            continue
        for file in files:
            try:
                items += [(named, file)] if named else _with_format(file, options)
            except RowmillError as error:
                unopened(file, error)
    yield from unread
    for format, run in groupby(items, key=lambda item: item[0]):
        cls, members = format.load("reader"), [member for _, member in run]
        if issubclass(cls, FileReader):
            yield cls, {"path": members}
        else:
            yield from ((cls, {"path": member}) for member in members)


def _with_format(file: File, options: Mapping[str, Any]) -> list[tuple[Format, File]]:
    named = None if file.suffix in UNTELLING else format_marked(file.suffix, "reader")
    if not (named and (named.is_store or (named.name == "xml" and "root" in options))):
        file = identified(file, named.marks.split() if named else (), "encoding" in options)
    if file.suffix in ARCHIVES:
        members = find_files([file], FileAccess(), _DataSuffixes(None))
        return [found for member in members for found in _with_format(member, options)]
    format = format_marked(file.suffix, "reader") or format_named("csv", "reader")
    if format.is_store:
        raise OptionError(f"{file.name}: a database is read only from the disk, by its own path. Copy it there first.")
    return [(format, file)]
