"""Find the tables that a shared rejects file is for."""

from contextlib import suppress

from rowmill.pipeline.rejects.fates import Fates
from rowmill.pipeline.rejects.file import read_rejects
from rowmill.schema.errors import OptionError, RowmillError
from rowmill.schema.passwords import masked
from rowmill.stores.ledger import Ledger, is_child
from rowmill.stores.place import Place
from rowmill.stores.store import StoreWriter


def tables_with_rejects(writer: StoreWriter, path: str, notices: list[str]) -> list[str]:
    """The tables of a destination that lines of a rejects file came from. A child waits for its parent's to land."""
    rejects, place, found = list(read_rejects(path)), Place.inside(writer), {}
    for name in place.names():
        with suppress(RowmillError):  # What lies beside the tables may be no table of this kind.
            own = place.writer_for(name)
            assert isinstance(own, StoreWriter)
            fates = Fates(Ledger(records := own.records()))
            if any(fates.entry_of(reject) for reject in rejects):
                found[name] = is_child(records)
    if not found:
        raise OptionError(
            f"{path}: these rows were not rejected from a load that {masked(place.options['path'])} holds."
        )
    later = [name for name in found if found[name] and any(name.startswith(f"{each}_") for each in found)]
    notices += (f"{path}: replay it once more for the lines of {name!r}, whose parent comes first." for name in later)
    return [name for name in found if name not in later]
