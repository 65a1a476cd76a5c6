"""What is known of a plot visit: when, where and on what site. It may be in any of the tables."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Floats, Ints
from ...crs import WGS84
from ...errors import InputError
from ...feedback import warn
from ...io.table import Table
from ...options.environment import Coordinates
from ...options.trees import SurveyOptions, TreeFields
from ..keys import join_keys, key_numbers, key_text, rows_with_keys
from ..missing import read_numbers, read_positive
from ..plot_positions import distinct_places, sensible_lonlat
from ..site_units import elevation_marks
from .ground import aspect_deg, slope_pct
from .roles import Survey
from .visits import survey_ranks
from .weights import plot_areas

# These do not change, so one visit's value serves for the others.
LASTING = ("block", "lon", "lat", "stray", "elevation", "slope_pct", "aspect_deg")
_PLOT_NAMES = TreeFields.parameters()["plot"].known
_KEYS = ("plot", "visit", "condition", "survey")
_NUMBERS = ("interval", "plot_m2", "plot_ha", "stand_age", "lon", "lat", "elevation")


def read_facts(source: Survey) -> Table:
    """Return the keys and plot facts that a table has, under the names of their roles."""
    found = {role: source.text(role) for role in (*_KEYS, "block")}
    found |= {role: source.numbers(role) for role in _NUMBERS}
    if found["plot_m2"] is None and found["plot_ha"] is None:
        found |= plot_areas(source)
    ground = source.ground()
    found["slope_pct"] = slope_pct(source.table, ground)
    found["aspect_deg"] = aspect_deg(source.table, ground)
    found |= source.times()
    if found["interval"] is not None:
        found["interval"] = read_positive(source.table, source.fields("interval")[0])
    degrees = [*source.fields("lon"), *source.fields("lat")]
    lonlat = sensible_lonlat(source.table, degrees, source.options.coordinate_crs)
    if lonlat is not None:
        found |= _position(source.table, degrees, lonlat)
    if found["elevation"] is not None:
        marked = np.isin(found["elevation"], elevation_marks(found["elevation"]))
        found["elevation"] = np.where(marked, np.nan, found["elevation"]) * source.preset.length_m
    columns = {role: values for role, values in found.items() if values is not None}
    # The row numbers give the table its length even if it has none of the roles.
    return Table(columns | {"row": np.arange(len(source.table))}, source.table.name)


def _position(table: Table, fields: Sequence[str], lonlat: Floats) -> dict[str, Floats]:
    """Return `lon` and `lat`, and `stray` if some rows have a position that was not believed."""
    found = {"lon": lonlat[:, 0], "lat": lonlat[:, 1]}
    if (lost := np.isnan(found["lon"])).any():
        xy = np.array(
            [read_numbers(table, f) for f in fields] if fields[1:] else table.located.middles.T
        )
        found["stray"] = np.where(lost & (np.abs(xy).sum(axis=0) > 0), 1.0, np.nan)
    return found


def read_plots(source: Survey, trees: Survey, key: Sequence[str]) -> Table:
    """Return the facts of a plot table or layer, with gaps filled from the plot's other visits.

    `key` is the roles that identify a plot.
    """
    if source.options.plots_key or (source.options.plot and not source.fields("plot")):
        own = source.fields("plots_key")
        source.found["plot"] = own or list(filter(None, [source.table.find(_PLOT_NAMES)]))
    elif all(shared := [source.table.find([field]) for field in trees.fields("plot")]):
        source.found["plot"] = list(filter(None, shared))
    facts, preset = read_facts(source), source.preset
    if "visit" not in facts and "plot" not in facts:
        source.field("plots_key")
    if (lonlat := _place(source)) is not None:
        fields = [source.field("east"), source.field("north")]
        facts.columns |= Table(_position(source.table, fields, lonlat), "").columns
    if preset.relocated and (field := source.table.find([preset.relocated.field])):
        found_again = pc.is_in(source.table.trimmed(field), pa.array(preset.relocated.codes))
        facts.columns["moved"] = pc.invert(found_again)
    for survey in preset.surveys if "survey" in facts else ():
        rows = pc.equal(facts.columns["survey"], survey.name)
        for role in facts.columns.keys() & set(survey.ignore):
            facts.columns[role] = pc.if_else(rows, None, facts.columns[role])
    if "plot" in facts:
        require_key(facts, key)
        (plot,) = key_numbers((facts, key))
        for role in facts.columns.keys() & set(LASTING):
            facts.columns[role] = _filled(facts.columns[role], plot)
    return facts


def require_key(facts: Table, key: Sequence[str]) -> None:
    if "block" in key and "block" not in facts:
        raise InputError(
            "Plot numbers start again in each block, but {table} has no block field. Add it, or if "
            "a number does name one plot, give --block none.",
            table=facts.name,
        )


def _filled(column: pa.ChunkedArray, plot: Ints) -> pa.ChunkedArray:
    known = np.flatnonzero(pc.is_valid(column).to_numpy() & (plot >= 0))[::-1]
    first = np.full(plot.max() + 2, -1)
    first[plot[known]] = known
    return pc.coalesce(column, column.take(_nullable(first[plot])))


def _nullable(rows: Ints) -> pa.Array:
    """Return row numbers for Arrow's `take`, in which -1 takes NULL."""
    return pa.array(rows, mask=rows < 0)


