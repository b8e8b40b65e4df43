"""Files in which each parent has one item, so that nothing in them says that it is a list."""

from collections.abc import Iterator

import attrs
import pyarrow as pa

from rowmill.pipeline.loading.known import BadFile, Finding, Known, ListColumns
from rowmill.pipeline.loading.selected import Selected
from rowmill.pipeline.loading.survey import Survey
from rowmill.pipeline.loading.table import TableAttempt
from rowmill.readers.folder_columns import inputs_with_folder_columns
from rowmill.readers.partitions import Input
from rowmill.schema.errors import ReadError


def _takes_lists(input: Input) -> bool:
    return input.file is not None and hasattr(input.reader, "lists")


def with_xml_lists(selected: Selected, known: Known) -> Selected:
    """The inputs keep their readers, so the ledger sees the options that the user gave."""

    def laid_out(input: Input) -> Input:
        reader = attrs.evolve(input.reader, path=[input.file], lists=(*input.reader.lists, *sorted(known.lists.xml)))
        better = inputs_with_folder_columns(reader)[0]
        return attrs.evolve(input, partitions=better.partitions, revised=better.revised)

    if not known.lists.xml:
        return selected
    return attrs.evolve(selected, inputs=[laid_out(each) if _takes_lists(each) else each for each in selected.inputs])


def _objects(column: str) -> Iterator[str]:
    return (column[:at] for at, sign in enumerate(column) if sign == ".")


def _shapes(name: str, dtype: pa.DataType) -> Iterator[tuple[str, bool]]:
    """Each path inside a column, and whether it is a list."""
    if not pa.types.is_null(dtype):
        yield name, pa.types.is_list(dtype)
    inner = dtype.value_type if pa.types.is_list(dtype) else dtype
    for member in inner if pa.types.is_struct(inner) else ():
        yield from _shapes(f"{name}.{member.name}", member.type)


def lone_items(attempt: TableAttempt, survey: Survey) -> list[Finding]:
    """The XML elements to read again as lists, which they are in the store or in other files. Other formats are bad."""
    if not (lists := attempt.table.lists):
        return []
    xml, found = {each.name for each in attempt.table.root.inputs if _takes_lists(each)}, list[Finding]()
    types = {
        (name, dtype) for _, file in survey.files for name, column in file.columns.items() for dtype in column.types
    }
    columns = {name for name, dtype in types if pa.types.is_list(dtype) and pa.types.is_struct(dtype.value_type)}
    shapes = {shape for name, dtype in types for shape in _shapes(name, dtype)} if xml else set()
    elements = {path.rpartition(".")[2] for path, is_list in shapes if is_list and (path, False) in shapes}
    for each, file in survey.files:
        new = (name for name in file.columns if not lists.stored_field(name))
        for name in dict.fromkeys(name for column in new for name in _objects(column)):
            if name not in columns and lists.table_for(name) not in lists.children:
                continue
            if each.name in xml:
                elements.add(name.rpartition(".")[2])
            elif name not in file.columns:
                message = (
                    f"{each.name}: {name!r} is one object, where the table {lists.table_for(name)!r} needs a list of "
                    "them. Put it in brackets, or give it another name."
                )
                found.append(BadFile(each.file, ReadError(message)))
    elements -= attempt.xml_lists
    return [*found, ListColumns(xml=frozenset(elements))] if elements else found
