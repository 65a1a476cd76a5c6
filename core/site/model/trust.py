"""Whether a site model's held-out score holds on the land that it is applied to."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...learning.extrapolation import beyond_range
from ...learning.inputs import is_climate, unseen
from ...learning.predictors import Columns
from .fitting import SiteModel
from .outlook import Outlook
from .verdict import Trust


def count_doubts(
    model: SiteModel, columns: Columns, places: Floats, now: Outlook, new_type: Bools | bool = False
) -> Ints:
    """Count the graded rows, those unlike the training stands, and those far from all of them."""
    graded, predictors = np.isfinite(now.grade), model.rules.predictors
    climate = [predictor for predictor in predictors if is_climate(predictor.name)]
    unlike = now.outside | new_type | unseen(predictors, columns, len(graded))
    unlike |= beyond_range(climate, columns, len(graded))
    residual = model.rules.residual
    far = ~residual.field.reaches(places[graded]) if residual else graded[:0]
    return np.array([graded.sum(), (graded & unlike).sum(), far.sum()])


def trust_in(model: SiteModel, counts: Ints) -> Trust:
    """Return the evidence for land with these `count_doubts`.

    Where most of it is out of the spatial residual's reach, the predictors alone must do.
    """
    unlike, far = map(float, counts[1:] / max(counts[0], 1))
    if model.without_residual and far > 0.5:
        alone = model.without_residual
        return Trust(alone.balanced_accuracy, alone.recalls, unlike)
    return Trust(model.balanced_accuracy, model.recalls, unlike)
