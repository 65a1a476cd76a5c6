"""The options that say where tree tables keep their facts."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .parameters import Encoding, Options, option

PRESETS = Path(__file__).resolve().parents[2] / "resources" / "tree_presets"


def _tree_field(label: str, help: str, *known: str, **details: Any) -> Any:
    return option("field", label, help, parent="trees", known=known, **details)


def _codes(label: str, help: str) -> Any:
    return option("texts", label, help, parent="trees", advanced=True)


def _expert_choice(label: str, help: str, *choices: str) -> Any:
    return option("choice", label, help, choices[0], choices=choices, parent="trees", advanced=True)


@dataclass(frozen=True)
class TreeFields(Options):
    """The fields of the table `trees`, which the tool itself declares, and their units."""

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
        "interval_months",
        "interval_days",
        "years|period_years",
        "间隔期|间隔年数|调查间隔期|复查间隔期|间隔期年",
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
    tree_dbh_unit: str = _expert_choice(
        "Unit of tree DBH",
        "With auto, a preset, the field's name or its values decide.",
        *("auto", "cm", "mm", "in"),
    )
    tree_height_unit: str = _expert_choice(
        "Unit of tree height",
        "With auto, a preset, the field's name or its values decide.",
        *("auto", "m", "dm", "cm", "ft"),
    )
    weight_unit: str = _expert_choice(
        "Area that weights refer to",
        "With auto, the preset or the field's name decides; else it is a hectare.",
        *("auto", "ha", "acre", "mu"),
    )


@dataclass(frozen=True)
class SurveyOptions(TreeFields, Encoding):
    """The raw tables of remeasured plots, and how to link their visits."""

    trees: Path = option(
        "table", "Trees", "The trees of all visits, or those of the first survey.", required=True
    )
    second: Path | None = option(
        "table", "Second survey", "The trees of the next survey, if they have their own table."
    )
    third: Path | None = option(
        "table", "Third survey", "The trees of the survey after that.", advanced=True
    )
    plots: Path | None = option(
        "table", "Plots", "A table or layer of plots or plot visits: place, years, size and site."
    )
    conditions: Path | None = option(
        "table",
        "Conditions",
        "For US FIA data, the COND table, which has slope, aspect and stand age.",
        advanced=True,
    )
    plots_key: str | None = option(
        "field",
        "Plot field of the plots",
        "Left out, the field named as in the trees, else a well-known name.",
        parent="plots",
        advanced=True,
    )
    preset: str = option(
        "choice",
        "Inventory",
        "Whose field names, codes and units the tables have. With auto, the fields decide.",
        "auto",
        choices=("auto", *sorted(file.stem for file in PRESETS.glob("*.toml"))),
    )
    preset_file: Path | None = option(
        "file", "Own preset", "A preset for another inventory.", extension="toml", advanced=True
    )
    layout: str = _expert_choice(
        "Layout of a single table",
        "wide has both visits on one row; stacked has a row for each visit of a tree.",
        *("auto", "wide", "stacked"),
    )
    tree: str | None = _tree_field(
        "Tree number",
        "The tree's number or tag within its plot.",
        "tree",
        "tree_id|tree_no|tree_number|样木号",
        "tag|stem_id",
    )
    stem: str | None = _tree_field(
        "Stem number",
        "Tells apart the stems of a forked tree, which share its number.",
        "stem_id",
        "stem_tag",
        "stem_no|stem_number",
        "stem",
        advanced=True,
    )
    previous: str | None = _tree_field(
        "Previous tree number",
        "Its number at the visit before, where trees are renumbered.",
        "previous_tree|prev_tree|prev_tree_id",
        advanced=True,
    )
    status: str | None = _tree_field(
        "Tree status",
        "Whether the tree was alive, dead, felled and so on; with both visits on a row, at the "
        "second.",
        "status2",
        "fate|outcome",
        "status|tree_status|status_code",
    )
    first_status: str | None = _tree_field(
        "Tree status at the first visit",
        "For a table with both visits on a row. Left out, trees with a first DBH were alive.",
        "status1|prev_status",
        advanced=True,
    )
    tree_quality: str | None = _tree_field(
        "Tree quality class",
        "The tree's quality or vigour class; with both visits on a row, at the first.",
        "tree_quality1",
        "quality1|quality_class1|quality_wood1|prev_quality",
        "vigour1|vigor1|vigour_class1|vigor_class1|prev_vigour|prev_vigor",
        "前期林木质量",
        "tree_quality",
        "quality_class",
        "quality_wood",
        "vigour_class|vigor_class",
        "vigour|vigor",
        "quality",
        "林木质量",
        advanced=True,
    )
    alive_codes: tuple[str, ...] = _codes(
        "Codes of live trees", "Status codes that mean alive. 'empty' stands for an empty cell."
    )
    dead_codes: tuple[str, ...] = _codes("Codes of dead trees", "Codes of a natural death.")
    felled_codes: tuple[str, ...] = _codes("Codes of felled trees", "Codes of harvest or clearing.")
    lost_codes: tuple[str, ...] = _codes(
        "Codes of lost trees", "Codes of trees that were not found, or have left the sample."
    )
    ingrowth_codes: tuple[str, ...] = _codes(
        "Codes of ingrowth", "Codes of live trees that were measured for the first time."
    )
    absent_trees: str = _expert_choice(
        "Trees absent from a remeasured plot",
        "What it means when the later visit has no row for a tree. With auto they are lost, but "
        "the run stops if they are many beside the dead.",
        *("auto", "lost", "dead", "felled"),
    )
    survey: str | None = _tree_field(
        "Survey",
        "The survey's name or number, in a table that holds several.",
        "survey|census|census_id|visit_no|visit|version",
        "period",
        advanced=True,
    )
    survey_order: tuple[str, ...] = option(
        "texts",
        "Order of the surveys",
        "Their names, earliest first, where neither years nor the names give the order.",
        advanced=True,
    )
    date_order: str = _expert_choice(
        "Order of day and month",
        "How to read a date such as 03/04/15. With auto, the field's other dates decide.",
        *("auto", "dmy", "mdy", "ymd"),
    )
    year: str | None = _tree_field(
        "Year",
        "The year or date of the visit; with both visits on a row, of the first.",
        "year1",
        "year|survey_year|meas_year|年份",
        "调查年度|调查年份",
        "年度",
        advanced=True,
    )
    later_year: str | None = _tree_field(
        "Year of the second visit",
        "For a table with both visits on a row.",
        "year2",
        advanced=True,
    )
    years: float | None = option(
        "number",
        "Years between visits",
        "The interval, where the tables give neither intervals nor years.",
        minimum=0.1,
        maximum=100,
    )
    plot_area: float | None = option(
        "number",
        "Plot area (m²)",
        "The area of every plot, where the tables give no trees a hectare.",
        minimum=1,
        maximum=10_000_000,
    )
    plot_radii: tuple[float, ...] = option(
        "numbers",
        "Radii of concentric plots (m)",
        "From the smallest circle to the largest, such as 5,10,15,25.",
        minimum=0.1,
        maximum=1000,
        advanced=True,
    )
    radii_from_dbh: tuple[float, ...] = option(
        "numbers",
        "Least DBH of each circle (cm)",
        "One for each radius, such as 7.5,12.5,22.5,42.5.",
        minimum=0,
        maximum=1000,
        advanced=True,
    )
    stem_x: str | None = _tree_field(
        "Stem x (m)",
        "The stem's position in the plot, for Hegyi's index. Circular plots centre on 0, 0.",
        "x_m",
        "stem_x|gx",
        "x",
        numeric=True,
        advanced=True,
    )
    stem_y: str | None = _tree_field(
        "Stem y (m)",
        "The other coordinate of the stem.",
        "y_m",
        "stem_y|gy",
        "y",
        numeric=True,
        advanced=True,
    )
    hegyi_radius: float = option(
        "number",
        "Search radius of Hegyi's index (m)",
        "Trees within this distance compete.",
        6.0,
        minimum=1,
        maximum=20,
        advanced=True,
    )
    coordinate_crs: str | None = option(
        "text",
        "CRS of plot coordinates",
        "For a plot table with eastings and northings, such as EPSG:23031.",
        advanced=True,
    )
    keep: tuple[str, ...] = option(
        "texts",
        "Further fields",
        "First-visit fields of the tree or plot tables to carry over. Left out, all are carried, "
        "or with a national preset none.",
        advanced=True,
    )
    drop_disturbed: bool = option(
        "flag",
        "Leave out disturbed plots",
        "Leave out intervals in which at least 80 % of 5 or more trees died, as after a fire. "
        "The model then describes mortality without such events.",
        False,
    )
