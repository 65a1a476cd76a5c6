"""Names for the kinds of array that the methods pass around."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]  # str, or None where missing
Shapes: TypeAlias = NDArray[np.object_]  # shapely geometries, or None where missing
