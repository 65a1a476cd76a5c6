"""Drops the sizes that no stand can have, or that are in other units than the rest."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools, Floats, known_median
from ...errors import listing
from ...i18n import N_, tr
from ...io.table import Table
from ...results import Counts, Result, count_rows_where
from ..mixed_units import (
    OddParts,
    find_odd_parts,
    find_unnamed_parts,
    is_rescaled,
    odd_slenderness,
    sample_of_parts,
    without_bamboo,
)
from ..units import FASTEST_M_A_YEAR, MAX_STAND_SIZE, refuse_mixture
from .odd_amounts import odd_amounts
from .stocking import basal_area_of, impossible_stocking, is_sparse
from .whole_stands import for_its_size

_MAX_AGE, _MAX_VOLUME_M3HA = 1500, 10_000
# What inches, feet, decimetres, girths and millimetres do to slenderness.
_SLENDER, _STOUT = (2.54, 3.28, 10), (1 / np.pi, 0.1)
# By status code: the values that a part loses, their name, and the option that vouches for them.
_MIXED = {
    "mixed_units": (("dbh", "height"), N_("DBH or height"), "--height-unit"),
    "mixed_stocking": (
        ("stems", "basal_area"),
        N_("stems or basal area"),
        "--stems-unit, --basal-area-unit",
    ),
    "mixed_volume": (("volume",), N_("volumes"), "--volume-unit"),
}


def odd_parts(
    table: Table, fields: dict[str, str], values: dict[str, Floats], given: set[str]
) -> tuple[OddParts | None, OddParts | None]:
    """Return the parts whose sizes are in other units, and those whose stocking is."""

    def unnamed(odd: Bools, known: Bools, code: str) -> OddParts | None:
        return find_unnamed_parts(table, odd, known, fields.values(), _advice(code))

    dbh = values["dbh"]
    height = without_bamboo(table, dbh, values["height"])
    slenderness, known = height / dbh, np.isfinite(dbh + height)
    odd = odd_slenderness(dbh, height, units_given="height" in given)
    sizes = find_odd_parts(table, odd, known)
    if not sizes and "height" not in given:
        slender = slenderness > 1.8 * (usual := known_median(slenderness))
        stout = slenderness < usual / 2
        if is_rescaled(slenderness, slender, _SLENDER, (dbh, height)):
            sizes = unnamed(slender, known, "mixed_units")
        elif is_rescaled(slenderness, stout, _STOUT, (height,)):
            sizes = unnamed(stout, known, "mixed_units")
    rest = ~sizes.rows(table) if sizes else np.ones(len(table), bool)
    if "height" not in given:
        refuse_mixture(table, fields.get("height", ""), dbh, np.where(rest, height, np.nan))
    if given & {"stems", "basal_area"}:
        return sizes, None
    basal_area = np.where(rest, basal_area_of(values), np.nan)
    sparse, known = is_sparse(basal_area, dbh)
    stocking = find_odd_parts(table, sparse, known, share=0.9)
    grown = np.where(known, basal_area, np.nan)
    sparse = grown < known_median(grown) / 4
    if not stocking and is_rescaled(grown, sparse, [1 / 15], [slenderness]):
        stocking = unnamed(sparse, known, "mixed_stocking")
    if not stocking and "stems" in fields:
        stocking = odd_amounts(table, "stems", _without(table, values, sizes))
    return sizes, stocking


def odd_volumes(
    table: Table,
    fields: dict[str, str],
    values: dict[str, Floats],
    sizes: OddParts | None,
    stocking: OddParts | None,
) -> OddParts | None:
    """Return the parts whose volumes are in other units, given the other odd parts."""
    values = _without(table, values, sizes)
    if (parts := odd_amounts(table, "volume", values, stocking)) or stocking:
        return parts
    for rows in (sample_of_parts(table)[0], slice(None)):
        some = {name: found[rows] for name, found in values.items()}
        form = for_its_size("volume", some)
        small = form < known_median(form) / 4
        if not is_rescaled(form, small, [1 / 15], [some["height"]]):
            return None
    return find_unnamed_parts(table, small, form > 0, fields.values(), _advice("mixed_volume"))


def _without(table: Table, values: dict[str, Floats], parts: OddParts | None) -> dict[str, Floats]:
    if parts is None:
        return values
    rows = parts.rows(table)
    return {name: np.where(rows, np.nan, found) for name, found in values.items()}


def _advice(code: str) -> str:
    _, what, option = _MIXED[code]
    return tr(
        "Convert their {what} to the units of the others. If they are right as they are, give "
        "{option}, or run them in a table of their own.",
        what=tr(what),
        option=option,
    )


def drop_odd_parts(
    table: Table, values: dict[str, Floats], parts: OddParts | None, code: str
) -> Result:
    names, what, _ = _MIXED[code]
    if parts is None:
        return Result(flags={code: np.zeros(len(table), bool)})
    rows = parts.rows(table)
    for name in names:
        values[name][rows] = np.nan
    count = count_rows_where(
        rows,
        "{table}: {what} may be in other units where '{field}' is {parts}. They are read as "
        "missing in those {count:,} stands. {advice}",
        table=table.name,
        what=tr(what),
        advice=_advice(code),
        field=parts.field,
        parts=listing(parts.values),
    )
    return Result({}, {code: rows}, {code: count})


def drop_impossible(table: Table, values: dict[str, Floats], dbh_kind: str) -> Result:
    dbh, height, age = values["dbh"], values["height"], values["age"]
    too_thick, too_tall = dbh > MAX_STAND_SIZE["dbh"], height > MAX_STAND_SIZE["height"]
    dbh[too_thick], height[too_tall] = np.nan, np.nan
    slenderness = height / dbh
    apart = (slenderness > 3.5) & (height > 15) | (slenderness > 2) & (height > 30)
    apart |= (slenderness < 0.07) & (dbh > 40) | (slenderness < 0.12) & (dbh > 100)
    dbh[apart], height[apart] = np.nan, np.nan
    stocking = impossible_stocking(values["stems"], values["basal_area"], dbh, dbh_kind)
    values["stems"][stocking], values["basal_area"][stocking] = np.nan, np.nan
    volume = values["volume"] > _MAX_VOLUME_M3HA
    values["volume"][volume] = np.nan
    misdated = (age > _MAX_AGE) | (height > FASTEST_M_A_YEAR * age + 2)
    age[misdated] = np.nan
    name, size = table.name, too_thick | too_tall | apart
    counts: Counts = {
        "impossible_size": count_rows_where(
            size,
            "{table}: stands with a DBH or height that no stand has: {count:,}, first in row "
            "{row:,}. Those values are read as missing.",
            table=name,
        ),
        "impossible_stocking": count_rows_where(
            stocking | volume,
            "{table}: stands whose stems, basal area or volume are beyond any forest or contradict "
            "their DBH: {count:,}, first in row {row:,}. Those values are read as missing.",
            table=name,
        ),
        "impossible_age": count_rows_where(
            misdated,
            "{table}: stands whose age is impossible, as a year or an age class would be: "
            "{count:,}, first in row {row:,}. Those ages are read as missing.",
            table=name,
        ),
    }
    flags = {
        "impossible_size": size,
        "impossible_stocking": stocking | volume,
        "impossible_age": misdated,
        "doubtful_size": (slenderness < 0.12) & (dbh > 40),  # as pollards are, and millimetres
    }
    return Result({}, flags, counts)
