"""Find the files that do not go with a table, or with the other files, from their evidence alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from rowmill.pipeline.planning.fitting import with_null_objects_spread
from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import Files, TypePlan, through
from rowmill.readers.partitions import Input
from rowmill.schema.aliases import known_as
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, RowmillError, WriteError, listing
from rowmill.schema.inference.conventions import FileEvidence
from rowmill.schema.names import match_names, members_of

Blamed = Iterator[tuple[Input, RowmillError]]
_MOST_COMPANIONS = 20


def unrelated_files(files: Files, lineage: Lineage, stored: Entity, table: str) -> Blamed:
    """The files that have columns, none of which is the table's or is used by a step."""

    @cache
    def belongs(group: int, columns: tuple[str, ...]) -> bool:
        paths = lineage.follow(group, columns)
        finals = known_as([path.final for path in paths if path.final is not None], target)
        finals += [alias for name in finals if (field := target.get(name)) for alias in field.aliases]
        return any(path.used or path.cast for path in paths) or any(
            name in stored or members_of(name, stored.names) for name in known_as(finals, stored)
        )

    target = lineage.target or stored
    for input, file in files:
        if not input.file:
            continue
        written = list(file.columns)[: -2 if input.reader.add_source else None]
        columns = tuple(name for name in written if name not in input.file.folder_values)
        if columns and not belongs(input.group, columns):
            message = (
                f"{input.name} has no column in common with {table}: it has {listing(columns, 5)}, and not "
                f"{listing(stored.names, 5)}. If it belongs there, check its header, or give the fields `aliases`."
            )
            yield input, WriteError(message)


def minority_files(files: Files, lineage: Lineage) -> Blamed:
    """Where there is no table yet, the columns that more than half of the files have stand for it."""
    shapes = Counter((input.group, tuple(file.columns)) for input, file in files if file.columns)
    for (group, columns), count in shapes.most_common(1) if lineage.target is None else ():
        if 2 * count > shapes.total():
            finals = {path.final: None for path in lineage.follow(group, columns)}
            yield from unrelated_files(
                files, lineage, Entity(Field(name) for name in finals if name), "most of the files"
            )


def lacking_columns(inputs: Sequence[Input], lineage: Lineage, plan: TypePlan) -> Iterator[tuple[Input, set[str]]]:
    """The files that would not give some of the plan's columns if they came alone, with those columns."""

    @cache
    def lacking(group: int, columns: frozenset[str]) -> set[str]:
        if len(plan.groups) == 1 and len(columns) == len(plan.groups[group]):
            return set()
        own = Entity(field for field in plan.groups[group] if field.name in columns)
        try:
            alone = through((*lineage.own_steps[group], *lineage.steps), own)
        except RowmillError:
            return set()  # A step names the column, and so sees to its nulls.
        given = match_names(with_null_objects_spread(alone, plan.output).names, plan.output.names)
        return set(match_names([name for name in plan.output.names if name not in given], plan.entity.names))

    for input in inputs if len(inputs) > 1 else ():
        columns = frozenset(field.name for field, _ in plan.conversions[input.number].values())
        if input.file and columns and (names := lacking(input.group, columns)):
            yield input, names


def conflicting_files(files: Files, plan: Callable[[Files], object]) -> Blamed:
    """The files without which `plan` succeeds. None is blamed for what is wrong with the job itself."""
    # Columns that the ledger recalls are no file, and go with any.
    given = [each for each in files if each[0].number < 0 or not each[1].columns]
    suspects = [each for each in files if each[0].number >= 0 and each[1].columns]

    def error_of(some: Files) -> RowmillError | None:
        try:
            plan(sorted([*some, *given], key=lambda each: (each[0].number < 0, each[0].number)))
        except RowmillError as error:
            return error
        return None

    alone = [error_of([each]) for each in suspects]
    sound = [each for each, error in zip(suspects, alone, strict=True) if error is None]
    # Another file may have the column that this one lacks, or settle its date order.
    company = list({(input.group, *file.columns): (input, file) for input, file in sound}.values())[:_MOST_COMPANIONS]
    kept, found = [], False
    for each, error in zip(suspects, alone, strict=True):
        if error and (error_of([*company, each]) if company else not isinstance(error, OptionError)):
            found = True
            yield each[0], error
        else:
            kept.append(each)
    if sound and not found:
        yield from _at_odds([], kept, error_of)


def _at_odds(
    taken: list[tuple[Input, FileEvidence]], files: Files, error_of: Callable[[Files], RowmillError | None]
) -> Blamed:
    """Of files that exclude each other, as those in two currencies do, the earlier ones are taken."""
    if (error := error_of([*taken, *files])) is None:
        taken += files
    elif len(files) == 1:
        yield files[0][0], error
    else:
        for half in files[: len(files) // 2], files[len(files) // 2 :]:
            yield from _at_odds(taken, half, error_of)
