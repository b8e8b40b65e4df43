"""The files that lie beside another and hold part of its data, as a shapefile's do."""

from collections.abc import Collection

from rowmill.readers.files.file import File, reading
from rowmill.readers.files.trees import archive_members, file_at
from rowmill.schema.passwords import masked


def find_companions(file: File, suffixes: Collection[str]) -> dict[str, File]:
    """Those files beside this one that have its name and one of the suffixes, in lower or upper case."""
    if file.archive:
        stem = file.member.rpartition(".")[0].lower()
        beside = [each for each in archive_members(file.archive).values() if each.suffix in suffixes]
        return {each.suffix: each for each in beside if each.member.rpartition(".")[0].lower() == stem}
    found = {suffix: _beside(file, suffix) or _beside(file, suffix.upper()) for suffix in suffixes}
    return {suffix: companion for suffix, companion in found.items() if companion}


def _beside(file: File, suffix: str) -> File | None:
    if file.url:
        from rowmill.readers.files import urls, web

        path, query = urls.split_query(file.url)
        folder, _, name = path.rpartition("/")
        return web.file_if_any(f"{folder}/{name.rpartition('.')[0]}{suffix}{query}", file.http_headers)
    path = (file.address or file.name).rpartition(".")[0] + suffix
    with reading(masked(path)):
        return file_at(path, file.access)
