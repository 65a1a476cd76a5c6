"""Finds a site field, and judges its unit and its marks for no value."""

from __future__ import annotations

import re
from typing import Literal

import msgspec
import numpy as np

from ..arrays import Bools, Floats, known_median
from ..errors import InputError, listing
from ..feedback import note, warn
from ..i18n import tr
from ..io.domains import is_range, label_unit
from ..io.table import Table
from ..options.field_names import is_chinese, plain_name
from ..units import CENTIMETRES, METRES, UNIT_WORDS
from .missing import is_missing_class, read_numbers
from .mixed_units import sample_of_parts
from .site_parts import DEEPEST_SOIL_M, Recoding, aspect_recoding, depth_recoding, slope_recoding
from .units import ASSUMED, CODED, CONVERTED, GIVEN, USUAL

NAMES = {
    "elevation": "elevation elev altitude altitudes altitud 海拔 海拔高 海拔高度 hai_ba hb",
    "slope": "slope gradient pendiente крутизна 坡度 po_du pd",
    "aspect_class": "aspect aspect_class slope_direction exposure orientación "
    "экспозиция 坡向 po_xiang px",
    "slope_position": "slope_position slope_pos site_position_meso 坡位 po_wei",
    "landform": "landform surface_expression 地貌 di_mao",
    "soil_type": "soil_type soil soil_group 土壤类型 土壤名称 土壤 tu_rang_lx trlx "
    "tu_rang_mc trmc почва tipo_suelo",
    "soil_texture": "soil_texture texture 土壤质地 tu_rang_zd trzd textura",
    "soil_depth": "soil_depth soil_thickness 土层厚度 土壤厚度 tu_ceng_hd tchd",
    "humus": "humus humus_depth humus_layer humus_thickness 腐殖质厚度 "
    "腐殖质层厚度 腐殖层厚度 fu_zhi_hd fzzhd fzchd",
    "soil_moisture": "soil_moisture_regime soil_moisture_regime_1",
    "soil_nutrients": "soil_nutrient_regime",
}
# Outside Chinese tables these are white pine and a mean diameter.
_SHORT_NAMES = {"slope_position": "pw", "landform": "dm"}
_DEPTHS = CENTIMETRES | {"dm": 10.0, "m": 100.0}
UNITS = {"elevation": {u: METRES[u] for u in ("m", "ft")}, "soil_depth": _DEPTHS, "humus": _DEPTHS}
_DEGREES = dict.fromkeys(("deg", "degrees", "度"), "degrees")
_ANGLE_ENDINGS = {
    "aspect_class": _DEGREES,
    "slope": _DEGREES
    | {"pct": "percent", "percent": "percent", "class": "classes", "级": "classes"},
}
CODED_SHARE = 0.9  # a stray value does not turn a field of codes into measurements
NO_SLOPE_CLASS = 9.0
_IN_DEGREES = ("坡度", "podu", "pd", "крутизна")  # by their national standards
_SLOPES_TO_JUDGE, _FINE_CELL_M = 20, 35


class SiteField(msgspec.Struct, frozen=True):
    """Where a table keeps a fact, and how. A `standard` column holds it as it was read before."""

    field: str
    coding: Literal["numbers", "classes", "own classes", "compass degrees", "slope classes"]
    standard: str | None = None
    unit: str = ""
    ranges: bool = False  # the cells are text such as `6-15`
    marks: tuple[float, ...] = ()  # for no value, besides those of `missing.py`
    signed: bool = False  # aspects run from -180 to 180
    reason: str = ""  # for the unit, unless its name gives it; see `unit_reason`
    recoding: Recoding | None = None  # of the parts that write it otherwise

    @property
    def is_category(self) -> bool:
        return self.coding in ("classes", "own classes", "compass degrees")


