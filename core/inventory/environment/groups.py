"""Layers that share a grid and are read together, and the fields that each kind of group gives."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from rasterio.windows import Window

from ...arrays import Bools, Floats, Ints
from ...errors import InputError, listing
from ...feedback import note, warn
from ...io.rasters import RasterLayer
from ...methods.environment import monthly, terrain
from ...methods.environment.aspect import aspect_components, aspect_degrees
from ...methods.environment.grids import RasterGrid
from ...methods.environment.resampling import coarser_grid, read_coarser
from ...methods.environment.variables import Variable, known
from ...methods.environment.wetness import Wetness
from ...methods.environment.zonal import TILE, Overlay
from .plausibility import RangeCheck, contradictions, refuse_text_order

_ASPECT_NAME = re.compile("(?i)aspect|坡向|po_?xiang|exposici|экспозиц")
_TERRAIN = (
    "elev",
    "slope",
    "aspect",
    "aspect_class",
    "aspect_strength",
    "northness",
    "eastness",
    "tpi",
    "position",
    "heat_load",
    "cell_m",
    "radius_m",
)


@dataclass
class Measures:
    """Each variable's value for each feature, and the share of the feature that it covers."""

    values: dict[str, Floats] = field(default_factory=dict)
    cover: dict[str, Floats] = field(default_factory=dict)
    doubtful: Bools | np.bool_ = np.False_  # its variables contradict each other

    def add(self, other: Measures) -> None:
        self.values |= other.values
        self.cover |= {name: other.cover[name] for name in other.values}
        self.doubtful = self.doubtful | other.doubtful

    def take(self, rows: Ints) -> Measures:
        values, cover = (
            {n: v[rows] for n, v in part.items()} for part in (self.values, self.cover)
        )
        return Measures(values, cover, np.take(self.doubtful, rows, mode="clip"))


class Group(Protocol):
    grid: RasterGrid
    variables: list[Variable]

    def measure(self, overlay: Overlay) -> Measures: ...


class TerrainLayers:
    def __init__(
        self, dem: RasterLayer, cell_m: float | None, radius_m: float, wetness: bool, shares: bool
    ) -> None:
        # The longer side of a cell in degrees is the same at all latitudes.
        own = max(dem.grid.cell_metres)
        factor = max((cell_m or own) / own, 1)
        self._factor = round(factor) if abs(factor / round(factor) - 1) < 0.04 else factor
        self._dem, self._radius_m, self.grid = dem, radius_m, coarser_grid(dem.grid, self._factor)
        self._cell_m = float(f"{own * self._factor:.3g}")
        if self._factor > 1:
            note("{file} is averaged to cells of {cell:g} m.", file=dem.name, cell=self._cell_m)
        names = [f"dem_{name}" for name in _TERRAIN + ("wetness",) * wetness]
        names += terrain.POSITION_SHARES * shares
        self.variables = [known(name, dem.variable.source) for name in names]
        self._wetness = wetness

    def measure(self, overlay: Overlay) -> Measures:
        check = RangeCheck(self._dem.variable)

        def heights(window: Window) -> Floats:
            return read_coarser(
                lambda fine: check.clean(self._dem.read(fine)), window, self._factor
            )

        wetness = Wetness(heights, self.grid)

        def read(window: Window) -> dict[str, np.ndarray]:
            cells = terrain.terrain_cells(heights, self.grid, window, self._radius_m)
            if self._wetness:
                cells["dem_wetness"] = wetness.index(window, cells["dem_slope"])
            return cells

        means, cover = overlay.means(read)
        check.conclude(self._dem.sample)
        fields = terrain.terrain_fields(means)
        measured = np.where(cover["dem_elev"] > 0, 1.0, np.nan)
        fields |= {"dem_cell_m": measured * self._cell_m, "dem_radius_m": measured * self._radius_m}
        names = [variable.name for variable in self.variables]
        return Measures({n: fields[n] for n in names}, dict.fromkeys(names, cover["dem_elev"]))


class ClassLayer:
    def __init__(self, layer: RasterLayer) -> None:
        self._layer, self.grid, self.variables = layer, layer.grid, [layer.variable]

    def measure(self, overlay: Overlay) -> Measures:
        def read(window: Window) -> Floats:
            cells = self._layer.read(window)
            if len(odd := cells[(np.abs(cells) >= 2**31) | (cells % 1 > 0)]):
                raise InputError(
                    "{file} should hold the codes of classes, but has the value {value:g}. If it "
                    "holds amounts, give it under another name with --rasters.",
                    file=self._layer.name,
                    value=odd[0],
                )
            return cells

        codes, cover = overlay.majority(read)
        return Measures({self.variables[0].name: codes}, {self.variables[0].name: cover})


