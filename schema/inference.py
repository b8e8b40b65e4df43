"""Choose the Field for a column from the evidence of every file that has it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import pyarrow as pa

from rowmill.schema import best_fit
from rowmill.schema import date_shapes as d
from rowmill.schema import number_shapes as n
from rowmill.schema.column import MIXED
from rowmill.schema.conventions import Doubt, Settled, Witness, date_orders, decimal_marks, only
from rowmill.schema.entity import Field
from rowmill.schema.errors import RowError, plural
from rowmill.schema.evidence import DATE, MARKER, NUMBER, QUOTED, TIME, Evidence, stray, total
from rowmill.schema.families import family_of_type
from rowmill.schema.hints import check_format
from rowmill.schema.scan import Reading
from rowmill.schema.tolerance import overlooking
from rowmill.schema.widening import widen, widen_all

_NEARLY_TYPED = 0.5


class Choice(NamedTuple):
    field: Field
    readings: list[Reading]
    """One for each witness."""
    notices: list[str]
    doubt: Doubt | None = None
    """Why the column is text, if it might have been something else."""


class Latitude(NamedTuple):
    """How far the data may change a field that was given."""

    grow: bool = False
    """INT may become LONG."""
    evolve: bool = False
    """Any type may widen without loss."""


def choose(
    name: str,
    witnesses: Sequence[Witness],
    given: Field | None = None,
    latitude: Latitude = Latitude(),  # noqa: B008 - immutable
    tolerance: float = 0,
) -> Choice:
    """The field that was given, checked against the files' conventions, or else the best fit."""
    if given is not None and latitude.evolve and (given.untyped or given.type != "STRING"):
        given = _evolved(given, witnesses, tolerance)
    if given is not None:
        return _declared(given.renamed(name), witnesses, latitude.grow)
    return _inferred(name, witnesses, None, tolerance)


def _inferred(name: str, witnesses: Sequence[Witness], known: Field | None, tolerance: float) -> Choice:
    pooled = total(witness.evidence for witness in witnesses)
    readings = [Reading(timezone=witness.file.hints.timezone) for witness in witnesses]
    if not pooled.values and not pooled.types:
        return Choice(Field(name, untyped=pooled.nulls == pooled.rows), readings, [])
    try:
        choice = _best_fit(name, overlooking(witnesses, tolerance) if tolerance else witnesses, known)
    except Doubt:
        mixed = MIXED in pooled.traits or (any(witness.file.json for witness in witnesses) and _mixes_kinds(pooled))
        if mixed:
            doubt = Doubt("its values are of mixed kinds, so each is kept as JSON", "")
        place = f"{doubt.source}: " if doubt.source else ""
        notice = f"{place}column {name!r} is text: {doubt.reason}. {doubt.advice}".strip()
        return Choice(Field(name, json=mixed), readings, [notice] if doubt.reason else [], doubt)
    return choice._replace(notices=choice.notices + _null_notices(name, pooled, choice.field))


def _mixes_kinds(evidence: Evidence) -> bool:
    return (QUOTED in evidence.traits) + (NUMBER in evidence.traits) + len(evidence.types) > 1


def _best_fit(name: str, witnesses: Sequence[Witness], known: Field | None) -> Choice:
    pooled = total(witness.evidence for witness in witnesses)
    if pooled.types and (
        MIXED in pooled.traits
        or (any(w.file.json for w in witnesses)
        and _mixes_kinds(pooled._replace(types=pooled.types[:1])))
    ):
        raise Doubt("", "")
    typed = [witness for witness in witnesses if witness.evidence.types]
    written = [witness for witness in witnesses if witness.evidence.values and not witness.evidence.types]
    evidence = total(witness.evidence for witness in written) if typed else pooled
    types, details, notices = list(pooled.types), dict[str, Any](), []
    readings = [Reading(timezone=witness.file.hints.timezone) for witness in witnesses]
    if written:
        if (family := evidence.family) is None:
            raise _not_one_family(evidence, written)
        for witness in written:
            best_fit.refuse_doubtful(family, witness)
        readings, details, notices = _conventions(name, family, witnesses, known, declared=False)
        dtype, more = _type_for(family, evidence, witnesses, readings)
        if pa.types.is_floating(dtype) and types and not any(map(pa.types.is_floating, types)):
            # Beside exact numbers, what was written is best kept exact too.
            exact = any(map(pa.types.is_decimal, types)) or n.BEYOND_DOUBLE in pooled.traits
            dtype = (exact and best_fit.decimal_for(evidence, True if evidence.kinds(n.UNCLEAR) else False)) or dtype
        types.append(dtype)
        details |= more
    if (dtype := widen_all(types, n.BEYOND_DOUBLE not in pooled.traits)) is None:
        kinds = ", ".join(Field("", each).type for each in types)
        raise Doubt(f"no other type holds all of {kinds}", "To choose one, declare it with `types`.")
    recorded = [witness.file.fields.get(witness.name) for witness in typed]
    if recorded and recorded[0] is not None:
        if len({field.unit for field in recorded if field} | ({details["unit"]} if details.get("unit") else set())) > 1:
            raise RowError(f"column {name!r}: its sources have different units. Load each to a column of its own.")
        kept = ("zone", "unit", "json", "geometry", "crs", "description")
        details = {key: only(getattr(field, key) for field in recorded if field) for key in kept} | details
        details |= {"untyped": recorded[0].untyped and not pooled.values}
        if details["geometry"] and len({field.crs for field in recorded if field}) > 1:
            raise RowError(f"column {name!r}: its sources have different reference systems. Load them apart.")
    if details.get("unit") and written:
        notices.append(
            f"column {name!r}: the sign {details['unit']} is kept as the field's unit, and the numbers as written."
        )
    details = {key: value for key, value in details.items() if value}
    if pa.types.is_timestamp(dtype) and dtype.tz is None and (timezone := only(r.timezone for r in readings)):
        dtype = pa.timestamp(dtype.unit, timezone)
    if pa.types.is_null(dtype):
        return Choice(Field(name, untyped=True), readings, notices)
    return Choice(Field(name, dtype, **details), readings, notices)


