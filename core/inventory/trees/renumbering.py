"""Tree numbers that do not name the same trees from one visit to the next."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools, Floats, Ints, group_sums
from ...errors import InputError
from ...feedback import warn
from ...io.table import Table
from ..keys import key_text
from .status import ALIVE
from .vigour import is_impossible

_RENUMBERED_SHARE = 0.2  # of links that cannot be right, above which none is trusted
_MIN_SURVIVORS, _MIN_SHRUNK, _SHRUNK_SHARE = 8, 3, 0.15
_MAX_CORRELATION = 0.6  # of the two diameters within a plot; that of true pairs is near 1


def renumbered(table: Table, visit: Ints, dbh_cm: Floats, later_cm: Floats) -> Bools:
    """Mark the rows of the visits whose survivors cannot be the trees that have their numbers.

    Many of them shrink, and a thick one is no likelier to be thick later. Stop if most are such.
    """
    paired = np.isfinite(later_cm)
    shrunk = np.bincount(visit, later_cm < dbh_cm - np.maximum(0.5, 0.05 * dbh_cm))
    count = np.bincount(visit, paired)
    judged = count >= _MIN_SURVIVORS
    wrong = judged & (shrunk >= np.maximum(_MIN_SHRUNK, _SHRUNK_SHARE * count))
    if not wrong.any():
        return wrong[visit]
    rows = paired & wrong[visit]
    group, size = visit[rows], len(count)
    one, other = (
        logs - group_sums(group, logs, size)[group] / count[group]
        for logs in (np.log(dbh_cm[rows]), np.log(later_cm[rows]))
    )
    spread = np.sqrt(group_sums(group, one**2, size) * group_sums(group, other**2, size))
    wrong &= group_sums(group, one * other, size) < _MAX_CORRELATION * spread
    if not wrong.any():
        return wrong[visit]
    plot = key_text(table, ["plot"], int(wrong[visit].argmax()))
    about = {"table": table.name, "count": int(wrong.sum()), "plot": plot}
    # Where all plots were renumbered, even-sized ones do not show it.
    if (wrong == judged).all() or wrong.sum() > max(1, _RENUMBERED_SHARE * judged.sum()):
        raise InputError(
            "{table}: on {count:,} plots, such as '{plot}', many trees shrink and the sizes of the "
            "two visits do not go together, so the trees seem to be renumbered. Name the field of "
            "lasting numbers with --tree, or that of the earlier numbers with --previous.",
            **about,
        )
    warn(
        "{table}: plots whose trees seem to be renumbered are left out: {count:,}, such as "
        "'{plot}'. To keep them, name the field of the earlier numbers with --previous.",
        **about,
    )
    return wrong[visit]


def unless_renumbered(
    table: Table, before: Ints, visit: Ints, fate: Ints, interval: Floats
) -> Ints:
    """Undo links that cannot be right, and all links where many are such.

    A table with both visits on a row needs no lasting tree numbers, and so may not have them.
    """
    linked, dbh = before >= 0, table.numbers("dbh_cm")
    if not linked.any():
        return before
    wrong = linked & is_impossible(dbh[before], dbh, interval[before])
    doubtful = wrong | (linked & (fate[before] != ALIVE) & (fate == ALIVE))
    in_visit = np.bincount(visit, doubtful), np.bincount(visit, linked)
    # A small plot may look right by chance, so the inventory is judged too, but only up to the
    # visit's year: nothing that came later may decide which trees have a growth.
    year = np.unique(np.floor(table.numbers_or_nan("year")), return_inverse=True)[1]
    so_far = np.bincount(year, doubtful).cumsum(), np.bincount(year, linked).cumsum()
    for group, (slips, links) in ((visit, in_visit), (year, so_far)):
        wrong |= (slips > np.maximum(_RENUMBERED_SHARE * links, 1))[group]
    return np.where(wrong, -1, before)
