"""What one run does in one database. Its outputs there are staged, undone and committed together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from rowmill.schema.errors import WriteError
from rowmill.stores.sql.connection.session import Session
from rowmill.stores.sql.staging.constraints import delete_children_first
from rowmill.stores.sql.syntax.names import TableName
from rowmill.writers.writer import Stage


class SqlLoad:
    def __init__(self, session: Session, in_block: bool) -> None:
        self.session, self._in_block = session, in_block
        self.is_whole_transaction = session.owned and not in_block
        self.undoable = session.has_savepoints or self.is_whole_transaction
        """If not, rows wait in a scratch table, and the real ones are touched only at the commit.

        Each stage then has `verify`, `publish` and `drop_scratch`.
        """
        self.tables: set[tuple[bytes, bytes]] = set()
        """The folded names of those that it writes to."""
        self.moved: set[TableName] = set()
        """Those whose earlier rows are now in a table of another name, which may yet want their records."""
        self.last_statements: list[str] = []
        """To run once every table has its name and rows."""
        self.stages: list[Any] = []
        self._committed = self._children_deleted = False

    @contextmanager
    def running(self) -> Iterator[Self]:
        session = self.session
        if not session.busy.acquire(blocking=False):
            raise WriteError(f"{session.database.name}: the loads of one transaction must run one after another.")
        try:
            session.require_sound()
            if self._in_block:
                session.mark("load")
            try:
                yield self
            finally:
                self.abort()
                if self._in_block and self.undoable and not self._committed:
                    session.undo("load")
        finally:
            session.busy.release()

    def add(self, stage: Stage) -> None:
        self.session.require_sound()
        if not self.stages:
            self.session.mark("stage")
        self.stages.append(stage)

    def delete_children_first(self) -> None:
        """Before the first of several tables is changed."""
        if len(self.stages) > 1 and not self._children_deleted:
            self._children_deleted = True
            delete_children_first(self.session, self.stages)

    def abort(self) -> None:
        stages, self.stages, self._children_deleted = self.stages, [], False
        self.session.database.end_streams()
        if stages and self.undoable:
            self.session.undo("stage")
        for stage in stages if not self.undoable else ():
            with self.session.spoiled_by_failure():
                stage.drop_scratch()

    def commit(self) -> None:
        if self._committed:
            return
        if not self.undoable:
            for stage in self.stages:
                stage.verify()
            self.session.spoiled = True
            self.delete_children_first()
            for stage in self.stages:
                stage.publish()
            self.session.spoiled = False
        for stage in reversed(self.stages):
            stage.conclude()
        for statement in self.last_statements:
            self.session.database.run(statement)
        if self._in_block:
            self.session.release("load")
        else:
            self.session.commit()
        self.stages, self._committed = [], True
