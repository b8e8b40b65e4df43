"""Share out sources among tables, and give each table its writer."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from rowmill.pipeline.planning.lineage import Source
from rowmill.readers.files.copy_marks import without_copy_marks
from rowmill.readers.reader import NamedReader, Reader
from rowmill.readers.registry import format_at, formats
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, listing, quote, suggest
from rowmill.schema.names import match_names
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import build
from rowmill.schema.passwords import masked
from rowmill.schema.schema import Schema
from rowmill.stores.ledger import Entry
from rowmill.stores.store import StoreWriter
from rowmill.writers.formats import place_of
from rowmill.writers.writer import Writer

_LONGEST_FILE_NAME = 200


def split_sources(
    sources: Sequence[Source], writers: Sequence[Writer], rejects: str | None, notices: list[str]
) -> dict[str, list[Source]]:
    """The sources of each table, by its name. What the load itself writes inside a source folder is no table."""
    found = [(named, source.steps) for source in sources for named in source.reader.tables(notices)]
    written = [rejects, *(getattr(writer, "path", None) for writer in writers)]
    places = {os.path.realpath(path) for path in written if isinstance(path, str) and "://" not in path}
    if own := {named.origin for named, _ in found if named.file and os.path.realpath(named.origin) in places}:
        notices.append(f"passed over {listing(sorted(own))}, which this load writes.")
        found = [(named, steps) for named, steps in found if named.origin not in own]
    if sources and not found:
        raise OptionError("there is nothing to read but this load's own output.")
    stores = [writer for writer in writers if isinstance(writer, StoreWriter) and not writer.again]
    if stores and len(stores) == len(writers) and any(_may_be_known(named) for named, _ in found):
        from rowmill.pipeline.tables.resent import with_copies_joined

        def records(name: str) -> list[Entry]:
            writer = writer_of_table(stores[0], name)
            return writer.records() if isinstance(writer, StoreWriter) and writer.adds else []

        joined = with_copies_joined([named for named, _ in found], records)
        found = [(named, steps) for named, (_, steps) in zip(joined, found, strict=True)]
    is_lone = len({named.file for named, _ in found}) == 1
    firsts: dict[str, NamedReader] = {}
    tables: dict[str, list[Source]] = {}
    for named, steps in found:
        name = ((is_lone and named.lone_name) or named.name).strip()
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


def is_database(writer: Writer) -> bool:
    return "table" in option_names(type(writer))


def _checked(name: str) -> str:
    """A name from an archive or a database must not lead out of the folder, or be hidden in it."""
    is_plain = name.isprintable() and not any(sign in name for sign in "/\\") and not name.startswith(".")
    if not (name and is_plain and len(name.encode()) <= _LONGEST_FILE_NAME):
        raise OptionError(
            f"the table {quote(name)} cannot be the name of a file. Give it another under `tables` in a definition."
        )
    return name


def _named(writer: Any, name: str) -> Writer:
    return attrs.evolve(writer, table='"' + name.replace('"', '""') + '"')  # type: ignore[no-any-return]


def writer_of_table(writer: Writer, name: str, options: Mapping[str, Any] = {}) -> Writer:
    """The writer for one table of a database or folder, with that table's own options."""
    if (
        options := {option: value for option, value in options.items() if option in option_names(type(writer))}
        or options
    ):
        shared = {option: value for option, value in chosen_options(writer).items() if option not in options}
        writer = build(type(writer), options, **shared)
    if is_database(writer):
        if getattr(writer, "table", None) is not None:
            raise OptionError("each of several tables has its own name, so leave out `table`.")
        return _named(writer, name)
    path = getattr(writer, "path", None)
    if not isinstance(path, str):
        raise OptionError("this reads one table at a time, so leave out `each`. In Python, read_each gives several.")
    if not path.endswith(("/", os.sep)) and format_at(path, "writer"):
        raise OptionError(
            f"{masked(path)} holds one table. Several need a SQL store, "
            "or a folder, whose name ends in /. For a file of each in it, add `to_format=NAME`."
        )
    own = (each for each in formats("writer") if isinstance(writer, each.load("writer")))
    suffix = next((mark for each in own for mark in each.marks_for("writer")), "")
    return attrs.evolve(writer, path=f"{path.rstrip('/')}/{_checked(name)}{suffix}")  # type: ignore[call-arg]


def writer_beside(writer: Writer, name: str) -> Writer:
    """The same writer for another table of its database or folder."""
    if is_database(writer):
        return _named(writer, name)
    folder, _, suffix = place_of(writer)
    return attrs.evolve(writer, path=folder + _checked(name) + suffix)  # type: ignore[call-arg]
