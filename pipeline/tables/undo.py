"""An undone parent takes its child tables' rows along."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from rowmill.pipeline.execution.outputs import Output
from rowmill.pipeline.incremental.edit import Edit
from rowmill.pipeline.tables.children import Resettling
from rowmill.pipeline.tables.neighbours import child_writer
from rowmill.pipeline.tables.nest import removed_keys, stored_children
from rowmill.schema.entity import referred
from rowmill.schema.schema import references_in
from rowmill.stores.store import StoreWriter
from rowmill.writers.formats import place_of
from rowmill.writers.writer import Job


def _descendants(output: Output, name: str, job: Job, stack: ExitStack) -> Iterator[Output]:
    """Children come before their parents."""
    for child in stored_children(output, name):
        writer = child_writer(output, "append", child)
        opened = Output(writer, stack.enter_context(writer.open(job)))
        yield from _descendants(opened, child, job, stack)
        yield opened


def children_edits(writer: StoreWriter, edit: Edit, job: Job, stack: ExitStack) -> list[tuple[Output, Edit]]:
    """Empty if a child was loaded from files of its own, or another table refers to it. Then it is not the parent's."""
    name, key = edit.store.table_name or place_of(writer)[1], edit.entity.key
    outputs = list(_descendants(Output(writer, edit.store), name, job, stack)) if key else []
    stores = [output.store for output in outputs if output.store]
    family = {store.table_name for store in stores}
    for store in stores:
        others = (each.entity for other, each in store.referring().items() if other not in family)
        if any(entry.digest for entry in store.ledger) or any(
            referred(reference)[0] == store.table_name for entity in others for _, reference in references_in(entity)
        ):
            return []
    keys, edits = [edit.spill.put(each) for each in removed_keys(edit, key)] if stores else [], list[Edit]()
    for store in stores:
        assert store.stored
        by = store.stored.key[: len(key)]
        edits.append(Resettling(by, lambda: map(edit.spill.get, keys), store, store.stored, job.memory // len(stores)))
        stack.enter_context(closing(edits[-1])).resolve()
    return list(zip(outputs, edits, strict=True))
