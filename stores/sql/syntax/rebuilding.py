"""For a store that changes a column's type by making the table again: its own CREATE TABLE, edited."""

import re

from rowmill.schema.errors import WriteError, quote
from rowmill.stores.sql.syntax.column import SqlColumn
from rowmill.stores.sql.syntax.names import quoted

_NAME = r"""(?:"[^"]*")+|\[[^]]*]|`[^`]*`|'[^']*'|[^\s(.]+"""


def retyped_definition(creation: str, old: SqlColumn, new: SqlColumn, name: str) -> str:
    """What follows the table's name, with one column's type changed."""
    body = re.sub(rf"^CREATE (?:TEMP )?TABLE\s*(?:{_NAME})(?:\.(?:{_NAME}))*", "", creation)
    spellings = (quoted(old.name), f"[{old.name}]", f"`{old.name}`", f"'{old.name}'", old.name)
    start = rf"[(,](?:\s|--.*\n)*(?:{'|'.join(map(re.escape, spellings))})(?!\w)"
    edited, found = re.subn(
        rf"({start})\s*(?i:{re.escape(old.declared)})(?!\w)", lambda match: f"{match[1]} {new.declared}", body
    )
    if found != 1 or body == creation:
        raise WriteError(
            f"{name}: cannot rebuild the table to change column {quote(old.name)} to {new.declared}. Do it yourself."
        )
    return edited
