"""Where features lie: reprojection that cannot fail silently, true metres, and hectares."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

import numpy as np
import pyproj
import shapely

from .arrays import Floats, Shapes
from .errors import InputError
from .files.table import Table
from .partitions.decisions import decided

T = TypeVar("T")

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


def is_undefined(crs: pyproj.CRS) -> bool:
    # GeoPackages stand in for a missing CRS with one that is named "Undefined".
    return crs.is_engineering or crs.name.lower().startswith("undefined")


def crs_of(table: Table) -> pyproj.CRS:
    shapes_of(table)
    text = table.geometry and table.geometry.crs
    crs = pyproj.CRS(text) if text else None
    if crs is None or is_undefined(crs):
        raise InputError(
            "{table} has no coordinate reference system (CRS). Assign the right one, for instance "
            "with 'Assign projection' in QGIS.",
            table=table.name,
        )
    return crs.to_2d()


@lru_cache(maxsize=16)
def _transformer(source: pyproj.CRS | str, target: pyproj.CRS | str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            "Coordinates cannot be moved from {source} to {target} ({cause}). A datum grid may be "
            "missing: reproject the layer in QGIS first.",
            source=pyproj.CRS(source).name,
            target=pyproj.CRS(target).name,
            cause=error,
        ) from error


def reproject_or_nan(xy: Floats, source: pyproj.CRS | str, target: pyproj.CRS | str) -> Floats:
    """Return (n, 2) coordinates in `target`, with NaN for each point that cannot be moved."""
    moved = np.array(xy.T, dtype=float, order="C")
    if source != target and len(xy):
        _transformer(source, target).transform(moved[0], moved[1], inplace=True)
    if not np.isfinite(moved).all():
        moved[:, ~np.isfinite(moved).all(axis=0)] = np.nan
    return moved.T


def reproject(xy: Floats, source: pyproj.CRS | str, target: pyproj.CRS | str, name: str) -> Floats:
    """Like `reproject_or_nan` for the table `name`, but a point that fails is an error."""
    moved = reproject_or_nan(xy, source, target)
    failed = np.isnan(moved[:, 0])
    if failed.any() and (failed := failed & np.isfinite(xy).all(axis=1)).any():
        x, y = xy[failed][0]
        refuse_zone_prefix(x, pyproj.CRS(source), name)
        raise InputError(
            "{table}: the point ({x:.8g}, {y:.8g}) cannot be moved from {source} to {target}. "
            "Check that the layer's CRS is the right one. If it is, a datum grid is missing: "
            "reproject the layer in QGIS first.",
            table=name,
            x=x,
            y=y,
            source=pyproj.CRS(source).name,
            target=pyproj.CRS(target).name,
        )
    return moved


def refuse_zone_prefix(easting: float, crs: pyproj.CRS, name: str) -> None:
    """Stop if a Gauss-Krüger easting's zone number is not that of `crs`; name the CRS that fits."""
    own, zone = _gauss_krueger(crs.source_crs if crs.is_bound else crs), easting // 1e6
    if own is None or zone == own[1] // 1e6 or not 0 <= zone <= 120:
        return
    # Zone n is centred on 3n degrees or on 6n - 3; the nearer to the declared meridian is meant.
    meridian = min(3 * zone, 6 * zone - 3, key=lambda m: abs(m - own[0])) if zone else own[0]
    wanted, datum = (meridian, zone * 1e6 + 500_000), crs.datum
    for info in pyproj.database.query_crs_info("EPSG", pyproj.enums.PJType.PROJECTED_CRS):
        other = pyproj.CRS(int(info.code)) if "Gauss" in info.name else None
        if other and other.datum == datum and _gauss_krueger(other) == wanted:
            raise InputError(
                "{table}: the Gauss-Krüger zone prefix of eastings such as {easting:.0f} does not "
                "fit its CRS, {crs}. Assign EPSG:{code} ({name}) with 'Assign projection' in QGIS; "
                "do not reproject.",
                table=name,
                easting=easting,
                crs=crs.name,
                code=info.code,
                name=info.name,
            )


def _gauss_krueger(crs: pyproj.CRS | None) -> tuple[float, float] | None:
    """Return the central meridian and false easting of a Gauss-Krüger CRS."""
    operation = crs.coordinate_operation if crs else None
    if operation is None or operation.method_name != "Transverse Mercator":
        return None
    values = {parameter.name: float(parameter.value) for parameter in operation.params}
    meridian, easting = values["Longitude of natural origin"], values["False easting"]
    true_scale = values["Scale factor at natural origin"] == 1
    return (meridian, easting) if true_scale and easting % 1e6 == 500_000 else None


def per_geometry(compute: Callable[[Table], T]) -> Callable[[Table], T]:
    """Keep a costly result with the shapes, which the copies of a table share."""

    @wraps(compute)
    def remembered(table: Table) -> T:
        kept = vars(table.geometry) if table.geometry else {}
        if compute.__name__ not in kept:
            kept[compute.__name__] = compute(table)
        return kept[compute.__name__]

    return remembered


def centres(table: Table, target: pyproj.CRS | str) -> Floats:
    """Return the middle of each feature's bounds in `target`, as (n, 2); NaN without a shape."""
    bounds = shapely.bounds(shapes_of(table))
    return reproject((bounds[:, :2] + bounds[:, 2:]) / 2, crs_of(table), target, table.name)


@per_geometry
def metric_crs(table: Table) -> pyproj.CRS:
    """Return the table's CRS if its metres are true within 1 %, else a local equal-area one."""
    return decided(("metric CRS", table.name), lambda: _metric_crs(table))


def _metric_crs(table: Table) -> pyproj.CRS:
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


@per_geometry
def metric_shapes(table: Table) -> Shapes:
    """Return the shapes in the table's `metric_crs`."""
    source, target = crs_of(table), metric_crs(table)
    if source == target:
        return shapes_of(table)
    return shapely.transform(shapes_of(table), lambda xy: reproject(xy, source, target, table.name))


@per_geometry
def _shape_hectares(table: Table) -> Floats:
    return np.nan_to_num(shapely.area(metric_shapes(table))) / 10_000


def hectares(table: Table) -> Floats:
    """Return each row's area: from its shape, else from an area field, else NaN."""
    if table.geometry is not None and table.geometry.crs:
        return _shape_hectares(table)
    return table.numbers_or_nan(table.find(["area_ha", "hectares"]))
