"""Which predictors a mortality model gets: the user's, or a default list. Leaks are refused."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..environment.variables import describe
from ..errors import InputError, listing
from ..feedback import note
from ..files.table import plain_name
from ..learning.inputs import MOST_EMPTY, environment_fields, is_category
from ..learning.predictors import Categories, Column, is_empty
from ..trees.competition import PLOT_NAMES, TREE_NAMES
from ..trees.leaks import leak, refuse_leak, survivor_sizes
from .tree_table import DBH, DERIVED, HEIGHT, SPECIES, TreeTable

SIZE = (DBH, "inv_dbh", "dbh_sq", HEIGHT, "slenderness", "crown_ratio_pct", "crown_width_m")
COMPETITION = (*TREE_NAMES, "hegyi")
STRUCTURE = (*PLOT_NAMES, "stand_age", "thinned", "ba_removed_m2ha", "stems_removed_ha")
FIELD_TERRAIN = ("elevation", "slope_pct", "aspect_cos", "aspect_sin")
_DEFAULTS = (
    *(DBH, "inv_dbh", SPECIES, HEIGHT, "slenderness", "crown_ratio_pct", "crown_width_m"),
    *("bal_m2ha", "plot_ba_m2ha", "bal_ratio", "rel_height", "hegyi"),
    *("plot_qmd_cm", "rel_spacing", "stand_age", "ba_removed_m2ha", "site_form"),
)
_TERRAIN_CLASSES = ("dem_aspect_class", "dem_position")
# Known only afterwards, or mere labels: they raise scores without raising skill.
_NEVER = re.compile(r"year\d?|period|shareremoved|tree(id|no)?|f?id|fold|pdead|preddead|disturbed")


@dataclass(frozen=True)
class Choice:
    columns: dict[str, Column]
    meanings: dict[str, str]
    named: bool
    site: tuple[str, ...] = ()  # default site and climate predictors, which are screened


def topic(meaning: str) -> str:
    """Return what a predictor is about, as the drivers of risk are named."""
    topics = {"size": SIZE, "species": [SPECIES], "crowding": COMPETITION + STRUCTURE}
    found = next((name for name, members in topics.items() if meaning in members), None)
    variable = describe(meaning)
    return found or (
        variable.group if variable else "terrain" if meaning in FIELD_TERRAIN else "other"
    )


def named_predictors(trees: TreeTable, names: Sequence[str], categories: Sequence[str]) -> Choice:
    table = trees.table
    barred = {trees.field(option) for option in ("dead", "plot", "block", "visit", "interval")}
    columns, meanings = {}, {}
    for name in names:
        standard = name not in table and not table.find([name]) and trees.has(name.lower())
        field = name.lower() if standard else table.named(name)
        if field in barred or _NEVER.fullmatch(plain_name(field)):
            raise InputError(
                "{table}, field '{field}' cannot be a predictor. Outcomes, intervals, survey "
                "years, identifiers and later felling raise scores without raising skill.",
                table=table.name,
                field=field,
            )
        meaning = meanings[field] = field if standard else trees.meaning_of(field)
        categorical = not standard and is_category(table, field, categories)
        column = columns[field] = trees.column(meaning, categorical=categorical)
        refuse_leak(table.name, field, **_evidence(trees, column))
    return Choice(columns, meanings, named=True)


def default_predictors(
    trees: TreeTable, joined: Sequence[str], allowed: Callable[[str], bool]
) -> Choice:
    """Take what the table has of size, species, competition, site and climate."""
    table, known = trees.table, np.isfinite(trees.outcome)
    dead = trees.outcome[known] == 1
    trees.required("tree_dbh")
    for meaning in filter(trees.has, (HEIGHT, "crown_ratio_pct", "crown_width_m")):
        emptied = trees.emptied[meaning] = np.zeros(len(table), dtype=bool)
        values, dbh = trees.numbers(meaning)[known], trees.numbers(DBH)[known]
        emptied[known] = survivor_sizes(dead, values, dbh)
    # Plots are few, and these classes only repeat the numbers that they were cut from.
    site = [f for f in environment_fields(table, joined) if f not in _TERRAIN_CLASSES]
    if "dem_elev" not in site:
        site += FIELD_TERRAIN
    columns, sparse, leaking = {}, [], []
    for meaning in filter(allowed, filter(trees.has, [*_DEFAULTS, *site])):
        column = trees.column(meaning, categorical=meaning in table and is_category(table, meaning))
        if is_empty(column[known]).mean() > MOST_EMPTY:
            sparse.append(meaning)
        elif leak(**_evidence(trees, column)):
            leaking.append(meaning)
        else:
            columns[meaning] = column
    if DBH in leaking:
        refuse_leak(table.name, trees.required("tree_dbh"), **_evidence(trees, trees.numbers(DBH)))
    if sparse:
        note(
            "Not used, since over a tenth of the trees lack them: {fields}.", fields=listing(sparse)
        )
    if leaking:
        note("Not used, since they give the outcome away: {fields}.", fields=listing(leaking))
    if not trees.has("bal_m2ha"):
        note(
            "{table} has no competition fields. prepare-trees computes them with the trees that "
            "were later felled, which this table may lack.",
            table=table.name,
        )
    return Choice(
        columns, {name: name for name in columns}, False, tuple(n for n in site if n in columns)
    )


def inputs_of(meaning: str) -> tuple[str, ...]:
    """Return the measurements that a predictor is made from."""
    return DERIVED[meaning][0] if meaning in DERIVED else (meaning,)


def _evidence(trees: TreeTable, column: Column) -> dict[str, Any]:
    """Return what the leak check needs of the trees whose outcome is known."""
    known = np.isfinite(trees.outcome)
    return {
        "dead": trees.outcome[known] == 1,
        "values": (column.codes if isinstance(column, Categories) else column)[known],
        "categorical": isinstance(column, Categories),
        "plot": trees.plot[known],
    }


def stands_can_supply(meaning: str) -> bool:
    """Say whether an ordinary stand table, once joined, has a predictor or can recover it."""
    only_on_plots = ("crown_ratio_pct", "crown_width_m", "hegyi", "ba_removed_m2ha", "site_form")
    return meaning not in (*only_on_plots, "stand_age", *FIELD_TERRAIN)
