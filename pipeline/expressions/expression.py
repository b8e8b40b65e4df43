"""Bind an expression to an entity, checking names and types, and evaluate it on whole columns."""

from collections.abc import Callable
from functools import lru_cache

import attrs
import numpy as np
import pyarrow as pa

from rowmill.pipeline.expressions import logic
from rowmill.pipeline.expressions.dates import date_arithmetic
from rowmill.pipeline.expressions.functions import FUNCTIONS, call, refuse_unlisted
from rowmill.pipeline.expressions.numbers import arithmetic
from rowmill.pipeline.expressions.syntax import Node, parse
from rowmill.pipeline.expressions.terms import (
    Frame,
    Term,
    as_type,
    constant,
    folded,
    mapped,
    mismatch,
    nothing,
    number_literal,
)
from rowmill.pipeline.expressions.text import join_text
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import scalar
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError, UnknownColumn, quote, suggest
from rowmill.schema.inference.conventions import doubtful_grouping
from rowmill.schema.row_errors import RowErrors, refuse
from rowmill.schema.types import arrow_type, is_number

WRITTEN = "\0"
Compute = Callable[[pa.Table], pa.Array]
# These choose or cut text. After any other, such as replace(x, ',', '.'), the file's conventions no longer hold.
_KEEP_SPELLING = {
    "if", "coalesce", "nullif", "trim", "ltrim", "rtrim", "substr", "left", "right", "split_part", "extract",
    "text", "cast",
}  # fmt: skip


def bind_condition(expression: str, entity: Entity) -> Compute:
    """A function that gives true, false or null for each row, and raises ConversionError for rows that it fails on."""
    return _computing(_bound(expression, _fields_read(expression, entity), True))


def bind_column(name: str, expression: str, entity: Entity) -> tuple[Field, Compute]:
    """The field that an expression makes, and a function that gives its values."""
    term = _bound(expression, _fields_read(expression, entity), False)
    if term.node.form == "column":
        return attrs.evolve(entity[term.node.value], name=name), lambda table: table[term.node.value]
    if pa.types.is_null(term.dtype):
        return Field(name, untyped=True), _computing(
            mapped(term.node, pa.string(), lambda v: v.cast(pa.string()), term)
        )
    source = term.source or Field(name)
    field = Field(name, term.dtype, decimal=source.decimal, grouping=source.grouping, date_order=source.date_order)
    return field, _computing(term)


def _fields_read(expression: str, entity: Entity) -> tuple[Field, ...]:
    columns = parse(expression).columns
    for name in columns:
        if name not in entity:
            raise UnknownColumn(
                f"in the expression {quote(expression)}: there is no column {quote(name)}. "
                f"{suggest(name, entity.names)} Text needs quotes (in YAML, two pairs: \"'text'\"), "
                "and a name of several words needs backticks.",
                name,
            )
    return tuple(entity[name] for name in columns)


@lru_cache(maxsize=1024)
def _bound(expression: str, fields: tuple[Field, ...], is_condition: bool) -> Term:
    tree = parse(expression)
    try:
        term = _bind(tree, Entity(fields))
        return logic.condition(term) if is_condition else term
    except OptionError as error:
        raise OptionError(f"in the expression {quote(expression)}: {error}") from error


def _computing(term: Term) -> Compute:
    def compute(table: pa.Table) -> pa.Array:
        if not table.num_rows:
            return pa.nulls(0, term.dtype)
        frame = Frame(table, table.num_rows)
        values = term.run(frame)
        errors, reported = [], np.zeros(frame.size, np.bool_)
        for rows, culprit, reason, advice in frame.faults:
            column = (culprit.columns or term.node.columns)[0]
            errors += RowErrors.where(rows & ~reported, column, arrays.whole(table[column]), reason, advice)
            reported |= rows
        refuse(errors)
        return values

    return compute


