"""The units of a stand table's stems, basal area and volume, checked against each other."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import product

import numpy as np

from ...arrays import Bools, Floats, known_median
from ...errors import InputError, listing
from ...io.table import Table
from ...methods.trees.competition import REINEKE_DBH_CM, REINEKE_SLOPE, basal_area_m2
from ...options.field_names import best_fits, is_chinese
from ...options.stands import SizeFields
from ...units import CENTIMETRES, PER_HECTARE
from ..missing import read_dbh_or_height, read_positive
from ..units import named_area, named_unit

# The basal area that stems and DBH imply, over the table's own: possible for its median, then
# usual. An arithmetic mean implies too little, and stems may count saplings that DBH leaves out.
_AGREEMENT = {
    "mean": ((0.45, 4.0), (0.6, 1.5)),
    "dominant": ((0.7, 8.0), (1.0, 4.0)),
    "from height": ((0.15, 10.0), (0.4, 2.5)),
}
_PAIR = ("stems", "basal_area")
_USUAL_SLENDERNESS, _INCH_SLENDERNESS = 0.7, 1.1
MIN_STANDS = 5
SPARSE_M2HA, _DENSE_M2HA, _MIN_SQUARE_FEET = 5.0, 150.0, 45.0
_POLE_DBH_CM = 8.0  # thinner stands have little basal area however dense they are
_POLE_HEIGHT_M, _FEW_YOUNG_STEMS = 7.0, 350
_FORM_FACTORS = (0.12, 1.5)
_STEM_FORMS = (0.3, 0.56)  # volume over basal area and (height + 3 m), for a table's median
_CLOSING_DENSITY = 300  # Reineke's index; crowns meet at about three tenths of its greatest
_STANDS_TO_DOUBT_DENSITY, _FOREST_GROWN_SLENDERNESS, _CLOSED_PCT = 20, 0.6, 60
_CLOSURE_NAMES = ("crown_closure", "canopy_closure", "canopy_cover", "crown_cover", "fcc")
_US_NAMES = re.compile(r"(?i)acre|(?<![a-z])(ft[23]?|feet|cuft|mbf)(?![a-z])")


def stated_unit(name: str, field: str, options: SizeFields) -> str | None:
    """Return the area that an option or the field's name gives for an amount."""
    if (given := getattr(options, f"{name}_unit")) != "auto":
        return given
    # A name that claims a hectare is still checked against the values.
    return area if (area := named_area(field)) != "ha" else None


def stocking_units(
    table: Table,
    fields: Mapping[str, str],
    values: Mapping[str, Floats],
    options: SizeFields,
    dbh_kind: str,
) -> dict[str, str]:
    """Return the area of each amount that the table has. `values` has DBH in cm and height in m.

    Stop if the amounts are impossible and no other units clearly mend them.
    """
    stated = {n: stated_unit(n, fields[n], options) for n in PER_HECTARE if n in fields}
    units = {name: unit or "ha" for name, unit in stated.items()}
    if "stems" in fields and "basal_area" in fields and not all(stated[n] for n in _PAIR):
        units |= _by_agreement(table, fields, values, stated, options, dbh_kind)
    alone = "stems" in fields and bool(np.isnan(values["basal_area"]).all())
    alone = alone and not (stated["stems"] or named_area(fields["stems"]))
    if shown := alone and _by_other_sizes(values, options):
        units["stems"] = shown
    values = {**values, **{n: values[n] * PER_HECTARE[n][units.get(n, "ha")] for n in _PAIR}}
    basal_area = basal_area_of(values)
    given = any(getattr(options, f"{name}_unit") != "auto" for name in _PAIR if name in fields)
    if not given and named_area(fields.get("basal_area", "")) != "ha":
        _refuse_impossible(table, fields, values)
    if alone and not shown:
        _refuse_acres(table, fields["stems"], values)
    if "volume" in fields and not stated["volume"]:
        form = known_median(values["volume"] / basal_area / values["height"])
        if form < _FORM_FACTORS[0] / 2 and form * PER_HECTARE["volume"]["mu"] > _FORM_FACTORS[0]:
            units["volume"] = "mu"
        elif units.get("basal_area") == "acre" or (units.get("stems") == "acre" and form > 3):
            units["volume"] = "acre"
    return units


