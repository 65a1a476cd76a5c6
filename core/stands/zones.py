"""Gauss-Krüger eastings are written with or without their zone number, each under its own CRS."""

from __future__ import annotations

import pyproj
from pyproj.database import query_crs_info
from pyproj.enums import PJType

from ..errors import InputError

_MILLION, _FALSE_EASTING = 1_000_000, 500_000


def _projection(crs: pyproj.CRS) -> tuple[float, float] | None:
    """Return the central meridian and false easting of a Gauss-Krüger CRS."""
    operation = crs.coordinate_operation
    if operation is None or operation.method_name != "Transverse Mercator":
        return None
    values = {parameter.name: float(parameter.value) for parameter in operation.params}
    meridian, easting = values["Longitude of natural origin"], values["False easting"]
    is_true_scale = values["Scale factor at natural origin"] == 1
    return (meridian, easting) if is_true_scale and easting % _MILLION == _FALSE_EASTING else None


def refuse_wrong_zone(table: str, crs: pyproj.CRS, easting: float) -> None:
    """Stop if an easting's zone prefix is not that of `crs`, and name the CRS that fits."""
    own = _projection(crs.source_crs if crs.is_bound and crs.source_crs else crs)
    zone = int(easting // _MILLION)
    if own is None or zone == own[1] // _MILLION or not 0 <= zone <= 120:
        return
    # Zone n is centred on 3n degrees or on 6n - 3; the nearer to the declared meridian is meant.
    meridian = min(3 * zone, 6 * zone - 3, key=lambda m: abs(m - own[0])) if zone else own[0]
    wanted = meridian, zone * _MILLION + _FALSE_EASTING
    datum = (crs.geodetic_crs or crs).name
    for info in query_crs_info("EPSG", PJType.PROJECTED_CRS):
        if info.name.startswith(datum) and _projection(pyproj.CRS.from_epsg(info.code)) == wanted:
            raise InputError(
                "{table}: the Gauss-Krüger zone prefix of eastings such as {easting:.0f} does not "
                "fit its CRS, {crs}. Assign EPSG:{code} ({name}) with 'Assign projection' in QGIS; "
                "do not reproject.",
                table=table,
                easting=easting,
                crs=crs.name,
                code=info.code,
                name=info.name,
            )
