"""The units of all a stand table's sizes, each being evidence of the others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import Floats, known_median
from ...errors import InputError
from ...feedback import warn
from ...io.table import Table
from ...methods.stands import quadratic_dbh
from ...methods.trees.competition import basal_area_m2
from ...options.stands import SizeFields
from ...units import CENTIMETRES, METRES, PER_HECTARE
from ..units import (
    GIRTH_NAMES,
    Measure,
    conversion_text,
    find_units,
    is_converted,
    named_unit,
    to_standard,
)
from .stocking import MIN_STANDS, stated_unit, stocking_units

GIRTH_SLENDERNESS = (0.12, 0.35)  # that of usual stands, divided by pi


def size_units(
    table: Table,
    fields: dict[str, str],
    values: dict[str, Floats],
    options: SizeFields,
    kind: str,
    *,
    derived: bool,
) -> dict[str, str]:
    dbh, height = (
        Measure(fields.get(name, ""), values[name], getattr(options, f"{name}_unit"))
        for name in ("dbh", "height")
    )
    stocking_dbh = quadratic_dbh(values["basal_area"], values["stems"])
    if derived:
        # The stocking comes first here, judged by heights that may yet be converted.
        metres = height.values * METRES[height.candidates(METRES, trusted=True)[0]]
        metres = metres if known_median(metres) < 45 else np.full(len(metres), np.nan)
        units = stocking_units(table, fields, values | {"height": metres}, options, kind)
        own, stems = (to_standard(values[n], n, units[n]) for n in ("basal_area", "stems"))
        dbh = Measure("DBH", quadratic_dbh(own, stems), "cm")
        units = find_units(table, dbh, height, age=values["age"]) | units
    else:
        # Feet over inches look like decimetres over centimetres, but square feet give them away.
        areas = [stated_unit(name, fields[name], options) for name in PER_HECTARE if name in fields]
        by_stocking = known_median(stocking_dbh / dbh.values)
        slenderness = known_median(height.values / dbh.values)
        acres, square_feet = "acre" in areas, 7 < by_stocking < 11
        dbh = replace(dbh, beside_acres=acres, checked=by_stocking > 0)
        if (acres or square_feet) and slenderness > 3 and dbh.unit == height.unit == "auto":
            dbh, height = replace(dbh, unit="in"), replace(height, unit="ft")
        elif acres and square_feet and np.isnan(slenderness) and dbh.unit == "auto":
            dbh = replace(dbh, unit="in")
        elif dbh.unit == "auto" and _is_girth(table, dbh.field, values):
            dbh = replace(dbh, unit="girth")
        units = find_units(table, dbh, height, age=values["age"])
        sizes = {name: to_standard(values[name], name, unit) for name, unit in units.items()}
        stated = replace(options, dbh_unit="in") if units["dbh"] == "in" else options
        units |= stocking_units(table, fields, values | sizes, stated, kind)
    for name, unit in units.items():
        told = name in ("dbh", "height") and (dbh if name == "dbh" else height).unit == "auto"
        if getattr(options, f"{name}_unit") == "auto" and not told and is_converted(name, unit):
            warn("{problem}", problem=conversion_text(table, fields[name], name, unit))
    return units


def _is_girth(table: Table, field: str, values: dict[str, Floats]) -> bool:
    """Open-grown trees are as stout as girths make any look, so it takes a name or the stocking."""
    dbh, (low, high) = values["dbh"], GIRTH_SLENDERNESS
    if named_unit(field, CENTIMETRES) not in (None, "cm"):
        return False
    if GIRTH_NAMES.search(field):
        return True
    stout = low < known_median(values["height"] / dbh) < high and known_median(dbh) < 120
    if not stout or np.isfinite(dbh).sum() < MIN_STANDS:
        return False
    implied = values["stems"] * basal_area_m2(dbh)
    if (ratio := known_median(implied / values["basal_area"])) > 0:
        return 7.3 < ratio < 12  # pi squared
    if known_median(implied) > 100:
        return True
    if np.isnan(implied).all() and known_median(dbh / values["age"]) > 1.2:
        raise InputError(
            "{table}, field '{field}': the stands are very thick for their height and age, as if "
            "it held girths. Say which with --dbh-unit girth or cm.",
            table=table.name,
            field=field,
        )
    return False


def unconfirmed(values: dict[str, Floats]) -> list[str]:
    """Return the sizes that could as well be stems for an acre, or girths."""
    stems = np.isnan(values["basal_area"]).all() and np.isnan(values["volume"]).all()
    stout = known_median(values["height"] / values["dbh"]) < GIRTH_SLENDERNESS[1]
    return ["stems"] * bool(stems) + ["dbh"] * bool(stout and np.isnan(values["stems"]).all())
