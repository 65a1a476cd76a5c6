"""Finds the values that a raster holds for "no data" without declaring them.

A doubtful value is judged by cells from all over its file, never by those under the stands. The
file is sampled only once such a value turns up.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from ...arrays import Bools, Floats
from ...io.rasters import Band
from ..missing import is_mark, stands_apart

_IF_IMPOSSIBLE = (-1, -99, -1000, 55537)  # the last is -9999 read without its sign
_FEWEST = 16  # cells that can show a value to stand apart
_CLIFF_M, _LOWEST_LAND_M = 100, -450
_RIM = 2  # cells in which resampling mixes a fill with heights


class _Verdict(NamedTuple):
    fill: bool
    smeared: bool = False


def _with_rim(filled: Bools) -> Bools:
    from scipy.ndimage import binary_dilation

    return binary_dilation(filled, np.ones((3, 3)), _RIM)


class CheckedBand(Band):
    _scale_judged = 1.0

    def _read(self, window: Window) -> tuple[Floats, list[float]]:
        """Read heights with a margin, since a fill just outside the window has its rim inside."""
        if self.variable.unit != "m":
            return super()._read(window)
        left, top = min(window.col_off, _RIM), min(window.row_off, _RIM)
        wide = Window(
            window.col_off - left,
            window.row_off - top,
            window.width + left + _RIM,
            window.height + top + _RIM,
        )
        cells, fills = super()._read(wide.crop(self.grid.height, self.grid.width))
        return cells[top : top + window.height, left : left + window.width], fills

    def blank_fills(self, cells: Floats) -> list[float]:
        found: list[float] = []

        def blank(value: float) -> None:
            filled, smeared = cells == value, self._verdicts.get(value, _Verdict(True)).smeared
            cells[_with_rim(filled) if smeared else filled] = np.nan
            found.append(value)

        if self._gap and (cells == 0).any() and self._is_apart(0.0):
            blank(0.0)
        for extreme in (np.fmin, np.fmax):  # a value with real ones beyond it is no fill
            while self._is_fill(value := float(extreme.reduce(cells, axis=None))) or (
                self._is_doubtful(value, cells) and self._is_apart(value)
            ):
                blank(value)
        if self.variable.name == "dem_elev":
            # A fill that was resampled or converted, or the sea floor: no ground for a forest.
            sunk = cells * self.scale + self.offset < _LOWEST_LAND_M
            if sunk.any():
                found.append(float(cells[sunk].min()))
                cells[_with_rim(sunk)] = np.nan
        return found

    def _is_fill(self, value: float) -> bool:
        if abs(value) >= 999 and is_mark(np.array([value]))[0]:
            if self.variable.categorical or np.isinf(value):
                return True
            # Packed numbers, or a radiation in kJ, run through 9999 like any other value.
            return not (np.abs(self._others - value) < 0.05 * abs(value)).any()
        if self.variable.categorical:
            return False
        possible = self.variable.low < value * self.scale + self.offset <= self.variable.high
        if value in _IF_IMPOSSIBLE and not possible:
            return True
        if value == -1 and self.variable.unit == "":  # among amounts that do not come near it
            rest = np.unique(self._others[~np.isin(self._others, (-1, 0))])
            return len(rest) >= _FEWEST and bool(rest[0] > 2)
        if value == 255 and self.stores_integers:
            rest = np.unique(self._others[self._others < 255])
            return len(rest) > 1 and bool(rest[-1] < 128)
        return stands_apart(value, lambda: self._others)

    @cached_property
    def _others(self) -> Floats:
        cells = np.concatenate([self.stored(window).ravel() for window in self.sample_windows()])
        return cells[np.isfinite(cells) & ~is_mark(cells)]

    @property
    def _gap(self) -> float:
        """How near to a true value some other cells come; 0 if every value is believed."""
        if self.variable.name in ("bio12", "MAP"):
            return 100
        return {"m": 30, "°C": 5}.get(self.variable.unit, 0)

    def _is_doubtful(self, value: float, cells: Floats) -> bool:
        """Say whether a window's extreme is worth sampling the file for."""
        if not self._gap or not value.is_integer():
            return False
        same = np.count_nonzero(cells == value)
        # A DEM's window may just touch a fill, among the cells of its rim.
        edges = (
            (cells[0], cells[-1], cells[:, 0], cells[:, -1]) if self.variable.unit == "m" else ()
        )
        return bool(
            same > 0.01 * cells.size
            or any((edge == value).any() for edge in edges)
            or same == np.count_nonzero(np.abs(cells - value) <= self._gap / abs(self.scale))
        )

    @cached_property
    def _verdicts(self) -> dict[float, _Verdict]:
        return {}

    def _is_apart(self, value: float) -> bool:
        if self._scale_judged != self.scale:  # temperatures are sampled before their unit is known
            self._verdicts.clear()
            self._scale_judged = self.scale
        if value not in self._verdicts:
            self._verdicts[value] = self._judge(value)
        return self._verdicts[value].fill

    def _judge(self, value: float) -> _Verdict:
        """A lake or a sea has a shore, but a fill lies far from other cells or ends in cliffs."""
        cells, heights = self._others, self.variable.unit == "m"
        # Any value but 0 must be a much-repeated extreme among varied ones.
        if (repeats := np.count_nonzero(cells == value)) < _FEWEST and value:
            return _Verdict(False)
        rest = cells[(cells != value) & (cells != 0)]
        if value:
            beyond = min(np.count_nonzero(rest < value), np.count_nonzero(rest > value))
            if beyond > 0.01 * len(rest) or len(np.unique(rest)) < _FEWEST:
                return _Verdict(False)
        distances = np.abs(rest - value) * abs(self.scale)
        nearest, near = np.quantile(distances, [0, 0.05]) if len(rest) >= _FEWEST else (0, 0)
        apart = bool(nearest > (_CLIFF_M if heights and value else self._gap))
        if not heights or (value and not apart and repeats < 0.01 * len(cells)):
            return _Verdict(apart)
        lines = self._lines(value)
        sheer, wide = (self._cliff_share(lines, rim) for rim in (0, _RIM))
        smeared = bool(near > _CLIFF_M and wide > 0.5 and sheer < 0.9 * wide)
        return _Verdict(apart or smeared or sheer > 0.25, smeared)

    def _lines(self, value: float) -> list[Floats]:
        """Return rows and columns that cross the value's border, as heights above the value."""
        width, height = self.grid.width, self.grid.height
        rows = np.unique(np.linspace(0, height - 1, 12).astype(int)).tolist()
        across = np.vstack([self.stored(Window(0, row, width, 1)) for row in rows])
        lines, differs = [across], np.diff(across == value, axis=0)
        for at in np.argsort(-differs.sum(axis=1), kind="stable")[:2]:
            if len(columns := np.flatnonzero(differs[at])):  # an edge lies between these rows
                left, top = int(columns[len(columns) // 2]), max(rows[at] - _RIM - 1, 0)
                tall = min(rows[at + 1] + _RIM + 2, height) - top
                lines.append(self.stored(Window(left, top, min(12, width - left), tall)).T)
        return [(way - value) * self.scale for one in lines for way in (one, one[:, ::-1])]

    def _cliff_share(self, lines: list[Floats], rim: int) -> float:
        """Return the share of the border that is a step, taken across `rim` cells."""
        cliffs, least = [], max(_CLIFF_M, (rim + 1) * max(self.grid.cell_metres) / 2)
        for line in lines:
            row, column = np.nonzero((line[:, :-1] == 0) & (np.abs(line[:, 1:]) > 0))
            inside = column + rim + 2 < line.shape[1]
            first, second = (line[row[inside], column[inside] + rim + step] for step in (1, 2))
            cliffs += (
                np.abs(first) > np.maximum(least, 4 * (rim + 1) * np.abs(second - first))
            ).tolist()
        return sum(cliffs) / max(len(cliffs), 1)
