"""Load into a Delta table."""

import attrs

from rowmill.readers.files.systems import FileAccess
from rowmill.schema.errors import require
from rowmill.schema.overriding import override
from rowmill.stores.delta.on_disk import DiskDelta
from rowmill.stores.delta.on_s3 import BucketDelta
from rowmill.stores.delta.table_files import TableFiles
from rowmill.stores.folder.draft import Draft
from rowmill.stores.folder.part_store import PartWriter
from rowmill.stores.folder.workspace import Workspace
from rowmill.writers.atomic.staging import writing


@attrs.frozen(slots=False)
class DeltaWriter(PartWriter, FileAccess):
    """A Delta table on a local or mounted disk, or on S3."""

    @override
    def draft(self, workspace: Workspace, is_locked: bool) -> Draft:
        require("deltalake", "delta")
        files = TableFiles(self.path, self.file_access())
        with writing(self.path):
            if files.is_remote:
                return BucketDelta(workspace, files)
            draft = DiskDelta(workspace, files)
            if is_locked and draft.snapshot:
                draft.clear_leftovers(draft.snapshot)
            return draft
