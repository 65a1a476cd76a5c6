"""Tables with both visits on a row, whose fields are named by words: prev_dbh, 上期胸径."""

from __future__ import annotations

import re

import numpy as np

from ...io.table import Table
from ...options.field_names import plain_name
from ..keys import key_numbers
from ..missing import read_dbh_or_height
from .roles import Survey
from .visits import combined

_EARLIER = "previous|prev|prior|initial|first|start|old|前期|上期|上次|前次|期初|初测|初查"
_LATER = "current|curr|final|second|end|new|本期|后期|本次|期末|复测|复查"
_PAIRS = {"tree_dbh": "later_dbh", "year": "later_year", "date": "later_date"}
_PAIRS |= {"status": "status", "tree_height": "later_height"}


def with_paired_fields(source: Survey) -> Survey:
    """Settle the roles of fields whose names say of which visit they are.

    Beside an earlier DBH, a plain one is the later, unless each visit has its own rows anyway.
    """
    options = source.options
    if options.layout == "stacked" or source.search("previous"):
        return source
    pairs = {role: _pair(source, role) for role in _PAIRS}
    earlier_dbh, later_dbh = pairs["tree_dbh"]
    if earlier_dbh and later_dbh and not pairs["year"][0] and _is_stacked(source, earlier_dbh):
        return source
    if not (earlier_dbh and later_dbh):
        pairs = {role: pairs[role] for role in ("year", "date")}
    for role, (earlier, later) in pairs.items():
        roles = "first_status" if role == "status" else role, _PAIRS[role]
        if earlier and later and not any(getattr(options, name, None) for name in roles):
            source.found |= {roles[0]: [earlier], roles[1]: [later], "paired": []}
    return source


def _pair(source: Survey, role: str) -> tuple[str | None, str | None]:
    """Return the fields that have a role once the word for their visit is taken off."""
    earlier = _named(source, role, _EARLIER)
    return earlier, earlier and (_named(source, role, _LATER) or _named(source, role, ""))


def _named(source: Survey, role: str, words: str) -> str | None:
    pattern = re.compile(f"^({words})|({words})(?=(cm|mm|m|in|ft)?$)")
    stems = {
        pattern.sub("", name, count=1): field
        for field in source.table.columns
        if pattern.search(name := plain_name(field))
        if words or not re.search(_EARLIER, name)
    }
    names = Survey(Table({stem: [0] for stem in stems}, source.table.name), *source.settings)
    return next((stems[stem] for stem in names.search(role)), None)


def _is_stacked(source: Survey, earlier_dbh: str) -> bool:
    """Say whether most plots have a visit without earlier diameters, and a later one with them."""
    table, plots = source.table, source.search("plot")
    times = source.search("survey") or source.search("year") or source.search("date")
    if not (plots and times):
        return False
    (plot,), (time,) = (key_numbers((table, fields)) for fields in (plots, times))
    visit = combined(plot, time) + 1
    first = np.bincount(visit, np.isfinite(read_dbh_or_height(table, earlier_dbh)))[1:] == 0
    return bool(2 * first.sum() > plot.max() + 1)
