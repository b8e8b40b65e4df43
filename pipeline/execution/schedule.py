"""The order in which a run stages its tables."""

from collections.abc import Iterator, Sequence

from rowmill.pipeline.execution.table_load import TableLoad


class Schedule:
    """For a table that is tied to no other. `pipeline/tables/` has the one for related tables."""

    def __init__(self, tables: Sequence[TableLoad]) -> None:
        self.tables = tables
        """Those that are known from the start, parents first."""

    def __iter__(self) -> Iterator[TableLoad]:
        """Each must be staged before the next is asked for, since its rows may give further tables."""
        return iter(self.tables)

    def examined(self, table: TableLoad) -> None:
        """The evidence of the latest table is in, and its types are not yet settled."""

    def finish(self) -> None:
        """Every table is staged."""
