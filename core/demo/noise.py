"""Smooth random fields of position, so that any part of a county can be made alone."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..arrays import Floats


class Waves:
    """A sum of plane waves about `length_m` long: mean 0, standard deviation 1, never repeating."""

    def __init__(self, rng: np.random.Generator, length_m: float, count: int = 8) -> None:
        heading = (np.arange(count) + rng.random(count)) * np.pi / count
        number = 2 * np.pi / (length_m * 2 ** rng.uniform(-0.8, 0.8, count))
        self.east, self.north = number * np.cos(heading), number * np.sin(heading)
        self.phase = rng.uniform(0, 2 * np.pi, count)
        self.height = np.sqrt(2 / count)

    def __call__(self, x: Floats, y: Floats) -> Floats:
        """Return the field at points, or on the grid of a row `x` and a column `y`."""
        along, across = x[..., None] * self.east + self.phase, y[..., None] * self.north
        if x.shape == y.shape:
            return self.height * np.cos(along + across).sum(axis=-1)
        # The cosine of a sum separates, which makes a whole grid one matrix product.
        rows = np.hstack([np.cos(across[:, 0]), -np.sin(across[:, 0])])
        return self.height * rows @ np.hstack([np.cos(along[0]), np.sin(along[0])]).T


def rough_tile(rng: np.random.Generator, side: int, blur_cells: float) -> Floats:
    """Return blurred noise of standard deviation 1, whose opposite edges meet."""
    tile = ndimage.gaussian_filter(rng.standard_normal((side, side)), blur_cells, mode="wrap")
    return (tile - tile.mean()) / tile.std()


def sample_tile(tile: Floats, row: Floats, column: Floats) -> Floats:
    """Interpolate a square tile that repeats in both directions."""
    side = len(tile)
    closed = np.pad(tile, (0, 1), mode="wrap")  # several times faster than scipy's own wrapping
    places = [at - side * np.floor(at / side) for at in (row, column)]
    return ndimage.map_coordinates(closed, places, order=1, mode="nearest")
