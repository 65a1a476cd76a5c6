"""Turns what the user points at into layers of named variables in our units."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...errors import InputError, listing
from ...feedback import note
from ...io.rasters import (
    SUFFIXES,
    Band,
    Datasets,
    RasterFile,
    RasterLayer,
    data_bands,
    find_rasters,
    grid_of,
    two_versions,
)
from ...methods.environment.variables import Variable, known
from ...units import METRES
from .band_units import declared_metres, find_units, shows_its_scale
from .fills import CheckedBand
from .naming import name_bands, parse_name
from .plausibility import refuse_cliffs

# Not after a number, as in dem_10_ft, where it is the size of the cells.
_UNIT_IN_NAME = re.compile(r"(?i)[^\W\d_][-_ ](dm|cm|ft|feet)$")


def raster_files(paths: Iterable[Path]) -> list[RasterFile]:
    """Return the rasters at the paths, each once. Every path must hold some."""
    files = []
    for path in paths:
        if not (found := find_rasters(path)):
            raise InputError(
                "{file} holds no rasters. Files that end in {suffixes} and ESRI grids are read.",
                file=path,
                suffixes=listing(SUFFIXES),
            )
        files += found
    return list(dict.fromkeys(files))


def open_dem(datasets: Datasets, path: Path, unit: str) -> RasterLayer:
    bands: list[Band] = []
    for file in raster_files([path]):
        with datasets.use(file) as dataset:
            grid = grid_of(file, dataset, parse_name(file.stem).family == "elev")
            if len(indexes := data_bands(dataset)) > 2:  # a second band may be a quality flag
                raise InputError(
                    "{file} has {bands} bands, but a DEM has one. Give the heights themselves, not "
                    "a picture of them.",
                    file=file.name,
                    bands=dataset.count,
                )
        band = CheckedBand(datasets, file, indexes[0], grid, known("dem_elev", path.name))
        if not band.unit and (named := _UNIT_IN_NAME.search(file.stem)):
            band.unit = named[1]
        metres = declared_metres(band) if unit == "auto" else METRES[unit]
        if metres is None and "foot" in grid.crs.axis_info[0].unit_name:
            raise InputError(
                "{file} is laid out in feet and does not say what its heights are in. Give "
                "--dem-unit ft or m.",
                file=path.name,
            )
        if metres is None and not bands:
            refuse_cliffs(band)
        band.factor = metres or 1.0
        bands.append(band)
    if unit == "auto" and (other := next((band for band in bands if band.factor != 1), None)):
        note(
            "{file}: heights are converted from {unit} to metres.", file=path.name, unit=other.unit
        )
    return RasterLayer(bands)


def open_layers(
    datasets: Datasets,
    files: list[RasterFile],
    kind: str,
    temperature_scale: str,
    *,
    projected: bool = False,
) -> list[RasterLayer]:
    """Return a layer for each variable in the files. `kind` is climate, rasters or classes."""
    bands: list[Band] = []
    band: Band
    for file in files:
        with datasets.use(file) as dataset:
            indexes = data_bands(dataset)
            labels = [dataset.descriptions[index - 1] for index in indexes]
            variables = name_bands(file.name, file.stem, labels, kind == "climate")
            grid = grid_of(file, dataset, any(v.group == "climate" for v in variables))
        for index, variable in zip(indexes, variables, strict=True):
            band = CheckedBand(datasets, file, index, grid, variable)
            classes = kind == "classes" or _holds_classes(band)
            group = "climate" if kind == "climate" and variable.group == "other" else variable.group
            band.variable = replace(variable, categorical=classes, group=group, source=file.name)
            bands.append(band)
    # The option may be meant for today's files alone, since projections come from elsewhere.
    if projected and temperature_scale != "auto":
        clear = [band for band in bands if shows_its_scale(band)]
        find_units(clear, "auto")
        find_units([band for band in bands if band not in clear], temperature_scale)
    else:
        find_units(bands, temperature_scale)

    tiles: dict[str, list[Band]] = defaultdict(list)
    for band in sorted(bands, key=lambda band: _natural(band.variable)):
        tiles[band.variable.name.lower()].append(band)
    for first, *others in tiles.values():
        for other in others:
            if parse_name(other.file.stem).scenario != parse_name(first.file.stem).scenario:
                raise two_versions(first, other)
    _refuse_mixed_periods(files)
    return [RasterLayer(group) for group in tiles.values()]


def _holds_classes(band: Band) -> bool:
    """Say whether a name such as soil_type, or a colour table, shows whole numbers to be codes."""
    hinted = band.variable.categorical or (band.variable.group == "other" and band.has_palette)
    return hinted and (band.stores_integers or not (band.sample() % 1).any())


def _natural(variable: Variable) -> tuple[bool, int, str]:
    """Sort bio2 before bio10, and both before other variables."""
    bio = variable.name.startswith("bio") and variable.name[3:].isdecimal()
    return not bio, int(variable.name[3:]) if bio else 0, variable.name


def _refuse_mixed_periods(files: list[RasterFile]) -> None:
    names = {file.name: parse_name(file.stem) for file in files}
    periods = {
        n.scenario: file
        for file, n in names.items()
        if n.version and n.family in ("bio", "tmin", "tmax", "prec")
    }
    if len(periods) > 1:
        raise InputError(
            "These files are of different periods or models: {files}. Give those of one climate "
            "at a time.",
            files=listing(periods.values()),
        )
