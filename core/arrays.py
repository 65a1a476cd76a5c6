"""Names for the kinds of array that the methods pass around, and a product of them."""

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
