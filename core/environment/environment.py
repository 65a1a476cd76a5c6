"""All of a run's sources, opened once and then measured over any features or cells."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from ..arrays import Bools, Floats, Shapes
from ..errors import InputError
from ..feedback import tracked
from ..tools.environment import EnvironmentSources
from .grids import RasterGrid
from .groups import Group, Measures, Terrain, group_layers
from .monthly import parse_season, seasons_in
from .rasters import Datasets, bounded_cache
from .sources import open_dem, open_layers, raster_files
from .terrain import POSITION_SHARES
from .variables import Variable, describe
from .zonal import Outlines, Overlay

_BLOCK_VERTICES = 2_000_000  # features are taken in blocks of this size, to bound the memory


@dataclass(frozen=True)
class Coverage:
    """Variables that report their cover together, in `field`. `kind` is climate, dem or raster."""

    kind: str
    field: str
    variables: list[Variable]


class Environment:
    """Use it in a `with` block. `wanted` names fields, such as a model's predictors, that are to
    be worked out even though the options leave them off.
    """

    def __init__(self, sources: EnvironmentSources, wanted: Collection[str] = ()) -> None:
        self._datasets, self._cleanup = Datasets(), ExitStack()
        self.groups: list[Group] = []
        self.coverages: list[Coverage] = []
        with ExitStack() as cleanup:
            cleanup.enter_context(bounded_cache())
            cleanup.callback(self._datasets.close)
            self._open(sources, [variable for name in wanted if (variable := describe(name))])
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Environment:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _open(self, sources: EnvironmentSources, wanted: list[Variable]) -> None:
        if not sources.has_sources:
            raise InputError("There is nothing to join. Give --climate, --dem or --rasters.")
        names = {variable.name for variable in wanted}
        seasons = [*map(parse_season, sources.seasons), *seasons_in(names)]
        months = sources.detailed_fields or any(variable.month for variable in wanted)
        taken = set(raster_files([sources.dem] if sources.dem else []))

        def add(paths: Collection, kind: str) -> list[Variable]:
            # A DEM or soil map that lies in the climate folder is joined once, as what it is.
            files = [file for file in raster_files(paths) if file not in taken]
            taken.update(files)
            layers = open_layers(self._datasets, files, kind, sources.temperature_scale)
            groups = group_layers(layers, seasons, months)
            self.groups += groups
            return [variable for group in groups for variable in group.variables]

        others = add(sources.class_rasters, "classes") + add(sources.rasters, "rasters")
        if climate := add(sources.climate, "climate"):
            self.coverages.append(Coverage("climate", "climate_cover", climate))
        if sources.dem:
            dem = open_dem(self._datasets, sources.dem, sources.dem_unit)
            wetness = sources.wetness or "dem_wetness" in names
            shares = sources.detailed_fields or not names.isdisjoint(POSITION_SHARES)
            self.groups.append(Terrain(dem, sources.position_radius, wetness, shares))
            self.coverages.append(Coverage("dem", "dem_cover", self.groups[-1].variables))
        self.coverages += [Coverage("raster", f"{v.name}_cover", [v]) for v in others]
        self._refuse_twins()

    def _refuse_twins(self) -> None:
        seen = {name: "Silvasite" for c in self.coverages for name in (c.field.lower(), "status")}
        for variable in self.variables:
            if (name := variable.name.lower()) in seen:
                raise InputError(
                    "{one} and {other} would both write the field {field}. Leave out or rename "
                    "one of the files.",
                    one=seen[name],
                    other=variable.source,
                    field=variable.name,
                )
            seen[name] = variable.source

    @property
    def variables(self) -> list[Variable]:
        return [variable for coverage in self.coverages for variable in coverage.variables]

    @property
    def grid(self) -> RasterGrid:
        """The DEM's grid, else that of the finest raster."""
        if not self.groups:
            raise InputError("A map needs rasters. Give --dem, or climate rasters with --climate.")
        return min(
            self.groups, key=lambda g: (not isinstance(g, Terrain), np.prod(g.grid.cell_metres))
        ).grid

    def at_cells(self, window: Window) -> dict[str, Floats]:
        """Return every variable at the cell centres of a window of `grid`, as (rows, columns)."""
        grid = self.grid
        measures, _ = self._measure(Outlines.of_points(grid.centres(window), grid.crs))
        return {n: v.reshape(window.height, window.width) for n, v in measures.values.items()}

    def over(self, shapes: Shapes, crs: pyproj.CRS) -> tuple[Measures, Bools]:
        """Measure valid shapes, and mark those whose coordinates cannot be moved to a raster."""
        size = len(shapes)
        # Blocks are bands across the layer, so that each needs few of a raster's windows.
        order = np.argsort(shapely.bounds(shapes)[:, 1], kind="stable")
        block = np.cumsum(shapely.get_num_coordinates(shapes)[order]) // _BLOCK_VERTICES
        blocks = np.split(order, np.flatnonzero(np.diff(block)) + 1)
        whole, lost = Measures(doubtful=(doubtful := np.zeros(size, bool))), np.zeros(size, bool)
        for rows in tracked([np.sort(rows) for rows in blocks] if self.groups else []):
            part, lost[rows] = self._measure(Outlines.of(shapes[rows], crs))
            doubtful[rows] = False if part.doubtful is None else part.doubtful
            for name, values in part.values.items():
                whole.values.setdefault(name, np.empty(size))[rows] = values
                whole.cover.setdefault(name, np.empty(size, np.float32))[rows] = part.cover[name]
        return whole, lost

    def _measure(self, outlines: Outlines) -> tuple[Measures, Bools]:
        doubtful, lost = np.zeros((2, outlines.size), bool)
        found = Measures(doubtful=doubtful)
        for group in self.groups:
            overlay = Overlay(outlines, group.grid)
            measures = group.measure(overlay)
            found.values |= measures.values
            found.cover |= {name: measures.cover[name] for name in measures.values}
            doubtful |= False if measures.doubtful is None else measures.doubtful
            lost |= overlay.lost
        return found, lost
