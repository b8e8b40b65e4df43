"""Keep a run from writing twice to one path, and from reading by accident what an earlier run wrote."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from rowmill.readers.partitions import Input
from rowmill.schema.errors import OptionError
from rowmill.stores.place import Place
from rowmill.writers.writer import Writer


def _location(path: str) -> PurePath:
    try:
        return PurePath(path if "://" in path else os.path.realpath(path))
    except ValueError as error:
        raise OptionError(f"{path!r} has a character that no path can have. Choose another name.") from error


def _paths(writers: Sequence[Writer]) -> list[str]:
    return [path for writer in writers if isinstance(path := getattr(writer, "path", None), str)]


def refuse_shared_paths(writers: Sequence[Writer], rejects: str | None) -> None:
    """Only the tables of a database can share a path."""
    others = [writer for writer in writers if not Place.of(writer).is_database]
    seen = set(map(_location, _paths([writer for writer in writers if Place.of(writer).is_database])))
    for path in [*_paths(others), *([rejects] if rejects else [])]:
        if _location(path) in seen:
            raise OptionError(f"{path} would be written twice. Give each output, and the rejects, a path of its own.")
        seen.add(_location(path))


def without_own_output(
    inputs: Sequence[Input], writers: Sequence[Writer], rejects: str | None, notices: list[str]
) -> list[Input]:
    """An output may be read if it is named. Found by a glob or in a folder, it would double its rows on each run."""
    outputs = {_location(path): path for path in _paths(writers)}
    aside, kept = rejects and _location(rejects), []
    starts = tuple(os.path.normcase(each) for each in (*outputs, aside) if each)
    for each in inputs:
        # Comparing text first spares a path object for each of many files.
        if (file := each.file) and os.path.normcase(file.location).replace("//", "/").startswith(starts):
            location = PurePath(file.location)
            if location == aside and len(inputs) > 1:
                notices.append(f"{file.name}: not read, as it is the rejects file.")
                continue
            for supplied in [location, *location.parents][: len(PurePath(file.below).parts)]:
                if supplied in outputs:
                    raise OptionError(
                        f"the output {outputs[supplied]} is among the inputs that a glob or folder gives, so its rows "
                        "could be doubled. Write it elsewhere or, to read it too, name it as a source."
                    )
            if location in outputs and len(inputs) > 1:
                notices.append(f"{file.name} is read as well as written, so it keeps the rows that it had.")
        kept.append(each)
    return kept
