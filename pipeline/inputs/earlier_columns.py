"""Let steps and options name a column that only the files loaded on earlier nights had."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import pyarrow as pa

from rowmill.readers.partitions import Input, Loaded, RawBatch
from rowmill.schema.arrays import empty_table
from rowmill.schema.entity import Field


def with_earlier_columns(inputs: Sequence[Input], types: Mapping[str, str]) -> Sequence[Input]:
    """The columns join the inputs of each source as one of no rows, just as if those files were read again."""
    if not types:
        return inputs
    schema = pa.schema([(name, Field(name, type).arrow if type else pa.null()) for name, type in types.items()])
    partitions, found = [Loaded(RawBatch(table=empty_table(schema)))].__iter__, list[Input]()
    for _, source in groupby(inputs, lambda each: (id(each.reader), each.group)):
        found += source
        last, name = found[-1], "the files loaded before"
        found.append(
            Input(name=name, partitions=partitions, reader=last.reader, group=last.group, number=-1 - last.number)
        )
    return found
