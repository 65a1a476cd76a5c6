"""The units of sizes, judged from names and values, for stands and trees alike."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, known_median
from ..errors import InputError
from ..feedback import warn
from ..i18n import tr
from ..io.table import Table
from ..methods.stands import BREAST_HEIGHT_M
from ..options.field_names import is_chinese
from ..units import CENTIMETRES, METRES, PER_HECTARE, UNIT_WORDS
from .mixed_units import without_bamboo

# Greater values are codes or slips. Those of stands are means.
MAX_STAND_SIZE = {"dbh": 500.0, "height": 100.0}
MAX_TREE_SIZE = {"dbh": 1200.0, "height": 120.0}
SIZES = ("dbh", "height")
UNITS = {"dbh": CENTIMETRES | {"girth": 1 / np.pi}, "height": METRES, **PER_HECTARE}
WHOLE_STAND = "stand"  # an amount that each stand's own area divides
UNITS |= {
    amount: UNITS[amount] | {WHOLE_STAND: 1.0} for amount in ("stems", "basal_area", "volume")
}
# Why a field is read in its unit.
GIVEN, NAMED, CONVERTED, USUAL, ASSUMED = "given", "named", "converted", "usual", "assumed"
DERIVED, CODED = "derived", "coded"
GIRTH_NAMES = re.compile(r"(?i)girth|circumf|per[ií]metro|(?<![a-z])[cg]bh|胸围|周长")
# A unit follows a sign, a letter of another script, or the name of a size.
_UNIT_START = r"(?:(?<![a-zà-ӿ分厘毫])|(?<=dbh|qmd)|(?<=ht)|(?<=diameter))"

# Limits on a table's medians. Slenderness is metres of height for each centimetre of DBH.
_USUAL_HEIGHT_M, _MAX_HEIGHT_M, _MAX_DBH_CM = 45.0, 70.0, 120.0
FASTEST_M_A_YEAR = 8.0  # young eucalypts come close
_FASTEST_CM_A_YEAR = 5.0  # of a forest that has reached 20 cm
_LEAST_SAPLING = 20.0  # in millimetres and decimetres
_MAX_TALL_SLENDERNESS, _OPEN_GROWN_SLENDERNESS, _THINNEST_CM = 1.7, 0.11, 0.6
_LOW_STAND_M = (8.0, 18.0)  # the second if the DBH states its unit
_POSSIBLE_SLENDERNESS, _USUAL_SLENDERNESS = (0.16, 3.0), (0.3, 1.6)
# Limits on a list of trees: its median slenderness, its thinnest twentieth, and a height in feet.
_MAX_TREE_SLENDERNESS, _MAX_THIN_DBH_CM, _USUAL_HEIGHT_FT = 2.5, 45.0, 100.0
_MIN_TREES_TO_DOUBT_A_NAME = 20
_MIN_STANDS_TO_DOUBT = 5
_THICKEST_ON_A_PLOT_CM = 150.0  # in most plots; of giants, which have heights to show it
_AREAS = {
    "mu": r"亩|(?<![a-z])mu($|[\W_])",
    "acre": r"acre|tpa|ft[23²³]|(^|[\W_])ac($|[\W_])",
    "ha": r"公顷|hectare|ha(_\d+|\))?$|^[st]ph$",
}


@dataclass(frozen=True)
class Measure:
    """A field's positive values (NaN elsewhere), and the unit that an option or preset gives."""

    field: str
    values: Floats
    unit: str = "auto"
    thickest: float = np.nan  # of trees: a value that the thickest of most plots reach
    beside_acres: bool = False  # of a DBH: the table's amounts are for an acre
    checked: bool = False  # of a DBH: the table's basal area will show a wrong unit

    def is_stated(self, units: Iterable[str]) -> bool:
        return self.unit != "auto" or bool(named_unit(self.field, units))

    def candidates(self, units: dict[str, float], *, trusted: bool) -> list[str]:
        """Return the units that it may have, the standard one first."""
        if self.unit != "auto":
            return [self.unit]
        # A name that claims the standard unit is still checked against the values.
        if (named := named_unit(self.field, units)) and (trusted or units[named] != 1):
            return [named]
        return [unit for unit in units if unit not in ("in", "ft")]


