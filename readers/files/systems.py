"""The file system behind an address. All are reached through Arrow's interface."""

import os
import re
from collections.abc import Mapping
from typing import Any

import attrs

from rowmill.readers.files import s3
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import about


def scheme_of(address: str) -> str:
    """In lower case, and empty for a local path."""
    scheme, found, _ = address.partition("://")
    return scheme.lower() if found and "/" not in scheme else ""


def is_remote(address: str) -> bool:
    return bool(scheme_of(address))


def is_web(address: str) -> bool:
    return scheme_of(address) in ("http", "https")


def shows_whole_files_only(address: str) -> bool:
    """Whether a file that is being written stays out of sight until its stream is closed."""
    return scheme_of(address) == s3.SCHEME


def advice_for(address: str, detail: str) -> str | None:
    """What to check when a remote file system itself gave this error."""
    return s3.ADVICE if scheme_of(address) == s3.SCHEME and ("AWS" in detail or not detail) else None


def _as_headers(given: Any) -> dict[str, str]:
    """The error quotes nothing, since after a slip of the pen a token may stand where a name should."""
    if isinstance(given, Mapping) and all(isinstance(value, str | int) for value in given.values()):
        headers = {str(name): str(value).strip() for name, value in given.items()}
        if all(re.fullmatch(r"(?a)[\w!#$%&'*+.^`|~-]+\n[\t -~]*", "\n".join(each)) for each in headers.items()):
            return headers
    raise OptionError(
        "each of the http_headers needs a name of one word, and a value of one line of ASCII text, "
        'as in `http_headers={"Authorization": "Bearer TOKEN"}`.'
    )


@attrs.frozen(kw_only=True, slots=False)
class WebAccess:
    """How URLs are asked for."""

    http_headers: Mapping[str, str] = attrs.field(
        factory=dict,
        converter=_as_headers,
        repr=False,
        hash=False,
        metadata=about("Headers to send with each URL, such as Authorization. The values are secrets.", secret=True),
    )


@attrs.frozen(kw_only=True, slots=False)
class FileAccess:
    """How remote files are reached. Credentials come from each service's usual variables and files."""

    anonymous: bool = attrs.field(default=False, metadata=about("Reach a bucket without credentials."))
    region: str | None = attrs.field(default=None, metadata=about("The bucket's region."))
    endpoint: str | None = attrs.field(default=None, metadata=about("The address of an S3-compatible server."))

    def file_access(self) -> "FileAccess":
        """These options alone, apart from whatever inherits them."""
        return FileAccess(anonymous=self.anonymous, region=self.region, endpoint=self.endpoint)

    def filesystem(self, address: str) -> tuple[Any, str]:
        """An Arrow file system, and the path that the address has in it."""
        scheme = scheme_of(address)
        if scheme == s3.SCHEME:
            return s3.filesystem(self.anonymous, self.region, s3.endpoint_of(self.endpoint)), address[5:]
        if scheme:
            from rowmill.readers.files import fsspec_system

            return fsspec_system.filesystem(address, self.anonymous)
        from pyarrow import fs

        return fs.LocalFileSystem(), address.replace(os.sep, "/")

    def detour(self, address: str) -> str | None:
        """A URL for a file that its file system lists but cannot open."""
        if scheme_of(address) == s3.SCHEME and "//" in address[5:]:
            return s3.signed_url(address[5:], self.anonymous, self.region, s3.endpoint_of(self.endpoint))
        return None

    def version(self, address: str) -> str:
        """Text that changes whenever a remote file does, or none if its file system cannot tell."""
        system, path = self.filesystem(address)
        if scheme_of(address) == s3.SCHEME:
            # Its times are whole seconds, within which an object can be written twice.
            with system.open_input_file(path) as stream:
                return str(stream.metadata().get("ETag", b"").decode())
        details = system.handler.fs.info(path)
        mark = next((details[key] for key in ("etag", "ETag", "generation", "mtime") if details.get(key)), "")
        return mark and f"{details['size']}:{mark}"
