"""Commit to a Delta table on S3. Workers write the parts straight into it, and a conditional write adds the version."""

import re
from collections.abc import Iterable
from contextlib import suppress

import attrs
import pyarrow as pa

from rowmill.readers.files.file import detail_of
from rowmill.readers.files.s3 import ADVICE
from rowmill.schema.disk import token
from rowmill.schema.errors import WriteError
from rowmill.schema.overriding import override
from rowmill.schema.passwords import without_passwords
from rowmill.stores.delta.draft import Commit, DeltaDraft
from rowmill.stores.delta.snapshot import RECORDS
from rowmill.stores.delta.table_files import TableFiles
from rowmill.stores.folder.bucket import BucketFolder
from rowmill.stores.folder.draft import DraftStage
from rowmill.stores.folder.part_files import PartFormat
from rowmill.stores.folder.part_store import PartWriter
from rowmill.stores.folder.table_change import TableChange
from rowmill.stores.folder.workspace import Workspace
from rowmill.writers.writer import Job

_LEFTOVER = re.compile(rf"{RECORDS}/\d+\.json|(.*/)?part-[0-9a-f]{{16}}-[-0-9a-f]+\.parquet")


class BucketDelta(DeltaDraft):
    def __init__(self, workspace: Workspace, files: TableFiles) -> None:
        super().__init__(workspace, files)
        self._mark = token()
        self._stages = 0
        self._needed: set[str] | None = set()
        """The parts that a version names. None while it is unknown whether that has landed."""

    @override
    def is_vacant(self) -> bool:
        """But for what a first load left, which was killed or is still running."""
        return all(map(_LEFTOVER.fullmatch, self.files.names()))

    @override
    def part_format(self, writer: PartWriter, change: TableChange) -> PartFormat:
        form = super().part_format(writer, change)
        return attrs.evolve(form, folder=self.files.place, access=self.files.access, mark=self._mark)

    @override
    def stage(self, writer: PartWriter, change: TableChange, job: Job) -> DraftStage:
        # A merge writes parts that it then does not need, as does a stage that is begun again.
        self._stages += 1 + bool(change.merge_key)
        return super().stage(writer, change, job)

    @override
    def close(self) -> None:
        if self._needed is not None and self._stages > bool(self._needed):
            with suppress(OSError, pa.ArrowException):
                self._delete(name for name in self.files.names() if f"part-{self._mark}-" in name)

    def _delete(self, names: Iterable[str]) -> None:
        for name in set(names) - (self._needed or set()):
            self.files.delete(name)

    @override
    def send(self, commit: Commit) -> bool:
        files = self.files
        bucket = BucketFolder(
            files.place, files.access.anonymous, region_name=files.region, endpoint_url=files.endpoint
        )
        bucket.put(commit.record_name, commit.record.encode())
        self._needed = None
        try:
            is_ours = bucket.claim(commit.name, commit.text.encode(), self._mark)
        except OSError as error:
            raise WriteError(
                f"{self.name}: the commit was not confirmed: {without_passwords(detail_of(error), self.name)}. "
                f"The table has all of this load or none of it, so it is safe to run again. {ADVICE}"
            ) from None
        self._needed = {part.name for part in commit.added} if is_ours else set()
        if not is_ours:
            files.delete(commit.record_name)
        return is_ours
