"""A tree's size, weight and position, in centimetres, metres and hectares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats, group_extremes, known_median
from ...feedback import warn
from ...io.domains import label_unit
from ...io.table import Table
from ..missing import read_dbh_or_height, read_positive
from ..units import (
    MAX_TREE_SIZE,
    UNITS,
    Measure,
    find_units,
    named_area,
    refuse_mixture,
    to_standard,
)
from .roles import Roles, Survey

DECIMALS = 6  # of a prepared table
STATED_UNITS = "size_units"  # marks trees that `read_trees` read in units that it was given
# Values beyond these are marks or slips.
_POSSIBLE = {
    **{"bal_m2ha": (0, 900), "plot_ba_m2ha": (0, 900), "stand_age": (0.1, 990)},
    **{"crown_ratio_pct": (0, 100), "crown_width_m": (0, 90), "elevation": (-450, 6000)},
}
SIZE_ROLES = {"dbh": "tree_dbh", "height": "tree_height"}


def sizes(source: Roles) -> tuple[Floats, Floats]:
    """Return DBH in cm and height in m, NaN where not measured."""
    dbh, height = (
        read_tree_size(source.table, source.fields(SIZE_ROLES[size]), size, unit)
        for size, unit in size_units(source).items()
    )
    return dbh, height


def size_units(source: Roles) -> dict[str, str]:
    """Return the units of `dbh` and `height`, and warn of values that no tree has in them."""
    table, options, preset = source.table, source.options, source.preset
    given = {
        "dbh": _stated(options.tree_dbh_unit, preset.dbh_unit),
        "height": _stated(options.tree_height_unit, preset.height_unit),
    }
    for size, role in SIZE_ROLES.items():
        labels = [text for f in source.fields(role) for text in table.domains.get(f, {}).values()]
        if labels[1:] and (unit := label_unit(labels)) and unit in UNITS[size]:
            given[size] = _stated(given[size], unit)
    if STATED_UNITS in table:
        standard = {"dbh": ("dbh_cm", "cm"), "height": ("height_m", "m")}
        for size, (field, unit) in standard.items():
            if source.fields(SIZE_ROLES[size]) == [field]:
                given[size] = _stated(given[size], unit)
    measures = [
        Measure("+".join(source.fields(role)), _mean(table, source.fields(role)), given[size])
        for size, role in SIZE_ROLES.items()
    ]
    if not source.fields("tree_height") and (measures[0].values > 150).any():
        measures[0] = replace(measures[0], thickest=_thickest(source, measures[0].values))
    acres, checked = _counts_by_acre(source), "plot_ba_m2ha" in table
    measures[0] = replace(measures[0], beside_acres=acres, checked=checked)
    units = find_units(table, *measures, trees=True)
    if given["height"] == "auto":
        dbh, height = (
            to_standard(m.values, s, units[s]) for s, m in zip(units, measures, strict=True)
        )
        refuse_mixture(table, measures[1].field, dbh, height)
    for (size, unit), measure in zip(units.items(), measures, strict=True):
        if (beyond := to_standard(measure.values, size, unit) > MAX_TREE_SIZE[size]).any():
            warn(
                "{table}, field '{field}': {count:,} values, such as {value:g}, are beyond any "
                "tree and are read as missing.",
                table=table.name,
                field=measure.field,
                count=int(beyond.sum()),
                value=measure.values[beyond][0],
            )
    return units


def _counts_by_acre(source: Roles) -> bool:
    fields = source.found["weight"] if "weight" in source.found else source.search("weight")
    return _weight_unit(source, "+".join(fields)) == "acre"


def _thickest(source: Roles, dbh: Floats) -> float:
    if not (found := source.search("plot")):
        return np.nan
    greatest = group_extremes(source.table.codes(found[0])[0], dbh)[1]
    return min(known_median(greatest), np.nanquantile(dbh, 0.98))  # a large plot has a few giants


def within_limits(name: str, values: Floats) -> Floats:
    """Return a predictor without the values that no tree or plot has."""
    if name not in _POSSIBLE:
        return values
    low, high = _POSSIBLE[name]
    return np.where((values < low) | (values > high), np.nan, values)


def read_tree_size(table: Table, fields: Sequence[str], size: str, unit: str) -> Floats:
    # Rounding keeps the trees of one DBH equal, and as they are in a prepared table.
    values = to_standard(_mean(table, fields), size, unit).round(DECIMALS)
    return np.where(values > MAX_TREE_SIZE[size], np.nan, values)


def _mean(table: Table, fields: Sequence[str | None]) -> Floats:
    """Several fields, such as crossed diameters, give their mean."""
    parts = [read_dbh_or_height(table, field) for field in fields or [None]]
    return np.mean(parts, axis=0) if parts[1:] else parts[0]


def _stated(*units: str) -> str:
    return next((unit for unit in units if unit != "auto"), "auto")


def weight_unit(source: Roles) -> str:
    return _weight_unit(source, source.field("weight"))


def _weight_unit(source: Roles, field: str) -> str:
    return _stated(source.options.weight_unit, source.preset.weight_unit, named_area(field) or "ha")


def read_weight(table: Table, field: str, unit: str) -> Floats:
    return read_positive(table, field) * UNITS["stems"][unit]


def positions(source: Survey, weight: Floats) -> dict[str, Floats]:
    """Return `x` and `y` in metres from where the stems were mapped, or nothing."""
    x, y = source.numbers("stem_x"), source.numbers("stem_y")
    if x is None or y is None:
        azimuth, distance = source.numbers("azimuth"), source.numbers("distance")
        if azimuth is None or distance is None:
            return {}
        distance = distance / _distance_units_a_metre(source, distance, weight)
        x, y = distance * np.sin(np.radians(azimuth)), distance * np.cos(np.radians(azimuth))
    return {"x": x * source.preset.length_m, "y": y * source.preset.length_m}


def _distance_units_a_metre(source: Survey, distance: Floats, weight: Floats) -> float:
    """Stems that lie far outside their plots were measured in decimetres or centimetres."""
    radius = np.sqrt(10_000 / weight / np.pi)
    reach = known_median(distance * source.preset.length_m / radius)  # about 0.7 in a circle
    if not reach > 4:
        return 1
    warn(
        "{table}, field '{field}' would put the stems far outside their plots, so it is read in "
        "{unit}.",
        table=source.table.name,
        field=source.field("distance"),
        unit="cm" if reach > 25 else "dm",
    )
    return 100 if reach > 25 else 10
