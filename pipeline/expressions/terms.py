"""The typed parts of an expression, how literals take a type, and how rows that fail are noted."""

import decimal
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rowmill.pipeline.expressions.syntax import Node
from rowmill.schema import arrays
from rowmill.schema.arrays import Mask
from rowmill.schema.casting import cast_column
from rowmill.schema.entity import Field
from rowmill.schema.errors import OptionError, quote
from rowmill.schema.overriding import override
from rowmill.schema.parsing.literals import try_values
from rowmill.schema.types import MAX_DIGITS, is_number, type_name
from rowmill.schema.widening import widen


class TermErrors(NamedTuple):
    rows: Mask
    culprit: Node
    """The first column that this reads is the one that the error names."""
    reason: str
    advice: str


class Frame:
    """The rows under evaluation. A row that fails is noted and given null, so that a condition can yet excuse it."""

    def __init__(self, table: pa.Table, size: int) -> None:
        self.table, self.size = table, size
        self.faults: list[TermErrors] = []

    def fail(self, rows: Mask, culprit: Node, reason: str, advice: str) -> None:
        if rows.any():
            self.faults.append(TermErrors(rows, culprit, reason, advice))

    def attempt(self, term: "Term") -> tuple[pa.Array, list[TermErrors]]:
        """A term's values, with its faults held back."""
        inner = Frame(self.table, self.size)
        return term.run(inner), inner.faults

    def admit(self, faults: list[TermErrors], needed: Mask) -> None:
        for fault in faults:
            self.fail(fault.rows & needed, *fault[1:])


class Term(NamedTuple):
    node: Node
    dtype: pa.DataType
    """The null type stands for any: it is that of `null`, and of a column that has held only nulls."""
    run: Callable[[Frame], pa.Array]
    constant: pa.Scalar | None = None
    source: Field | None = None
    """For text that is still spelled as a file has it, the field that says how that file writes numbers and dates."""

    def operand(self, frame: Frame) -> pa.Array | pa.Scalar:
        """For Arrow functions, which are quicker with a constant than with a column of it."""
        return self.run(frame) if self.constant is None else self.constant

    @override
    def __str__(self) -> str:
        kind = "text" if pa.types.is_string(self.dtype) else type_name(self.dtype)
        return f"{self.node.written if self.node.form == 'text' else quote(self.node.written)} ({kind})"


def constant(node: Node, value: pa.Scalar) -> Term:
    return Term(node, value.type, lambda frame: pa.repeat(value, frame.size), value)


def nothing(node: Node, dtype: pa.DataType | None = None) -> Term:
    return constant(node, pa.nulls(1, dtype)[0])


def folded(term: Term) -> Term:
    """A term that reads no column, worked out once."""
    if term.node.columns or term.constant is not None:
        return term
    frame = Frame(None, 1)
    value = term.run(frame)[0]
    for fault in frame.faults:
        raise OptionError(f"a constant {fault.reason}. {fault.advice}")
    return constant(term.node, value)


def mapped(node: Node, dtype: pa.DataType, function: Callable[..., pa.Array], *terms: Term) -> Term:
    """A term for a function of arrays that cannot fail."""
    return Term(node, dtype, lambda frame: function(*[term.run(frame) for term in terms]))


def as_type(term: Term, dtype: pa.DataType, **options: Any) -> Term:
    """The term in another type, failing on the rows whose value would change. `options` are those of a Field."""
    if term.dtype == dtype:
        return term
    field = Field("", dtype, **options)
    reason = f"makes {quote(term.node.written)} a value that {field.type} cannot hold exactly"
    advice = "Round it, cast it to a type that holds it, or leave such rows out with a condition."

    def run(frame: Frame) -> pa.Array:
        values, errors = cast_column(term.run(frame), field, term.source)
        for error in errors:
            rows = np.zeros(frame.size, np.bool_)
            rows[error.rows] = True
            if pa.types.is_string(term.dtype):
                frame.fail(rows, term.node, f"makes {quote(term.node.written)} text that {error.reason}", error.advice)
            else:
                frame.fail(rows, term.node, reason, advice)
        return values

    return folded(Term(term.node, dtype, run))


def _written_decimal(text: str) -> pa.Array | None:
    """A number as the narrowest decimal that holds its digits."""
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        return None
    scale = max(-int(number.as_tuple().exponent), 0)
    digits = max(number.adjusted() + 1, 1 - bool(scale)) + scale
    return try_values((f"{number:f}",), pa.decimal128(digits, scale)) if digits <= MAX_DIGITS else None


def _written_number(text: str, dtype: pa.DataType) -> pa.Array | None:
    if pa.types.is_floating(dtype):
        # In a file, 1e3 and 5. could be codes. Here they are numbers.
        digits, _, exponent = text.lower().partition("e")
        whole, _, fraction = digits.partition(".")
        spelled = f"{whole if whole.strip('-') else whole + '0'}.{fraction or 0}e{exponent or 0}"
        return try_values((spelled if exponent or "." in text else text,), dtype)
    exact = _written_decimal(text)
    return None if exact is None else try_values((f"{exact[0].as_py():f}",), dtype)


