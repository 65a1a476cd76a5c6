"""Names for the kinds of array that the methods pass around, and what many do with them."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]  # str, or None where missing
Shapes: TypeAlias = NDArray[np.object_]  # shapely geometries, or None where missing

_BLOCK_ROWS = 64


def row_product(rows: Floats, matrix: Floats) -> Floats:
    """Return `rows @ matrix`, with each row's result the same whatever rows go with it.

    BLAS rounds the last few rows of a product in another way, so it is given only whole blocks.
    """
    (count, width), shape = rows.shape, matrix.shape[1:]
    full = count - count % _BLOCK_ROWS
    last = np.zeros((_BLOCK_ROWS, width))
    last[: count - full] = rows[full:]
    product = np.empty((full // _BLOCK_ROWS + 1, _BLOCK_ROWS, *shape))
    blocks = np.ascontiguousarray(rows[:full], float).reshape(len(product) - 1, _BLOCK_ROWS, width)
    np.matmul(blocks, matrix, out=product[:-1])
    np.matmul(last, matrix, out=product[-1])
    return product.reshape(-1, *shape)[:count]


def ranges(starts: Ints, counts: Ints) -> Ints:
    """Return start, start + 1 … for `count` numbers from each start, end to end."""
    ends = np.cumsum(counts)
    return np.repeat(starts - (ends - counts), counts) + np.arange(ends[-1] if len(ends) else 0)


def group_sums(groups: Ints, values: np.ndarray, count: int = 0) -> Floats:
    """Sum `values` by group, for at least `count` groups."""
    return np.bincount(groups, values, count).astype(float, copy=False)


def renumber(groups: np.ndarray) -> Ints:
    """Number the distinct values from 0, in rising order."""
    return np.unique(groups, return_inverse=True)[1]


def sample_rows(count: int, most: int, seed: int) -> Ints:
    """Return all row numbers, or `most` of them at random, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def ranks(values: Floats) -> Floats:
    """Rank from 1; ties share their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse].reshape(values.shape)


def known_median(values: Floats) -> float:
    """Return the median of the finite values; NaN if there are none."""
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan
