"""Replay a rejects file that several tables share, parents first and in one commit."""

from contextlib import suppress

from typing_extensions import override

from rowmill.pipeline.execution.replay import Replay
from rowmill.pipeline.rejects.fates import Fates
from rowmill.pipeline.rejects.file import Reject, read_rejects
from rowmill.pipeline.tables.splitting import writer_of_table
from rowmill.readers.files.systems import FileAccess
from rowmill.readers.formats import readers_for
from rowmill.schema.errors import OptionError, RowmillError
from rowmill.schema.options.declaring import chosen_options, option_names
from rowmill.schema.options.structuring import with_keys
from rowmill.schema.passwords import masked
from rowmill.stores.ledger import Ledger, is_child
from rowmill.stores.store import StoreWriter


def tables_with_rejects(writer: StoreWriter, path: str) -> list[str]:
    """The tables of a destination that lines of a rejects file came from. A child waits for its parent's to land."""
    options = chosen_options(writer)
    access = with_keys(options, {"schema", "connection", *option_names(FileAccess)})
    rejects, found = list(read_rejects(path)), {}
    for name in {each.name: None for reader in readers_for(options["path"], access) for each in reader.tables([])}:
        with suppress(RowmillError):  # What lies beside the tables may be no table of this kind.
            own = writer_of_table(writer, name)
            assert isinstance(own, StoreWriter)
            fates = Fates(Ledger(records := own.records()))
            if any(fates.entry_of(reject) for reject in rejects):
                found[name] = is_child(records)
    if not found:
        raise OptionError(f"{path}: these rows were not rejected from a load that {masked(options['path'])} holds.")
    return [name for name in found if not (found[name] and any(name.startswith(f"{each}_") for each in found))]


class SharedReplay(Replay):
    """Most lines are another table's, and perhaps all."""

    @override
    def _by_outputs_lacking(self) -> dict[tuple[int, ...], list[Reject]]:
        try:
            wanted = super()._by_outputs_lacking()
        except OptionError:
            if self._done:
                raise
            return {}
        self.notices[:] = [notice for notice in self.notices if not notice.endswith("from other loads.")]
        return wanted