def _type_for(family: str, evidence: Evidence, witnesses: Sequence[Witness], readings: list[Reading]) -> best_fit.Fit:
    if family == NUMBER:
        pairs = zip(witnesses, readings, strict=True)
        return best_fit.number_fit(evidence, any(f"{n.UNCLEAR}{r.decimal}" in w.evidence.traits for w, r in pairs))
    if family == DATE:
        return best_fit.date_fit(evidence, witnesses)
    return (pa.time64(best_fit.clock_unit(evidence)) if family == TIME else pa.bool_()), {}


def _not_one_family(evidence: Evidence, witnesses: Sequence[Witness]) -> Doubt:
    """Plain text needs no notice, so its doubt has no reason."""
    family = evidence.likeliest_family
    fitting, odd = evidence.times(family), stray(family)
    if fitting < _NEARLY_TYPED * evidence.values:
        return Doubt("", "")
    culprit = next(w for w in witnesses if w.evidence.times(family) < w.evidence.values)
    share = f"{int(10_000 * fitting / evidence.values) / 100:g}%"
    advice = "List such values under `nulls`, declare a type with `types`, or set them aside with `tolerance`."
    if culprit.evidence.values - culprit.evidence.times(family) <= 3:
        advice += " For a row of units or totals, use `header_rows` or `skip_footer`."
    return Doubt(f"{share} of values are {family}s; {culprit.evidence.example(odd)}", advice, culprit.file.source)


def _conventions(
    name: str, family: str | None, witnesses: Sequence[Witness], known: Field | None, declared: bool
) -> tuple[list[Reading], dict[str, Any], list[str]]:
    """Each file's reading, what the field should remember of them, and notices about how they differ."""
    timezones = [witness.file.hints.timezone for witness in witnesses]
    settled, remembered = Settled([], None, []), {}
    readings = [Reading(timezone=timezone) for timezone in timezones]
    if family == NUMBER:
        if known and known.format:
            settled = Settled([n.format_decimal_mark(known.format)] * len(witnesses), None, [])
        else:
            settled = decimal_marks(witnesses, known, declared)
        signs = [best_fit.plus_is_a_sign(w.evidence) if n.PLUS in w.evidence.traits else None for w in witnesses]
        readings = [Reading(mark, plus=sign) for mark, sign in zip(settled.by_witness, signs, strict=True)]
        # A plain point is the default everywhere, so it is worth remembering only beside thousands commas.
        grouped = any(t in w.evidence.traits for w in witnesses for t in (n.GROUPING + ",", n.UNCLEAR + ","))
        remembered = {"decimal": settled.remember if settled.remember == "," or grouped else None}
    elif family == DATE:
        settled = date_orders(witnesses, known, declared)
        orders = [None if order is None else order == "DMY" for order in settled.by_witness]
        readings = [Reading(day_first=order, timezone=zone) for order, zone in zip(orders, timezones, strict=True)]
        remembered = {"date_order": settled.remember}
    return readings, remembered, [f"column {name!r}: {notice}." for notice in settled.notices]