def named_unit(field: str, units: Iterable[str]) -> str | None:
    """Return the unit that a field's name ends in."""
    # We ourselves add _in to a field such as dbh_cm, when it gives way to an output.
    name = re.sub(r"(_c?m)(_in)+$", r"\1", unicodedata.normalize("NFKC", field).casefold())
    name = name.rstrip(" )]】0123456789")
    endings = {word: unit for unit in units for word in (unit, *UNIT_WORDS[unit])}
    found = re.search(f"{_UNIT_START}({'|'.join(endings)})$", name)
    return endings.get(found[1]) if found else None


def named_area(field: str) -> str | None:
    """Return the area that the name of an amount refers to."""
    return next((area for area, names in _AREAS.items() if re.search(names, field.lower())), None)


def to_standard(values: Floats, size: str, unit: str) -> Floats:
    """Return a `dbh` in centimetres, a `height` in metres, or an amount for a hectare."""
    # 123 / 10 is the float that 12.3 is read as; 123 * 0.1 is not.
    return values / (1 / UNITS[size][unit])


def is_converted(size: str, unit: str) -> bool:
    return UNITS[size][unit] != 1 or unit == WHOLE_STAND


def unit_reason(field: str, given: str, unit: str) -> str:
    if given != "auto":
        return GIVEN
    girth = "girth" if GIRTH_NAMES.search(field) else None
    if unit in (named_unit(field, UNIT_WORDS), named_area(field), girth):
        return NAMED
    return USUAL if unit in ("cm", "m", "ha") else CONVERTED


def find_units(
    table: Table, dbh: Measure, height: Measure, *, age: Floats | None = None, trees: bool = False
) -> dict[str, str]:
    """Return the units of `dbh` and `height`, and warn of each that the user did not give.

    Stop if the values could be read in two ways.
    """
    units = dict(zip(SIZES, _judge(table, dbh, height, age, trees=trees), strict=True))
    if units["dbh"] == "cm" and not (dbh.checked or dbh.is_stated(CENTIMETRES)):
        _refuse_inches(table, dbh, height, units["height"], trees=trees)
        if age is not None and units["height"] == "m" and not height.is_stated(METRES):
            _refuse_saplings(table, dbh, height, known_median(age))
    for (size, unit), measure in zip(units.items(), (dbh, height), strict=True):
        if is_converted(size, unit) and measure.unit == "auto":
            warn(
                "{problem}", problem=conversion_text(table, measure.field, size, unit, trees=trees)
            )
    return units


def _refuse_inches(
    table: Table, dbh: Measure, height: Measure, height_unit: str, *, trees: bool
) -> None:
    """Only heights tell inches from centimetres, and not those that may be feet or decimetres."""
    d, h = known_median(dbh.values), known_median(height.values)
    feet = height_unit == "dm" and not height.is_stated(METRES)
    about = {"table": table.name, "dbh": dbh.field, "d": d, **_unit_options(trees)}
    if feet and (dbh.beside_acres or (h <= _USUAL_HEIGHT_FT and not is_chinese(table.columns))):
        raise InputError(
            "{table}: '{dbh}' (median {d:.4g}) may be in inches and '{height}' (median {h:.4g}) in "
            "feet, or they may be in centimetres and decimetres. Say which with {dbh_option} and "
            "{height_option}.",
            height=height.field,
            h=h,
            **about,
        )
    if dbh.beside_acres and d > 0 and np.isnan(h):
        raise InputError(
            "{table}: '{dbh}' (median {d:.4g}) may be in inches, since the trees are counted for "
            "an acre. Say which with {dbh_option} in or cm.",
            **about,
        )


def _refuse_saplings(table: Table, dbh: Measure, height: Measure, years: float) -> None:
    """Saplings in millimetres and decimetres look like timber, but for their age."""
    d, h = known_median(dbh.values), known_median(height.values)
    if d >= _LEAST_SAPLING and h >= _LEAST_SAPLING and d > _FASTEST_CM_A_YEAR * years:
        raise InputError(
            "{table}: '{dbh}' (median {d:.4g}) is too thick for an age of {years:.3g} years, as if "
            "sizes were in millimetres and decimetres. Give their units with --dbh-unit and "
            "--height-unit, or if the ages are classes, give --age none.",
            table=table.name,
            dbh=dbh.field,
            d=d,
            years=years,
        )


