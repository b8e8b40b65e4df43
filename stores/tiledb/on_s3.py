"""Load into a TileDB array on S3. The load is staged and checked on the local disk, and its files are then uploaded."""

import os
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rowmill.schema.errors import WriteError
from rowmill.schema.overriding import override
from rowmill.stores.folder.bucket import BucketFolder
from rowmill.stores.folder.workspace import Workspace
from rowmill.stores.tiledb import commit
from rowmill.stores.tiledb.array import RECORD_PREFIX, Client, StoredArray
from rowmill.stores.tiledb.bucket_commit import CREATION, JOURNAL_PREFIX, Journal, hiding, next_commit
from rowmill.stores.tiledb.commit import COMMITS, FRAGMENTS, METADATA, SCHEMA
from rowmill.stores.tiledb.draft import ArrayDraft

_UPLOADS = 8


def _bucket(client: Client, uri: str) -> BucketFolder:
    given = {key.removeprefix("vfs.s3."): str(value) for key, value in client.settings.items()}
    host = given.get("endpoint_override")
    return BucketFolder(
        uri,
        given.get("no_sign_request") == "true",
        region_name=given.get("region"),
        endpoint_url=host and (host if "://" in host else f"{given.get('scheme', 'https')}://{host}"),
        **{key: given.get(key) for key in ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")},
    )


def _files(array: Path, folder: str) -> dict[str, Path]:
    return {path.relative_to(array).as_posix(): path for path in (array / folder).rglob("*") if path.is_file()}


class BucketArray(ArrayDraft):
    shares_workspace = False
    has_fixed_columns = True

    def __init__(self, client: Client, workspace: Workspace, uri: str, for_writing: bool) -> None:
        with client.library():
            self._uri, self._bucket = uri, (bucket := _bucket(client, uri))
            # Listed first, so that a commit which lands while the array is being opened takes this load's claim.
            self._commits = [name.removeprefix(f"{COMMITS}/") for name in bucket.names(f"{COMMITS}/")]
            was_made = not self._commits and bucket.owner(CREATION) is not None
            self._others = list(Journal.all_in(bucket))
            for journal in self._others if for_writing else ():
                journal.settle(bucket)
            old = StoredArray(client, uri) if client.holds_array(uri) else None
            if old and not for_writing:
                old.unfiled = {journal.key: journal.record for journal in self._others if journal.is_visible(bucket)}
            if for_writing and was_made and not old:
                bucket.delete(CREATION)  # The array has been removed since.
            leftovers = CREATION, JOURNAL_PREFIX, f"{FRAGMENTS}/"
            if for_writing and not old and not all(name.startswith(leftovers) for name in bucket.names()):
                raise WriteError(f"{client.name} is not a TileDB array, and is left alone. Choose another name.")
        super().__init__(client, workspace, old)

    @override
    def refuse_swap(self, keeps_schema: bool) -> None:
        if self.old and not keeps_schema:
            raise WriteError(
                f"{self.name}: on S3 an array's columns cannot change in one step with its rows. Load to a new address."
            )

    @override
    def copy_schema(self, array: StoredArray, new: Path) -> None:
        if array is not self.old:
            return super().copy_schema(array, new)
        source = self.workspace.new_folder()
        for name in (name for name in self._bucket.names(f"{SCHEMA}/") if not name.endswith("/")):
            if (path := (source / name).resolve()).is_relative_to(source.resolve()):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self._bucket.read(name))
        commit.empty_like(source, new)

    @override
    def publish(self) -> None:
        if not self.staged:
            return
        with self.client.library() as tiledb:
            folders = [Path(array.uri) for array in self.staged]
            fragments, hidden = [name for folder in folders for name in commit.fragments_of(folder)], []
            if self.old and not self.keeps_fragments:
                stored = tiledb.array_fragments(self._uri, ctx=self.client.context())
                hidden = [each.uri.rstrip("/").rpartition("/")[2] for each in stored]
            again = commit.to_list_again(self._commits, lambda name: self._bucket.read(f"{COMMITS}/{name}"))
            # TileDB cannot read a list of nothing, so one with no new fragment repeats one that goes.
            lines = commit.commit_lines(dict.fromkeys([*again, *(fragments or hidden[:1])])).encode()
            journal = self._journal(fragments, hidden, lines)
            if self.old and not (fragments or hidden):
                return journal.complete(self._bucket)
            self._upload(
                journal, {name: path for folder in folders for name, path in _files(folder, FRAGMENTS).items()}
            )
            self._claim(journal, lines if self.old else b"")
            # The load has landed. What it leaves undone, the next one does.
            with suppress(OSError):
                for other in self._others:
                    other.settle(self._bucket)

    def _journal(self, fragments: list[str], hidden: list[str], lines: bytes) -> Journal:
        staged, version = Path(self.staged[-1].uri), self.staged[-1].schema.version
        values: Mapping[str, str | None] = dict([self.record()]) if self.keeps_fragments else self.metadata()
        key, record = max((key, text) for key, text in values.items() if text and key.startswith(RECORD_PREFIX))
        commit.write_metadata(self.client, str(staged), values)
        written = _files(staged, METADATA) | ({} if self.old else _files(staged, SCHEMA))
        following = {name: path.read_bytes() for name, path in written.items()}
        claim, switch = next_commit(self._commits, version), None
        if self.old is None:
            claim, following = CREATION, ({claim: lines} if lines else {}) | following
        elif hidden:
            now = min([time.time_ns() // 10**6, *(int(name.split("_")[2]) for name in fragments)])
            switch = f"{COMMITS}/__{now}_{now}_{os.urandom(16).hex()}_{version}.vac"
            following = {switch: hiding(hidden), **following}
        return Journal(key=key, record=record, claim=claim, fragments=fragments, switch=switch, following=following)

    def _upload(self, journal: Journal, files: Mapping[str, Path]) -> None:
        bucket = self._bucket
        try:
            bucket.put(journal.name, journal.dump())
            with ThreadPoolExecutor(_UPLOADS) as pool:
                list(pool.map(lambda name: bucket.put(name, files[name].read_bytes()), files))
            if journal.switch and journal.fragments:
                bucket.put(journal.switch, hiding(journal.fragments))
        except BaseException:
            with suppress(OSError):
                journal.discard(bucket)
            raise

    def _claim(self, journal: Journal, content: bytes) -> None:
        try:
            if self._bucket.claim(journal.claim, content, journal.key):
                return journal.complete(self._bucket)
        except OSError as error:
            raise WriteError(
                f"{self.name}: the commit was not confirmed: {error}. "
                "The array has all of this load or none of it, so it is safe to run again."
            ) from error
        journal.discard(self._bucket)
        raise WriteError(f"{self.name}: another load committed during this one, so nothing was loaded. Run it again.")