def find_field(table: Table, fact: str) -> tuple[str | None, str]:
    """Return the field of a fact, and the unit that its name gives, if any."""
    names = NAMES[fact].split()
    if fact in _SHORT_NAMES and is_chinese(table.columns):
        names.append(_SHORT_NAMES[fact])
    endings = {word: unit for unit in UNITS.get(fact, ()) for word in UNIT_WORDS[unit]}
    endings |= _ANGLE_ENDINGS.get(fact, {})
    order = dict.fromkeys([*(_DEGREES if fact == "slope" else ()), "", *endings])
    units = {plain_name(name + end): endings.get(end, "") for name in names for end in order}
    if (field := table.find(list(units))) is None:
        return None, ""
    sign = "percent" if "%" in field and fact == "slope" else ""
    sign = "degrees" if "°" in field and fact in _ANGLE_ENDINGS else sign
    return field, sign or units[plain_name(field)] or ("ft" if is_fia_feet(table, field) else "")


def is_fia_feet(table: Table, field: str) -> bool:
    """FIA's PLOT table has ELEV in feet. Stands that were summarised from it have metres."""
    of_fia = plain_name(field) == "elev" and all(table.find([n]) for n in ("STATECD", "INVYR"))
    return of_fia and not table.find(["n_trees"])


def depth_unit(depths: Floats) -> str:
    usual = known_median(depths)
    if usual <= DEEPEST_SOIL_M and np.quantile(depths, 0.95) < 10:
        return "m"
    return "mm" if usual > 100 * DEEPEST_SOIL_M else ""


def tell_of_unit(table: Table, field: str, unit: str) -> None:
    note(
        "{table}, field '{field}' is read as {unit} and converted. If its unit is another, end its "
        "name in that one, such as _cm or _deg.",
        table=table.name,
        field=field,
        unit=unit,
    )


def _limits(label: str) -> str:
    """Return the `8-15°` of `Steep (8-15°)`. Only the Chinese classes mean the same everywhere."""
    found = re.fullmatch(r"[^()]+\((.+)\)", label.strip())
    return found[1] if found and not is_chinese([label]) else label


def with_labels(table: Table, fact: str, source: SiteField) -> SiteField:
    """Return a field with the unit of its domain's labels or its ranges, if they have one."""
    labels = list(table.domains.get(source.field, {}).values())
    ranges = not labels and not table.is_numeric(source.field)
    if ranges:
        labels = [text for text in table.codes(source.field)[1] if not is_missing_class(text)]
    if fact == "slope" and label_unit(limits := list(map(_limits, labels))) and limits != labels:
        labels, ranges = limits, True
    unit = label_unit(labels)
    if unit is None or (ranges and not any(map(is_range, labels))):
        return source
    known = unit in UNITS.get(fact, ()) or unit in _ANGLE_ENDINGS.get(fact, {}).values()
    source = msgspec.structs.replace(source, ranges=ranges)
    return msgspec.structs.replace(source, unit=unit, reason=CODED) if known else source


def measured(table: Table, fact: str, source: SiteField) -> Floats:
    """Return numbers in the field's unit, with NaN for the marks. A range gives its middle."""
    values = as_written(table, fact, source)
    return source.recoding.applied(table, values) if source.recoding else values


def as_written(table: Table, fact: str, source: SiteField) -> Floats:
    if source.ranges:
        table = table.copy()
        written = table.domains.get(source.field) or {t: t for t in table.codes(source.field)[1]}
        labels = {
            code: "unknown" if text != "0" and is_missing_class(text) else _limits(text)
            for code, text in written.items()
        }
        table.domains = {source.field: labels}
    values = read_numbers(table, source.field)
    # `missing.py` doubts these, but here they are marks however near the other values lie.
    marks = [*source.marks, *(() if fact == "elevation" else (999,))]
    if fact == "slope" and source.unit != "percent":
        marks += [99, 99.9]
    return np.where(np.isin(values, marks), np.nan, values)


def with_recoding(table: Table, fact: str, source: SiteField, level: Bools) -> SiteField:
    """Return a field with any of its parts that are coded otherwise, and tell of those."""
    field = source.field
    plain = source.unit in ("", "degrees", "cm") and source.reason not in (GIVEN, CODED)
    if not plain or source.ranges or not table.is_numeric(field):
        return source

    def find(some: Table, level: Bools) -> Recoding | None:
        values = as_written(some, fact, source)
        if fact == "slope":
            chinese = plain_name(field) in _IN_DEGREES[:3]
            return slope_recoding(some, values, level, chinese=chinese)
        return (depth_recoding if fact == "soil_depth" else aspect_recoding)(some, values)

    # Gentle slopes look like classes, so their name has the last word.
    if fact == "slope" and source.unit:
        return source
    rows, some = sample_of_parts(table, field, "dem_slope")
    found = find(some, level[rows])
    if not (found := found and (found if some is table else find(table, level))):
        return source
    _tell_of_recoding(table, fact, field, found)
    return msgspec.structs.replace(source, recoding=found)


