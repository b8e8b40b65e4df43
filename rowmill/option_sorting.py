"""Share out one flat set of options among the readers, the writer and the run."""

from collections.abc import Mapping
from typing import Any

import attrs

from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.planning.lineage import Source
from rowmill.pipeline.settings import Settings
from rowmill.readers.engines import as_address
from rowmill.readers.files.systems import FileAccess
from rowmill.readers.formats import build_readers, candidates_for, is_path, options_of
from rowmill.readers.reader import Reader
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import option_names
from rowmill.schema.options.synonyms import suggest_option
from rowmill.stores.store import StoreWriter
from rowmill.writers.formats import writer_class

FROM, TO = "from_", "to_"
_WRITER_FIRST = {"table", "connection", "config"}


def _sort(options: Mapping[str, Any], reads: list[str], writes: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """An option that both sides have is the reader's, except `table`. `from_` and `to_` say which is meant."""
    reading, writing = {}, {}
    for name, value in options.items():
        if name.startswith(TO):
            writing[name.removeprefix(TO)] = value
        elif name.startswith(FROM):
            reading[name.removeprefix(FROM)] = value
        elif name in reads and name in writes and name in (*option_names(FileAccess), "formulas"):
            reading.setdefault(name, value)
            writing.setdefault(name, value)
        elif name in writes and (name in _WRITER_FIRST or name not in reads):
            writing[name] = value
        elif name in reads:
            reading[name] = value
        elif writes and name in option_names(StoreWriter):
            raise OptionError(f"`{name}` needs a store, such as a database or a folder, and this is a single file.")
        else:
            known = [*reads, *writes, *option_names(Settings), "entity"]
            sides = "this source and destination" if writes else "this source"
            raise OptionError(f"there is no option {name!r} for {sides}. {suggest_option(name, known)}")
    return reading, writing


def _is_built(source: Any) -> bool:
    members = source[:100] if isinstance(source, list | tuple) else [source]
    return any(isinstance(member, Pipeline | Source | Reader) for member in members)


def pipeline_for(source: Any, destination: Any, options: Mapping[str, Any]) -> tuple[Pipeline, dict[str, Any]]:
    """The pipeline up to its output, and the options that are left for the writer."""
    remaining = {name: value for name, value in options.items() if value is not None}
    entity = remaining.pop("entity", None)
    settings = {name: remaining.pop(name) for name in option_names(Settings) if name in remaining}
    writer = writer_class(as_address(destination), remaining.get(TO + "format")) if is_path(destination) else None
    writes = option_names(writer) if writer else []
    if _is_built(source):
        reads = option_names(type(source)) if isinstance(source, Reader) else []
        reading, writing = _sort(remaining, reads, writes)
        if unknown := reading.keys() - reads:
            raise OptionError(f"give {', '.join(unknown)} to the readers themselves.")
        source = attrs.evolve(source, **reading) if reading else source
    else:
        prefixed = {name.removeprefix(FROM): value for name, value in remaining.items() if name.startswith(FROM)}
        candidates = candidates_for(source, remaining | prefixed)
        reading, writing = _sort(remaining, options_of(candidates, writes), writes)
        source = build_readers(candidates, reading)
    pipeline = (source if isinstance(source, Pipeline) else Pipeline(source)).using(**settings)
    return (pipeline if entity is None else pipeline.convert(entity)), writing
