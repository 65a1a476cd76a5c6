"""What `prepare-trees` reports: where every live tree went, and how many died."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..glossary import field_aliases
from ..i18n import tr
from ..inventory.trees.prepare import PreparedTrees
from ..io.table import Table
from ..methods.labels import predictor_label
from .blocks import Block, Figure, Report, ReportFigure, ReportTable, Section
from .totals import Totals

MAX_PLOTS_SHOWN = 50


def annual_mortality(dead: Bools, years: Floats, weight: Floats) -> float:
    """Return the constant annual rate that gives the observed deaths over unequal intervals."""
    from scipy.optimize import brentq

    lengths, place = np.unique(years, return_inverse=True)
    stems, survivors = np.bincount(place, weight), weight[~dead].sum()
    # The bracket is a hair wide, as rounding may leave a forest without deaths just outside it.
    return max(float(brentq(lambda rate: stems @ (1 - rate) ** lengths - survivors, -1e-9, 1)), 0.0)


def _rates(trees: Table) -> dict[str, float]:
    dead, rates = trees.numbers("dead") == 1, {}
    weights = {"trees": np.ones(len(dead))}
    if "trees_per_ha" in trees:
        weights["stems"] = np.nan_to_num(trees.numbers("trees_per_ha"))
    for name, weight in weights.items():
        rates[f"dead_share_of_{name}"] = weight[dead].sum() / weight.sum()
        if "interval_years" in trees:
            years = trees.numbers("interval_years")
            rates[f"annual_mortality_of_{name}"] = annual_mortality(dead, years, weight)
    return rates


def prepared_report(prepared: PreparedTrees) -> Report:
    trees, disturbed = prepared.table, prepared.disturbed
    visit, names = disturbed.codes("plot_visit")
    counts, deaths = np.bincount(visit), np.bincount(visit[disturbed.numbers("dead") == 1])
    dropped = bool(len(names)) and not trees.flagged("disturbance").any()
    summary = {
        "preset": prepared.preset,
        "trees": len(trees),
        "deaths": int(trees.numbers("dead").sum()),
        "plots": len(trees.columns["plot"].unique()),
        "plot_visits": len(trees.columns["plot_visit"].unique()),
        **_rates(trees),
        "live_trees": prepared.fates,
        "ingrowth": prepared.ingrowth,
        "status": Totals.of(trees).status_counts(),
        "refused_fields": prepared.refused,
        "disturbed_left_out": dropped,
        "disturbed": [
            {"plot_visit": names[n], "trees": int(counts[n]), "deaths": int(deaths[n])}
            for n in np.argsort(-deaths, kind="stable")
        ],
    }
    return Report(summary, lambda: _sections(trees, summary))


def _sections(trees: Table, summary: dict[str, Any]) -> list[Section]:
    meanings = {
        "alive": tr("Survived"),
        "dead": tr("Died"),
        "felled": tr("Left out: felled or gone"),
        "lost": tr("Left out: not found again, or no longer in the sample"),
        "not_remeasured": tr("Alive at the plot's latest visit, so with no outcome yet"),
        "moved_plot": tr("Left out: the plot was not found again in the same place"),
        "ambiguous": tr("Left out: the tree's number is empty, repeated or changed"),
        "bad_interval": tr("Left out: years missing or impossible"),
        "no_dbh": tr("Left out: no DBH at the first visit"),
    }
    fates = [(meanings[fate], count) for fate, count in summary["live_trees"].items() if count]
    rates = {
        "dead_share_of_trees": tr("Sample trees that died"),
        "annual_mortality_of_trees": tr("Sample trees that died, a year"),
        "dead_share_of_stems": tr("Stems a hectare that died"),
        "annual_mortality_of_stems": tr("Stems a hectare that died, a year"),
    }
    size = tr(
        "The table has {trees:,} rows and {deaths:,} deaths, from {plot_visits:,} "
        "intervals on {plots:,} plots. {ingrowth:,} new trees were not at risk in the "
        "interval in which they appeared.",
        **summary,
    )
    per_cent = [(label, 100 * summary[key]) for key, label in rates.items() if key in summary]
    at_risk: list[Block] = [
        size,
        ReportTable(
            tr("What became of each live tree of a visit"), [tr("Fate"), tr("Trees")], fates
        ),
        tr(
            "A tree is counted at each visit that found it alive. So the survivors of a plot's "
            "last interval are counted again at its latest visit, and are not lost data."
        ),
        ReportTable(tr("Mortality"), ["", tr("Per cent")], per_cent),
        ReportFigure(tr("Deaths by DBH at the first visit"), lambda f: _draw_sizes(f, trees)),
    ]
    imputed = tr("{count:,} heights are imputed.", count=summary["status"].get("imputed_height", 0))
    sections = [
        Section(tr("Trees at risk"), at_risk),
        Section(tr("Fields"), [imputed, _field_table(trees)]),
    ]
    if hit := summary["disturbed"]:
        text = tr(
            "In {count:,} plot intervals nearly all trees died. They are left out."
            if summary["disturbed_left_out"]
            else "In {count:,} plot intervals nearly all trees died. They are kept.",
            count=len(hit),
        )
        rows = [list(visit.values()) for visit in hit[:MAX_PLOTS_SHOWN]]
        header = [tr("Plot visit"), tr("Trees"), tr("Deaths")]
        table = ReportTable(tr("Those with the most deaths"), header, rows)
        sections.append(Section(tr("Disturbance"), [text, table]))
    return sections


def _field_table(trees: Table) -> ReportTable:
    rows = []
    for field in trees.columns:
        if field in field_aliases() and trees.columns[field].type == "double":
            values = trees.numbers(field)
            if len(known := values[~np.isnan(values)]):
                label, empty = predictor_label(field), len(values) - len(known)
                rows.append([field, label, *np.quantile(known, [0, 0.5, 1]), empty])
    header = [tr("Field"), tr("Meaning"), tr("Least"), tr("Median"), tr("Greatest"), tr("Empty")]
    return ReportTable(tr("Measured and computed values"), header, rows)


def _draw_sizes(figure: Figure, trees: Table) -> None:
    dbh, dead = trees.numbers("dbh_cm"), trees.numbers("dead")
    size = (np.minimum(dbh, np.quantile(dbh, 0.99)) // 5).astype(np.int64)
    counts, deaths = np.bincount(size), np.bincount(size, dead)
    middle = 5 * np.flatnonzero(counts) + 2.5
    axes = figure.subplots()
    bars = axes.bar(middle, 100 * deaths[counts > 0] / counts[counts > 0], 4.4, color="#5b7f5b")
    axes.bar_label(bars, [f"{count:,}" for count in counts[counts > 0]], fontsize=7)
    axes.set_xlabel(tr("DBH (cm), with the trees of each class; the last class is open"))
    axes.set_ylabel(tr("Died in the interval (%)"))
