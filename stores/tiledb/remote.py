"""Load into an array at an address other than S3, through TileDB's client, which commits one fragment at a time."""

import json
import time
from contextlib import suppress
from pathlib import Path

from rowmill.schema.entity import Entity
from rowmill.schema.errors import RowmillError, WriteError
from rowmill.schema.overriding import override
from rowmill.stores.folder.workspace import Workspace
from rowmill.stores.tiledb.array import Client, StoredArray
from rowmill.stores.tiledb.cells import CellFormat
from rowmill.stores.tiledb.commit import write_metadata
from rowmill.stores.tiledb.draft import ArrayDraft

SENDING = "rowmill.sending"
"""While rows are on their way, the timestamp of their fragments, by which they can be taken back."""


class RemoteDraft(ArrayDraft):
    """The whole load is staged and checked on the local disk before the first row is sent."""

    shares_workspace = False

    def __init__(self, client: Client, workspace: Workspace, uri: str, for_writing: bool) -> None:
        self._uri = uri
        super().__init__(client, workspace, StoredArray(client, uri) if client.holds_array(uri) else None)
        if for_writing and self.old and SENDING in self.old.keys:
            self._take_back(**json.loads(self.old.array.meta[SENDING]))
            super().__init__(client, workspace, StoredArray(client, uri) if client.holds_array(uri) else None)

    @override
    def copy_schema(self, array: StoredArray, new: Path) -> None:
        with self.client.library() as tiledb:
            tiledb.Array.create(str(new), array.schema, ctx=self.client.context())

    @override
    def refuse_swap(self, keeps_schema: bool) -> None:
        if self.old:
            raise WriteError(
                f"{self.name}: replace, merge and evolve swap one array for another, which cannot be done in one "
                "step at an address. Load to a new address."
            )

    def _take_back(self, timestamp: int, is_new: bool) -> None:
        with self.client.library() as tiledb:
            if self.old:
                self.old.array.close()  # TileDB deletes nothing from an array that is open.
            if is_new:
                tiledb.Array.delete_array(self._uri, ctx=self.client.context())
                return
            tiledb.Array.delete_fragments(self._uri, timestamp, timestamp, ctx=self.client.context())
        write_metadata(self.client, self._uri, {SENDING: None})

    @override
    def publish(self) -> None:
        if not self.staged:
            return
        client, metadata = self.client, dict([self.record()]) if self.old else self.metadata()
        with client.library() as tiledb:
            self._refuse_if_changed()
            if self.old is None:
                tiledb.Array.create(self._uri, self.staged[-1].schema, ctx=client.context())
            timestamp = time.time_ns() // 10**6
            mark = json.dumps({"timestamp": timestamp, "is_new": self.old is None})
            try:
                write_metadata(client, self._uri, {SENDING: mark})
                for array in self.staged:
                    self._send(array, timestamp)
                if StoredArray(client, self._uri).array.meta.get(SENDING) != mark:
                    raise self._overtaken()
                write_metadata(client, self._uri, {**metadata, SENDING: None})
            except BaseException:
                with suppress(RowmillError), client.library():
                    # The last write may have arrived although its answer did not.
                    if not metadata.keys() <= set(StoredArray(client, self._uri).keys):
                        self._take_back(timestamp, self.old is None)
                raise

    def _overtaken(self) -> WriteError:
        return WriteError(
            f"{self.name}: another load wrote to it during this one, so nothing was loaded. Run it again."
        )

    def _refuse_if_changed(self) -> None:
        if self.old:
            now = StoredArray(self.client, self._uri)
            if now.keys != self.old.keys or (not now.schema.sparse and now.extent != self.old.extent):
                raise self._overtaken()

    def _send(self, array: StoredArray, timestamp: int) -> None:
        sparse = array.schema.sparse
        columns = [column for column in array.columns.values() if sparse or not column.is_dimension]
        cells = CellFormat(client=self.client, real=Entity(column.field for column in columns), columns=columns)
        row = None if sparse or array.extent is None else array.extent[0][0]
        for table in array.tables(cells.real.names):
            cells.write(self._uri, timestamp, table, row)
            row = None if row is None else row + table.num_rows
