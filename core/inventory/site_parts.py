"""Finds the townships that write a site field otherwise than the rest: codes beside measures."""

from __future__ import annotations

from typing import Literal

import msgspec
import numpy as np

from ..arrays import Bools, Floats, known_median
from ..io.table import Table
from .mixed_units import OddParts, find_odd_parts, is_rescaled

Coding = Literal["aspect codes", "slope classes", "m", "mm", "unclear"]

SLOPE_CLASS_DEGREES = {
    "flat": 2.5,
    "gentle": 10.0,
    "moderate": 20.0,
    "steep": 30.0,
    "very steep": 40.0,
    "precipitous": 50.0,
}
DEEPEST_SOIL_M = 2.5  # as the median of a table
_SLOPE_CLASS_LIMITS = (5.5, 15.5, 25.5, 35.5, 45.5)
_CODES: dict[Coding, list[float]] = {
    "aspect codes": [np.nan, *range(0, 360, 45), -1],
    "slope classes": [np.nan, *SLOPE_CLASS_DEGREES.values(), np.nan, np.nan, np.nan],
}
_LEAST_CHANGES = 10  # of value from row to row, since the trees of a plot all have its values
_NEARLY_ALL, _MOST_CODED = 0.95, 0.9


class Recoding(msgspec.Struct, frozen=True):
    """The rows that have another `coding`: those of the `parts`, or those `outside` them.

    Where no field tells the parts, they are the values up to `highest`.
    """

    coding: Coding
    parts: OddParts | None = None
    outside: bool = False
    highest: float | None = None  # greater values are in the field's own unit anywhere

    def rows(self, table: Table, values: Floats) -> Bools:
        rows = self.parts.rows(table) ^ self.outside if self.parts else values > 0
        return rows & (values >= 0) & (values <= (self.highest or np.inf))

    def applied(self, table: Table, values: Floats) -> Floats:
        """Return the values in degrees or centimetres, and NaN where that is unclear."""
        rows, values = self.rows(table, values), values.copy()
        if self.coding in _CODES:
            values[rows] = np.array(_CODES[self.coding])[values[rows].astype(int)]
        else:
            values[rows] /= {"m": 0.01, "mm": 10}.get(self.coding, np.nan)
        return values


def aspect_recoding(table: Table, aspects: Floats) -> Recoding | None:
    """Among degrees, only one aspect in forty is 1 to 9."""
    known, coded = aspects > 0, np.isin(aspects, range(1, 10))
    if not known_median(aspects[known & ~coded]) > 20 or not _vary(aspects[coded], 5):
        return None
    if found := _parts(table, coded, known):
        return (
            Recoding("aspect codes", *found, 9) if _vary(aspects[_rows(table, found)], 5) else None
        )
    many = 0.15 < coded.sum() / known.sum() < _MOST_CODED and len(np.unique(aspects[coded])) > 4
    return Recoding("unclear", highest=9) if many and _vary(aspects[coded]) else None


def slope_recoding(table: Table, slopes: Floats, level: Bools, *, chinese: bool) -> Recoding | None:
    """Flat country in degrees has zeros, decimals, level aspects, or slopes that run on past 6."""
    known, coded = slopes >= 0, np.isin(slopes, range(1, 7))
    if not _vary(slopes[coded]) or not _vary(slopes[slopes > 6], 5):
        return None
    found = _parts(table, coded | (slopes == 9), known)
    rows = known & (_rows(table, found) & (slopes != 9) if found else slopes <= 6)
    if coded[rows].mean() < 0.98 or not _vary(slopes[rows]):
        return None
    mapped = table.numbers_or_nan("dem_slope")
    if level[rows & (slopes > 1)].mean() > 0.5 or known_median(mapped[rows]) < 8:
        return None
    ours = np.bincount(slopes[rows & coded].astype(int) - 1, minlength=6)
    theirs = np.bincount(np.digitize(slopes[known & ~rows], _SLOPE_CLASS_LIMITS), minlength=6)
    # As classes, they are the slopes that the other parts have. A flat part has far more of 1.
    apart = ours / ours.sum() - theirs / theirs.sum()
    alike = np.abs(apart).sum() < 0.3 + 2 / np.sqrt(ours.sum()) and apart[0] < 0.1
    if not found:
        many = 0.1 < rows.sum() / known.sum() < _MOST_CODED and ours[4:].sum() < ours.sum() / 4
        return Recoding("unclear", highest=6) if alike and many and chinese else None
    if not (alike or chinese):
        return None
    settled = chinese and (alike or known_median(mapped[rows]) >= 8)
    return Recoding("slope classes" if settled else "unclear", *found, 9)


def depth_recoding(table: Table, depths: Floats) -> Recoding | None:
    """No township's forest stands on 6 cm of soil, however thin that is."""
    known, small = depths > 0, (depths > 0) & (depths <= 6)
    usual = known_median(depths[depths > 6])
    if _vary(depths[small], distinct=2) and usual >= 15:
        found = _parts(table, small, known)
        rows = small & _rows(table, found) if found else small
        share, whole = small.sum() / known.sum(), depths[rows] % 1 == 0
        classes = whole & (depths[rows] > 2)
        metres = whole.mean() < 0.5 and classes.mean() < 0.02
        if found and (share < _MOST_CODED or not whole.all()):
            sure = metres and np.median(depths[rows]) <= DEEPEST_SOIL_M and usual < 250
            return Recoding("m" if sure else "unclear", *found, 6)
        # Stands on rock are few, or have depths that run on past 6 cm.
        gap = ((depths > 6) & (depths <= 12)).sum() < small.sum() / 10
        if gap and (0.05 if metres else 0.15) < share < _MOST_CODED:
            return Recoding("unclear", highest=6)
    deep = depths > 200
    if is_rescaled(depths, deep, [10], [np.ones(len(depths))]) and np.median(depths[deep]) > 250:
        found = _parts(table, deep, known, share=0.7)
        return Recoding("mm", *found) if found else None
    return None


def _vary(values: Floats, changes: int = _LEAST_CHANGES, distinct: int = 3) -> bool:
    values = values[np.isfinite(values)]
    return int(np.count_nonzero(np.diff(values))) >= changes and len(np.unique(values)) >= distinct


def _parts(
    table: Table, odd: Bools, known: Bools, share: float = _NEARLY_ALL
) -> tuple[OddParts, bool] | None:
    """Return the parts that are odd, or the others if those are fewer, and say which."""
    outside = bool(odd.sum() > known.sum() / 2)
    parts = find_odd_parts(table, odd ^ outside, known, 0.3 if outside else share, cost=0.5)
    if parts is None:
        return None
    rows = _rows(table, (parts, outside))
    inside, rest = odd[rows & known], odd[~rows & known]
    # The small values of a whole county are not gathered in a few parts of it.
    gathered = len(inside) and inside.mean() >= share and inside.sum() > rest.sum()
    return (parts, outside) if gathered and rest.mean() < 0.5 else None


def _rows(table: Table, found: tuple[OddParts, bool]) -> Bools:
    return found[0].rows(table) ^ found[1]
