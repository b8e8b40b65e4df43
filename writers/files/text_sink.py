"""Write lines of text, compressed if the file's name ends as a compressed one does."""

from pathlib import PurePath
from typing import IO, Any

from rowmill.readers.files.packing import CODECS, packing
from rowmill.schema.entity import Entity
from rowmill.schema.overriding import override
from rowmill.writers.files.file import Sink


class TextSink(Sink):
    def __init__(self, stream: IO[bytes], path: str) -> None:
        self._codec = CODECS.get(PurePath(path).suffix.lower())
        if self._codec:
            stream = packing(stream, self._codec)
        super().__init__(stream)

    @override
    def write(self, encoded: Any) -> None:
        self.stream.write(encoded)

    @override
    def finish(self, entity: Entity) -> None:
        self._close()

    @override
    def abort(self) -> None:
        self._close()

    def _close(self) -> None:
        if self._codec:
            self.stream.close()
