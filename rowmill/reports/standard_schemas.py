"""An inferred entity in other tools' terms: a Frictionless Table Schema, or a JSON Schema."""

import calendar
import re
from typing import Any

import attrs
import pyarrow as pa

from rowmill.pipeline.audit.audit import audit
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.receipt import Receipt
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import OptionError
from rowmill.schema.parsing.booleans import WORDS
from rowmill.schema.parsing.evidence import ANY_VALUE, MARKER, MARKER_AS, Evidence
from rowmill.schema.table_schema import TRUE_VALUES, Document, TableSchema
from rowmill.schema.types import is_calendar, is_number

_CLOCK = re.compile(r"\d\d?:\d\d(?P<S>:\d\d)?(?P<f>[.,]\d{1,6})?(?P<p> ?[AaPp][Mm])?(?P<z> ?(?:Z|[+-]\d\d:?\d\d))?")
_DAY, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d"
_DEFAULT_FORMATS = {"date": _DAY, "time": _TIME, "datetime": rf"{_DAY}T{_TIME}(\.\d+)?(Z|[+-]\d\d:\d\d)?"}
"""What the standard allows a field that states no format. rowmill itself reads more than that under such a field."""
_NAMES: dict[str, Any] = {
    "%b": calendar.month_abbr,
    "%B": calendar.month_name,
    "%a": calendar.day_abbr,
    "%A": calendar.day_name,
}


def table_schema(pipeline: Pipeline, receipt: Receipt) -> tuple[Document, list[str]]:
    """The schema that the source keeps as it is written, and notices. `receipt` is of a thorough inference.

    Table Schema allows a column one spelling. So the source is checked against it, and a column that fails is loosened.
    """
    if pipeline.has_tables:
        raise OptionError("a Table Schema describes one table. Give one source at a time, without `each=True`.")
    entity, notices = receipt.entity, []
    nulls = dict.fromkeys(["", *(null for source in pipeline.sources for null in source.reader.nulls)])
    fields = {f.name: _described(f, receipt.evidence.get(f.name, Evidence()), list(nulls)) for f in entity}
    document: Document = {"fields": list(fields.values()), "missingValues": list(nulls)}
    document |= {"primaryKey": list(entity.key)} if entity.key else {}
    spellings = {field.name: _spelling(field, receipt.evidence.get(field.name, Evidence())) for field in entity}
    while failed := [n for n in _misread(pipeline, document, entity, spellings) if fields[n]["type"] != "string"]:
        for name in failed:
            field = fields[name]
            if spellings[name] and "format" not in field:
                field["format"] = spellings[name]
            # Frictionless takes the month first where it may choose.
            elif (
                field["type"] in _DEFAULT_FORMATS and field.get("format") != "any" and entity[name].date_order != "DMY"
            ):
                field["format"] = "any"
            else:
                field.clear()
                field.update(name=name, type="string")
                notices.append(
                    f"column {name!r} is given as a string, since Table Schema cannot say how it is written."
                )
    return document, notices


def _misread(pipeline: Pipeline, document: Document, inferred: Entity, spellings: dict[str, str]) -> set[str]:
    kinds = {each["name"]: each["type"] for each in document["fields"] if "format" not in each}

    def as_others_read(field: Field) -> Field:
        if spellings[field.name] and (pattern := _DEFAULT_FORMATS.get(kinds.get(field.name, ""))):
            return Field(field.name, nulls=field.nulls, pattern=pattern)
        if not (is_number(field.arrow) and not field.strict):
            return field.without_rules()
        # They strip all around the digits, and would so lose the sign of (5) or 5-.
        return Field(field.name, nulls=field.nulls, pattern=r"[^-−\d(]*-?\d[\d.,' \x{a0}\x{202f}]*[^-−\d)]*")

    entity = Entity(map(as_others_read, Entity.from_dict(TableSchema(document).document)))
    plain = [attrs.evolve(s, reader=attrs.evolve(s.reader, types={}, formats={})) for s in pipeline.sources]
    is_hinted = any(source.reader.types or source.reader.formats for source in pipeline.sources)
    result = audit((attrs.evolve(pipeline, sources=plain) if is_hinted else pipeline).convert(entity), max_faults=1)
    return {c.column for c in result.counts if c.rule in ("type", "pattern") and c.column and c.column in inferred}


def _described(field: Field, evidence: Evidence, nulls: list[str]) -> Document:
    described: Document = {"name": field.name} | _typed(field, evidence)
    markers = [marker or " " for marker in evidence.kinds(MARKER_AS)] if field.type != "STRING" else []
    constraints = {"required": field.required, "unique": field.unique, "maxLength": field.max_length}
    optional = {
        "description": field.description,
        "missingValues": list(dict.fromkeys([*nulls, *markers])) if markers else None,
        "constraints": {name: value for name, value in constraints.items() if value},
    }
    return described | {name: value for name, value in optional.items() if value}


