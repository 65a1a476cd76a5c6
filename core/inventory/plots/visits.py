"""Picks one visit of each plot from the records of any inventory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrays import Bools, Floats, Ints, group_extremes, renumber
from ...errors import InputError, listing
from ...feedback import note, quietly
from ...io.reading import read_table
from ...io.table import Table
from ...options.field_names import plain_name
from ...options.parameters import OFF
from ...options.plots import PlotOptions
from ...options.trees import SurveyOptions
from ..fields import is_off
from ..keys import key_numbers, key_text
from ..missing import read_numbers
from ..trees.census import find_status
from ..trees.dated_fields import with_dated_fields
from ..trees.paired_fields import with_paired_fields
from ..trees.plot_facts import matching_rows, read_plots
from ..trees.presets import choose_preset
from ..trees.reading import Trees
from ..trees.roles import Survey
from ..trees.schema import TreeSchema
from ..trees.status import ALIVE, DEAD, LOST, NEW, has_status
from ..trees.surveys import Records, read_records
from ..trees.times import FIRST_YEAR
from ..trees.visits import (
    BARE_YEAR_NAMES,
    are_cohorts,
    combined,
    number_plots,
    order_visits,
    tell_of_cohorts,
    warn_of_undated,
)
from ..trees.weights import ROW_NUMBER
from .fia import Forest, read_forest

LATEST, FIRST, ALL = "latest", "first", "all"
_LATER_HEIGHTS = ("height2_m|height_m2|height2|h2|ht2", "本期树高|后期树高")


@dataclass(frozen=True)
class PlotVisits:
    """The records of the chosen visits, each with its `stand`, numbered from 0.

    A record's `plot_row` and `condition_row` are its rows in those of the `plot_tables`.
    """

    table: Table
    stand: Ints
    live: Bools
    records: Records
    plot_tables: dict[str, Survey]
    left_out: int  # the other visits
    forest: Forest


def read_plot_visits(options: PlotOptions) -> PlotVisits:
    opened = {
        name: read_table(path, options.encoding)
        for name in ("trees", "plots", "conditions")
        if (path := getattr(options, name))
    }
    which = options.which_visit.casefold()
    reading, spans = _of_one_visit(SurveyOptions.of(options, **opened), which)
    records = read_records(reading)
    reading = SurveyOptions.of(reading, block=records.first.options.block)
    table, plot_tables = _with_plots(records, _of_trees(records), reading)
    plot = number_plots(table, records.plot_key, reading, wide=spans)
    table, plot = table.take(np.flatnonzero(plot >= 0)), plot[plot >= 0]
    if _has_planting_years(records.first, table, plot):
        del table.columns["year"]
    visit, _, undated = order_visits(table, plot, reading, None, wide=spans)
    live = np.isin(table.numbers("state"), (ALIVE, NEW))
    dated = _with_undated(plot, visit, undated, live)
    chosen = _chosen(table, plot, dated, which)
    rows = np.flatnonzero(chosen)
    table, stand, live = table.take(rows), renumber(dated[rows]), live[rows]
    if ROW_NUMBER not in records.first.table:
        _refuse_repeats(table, np.where(live, stand, -1))
    left_out = len(np.unique(dated[~chosen & np.isfinite(dated)]))
    forest = read_forest(table, stand, live, records.first, plot_tables.get("condition_row"))
    return PlotVisits(table, stand, live & ~forest.outside, records, plot_tables, left_out, forest)


def _of_one_visit(options: SurveyOptions, which: str) -> tuple[SurveyOptions, bool]:
    """Return options that read each row as of one visit, and say whether rows span two."""
    table, changes = read_table(options.trees).copy(), dict[str, Any]()
    with quietly():
        source = Survey(table, options, choose_preset(options, table))
        source = with_dated_fields(with_paired_fields(source))
        first, later = source.fields("tree_dbh"), source.fields("later_dbh")
        both = bool(first and later and first != later)
        timed = any(map(source.fields, ("later_year", "later_date", "first_status")))
        outcome = source.fields("dead") and (source.fields("interval") or "plot_visit" in table)
        spans = {"auto": bool(both or timed or outcome), "wide": True}.get(options.layout, False)
        if is_off(options.tree) or not (options.tree or source.fields("tree")):
            table.columns[ROW_NUMBER] = pa.chunked_array([np.arange(len(table))])
            changes["tree"] = ROW_NUMBER
    if spans and both and which != FIRST:
        if which != LATEST:
            raise InputError(
                "{table} has two visits on a row, so --which-visit must be first or latest.",
                table=table.name,
            )
        note(
            "{table} has two visits on a row. The later is used, with DBH from '{field}'; "
            "--which-visit first takes the earlier.",
            table=table.name,
            field=later[0],
        )
        changes |= _later_fields(source)
    elif spans:
        note(
            "{table} has remeasured trees. Their sizes are those of the first visit, so all that "
            "lived then are counted.",
            table=table.name,
        )
        changes |= _first_fields(source)
        dated = source.found.get("later", ())
        table.columns = {name: c for name, c in table.columns.items() if name not in dated}
    return SurveyOptions.of(options, trees=table, layout="stacked", **changes), spans


def _first_fields(source: Survey) -> dict[str, str | None]:
    status = "+".join(source.fields("first_status"))
    fields = {"tree_dbh": source.field("tree_dbh"), "status": status or OFF}
    return {**fields, "dead": None if status else OFF}


def _later_fields(source: Survey) -> dict[str, str | None]:
    fields: dict[str, str | None] = {"tree_dbh": source.field("later_dbh")}
    if time := source.fields("later_date") or source.fields("later_year"):
        fields["year"] = time[0]
    # The heights of a Chinese tally sheet are today's. Elsewhere they go with the first DBH.
    own = source.fields("tree_height") == ["树高"] and source.preset.recognised_by
    if not (source.options.tree_height or source.named_years or own):
        later = source.found.get("later_height") or [source.table.find(_LATER_HEIGHTS) or OFF]
        fields["tree_height"] = later[0]
    return fields


def _of_trees(records: Records) -> Table:
    """Return the records with what only a table of one visit has: other words for dead."""
    table, source = records.table.copy(), records.first
    raw, state = source.table, table.numbers("state")
    with quietly():
        coded = has_status(source) or OFF in (source.options.status, source.options.dead)
    if not coded and (
        status := find_status(Trees(raw, TreeSchema({}, {})), None, remeasured=False)
    ):
        state[~status.live(raw)] = DEAD
    weight = table.numbers("weight")
    if (field := source.fields("weight")) and not (
        source.options.plot_area or source.options.plot_radii
    ):
        # Site trees, and those outside the plot or its forest, are listed but not sampled.
        unmeasured = np.isnan(weight) & np.isnan(table.numbers("dbh_cm"))
        unsampled = (read_numbers(raw, field[0]) == 0) | unmeasured
        state[unsampled & np.isin(state, (ALIVE, NEW))] = LOST
    elif "count" in table:
        state[table.numbers("count") == 0] = DEAD
    table.columns |= Table({"state": state}, "").columns
    # Without --plots, map coordinates may be on the trees' rows. A bare x and y are the stem's.
    placed = (
        source.options.coordinate_crs
        or source.search("crs")
        or source.search("east") != source.search("stem_x")
    )
    if "lon" not in table and placed and not source.options.plots:
        facts = read_plots(source, source, records.plot_key)
        table.columns |= {name: facts.columns[name] for name in ("lon", "lat") if name in facts}
    return table


def _with_plots(
    records: Records, trees: Table, options: SurveyOptions
) -> tuple[Table, dict[str, Survey]]:
    """Add each record's rows in the plot tables, and a record for each plot that has none."""
    sources, key, empty = {}, records.plot_key, []
    for name, given in (("plot_row", options.plots), ("condition_row", options.conditions)):
        if not given:
            continue
        source = sources[name] = Survey(read_table(given), options, records.preset)
        with quietly():
            facts = read_plots(source, records.first, key)
            rows = matching_rows(trees, facts, key, 0, options)
        trees.columns[name] = pa.chunked_array([rows])
        if name == "plot_row" and "plot" in facts:
            (plot,) = key_numbers((facts, key))
            spare = ~np.isin(plot, plot[rows.drop_null().to_numpy()]) & (plot >= 0)
            if "survey" in facts and "survey" in trees:
                spare &= np.isin(facts.texts("survey"), trees.codes("survey")[1])
            facts.columns[name] = facts.columns["row"]
            facts.columns |= Table({"state": np.full(len(facts), float(LOST))}, "").columns
            empty.append(pa.table(facts.take(np.flatnonzero(spare)).columns))
    data = pa.concat_tables([pa.table(trees.columns), *empty], promote_options="permissive")
    columns = dict(zip(data.column_names, data.columns, strict=True))
    return Table(columns | {"file": columns["file"].fill_null(0)}, trees.name), sources


