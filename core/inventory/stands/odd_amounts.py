"""Finds the townships whose stems or volumes are totals, or for another area than the rest."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...arrays import Bools, Floats, Ints, known_median, sample_rows
from ...io.table import Table
from ..mixed_units import OddParts, find_odd_parts, sample_of_parts
from .stocking import basal_area_of
from .whole_stands import MOST_FORM, areas_of, for_its_size, growth_with_area

_TIMBER_DBH_CM = 12.0  # many inventories give thinner trees no volume
_APART = (1.5, 4.0)  # the factor by which a stand is odd, in the steadiest and the loosest table
_ANOTHER_AREA = 7.0  # half of what a mu, or cubic feet an acre, make
_LEAST_FORM, _USUAL_M2HA = 0.12, 20.0
_AREAS_COMPARED = 500


def odd_amounts(
    table: Table, name: str, values: Mapping[str, Floats], unstocked: OddParts | None = None
) -> OddParts | None:
    """Return the parts whose `stems` or `volume` are in other units.

    The basal area of the `unstocked` parts is no evidence.
    """
    rows, some = sample_of_parts(table)
    found = _find(table, rows, some, name, {n: v[rows] for n, v in values.items()}, unstocked)
    if found and len(rows) < len(table):
        return _find(table, np.arange(len(table)), table, name, values, unstocked)
    return found


def _find(
    table: Table,
    rows: Ints,
    some: Table,
    name: str,
    values: Mapping[str, Floats],
    unstocked: OddParts | None,
) -> OddParts | None:
    if unstocked and unstocked.field in some:
        area, wrong = basal_area_of(values), unstocked.rows(some)
        values = {**values, "basal_area": np.where(wrong, known_median(area[~wrong]), area)}
    amount = for_its_size(name, values)
    known = (amount > 0) & ~((values["dbh"] < _TIMBER_DBH_CM) & (name == "volume"))
    if not known.any():
        return None
    stocked = np.isfinite(basal_area_of(values) + values["height"])
    # The odd parts may be half the table, so volumes are measured from those that can be true.
    form = amount if stocked.any() else amount / _USUAL_M2HA
    usual = known & (form > _LEAST_FORM) & (form < MOST_FORM) & (name == "volume")
    usual = usual if usual.sum() > known.sum() / 10 else known
    apart = np.abs(np.log(amount / np.median(amount[usual])))
    # The lower quartile is a third of a standard deviation, even where many stands are odd.
    odd = apart > np.clip(6 * np.quantile(apart[known], 0.25), *np.log(_APART))
    if not (parts := find_odd_parts(some, odd, known, share=0.4, cost=0.5)):
        return None
    beyond = (apart > np.log(_ANOTHER_AREA)) | stocked & (amount > MOST_FORM)

    def is_in_other_units(part: Bools) -> bool:
        """A part may also be denser by nature, or have other volume tables."""
        if name == "volume" and beyond[part].mean() > 0.5:
            return True
        few = np.flatnonzero(part)[sample_rows(int(part.sum()), _AREAS_COMPARED, 1)]
        least, most = growth_with_area(amount[few], areas_of(table, rows[few]))
        return least > 0.5 or most < -0.5  # totals among hectares, or the reverse

    return parts if is_in_other_units(parts.rows(some) & known) else None