def conversion_text(table: Table, field: str, size: str, unit: str, *, trees: bool = False) -> str:
    names = {
        "m": tr("metres"),
        "dm": tr("decimetres"),
        "cm": tr("centimetres"),
        "mm": tr("millimetres"),
        "in": tr("inches"),
        "ft": tr("feet"),
        "girth": tr("a girth in centimetres"),
        "mu": tr("an amount for a mu"),
        "acre": tr("an amount for an acre"),
        WHOLE_STAND: tr("an amount for the whole stand"),
        "ha": tr("one for a hectare"),
    }
    options = (
        _unit_options(trees).values() if size in SIZES else [f"--{size}-unit".replace("_", "-")]
    )
    return tr(
        "{table}, field '{field}' is read as {unit} and converted to {standard}; the field itself "
        "is not changed. If its unit is another, give {options}.",
        table=table.name,
        field=field,
        unit=names[unit],
        standard=names[next(iter(UNITS[size]))],
        options=tr(" and ").join(options),
    )


def _unit_options(trees: bool) -> dict[str, str]:
    return {f"{size}_option": f"--{'tree-' * trees}{size}-unit" for size in SIZES}


def _judge(
    table: Table, dbh: Measure, height: Measure, age: Floats | None, *, trees: bool
) -> tuple[str, str]:
    d, h = known_median(dbh.values), known_median(height.values)
    slenderness = known_median(without_bamboo(table, dbh.values, height.values) / dbh.values)
    years = np.nan if age is None else known_median(age)
    if dbh.unit == "auto" and d < _THINNEST_CM and not h < 2 and len(table) >= _MIN_STANDS_TO_DOUBT:
        raise InputError(
            "{table}, field '{dbh}' has a median of {d:.2g}, as if in metres. Convert it to "
            "centimetres, or if it is in those, give {dbh_option} cm.",
            **_unit_options(trees),
            table=table.name,
            dbh=dbh.field,
            d=d,
        )
    # Saplings and open-grown trees have any slenderness, so only size refutes a tree field's name.
    few = len(table) < _MIN_TREES_TO_DOUBT_A_NAME
    dbh_units = dbh.candidates(CENTIMETRES, trusted=trees and (few or not d > _MAX_DBH_CM))
    height_units = height.candidates(METRES, trusted=trees and (few or not h > _MAX_HEIGHT_M))
    if height_units == ["ft"] and dbh.unit == "auto" and len(dbh_units) > 1:
        dbh_units = ["in", "cm"]
    standard = dbh_units[0], height_units[0]
    if len(dbh_units) == len(height_units) == 1 or (dbh.unit != "auto" and np.isnan(h)):
        return standard
    stated = dbh.is_stated(CENTIMETRES)

    def fits(units: tuple[str, str]) -> bool:
        to_cm, to_m = UNITS["dbh"][units[0]], METRES[units[1]]
        low, high = _POSSIBLE_SLENDERNESS if units == standard else _USUAL_SLENDERNESS
        high = min(high, _MAX_TREE_SLENDERNESS) if trees else high
        ratio = slenderness * to_m / to_cm
        too_small = units != standard and (d * to_cm < (1 if trees else 2) or h * to_m < 2)
        giants = 1.5 if units == standard and years > 150 else 1
        too_large = d * to_cm > giants**2 * _MAX_DBH_CM or h * to_m > giants * _MAX_HEIGHT_M
        too_large |= not stated and dbh.thickest * to_cm > _THICKEST_ON_A_PLOT_CM
        low = _OPEN_GROWN_SLENDERNESS if stated and units == standard else low
        # Feet over centimetres, or metres over inches. Only low stands are that slender.
        low_stand = h * to_m <= _LOW_STAND_M[stated]
        high = high if low_stand else min(high, _MAX_TALL_SLENDERNESS)
        return not (too_small or too_large or ratio < low or ratio > high)  # NaN objects to nothing

    def forced(units: tuple[str, str]) -> bool:
        return (units[0] == standard[0] or d > 0) and (units[1] == standard[1] or h > 0)

    pairs = [(a, b) for a in dbh_units for b in height_units]
    fitting = [units for units in pairs if forced(units) and fits(units)]
    tall = h * METRES[standard[1]] > _USUAL_HEIGHT_M
    if standard not in fitting:
        # Of the rest, take the one that changes least, unless no tree grows that fast.
        fitting = [u for u in fitting if not h * METRES[u[1]] > FASTEST_M_A_YEAR * years][:1]
    elif not tall or years >= 50 or (trees and stated):  # 50 m takes a lifetime, 50 dm a decade
        fitting = [standard]
    elif years <= 20:
        fitting = fitting[1:]
    if trees and not stated and _tree_sizes_are_ambiguous(fitting, dbh.values, h, slenderness):
        fitting = []
    if not (fitting or tall or trees) and len(table) < _MIN_STANDS_TO_DOUBT and not d > _MAX_DBH_CM:
        return standard  # each stand is judged by itself
    if len(fitting) != 1 and not height.field and stated:
        raise InputError(
            "{table}: '{dbh}' (median {d:.4g}) fits no forest in the unit that was given. Correct "
            "{dbh_option}, or name another field.",
            **_unit_options(trees),
            table=table.name,
            dbh=dbh.field,
            d=d,
        )
    if len(fitting) != 1 and not height.field:
        raise InputError(
            "{table}: the unit of '{dbh}' (median {d:.4g}) is unclear. Give it with {dbh_option}.",
            **_unit_options(trees),
            table=table.name,
            dbh=dbh.field,
            d=d,
        )
    if len(fitting) != 1:
        raise InputError(
            "{table}: the units of '{dbh}' (median {d:.4g}) and '{height}' (median {h:.4g}) are "
            "unclear. Give them with {dbh_option} and {height_option}.",
            **_unit_options(trees),
            table=table.name,
            dbh=dbh.field,
            height=height.field,
            d=d,
            h=h,
        )
    metres, centimetres = height.values * METRES[fitting[0][1]], dbh.values
    if fitting[0][1] != standard[1]:  # rows that were in metres all along are now too low
        low = (metres < BREAST_HEIGHT_M) & (centimetres > 0)
        _refuse_many(table, height.field, metres, low)
    return fitting[0]