def _by_other_sizes(values: Mapping[str, Floats], options: SizeFields) -> str | None:
    """Return the area of stems that have no basal area beside them, if the table shows it."""
    form = values["volume"] / basal_area_of(values) / (values["height"] + 3)
    if np.isfinite(form).sum() >= MIN_STANDS:
        low, middle, high = np.nanquantile(form, [0.25, 0.5, 0.75])
        for area, factor in PER_HECTARE["stems"].items():
            # The volumes of whole stands would scatter with their areas.
            if high < 1.4 * low and _STEM_FORMS[0] < middle / factor < _STEM_FORMS[1]:
                return area
    return "acre" if options.dbh_unit == "in" else None


def _refuse_acres(table: Table, field: str, values: Mapping[str, Floats]) -> None:
    """Stop if stands are open by their stems, but something else speaks for an acre."""
    dbh = np.where(values["dbh"] >= _POLE_DBH_CM, values["dbh"], np.nan)
    density = values["stems"] * (dbh / REINEKE_DBH_CM) ** REINEKE_SLOPE
    if np.isfinite(density).sum() < _STANDS_TO_DOUBT_DENSITY or is_chinese(table.columns):
        return
    middle, nearly_all = np.nanquantile(density, [0.5, 0.9])
    found = best_fits(table.columns, _CLOSURE_NAMES)
    if found and table.is_numeric(found[0]):
        closure = read_positive(table, found[0])
        closed = closure * (100 if known_median(closure) <= 1 else 1) >= _CLOSED_PCT
        odd = closed.mean() > 0.2 and known_median(density[closed]) < _CLOSING_DENSITY
    elif known_median(values["height"] / dbh) < _FOREST_GROWN_SLENDERNESS:
        odd = False
    elif any(map(_US_NAMES.search, table.columns)):
        odd = middle < 1.5 * _CLOSING_DENSITY
    else:
        odd = nearly_all < _CLOSING_DENSITY
    if odd:
        raise InputError(
            "{table}, field '{field}': a typical stand has {stems:.0f} stems, too few for a "
            "hectare of such forest. Say which area they are for with --stems-unit acre or ha.",
            table=table.name,
            field=field,
            stems=known_median(values["stems"]),
        )


def _by_agreement(
    table: Table,
    fields: Mapping[str, str],
    values: Mapping[str, Floats],
    stated: Mapping[str, str | None],
    options: SizeFields,
    dbh_kind: str,
) -> dict[str, str]:
    dbh, rule = values["dbh"], "dominant" if dbh_kind == "dominant" else "mean"
    if "dbh" not in fields:
        dbh, rule = values["height"] / _USUAL_SLENDERNESS, "from height"
    ratios = values["stems"] * basal_area_m2(dbh) / values["basal_area"]
    ratio, own = known_median(ratios), known_median(values["basal_area"])

    def agrees(pair: tuple[str, ...], limits: tuple[float, float]) -> bool:
        stems, area = pair
        factor = PER_HECTARE["stems"][stems] / PER_HECTARE["basal_area"][area]
        return limits[0] <= ratio * factor <= limits[1]

    def is_likely(stems: str, area: str) -> bool:
        if area == "acre":
            return stems != "mu" and (own > _MIN_SQUARE_FEET or bool(stated["basal_area"]))
        if (options.dbh_unit == "in" or stems == "acre") and "mu" in (stems, area):
            return False
        return own * PER_HECTARE["basal_area"][area] < _DENSE_M2HA

    choices = [[unit] if (unit := stated[name]) else list(PER_HECTARE[name]) for name in _PAIR]
    first, *others = product(*choices)
    possible, usual = _AGREEMENT[rule]
    if np.isnan(ratio) or agrees(first, possible):
        return dict(zip(_PAIR, first, strict=True))
    fitting = [pair for pair in others if agrees(pair, usual) and is_likely(*pair)]
    # Inches would explain too little basal area as well, unless the heights rule them out.
    sure = options.dbh_unit != "auto" or named_unit(fields.get("dbh", "cm"), CENTIMETRES)
    written = known_median(read_dbh_or_height(table, fields.get("height")) / dbh)
    if len(fitting) == 1 and (sure or not written > _INCH_SLENDERNESS):
        return dict(zip(_PAIR, fitting[0], strict=True))
    if np.isfinite(ratios).sum() < MIN_STANDS:  # too few to blame the units; each is judged alone
        return dict(zip(_PAIR, first, strict=True))
    raise InputError(
        "{table}: '{stems}' and the size of the trees give {ratio:.3g} times the basal area in "
        "'{basal_area}'. Give their units with --stems-unit, --basal-area-unit and --dbh-unit, or "
        "leave out the wrong field with --stems none or --basal-area none.",
        table=table.name,
        stems=fields["stems"],
        basal_area=fields["basal_area"],
        ratio=ratio,
    )


