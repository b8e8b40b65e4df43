"""One of fsspec's file systems, behind Arrow's interface and with failures that are all OSErrors."""

import logging
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

from pyarrow import fs

from rowmill.schema.errors import ReadError
from rowmill.schema.passwords import masked, without_passwords

# paramiko logs a traceback for an error that it also raises, and Python prints that if the logger has no handler.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def _as_os_error(address: str, call: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Each package has exceptions of its own, such as paramiko's for a wrong password. They have no common class."""
    try:
        return call(*arguments, **keywords)
    except (OSError, MemoryError, ReadError):
        raise
    except Exception as error:
        raise OSError(without_passwords(str(error), address) or type(error).__name__) from None


class _Guarded:
    """A file system, or a file that it has opened, whose methods raise only OSError."""

    def __init__(self, address: str, inner: Any) -> None:
        self._address, self._inner = address, inner

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._inner, name)
        return partial(_as_os_error, self._address, member) if callable(member) else member

    def open(self, path: str, mode: str) -> "_Guarded":
        file = _as_os_error(self._address, self._inner.open, path, mode=mode)
        # memory:// gives all readers one file, and so one position.
        return _Guarded(self._address, BytesIO(file.getvalue()) if isinstance(file, BytesIO) and mode == "rb" else file)


class _Handler(fs.FSSpecHandler):  # type: ignore[misc]
    def move(self, source: str, target: str) -> None:
        # Arrow would add `recursive`, which SFTP does not take and a file does not need.
        self.fs.mv(source, target)


def _connect(address: str, anonymous: bool) -> Any:
    try:
        import fsspec

        return fsspec.core.url_to_fs(address, **{"anon": True} if anonymous else {})
    except (ImportError, ValueError) as error:
        raise ReadError(
            f"{masked(address)}: {address.partition('://')[0].lower()}:// addresses need fsspec and its package for "
            f"them ({without_passwords(str(error), address)}). Install those, or use a local copy."
        ) from None


def filesystem(address: str, anonymous: bool) -> tuple[Any, str]:
    found, path = _as_os_error(address, _connect, address, anonymous)
    return fs.PyFileSystem(_Handler(_Guarded(address, found))), path
