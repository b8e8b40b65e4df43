"""Find the tables that a shared rejects file is for."""

from contextlib import suppress

from rowmill.pipeline.rejects.fates import Fates
from rowmill.pipeline.rejects.file import read_rejects
from rowmill.pipeline.tables.splitting import is_database, writer_of_table
from rowmill.pipeline.tables.stored import names_beside
from rowmill.readers.files.systems import FileAccess
from rowmill.readers.formats import readers_for
from rowmill.schema.errors import OptionError, RowmillError
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import with_keys
from rowmill.schema.passwords import masked
from rowmill.stores.ledger import Ledger, is_child
from rowmill.stores.store import StoreWriter


def tables_with_rejects(writer: StoreWriter, path: str, notices: list[str]) -> list[str]:
    """The tables of a destination that lines of a rejects file came from. A child waits for its parent's to land."""
    rejects, found = list(read_rejects(path)), {}
    for name in _table_names(writer):
        with suppress(RowmillError):  # What lies beside the tables may be no table of this kind.
            own = writer_of_table(writer, name)
            assert isinstance(own, StoreWriter)
            fates = Fates(Ledger(records := own.records()))
            if any(fates.entry_of(reject) for reject in rejects):
                found[name] = is_child(records)
    if not found:
        raise OptionError(
            f"{path}: these rows were not rejected from a load that {masked(chosen_options(writer)['path'])} holds."
        )
    later = [name for name in found if found[name] and any(name.startswith(f"{each}_") for each in found)]
    notices += (f"{path}: replay it once more for the lines of {name!r}, whose parent comes first." for name in later)
    return [name for name in found if name not in later]


def _table_names(writer: StoreWriter) -> list[str]:
    if not is_database(writer):
        return names_beside(writer_of_table(writer, "any"))
    options = chosen_options(writer)
    readers = readers_for(options["path"], with_keys(options, {"schema", "connection", *option_names(FileAccess)}))
    return list({each.name: None for reader in readers for each in reader.tables([])})
