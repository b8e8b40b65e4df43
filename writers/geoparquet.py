"""The metadata that makes a Parquet file with geometry a GeoParquet file."""

import json
from typing import Any

from rowmill.readers.stored_entity import GEO_KEY, LONGITUDE_LATITUDE
from rowmill.schema.entity import Entity, Field
from rowmill.schema.types import is_bytes


def geo_metadata(entity: Entity) -> dict[bytes, bytes]:
    columns = {field.name: _column(field) for field in entity if field.geometry and is_bytes(field.arrow)}
    if not columns:
        return {}
    content = {"version": "1.1.0", "primary_column": next(iter(columns)), "columns": columns}
    return {GEO_KEY: json.dumps(content).encode()}


def _column(field: Field) -> dict[str, Any]:
    # An empty list of types means any. No `crs` means longitude and latitude, and a null one means unknown.
    column: dict[str, Any] = {"encoding": "WKB", "geometry_types": []}
    return column if field.crs == LONGITUDE_LATITUDE else column | {"crs": None}