def number_literal(node: Node) -> Term:
    value = _written_number(node.value, pa.int64() if node.value.lstrip("-").isdigit() else pa.float64())
    value = _written_decimal(node.value) if value is None else value
    value = _written_number(node.value, pa.float64()) if value is None else value
    if value is None:
        raise OptionError(f"no type holds the number {quote(node.written)} exactly. Write it with fewer digits.")
    return constant(node, value[0])


def adapted(term: Term, other: pa.DataType, *, exactly: bool = False) -> Term:
    """A literal in the type of what it meets, if that loses nothing. `exactly` prefers a decimal to a float."""
    node, value = term.node, None
    if pa.types.is_null(term.dtype):
        return nothing(node, other)
    if node.form == "number" and is_number(other):
        value = _written_number(node.value, other)
        if value is None and (pa.types.is_decimal(other) or (exactly and pa.types.is_integer(other))):
            value = _written_decimal(node.value)
    elif node.form == "text" and pa.types.is_boolean(other):
        value = try_values((node.value,), other)
    elif node.form == "text" and (pa.types.is_temporal(other) or pa.types.is_binary(other)):
        finer = [pa.timestamp("us"), pa.timestamp("ns")] if pa.types.is_date(other) else []
        if pa.types.is_timestamp(other):
            finer = [pa.timestamp(unit, other.tz) for unit in ("us", "ns")]
        tried = (try_values((node.value,), dtype) for dtype in (other, *finer))
        if (value := next((found for found in tried if found is not None), None)) is None:
            raise OptionError(
                f"{node.written} is not {type_name(other)}. Write it like '2020-01-31', '2020-01-31 18:30:00' or "
                "'18:30', with an offset only for a zoned column, where a time that the clocks repeat needs one."
            )
    return term if value is None else constant(node, value[0])


def decimal_literal(term: Term) -> Term:
    """A written number with just the decimal places that it was written with."""
    value = _written_decimal(term.node.value) if term.node.form == "number" else None
    return term if value is None else constant(term.node, value[0])


def mismatch(verb: str, first: Term, second: Term) -> OptionError:
    kinds = (first.dtype, second.dtype)
    if any(map(pa.types.is_string, kinds)) and any(map(is_number, kinds)):
        advice = (
            "Put quotes around text and none around numbers, convert one side with float(…) or text(…), "
            "or declare the column's type with `types={COLUMN: TYPE}`."
        )
    elif all(map(pa.types.is_temporal, kinds)) and any(getattr(dtype, "tz", None) for dtype in kinds):
        advice = "Only one has a zone. Take the other's clock time with local_time(…), or its date with date(…)."
    elif any(map(pa.types.is_temporal, kinds)):
        advice = "Put quotes around a date, as in '2020-01-31', and write a span as days(…) or hours(…)."
    else:
        advice = "Convert one side with cast(…, 'TYPE')."
    return OptionError(f"cannot {verb} {first} and {second}. {advice}")


def in_one_type(verb: str, terms: Sequence[Term]) -> list[Term]:
    """The terms in the narrowest type that holds them all."""
    typed = [term for term in terms if not pa.types.is_null(term.dtype)]
    if not typed:
        return list(terms)
    anchor = next((term for term in typed if term.node.form not in ("number", "text")), None)
    fitted = list(terms) if anchor is None else [adapted(term, anchor.dtype) for term in terms]
    dtype = pa.null()
    for term in fitted:
        if (dtype := widen(dtype, term.dtype, small_longs=True)) is None:
            raise mismatch(verb, next(first for first in fitted if not pa.types.is_null(first.dtype)), term)
    return [as_type(term, pa.float32() if pa.types.is_float16(dtype) else dtype) for term in fitted]


def expect(term: Term, accepts: Callable[[pa.DataType], bool], wanted: str, node: Node) -> Term:
    if not accepts(term.dtype):
        as_written = ", or declare the column as text with `types={COLUMN: 'STRING'}`" * (
            wanted == "text" and term.node.form == "column"
        )
        raise OptionError(
            f"{quote(node.written)} needs {wanted}, not {term}. Convert it with cast(…, 'TYPE'){as_written}."
        )
    return term


def fixed_text(term: Term, node: Node) -> str:
    if term.constant is None or not pa.types.is_string(term.dtype) or not term.constant.is_valid:
        raise OptionError(f"{quote(node.written)} needs text in quotes in place of {term}.")
    return str(term.constant.as_py())


def fixed_number(term: Term, node: Node, lowest: int, highest: int) -> int:
    value = term.constant.as_py() if term.constant is not None and pa.types.is_integer(term.dtype) else None
    if value is None or not lowest <= value <= highest:
        raise OptionError(f"{quote(node.written)} needs a whole number from {lowest:,} to {highest:,}, not {term}.")
    return int(value)


def valid_in_all(*columns: pa.Array) -> Mask:
    valid: Mask = np.logical_and.reduce([arrays.validity(column) for column in columns])
    return valid
