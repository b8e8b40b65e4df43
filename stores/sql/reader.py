"""Stream a table or a query from a SQL store, with the types that went in."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import ClassVar, NamedTuple

import attrs
import pyarrow as pa

from rowmill.readers.files.spool import Blocks, block_table
from rowmill.readers.partitions import Input, Partition, RawBatch
from rowmill.readers.reader import NamedReader, Reader
from rowmill.schema import arrays
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError, ReadError, listing
from rowmill.schema.formatting import to_text
from rowmill.schema.names import match_names, unique_names
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind
from rowmill.schema.types import is_calendar
from rowmill.stores.sql.connection.access import DatabaseAccess, address_option
from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.connection.results import in_logical_types, spooled, streamed
from rowmill.stores.sql.existing.stored_table import StoredTable
from rowmill.stores.sql.syntax.names import TableName, name_list, quoted


@attrs.frozen(slots=False)
class SqlReader(Reader, DatabaseAccess):
    """Reads one table, view or query."""

    store: ClassVar[type[Database]]

    path: str = address_option()
    query: str | None = attrs.field(default=None, kw_only=True, metadata=about("A SELECT to read in place of a table."))

    @override
    def inputs(self) -> list[Input]:
        table, name = None, "query"
        if self.query is None:
            with self.store.for_reading(self.path, self) as database:
                table = database.find(self)
                name = f"table {database.short(table)}"
        return [
            Input(
                name=f"{self.store.name_of(self.path)}, {name}",
                partitions=_Selection(self, table).partitions,
                part=str(table or ""),
                table_name=table.name if table else "query",
                at_least=lambda column, value: _Selection(self, table, (column, value)).partitions,
                declared=partial(self._declared, table) if table else None,
            )
        ]

    def _declared(self, table: TableName) -> Entity:
        with self.store.for_reading(self.path, self) as database:
            return StoredTable(database, table).declared()

    @override
    def tables(self, notices: list[str]) -> list[NamedReader]:
        """Those of one schema: the one that was named, or else the first on the search path that has any."""
        if self.table is not None or self.query is not None:
            return super().tables(notices)
        with self.store.for_reading(self.path, self) as database:
            listed = [each for each in database.user_tables(self.schema) if not database.is_part(each.table)]
            schemas = [each.table.schema for each in listed if not each.is_view]
            if not schemas:
                raise ReadError(
                    f"{database.name} has no tables{f' in the schema {self.schema!r}' * bool(self.schema)}."
                )
            schema = next((each for each in database.search_path() if each in schemas), schemas[0])
            taken = [each.table for each in listed if each.table.schema == schema and not each.is_view]
            if others := [database.short(each.table) for each in listed if each.table not in taken]:
                notices.append(f"{database.name}: passed over {listing(others)}, as views or as in other schemas.")
        readers = (attrs.evolve(self, table=database.dialect.qualified(each), schema=None) for each in taken)
        return [
            NamedReader(table.name, reader, f"{database.name}, table {table.name}")
            for table, reader in zip(taken, readers, strict=True)
        ]

    @override
    def snapshot(self) -> AbstractContextManager[object]:
        return self.store.snapshot(self.path, self)


class _Selection:
    """The rows that one reader asks for, as often as the pipeline wants them."""

    def __init__(self, reader: SqlReader, table: TableName | None, least: tuple[str, pa.Scalar] | None = None) -> None:
        self._reader, self._table, self._least = reader, table, least
        self._name = reader.store.name_of(reader.path)
        self._copy: Blocks | None = None

    def partitions(self) -> Iterator[Partition]:
        if self._copy is None:
            with self._reader.store.for_reading(self._reader.path, self._reader) as database:
                sql = self._plan(database)
                tables = streamed(database, sql, self._columns)
                if not database.borrowed:
                    yield from self._batches(tables)
                    return
                # The load may need this very connection, and must not read the rows that it writes.
                self._copy = spooled(tables, database.name)
        yield from self._batches(map(block_table, self._copy))

    def _plan(self, database: Database) -> str:
        reader = self._reader
        if self._table is not None:
            stored = StoredTable(database, self._table)
            known, entity = list(stored.columns.values()), stored.entity
            database.begin_scan(self._table, len(known))
            start, source = "", database.scanned(self._table)
        else:
            query = str(reader.query).strip().rstrip("; \t\r\n")
            if not query:
                raise OptionError("query is empty. Give a SELECT, or use `table=NAME`.")
            # As a subquery it can only be one SELECT. The line break ends any comment.
            source = f"({query}\n)"
            described = database.describe(source)
            names = unique_names([column.name for column in described])
            known = [attrs.evolve(column, name=name) for column, name in zip(described, names, strict=True)]
            entity = Entity(column.field for column in known)
            start, source = f"WITH _rowmill_query({name_list(names)}) AS {source} ", "_rowmill_query"
        self._columns = [known[at] for at in reader.picked([column.name for column in known], database.name)]
        self._entity = Entity(entity[column.name] for column in self._columns if not column.loose)
        return start + database.select(source + self._where(database), self._columns, reader.limit)

    def _where(self, database: Database) -> str:
        """Leaves out the rows before a cursor, if the store orders that column just as Arrow does."""
        if self._least is None or self._reader.limit is not None:
            return ""
        (name,), value = match_names([self._least[0]], [column.name for column in self._columns]), self._least[1]
        for column in (c for c in self._columns if c.name == name and c.dtype == c.sent and not (c.parsed or c.loose)):
            text = to_text(pa.repeat(value, 1))[0].as_py()
            if all(pa.types.is_integer(dtype) or pa.types.is_decimal(dtype) for dtype in (column.dtype, value.type)):
                return f" WHERE {quoted(name)} >= {text} OR {quoted(name)} IS NULL"
            if is_calendar(column.dtype) and value.type == self._entity[name].arrow:
                least = database.dialect.moment(column, pa.repeat(value, 1))
                return f" WHERE {quoted(name)} >= {least} OR {quoted(name)} IS NULL"
        return ""

    def _batches(self, tables: Iterable[pa.Table]) -> Iterator[Partition]:
        numerals = [column.name for column in self._columns if column.loose and pa.types.is_decimal(column.dtype)]
        batch, first_row = partial(_Fetched, self._name, self._entity, numerals), 0
        for table in tables:
            yield batch(table, first_row)
            first_row += table.num_rows
        if not first_row:
            types = [(self._entity.get(column.name), column.name) for column in self._columns]
            schema = pa.schema([(name, field.arrow if field else pa.null()) for field, name in types])
            yield batch(arrays.empty_table(schema), 0)


class _Fetched(NamedTuple):
    """Rows as the store gave them. A worker restores their types, while the next ones are fetched."""

    source: str
    entity: Entity
    numerals: Sequence[str]
    """The columns of numbers that may come as text, with no one type."""
    table: pa.Table
    first_row: int

    def read(self) -> RawBatch:
        table = in_logical_types(self.table, self.entity, self.source, ReadError)
        types = dict(zip(table.column_names, table.schema.types, strict=True))
        fields = {field.name: field for field in self.entity if field.arrow == types[field.name]}
        kinds = {name: Kind.NUMERAL for name in self.numerals if types[name] == pa.string()}
        mixed = map(bytes.decode, self.table.schema.metadata or ())
        kinds |= {name: Kind.WIDENED for name in mixed if types[name] == pa.float64()}
        return RawBatch(table=table, kinds=kinds, fields=fields, first_row=self.first_row)
