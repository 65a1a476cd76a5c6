"""Stand outlines: Voronoi cells of scattered points, bent by a shared field so that they tile."""

from __future__ import annotations

import numpy as np
import shapely
from scipy.spatial import Delaunay, KDTree

from ..arrays import Floats, Ints, Shapes
from .noise import Waves, rough_tile, sample_tile

STAND_M2 = 80_000.0
KEPT = 0.7  # share of lattice points that seed a stand; the gaps make some stands large
SPACING_M = np.sqrt(STAND_M2 * KEPT)
MARGIN_M = 5 * SPACING_M  # no point farther off than this shapes a cell
VERTEX_EVERY_M = 30.0
# Bends as (cell of the noise tile, standard deviation). Gentle enough never to fold an outline.
BENDS_M = ((110.0, 80.0), (45.0, 33.0), (25.0, 18.0), (11.0, 7.0))


class Mosaic:
    """Exactly `count` stands inside an irregular county line, numbered from north to south."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self.radius_m = float(np.sqrt(count * STAND_M2 / np.pi))
        half = int((1.6 * self.radius_m + 2 * MARGIN_M) / SPACING_M)
        row, column = np.mgrid[half : -half - 1 : -1, -half : half + 1].reshape(2, -1)
        kept = ((row + column) % 2 == 0) | (rng.random(len(row)) < 2 * KEPT - 1)
        points = np.column_stack([column[kept], row[kept]]).astype(float)
        self._points = SPACING_M * (points + rng.uniform(-0.36, 0.36, points.shape))
        self._inside = np.sort(
            np.argpartition(_outwardness(rng, self._points, count), count)[:count]
        )
        self._bends = [(rough_tile(rng, 256, 4), rough_tile(rng, 256, 4)) for _ in BENDS_M]
        self.seeds = self._points[self._inside]

    def bounds(self) -> Floats:
        """Return west, south, east and north limits that hold every stand with room to spare."""
        return np.append(self.seeds.min(axis=0) - MARGIN_M, self.seeds.max(axis=0) + MARGIN_M)

    def outlines(self, stands: slice, origin: Floats) -> Shapes:
        """Return the polygons of a run of stands, with the county's centre moved to `origin`."""
        cell, corners = self._cells(self._inside[stands])
        last = np.append(cell[1:] != cell[:-1], True)
        following = np.arange(1, len(cell) + 1)
        following[last] = np.flatnonzero(np.roll(last, 1))
        start, end = corners, corners[following]

        pieces = np.ceil(np.hypot(*(end - start).T) / VERTEX_EVERY_M).astype(np.int64)
        edge = np.repeat(np.arange(len(cell)), pieces)
        done = (np.arange(len(edge)) - (np.cumsum(pieces) - pieces)[edge])[:, None]
        # Written so that both neighbours, going opposite ways, get the very same numbers.
        whole = pieces[edge, None]
        xy = start[edge] * ((whole - done) / whole) + end[edge] * (done / whole)
        for (size_m, bend_m), tiles in zip(BENDS_M, self._bends, strict=True):
            xy += bend_m * np.column_stack([sample_tile(tile, *xy.T / size_m) for tile in tiles])
        return shapely.polygons(shapely.linearrings((xy + origin).round(3), indices=cell[edge]))

    def _cells(self, wanted: Ints) -> tuple[Ints, Floats]:
        """Return the corners of the wanted points' cells, anticlockwise, and the cell of each."""
        seeds = self._points[wanted]
        low, high = seeds.min(axis=0) - MARGIN_M, seeds.max(axis=0) + MARGIN_M
        near = np.flatnonzero(((self._points > low) & (self._points < high)).all(axis=1))
        cell_of = np.full(len(near), -1)
        cell_of[np.searchsorted(near, wanted)] = np.arange(len(wanted))
        # Sorted corners give a triangle the same centre, to the last bit, in every run of stands.
        triangles = np.sort(Delaunay(self._points[near]).simplices, axis=1)
        triangles = triangles[(cell_of[triangles] >= 0).any(axis=1)]
        centres = _circumcentres(self._points[near[triangles]])
        triangle, corner = np.nonzero(cell_of[triangles] >= 0)
        cell, corners = cell_of[triangles[triangle, corner]], centres[triangle]
        east, north = (corners - seeds[cell]).T
        order = np.lexsort((np.arctan2(north, east), cell))
        return cell[order], corners[order]


class Districts:
    """Compact, similar-sized parts of a set of points, with winding borders."""

    def __init__(self, rng: np.random.Generator, points: Floats, count: int) -> None:
        width_m = np.ptp(points, axis=0).mean() / np.sqrt(count)
        self._sway_m = 0.035 * width_m
        self._sways = [Waves(rng, 0.6 * width_m) for _ in "xy"]
        sample = self._swayed(points[rng.permutation(len(points))[:3000]])
        centres = sample[:count].copy()
        for _ in range(15):  # Lloyd's algorithm
            nearest = KDTree(centres).query(sample)[1]
            for district in np.unique(nearest):
                centres[district] = sample[nearest == district].mean(axis=0)
        self._centres = KDTree(centres[np.argsort(-centres[:, 1])])

    def __call__(self, points: Floats) -> Ints:
        return self._centres.query(self._swayed(points))[1]

    def _swayed(self, points: Floats) -> Floats:
        return points + self._sway_m * np.column_stack([sway(*points.T) for sway in self._sways])


def _outwardness(rng: np.random.Generator, points: Floats, count: int) -> Floats:
    """Return each point's distance from the centre, relative to the county line on its bearing."""
    bearings = np.linspace(-np.pi, np.pi, 2000)
    lobes = np.arange(2, 4 + min(np.sqrt(count) / 4, 70), dtype=int)[:, None]
    line = (0.34 / lobes**1.15 * np.cos(lobes * bearings + rng.uniform(0, 7, lobes.shape))).sum(0)
    reach = np.interp(np.arctan2(*points.T), bearings, 1 + 0.45 * np.tanh(line / 0.45))
    return np.hypot(*points.T) / reach


def _circumcentres(triangles: Floats) -> Floats:
    first = triangles[:, 0]
    (bx, by), (cx, cy) = (triangles[:, 1] - first).T, (triangles[:, 2] - first).T
    b, c = bx**2 + by**2, cx**2 + cy**2
    return first + (np.array([cy * b - by * c, bx * c - cx * b]) / (2 * (bx * cy - by * cx))).T