def _has_planting_years(source: Survey, table: Table, plot: Ints) -> bool:
    field = source.table.find(BARE_YEAR_NAMES)
    if not field or source.options.year or source.found.get("year") != [field] or "survey" in table:
        return False
    tag = np.full(len(table), -1) if ROW_NUMBER in source.table else table.codes("tree")[0]
    if found := are_cohorts(plot, table.numbers("year"), tag, table.numbers("dbh_cm")):
        tell_of_cohorts(table, field)
    return found


def _with_undated(plot: Ints, visit: Ints, undated: Bools, live: Bools) -> Floats:
    """Give a few undated rows to their plot's only visit. Where that is unsure, they get NaN."""
    first, last = (end[plot] for end in group_extremes(plot, np.where(undated, np.nan, visit)))
    few = 3 * np.bincount(plot, live & undated) <= np.bincount(plot, live)
    only = np.where((first == last) & few[plot], first, np.nan)
    found = np.where(undated & np.isfinite(first), only, visit)
    warn_of_undated(np.isnan(found) & live)
    return found


def _chosen(table: Table, plot: Ints, visit: Floats, which: str) -> Bools:
    """Mark the rows of the visits that are asked for. Those of the visit NaN never are."""
    surveys = table.codes("survey") if "survey" in table else (np.full(len(table), -1), ())
    named = np.array([*(plain_name(name) == plain_name(which) for name in surveys[1]), False])
    years = np.floor(table.numbers_or_nan("year"))
    if named.any():
        visit = np.where(named[surveys[0]], visit, np.nan)
    elif which.isdigit() and (early := years <= int(which)).any():
        visit = np.where(np.isin(visit, visit[early]), visit, np.nan)
    elif which not in (LATEST, FIRST, ALL):
        known = np.unique(years[years >= FIRST_YEAR]).astype(int).astype(str)
        raise InputError(
            "{table} has no visit '{value}'. Give --which-visit one of: {choices}.",
            table=table.name,
            value=which,
            choices=listing([LATEST, FIRST, ALL, *surveys[1], *known], most=40),
        )
    if which == ALL:
        return np.isfinite(visit)
    chosen = visit == group_extremes(plot, visit)[which != FIRST][plot]
    if which == LATEST and len(several := np.unique(plot[~chosen & np.isfinite(visit)])):
        note(
            "{table}: {count:,} plots have several visits, and the latest of each is used. Choose "
            "another with --which-visit.",
            table=table.name,
            count=len(several),
        )
    if len(later := np.setdiff1d(plot, plot[chosen])):
        note(
            "Plots without the visit '{value}' are left out: {count:,}.",
            value=which,
            count=len(later),
        )
    return chosen


def _refuse_repeats(table: Table, stand: Ints) -> None:
    """Stop if most live trees are listed twice, as visits that nothing tells apart would be."""
    roles = [role for role in ("subplot", "tree", "stem") if role in table]
    tree = combined(stand, key_numbers((table, roles))[0])
    tree[table.columns["tree"].is_null().to_numpy()] = -1
    twice = (np.bincount(tree + 1)[tree + 1] > 1) & (tree >= 0)
    if 2 * twice.sum() > (stand >= 0).sum():
        raise InputError(
            "{table}: most tree numbers occur twice in one visit of a plot, such as '{key}'. Name "
            "the field that tells them apart: --survey or --year for visits, --block where plot "
            "numbers start again, or --stem. If each row is another stem, give --tree none.",
            table=table.name,
            key=key_text(table, ["plot", "tree"], int(twice.argmax())),
        )
