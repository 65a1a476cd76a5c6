"""Aspect as a compass sector and as components."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats

_LEVEL_PLOT_PCT = 5.0  # as in the US inventory


def aspect_sector(degrees: np.ndarray) -> Floats:
    """Return the compass sector: 0 is north, 1 north-east and 7 north-west."""
    return np.floor(degrees / 45 + 0.5) % 8


def aspect_degrees(north: Floats, east: Floats) -> Floats:
    """Return the aspect that mean components point to, which is their circular mean."""
    # Rounding first keeps a hair west of north from reading 360.
    return np.asarray(np.round(np.degrees(np.arctan2(east, north)), 4) % 360)


def aspect_components(degrees: Floats, slope_pct: Floats | float) -> tuple[Floats, Floats]:
    """Return the cosine and sine of a plot's aspect. Level ground, or aspect -1, faces nowhere."""
    level = (degrees == -1) | (slope_pct < _LEVEL_PLOT_PCT)
    angle = np.radians(np.where(np.abs(degrees) <= 360, degrees, np.nan))
    return np.where(level, 0, np.cos(angle)), np.where(level, 0, np.sin(angle))
