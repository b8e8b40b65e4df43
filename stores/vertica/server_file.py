"""Load a file that lies on a Vertica server. The server reads it, so its types must be declared."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from rowmill.readers.engines import as_address
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, WriteError
from rowmill.stores.sql.syntax.names import TableName
from rowmill.stores.vertica.copy import server_copy_statement
from rowmill.stores.vertica.dialect import VerticaDialect
from rowmill.stores.vertica.session import VerticaSession


class ServerCopy(NamedTuple):
    create: str
    copy: str


def copy_server_file(
    file: str,
    address: Any = "",
    *,
    types: Mapping[str, Any] | Entity,
    table: str | None = None,
    append: bool = False,
    delimiter: str = ",",
    header: bool = True,
    connection: Any = None,
    dry_run: bool = False,
) -> ServerCopy:
    """Have Vertica load all the rows of its own file or glob, or none, and give the statements used.

    `types` lists every column, in the file's order. With `dry_run`, no server is needed. The values never pass
    through rowmill, so Vertica's own rounding applies, and the ledger has no entry for the file.
    """
    dialect = VerticaDialect()
    entity = types if isinstance(types, Entity) else Entity(Field(name, dtype) for name, dtype in types.items())
    if not entity.fields:
        raise OptionError(f"{file} is on the server, so its types cannot be inferred. List every column in `types`.")
    name = TableName(None, PurePosixPath(file).name.partition(".")[0]) if table is None else TableName.parse(table)
    columns = [dialect.column_for(field) for field in entity]
    statements = ServerCopy(
        dialect.create_table(name, entity),
        server_copy_statement(dialect.qualified(name), columns, file, delimiter, header),
    )
    if dry_run:
        return statements
    with VerticaSession.open(as_address(address), connection, wait=0) as session:
        database = session.database
        exists = database.locate(name) is not None
        if exists and not append:
            raise WriteError(f"{database.name}, table {name} already exists. Pass append=True to add to it.")
        if not exists:
            database.run(statements.create)
        try:
            database.run(statements.copy)
            session.commit()
        except WriteError:
            with suppress(WriteError):
                database.run("ROLLBACK")
                if not exists:
                    session.drop(name)
            raise
    return statements
