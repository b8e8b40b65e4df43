"""Commit to a Delta table on a disk: move the staged files in, then put the version in the log."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from rowmill.schema.disk import give_name, is_vacant, sync_folder, write_durably
from rowmill.schema.errors import RowmillError
from rowmill.schema.overriding import override
from rowmill.stores.delta.draft import Commit, DeltaDraft
from rowmill.stores.delta.snapshot import RECORDS, Snapshot
from rowmill.stores.delta.table_files import LOG
from rowmill.stores.folder.part_store import PartWriter
from rowmill.stores.folder.table_change import TableChange
from rowmill.writers.writer import Job

_JOURNAL = f"{RECORDS}/journal"


class DiskDelta(DeltaDraft):
    @override
    def is_vacant(self) -> bool:
        return is_vacant(self.workspace.target)

    @override
    def check(self, writer: PartWriter, change: TableChange, job: Job) -> Callable[[pa.Table], Any]:
        if self.snapshot is None:
            self.workspace.refuse_immovable()
        return super().check(writer, change, job)

    def clear_leftovers(self, latest: Snapshot) -> None:
        """Remove the files that a load moved into the table, unless its commit followed."""
        with suppress(FileNotFoundError):
            journal = json.loads(self.files.read(_JOURNAL))
            if journal["record"] > latest.record_number:
                for name in set(journal["files"]) - latest.addresses.keys():
                    self.files.delete(name)
            self.files.delete(_JOURNAL)

    @override
    def send(self, commit: Commit) -> bool:
        if self.snapshot is None:
            self._link(commit, table := self.workspace.new_folder())
            self.workspace.install(table)
            return True
        try:
            self._link(commit, self.workspace.target)
        except BaseException as error:
            with suppress(OSError, RowmillError):
                self.clear_leftovers(Snapshot(self.files))
            if isinstance(error, FileExistsError) and (self.workspace.target / commit.name).exists():
                return False
            raise
        with suppress(OSError):
            self.files.delete(_JOURNAL)
        return True

    def _link(self, commit: Commit, table: Path) -> None:
        scratch = self.workspace.new_folder()
        write_durably(scratch / "record", commit.record)
        write_durably(scratch / "commit", commit.text)
        moves = {part.name: Path(part.location) for part in commit.added} | {commit.record_name: scratch / "record"}
        if self.snapshot:
            write_durably(scratch / "journal", json.dumps({"record": commit.record_number, "files": list(moves)}))
            moves = {_JOURNAL: scratch / "journal", **moves}
        for name, source in moves.items():
            (table / name).parent.mkdir(parents=True, exist_ok=True)
            source.replace(table / name)
        for folder in {table, *((table / name).parent for name in moves)}:
            sync_folder(folder)
        (table / LOG).mkdir(exist_ok=True)
        # This fails if another writer has taken the version.
        give_name(scratch / "commit", table / commit.name)
        sync_folder(table / LOG)
