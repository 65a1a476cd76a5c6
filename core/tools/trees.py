"""Parameters that say where a tree table keeps its facts, and the tool that prepares one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .declaration import Options, option


def _tree_field(label: str, help: str, *known: str, **details: Any) -> Any:
    return option("field", label, help, parent="trees", known=known, **details)


@dataclass(frozen=True)
class TreeFields(Options):
    """The fields of the table `trees`, which the tool itself declares."""

    dead: str | None = _tree_field(
        "Died",
        "1 if the tree died in the interval, 0 if it survived.",
        "dead",
        "died|is_dead|death",
        "mortality|mort",
    )
    plot: str | None = _tree_field(
        "Plot",
        "The permanent plot, the same in all intervals. Whole plots are held out for scoring.",
        "plot",
        "plot_id|plot_no|plot_number|plot_code|样地号",
        "id_unique_code|plt_cn|estadillo|parcela",
    )
    block: str | None = _tree_field(
        "Block", "A group of plots, such as a district or map sheet.", "block", "block_id"
    )
    visit: str | None = _tree_field(
        "Plot visit",
        "The plot at the start of one interval. Trees compete within it.",
        "plot_visit",
        "visit_id",
        advanced=True,
    )
    interval: str | None = _tree_field(
        "Interval (years)",
        "Years between the two visits. Without it, mortality is not an annual rate.",
        "interval_years",
        "interval|remper",
        "years|period_years",
        numeric=True,
    )
    weight: str | None = _tree_field(
        "Trees a hectare",
        "The number of trees a hectare that the row stands for (its expansion factor).",
        "trees_per_ha",
        "tph|trees_ha|expansion_factor|density_factor|expf",
        "weight",
        numeric=True,
    )
    tree_dbh: str | None = _tree_field(
        "Tree DBH (cm)",
        "Diameter at breast height at the first visit.",
        "dbh_cm",
        "dbh1_cm|dbh_cm1|dbh1|前期胸径",
        "dbh|胸径",
        "diameter|diameter_cm|d_cm",
        "d",
        numeric=True,
    )
    tree_height: str | None = _tree_field(
        "Tree height (m)",
        "Total height at the first visit.",
        "height_m",
        "height1_m|height_m1|height1|h1|前期树高",
        "height|树高",
        "total_height|h_m",
        "h|ht",
        numeric=True,
    )
    tree_species: str | None = _tree_field(
        "Tree species",
        "The species' name or code.",
        "species",
        "species_name|sp_name|latin|树种",
        "species_code|sp_code|spcd",
        "sp|spp",
    )
