"""The table that a cursor reads, and which of a ledger's entries came from it."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import parse_qsl

import pyarrow as pa

from rowmill.pipeline.inputs.lines import grows
from rowmill.readers.partitions import Input, RawBatch
from rowmill.schema.errors import OptionError
from rowmill.schema.passwords import masked
from rowmill.stores.ledger import Entry, digest_of_text

_QUERY = "query "
_SCHEMES = {"postgres": "postgresql", "mariadb": "mysql"}
_PORTS = {"postgresql": "5432", "mysql": "3306", "vertica": "5433"}
_ADDRESS = r"(\w+)://(?:([^/?:]*)[^/?]*@)?(\[.*?]|[^/?:]*):?([^/?]*)/?([^?]*)\??(.*)"


def place_of(input: Input) -> tuple[str, str]:
    """The path and part of a source that is read by a cursor, which are the same for all of its files."""
    path = getattr(input.reader, "path", None)
    if input.file:
        path = input.file.identity.replace(os.sep, "/").removesuffix(input.file.below)
    elif not isinstance(path, str) or not path:
        path = input.name
    path = os.path.realpath(path) if os.path.lexists(path) else masked(path)
    query = getattr(input.reader, "query", None)
    return path, f"{_QUERY}{digest_of_text(' '.join(query.split()))[:8]}" if query else input.part


def plain_address(path: str) -> str:
    """One spelling for a database's address, with no login and no settings."""
    if not (match := re.fullmatch(_ADDRESS, path, re.DOTALL)) or _SCHEMES.get(match[1], match[1]) not in _PORTS:
        return os.path.realpath(path) if os.path.lexists(path) else path
    scheme, settings = _SCHEMES.get(match[1], match[1]), dict(parse_qsl(match[6]))
    host, port = settings.get("host", match[3]).lower(), settings.get("port", match[4]) or _PORTS[scheme]
    # A database that is not named is the user's own.
    database = settings.get("dbname") or match[5] or settings.get("user", match[2] or "")
    return f"{scheme}://{'localhost' if host in ('127.0.0.1', '[::1]') else host}:{port}/{database}"


class CursorSource:
    """All the inputs of one table, view or query."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs, self.name, self.queryable = inputs, inputs[0].name, inputs[0].queryable
        if grows(inputs[0]):
            raise OptionError(f"{self.name} is no store, so leave out `cursor`. The ledger knows which lines are new.")
        self.path, self.part = place_of(inputs[0])
        self.address, self.server = plain_address(self.path), self.queryable.server if self.queryable else ""

    @cached_property
    def types(self) -> dict[str, str]:
        """Of its columns, as it declares them."""
        if self.queryable:
            return {name: column.declared for name, column in self.queryable.columns.items()}
        firsts = (next(each.partitions()).read().table for each in (self.inputs[0], *self.inputs[1:][-1:]))
        return {field.name: str(field.type) for table in firsts for field in table.schema}

    @cached_property
    def shape(self) -> str:
        """Changes when a column is added, dropped, renamed or retyped."""
        return digest_of_text(repr(sorted(self.types.items())))[:16]

    @cached_property
    def key(self) -> tuple[str, ...]:
        key = declared().key if (declared := self.inputs[0].declared) else ()
        return key if all(name in self.types for name in key) else ()

    def batches(self, columns: Sequence[str] = (), least: tuple[str, pa.Array] | None = None) -> Iterator[RawBatch]:
        """At least these columns, of at least the rows that are not less than a value."""
        for each in self.inputs:
            partitions = each.queryable.select(columns, least) if each.queryable else each.partitions
            yield from (partition.read() for partition in partitions())

    def is_at(self, entry: Entry) -> bool:
        """Whether an entry was loaded from this very address, with a cursor or without."""
        if entry.cursor:
            return entry.part == self.part and self.address == entry.cursor.get("address", plain_address(entry.path))
        if self.queryable:
            address, _, name = entry.path.partition(", ")
            return entry.path == self.name or (
                plain_address(address) == self.address and self.name.endswith(f", {name}")
            )
        found, own = (path.replace(os.sep, "/") for path in (entry.path, self.path))
        return entry.path == self.name or f"{found}/".startswith(own.rstrip("/") + "/")

    def may_be_at(self, entry: Entry) -> bool:
        """Whether its address may be another for the same server. Version 2 did not record the server."""
        if not (self.server and entry.cursor and entry.part == self.part):
            return False
        is_like = plain_address(entry.path).rpartition("/")[2] == self.address.rpartition("/")[2]
        return bool(entry.cursor["server"] == self.server if "server" in entry.cursor else is_like)

    def may_overlap(self, entry: Entry) -> bool:
        """Whether it may have an entry's rows: as a query of its database, or as its file under a new name."""
        if plain_address(entry.path) == self.address:
            return any(part.startswith(_QUERY) for part in (entry.part, self.part))
        return entry.part == self.part and "://" not in entry.path and not os.path.lexists(entry.path)

    def may_continue(self, entry: Entry) -> bool:
        """Of those, a query takes the place only of a table that it names. Another query's text is not known."""
        query, table = getattr(self.inputs[0].reader, "query", None) or "", entry.part.rpartition(".")[2]
        return entry.part == self.part or bool(re.search(rf"(?i)\b{re.escape(table)}\b", query))