def _tell_of_recoding(table: Table, fact: str, field: str, found: Recoding) -> None:
    where = tr("where it is {highest:g} or less", highest=found.highest or 0)
    if parts := found.parts:
        named = {"field": parts.field, "parts": listing(parts.values)}
        where = tr("where '{field}' is {parts}", **named)
        where = tr("except where '{field}' is {parts}", **named) if found.outside else where
    read_as = {
        "aspect codes": tr("aspect codes, from 1 for north"),
        "slope classes": tr("slope classes"),
        "m": tr("metres"),
        "mm": tr("millimetres"),
        "unclear": tr("missing"),
    }
    advice = tr("Write all rows in one way, or run these in a table of their own.")
    if fact == "slope":
        advice = tr(
            "Write all rows in degrees. If they are, call the field slope_deg, or for stands give "
            "--slope-unit degrees."
        )
    warn(
        "{table}, field '{field}' seems to mix codes or units, and is read as {read_as} {where}. "
        "{advice}",
        table=table.name,
        field=field,
        read_as=read_as[found.coding],
        where=where,
        advice=advice,
    )


def positive(table: Table, fact: str, source: SiteField) -> Floats:
    values = measured(table, fact, source)
    return values[values > 0]


def elevation_marks(values: Floats) -> tuple[float, ...]:
    """Return 0 and -1 if all other elevations lie far above the sea."""
    others = values[np.isfinite(values) & (values != 0) & (values != -1)]
    far = len(others) and others.min() > np.clip(np.ptp(others), 30, 100)
    return (0.0, -1.0) if far else ()


def are_signed(aspects: Floats) -> bool:
    """Say whether aspects run from -180 to 180. A negative mark is no sign of that."""
    west = (aspects < 0) & (aspects >= -180) & ~np.isin(aspects, (-1, -9, -99))
    return bool(west.any() and not (aspects > 180).any())


def are_no_degrees(aspects: Floats, unit: str) -> bool:
    """Radians, cosines and codes of 16 sectors would all pass for north."""
    distinct = np.unique(aspects[np.isfinite(aspects)])
    if len(distinct) > 9 and np.abs(distinct).max() <= 17:
        return True
    small = len(distinct) > 1 and np.abs(distinct).max() <= 6.3
    return bool(small and not unit and (distinct % 1).any())


def slope_unit(table: Table, source: SiteField, level: Bools) -> tuple[str, str]:
    """Return the unit of a slope whose name does not give it, and the reason."""
    field, slope = source.field, measured(table, "slope", source)
    values, by_custom = slope[slope > 0], plain_name(field) in _IN_DEGREES
    if not len(values):
        return "degrees", USUAL
    shown = unit_by_other_slopes(table, source)
    if shown == "percent" or (not shown and _too_steep(values, by_custom=by_custom)):
        note(
            "{table}, field '{field}' is too steep for degrees, and is read as per cent. If these "
            "are degrees, call it slope_deg, or for stands give --slope-unit degrees.",
            table=table.name,
            field=field,
        )
        return "percent", CONVERTED
    # Chinese tables use one name for degrees and for classes.
    settled = shown or source.ranges or source.recoding or (values % 1).any()
    if settled or plain_name(field) not in _IN_DEGREES[:3]:
        return "degrees", CONVERTED if shown else USUAL if by_custom else ASSUMED
    return _degrees_or_classes(table, field, slope, level), USUAL


