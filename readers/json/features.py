"""GeoJSON features as records: their properties, their other members, and the geometry as WKB."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.readers.columnar.stored_entity import LONGITUDE_LATITUDE
from rowmill.readers.geo.wkb import geojson_to_wkb
from rowmill.readers.json.coordinates import Skeletons
from rowmill.readers.json.outline import Key, Sort
from rowmill.readers.json.tape import TapeValues, copied
from rowmill.readers.json.values import Objects, Placed, Values
from rowmill.schema import arrays
from rowmill.schema import compute as pc
from rowmill.schema.arrays import Numbers, padded
from rowmill.schema.formatting import replace_where
from rowmill.schema.overriding import override

GEOMETRY = Key("geometry", -1)
_TYPE, _SHAPE, _PROPERTIES = Key("type"), Key("geometry"), Key("properties")
_SIMPLE_TYPES = ['"Point"', '"LineString"', '"Polygon"', '"MultiPoint"', '"MultiLineString"', '"MultiPolygon"']


def crs_of(member: Any) -> str:
    """The reference system that a collection names, as GeoJSON could before RFC 7946."""
    details = member.get("properties") if isinstance(member, dict) else None
    if not isinstance(details, dict):
        return LONGITUDE_LATITUDE
    name = str(details.get("name") or details.get("href") or f"{member.get('type')}:{details.get('code')}")
    urn = re.fullmatch(r"urn:ogc:def:crs:(\w+):[\d.]*:(\w+)", name)
    return f"{urn[1]}:{urn[2]}" if urn else name


def _member(objects: Values, key: Key) -> pa.Array:
    """The JSON of one member of each object."""
    found = (objects.members() or {}).get(key)
    return found.spread(found.values.json(), len(objects)) if found else pa.nulls(len(objects), pa.string())


def _type_codes(objects: Values, types: list[str]) -> Numbers:
    """The place of each object's `type` among these, from 1, or else zero."""
    found = pc.index_in(_member(objects, _TYPE), arrays.strings(types))
    return np.where(arrays.validity(found), arrays.to_numpy(found) + 1, 0)


def is_feature(records: TapeValues, first: Numbers) -> bool:
    if not {_TYPE, _SHAPE, _PROPERTIES} <= (records.members() or {}).keys():
        return False
    record = records.take(first)
    return {_SHAPE, _PROPERTIES} <= (record.members() or {}).keys() and bool(_type_codes(record, ['"Feature"'])[0])


class _Geometries(Values):
    def __init__(self, wkb: pa.Array) -> None:
        self._wkb = wkb

    @override
    def __len__(self) -> int:
        return len(self._wkb)

    @property
    @override
    def sorts(self) -> Sort:
        return Sort.TYPED

    @property
    @override
    def typed(self) -> pa.Array:
        return self._wkb


def unpack_features(records: TapeValues) -> tuple[Values, dict[int, str]]:
    """The features as flat records, and for the row of each that is not sound, what is wrong with it."""
    if (members := _flat_members(records)) is None:
        return Objects(len(records), None), {}
    others = np.flatnonzero(_type_codes(records, ['"Feature"']) == 0)
    faults = dict.fromkeys(others.tolist(), "is not a GeoJSON feature")
    members[GEOMETRY] = Placed(np.zeros(0, np.intp), _Geometries(pa.nulls(0, pa.binary())))
    if shapes := (records.members() or {}).get(_SHAPE):
        assert isinstance(shapes.values, TapeValues)
        wkb, unreadable = _as_wkb(shapes.values)
        faults |= {row if shapes.rows is None else int(shapes.rows[row]): reason for row, reason in unreadable.items()}
        members[GEOMETRY] = Placed(shapes.rows, _Geometries(wkb))
    return Objects(len(records), members), faults


def _as_wkb(geometries: TapeValues) -> tuple[pa.Array, dict[int, str]]:
    text_offsets, text = arrays.text_buffers(_member(geometries, Key("coordinates")))
    text, offsets = padded(text), np.zeros(len(geometries) + 1, np.int32)
    skeletons = Skeletons(text, len(geometries))
    skeletons.lay_out(_type_codes(geometries, _SIMPLE_TYPES).astype(np.uint8), text_offsets, offsets)
    starts, ends, holes = (
        np.asarray(each)[: skeletons.count] for each in (skeletons.starts, skeletons.ends, skeletons.holes)
    )
    out = np.asarray(skeletons.out)
    doubles = np.ndarray(len(out) - 7, "<f8", out, strides=(1,))
    doubles[holes] = arrays.to_numpy(copied(text, starts, ends).cast(pa.float64()))
    wkb, left = arrays.from_text_buffers(offsets, out, dtype=pa.binary()), offsets[1:] == offsets[:-1]
    if not left.any():
        return wkb, {}
    rows, encoded, faults = np.flatnonzero(left), [], {}
    for row, written in zip(rows.tolist(), arrays.take(geometries.json(), rows).to_pylist(), strict=True):
        try:
            encoded.append(geojson_to_wkb(json.loads(written)))
        except ValueError as error:
            encoded.append(b"")
            faults[row] = f"has a geometry that cannot be read: {error}"
    lengths = np.array(list(map(len, encoded)), np.int32)
    others = arrays.from_text_buffers(arrays.offsets_of(lengths), b"".join(encoded), dtype=pa.binary())
    return replace_where(wkb, left, others), faults


def _flat_members(features: TapeValues) -> dict[Key, Placed] | None:
    if (members := features.members()) is None:
        return None
    # These are kept apart from properties of the same name.
    others = {
        Key(key.name, -1 - key.repeat): each for key, each in members.items() if key not in (_TYPE, _SHAPE, _PROPERTIES)
    }
    if _PROPERTIES not in members:
        return others
    rows, values = members[_PROPERTIES]
    assert isinstance(values, TapeValues)
    if len(values) and not values.are_all(Sort.OBJECT):
        odd = np.flatnonzero(values.first_bytes != ord("{"))
        others[Key("properties", -1)] = Placed(odd, values.take(odd)).within(rows)
    if (properties := values.members()) is None:
        return None
    return {key: inner.within(rows) for key, inner in properties.items()} | others
