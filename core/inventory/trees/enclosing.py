"""The districts or stands within which the plot numbers of a table without blocks start again."""

from __future__ import annotations

import numpy as np

from ...arrays import Ints, count_groups
from ...options.field_names import best_fits
from ...options.trees import SurveyOptions
from ..keys import key_numbers
from .roles import Roles
from .visits import combined

_DISTRICTS = (
    *("province", "region", "county", "district", "township", "estate", "省", "市", "县", "林业局"),
    *("林场", "乡镇", "乡", "工区", "村", "xian", "linchang", "xiang", "cun"),
)
# One plot may lie in two of these, and a site may be a tree's own spot.
_STANDS = (
    *("forest", "site", "site_id", "compartment", "stand", "stand_id"),
    *("林班", "林班号", "小班", "小班号"),
)
_MOST_PIECES = 5  # of one plot


def enclosing_fields(source: Roles) -> list[str]:
    """Return the fields that serve as the block. That which parts most plots comes first."""
    table = source.table
    districts, stands = (
        [field for name in names for field in best_fits(table.columns, [name])]
        for names in (_DISTRICTS, _STANDS)
    )
    if not (districts or stands) or source.options.block or source.search("block"):
        return []
    if not (plots := source.search("plot")):
        return []
    (plot,), parts = key_numbers((table, plots), loose=True), {}
    for field in (field for field in districts + stands if field not in plots):
        (outer,) = key_numbers((table, [field]), loose=True)
        nested = combined(plot, outer)
        rows = (np.bincount(nested + 1)[nested + 1] > 1) & (nested >= 0)  # one may be a slip
        more = count_groups(nested[rows]) - count_groups(plot[rows])
        if more and (field in districts or _are_whole_plots(source, plot, outer, nested)):
            parts[field] = more
    return sorted(parts, key=parts.__getitem__, reverse=True)


def _are_whole_plots(source: Roles, plot: Ints, outer: Ints, nested: Ints) -> bool:
    """The pieces of one plot are few, are listed together, and share no tree numbers."""
    changes = np.diff(outer) != 0
    in_order = changes.mean() < 0.25 and np.diff(plot)[changes].astype(bool).mean() > 0.9
    if in_order or count_groups(nested) > _MOST_PIECES * count_groups(plot):
        return True
    tags = best_fits(source.table.columns, SurveyOptions.parameters()["tree"].known)
    tags = source.search("tree") or tags
    if not tags:
        return False
    (tag,) = key_numbers((source.table, tags))
    return count_groups(combined(nested, tag)) > 1.05 * count_groups(combined(plot, tag))
