"""The colours of site grades and forest types."""

from __future__ import annotations

import numpy as np

from ..files.table import Table
from ..language import tr
from ..legends import Legend, Swatch

NUMERALS = ("I", "II", "III")
# From viridis: dark to light, so the order survives colour blindness and a grey print.
GRADE_COLOURS = ("#2d5f8b", "#35b779", "#f6e05e")
# Okabe and Ito's colours for the commonest types, then others that differ in hue or lightness.
_TYPE_COLOURS = (
    *("#009e73", "#e69f00", "#0072b2", "#cc79a7", "#f0e442", "#56b4e9", "#d55e00", "#332288"),
    *("#999933", "#882255", "#99ddcc", "#114422", "#ffccaa", "#aa4499", "#663311", "#bbcc55"),
    *("#aaaaff", "#ee3355", "#336666", "#ffaadd", "#aa8866", "#7755cc", "#55cc44", "#222222"),
)


def grade_legend(field: str = "site_grade", title: str = "") -> Legend:
    """Return the legend of a field of grades. `title` is already translated."""
    labels = tr("I: good for its type"), tr("II: medium for its type"), tr("III: poor for its type")
    swatches = map(Swatch, (1, 2, 3), labels, GRADE_COLOURS)
    return Legend(
        field, title or tr("Site grade, within the forest type"), tuple(swatches), tr("Not graded")
    )


def type_legend(table: Table) -> Legend:
    """Return the legend of the table's `forest_type`, the commonest type first."""
    places, names = table.codes("forest_type")
    counts = np.bincount(places[places >= 0], minlength=len(names))
    swatches = [
        Swatch(name, name, _TYPE_COLOURS[rank % len(_TYPE_COLOURS)])
        for rank, name in enumerate(names[np.argsort(-counts, kind="stable")])
    ]
    return Legend("forest_type", tr("Forest type"), tuple(swatches), tr("No type"))
