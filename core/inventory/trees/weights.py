"""The trees a hectare that a row stands for, by its plot's design and its count of trees."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats, group_extremes, known_median
from ...errors import InputError
from ...feedback import note
from ...io.table import Table
from ...options.field_names import best_fits
from ...options.trees import SurveyOptions
from ..keys import key_numbers
from ..missing import read_numbers, read_positive
from ..units import UNITS
from .measures import read_weight, weight_unit
from .roles import Roles, Survey

ROW_NUMBER = "_row_number"  # stands in for the numbers of trees that have none
_PLOT_M2 = (1, 600_000)  # from a seedling subplot to the largest mapped plots
_AREA_NAMES = ("plot_area", "plot_size", "样地面积", "标准地面积", "样方面积", "ydmj")
_IN_A_HECTARE = {
    "m2|m²|sqm|平方米": 10_000,
    "ha|hm2|hm²|公顷": 1.0,
    "mu|亩": UNITS["stems"]["mu"],
    "ac|acre|acres": UNITS["stems"]["acre"],
}
_SURELY_M2, _SURELY_NOT_MU = 10, 0.5
_COUNTS = ("tree_count|count", "株数|株数株|棵数")
# Beside a tree's number, these count its stems or its plot's trees.
_TALLIES = (
    "n_trees|num_trees|number_of_trees",
    "stem_count|stems|n_stems",
    "数量",
    "frequency|freq",
)
_PLOT_TOTAL = 5  # a count that all rows of a plot share is the plot's own, if it is this large


def plot_areas(source: Survey) -> dict[str, Floats]:
    """Return a field of the plots' areas as `plot_m2`, or as `plot_size` if its unit is open."""
    table, in_other_unit = source.table, source.options.weight_unit in ("mu", "acre")
    for endings, in_a_hectare in (*_IN_A_HECTARE.items(), ("", None)):
        ranks = [name + ending for name in _AREA_NAMES for ending in endings.split("|")]
        for field in filter(table.is_numeric, best_fits(table.columns, ranks)):
            if in_a_hectare and not in_other_unit:
                return {"plot_m2": read_positive(table, field) * 10_000 / in_a_hectare}
            return {"plot_size": read_positive(table, field)}
    return {}


def count_field(source: Roles) -> str | None:
    """Return the field that says how many trees each row stands for, as in a tally by class."""
    table = source.table
    if not best_fits(table.columns, (*_COUNTS, *_TALLIES)):
        return None
    survey = Survey(table, SurveyOptions.of(source.options, trees=table), source.preset)
    numbered = survey.search("tree") not in ([], [ROW_NUMBER])
    found = best_fits(table.columns, _COUNTS if numbered else (*_COUNTS, *_TALLIES))
    if not (found and table.is_numeric(field := found[0])) or field in survey.search("tree"):
        return None
    keys = [
        key for role in ("plot", "visit", "survey", "year", "date") for key in survey.search(role)
    ]
    count = read_numbers(table, field)
    visit = key_numbers((table, keys))[0] if keys else np.zeros(len(table), np.int64)
    least, most = group_extremes(visit, count)
    if np.mean(least[:-1] == most[:-1]) > 0.5 and known_median(most) >= _PLOT_TOTAL:
        return None
    # Counts for a hectare are called the same.
    if field not in best_fits(table.columns, _COUNTS) and known_median(count) >= 20:
        return None
    note("{table}: each row stands for the trees in '{field}'.", table=table.name, field=field)
    return field


def read_counts(table: Table, field: str) -> Floats:
    return np.nan_to_num(read_numbers(table, field), nan=1).clip(0)


def area_units(source: Survey) -> dict[str, float]:
    """Return how many of its unit make a hectare, for each role of a plot's area."""
    areas, unit = {"plot_m2": 10_000, "plot_ha": 1.0}, source.options.weight_unit
    if unit in ("mu", "acre") and not source.fields("weight"):
        return dict.fromkeys([*areas, "plot_size"], UNITS["stems"][unit])
    return areas


def weights(source: Survey, facts: Table, dbh_cm: Floats) -> Floats:
    """Return the trees a hectare that each row stands for; NaN if nothing says."""
    options, preset, areas = source.options, source.preset, area_units(source)
    if options.weight_unit in ("mu", "acre"):
        own = source.fields("weight") or areas.keys() & facts.columns.keys()
        if options.plot_area or options.plot_radii or not own:
            raise InputError(
                "--weight-unit is the unit of a field of weights or plot areas, but none is used. "
                "Leave it out, and give the plots' area in m² with --plot-area."
            )
    if options.plot_radii or options.radii_from_dbh:
        return _concentric(options.plot_radii, options.radii_from_dbh, dbh_cm)
    if options.plot_area:
        return np.full(len(dbh_cm), 10_000 / options.plot_area)
    if fields := source.fields("weight"):
        return read_weight(source.table, fields[0], weight_unit(source))
    if "plot_size" in facts and not areas.keys() & facts.columns.keys():
        areas = {"plot_size": _unit_by_size(source, facts.numbers("plot_size"), dbh_cm)}
    for role, in_a_hectare in areas.items():
        if role in facts:
            area = facts.numbers(role)
            _refuse_area(source, known_median(area) * 10_000 / in_a_hectare)
            return in_a_hectare / np.where(area > 0, area, np.nan)
    if preset.plot_m2:
        note("Plots are taken to be {area:g} m². If not, give --plot-area.", area=preset.plot_m2)
    return np.full(len(dbh_cm), 10_000 / (preset.plot_m2 or np.nan))


def _unit_by_size(source: Survey, area: Floats, dbh_cm: Floats) -> float:
    """Return how many of the unit of an area that names none make a hectare."""
    if not (usual := known_median(area)) < _SURELY_M2:
        return 10_000
    written = source.numbers("tree_dbh")
    inches = written is not None and known_median(dbh_cm / np.fmax(written, 1e-9)) > 2
    if source.options.weight_unit == "ha" or (usual < _SURELY_NOT_MU and not inches):
        return 1.0
    raise InputError(
        "{table}: its plots have an area of {area:g}, in a unit that is not named. Say which with "
        "--weight-unit ha, acre or mu, or give the area in m² with --plot-area.",
        table=source.table.name,
        area=usual,
    )


def _refuse_area(source: Survey, square_metres: float) -> None:
    if square_metres < _PLOT_M2[0] or square_metres > _PLOT_M2[1]:
        raise InputError(
            "{table}: its plots come to {area:g} m², so their area is in another unit than its "
            "field's name says. Call the field plot_area_m2 or plot_area_ha, whichever is true, "
            "or give the area in m² with --plot-area.",
            table=source.table.name,
            area=square_metres,
        )


def _concentric(
    radii_m: tuple[float, ...], from_dbh_cm: tuple[float, ...], dbh_cm: Floats
) -> Floats:
    limits = from_dbh_cm or (0.0,)
    if len(radii_m) != len(limits) or (np.diff([radii_m, limits]) <= 0).any():
        raise InputError(
            "--plot-radii and --radii-from-dbh need equally many values, both rising, such as "
            "5,10,15,25 and 7.5,12.5,22.5,42.5."
        )
    circle = np.maximum(np.digitize(dbh_cm, limits) - 1, 0)
    return 10_000 / (np.pi * np.array(radii_m)[circle] ** 2)
