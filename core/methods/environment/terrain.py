"""Slope, aspect, slope position and heat load of each cell, and what they come to for a stand."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from rasterio.windows import Window

from ...arrays import Floats
from .aspect import aspect_degrees, aspect_sector
from .grids import RasterGrid

FLAT_DEGREES = 5  # gentler ground has no aspect class, as in the Chinese inventory
POSITIONS = ("ridge", "upper", "middle", "lower", "valley", "flat")  # codes 1 to 6
POSITION_SHARES = tuple(f"dem_share_{name}" for name in POSITIONS)
_LEVEL = 1e-6  # a gradient below this faces nowhere
_MIN_STRENGTH = 0.05  # below this resultant length, the mean direction is noise
_MIN_RELIEF_M = 2.0  # keeps a DEM's noise on a plain from counting as ridges and valleys
_WIDEST_REACH = 512  # cells; bounds the memory on a very fine DEM


def terrain_cells(
    read: Callable[[Window], Floats], grid: RasterGrid, window: Window, radius_m: float
) -> dict[str, np.ndarray]:
    """Return the layers whose means `terrain_fields` needs. `read` gives NaN off the DEM."""
    across, down = (int(np.clip(round(radius_m / m), 1, _WIDEST_REACH)) for m in grid.cell_metres)
    padded = read(
        Window(
            window.col_off - across,
            window.row_off - down,
            window.width + 2 * across,
            window.height + 2 * down,
        )
    )
    height = padded[down:-down, across:-across]
    rim = padded[down - 1 : down + window.height + 1, across - 1 : across + window.width + 1]
    east, north = gradient(rim, grid.steps(window))
    steepness = np.sqrt(east * east + north * north)
    slope = np.degrees(np.arctan(steepness))
    faces = np.sign(np.maximum(steepness - _LEVEL, 0))  # 1, 0 or NaN
    downhill = -faces / np.maximum(steepness, _LEVEL)
    mean, spread = _neighbourhood(padded, across, down)
    above = height - mean
    layers = {
        "dem_elev": height,
        "dem_slope": slope,
        "dem_northness": north * downhill,
        "dem_eastness": east * downhill,
        "faces": faces,
        "dem_tpi": above,
        "dem_heat_load": heat_load(east, north, grid.latitudes(window).astype(np.float32)),
    }
    position = slope_position(above / np.maximum(spread, _MIN_RELIEF_M), slope)
    return layers | {name: position == code for code, name in enumerate(POSITION_SHARES, 1)}


def gradient(height: Floats, steps: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return the rise for each metre east and north, of all but the outermost cells.

    This is Horn's (1981) formula. Beside a gap it uses the neighbours that there are.
    """
    by_column, by_row = _horn(height), _horn(height.T).T
    column_east, column_north, row_east, row_north = steps
    size = column_east * row_north - row_east * column_north
    a, b, c, d = (np.float32(v / size) for v in (row_north, column_north, column_east, row_east))
    return by_column * a - by_row * b, by_row * c - by_column * d


def _horn(height: Floats) -> np.ndarray:
    """Return the rise from one column to the next."""
    rise = np.diff(height, axis=1).astype(np.float32)
    central = _midway(rise[:, :-1], rise[:, 1:])
    smooth = _midway(_midway(central[:-2], central[2:]), central[1:-1])
    smooth[np.isnan(height[1:-1, 1:-1])] = np.nan
    return smooth


def _midway(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the mean of two arrays, or the value of one where the other has none."""
    mean = (one + other) / 2
    if (gap := np.isnan(mean)).any():
        mean[gap] = np.fmax(one[gap], other[gap])
    return mean


def _neighbourhood(padded: Floats, across: int, down: int) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of the heights in a box round each inner cell."""
    tall, wide = 2 * down + 1, 2 * across + 1

    def box(values: np.ndarray, scale: float) -> Floats:
        # Running sums of whole numbers are exact, so a cell's mean is the same in any window.
        sums = np.zeros(np.add(values.shape, 1), np.int64)
        np.rint(values * scale, out=sums[1:, 1:], casting="unsafe")
        np.cumsum(sums, axis=1, out=sums)
        sums = sums[:, wide:] - sums[:, :-wide]
        np.cumsum(sums, axis=0, out=sums)
        return (sums[tall:] - sums[:-tall]) / (scale * tall * wide)

    gap, known = np.isnan(padded), np.ones(1)
    if gap.any():
        padded, known = np.where(gap, 0.0, padded), np.maximum(box(~gap, 1.0), 1e-9)
    mean = box(padded, 2.0**28) / known
    return mean, np.sqrt(np.maximum(box(padded * padded, 2.0**16) / known - mean * mean, 0))


def slope_position(deviation: Floats, slope: np.ndarray) -> np.ndarray:
    """Return codes 1 to 6 (0 without data) from the standardised TPI, with Weiss's (2001) cuts."""
    code = np.full(deviation.shape, 5, dtype=np.int8)
    for cut in (-1, -0.5, 0.5, 1):
        code -= deviation > cut
    code[(code == 3) & (slope <= FLAT_DEGREES)] = 6
    code[np.isnan(slope)] = 0
    return code


def heat_load(east: np.ndarray, north: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Return McCune and Keon's (2002) heat load, Eq. 1, from the gradient and degrees north.

    Aspect is folded about the warmest side: south-west, or north-west south of the equator.
    """
    squared = east * east + north * north
    cos_slope = 1 / np.sqrt(1 + squared)
    poleward = np.where(latitude < 0, -north, north)
    scale = cos_slope * 0.5**0.5
    cos_fold, sin_fold = -(east + poleward) * scale, np.abs(east - poleward) * scale  # x sin slope
    radians = np.radians(np.abs(latitude))
    return np.exp(
        -1.467
        + 1.582 * np.cos(radians) * cos_slope
        - np.sin(radians) * (1.5 * cos_fold + 0.262 * np.sqrt(squared) * cos_slope)
        + 0.607 * sin_fold
    )


def terrain_fields(means: Mapping[str, Floats]) -> dict[str, Floats]:
    """Add the circular mean of aspect and the classes to the means of `terrain_cells`."""
    north, east, slope = means["dem_northness"], means["dem_eastness"], means["dem_slope"]
    strength = np.minimum(np.hypot(north, east) / np.maximum(means["faces"], 1e-9), 1)
    aspect = aspect_degrees(north, east)
    aspect[~(strength >= _MIN_STRENGTH)] = np.nan
    sector = aspect_sector(aspect) + 1
    sector[np.isnan(aspect) | (slope < FLAT_DEGREES)] = 9
    shares = np.array([means[name] for name in POSITION_SHARES])
    shares /= np.maximum(shares.sum(axis=0), 1e-9)
    unknown = np.where(np.isnan(slope), np.nan, 0)
    return {
        **means,
        **dict(zip(POSITION_SHARES, shares + unknown, strict=True)),
        "dem_aspect": aspect,
        "dem_aspect_strength": strength,
        "dem_aspect_class": sector + unknown,
        "dem_position": np.round(shares, 9).argmax(axis=0) + 1 + unknown,
    }