def _tree_sizes_are_ambiguous(
    fitting: list[tuple[str, str]], dbh: Floats, height: float, slenderness: float
) -> bool:
    """Without an age or a basal area, feet pass for decimetres and millimetres for large trees."""
    if fitting == [("mm", "m")] and np.isnan(height):
        return bool(np.isfinite(dbh).sum() < 5)
    if fitting == [("cm", "dm")]:
        return height <= _USUAL_HEIGHT_FT
    if fitting != [("cm", "m")] or np.isfinite(slenderness) or np.isfinite(dbh).sum() < 5:
        return False
    return bool(np.nanquantile(dbh, 0.05) > _MAX_THIN_DBH_CM)


def refuse_mixture(table: Table, field: str, dbh_cm: Floats, height_m: Floats) -> None:
    """Stop when a large part of the heights is in other units, as when surveys were stacked."""
    feet = (without_bamboo(table, dbh_cm, height_m) > 25) & (
        height_m > _MAX_TALL_SLENDERNESS * dbh_cm
    )
    _refuse_many(table, field, height_m, feet | (height_m > 80))


def _refuse_many(table: Table, field: str, height_m: Floats, odd: Bools) -> None:
    if odd.sum() > max(2, 0.03 * np.isfinite(height_m).sum()):
        raise InputError(
            "{table}, field '{field}' seems to mix units: its median is {median:.4g} m, but "
            "{count:,} rows come to heights such as {value:.4g} m. Bring them to one unit.",
            table=table.name,
            field=field,
            median=known_median(height_m),
            count=int(odd.sum()),
            value=height_m[odd][0],
        )
