"""What a load does to a table's stored rows. It is built once from the options, and the pipeline reads only this."""

from typing import Literal, Self

import attrs

from rowmill.stores.store import Lookback, StoreWriter
from rowmill.writers.writer import Writer


@attrs.frozen(kw_only=True)
class WriteRule:
    keeps_rows: bool = False
    """False if the destination starts afresh."""
    replaces: bool = False
    """What is there gives way."""
    on_match: Literal["refuse", "update", "skip"] = "refuse"
    """What becomes of a row whose key is stored."""
    key: tuple[str, ...] = ()
    latest_by: str | None = None
    """An update needs a value in this column that is at least the stored one."""
    deletes_missing: bool = False
    slices: tuple[str, ...] = ()
    """The columns by which the ledger records each file's slices."""
    deletes_slices: bool = False
    corrects: bool = False
    """A changed file's earlier rows are deleted by their load id."""
    tracks: bool = False
    evolves: bool = False
    has_children: bool = False
    cursor: str | None = None
    lookback: Lookback | None = None
    delete_when: str | None = None
    keeps_history: bool = False
    whole_rows: bool = False
    """An update sets the columns that its input lacks to null."""
    ignores_ledger: bool = False
    reuses_names: bool = False
    rereads_on_edit: bool = False

    @classmethod
    def of(cls, writer: Writer) -> Self:
        if not isinstance(writer, StoreWriter):
            return cls(replaces=getattr(writer, "mode", None) == "replace")
        merges = writer.mode == "merge"
        return cls(
            keeps_rows=writer.adds,
            replaces=writer.mode == "replace",
            on_match="refuse" if not merges else "skip" if writer.keep_stored else "update",
            key=writer.key,
            latest_by=writer.latest_by,
            deletes_missing=writer.delete_missing,
            slices=writer.replace_by,
            deletes_slices=bool(writer.replace_by),
            corrects=writer.replace_changed,
            tracks=writer.track or writer.replace_changed,
            evolves=writer.evolve,
            has_children=writer.children,
            cursor=writer.cursor,
            lookback=None if writer.lookback is None else Lookback.parse(writer.lookback),
            delete_when=writer.delete_when,
            keeps_history=writer.keep_history,
            whole_rows=writer.whole_rows,
            ignores_ledger=writer.again,
            reuses_names=writer.reused_names and not merges,
            rereads_on_edit=merges and not writer.new_only,
        )

    @property
    def merges(self) -> bool:
        return self.on_match != "refuse"

    @property
    def deletes(self) -> bool:
        """Whether stored rows may go."""
        return self.replaces or self.deletes_missing or self.deletes_slices or self.corrects or bool(self.delete_when)

    @property
    def needs_every_file(self) -> str | None:
        """The option under which a load that lacks a file would lose rows, as a message names it."""
        options = {"`delete_missing`": self.deletes_missing, "`cursor`": self.cursor, "mode replace": self.replaces}
        return next((name for name, is_set in options.items() if is_set), None)

    @property
    def needs_every_row(self) -> str | None:
        """The option under which a load that stops at a `limit` would."""
        options = {
            "delete_missing": self.deletes_missing,
            "replace_by": self.deletes_slices,
            "replace_changed": self.corrects,
            "cursor": self.cursor,
        }
        return next((name for name, is_set in options.items() if is_set), None)

    @property
    def deciding_columns(self) -> dict[str, str]:
        """Those by which stored rows give way, each with its option."""
        latest = {self.latest_by: "latest_by"} if self.latest_by else {}
        return dict.fromkeys(self.slices if self.deletes_slices else (), "replace_by") | latest

    @property
    def recipe(self) -> dict[str, object]:
        """The options that decide what becomes of a key's row, for the ledger."""
        options = {
            "latest_by": self.latest_by,
            "keep_stored": self.on_match == "skip",
            "delete_when": self.delete_when,
            "whole_rows": self.whole_rows,
        }
        return {name: value for name, value in options.items() if value}