def _null_notices(name: str, evidence: Evidence, field: Field) -> list[str]:
    markers = evidence.traits.get(MARKER)
    if markers is None or family_of_type(field.arrow) is None:
        return []
    return [f"column {name!r}: {plural(markers.times, 'cell')} such as {markers.value!r} read as null."]


def _declared(field: Field, witnesses: Sequence[Witness], grow: bool) -> Choice:
    check_format(field)
    pooled = total(witness.evidence for witness in witnesses)
    family = family_of_type(field.arrow)
    try:
        readings, remembered, notices = _conventions(field.name, family, witnesses, field, declared=True)
        changes = {key: value for key, value in remembered.items() if getattr(field, key) is None}
        if field.lenient and family == NUMBER and field.unit is None:
            changes["unit"] = best_fit.unit_of(pooled)
    except Doubt as doubt:
        place = f"{doubt.source}, " if doubt.source else ""
        message = f"{place}column {field.name!r}: {doubt.reason}. {doubt.advice}"
        raise RowError(message, doubt.source or "", None, field.name) from None
    if grow and field.type == "INT" and n.BEYOND_INT in pooled.traits:
        changes["type"] = "LONG"
    if field.untyped and pooled.nulls < pooled.rows:
        changes["untyped"] = False
        notices.append(
            f"column {field.name!r} has held only nulls, as text, and takes these values as text. Use --evolve to type it."
        )
    if field.lenient and family == NUMBER and n.LEADING_ZERO in pooled.traits:
        notices.append(
            f"column {field.name!r} is declared {field.type}, so leading zeros are dropped; {pooled.example(n.LEADING_ZERO)}."
        )
    for witness in witnesses:
        recorded = witness.file.fields.get(witness.name)
        if recorded and family == NUMBER and recorded.unit not in (None, changes.get("unit") or field.unit):
            if field.unit is not None or not field.lenient:
                raise RowError(
                    f"{witness.file.source}, column {field.name!r}: it is in {recorded.unit}, and units never mix."
                )
            changes["unit"] = recorded.unit
    changed = attrs.evolve(field, **changes) if any(value is not None for value in changes.values()) else field
    return Choice(changed, readings, notices + _null_notices(field.name, pooled, field))


def refine(field: Field, witnesses: Sequence[Witness], from_format: bool) -> Field:
    """Complete a loose declaration (a format alone, or plain DATETIME) with what the values show."""
    pooled = total(witness.evidence for witness in witnesses)
    family = family_of_type(field.arrow)
    try:
        if family == NUMBER and from_format and field.format and n.FINITE in pooled.traits:
            unclear = n.UNCLEAR + n.format_decimal_mark(field.format) in pooled.traits
            return attrs.evolve(field, type=best_fit.number_fit(pooled, unclear)[0])
        if family == DATE and (from_format or field.type == "DATETIME") and pooled.times(DATE):
            dtype, details = best_fit.date_fit(pooled, witnesses)
            if from_format or d.CLOCK in pooled.traits:
                return attrs.evolve(field, type=dtype, **details)
        if family == TIME and (from_format or field.type == "TIME") and not pooled.types:
            return attrs.evolve(field, type=pa.time64(best_fit.clock_unit(pooled)))
    except Doubt:
        pass  # Converting to the loose type names the value that is in the way.
    return field


def _evolved(stored: Field, witnesses: Sequence[Witness], tolerance: float) -> Field:
    """The stored field, widened as far as the new values need. If no type holds both, conversion will say so."""
    pooled = total(witness.evidence for witness in witnesses)
    found = _inferred(stored.name, witnesses, stored, tolerance).field
    if stored.untyped:
        kept = {key: getattr(stored, key) for key in ("description", "unique")}
        return attrs.evolve(found, **kept)
    dtype = found.arrow
    if family_of_type(dtype) == family_of_type(stored.arrow) == NUMBER and not pooled.types:
        if pa.types.is_floating(stored.arrow):
            return stored
        if pa.types.is_decimal(stored.arrow):
            room = stored.arrow.precision - stored.arrow.scale
            if pooled.digits <= room and pooled.scale <= stored.arrow.scale and not pooled.kinds(n.UNCLEAR):
                return stored
        if pa.types.is_floating(dtype) and (pa.types.is_decimal(stored.arrow) or stored.arrow.bit_width == 64):
            dtype = best_fit.decimal_for(pooled, bool(pooled.kinds(n.UNCLEAR))) or dtype
    wider = None if found.untyped else widen(stored.arrow, dtype)
    if wider is not None and getattr(stored.arrow, "tz", None):
        wider = pa.timestamp(wider.unit, stored.arrow.tz)
    return stored if wider is None or wider == stored.arrow else attrs.evolve(stored, type=wider)