def _too_steep(values: Floats, *, by_custom: bool) -> bool:
    # Slopes in per cent run on past 90, where a slip among degrees stands alone.
    beyond, steep = (values > 90).mean(), ((values > 60) & (values <= 90)).mean()
    gentle, middle = np.quantile(values, [0.1, 0.5])
    if beyond >= 0.1 or (beyond and steep >= 0.02):
        return bool(middle < 200)
    # Soil slides from about 40°: a choice of steep stands may lie there, but not most of a forest.
    sliding = middle >= 40 and gentle < 25 and not by_custom
    return bool(len(values) >= _SLOPES_TO_JUDGE and (steep >= 0.1 or sliding))


def unit_by_other_slopes(table: Table, source: SiteField) -> str:
    """Return the unit that a DEM's slope or another field of slopes shows, if any."""
    field, slope = source.field, measured(table, "slope", source)
    by_custom = plain_name(field) in _IN_DEGREES
    for other in table.columns:
        if other == field or not re.search("(?i)slope|坡度", other) or not table.is_numeric(other):
            continue
        theirs = read_numbers(table, other)
        if (rows := (slope > 0) & (theirs >= 8)).sum() < _SLOPES_TO_JUDGE:
            continue
        ours, theirs = slope[rows], theirs[rows]
        if other != "dem_slope":
            in_percent = re.search("(?i)pct|percent|%", other)
            if _alike(
                percent_to_degrees(ours), percent_to_degrees(theirs) if in_percent else theirs
            ):
                return "percent"
            if _alike(ours, percent_to_degrees(theirs)):
                return "degrees"
        elif np.ptp(ours) and np.ptp(theirs) and np.corrcoef(ours, theirs)[0, 1] > 0.7:
            if 0.7 < np.median(ours / theirs) < 1.3:
                return "degrees"
            # Coarse cells flatten slopes, and would make any degrees look like per cent.
            fine = known_median(table.numbers_or_nan("dem_cell_m")) <= _FINE_CELL_M
            if fine and not by_custom and 0.9 < np.median(percent_to_degrees(ours) / theirs) < 1.5:
                return "percent"
    return ""


def percent_to_degrees(percent: Floats) -> Floats:
    return np.degrees(np.arctan(percent / 100))


def degrees_to_percent(degrees: Floats) -> Floats:
    return 100 * np.tan(np.radians(degrees))


def _alike(one: Floats, other: Floats) -> bool:
    return bool((np.abs(one - other) <= 1).mean() > 0.9)


def _degrees_or_classes(table: Table, field: str, slope: Floats, level: Bools) -> str:
    values = slope[slope > 0]
    above, within = np.unique(values[values > 6]), (values <= 6).mean()
    coded = within > 0.5 and (above == NO_SLOPE_CLASS).all()
    # Gentle slopes in degrees tail off through many values, where slips are few.
    if not coded and within < (0.75 if len(above) == 1 else 0.98):
        return "degrees"
    # No class is 0, and level ground is not of class 3 or more.
    if any(rows.sum() > 2 and level[rows].mean() > 0.5 for rows in (slope == 0, slope >= 3)):
        note(
            "{table}, field '{field}' is read as degrees, since its values on level ground "
            "are no slope classes. If they are, call it slope_class, or for stands give "
            "--slope-unit classes.",
            table=table.name,
            field=field,
        )
        return "degrees"
    if not coded:
        raise InputError(
            "{table}, field '{field}' holds 1 to 6, as slope classes do, but also {value:g}. "
            "Call it slope_deg or slope_class, or for stands give --slope-unit degrees or classes.",
            table=table.name,
            field=field,
            value=above[0],
        )
    note(
        "{table}, field '{field}' holds only 1 to 6, so it is read as slope classes, each at "
        "its middle in degrees. If these are degrees, call it slope_deg, or for stands give "
        "--slope-unit degrees.",
        table=table.name,
        field=field,
    )
    return "classes"


def are_codes(values: Floats, highest: int) -> bool:
    return len(values) > 0 and np.isin(values, np.arange(1, highest + 1)).mean() >= CODED_SHARE


def is_words(table: Table, field: str) -> bool:
    """Numbers with a unit or a stray word among them are not words, and reading them says so."""
    measure = re.compile(r"[\d.,]+ ?(?:[°度%]|[a-z]{1,2}|厘?米)?", re.IGNORECASE)
    return not table.is_numeric(field) and not any(map(measure.fullmatch, table.codes(field)[1]))
