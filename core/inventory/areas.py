"""The area of each stand."""

from __future__ import annotations

import numpy as np
import pyproj
import shapely

from ..arrays import Floats
from ..io.table import Table
from ..options.field_names import best_fits
from ..units import PER_HECTARE

_IN_A_HECTARE = PER_HECTARE["stems"] | {"m2": 10_000.0}
_ENDINGS = {"ha": "ha hm2 hm² 公顷", "mu": "mu 亩", "acre": "acres ac", "m2": "m2 m² 平方米"}
# The names that give an area's unit, and how many of it make a hectare.
AREA_FIELDS = {"area_ha": 1.0, "hectares": 1.0} | {
    f"{name}_{ending}": _IN_A_HECTARE[unit]
    for unit, endings in _ENDINGS.items()
    for name in ("area", "小班面积", "面积")
    for ending in endings.split()
}


def hectares(table: Table, crs: pyproj.CRS | None = None) -> Floats:
    """Return each row's area: from its polygon, in `crs` if given, else from a field, else NaN."""
    drawn = np.full(len(table), np.nan)
    if (geometry := table.geometry) and geometry.crs:
        shapes = geometry.shapes_in(crs) if crs else geometry.metric_shapes
        drawn = np.nan_to_num(shapely.area(shapes)) / 10_000
    if (drawn > 0).all():
        return drawn
    field = table.find(list(AREA_FIELDS))
    size = next((n for name, n in AREA_FIELDS.items() if field and best_fits([field], [name])), 1)
    written = table.numbers_or_nan(field) / size
    return np.where((written >= 0) & ~(drawn > 0), written, drawn)
