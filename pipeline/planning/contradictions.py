"""Refuse a `types` option that the given entity would overrule."""

from collections.abc import Iterable

from rowmill.pipeline.planning.aliases import with_aliases
from rowmill.pipeline.planning.lineage import Lineage, Source
from rowmill.pipeline.steps.step import Step
from rowmill.readers.formats import PathSource
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError
from rowmill.schema.inference.hints import Hints


def refuse_overruled_types(source: Source, steps: Iterable[Step], entity: Entity) -> None:
    """A column that a step computes with may have one type before that step, and the entity's after it."""
    reader = source.reader
    hints = Hints(types=reader.options.get("types") or {}) if isinstance(reader, PathSource) else reader
    lineage = Lineage((source.steps,), tuple(steps), entity)
    lineage = with_aliases(lineage) if entity.has_aliases else lineage
    paths = lineage.follow(0, list(hints.types))
    for (column, spelling), path, target in zip(hints.types.items(), paths, lineage.targets(paths), strict=True):
        declared = Field(column, spelling).type
        if target and not path.used and not _agree(declared, target.type):
            raise OptionError(
                f"column {column!r} is declared {declared}, but the entity has it as {target.type}. "
                "Change its type in the entity, or leave it out of `types`."
            )


def _agree(declared: str, final: str) -> bool:
    """A plain DATETIME or TIME leaves its unit and zone open."""
    return declared == final or (declared in ("DATETIME", "TIME") and final.startswith(declared))
