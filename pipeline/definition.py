"""A pipeline written as YAML. Its keys are the options of the same objects that the builder makes."""

import glob
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import attrs

from rowmill.pipeline.checks.catalog import check_from
from rowmill.pipeline.environment import expanded, refuse_unexpanded
from rowmill.pipeline.overrides import apply_overrides
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.planning.lineage import Source
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.steps.catalog import STEPS, step_from
from rowmill.pipeline.steps.step import Step
from rowmill.readers.formats import PathSource
from rowmill.readers.registry import format_marked
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import as_path, option_names
from rowmill.schema.options.documents import read_document
from rowmill.schema.options.structuring import Located, at, build, refuse_unknown, with_keys
from rowmill.schema.schema import entity_or_schema, load_entity_or_schema
from rowmill.writers.formats import writer_for
from rowmill.writers.writer import Writer

T = TypeVar("T")
SECTIONS = ("input", "steps", "entity", "checks", "output")


def load_definition(path: "str | os.PathLike[str]", *, set: Mapping[str, Any] | None = None) -> Pipeline:
    """The pipeline that a YAML file describes. Its inputs are looked for each time that it runs.

    `set` overrides its keys, as in `{"output.mode": "replace"}`.
    """
    content = read_document(as_path(path), expanded)
    if not isinstance(content, Located):
        raise OptionError(f"{path}: not a definition. It needs at least `input:` and `output:`.")
    apply_overrides(content, set or {})
    refuse_unexpanded(content)
    refuse_unknown(content, [*SECTIONS, "tables", *option_names(Settings)], "a definition")
    for required in ("tables" if "tables" in content else "input", "output"):
        if not content.get(required):
            raise OptionError(f"{path}: the definition has no `{required}`. Add one.")
    folder = _Folder(Path(as_path(path)).parent)
    settings = build(Settings, folder.anchored(with_keys(content, option_names(Settings)), Settings))
    pipeline = attrs.evolve(_table(content, folder), writers=_each(content, "output", folder.writer), settings=settings)
    with at(content, "tables"):
        if not isinstance(tables := content.get("tables", Located("")), Located):
            raise OptionError("under `tables` come the tables' names, each with its own `input`.")
    for name, table in tables.items():
        with at(tables, name):
            table = table if isinstance(table, Located) else {"input": table}
            if not table.get("input") or "output" in table or "table" in table:
                raise OptionError(f"the table {name!r} needs an `input`, and has no `output` or `table` of its own.")
            options = with_keys(table, table.keys() - SECTIONS)
            known = [option for writer in pipeline.writers for option in option_names(type(writer))]
            refuse_unknown(options, [*SECTIONS, *(option for option in known if option != "path")], "a table")
            pipeline = pipeline.table(name, _table(table, folder), **options)
    return pipeline


def _table(content: Any, folder: "_Folder") -> Pipeline:
    """What a whole definition has in common with one of its tables."""
    with at(content, "entity"):
        entity = content.get("entity")
        entity = (
            load_entity_or_schema(folder.anchor(entity))
            if isinstance(entity, str)
            else entity and entity_or_schema(entity)
        )
    return Pipeline(
        _each(content, "input", folder.source),
        steps=_named(content, "steps", folder.step),
        entity=entity or None,
        checks=_named(content, "checks", check_from),
    )


def _each(content: Located, key: str, make: Callable[[Any], T]) -> tuple[T, ...]:
    value = content.get(key) or []
    with at(content, key):
        return tuple(map(make, value if isinstance(value, list) else [value]))


def _named(content: Located, key: str, make: Callable[[str, Any], T]) -> tuple[T, ...]:
    def one(item: Any) -> T:
        with at(item):
            if not isinstance(item, Located) or len(item) != 1:
                raise OptionError(f"each of the {key} is a dash and one name with its settings. Check the indentation.")
            made = make(*next(iter(item.items())))
        # Names and types are checked only once the input is read. The place is no option, so it is no attrs field.
        object.__setattr__(made, "written", item)
        return made

    return _each(content, key, one)


@attrs.frozen
class _Folder:
    """Paths are relative to the definition."""

    path: Path

    def anchor(self, path: Any, is_pattern: bool = False) -> str:
        if not isinstance(path, str) or not path or "\0" in path:
            # A list or mapping is not shown, as an address in it may hold a password.
            raise OptionError(
                f"expected a path, not {'a list or mapping' if isinstance(path, list | dict) else repr(path)}."
            )
        if relative := re.fullmatch(r"((\w+)[+\w]*:///)([^/].*)", path):
            # As in sqlite:///shop.db. Only a store that is a file has an extension among its marks.
            store = format_marked(f"{relative[2].lower()}://", "writer")
            return relative[1] + self.anchor(relative[3]) if store and "." in store.marks else path
        if "://" in path or path in ("-", "console") or self.path == Path():
            return path
        joined = os.path.join(self.path, as_path(path))  # noqa: PTH118 - keeps a folder's last slash
        is_glob = is_pattern and glob.has_magic(path) and not Path(joined).exists()
        return os.path.join(glob.escape(str(self.path)), as_path(path)) if is_glob else joined  # noqa: PTH118

    def anchored(self, options: dict[str, Any], cls: type) -> dict[str, Any]:
        """With the paths among the options of a class, whether bare or under `path`, seen from here."""
        for name in (field.name for field in attrs.fields(cls) if field.metadata.get("path")):
            holder, key = (options[name], "path") if isinstance(options.get(name), dict) else (options, name)
            if isinstance(holder.get(key), str):
                holder[key] = self.anchor(holder[key], is_pattern=cls is not Settings)
        return options

    def step(self, key: str, value: Any) -> Step:
        return step_from(key, self.anchored(value, STEPS[key]) if key in STEPS and isinstance(value, dict) else value)

    @staticmethod
    def _split(item: Any) -> tuple[Any, dict[str, Any]]:
        if not isinstance(item, Located):
            return item, {}
        if not item.get("path"):
            with at(item):
                raise OptionError(f"`path` is missing here, among {', '.join(item)}.")
        return item["path"], with_keys(item, item.keys() - {"path", "steps"})

    def source(self, item: Any) -> Source:
        path, options = self._split(item)
        steps = _named(item, "steps", self.step) if isinstance(item, Located) else ()
        paths = [self.anchor(each, is_pattern=True) for each in (path if isinstance(path, list) else [path])]
        return Source(PathSource(paths, options), steps)

    def writer(self, item: Any) -> Writer:
        path, options = self._split(item)
        if isinstance(item, Located) and "steps" in item:
            with at(item, "steps"):
                raise OptionError("an output has no steps. Put them under `steps`, or under an input.")
        return writer_for(self.anchor(path), options)
