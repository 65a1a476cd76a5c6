"""The ground that plots stand for. Totals go by the area of shapes, so a plot is a circle."""

from __future__ import annotations

import numpy as np
import pyproj
import shapely

from ...arrays import Floats, group_extremes
from ...crs import WGS84, reproject_or_nan
from ...feedback import note
from ...io.geometry import Geometry
from ...io.table import Table
from ...options.plots import PlotOptions
from ..trees.weights import area_units
from .visits import PlotVisits

_CORNERS = 24


def plot_areas(visits: PlotVisits, plots: Table, given_ha: float | None) -> Floats:
    """Return each plot's hectares of forest: as given, as its table says, or by its weights."""
    share = np.nan_to_num(visits.forest.of_plot, nan=1)
    if given_ha:  # the plots with trees still add up to the whole forest
        stocked = np.bincount(visits.stand, visits.live) > 0
        return given_ha * np.where(stocked, share / share[stocked].mean(), 1)
    units, weight = area_units(visits.records.first), visits.table.numbers("weight")
    own = np.fmax(*(plots.numbers_or_nan(role) / count for role, count in units.items()))
    least = group_extremes(visits.stand, np.where(weight > 0, weight, np.nan))[0][:-1]
    # A nested plot is as large as its largest circle, though it may have no tree thick enough.
    usual = 1 / np.nanquantile(least, 0.02, method="lower") if (least > 0).any() else np.nan
    return (share * np.where(own > 0, own, usual)).round(5)


def plot_shapes(
    visits: PlotVisits, plots: Table, lonlat: Floats, hectares: Floats, options: PlotOptions
) -> tuple[Geometry | None, Floats]:
    """Return the plots' shapes, in the CRS that they came in, and their hectares."""
    source = visits.plot_tables.get("plot_row", visits.records.first)
    layer, name = source.table.geometry, plots.name
    if np.isnan(lonlat).all():
        note(
            "{table} does not say where its plots are, so the stands have no shapes. For maps and "
            "climate, give a table or layer of plots with --plots.",
            table=name,
        )
        return None, hectares
    drawn = layer and "plot_row" in plots and (shapely.get_dimensions(layer.shapes) == 2).any()
    if layer and drawn and not options.area_per_plot:
        rows = plots.columns["plot_row"].fill_null(-1).to_numpy()
        shapes = Geometry.of(np.append(layer.shapes, np.array([None]))[rows], layer.crs)
        return shapes, (shapely.area(shapes.metric_shapes) / 10_000).round(5)
    stated = list(source.table.codes(field[0])[1]) if (field := source.search("crs")) else []
    crs = (
        layer.crs if layer else options.coordinate_crs or (stated[0] if len(stated) == 1 else None)
    )
    target = pyproj.CRS(crs or WGS84).to_2d()
    return Geometry.of(_circles(lonlat, hectares, target), target.to_wkt()), hectares


def _circles(lonlat: Floats, hectares: Floats, crs: pyproj.CRS) -> np.ndarray:
    """Return polygons of just these areas, or points if the areas are unknown."""
    shapes, placed = np.full(len(lonlat), None), np.isfinite(lonlat).all(axis=1)
    if np.isnan(hectares).any():
        shapes[placed] = shapely.points(reproject_or_nan(lonlat[placed], WGS84, crs))
        return shapes
    radius = np.sqrt(20_000 * hectares[placed] / (_CORNERS * np.sin(2 * np.pi / _CORNERS)))
    bearings = np.linspace(360, 0, _CORNERS, endpoint=False)
    starts = np.broadcast_arrays(*lonlat[placed].T[:, :, None], bearings, radius[:, None])
    lon, lat, bearing, metres = (part.ravel() for part in starts)
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(lon, lat, bearing, metres)
    corners = reproject_or_nan(np.column_stack([lon, lat]), WGS84, crs)
    shapes[placed] = shapely.polygons(corners.reshape(-1, _CORNERS, 2))
    return shapes
