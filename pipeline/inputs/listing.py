"""The inputs of a run, each with its place in the pipeline."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import attrs

from rowmill.pipeline.planning.lineage import Source
from rowmill.pipeline.steps.step import Step
from rowmill.readers.folder_columns import inputs_with_folder_columns
from rowmill.readers.partitions import Broken, Input, Loaded, Partition, RawBatch, read_in_order
from rowmill.readers.reader import Reader
from rowmill.schema.errors import RowmillError
from rowmill.schema.options.declaring import chosen_options, option_names

_LIGHT_BYTES = 2**17
_ACCESS = {"connection", "anonymous", "region", "endpoint", "config", "http_headers"}
_NO_EFFECT_ON_ROWS = {"path", "data", "partition_bytes", *_ACCESS}


def row_options(reader: Reader) -> dict[str, Any]:
    return {name: value for name, value in chosen_options(reader).items() if name not in _NO_EFFECT_ON_ROWS}


def is_light(input: Input) -> bool:
    file = input.file
    return file is not None and 0 < file.size <= _LIGHT_BYTES and not (file.codec or file.is_remote)


def detached(inputs: Iterable[Input]) -> Iterator[Input]:
    """Each with only what a worker needs: no file, no connection, and the options that all readers have."""
    reader, options = None, None
    for each in inputs:
        if each.reader is not reader:
            reader = each.reader
            options = Reader(**{name: getattr(reader, name) for name in option_names(Reader)})
        yield Input(
            name=each.name,
            partitions=partial(_loaded, ()),
            settled=each.settled,
            reader=options,
            number=each.number,
            group=each.group,
        )


def groups_of(sources: Sequence[Source]) -> list[tuple[Step, ...]]:
    """Each distinct list of a source's own steps, the empty one first."""
    groups: list[tuple[Step, ...]] = [()]
    groups += [
        source.steps
        for position, source in enumerate(sources)
        if source.steps and all(source.steps != earlier.steps for earlier in sources[:position])
    ]
    return groups


def inputs_of(
    sources: Sequence[Source], listed: Callable[[Reader], list[Input]] = inputs_with_folder_columns
) -> list[Input]:
    groups, found, seen = groups_of(sources), list[Input](), set()
    for source in sources:
        reader, group = source.reader, groups.index(source.steps)
        inputs, options = listed(reader), repr(row_options(reader))
        for each in inputs if reader.limit is None else _first_rows(inputs, reader.limit):
            # A file that two globs both match is still one file.
            file = each.file
            identity = file and (file.identity, file.url, file.http_headers, each.part, options, group)
            if not identity or identity not in seen:
                seen.add(identity)
                found.append(
                    attrs.evolve(
                        each, reader=reader, shares_options=source.shares_options, number=len(found), group=group
                    )
                )
    return found


def _cut_to(batch: RawBatch, rows: int) -> RawBatch:
    if batch.table.num_rows < rows:
        return batch
    lines = batch.line_numbers()[:rows]
    malformed = [row for row in batch.malformed if rows and row.line < lines[-1]]
    return attrs.evolve(
        batch, table=batch.table.slice(0, rows), malformed=malformed, tallies={}, lines=batch.lines and lines.copy
    )


def _loaded(batches: Sequence[RawBatch]) -> Iterator[Partition]:
    return map(Loaded, batches)


def first_batches(input: Input, room: int) -> Iterator[RawBatch]:
    """The input's batches, cut off after this many rows."""
    for whole in read_in_order(input.partitions()):
        yield (batch := _cut_to(whole, room))
        if (room := room - batch.table.num_rows) == 0:
            return


def _laid_out(input: Input, limit: int) -> tuple[Input, list[RawBatch]]:
    batches = list(first_batches(input, limit))
    outlines = [batch.outline for batch in batches if batch.outline is not None]
    better = outlines and input.revised and input.revised(sum(outlines[1:], outlines[0]))
    return _laid_out(better, limit) if better else (input, batches)


def _first_rows(inputs: Sequence[Input], limit: int) -> Iterator[Input]:
    """The inputs, cut off after this many rows in all. Those rows are held in memory."""
    for each in inputs:
        try:
            each, batches = _laid_out(each, limit)
        except RowmillError as error:
            yield attrs.evolve(each, partitions=[Broken(error)].__iter__, revised=None, travels=False)
            continue
        yield attrs.evolve(each, partitions=partial(_loaded, batches), revised=None, travels=False)
        if (limit := limit - sum(batch.table.num_rows for batch in batches)) == 0:
            return
