"""The options that SQL readers and writers share."""

import re
from typing import Any

import attrs

from rowmill.readers.engines import as_address
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import about, as_path, at_least
from rowmill.schema.passwords import masked
from rowmill.stores.sql.syntax.names import TableName

IN_MEMORY = ":memory:"


@attrs.frozen(kw_only=True, slots=False)
class DatabaseAccess:
    """The options that say how to reach a table."""

    table: str | None = attrs.field(
        default=None, metadata=about('The table, or schema.table. Write "a.b" for a name that has a dot.')
    )
    schema: str | None = attrs.field(default=None, metadata=about("The schema, where `table` names none."))
    connection: Any = attrs.field(
        default=None, metadata=about("An open connection to use, from Python. It is never closed."), repr=False
    )
    wait: int = attrs.field(default=10, validator=at_least(0), metadata=about("Seconds to wait for a lock."))

    def wanted(self, default: str | None = None) -> TableName | None:
        """The table that was asked for. A default comes from a file's name, so its dots are its own."""
        if self.table is None:
            return None if default is None else TableName(self.schema, default)
        schema, name = TableName.parse(self.table)
        if self.schema is not None and schema not in (None, self.schema):
            raise OptionError(f"table names the schema {schema!r}, and schema says {self.schema!r}. Give it once.")
        return TableName(schema or self.schema, name)


def _without_driver(value: Any) -> str:
    """SQLAlchemy's addresses name a driver, as in postgresql+psycopg2://."""
    address = re.sub(r"^(\w+)(?:\+\w+)?://", lambda match: f"{match[1].lower()}://", as_address(value))
    # A driver would take what follows a password's own @ for the host, and look that up.
    return re.sub(r"(?<=://)[^/?]*(?=@)", lambda login: login[0].replace("@", "%40"), address, count=1)


def _file_at(value: Any) -> str:
    """As in SQLAlchemy, three slashes lead to a relative path and four to an absolute one."""
    address = _without_driver(value)
    if not (match := re.fullmatch(r"\w+:///?([^?]*)(\?.*)?", address, re.DOTALL)):
        return address
    if not address.startswith(("sqlite:", "duckdb:")):
        raise OptionError(f"{masked(address)}: a database file must be on a local or mounted disk. Use a copy there.")
    if match[2] or match[1] in ("", IN_MEMORY):
        raise OptionError(
            f"{masked(address)} is not the plain address of a file. Give its path, or pass an open `connection`."
        )
    return as_path(match[1])


def address_option(is_file: bool = False) -> Any:
    return attrs.field(
        default="",
        converter=_file_at if is_file else _without_driver,
        repr=lambda address: repr(masked(address)),
        metadata=about("The database's file or address.", path=True),
    )
