"""Where features lie: reprojection that cannot fail silently, true metres, and hectares."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pyproj
import shapely

from .arrays import Floats, Shapes
from .errors import InputError
from .files.table import Table

WGS84 = "EPSG:4326"
# Results must not depend on whether a datum grid can be downloaded today.
pyproj.network.set_network_enabled(False)


def shapes_of(table: Table) -> Shapes:
    if table.geometry is None:
        raise InputError(
            "{table} has no geometry. Give a layer of polygons, such as a GeoPackage.",
            table=table.name,
        )
    return table.geometry.shapes


def crs_of(table: Table) -> pyproj.CRS:
    shapes_of(table)
    text = table.geometry and table.geometry.crs
    crs = pyproj.CRS(text) if text else None
    # GeoPackages stand in for a missing CRS with one that is named "Undefined".
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        raise InputError(
            "{table} has no coordinate reference system (CRS). Assign the right one, for instance "
            "with 'Assign projection' in QGIS.",
            table=table.name,
        )
    return crs.to_2d()


@lru_cache(maxsize=16)
def _transformer(source: pyproj.CRS | str, target: pyproj.CRS | str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(xy: Floats, source: pyproj.CRS | str, target: pyproj.CRS | str, name: str) -> Floats:
    """Return (n, 2) coordinates of the table `name` in `target`. NaN stays NaN."""
    if source == target:
        return xy
    moved = np.column_stack(_transformer(source, target).transform(xy[:, 0], xy[:, 1]))
    if not np.isfinite(moved).all():
        known = np.isfinite(xy).all(axis=1)
        failed = known & ~np.isfinite(moved).all(axis=1)
        if failed.any():
            x, y = xy[failed][0]
            raise InputError(
                "{table}: the point ({x:.8g}, {y:.8g}) cannot be moved from {source} to {target}. "
                "Check that the layer's CRS is the right one.",
                table=name,
                x=x,
                y=y,
                source=pyproj.CRS(source).name,
                target=pyproj.CRS(target).name,
            )
        moved[~known] = np.nan
    return moved


def centres(table: Table, target: pyproj.CRS | str) -> Floats:
    """Return the middle of each feature's bounds in `target`, as (n, 2); NaN without a shape."""
    bounds = shapely.bounds(shapes_of(table))
    return reproject((bounds[:, :2] + bounds[:, 2:]) / 2, crs_of(table), target, table.name)


def metric_crs(table: Table) -> pyproj.CRS:
    """Return the table's CRS if its metres are true within 1 %, else a local equal-area one."""
    crs, lonlat = crs_of(table), centres(table, WGS84)
    lonlat = lonlat[np.isfinite(lonlat[:, 0])]
    if not len(lonlat):
        raise InputError("{table}: no feature has a shape.", table=table.name)
    lon, lat = lonlat[:: len(lonlat) // 200 + 1].T
    if crs.is_projected and crs.axis_info[0].unit_conversion_factor == 1:
        factors = pyproj.Proj(crs).get_factors(lon, lat)
        if np.abs(np.asarray(factors.areal_scale) - 1).max() < 0.01:
            return crs
    middle = np.angle(np.exp(1j * np.radians(lon)).mean(), deg=True)
    return pyproj.CRS(
        proj="laea", lon_0=round(middle, 1), lat_0=round(lat.mean(), 1), datum="WGS84"
    )


def metric_shapes(table: Table) -> Shapes:
    """Return the shapes in the table's `metric_crs`."""
    source, target = crs_of(table), metric_crs(table)
    if source == target:
        return shapes_of(table)
    return shapely.transform(shapes_of(table), lambda xy: reproject(xy, source, target, table.name))


def hectares(table: Table) -> Floats:
    """Return each row's area: from its shape, else from an area field, else NaN."""
    if table.geometry is not None and table.geometry.crs:
        return np.nan_to_num(shapely.area(metric_shapes(table))) / 10_000
    field = table.find(["area_ha", "hectares"])
    return table.numbers(field) if field else np.full(len(table), np.nan)
