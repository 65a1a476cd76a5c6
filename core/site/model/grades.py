"""Applies a site model: the grade of stands, and what could grow on land without a forest type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...arrays import Bools, Floats, Ints, row_product
from ...errors import InputError, listing
from ...files.table import Table
from ...learning.inputs import join_future, keep_doubts, unseen
from ...learning.predictors import Categories, Columns, is_complete, take
from ...learning.verdict import warn_if_unreliable
from ...parallel import in_parallel
from ...tools.field_names import free_name
from ...tools.models import FutureClimate
from ..form.site_curves import ALL_STANDS
from .fitting import GRADES, SiteModel, can_fill
from .rule import likeliest
from .verdict import site_verdict

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Outlook:
    """What the model says of some land. `tallest` is a place in the model's types, or -1."""

    chances: Floats
    grade: Floats  # from 1; NaN without a prediction
    outside: Bools
    tallest: Ints
    tallest_height_m: Floats
    best_chances: dict[str, Floats] = field(default_factory=dict)  # of grade I, by type


def outlook(
    model: SiteModel, columns: Columns, own_type: Ints, compared: Sequence[str], everywhere: bool
) -> Outlook:
    """Predict for each row's own type, a place in the model's types or -1 for none.

    Land without a type gets the mean of the types that grow on such sites, each by how common it
    is. There, or `everywhere`, the `compared` types are also judged one by one.
    """
    count, names = len(own_type), tuple(model.types)
    usable = can_fill(columns, count)
    found = Outlook(
        np.full((count, GRADES), np.nan),
        np.full(count, np.nan),
        np.zeros(count, dtype=bool),
        np.full(count, -1),
        np.full(count, np.nan),
        {name: np.full(count, np.nan) for name in compared},
    )

    def run(rows: Ints) -> None:
        typed = rows[own_type[rows] >= 0]
        types = Categories(own_type[typed], names)
        found.chances[typed], grade = model.rules.predict(take(columns, typed), types)
        found.grade[typed] = grade + 1
        x = model.rules.pooled.encode(take(columns, typed), types)
        for code in np.unique(types.codes):
            own = types.codes == code
            found.outside[typed[own]] = model.types[names[code]].applicability.outside(x[own])
        open_land = rows if everywhere else rows[own_type[rows] < 0]
        if len(open_land):
            _compare_types(model, take(columns, open_land), open_land, own_type, found)

    rows = np.flatnonzero(usable)
    in_parallel(run, np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1))
    return found


def _compare_types(
    model: SiteModel, columns: Columns, rows: Ints, own_type: Ints, found: Outlook
) -> None:
    names, pooled = tuple(model.types), model.rules.pooled
    x = pooled.encode(columns, Categories(np.zeros(len(rows), dtype=np.int64), names))
    inside = np.array([~known.applicability.outside(x) for known in model.types.values()])
    untyped, nowhere = own_type[rows] < 0, inside.sum(axis=0) == 0
    total = np.zeros((len(rows), GRADES))
    for code, (name, known) in enumerate(model.types.items()):
        wanted = np.flatnonzero(inside[code] | (nowhere & untyped))
        types = Categories(np.full(len(wanted), code), names)
        chances = model.rules.predict(take(columns, wanted), types)[0]
        total[wanted] += known.stands * chances
        if name in found.best_chances:
            within = inside[code, wanted]
            places, height = rows[wanted[within]], row_product(chances[within], known.heights_m)
            found.best_chances[name][places] = chances[within, 0]
            taller = height > np.nan_to_num(found.tallest_height_m[places])
            found.tallest[places[taller]] = code
            found.tallest_height_m[places[taller]] = height[taller]
    places, mean = rows[untyped], total[untyped] / total[untyped].sum(axis=1, keepdims=True)
    found.chances[places], found.outside[places] = mean, nowhere[untyped]
    found.grade[places] = likeliest(mean, pooled.shares) + 1


def compared_types(model: SiteModel, wanted: Sequence[str]) -> list[str]:
    """Return the model's own spelling of the wanted types, or all its types."""
    known = {name.casefold(): name for name in model.types}
    if strange := [name for name in wanted if name.casefold() not in known]:
        raise InputError(
            "The site model knows no forest type '{name}'. Its types are: {types}.",
            name=strange[0],
            types=listing(model.types, most=40),
        )
    return [known[name.casefold()] for name in wanted] or list(model.types)


def chance_fields(types: Sequence[str]) -> dict[str, str]:
    """Name a field for each type's chance of grade I."""
    fields: dict[str, str] = {}
    for name in types:
        words = re.sub(r"\W+", "_", name.lower()).strip("_")[:45]
        fields[name] = free_name(f"p_grade1_{words}", fields.values())
    return fields


def put_grades(
    stands: Table,
    model: SiteModel,
    columns: Columns,
    types: Categories,
    options: FutureClimate,
    compared: Sequence[str],
    *,
    everywhere: bool = False,
    each_type: bool = True,
) -> None:
    """Put the predicted grade and its chances and, `each_type`, a field for each compared type."""
    places = {name.casefold(): code for code, name in enumerate(model.types)}
    own_type = np.array([*(places.get(name.casefold(), -1) for name in types.levels), -1])
    own_type = (
        np.zeros(len(stands), np.int64) if ALL_STANDS in model.types else own_type[types.codes]
    )
    now = outlook(model, columns, own_type, compared, everywhere)
    graded, predictors = np.isfinite(now.grade), model.rules.predictors
    keep_doubts(stands, "annual_mortality")
    stands.put("pred_grade", now.grade, whole=True)
    for grade in range(GRADES):
        stands.put(f"p_grade{grade + 1}", now.chances[:, grade])
    if (now.tallest >= 0).any():
        stands.put("tallest_type", np.array([*model.types, None], dtype=object)[now.tallest])
        stands.put("tallest_height_m", now.tallest_height_m)
    if each_type and (everywhere or (own_type < 0).any()):
        for name, chance_field in chance_fields(compared).items():
            stands.put(chance_field, now.best_chances[name])
    if future := join_future(stands, predictors, options):
        later = outlook(model, {**columns, **future}, own_type, (), everywhere=False)
        known = np.where(is_complete(future, len(stands)), 1.0, np.nan)
        stands.put("future_grade", later.grade * known, whole=True)
        stands.put("future_p_grade1", later.chances[:, 0] * known)
        stands.put("grade_change", later.grade * known - now.grade, whole=True)
        stands.flag("future_outside_training", later.outside)

    stands.flag("missing_predictor", ~graded)
    stands.flag("filled_predictor", graded & ~is_complete(columns, len(stands)))
    stands.flag("type_assumed", graded & (own_type < 0))
    stands.flag("new_category", graded & unseen(predictors, columns, len(stands)))
    stands.flag("outside_training", now.outside)
    stands.flag("unreliable_model", graded & (not model.balanced_accuracy.clears_baseline))
    warn_if_unreliable(site_verdict(model.balanced_accuracy))
