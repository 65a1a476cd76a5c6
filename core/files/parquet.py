"""Parquet tables, and GeoParquet 1.1 layers whose shapes are WKB (https://geoparquet.org)."""

from __future__ import annotations

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pyproj

from ..errors import InputError
from .table import Geometry


def read_parquet(file: Path) -> tuple[pa.Table, Geometry | None]:
    try:
        data = pyarrow.parquet.read_table(file)
        geo = json.loads((data.schema.metadata or {}).get(b"geo", "null"))
        if not geo:
            return data, None
        name = geo["primary_column"]
        about = geo["columns"][name]
        encoding, kinds = about["encoding"], about.get("geometry_types", [])
    except (pa.ArrowException, ValueError, KeyError) as error:
        raise InputError("{file} cannot be read: {cause}", file=file.name, cause=error) from error
    if encoding != "WKB":
        raise InputError(
            "{file} holds its shapes as GeoArrow. Save it with the geometry encoding WKB.",
            file=file.name,
        )
    crs = about.get("crs", "OGC:CRS84")  # an absent CRS is longitude and latitude; null is unknown
    crs = crs and pyproj.CRS(crs).to_wkt()
    geometry = Geometry(
        data[name].cast(pa.binary()), crs, kinds[0] if len(kinds) == 1 else "Unknown"
    )
    boxes = about.get("covering", {}).get("bbox", {}).get("xmin", [])[:1]
    return data.drop_columns([name, *boxes]), geometry


def write_parquet(data: pa.Table, path: Path, geometry: Geometry | None, name: str) -> None:
    if geometry:
        crs = pyproj.CRS(geometry.crs).to_json_dict() if geometry.crs else None
        kinds = [] if (kind := geometry.common_kind()) == "Unknown" else [kind]
        column = {"encoding": "WKB", "geometry_types": kinds, "crs": crs}
        geo = {"version": "1.1.0", "primary_column": name, "columns": {name: column}}
        data = data.append_column(name, geometry.straight or geometry.wkb)
        data = data.replace_schema_metadata({"geo": json.dumps(geo)})
    pyarrow.parquet.write_table(data, path, compression="zstd")
