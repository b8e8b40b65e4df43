"""List a table's inputs, with the files that cannot be opened and the sources that have nothing."""

import json
from collections.abc import Iterable, Sequence

import attrs

from rowmill.pipeline.inputs.listing import inputs_of, row_options
from rowmill.pipeline.loading.known import BadFile
from rowmill.pipeline.loading.review import Tolerance
from rowmill.pipeline.planning.lineage import Source
from rowmill.readers.files.file import File
from rowmill.readers.files.listing import NothingToRead, find_files
from rowmill.readers.folder_columns import inputs_with_folder_columns
from rowmill.readers.partitions import Input
from rowmill.readers.reader import FileReader, Reader, UnreadSource
from rowmill.schema.errors import OptionError, ReadError, RowmillError, WriteError
from rowmill.schema.passwords import without_passwords
from rowmill.stores.write_rule import WriteRule


@attrs.define
class Listing:
    inputs: list[Input] = attrs.Factory(list)
    unopened: list[BadFile] = attrs.Factory(list)
    empty: list[NothingToRead] = attrs.Factory(list)


def find_inputs(sources: Sequence[Source], tolerance: Tolerance, allows_no_files: bool) -> Listing:
    listing, goes_on = Listing(), tolerance.skips_bad or allows_no_files
    listing.inputs = inputs_of(sources, lambda reader: _opened(reader, listing, goes_on))
    if listing.empty and not allows_no_files:
        raise NothingToRead(f"{listing.empty[0]} If there may be nothing to load, use `allow_empty=True`.")
    return listing


def _opened(reader: Reader, listing: Listing, goes_on: bool) -> list[Input]:
    try:
        return inputs_with_folder_columns(reader)
    except RowmillError as error:
        if isinstance(reader, FileReader) and "-" not in reader.path and goes_on:
            files = [file for path in reader.path for file in _files_at(path, reader, listing)]
            files = [file for file in files if _opens(file, reader, listing)]
            return inputs_with_folder_columns(attrs.evolve(reader, path=files)) if files else []
        if isinstance(error, NothingToRead):
            listing.empty.append(error)
        elif isinstance(reader, UnreadSource) and reader.file:
            listing.unopened.append(BadFile(reader.file, error))
        else:
            raise
        return []


def _files_at(path: str | File, reader: FileReader, listing: Listing) -> list[File]:
    try:
        return find_files([path], reader, reader.suffixes, lambda *bad: listing.unopened.append(BadFile(*bad)))
    except NothingToRead as error:
        listing.empty.append(error)
        return []


def _opens(file: File, reader: FileReader, listing: Listing) -> bool:
    try:
        attrs.evolve(reader, path=[file]).inputs()
    except RowmillError as error:
        listing.unopened.append(BadFile(file, error, reader))
        return False
    return True


def refuse_partial_table(listing: Listing, rules: Sequence[WriteRule]) -> None:
    """A source that has no files, or not yet all, must not cost the table the rows that it gave before."""
    option = next((rule.needs_every_file for rule in rules if rule.replaces or rule.deletes_missing), None)
    arriving = [name for each in listing.inputs if each.file for name in each.file.arriving]
    if option and arriving:
        raise WriteError(
            f"{arriving[0]} seems to be still arriving, and without it {option} could lose rows. "
            "Load when it is whole. If it is a leftover, remove it, or name the other files with a glob."
        )
    if option and listing.empty:
        raise WriteError(
            f"{listing.empty[0]} The other sources may be only part of the table, so {option} is "
            "refused. If they are all of it, leave this one out."
        )


def hidden_rows(inputs: Sequence[Input], rules: Sequence[WriteRule]) -> list[str]:
    """A notice for each input of which this role may see only a part. That is never taken for the whole table."""
    said = [
        f"{each.name}: row-level security policies may hide rows from this role" for each in inputs if each.hides_rows
    ]
    if said and any(rule.deletes_missing for rule in rules):
        raise ReadError(f"{said[0]}, and `delete_missing` would delete those. Read it as a role that has BYPASSRLS.")
    return [f"{each}, and those are not read." for each in said]


def refuse_unfit_options(bad_files: Iterable[BadFile], readers: Iterable[Reader], recipes: Iterable[str]) -> None:
    """An option that has fitted no file, of those that these read or record, is the job's fault."""
    misfits = [(each.reader, each.error) for each in bad_files if each.reader and isinstance(each.error, OptionError)]
    if misfits:
        fitted = {each for recipe in {*map(_recipe, readers), *recipes} for each in _options_in(recipe)}
        for reader, error in misfits:
            if not fitted.issuperset(_options_in(_recipe(reader))):
                raise error


def _recipe(reader: Reader) -> str:
    return without_passwords(json.dumps(row_options(reader), sort_keys=True, default=str))


def _options_in(recipe: str) -> list[str]:
    try:
        return list(map(repr, json.loads(recipe).items()))
    except ValueError:
        return []
