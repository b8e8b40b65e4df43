"""Notice a table that was renamed. Its records go by its name, so they stay behind, and its files would load again.

A rename cannot be told from a copy of the rows. So no ledger is moved here: the user is asked to do that.
"""

from functools import cached_property

from rowmill.schema.errors import WriteError
from rowmill.stores.sql.connection.database import Database
from rowmill.stores.sql.existing.catalog import ENTITY, SAMPLE, Catalog
from rowmill.stores.sql.existing.sample import RowSample
from rowmill.stores.sql.syntax.names import TableName, scratch_table


class Renames:
    """What may have happened to the table of one name since its last load."""

    def __init__(self, database: Database, table: TableName) -> None:
        self._database, self._table, self._catalog = database, table, Catalog(database, table)
        self._is_known = database.names_ledgers and self._catalog.exists and database.may_read(self._catalog.table)
        self._own: RowSample | None = None
        if self._is_known:
            latest = self._catalog.read(SAMPLE, RowSample.parse)
            self._own = latest[-1] if latest else self._samples.get(self._catalog.key)
        self._is_in_place = bool(self._own and self._has(self._catalog.key, self._own))

    @cached_property
    def _samples(self) -> dict[str, RowSample]:
        """Those of the whole schema, by the names that they are recorded under."""
        if not self._is_known:
            return {}
        return self._catalog.read_all(ENTITY, RowSample.of_entity) | self._catalog.read_all(SAMPLE, RowSample.parse)

    def _has(self, key: str, sample: RowSample) -> bool:
        """Whether there is a table of this name, and it has the sample's rows."""
        database = self._database
        found = database.locate(TableName(self._table.schema, key))
        if not found or found.is_view or database.ledger_key(found.table) != key or not database.may_read(found.table):
            return False
        return sample.is_in(database, found.table, {column.name: column for column in database.columns(found.table)})

    def new_home(self) -> TableName | None:
        """A table with no records that has the rows which were loaded under this name, if those have left."""
        if self._is_in_place or not (self._own and self._own.digests):
            return None
        database = self._database
        keys = {database.ledger_key(each.table): each.table for each in database.user_tables(self._table.schema)}
        return next((keys[key] for key in keys if key not in self._samples and self._has(key, self._own)), None)

    def refuse_parted_ledger(self, name: str, again: bool) -> None:
        """Raise if this table has the rows of another name's ledger, and no table of that name has them."""
        if self._is_in_place or (again and not self._own) or not self._samples:
            return
        database, table = self._database, self._table
        columns = {column.name: column for column in database.columns(table)}
        for key, sample in self._samples.items():
            may_match = key != self._catalog.key and (sample.compared or not self._own)
            if may_match and sample.is_in(database, table, columns) and not self._has(key, sample):
                raise WriteError(
                    f"{name} seems to have been renamed: the ledger of its rows is under the name {key!r}, so their "
                    f"files could load twice. {self._ways_out(key)}"
                )

    def _ways_out(self, key: str) -> str:
        literal, catalog = self._database.dialect.literal, self._database.short(self._catalog.table)

        def moving(old: str, new: str) -> str:
            return f"UPDATE {catalog} SET table_name = {literal(new)} WHERE table_name = {literal(old)};"

        moves, otherwise = [moving(key, self._catalog.key)], "load once with `again=True`."
        if self._own:
            moves.insert(0, moving(self._catalog.key, scratch_table(None).name))
            otherwise = f"run: DELETE FROM {catalog} WHERE table_name = {literal(key)} AND kind = '{SAMPLE}';"
        return f"To give it that ledger, run: {' '.join(moves)} If it is another table, {otherwise}"
