"""Share out sources among tables, and give each table its writer."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import attrs

from rowmill.pipeline.planning.lineage import Source
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.tables.resent import with_copies_joined
from rowmill.readers.files.copy_marks import without_copy_marks
from rowmill.readers.reader import NamedReader, Reader
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, listing, quote, suggest
from rowmill.schema.names import match_names
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import build
from rowmill.schema.schema import Schema
from rowmill.stores.ledger import Entry
from rowmill.stores.place import Place
from rowmill.stores.store import StoreWriter
from rowmill.writers.writer import Writer


class TablePicker:
    """Applies `include` and `exclude`."""

    def __init__(self, settings: Settings) -> None:
        self._include, self._exclude, self._seen = settings.include, settings.exclude, dict[str, None]()

    def takes(self, name: str) -> bool:
        self._seen[name] = None
        is_included = not self._include or any(_matches(name, each) for each in self._include)
        return is_included and not any(_matches(name, each) for each in self._exclude)

    def finish(self, notices: list[str]) -> None:
        """A mistyped pattern must not pass unnoticed."""
        names = list(self._seen)
        unused = [each for each in (*self._include, *self._exclude) if not any(_matches(n, each) for n in names)]
        for pattern in (each for each in unused if each in self._include):
            raise OptionError(f"include: no table matches {quote(pattern)}. {suggest(pattern, names)}")
        notices += [f"exclude: no table matches {quote(pattern)}." for pattern in unused]
        if names and not any(map(self.takes, names)):
            raise OptionError(f"`exclude` leaves none of the tables, which are {listing(names)}.")


def _matches(name: str, pattern: str) -> bool:
    return name.casefold() == pattern.casefold() or fnmatchcase(name.casefold(), pattern.casefold())


def split_sources(
    sources: Sequence[Source], writers: Sequence[Writer], rejects: str | None, picker: TablePicker, notices: list[str]
) -> dict[str, list[Source]]:
    """The sources of each table, by its name. What the load itself writes inside a source folder is no table."""
    found = [(named, source.steps) for source in sources for named in source.reader.tables(notices)]
    if own := _own_outputs([named for named, _ in found], [rejects, *(getattr(w, "path", None) for w in writers)]):
        notices.append(f"passed over {listing(sorted(own))}, which this load writes.")
        found = [(named, steps) for named, steps in found if named.origin not in own]
    if sources and not found:
        raise OptionError("there is nothing to read but this load's own output.")
    found = list(zip(_joined([named for named, _ in found], writers), (steps for _, steps in found), strict=True))
    is_lone = len({named.file for named, _ in found}) == 1
    firsts: dict[str, NamedReader] = {}
    tables: dict[str, list[Source]] = {}
    for named, steps in found:
        name = ((is_lone and named.lone_name) or named.name).strip()
        if not picker.takes(name):
            continue
        first = firsts.setdefault(name.casefold(), named)
        if first.origin != named.origin:
            raise OptionError(
                f"{first.origin} and {named.origin} would both be the table {quote(name)}. Rename one, or put both in "
                "a folder of that name to load them as one table, or name the tables under `tables` in a definition."
            )
        reader, hints = named.reader, hints_within(named.reader, [name])
        if hints != {"types": reader.types, "formats": reader.formats}:
            reader = attrs.evolve(reader, **hints)
        tables.setdefault(name, []).append(Source(reader, steps, shares_options=True))
    return tables


def _own_outputs(found: list[NamedReader], written: Sequence[object]) -> set[str]:
    places = {os.path.realpath(path) for path in written if isinstance(path, str) and "://" not in path}
    return {named.origin for named in found if named.file and os.path.realpath(named.origin) in places}


def _joined(found: list[NamedReader], writers: Sequence[Writer]) -> list[NamedReader]:
    """Where every output has a ledger, a copy or a rotated log goes to the table of its file."""

    def records(name: str) -> list[Entry]:
        writer = Place.inside(writers[0]).writer_for(name)
        return writer.records() if isinstance(writer, StoreWriter) and writer.adds else []

    has_ledgers = writers and all(isinstance(writer, StoreWriter) and not writer.again for writer in writers)
    return with_copies_joined(found, records) if has_ledgers and any(map(_may_be_known, found)) else found


def _may_be_known(named: NamedReader) -> bool:
    """Whether it is named as a copy is, or a rotated log."""
    return without_copy_marks(named.file) != named.file or named.name.rpartition(".")[2].isdecimal()


def hints_within(reader: Reader, owners: Sequence[str], without: Sequence[str] = ()) -> dict[str, Any]:
    """The `types` and `formats` for one table, in which `owner.column` counts for `column`."""
    found = {}
    for option in "types", "formats":
        given = getattr(reader, option)
        found[option] = {name: value for name, value in given.items() if match_names([name], without)[0] not in without}
        for start in (f"{owner}.".casefold() for owner in owners):
            found[option] |= {n[len(start) :]: v for n, v in given.items() if n[: len(start)].casefold() == start}
    return found


def entities_for(
    own: Mapping[str, Entity | Schema | None], shared: Entity | Schema | None, notices: list[str], unread: Sequence[str]
) -> dict[str, Entity | Schema | None]:
    """A table's own entity, or else the one that a schema has for it. A lone entity is for every table.

    The `unread` are files that cannot be opened, so what tables they hold is not known.
    """
    if not isinstance(shared, Schema):
        return {name: shared if entity is None else entity for name, entity in own.items()}
    known = dict(zip(own, match_names(list(own), shared), strict=True))
    if extra := [name for name in own if own[name] is None and known[name] not in shared and name not in unread]:
        raise OptionError(
            f"the input has the table {listing(extra)}, which the schema lacks. {suggest(extra[0], shared)} "
            "Add it to the schema, or name only the other inputs."
        )
    if missing := [name for name in shared if name not in known.values()]:
        notices.append(f"no input is for the schema's table {listing(missing)}.")
    return {name: shared.get(known[name]) if entity is None else entity for name, entity in own.items()}


def writer_of_table(writer: Writer, name: str, options: Mapping[str, Any]) -> Writer:
    """The writer for one table of a database or folder, with that table's own options."""
    if own := {option: value for option, value in options.items() if option in option_names(type(writer))} or options:
        shared = {option: value for option, value in chosen_options(writer).items() if option not in own}
        writer = build(type(writer), own, **shared)
    return Place.inside(writer).writer_for(name)
