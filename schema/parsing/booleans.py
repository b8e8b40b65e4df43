"""The rule for booleans: true/false or yes/no, in any case."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from rowmill.schema.arrays import from_numpy
from rowmill.schema.entity import Field
from rowmill.schema.overriding import override
from rowmill.schema.parsing.cells import Cells
from rowmill.schema.parsing.evidence import BOOLEAN, stray
from rowmill.schema.parsing.scan import LENIENT_ADVICE, ParseOptions, Refusals, Scan
from rowmill.schema.parsing.shapes import SPACES
from rowmill.schema.row_errors import RowErrors

WORDS = "words:"


class BooleanShape(NamedTuple):
    traits: frozenset[str]
    truth: bool


_WORDS = {
    word: BooleanShape(frozenset([f"{WORDS}{yes}/{no}"]), word == yes)
    for yes, no in (("true", "false"), ("yes", "no"))
    for word in (yes, no)
}
SHORT_FORMS = {
    "1": "true",
    "t": "true",
    "y": "true",
    "on": "true",
    "0": "false",
    "f": "false",
    "n": "false",
    "off": "false",
}
"""What a lenient field takes too."""


def boolean_shape(shape: str) -> BooleanShape | None:
    return _WORDS.get(shape.strip(SPACES).lower())


def declared_boolean_shape(shape: str) -> BooleanShape | None:
    """Where a column is known to hold booleans, PostgreSQL's t and f are those too."""
    return boolean_shape({"t": "true", "f": "false"}.get(shape.strip(SPACES).lower(), shape))


class BooleanScan(Scan):
    family = BOOLEAN

    def __init__(self, cells: Cells, markers: bool, rule: Callable[[str], BooleanShape | None] = boolean_shape) -> None:
        super().__init__(cells, rule, [*_WORDS, "t", "f"], markers)
        self._markers, self._rule = markers, rule

    @override
    def convert(self, field: Field, options: ParseOptions) -> tuple[pa.Array, list[RowErrors]]:
        if self._rule is boolean_shape and stray(BOOLEAN) in self.marks:
            return BooleanScan(self.cells, self._markers, declared_boolean_shape).convert(field, options)
        return super().convert(field, options)

    @override
    def values(self, field: Field, options: ParseOptions, refusals: Refusals) -> pa.Array:
        truths = self.shapes.rows_of([bool(fact and fact.truth) for fact in self.facts])
        return from_numpy(truths, valid=refusals.valid)

    @override
    def advice(self, field: Field) -> str:
        return super().advice(field) if field.lenient else LENIENT_ADVICE
