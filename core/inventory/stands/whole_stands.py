"""Tells the stems, basal area or volume of a whole stand from those of a hectare."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ...arrays import Floats, Ints, known_median, sample_rows
from ...errors import InputError
from ...feedback import warn
from ...io.table import Table
from ...methods.trees.competition import REINEKE_SLOPE, basal_area_m2
from ...options.field_names import best_fits
from ...options.stands import SizeFields
from ..areas import AREA_FIELDS, hectares
from ..units import WHOLE_STAND, named_area
from .stocking import MIN_STANDS, SPARSE_M2HA, basal_area_of, stated_unit

AMOUNTS = ("basal_area", "stems", "volume")  # each is judged by those before it
_STANDS_COMPARED = 2000
# Volume over basal area and (height + 3 m), for a table's median.
USUAL_FORM, MOST_FORM = 0.42, 1.0
_TOTAL_NAMES = re.compile("(小班|总)(株数|蓄积)|^(xiao_?ban|xb)_?(zs|xj)$")
# Areas without a unit. These are in hectares or mu, which the amounts can tell apart.
_HECTARES_OR_MU = ("小班面积", "面积", "mian_ji", "xbmj", "площадь")
_ANY_UNIT = ("area", "stand_area", "shape_area", "superficie")


def unitless_area(table: Table) -> str | None:
    """Return a field of areas, if the table has none in a known unit."""
    if best_fits(table.columns, list(AREA_FIELDS)) or _has_polygons(table):
        return None
    found = best_fits(table.columns, (*_HECTARES_OR_MU, *_ANY_UNIT))
    return found[0] if found and table.is_numeric(found[0]) else None


def _has_polygons(table: Table) -> bool:
    geometry = table.geometry
    return bool(geometry and geometry.crs and "Point" not in geometry.kind)


def areas_of(table: Table, rows: Ints) -> Floats:
    """Return the areas of some rows in any one unit, and NaN where they have none."""
    field = unitless_area(table)
    some = table.only(
        [field] if field else best_fits(table.columns, list(AREA_FIELDS)), shapes=True
    )
    if not len(some):
        return np.full(len(rows), np.nan)
    try:
        return _areas(some.take(rows), field)
    except InputError:  # the tools that need shapes say what is wrong with them
        return np.full(len(rows), np.nan)


def _areas(table: Table, field: str | None) -> Floats:
    area = table.numbers(field) if field else hectares(table)
    return np.where(area > 0, area, np.nan)


def for_a_hectare(table: Table, totals: dict[str, Floats], field: str | None) -> dict[str, Floats]:
    """Divide by each stand's area. `field` is one that is taken to hold hectares."""
    area = _areas(table, field) if totals else 1
    return {name: values / area for name, values in totals.items()}


def for_its_size(name: str, values: Mapping[str, Floats]) -> Floats:
    """Return an amount over what the stands' other sizes lead one to expect, up to a factor."""
    dbh, height = values["dbh"], values["height"]
    if name == "volume":
        sizes = [basal_area_of(values), height + 3]
    elif name == "basal_area":
        sizes = [np.sqrt(height)]
    else:
        width = dbh if np.isfinite(dbh).any() else height
        own = values["basal_area"] / basal_area_m2(width)
        sizes = [own if np.isfinite(own).any() else width**-REINEKE_SLOPE]
    amount = values[name]
    for size in sizes:
        amount = amount / size if np.isfinite(size).any() else amount
    return amount


def growth_with_area(amount: Floats, area: Floats) -> tuple[float, float]:
    """Return limits to the power of area that an amount goes by: 1 for totals, else 0."""
    known = (amount > 0) & (area > 0)
    x, y = np.log(area[known]), np.log(amount[known])
    if len(x) < MIN_STANDS or x.std() < 0.05:
        return -np.inf, np.inf
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    error = 2 * np.sqrt(covariance[0, 0])
    return slope - error, slope + error


def find_totals(
    table: Table, fields: Mapping[str, str], values: Mapping[str, Floats], options: SizeFields
) -> list[str]:
    """Return the amounts that are each stand's total. The `values` may be in any units."""
    stated = {n: stated_unit(n, fields[n], options) for n in AMOUNTS if n in fields}
    names = [name for name, unit in stated.items() if unit in (None, WHOLE_STAND)]
    if not names:
        return []
    rows = np.flatnonzero(np.any([values[name] > 0 for name in names], axis=0))
    rows = rows[sample_rows(len(rows), _STANDS_COMPARED, 1)]
    some, area = {name: found[rows] for name, found in values.items()}, areas_of(table, rows)
    totals = []
    for name in names:
        least, most = growth_with_area(for_its_size(name, some), area)
        named = _TOTAL_NAMES.search(fields[name].lower()) and not named_area(fields[name])
        if stated[name] or (most if named else least) > 0.5:
            totals.append(name)
            some[name] = some[name] / area
    return totals


def has_hectares(
    table: Table, name: str, field: str, values: Mapping[str, Floats], area: str | None
) -> bool:
    """Say whether a total came out for a hectare, and warn if not. `area` has no stated unit."""
    found = bool(np.isfinite(values[name]).any())
    if area:
        implied = {
            "stems": values["stems"] * basal_area_m2(values["dbh"]),
            "basal_area": values["basal_area"],
            "volume": values["volume"] / (values["height"] + 3) / USUAL_FORM,
        }
        # Areas in mu would leave any forest this sparse.
        found = known_median(implied[name]) >= SPARSE_M2HA
        found &= bool(best_fits([area], _HECTARES_OR_MU))
    if not found:
        warn(
            "{table}, field '{field}' is not used: it holds each stand's total, and the stands' "
            "hectares are not known. Give polygons, or name the field of areas area_ha, area_mu, "
            "area_acres or area_m2. If it holds no totals, give {option}.",
            table=table.name,
            field=field,
            option=SizeFields.parameters()[f"{name}_unit"].flag,
        )
    return found


def is_believable(table: Table, field: str, values: Mapping[str, Floats]) -> bool:
    """Say whether a typical stand can hold its volume, and warn if it cannot."""
    form = known_median(values["volume"] / basal_area_of(values) / (values["height"] + 3))
    if form > MOST_FORM:
        warn(
            "{table}, field '{field}' is not used: it is more volume than a hectare of such stands "
            "can hold. If it is each stand's total, set --volume-unit to stand, and give polygons "
            "or a field area_ha.",
            table=table.name,
            field=field,
        )
    return not form > MOST_FORM
