"""The priority of a visit, from a stand's site grade and its risk class."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..language import tr
from ..legends import Legend, Swatch
from .plan import PRIORITY

ROUTINE = 4
# One hue from dark to light, unlike those of grades and risk.
_COLOURS = ("#4a1069", "#b04fa6", "#e9aed0", "#f3f0e8")


def priority(grade: Floats, risk_class: Floats, classes: int) -> Floats:
    """Return 1 for grade I in the highest risk class; NaN without a grade or a risk class.

    A grade worse or one risk class lower adds 1. Any lower risk, and the lowest, is routine.
    """
    lower = classes - risk_class
    routine = ((lower > 1) | (risk_class == 1)) & np.isfinite(grade)
    return np.where(routine, ROUTINE, grade + lower)


def priority_legend() -> Legend:
    labels = tr("1: visit first"), tr("2: visit next"), tr("3: watch"), tr("4: routine")
    swatches = tuple(map(Swatch, range(1, ROUTINE + 1), labels, _COLOURS))
    return Legend(PRIORITY, tr("Priority of a visit"), swatches, tr("No grade or no risk class"))
