"""The rejects file: JSON Lines, one row that was set aside to a line."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rowmill.pipeline.rejects import FORMAT_VERSION
from rowmill.readers.files import reading
from rowmill.readers.s3 import SCHEME, S3Access
from rowmill.schema.errors import OptionError, ReadError
from rowmill.writers.staging import staged_file, writing


def read_rejects(path: str) -> Iterator[dict[str, Any]]:
    with reading(path), Path(path).open(encoding="utf-8-sig", errors="surrogateescape", newline="\n") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                reject = json.loads(line)
                version = reject["replay"]["version"]
                if not (isinstance(reject["text"], str) and isinstance(reject["source"], str) and int(reject["line"])):
                    raise ValueError("its text, source or line is not as it was written")
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise ReadError(
                    f"{path}, line {number}: not a line of a rejects file ({error}). "
                    'Change only the "text" of a line, or name another file for rejects.'
                ) from error
            if version != FORMAT_VERSION:
                raise ReadError(f"{path}, line {number}: not of format version {FORMAT_VERSION}. Upgrade rowmill.")
            yield reject


class RejectsFile:
    """Staged like any output, so that a failed load leaves the earlier file."""

    def __init__(self, path: str) -> None:
        if path.startswith(SCHEME):
            raise OptionError(f"{path}: rejects go to a local file, so that they can be edited.")
        self.path = path
        self._file = staged_file(path, True, S3Access())
        with writing(path):
            self._file.refuse_obstacle()
        # Reading one line proves that what would be replaced is no other kind of file.
        next(self._earlier(), None)

    def _earlier(self) -> Iterator[dict[str, Any]]:
        return read_rejects(self.path) if Path(self.path).is_file() else iter(())

    def begin(self, keep_earlier: bool, reloaded: Collection[str]) -> None:
        """On an append, rejects of earlier loads stay, except those of content that is being loaded again."""
        with writing(self.path):
            self._file.begin()
        for reject in self._earlier() if keep_earlier else ():
            if reject["replay"].get("content") not in reloaded:
                self.write(json.dumps(reject, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")

    def write(self, lines: bytes) -> None:
        with writing(self.path):
            self._file.stream.write(lines)

    def seal(self) -> None:
        with writing(self.path):
            self._file.seal()

    def commit(self) -> None:
        with writing(self.path):
            self._file.publish()

    def abort(self) -> None:
        self._file.discard()
