"""A table's ledger, as `rowmill history` prints it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rowmill.schema.errors import plural
from rowmill.stores.ledger import REPLACED, Entry

_FACTS = (
    "number kind load loaded_at path part size digest origin rows rejected inserted updated unchanged deleted obstacle"
)


def entry_facts(entry: Entry) -> dict[str, Any]:
    """For `--json`."""
    cursor = entry.cursor and {key: entry.cursor[key] for key in ("column", "value")}
    return {name: getattr(entry, name) for name in _FACTS.split()} | {"undoable": not entry.obstacle, "cursor": cursor}


def history_lines(entries: Sequence[Entry]) -> Iterator[str]:
    if entries:
        yield _line("entry", "inserted", "updated", "deleted", "undo", "input")
    for _, group in groupby(entries, lambda entry: entry.load):
        load = list(group)
        yield f"{load[0].loaded_at}  {plural(sum(entry.rows for entry in load), 'row')}"
        for entry in load:
            counts = (f"{count:,}" for count in (entry.inserted, entry.updated, entry.deleted))
            undo = "replaced" if entry.kind == REPLACED else "no" if entry.obstacle else "yes"
            details = [f"{entry.part:.60}"] * bool(entry.part)
            details += [f"{entry.cursor['column']} up to {entry.cursor['value']}"] if entry.cursor else []
            details += [f"goes on from entry {entry.origin}"] * bool(entry.origin)
            yield _line(str(entry.number), *counts, undo, entry.path + f" ({', '.join(details)})" * bool(details))


def _line(*cells: str) -> str:
    return "{:>7} {:>13} {:>11} {:>11}  {:<8}  {}".format(*cells)