class AspectLayer:
    """The user's own raster of aspects, in which the mean of 350° and 10° must be north."""

    def __init__(self, layer: RasterLayer) -> None:
        self._layer, self.grid, self.variables = layer, layer.grid, [layer.variable]

    @staticmethod
    def fits(layer: RasterLayer) -> bool:
        named = not layer.variable.categorical and _ASPECT_NAME.search(layer.variable.name)
        return bool(named) and 90 < layer.sample().max(initial=0) <= 360

    def measure(self, overlay: Overlay) -> Measures:
        def read(window: Window) -> dict[str, Floats]:
            north, east = aspect_components(self._layer.read(window), np.nan)
            return {"north": north, "east": east}

        (means, cover), name = overlay.means(read), self.variables[0].name
        degrees = aspect_degrees(means["north"], means["east"])
        degrees[np.hypot(means["east"], means["north"]) < 1e-9] = -1  # as level ground is written
        return Measures({name: degrees}, {name: cover["north"]})


class NumericLayers:
    """Numeric layers. What follows from monthly ones is derived cell by cell, then averaged."""

    def __init__(self, layers: list[RasterLayer], seasons: Sequence[tuple[int, int]]) -> None:
        self._layers, self._seasons, self.grid = layers, seasons, layers[0].grid
        self._sources = {layer.variable.name: layer.name for layer in layers}
        self._stacks = {layer.name for layer in layers if layer.bands[0].index > 1}
        self.months = {n for e in monthly.complete(self._sources) for n in monthly.months_of(e)}
        files = listing(dict.fromkeys(self._sources[name] for name in sorted(self.months)), 2)
        given = [layer.variable for layer in layers]
        self.variables = given + derived_variables(given, seasons, files)

    def measure(self, overlay: Overlay) -> Measures:
        checks = [RangeCheck(layer.variable) for layer in self._layers]
        wanted = {variable.name for variable in self.variables}

        def read(window: Window) -> dict[str, Floats]:
            cells = {
                layer.variable.name: check.clean(layer.read(window)).ravel()
                for layer, check in zip(self._layers, checks, strict=True)
            }
            if self.months:
                refuse_text_order(cells, self._sources)
                latitude = np.broadcast_to(
                    self.grid.latitudes(window), (window.height, window.width)
                )
                cells |= monthly.derive(cells, latitude.ravel(), self._seasons)
            return {n: v for n, v in cells.items() if n in wanted or n in self.months}

        # Many layers are read in smaller windows, to keep the same memory.
        means, cover = overlay.means(read, 128 if len(self._layers) > 24 else TILE)
        for layer, check in zip(self._layers, checks, strict=True):
            check.conclude(layer.sample)
        # Means over different cells, as along a coast, need not keep the order of the cells.
        whole = {
            n: np.where(cover[n] == 1, v, np.nan) for n, v in means.items() if n in self._sources
        }
        doubtful = contradictions(whole, self._sources, self._stacks)
        return Measures({n: v for n, v in means.items() if n in wanted}, cover, doubtful)


def derived_variables(
    given: list[Variable], seasons: Sequence[tuple[int, int]], source: str
) -> list[Variable]:
    """Return the variables that follow from the complete years of months among `given`."""
    names = [variable.name for variable in given]
    if not monthly.complete(names):
        return []
    derived = monthly.derive(dict.fromkeys(names, np.zeros(0)), np.zeros(0), seasons)
    # The ClimateAP variables that bioclim also has, or nearly, would only be screened out again.
    repeats = {"MAT", "MWMT", "MCMT", "TD", "MAP", "MSP", "SHM"}
    return [
        replace(v := known(n, source), predictor=v.predictor and n not in repeats) for n in derived
    ]


def group_layers(
    layers: list[RasterLayer], seasons: Sequence[tuple[int, int]], keep_months: bool
) -> list[Group]:
    """Put numeric layers of one grid together; each raster of classes or aspects stands alone."""
    aspects = list(filter(AspectLayer.fits, layers))
    layers = [layer for layer in layers if layer not in aspects]
    by_grid: list[list[RasterLayer]] = []
    for layer in (layer for layer in layers if not layer.variable.categorical):
        same = next((group for group in by_grid if _same_cells(group[0].grid, layer.grid)), None)
        if same is None:
            by_grid.append(same := [])
        same.append(layer)
    groups = [NumericLayers(group, seasons) for group in by_grid]
    monthly_groups = [
        g for g in groups if any(v.month and v.name[:-2] in monthly.ELEMENTS for v in g.variables)
    ]
    if len(monthly_groups) > 1:
        raise InputError(
            "The monthly rasters {one} and {other} differ in their cells or extent. Give all "
            "months at one resolution and with the same tiles.",
            one=monthly_groups[0].variables[0].source,
            other=monthly_groups[1].variables[0].source,
        )
    given = {layer.variable.name for layer in layers}
    for group, members in zip(groups, by_grid, strict=True):
        own = {layer.variable.name for layer in members}
        left_out = (given - own) | (set() if keep_months else group.months)
        group.variables = [v for v in group.variables if v.name not in left_out]
        if strays := [v.name for v in group.variables if v.month and v.name not in group.months]:
            warn(
                "Nothing is derived from {fields}: that needs all twelve months.",
                fields=listing(strays),
            )
    classes = [ClassLayer(layer) for layer in layers if layer.variable.categorical]
    return [*groups, *map(AspectLayer, aspects), *classes]


def _same_cells(one: RasterGrid, other: RasterGrid) -> bool:
    same_size = (one.width, one.height) == (other.width, other.height)
    return same_size and one.offset_in(other, 1e-6) == (0, 0)