def _typed(field: Field, evidence: Evidence) -> Document:
    dtype = field.arrow
    if is_number(dtype):
        # Frictionless reads no grouping in an integer.
        kind = "integer" if pa.types.is_integer(dtype) and not field.grouping else "number"
        marks = {"decimalChar": field.decimal or ("," if field.grouping == "." else None), "groupChar": field.grouping}
        chosen = {name: mark for name, mark in marks.items() if mark and kind == "number"}
        return {"type": kind} | chosen | ({"bareNumber": False} if field.unit else {})
    if pa.types.is_boolean(dtype):
        pairs = [pair.split("/") for pair in evidence.kinds(WORDS)]
        truths, falsehoods = ([word for pair in pairs for word in _in_each_case(pair[side])] for side in (0, 1))
        words = {} if set(truths) <= set(TRUE_VALUES) else {"trueValues": truths, "falseValues": falsehoods}
        return {"type": "boolean"} | words
    if is_calendar(dtype) or pa.types.is_time(dtype):
        return {"type": "date" if pa.types.is_date(dtype) else "time" if pa.types.is_time(dtype) else "datetime"}
    if pa.types.is_nested(dtype):
        return {"type": "array" if pa.types.is_list(dtype) else "object"}
    return {"type": "string" if field.type == "STRING" and not (field.json or field.untyped) else "any"}


def _spelling(field: Field, evidence: Evidence) -> str:
    """The format of a column of dates or times that the source has as text. Empty for any other."""
    if not (is_calendar(field.arrow) or pa.types.is_time(field.arrow)):
        return ""
    values = (seen.value for trait, seen in evidence.traits.items() if not trait.startswith((MARKER, ANY_VALUE)))
    example = next(filter(None, values), None)
    return field.format or (_format_of(example.strip(), field.date_order) if example else "")


def _in_each_case(word: str) -> list[str]:
    return [word, word.title(), word.upper()]


def _format_of(example: str, date_order: str | None) -> str:
    """In strftime's notation, or `any`."""

    def clock(found: re.Match[str]) -> str:
        seconds = ":%S" * bool(found["S"]) + (found["f"][0] + "%f" if found["f"] else "")
        after = (" " * found[part].startswith(" ") + f"%{part}" for part in "pz" if found[part])
        return ("%I:%M" if found["p"] else "%H:%M") + seconds + "".join(after)

    names = {name.lower(): code for code, each in _NAMES.items() for name in each if name != "May"}
    spelling = re.sub(r"[A-Za-z]{3,}", lambda word: names.get(word[0].lower(), word[0]), _CLOCK.sub(clock, example))
    spelling = re.sub(r"\d{4}", "%Y", re.sub(r"\d{8}", "%Y%m%d", spelling))
    is_day_first = date_order == "DMY" and not spelling.startswith("%Y")
    for code in ["%d"] if "%b" in spelling.lower() else ["%d", "%m"] if is_day_first else ["%m", "%d"]:
        spelling = re.sub(r"\d\d?", code, spelling, count=1)
    is_whole = "%" in spelling and not re.search(r"\w", re.sub("%.|T", "", spelling))
    return spelling if is_whole and ("%d" in spelling) == ("%Y" in spelling) else "any"


def json_schema(entity: Entity) -> Document:
    """Of one row, as rowmill writes it to JSON Lines."""
    needed = [field.name for field in entity if (field.required and not field.warns) or field.name in entity.key]
    properties = {}
    for field in entity:
        described = {} if field.json or field.untyped else _json_type(field.arrow, field.name not in needed)
        properties[field.name] = described | ({"description": field.description} if field.description else {})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": properties,
        **({"required": needed} if needed else {}),
        "additionalProperties": False,
    }


def _json_type(dtype: pa.DataType, may_be_null: bool = True) -> Document:
    more: dict[str, Any] = {}
    if pa.types.is_null(dtype) or pa.types.is_map(dtype):
        return {}
    if pa.types.is_struct(dtype):
        kind, more = "object", {"properties": {member.name: _json_type(member.type) for member in dtype}}
    elif pa.types.is_list(dtype):
        kind, more = "array", {"items": _json_type(dtype.value_type)}
    elif is_number(dtype):
        kind = "integer" if pa.types.is_integer(dtype) else "number"
    else:
        kind = "boolean" if pa.types.is_boolean(dtype) else "string"
        # The format date-time would need a T, where rowmill writes a space.
        more = {"format": "date"} if pa.types.is_date(dtype) else {}
    return {"type": [kind, "null"] if may_be_null else kind} | more