def _place(source: Survey) -> Floats | None:
    """Return longitudes and latitudes from map coordinates, if that is what a table has."""
    table, given = source.table, source.options.coordinate_crs
    if (
        table.geometry
        or source.fields("lon")
        or not (source.fields("east") and source.fields("north"))
    ):
        return None
    stated = None if given else source.text("crs")
    if not given and stated is None:
        warn(
            "{table} does not say in what CRS its coordinates are, so plots get no longitude and "
            "latitude. Give it with --coordinate-crs.",
            table=table.name,
        )
        return None
    places, systems = (
        (np.zeros(len(table)), [given]) if stated is None else table.codes(source.field("crs"))
    )
    lonlat = np.full((len(table), 2), np.nan)
    for place, crs in enumerate(systems):
        rows = np.flatnonzero(places == place)
        fields = Coordinates(source.field("east"), source.field("north"), str(crs))
        if plots := distinct_places(table.take(rows), None, fields):
            lonlat[rows] = plots.table.located.centres(WGS84)[plots.of_tree]
    return lonlat


def matching_rows(
    trees: Table, plots: Table, plot: list[str], place: int, options: SurveyOptions
) -> pa.Array:
    """Return each tree's row in `plots`, or NULL. The trees are of survey `place`, from 0."""
    surveys = 1 + bool(options.second) + bool(options.third)
    keys = [["condition"], [*plot, "visit"], ["visit"], [*plot, "survey"], [*plot, "year"], plot]
    key = next((key for key in keys if all(role in trees and role in plots for role in key)), None)
    if key is None:
        raise InputError(
            "{table} has no field that identifies the plots of {trees}. Give the plot field the "
            "same name in both.",
            table=plots.name,
            trees=trees.name,
        )
    theirs, ours = join_keys((plots, key), (trees, key))
    usable = theirs >= 0
    dated = "year" in plots or "survey" in plots
    repeats = np.bincount(theirs + 1)[theirs + 1]
    if key == plot and surveys > 1 and dated and repeats[usable].max(initial=0) > 1:
        # A row for each visit: the earliest belongs to the first survey, and so on.
        times = plots.numbers("year") if "year" in plots else survey_ranks(plots, options)
        ranked = np.lexsort((times, theirs))
        rank = np.empty(len(plots), np.int64)
        rank[ranked] = np.arange(len(plots)) - np.searchsorted(theirs[ranked], theirs[ranked])
        usable &= (rank == place) & (repeats == surveys)
    theirs = np.where(usable, theirs, -1)
    _refuse_conflicts(plots, key, np.flatnonzero(usable), rows_with_keys(theirs, theirs)[usable])
    rows = rows_with_keys(ours, theirs)
    if (rows < 0).all():
        raise InputError(
            "No plot of {trees} (such as '{ours}') is in {table} (which has '{theirs}'). Check "
            "--plot and --plots-key.",
            trees=trees.name,
            table=plots.name,
            ours=key_text(trees, key, 0),
            theirs=key_text(plots, key, 0),
        )
    if (rows < 0).any():
        warn(
            "{table} has no row for {count:,} trees of {trees}, such as those of '{key}'.",
            table=plots.name,
            count=int((rows < 0).sum()),
            trees=trees.name,
            key=key_text(trees, key, int(rows.argmin())),
        )
    return _nullable(rows)


def _refuse_conflicts(plots: Table, key: Sequence[str], rows: Ints, chosen: Ints) -> None:
    """Rows of one key may repeat, as in FIA's PLOT table, so long as they say the same."""
    rows, chosen = rows[rows != chosen], chosen[rows != chosen]
    for role in sorted(plots.columns.keys() - {"row", *_KEYS}):
        one, other = plots.columns[role].take(rows), plots.columns[role].take(chosen)
        if (at := pc.index(pc.not_equal(one, other), True).as_py()) >= 0:
            raise InputError(
                "{table} has two rows for plot '{key}' that differ in {fact}: {one} and {other}. "
                "Keep one, or give both tables a year or visit field that tells them apart.",
                table=plots.name,
                key=key_text(plots, key, rows[at]),
                fact=role,
                one=one[at].as_py(),
                other=other[at].as_py(),
            )
