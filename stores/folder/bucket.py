"""Conditional writes to S3, which Arrow's file system lacks, and by which one of two racing commits wins."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from rowmill.schema.errors import require

_PAUSES = (0, 0.2, 0.5, 1, 2)
"""The seconds before each try at a claim."""
_OWNER = "rowmill-owner"


class BucketFolder:
    """The objects below one prefix, by their names from there. Failures are OSErrors."""

    def __init__(self, address: str, is_anonymous: bool = False, **settings: str | None) -> None:
        """`settings` are those of boto3's client."""
        self._bucket, _, prefix = address.partition("://")[2].partition("/")
        self._prefix, self._client = prefix and prefix + "/", _client(is_anonymous, **settings)

    def _call(self, method: str, name: str, **more: Any) -> Any:
        with _as_os_errors():
            return getattr(self._client, method)(Bucket=self._bucket, Key=self._prefix + name, **more)

    def names(self, start: str = "") -> Iterator[str]:
        with _as_os_errors():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + start):
                yield from (each["Key"].removeprefix(self._prefix) for each in page.get("Contents", ()))

    def read(self, name: str) -> bytes:
        with _as_os_errors():
            return bytes(self._call("get_object", name)["Body"].read())

    def put(self, name: str, content: bytes) -> None:
        self._call("put_object", name, Body=content)

    def claim(self, name: str, content: bytes, owner: str) -> bool:
        """Write an object unless there is one of that name. False only if the object is known to be another's.

        After an OSError the outcome is unknown: the write may still land.
        """
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                self._call("put_object", name, Body=content, IfNoneMatch="*", Metadata={_OWNER: owner})
                return True
            except OSError as error:
                failure = error
            # No error tells who won. A request can meet its own first try, which has landed or is still on its way.
            with suppress(OSError):
                if (found := self.owner(name)) is not None:
                    return found == owner
        raise failure

    def owner(self, name: str) -> str | None:
        """Who claimed an object. None if there is no such object."""
        try:
            return str(self._call("head_object", name)["Metadata"].get(_OWNER, ""))
        except FileNotFoundError:
            return None

    def delete(self, name: str) -> None:
        self._call("delete_object", name)


def credentials() -> dict[str, str | None]:
    """The keys that AWS's own tools would use, under the names of their variables. Empty if there are none."""
    with _as_os_errors():
        found = require("boto3", "s3").Session().get_credentials()
        keys = found.get_frozen_credentials() if found else None
    if keys is None:
        return {}
    return {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
    }


@lru_cache(maxsize=16)
def _client(is_anonymous: bool, **settings: str | None) -> Any:
    boto3, botocore = require("boto3", "s3"), require("botocore", "s3")
    signing = botocore.UNSIGNED if is_anonymous else None
    config = botocore.config.Config(retries={"mode": "standard"}, signature_version=signing)
    with _as_os_errors():
        return boto3.Session().client("s3", config=config, **settings)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    errors = require("botocore.exceptions", "s3")
    try:
        yield
    except errors.ClientError as error:
        # Only the code, since a message may quote the access key or the signature.
        code = error.response.get("Error", {}).get("Code", "")
        kind = FileNotFoundError if code in ("404", "NoSuchKey") else OSError
        raise kind(f"AWS error {code} during {error.operation_name}") from None
    except (errors.BotoCoreError, ValueError) as error:
        raise OSError(f"AWS error: {error}") from None
