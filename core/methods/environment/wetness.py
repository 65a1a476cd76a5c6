"""The topographic wetness index, ln(a / tan slope), of Beven and Kirkby (1979)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from rasterio.windows import Window

from ...arrays import Floats
from ...errors import InputError
from .grids import RasterGrid
from .zonal import TILE

_MARGIN = 128  # cells beyond a tile from which water is followed
_STREAM = 4096  # cells; larger catchments count as this, since they may reach past the margin
_MIN_GRADIENT = 0.005  # keeps level ground finite


class Wetness:
    """Routes water over fixed tiles of the DEM, so that no index depends on the stands."""

    def __init__(self, read: Callable[[Window], Floats], grid: RasterGrid) -> None:
        self._read, self._grid = read, grid
        self._tile, self._upslope = Window(0, 0, 0, 0), np.zeros((0, 0))

    def index(self, window: Window, slope_degrees: np.ndarray) -> Floats:
        """Return the index in a window that lies within one tile."""
        column, row = (at // TILE * TILE - _MARGIN for at in (window.col_off, window.row_off))
        tile = Window(column, row, TILE + 2 * _MARGIN, TILE + 2 * _MARGIN)
        if tile != self._tile:
            self._tile, self._upslope = tile, _upslope_cells(self._read(tile))
        inner = Window(window.col_off - column, window.row_off - row, window.width, window.height)
        column_east, column_north, row_east, row_north = self._grid.steps(window)
        side = np.sqrt(np.abs(column_east * row_north - row_east * column_north))
        gradient = np.maximum(np.tan(np.radians(slope_degrees)), _MIN_GRADIENT)
        return np.log(np.clip(self._upslope[inner.toslices()], 1, _STREAM) * side / gradient)


def _upslope_cells(heights: Floats) -> Floats:
    """Return how many cells drain through each, itself included: D8, with sinks carved through."""
    import sklearn  # noqa: F401  # loads the Visual C++ runtime, which a Windows may lack

    try:
        import topotoolbox
    except ModuleNotFoundError as error:
        raise InputError(
            "The wetness index needs the library topotoolbox, which has wheels only up to Python "
            "3.13. Run Silvasite with one of those, or leave --wetness off and use no model that "
            "has dem_wetness as a predictor."
        ) from error

    dem = topotoolbox.GridObject()
    dem.z, dem.cellsize = heights.astype(np.float32), 1.0
    return np.asarray(topotoolbox.FlowObject(dem).flow_accumulation().z, dtype=float)
