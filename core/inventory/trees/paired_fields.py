"""Tables with both visits on a row, whose fields are named by words: prev_dbh, 上期胸径."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from ...arrays import known_median
from ...errors import InputError
from ...io.table import Table
from ...options.field_names import plain_name
from ..keys import key_numbers
from .roles import Survey
from .times import read_times
from .visits import combined

_PREVIOUS = "previous|prev|prior|前期|上期|上次|前次"  # these imply that a plain name is the later
_EARLIER = f"{_PREVIOUS}|initial|first|start|old|期初|初测|初查"
_LATER = "current|curr|final|second|end|new|本期|后期|本次|期末|复测|复查"
_TIMES = ("year", "date")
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
    times = {role: pair for role in _TIMES if _span_years(source, pair := pairs.pop(role))}
    earlier_dbh, later_dbh = pairs["tree_dbh"]
    plain = later_dbh == _named(source, "tree_dbh", "") if later_dbh else False
    if not (earlier_dbh and later_dbh) or (plain and not times and _has_several_visits(source)):
        pairs = {}
    elif plain and not pairs["tree_height"][0]:
        source.found["later_height"] = source.search("tree_height")
    pairs |= times
    for role, (earlier, later) in pairs.items():
        roles = "first_status" if role == "status" else role, _PAIRS[role]
        if earlier and later and not any(getattr(options, name, None) for name in roles):
            source.found |= {roles[0]: [earlier], roles[1]: [later]}
            if role == "tree_dbh":
                source.found["paired"] = []
    return source


def _pair(source: Survey, role: str) -> tuple[str | None, str | None]:
    """Return the fields that have a role once the word for their visit is taken off."""
    if not (earlier := _named(source, role, _EARLIER)):
        return None, None
    # A start_year beside a year is that of the study or the stand.
    implied = role not in _TIMES or _named(source, role, _PREVIOUS)
    return earlier, _named(source, role, _LATER) or (_named(source, role, "") if implied else None)


def _span_years(source: Survey, pair: tuple[str | None, str | None]) -> bool:
    """Say whether two fields date two visits, and not the days on which one began and ended."""
    if all(pair):
        with suppress(InputError):
            start, end = read_times(
                source.table, list(filter(None, pair)), source.options.date_order
            )
            return known_median(np.abs(end - start)) > 0.5
    return False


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


def _has_several_visits(source: Survey) -> bool:
    """Say whether many trees, or plots of trees without numbers, are listed at several times."""
    table, plots, trees = source.table, source.search("plot"), source.search("tree")
    times = source.search("survey") or source.search("year") or source.search("date")
    if not (plots and times):
        return False
    own, time = (key_numbers((table, fields))[0] for fields in (plots + trees, times))
    return bool(combined(own, time).max() > 1.2 * own.max())
