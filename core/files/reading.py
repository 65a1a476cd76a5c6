"""Opens any table or layer that a user may have."""

from __future__ import annotations

import warnings
from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from . import sheets
from .staging import split_layer
from .table import Geometry, Table


def read_table(path: Path, encoding: str | None = None) -> Table:
    """Read a CSV file, a workbook or any layer that GDAL knows; `file|layername=x` picks one."""
    file, layer = split_layer(path)
    suffix = file.suffix.lower()
    if suffix in sheets.TEXT_SUFFIXES:
        table = Table(_by_name(sheets.read_text(file, encoding)), file.name)
    elif suffix in sheets.WORKBOOK_SUFFIXES:
        table = Table(_by_name(sheets.read_workbook(file, layer)), file.name)
    else:
        table = _read_layer(file, layer, encoding)
    if not len(table):
        raise InputError("{file} is empty: it has no rows.", file=table.name)
    return table


def _by_name(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _read_layer(file: Path, layer: str | None, encoding: str | None) -> Table:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    is_shapefile = file.suffix.lower() in (".shp", ".dbf")
    encoding = (encoding or _shapefile_encoding(file)) if is_shapefile else None
    try:
        names = [str(name) for name, _ in pyogrio.list_layers(file) if name != "layer_styles"]
        layer = sheets.choose_layer(file, names, layer)
        has_ids = file.suffix.lower() == ".gpkg"
        meta, data = pyogrio.read_arrow(file, layer, encoding=encoding, return_fids=has_ids)
        data.validate(full=True)
    except (UnicodeError, pa.ArrowInvalid) as error:
        raise InputError(
            "The text in {file} is not in the encoding that the file declares. Give the right one "
            "with --encoding (gbk, say).",
            file=file.name,
        ) from error
    except (DataSourceError, DataLayerError) as error:
        raise InputError("{file} cannot be read: {cause}", file=file.name, cause=error) from error

    columns, geometry = _by_name(data), None
    if kind := meta["geometry_type"]:
        wkb = columns.pop(meta["geometry_name"] or "wkb_geometry")
        geometry = Geometry(wkb.cast(pa.binary()), meta["crs"], kind)
        if _has_curves(geometry.wkb):
            with warnings.catch_warnings(action="ignore"):
                straight = pyogrio.raw.read(file, layer=layer, columns=[])[2]
            geometry = Geometry(pa.chunked_array([pa.array(straight, pa.binary())]), meta["crs"])
    id_field = data.column_names[0] if has_ids else None
    return Table(columns, file.name, geometry, id_field)


def _has_curves(wkb: pa.ChunkedArray) -> bool:
    """Say whether any shape is of a WKB type above 7: the arcs of geodatabases, unknown to GEOS."""
    import pyarrow.compute as pc

    headers = filter(None, pc.unique(pc.binary_slice(wkb, 0, 5)).to_pylist())
    types = [int.from_bytes(head[1:], "little" if head[0] else "big") for head in headers]
    return any((code & 0xFFFF) % 1000 > 7 for code in types)


def _shapefile_encoding(file: Path) -> str | None:
    """Return the encoding of a shapefile that has no `.cpg` to declare it."""
    sidecars = {p.suffix.lower(): p for p in file.parent.iterdir() if p.stem == file.stem}
    if ".cpg" in sidecars or ".dbf" not in sidecars:
        return None
    data = sidecars[".dbf"].read_bytes()
    start = int.from_bytes(data[8:10], "little")
    names = [data[at : at + 11].split(b"\0")[0] for at in range(32, start - 1, 32)]
    words = dict.fromkeys(names + data[start:].rstrip(b"\x1a").split())
    text = b" ".join(word for word in words if not word.isascii())
    return sheets.detect_encoding(text, file).replace("_", "-").upper() if text else None
