"""Read every stream of an xz file. `lzma.open` stops without a word at padding, or at a damaged later stream."""

import io
import lzma
from typing import Any

from rowmill.schema.overriding import override

_STORED_BYTES = 2**16


class XzStreams(io.RawIOBase):
    def __init__(self, stored: Any) -> None:
        self._stored, self._stream = stored, lzma.LZMADecompressor()

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, target: Any) -> int:
        while True:
            if self._stream.eof:
                if not (data := self._next_stream()):
                    return 0
                self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            elif not self._stream.needs_input:
                data = b""
            elif not (data := self._stored.read(_STORED_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            if block := self._stream.decompress(data, len(target)):
                target[: len(block)] = block
                return len(block)

    def _next_stream(self) -> bytes:
        """Its first bytes, after any zeros."""
        data = self._stream.unused_data.lstrip(b"\0")
        while not data and (block := self._stored.read(_STORED_BYTES)):
            data = block.lstrip(b"\0")
        return data
