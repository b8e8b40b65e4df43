"""List the tables that lie in a folder."""

import os

from rowmill.readers.files.file import reading
from rowmill.readers.files.systems import FileAccess, is_remote
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import with_keys
from rowmill.writers.formats import place_of
from rowmill.writers.writer import Writer


def names_beside(writer: Writer) -> list[str]:
    """Of what lies beside a writer's path and ends as it does. With no ending, only a folder can be a table."""
    from pyarrow.fs import FileSelector, FileType

    folder, _, suffix = place_of(writer)
    access, suffix = FileAccess(**with_keys(chosen_options(writer), option_names(FileAccess))), suffix.rstrip("/")
    with reading(folder or "."):
        system, path = access.filesystem(folder if is_remote(folder) else os.path.realpath(folder))
        found = system.get_file_info(FileSelector(path.rstrip("/") or "/", allow_not_found=True))
    names = (each.base_name for each in found if suffix or each.type == FileType.Directory)
    return [name.removesuffix(suffix) for name in names if name.endswith(suffix)]
