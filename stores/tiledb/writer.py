"""Load into a TileDB array, dense or sparse."""

from typing import Any

import attrs

from rowmill.readers.files import s3
from rowmill.readers.files.systems import scheme_of
from rowmill.schema.disk import is_vacant
from rowmill.schema.errors import WriteError
from rowmill.schema.overriding import override
from rowmill.stores.folder.draft import Draft
from rowmill.stores.folder.workspace import Workspace, place_of
from rowmill.stores.tiledb.array import Client, StoredArray
from rowmill.stores.tiledb.commit import clear_leftovers
from rowmill.stores.tiledb.draft import ArrayDraft
from rowmill.stores.tiledb.options import ArrayOptions
from rowmill.stores.tiledb.reader import TileDBReader
from rowmill.stores.tiledb.remote import RemoteDraft


@attrs.frozen(slots=False)
class TileDBWriter(ArrayOptions):
    """A dense array with a row for each record, or with `dimensions` a sparse one."""

    def array_schema(self) -> Any:
        """TileDB's own ArraySchema of the stored array, which prints readably."""
        return TileDBReader(self.path, config=self.config).array_schema()

    @override
    def draft(self, workspace: Workspace, is_locked: bool) -> Draft:
        client, uri = Client(self.path, self.config, WriteError), place_of(self.path)
        if scheme_of(uri) == s3.SCHEME:
            from rowmill.stores.tiledb.on_s3 import BucketArray

            return BucketArray(client, workspace, uri, is_locked)
        if scheme_of(uri):
            return RemoteDraft(client, workspace, uri, is_locked)
        with client.library():
            if is_vacant(workspace.target):
                return ArrayDraft(client, workspace, None)
            if not client.holds_array(uri):
                raise WriteError(f"{self.path} is not a TileDB array, and is left alone. Choose another name.")
            if is_locked:
                clear_leftovers(client, workspace)
            return ArrayDraft(client, workspace, StoredArray(client, uri))
