"""Names for the kinds of array that the methods pass around, and what many do with them."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]  # str, or None where missing
Shapes: TypeAlias = NDArray[np.object_]  # shapely geometries, or None where missing


def ranges(starts: Ints, counts: Ints) -> Ints:
    """Return start, start + 1 … for `count` numbers from each start, end to end."""
    ends = np.cumsum(counts)
    return np.repeat(starts - (ends - counts), counts) + np.arange(ends[-1] if len(ends) else 0)


def group_sums(groups: Ints, values: np.ndarray, count: int = 0) -> Floats:
    """Sum `values` by group, for at least `count` groups."""
    return np.bincount(groups, values, count).astype(float, copy=False)


def count_groups(groups: Ints) -> int:
    """Count the distinct groups. -1 is none."""
    return int(np.count_nonzero(np.bincount(groups + 1)[1:]))


def renumber(groups: np.ndarray) -> Ints:
    """Number the distinct values from 0, in rising order."""
    return np.unique(groups, return_inverse=True)[1]


def sample_rows(count: int, most: int, seed: int) -> Ints:
    """Return all row numbers, or `most` of them at random, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def known_median(values: Floats) -> float:
    """Return the median of the finite values; NaN if there are none."""
    values = values[np.isfinite(values)]
    if not len(values):
        return np.nan
    # Several times quicker than np.median, which partitions a copy at three places.
    values.partition(middle := len(values) // 2)
    below = values[middle] if len(values) % 2 else values[:middle].max()
    return (float(below) + float(values[middle])) / 2


def as_integers(values: np.ndarray) -> np.ndarray:
    """Return whole numbers for an integer field, with NaN masked."""
    missing = np.isnan(values)
    return np.ma.array(np.where(missing, 0, values).astype(np.int32), mask=missing)


def in_rows(values: np.ndarray, rows: Ints, count: int) -> Floats:
    """Return `count` numbers: `values` in `rows`, and NaN elsewhere."""
    filled = np.full(count, np.nan)
    filled[rows] = values
    return filled


def group_extremes(group: Ints, values: Floats) -> tuple[Floats, Floats]:
    """Return each group's least and greatest known value. The group -1 comes last."""
    least, greatest = np.full((2, group.max(initial=0) + 2), np.nan)
    np.fmin.at(least, group, values)
    np.fmax.at(greatest, group, values)
    return least, greatest
