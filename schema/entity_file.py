"""Read and save the file of an entity or a schema, and check its version."""

import os
from typing import Any

from rowmill.schema.errors import OptionError, WriteError
from rowmill.schema.options.declaring import as_path
from rowmill.schema.options.structuring import at, with_keys

FORMAT_VERSION = 1


def without_version(content: Any) -> Any:
    if isinstance(content, dict) and "version" in content:
        with at(content, "version"):
            if str(content["version"]) != str(FORMAT_VERSION):
                raise OptionError(f"this entity is not of format version {FORMAT_VERSION}. Upgrade rowmill.")
        return with_keys(content, content.keys() - {"version"})
    return content


def save_text(text: str, path: "str | os.PathLike[str]") -> None:
    """A save that fails or is killed leaves the old file."""
    from rowmill.schema.local_file import LocalFile

    file = LocalFile(as_path(path), replace=True)
    try:
        file.refuse_obstacle()
        file.begin()
        file.stream.write(text.encode())
        file.seal()
        file.publish()
    except OSError as error:
        raise WriteError(f"{path}: {error.strerror}. Nothing was changed.") from error
    finally:
        file.discard()


def read_entities(path: "str | os.PathLike[str]") -> dict[str, Any]:
    """The content of an entity's or a schema's file."""
    from rowmill.schema.options.documents import read_document

    content = read_document(path)
    if not isinstance(content, dict):
        raise OptionError(f"{path}: not an entity file. Make one with `rowmill infer SOURCE > NEW.yaml`.")
    return content
