"""The step that gives a column its field's name, where a file calls it by an alias."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import attrs
import pyarrow as pa

from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import merge_entities
from rowmill.pipeline.steps.step import Bound, Rows, Step, Written
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.aliases import by_alias
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Entity, Field
from rowmill.schema.keys import exact_key
from rowmill.schema.names import folded
from rowmill.schema.overriding import override
from rowmill.schema.row_errors import RowErrors, refuse

_STRANGERS = "\0A", "\0B"


@attrs.frozen
class Aliases(Step):
    """Not for users: a load puts it among their steps itself."""

    names: Mapping[str, str]
    """The field for each folded name."""
    exact: frozenset[str]
    """The names of all the fields."""
    later: Sequence[Step]
    """A column that one of these steps names is left to it."""

    @override
    def destination(self, column: str) -> str:
        name = column if column in self.exact else self.names.get(folded(column), column)
        return column if name != column and any(_names(step, column) for step in self.later) else name

    @override
    def carried(self, written: Written) -> Written:
        names = [self.destination(name) for name in written]
        return {name: texts for name, texts in zip(names, written.values(), strict=True) if names.count(name) == 1}

    @override
    def bind(self, entity: Entity) -> Bound:
        sources: dict[str, list[Field]] = {}
        for field in entity:
            sources.setdefault(self.destination(field.name), []).append(field)
        fields = [merge_entities(Entity([each.renamed(name)]) for each in own)[name] for name, own in sources.items()]
        joined = Entity(fields, list(dict.fromkeys(map(self.destination, entity.key))))

        def apply(rows: Rows) -> Rows:
            had = {name: [each for each in own if each.name not in rows.absent] for name, own in sources.items()}
            columns = [_joined(rows.table, had[field.name], field) for field in joined]
            absent = frozenset(name for name, own in had.items() if not own)
            return Rows(pa.Table.from_arrays(columns, schema=joined.schema), rows.origin, absent)

        return Bound(joined, apply)


def with_aliases(lineage: Lineage) -> Lineage:
    """Aliases apply before each step, so that it can use a field's name for every file, and after the last."""
    assert lineage.target
    target, shared = lineage.target, lineage.steps
    names = by_alias(target) | {folded(field.name): field.name for field in target if field.aliases}
    aliases = partial(Aliases, names, frozenset(target.names))

    def among(steps: Sequence[Step], later: Sequence[Step]) -> Iterator[Step]:
        for position, step in enumerate(steps):
            yield from (aliases((*steps[position:], *later)), step)

    own = tuple(tuple(among(steps, shared)) for steps in lineage.own_steps)
    return attrs.evolve(lineage, own_steps=own, steps=(*among(shared, ()), aliases(())))


def _names(step: Step, column: str) -> bool:
    """Whether the step treats this column in another way than one that it has never heard of."""
    if step.is_opaque:
        return False
    after, (one, other) = step.destination(column), map(step.destination, _STRANGERS)
    goes_elsewhere = after != column if (one, other) == _STRANGERS else not after == one == other
    return step.uses(column) != step.uses(_STRANGERS[0]) or step.declares(column) is not None or goes_elsewhere


def _joined(table: pa.Table, sources: list[Field], field: Field) -> pa.Array | pa.ChunkedArray:
    """A file may have both names, as a log does in which the name changed. Then they must never disagree."""
    values = pa.nulls(table.num_rows, field.arrow)
    for position, source in enumerate(sources):
        column, errors = cast_column(table[source.name], field, source)
        refuse(errors)
        if position:
            column, values = arrays.whole(column), arrays.whole(values)
            both = arrays.validity(column) & arrays.validity(values)
            differs = both & arrays.to_numpy(pc.not_equal(exact_key(column), exact_key(values)))
            reason = f"is not what the row has in {sources[0].name!r}, which is another name of the same column"
            refuse(RowErrors.where(differs, source.name, column, reason, "Drop one of them, or remove the alias."))
        values = pc.coalesce(values, column) if position else column
    return values