def _bind(node: Node, entity: Entity) -> Term:
    match node.form:
        case "column":
            return _column(node, entity[node.value])
        case "number":
            return number_literal(node)
        case "text":
            return constant(node, scalar(node.value))
        case "truth":
            return constant(node, scalar(node.value == "true"))
        case "null":
            return nothing(node)
        case "list":
            raise OptionError(f"the list {quote(node.written)} can stand only after `in`. Write decimals with a point.")
        case "in" if node.parts[1].form == "list":
            subject, *items = (_bind(part, entity) for part in (node.parts[0], *node.parts[1].parts))
            return folded(logic.membership(node, subject, items))
        case "call":
            refuse_unlisted(node.value)
    parts = [_bind(part, entity) for part in node.parts]
    if _makes_text(node):
        parts = [_as_written(part, entity) for part in parts]
    term = _operation(node, parts)
    keeps_spelling = pa.types.is_string(term.dtype) and (node.value or node.form) in _KEEP_SPELLING
    source = next((part.source for part in parts if part.source), None) if keeps_spelling else None
    return folded(term._replace(node=node, source=source))


def _makes_text(node: Node) -> bool:
    to_text = node.value == "cast" and len(node.parts) == 2 and node.parts[1].form == "text"
    return node.form == "call" and (
        node.value in ("text", "concat") or (to_text and pa.types.is_string(arrow_type(node.parts[1].value)))
    )


def made_text(node: Node) -> set[str]:
    """The columns that an expression turns straight into text. It looks for their spelling under `WRITTEN` + name."""
    direct = {part.value for part in node.parts if part.form == "column"} if _makes_text(node) else set()
    return direct.union(*map(made_text, node.parts))


def _as_written(term: Term, entity: Entity) -> Term:
    """1.10 and 1.1 are one number, but two versions or codes."""
    if term.node.form != "column" or not is_number(term.dtype):
        return term
    field, standard = entity[term.node.value], as_type(term, pa.string())

    def run(frame: Frame) -> pa.Array:
        name = WRITTEN + field.name
        return arrays.whole(frame.table[name]) if name in frame.table.column_names else standard.run(frame)

    return Term(term.node, pa.string(), run, source=Field(field.name, grouping=doubtful_grouping(field)))


def _column(node: Node, field: Field) -> Term:
    if field.untyped:
        return nothing(node)
    source = field if field.type == "STRING" else None
    return Term(node, field.arrow, lambda frame: arrays.whole(frame.table[field.name]), source=source)


def _operation(node: Node, parts: list[Term]) -> Term:
    match node.form:
        case "call":
            return call(node, parts)
        case "and" | "or":
            return logic.joined(node, node.form, parts)
        case "not":
            return mapped(node, pa.bool_(), pc.invert, logic.condition(parts[0]))
        case "is null":
            return mapped(node, pa.bool_(), pc.is_null, parts[0])
        case "if":
            return logic.conditional(node, *parts)
        case sign if sign in logic.COMPARISONS:
            return logic.compare(node, sign, *parts)
    if any(pa.types.is_null(part.dtype) for part in parts):
        return nothing(node)
    if node.form == "in":
        if parts[0].constant is None or not pa.types.is_string(parts[1].dtype):
            raise OptionError(
                f"{quote(node.written)}: `in` needs a list, as in ('a', 'b'), or is 'part' in text_column."
            )
        return FUNCTIONS["contains"](node, parts[1], parts[0])
    if node.form == "negate":
        return _calculation(node, "*", parts[0], number_literal(Node("number", "-1", "-1")))
    return _calculation(node, node.form, *parts)


def _calculation(node: Node, sign: str, left: Term, right: Term) -> Term:
    kinds = (left.dtype, right.dtype)
    if all(map(is_number, kinds)):
        return arithmetic(node, sign, left, right)
    if sign == "+" and all(map(pa.types.is_string, kinds)):
        return join_text(node, [left, right], skip_nulls=False)
    if any(map(pa.types.is_temporal, kinds)):
        return date_arithmetic(node, sign, left, right)
    raise mismatch(f"use {sign} on", left, right)
