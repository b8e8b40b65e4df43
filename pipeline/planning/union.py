"""Which columns each input gives, and the refusal of inputs that are plainly not one table."""

from collections.abc import Iterable, Sequence

from rowmill.pipeline.planning.lineage import Lineage
from rowmill.pipeline.planning.plan import TypePlan, through
from rowmill.pipeline.steps.step import Step
from rowmill.readers.partitions import Input
from rowmill.schema.errors import ReadError, plural
from rowmill.schema.names import match_names


def name_after(steps: Iterable[Step], column: str) -> str | None:
    """The column in which this one's values come out of the steps."""
    name: str | None = column
    for step in steps:
        name = name and (step.destination(name) or (name if step.uses(name) or step.declares(name) else None))
    return name


def carried_name(steps: Iterable[Step], column: str) -> str | None:
    """The same, but only if they come out unchanged."""
    name: str | None = column
    for step in steps:
        name = name and step.destination(name)
    return name


def columns_given(plan: TypePlan, lineage: Lineage, input: Input) -> set[str]:
    """Those of the output for which an input has values, or for which steps make them."""
    own, group = lineage.own_steps[input.group], plan.groups[input.group]
    has = {conversion.field.name for conversion in plan.conversions[input.number].values()}
    names = through(own, group).names
    shared = dict(zip(names, match_names(names, plan.merged.names), strict=True))
    given = {shared[name] for name in _left(own, group.names, has, names)}
    return _left(lineage.steps, plan.merged.names, given, plan.output.names)


def _left(steps: Sequence[Step], before: Sequence[str], given: set[str], after: Sequence[str]) -> set[str]:
    lacking = {name_after(steps, name) for name in before if name not in given}
    return set(after) - (lacking - {name_after(steps, name) for name in given})


def refuse_unrelated(plan: TypePlan, lineage: Lineage, inputs: Sequence[Input], added: Iterable[str]) -> None:
    """`added` are columns that any input has, whatever it holds."""
    shapes = {(each.group, *plan.conversions[each.number]): each for each in inputs if plan.conversions[each.number]}
    if len(shapes) < 2:
        return
    given = {each.name: columns_given(plan, lineage, each).difference(added) for each in shapes.values()}
    # JSON leaves out the members that it has no values for, so an object counts as one column.
    given = {source: {name.partition(".")[0] for name in names} for source, names in given.items() if names}
    everything = set().union(*given.values())
    if len(given) < 2 or (set.intersection(*given.values()) and 2 * max(map(len, given.values())) >= len(everything)):
        return
    (first, own), *others = given.items()
    other, theirs = min(others, key=lambda each: len(each[1] & own))
    shared = f"only {plural(len(own & theirs), 'column')}" if own & theirs else "no column"
    raise ReadError(
        f"the inputs do not look like one table: {first} and {other} share {shared}. For a table of each, use "
        f"`each=True`. For one table with all {len(everything):,} columns, use `union=True`."
    )