def basal_area_of(values: Mapping[str, Floats]) -> Floats:
    """Return the stands' own basal area, or else that of their stems and DBH."""
    own = values["basal_area"]
    return np.where(np.isnan(own), values["stems"] * basal_area_m2(values["dbh"]), own)


def _refuse_impossible(
    table: Table, fields: Mapping[str, str], values: Mapping[str, Floats]
) -> None:
    basal_area, dbh = basal_area_of(values), values["dbh"]
    grown = np.where(np.isnan(dbh), values["height"] >= _POLE_HEIGHT_M, dbh >= _POLE_DBH_CM)
    if len(known := basal_area[np.isfinite(basal_area) & grown]) >= MIN_STANDS:
        median, most, nearly_all = np.quantile(known, [0.5, 0.7, 0.9])
        odd = nearly_all < SPARSE_M2HA or most < SPARSE_M2HA / 2 or median > _DENSE_M2HA
    else:  # a young forest shows a mu by its few stems
        young = np.isfinite(values["stems"]) & (dbh > 2) & ~grown
        odd = young.sum() >= MIN_STANDS and not named_area(fields["stems"])
        odd = odd and values["stems"][young].max() < _FEW_YOUNG_STEMS
        median = known_median(basal_area)
    if odd:
        names = [name for name in _PAIR if name in fields]
        raise InputError(
            "{table}: by {fields}, a typical stand has a basal area of {area:.3g} m²/ha, which is "
            "no usual forest. Say which area they are for with {options}: mu, acre, ha, or stand "
            "for each stand's total.",
            table=table.name,
            fields=listing(fields[name] for name in names),
            area=median,
            options=listing(SizeFields.parameters()[f"{name}_unit"].flag for name in names),
        )


def is_sparse(basal_area: Floats, dbh: Floats) -> tuple[Bools, Bools]:
    """Mark the stands that are as sparse as amounts for a mu would be, and those that can tell."""
    known = np.isfinite(basal_area) & (dbh >= _POLE_DBH_CM)
    if not known.any():
        return known, known
    return basal_area < min(SPARSE_M2HA, np.quantile(basal_area[known], 0.9) / 8), known


def impossible_stocking(stems: Floats, basal_area: Floats, dbh: Floats, dbh_kind: str) -> Bools:
    """Mark the stands whose stems and basal area are beyond any forest, or contradict the DBH."""
    implied = stems * basal_area_m2(dbh) / (3 if dbh_kind == "dominant" else 1)
    # Whole numbers say little of a stand with a few trees.
    apart = (implied < basal_area / 8) | (implied > 10 * basal_area)
    apart &= np.fmax(implied, basal_area) > SPARSE_M2HA
    return apart | (np.fmax(implied, basal_area) > 400) | (stems > 200_000)
