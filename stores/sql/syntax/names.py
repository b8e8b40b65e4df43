"""The names of SQL tables and columns, and how they are quoted."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from rowmill.schema.errors import OptionError, quote
from rowmill.schema.overriding import override

OWN_PREFIX = "_rowmill"
"""Tables whose names start with this hold ledgers and staged rows."""
_PART = r'("(?:[^"]|"")+"|[^.]+)'


class TableName(NamedTuple):
    schema: str | None
    name: str

    @classmethod
    def parse(cls, text: str) -> "TableName":
        """`table` or `schema.table`. A part that has a dot of its own goes in double quotes."""
        match = re.fullmatch(rf"{_PART}(?:\.{_PART})?", text)
        if not match:
            raise OptionError(
                f"{quote(text)} is neither a table nor schema.table. Put double quotes around a name that has a dot."
            )
        first, second = (part and unquoted(part) for part in match.groups())
        return cls(first, second) if second else cls(None, first)

    @override
    def __str__(self) -> str:
        return ".".join(quoted(part) if "." in part else part for part in self if part is not None)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")+"', name) else name


def name_list(names: Iterable[str], alias: str = "") -> str:
    return ", ".join(f"{alias}.{quoted(name)}" if alias else quoted(name) for name in names)


def scratch_table(schema: str | None) -> TableName:
    return TableName(schema, f"{OWN_PREFIX}_{os.urandom(8).hex()}")
