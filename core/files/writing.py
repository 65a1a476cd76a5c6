"""Writes a table or layer, with its style where the format can hold one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import shapely

from ..errors import InputError
from ..legends import Legend
from .sheets import FORMULA_START
from .staging import TABLE_DRIVERS, Outputs, split_layer
from .styles import save_styles
from .table import Table


def write_table(
    table: Table,
    path: Path,
    outputs: Outputs,
    legends: Sequence[Legend] = (),
    *,
    status: bool = True,
) -> None:
    """Draft `table` for `path`. The first legend becomes a GeoPackage layer's default style."""
    file, layer = split_layer(path)
    columns = table.with_status() if status else dict(table.columns)
    driver, draft = TABLE_DRIVERS[file.suffix.lower()], outputs.draft(path)
    if driver == "CSV":
        if table.geometry:
            wkt = shapely.to_wkt(table.geometry.shapes_as_read(), rounding_precision=-1)
            columns[_free_name("WKT", columns)] = pa.chunked_array([pa.array(wkt, pa.string())])
        _write_csv(columns, draft)
        return
    layer = layer or file.stem
    _write_layer(table, columns, draft, layer, driver)
    if driver == "GPKG":
        save_styles(draft, layer, table, list(columns), legends)


def _free_name(name: str, columns: dict[str, pa.ChunkedArray]) -> str:
    while name.lower() in map(str.lower, columns):
        name += "_"
    return name


def _write_csv(columns: dict[str, pa.ChunkedArray], path: Path) -> None:
    def guarded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        # A spreadsheet would run text that starts like a formula.
        return pc.replace_substring_regex(cells, f"^({FORMULA_START})", r"'\1")

    names = guarded(pa.chunked_array([list(columns)]))
    texts = {n: c for n, c in columns.items() if c.type in (pa.string(), pa.large_string())}
    cells = [guarded(column) if name in texts else column for name, column in columns.items()]
    with path.open("wb") as file:
        # Without a byte-order mark, Excel takes UTF-8 for the local code page.
        if any(pc.all(pc.string_is_ascii(c)).as_py() is False for c in [names, *texts.values()]):
            file.write("\ufeff".encode())
        pyarrow.csv.write_csv(pa.table(cells, names=names.to_pylist()), file)


def _write_layer(
    table: Table, columns: dict[str, pa.ChunkedArray], path: Path, layer: str, driver: str
) -> None:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    shape_field, geometry = _free_name("geom", columns), table.geometry
    options = {}
    if driver == "GPKG":
        # A GeoPackage sorts by id, so ids are kept only while they keep the rows in order.
        ids = table.id_field
        keep = ids in columns and np.all(np.diff(columns[ids].to_numpy()) > 0)
        options = {
            "FID": ids if keep else _free_name("fid", columns),
            "GEOMETRY_NAME": shape_field,
        }
    try:
        pyogrio.write_arrow(
            pa.table({**columns, shape_field: geometry.wkb} if geometry else columns),
            path,
            layer=layer,
            driver=driver,
            geometry_name=shape_field if geometry else None,
            geometry_type=_geometry_kind(table),
            crs=geometry.crs if geometry else None,
            layer_options=options,
        )
    except (DataSourceError, DataLayerError) as error:
        raise InputError(
            "{file} cannot be written: {cause}", file=path.name, cause=error
        ) from error


def _geometry_kind(table: Table) -> str | None:
    """Return the layer's type. Shapefiles mix single and multiple parts under `Polygon`."""
    if table.geometry is None:
        return None
    headers = pc.unique(pc.binary_slice(table.geometry.wkb.drop_null(), 0, 5))
    return table.geometry.kind if len(headers) <= 1 else "Unknown"
