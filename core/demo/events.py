"""The demo's passing events: a fire in the first survey period and an outbreak in the second."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Bools, Floats, Ints, Texts
from . import truth
from .stands import Columns


def fire(plots: Columns, at: Ints) -> Texts:
    """Mark the trees that a fire struck. `at` is each tree's plot.

    It burns round the highest plot, so that a careless model blames the cool, wet climate.
    """
    return _named("fire", _reached("fire", plots["xy"], plots["elevation"])[at])


def outbreak(plots: Columns, at: Ints, species: Texts) -> Texts:
    """Mark the hosts round the plot that has most of them."""
    is_host = species == truth.OUTBREAK_HOST
    hosts = np.bincount(at, is_host, len(plots["xy"]))
    return _named("outbreak", _reached("outbreak", plots["xy"], hosts)[at] & is_host)


def share_killed(event: Texts) -> Floats:
    kills = [law["kills"] for law in truth.EVENTS.values()]
    return np.select([event == name for name in truth.EVENTS], kills)


def _reached(event: str, xy: Floats, lure: np.ndarray) -> Bools:
    """Mark the plots nearest to the one with the greatest `lure`."""
    order = np.argsort(np.hypot(*(xy - xy[lure.argmax()]).T), kind="stable")
    return np.argsort(order) < math.ceil(truth.EVENTS[event]["plots"] * len(xy))


def _named(event: str, struck: Bools) -> Texts:
    return np.where(struck, event, "").astype(object)
