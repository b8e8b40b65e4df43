"""The options with which a user settles how values are read. Every reader has them."""

from collections.abc import Mapping
from typing import Any

import attrs
import pyarrow as pa

from rowmill.schema.entity import Field, type_spelling
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import about, as_names, one_of
from rowmill.schema.parsing.date_shapes import declared_rule, format_has_date
from rowmill.schema.parsing.evidence import DATE, NUMBER, TIME
from rowmill.schema.parsing.families import family_of_type
from rowmill.schema.parsing.number_shapes import format_decimal_mark
from rowmill.schema.zones import zone_info


def _spellings(types: Mapping[str, Any]) -> dict[str, str]:
    if not isinstance(types, Mapping):
        raise OptionError("types takes names with their types, such as {'zip': 'STRING'}.")
    return {name: type_spelling(dtype) for name, dtype in types.items()}


def family_of_format(spelling: str) -> str:
    if "%" not in spelling.rstrip("%"):
        format_decimal_mark(spelling)
        return NUMBER
    declared_rule(spelling)
    return DATE if format_has_date(spelling) else TIME


def check_format(field: Field) -> None:
    family = TIME if pa.types.is_duration(field.arrow) else family_of_type(field.arrow)
    if field.format is not None and family_of_format(field.format) != family:
        raise OptionError(f"column {field.name!r}: the format {field.format!r} is not one for {field.type}.")


@attrs.frozen(kw_only=True, slots=False)
class Hints:
    nulls: tuple[str, ...] = attrs.field(
        default=(), converter=as_names, metadata=about("More values that mean null, in every column.")
    )
    types: Mapping[str, str] = attrs.field(
        factory=dict, converter=_spellings, metadata=about("Columns' types, such as zip=STRING or price=DECIMAL(9,2).")
    )
    formats: Mapping[str, str] = attrs.field(
        factory=dict, metadata=about("Columns' spellings, such as sold=%d/%m/%y or price=1.234,5.")
    )
    timezone: str | None = attrs.field(
        default=None, metadata=about("The zone of times that name none, or an unclear one.")
    )
    decimal: str | None = attrs.field(
        default=None, validator=one_of(".", ","), metadata=about("The decimal mark, where values leave it open.")
    )
    date_order: str | None = attrs.field(
        default=None, validator=one_of("DMY", "MDY"), metadata=about("Day or month first, where values leave it open.")
    )

    def __attrs_post_init__(self) -> None:
        if self.timezone is not None:
            zone_info(self.timezone)
        for name, spelling in self.types.items():
            check_format(Field(name, spelling, format=self.formats.get(name)))
        for spelling in self.formats.values():
            family_of_format(spelling)
