"""Reads windows of rasters as floats in our units, with NaN where there are no data."""

from __future__ import annotations

import re
import threading
import warnings
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np
import pyproj
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ..arrays import Floats, Ints
from ..crs import WGS84, is_undefined
from ..errors import InputError, listing
from ..feedback import warn
from ..methods.environment.grids import RasterGrid
from ..methods.environment.variables import Variable

SUFFIXES = (".tif", ".tiff", ".bil", ".asc", ".img", ".flt", ".grd", ".hgt", ".sdat", ".nc")
_ESRI_GRID = "hdr.adf"
_MAX_OPEN = 100  # macOS allows a process 256 files
_CACHE_BYTES = 128_000_000


@dataclass(frozen=True)
class RasterFile:
    """A raster on disk or inside a zip. `address` is what GDAL opens."""

    address: str
    name: str
    size: int

    @property
    def stem(self) -> str:
        is_folder = self.address.lower().endswith(".adf")
        return self.name if is_folder else PurePosixPath(self.name).stem

    @property
    def zipped(self) -> bool:
        return self.address.startswith("/vsizip/")


def find_rasters(path: Path) -> list[RasterFile]:
    """Return the file itself, or the rasters at any depth of a folder or zip."""
    if path.suffix.lower() == ".zip" and path.is_file():
        try:
            with zipfile.ZipFile(path) as archive:
                sizes = {member.filename: member.file_size for member in archive.infolist()}
        except zipfile.BadZipFile as error:
            raise InputError(
                "{file} is damaged or cut short ({cause}). Download it again.",
                file=path.name,
                cause=error,
            ) from error
        return _rasters_among(f"/vsizip/{path.resolve().as_posix()}", sizes)
    if path.is_file():
        path = path.resolve()
        name = path.parent.name if path.suffix.lower() == ".adf" else path.name
        return [RasterFile(path.as_posix(), name, path.stat().st_size)]
    folder = path.resolve()
    files = {
        p.relative_to(folder).as_posix(): p.stat().st_size for p in folder.rglob("*") if p.is_file()
    }
    found = _rasters_among(folder.as_posix(), files)
    unpacked = {(file.name, file.size) for file in found}
    for name in sorted(files):
        if name.lower().endswith(".zip") and _is_visible(name):
            found += [f for f in find_rasters(folder / name) if (f.name, f.size) not in unpacked]
    return found


def _is_visible(name: str) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in name.split("/"))


def _rasters_among(root: str, sizes: dict[str, int]) -> list[RasterFile]:
    found = []
    for name in filter(_is_visible, sorted(sizes)):
        path = PurePosixPath(root, name)
        # ClimateNAr leaves a GeoTIFF copy beside each ASCII grid.
        copied = path.suffix == ".asc" and name.removesuffix(".asc") + ".tif" in sizes
        if path.name.lower() == _ESRI_GRID:
            found.append(RasterFile(f"{root}/{name}", path.parent.name, sizes[name]))
        elif path.suffix.lower() in SUFFIXES and not copied:
            found.append(RasterFile(f"{root}/{name}", path.name, sizes[name]))
    return found


class Datasets:
    """The open files of one join, of which only the latest are kept open."""

    def __init__(self) -> None:
        self._open: dict[RasterFile, rasterio.DatasetReader] = {}
        self._lock = threading.RLock()  # GDAL lets one thread at a time use a file

    def close(self) -> None:
        with self._lock:  # after Ctrl-C, a thread may still be reading
            while self._open:
                self._open.popitem()[1].close()

    @contextmanager
    def use(self, file: RasterFile) -> Iterator[rasterio.DatasetReader]:
        try:
            with self._lock:
                if file not in self._open:
                    if len(self._open) >= _MAX_OPEN:
                        self._open.pop(next(iter(self._open))).close()
                    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                        self._open[file] = rasterio.open(file.address)
                yield self._open[file]
        except RasterioError as error:
            raise InputError(
                "{file} cannot be read: it is cut short, damaged or not a raster ({cause}). "
                "Download or copy it again.",
                file=file.name,
                cause=error.__cause__ or error,
            ) from error


def bounded_cache() -> rasterio.Env:
    """Limit GDAL's block cache, which by default grows to a twentieth of the machine's memory."""
    return rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES)


@cache
def _crs(wkt: str) -> pyproj.CRS:
    return pyproj.CRS(wkt)


def full_crs(dataset: rasterio.DatasetReader) -> pyproj.CRS | None:
    """Return a raster's CRS with any vertical part, or None."""
    crs = _crs(dataset.crs.to_wkt()) if dataset.crs else None
    return None if crs is None or is_undefined(crs) else crs


def _alpha_bands(dataset: rasterio.DatasetReader) -> list[int]:
    """GDAL itself heeds an alpha band only in pictures, and only if there is no nodata value."""
    bands = zip(dataset.indexes, dataset.colorinterp, dataset.descriptions, strict=True)
    return [
        index
        for index, colour, label in list(bands)[1:]
        if colour == ColorInterp.alpha or (label or "").lower() in ("alpha", "mask", "datamask")
    ]


def data_bands(dataset: rasterio.DatasetReader) -> list[int]:
    """Return the numbers of the bands that hold values."""
    return sorted(set(dataset.indexes) - set(_alpha_bands(dataset)))


def _has_longitude_axis(dataset: rasterio.DatasetReader) -> bool:
    """By NetCDF's CF conventions, such a file needs no grid mapping."""
    units = (unit for tag, unit in dataset.tags().items() if tag.endswith("#units"))
    return any(re.fullmatch(r"degrees?_?e(ast)?", unit.lower()) for unit in units)


def grid_of(file: RasterFile, dataset: rasterio.DatasetReader, climate: bool) -> RasterGrid:
    """Return a raster's grid, having checked that the file has a place and is whole."""
    if not dataset.count and dataset.subdatasets:
        raise InputError(
            "{file} holds several rasters: {names}. Convert each one that you need to a GeoTIFF "
            "with gdal_translate (in QGIS, Raster > Conversion > Translate), which keeps its unit.",
            file=file.name,
            names=listing(name.rpartition(":")[2] for name in dataset.subdatasets),
        )
    # This comes first, since a file that is cut short may have lost its CRS too.
    if dataset.driver in ("AAIGrid", "GRASSASCIIGrid"):
        # Line by line: sent straight to a line that is missing, GDAL searches for ever.
        dataset.read(1, window=Window(dataset.width - 1, 0, 1, dataset.height))
    elif dataset.count and not file.zipped:  # a zip that is cut short is refused for its index
        dataset.read(dataset.count, window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
    crs, (step, _, west, _, _, north) = full_crs(dataset), dataset.transform[:6]
    in_degrees = abs(west) <= 181 and abs(north) <= 91 and step * dataset.width <= 361
    # WorldClim's BIL files and ClimateAP's ASCII grids are in degrees and do not say so.
    if crs is None and climate and in_degrees and dataset.driver in ("EHdr", "AAIGrid", "AIG"):
        crs = _crs(WGS84)
    if crs is None and _has_longitude_axis(dataset):
        crs = _crs(WGS84)
    if dataset.transform.is_identity:
        raise InputError(
            "{file} has no position and no coordinate reference system (CRS): it is cut short, or "
            "was never georeferenced. Copy it again, or use the Georeferencer in QGIS.",
            file=file.name,
        )
    if crs is None or not dataset.count:
        raise InputError(
            "{file} has no coordinate reference system (CRS). Assign the right one, for instance "
            "with Raster > Projections > Assign Projection in QGIS.",
            file=file.name,
        )
    flat = crs.to_2d() if len(crs.axis_info) > 2 else crs
    return RasterGrid(flat, dataset.transform, dataset.width, dataset.height)


@dataclass
class Band(ABC):
    """One band of one file. `factor` and then `shift` turn its values into our unit."""

    datasets: Datasets
    file: RasterFile
    index: int
    grid: RasterGrid
    variable: Variable
    factor: float = 1.0
    shift: float = 0.0

    def __post_init__(self) -> None:
        with self.datasets.use(self.file) as dataset:
            at, crs = self.index - 1, full_crs(dataset)
            self.driver, self.dtype = dataset.driver, np.dtype(dataset.dtypes[at])
            self._packing = dataset.scales[at], dataset.offsets[at]
            tags = {tag.lower(): text for tag, text in dataset.tags(self.index).items()}
            vertical = "".join(axis.unit_name for axis in crs.axis_info[2:]) if crs else ""
            self.unit: str = dataset.units[at] or tags.get("units") or tags.get("unit") or ""
            if self.variable.unit == "m":
                self.unit = self.unit or vertical
            elif self.unit == vertical:  # GDAL gives any band the unit of the CRS's heights
                self.unit = ""

    @property
    def is_packed(self) -> bool:
        """Whether the file declares a scale or an offset."""
        return self._packing != (1, 0)

    @property
    def scale(self) -> float:
        return self._packing[0] * self.factor

    @property
    def offset(self) -> float:
        return self._packing[1] * self.factor + self.shift

    def read(self, window: Window) -> Floats:
        """Return a window that lies within the file."""
        cells, fillers = self._read(window)
        if len(fillers):
            warn(
                "{file} holds {value:g} but does not declare it as its nodata value. Those cells "
                "are left out.",
                file=self.file.name,
                value=fillers[0],
            )
        return cells

    def sample(self) -> Floats:
        """Return values from fixed places all over the file, whatever the stands."""
        cells = np.concatenate([self._read(window)[0].ravel() for window in self.sample_windows()])
        return cells[~np.isnan(cells)]

    def sample_windows(self) -> list[Window]:
        width, height = self.grid.width, self.grid.height
        if width * height <= 250_000:
            return [Window(0, 0, width, height)]
        wide, tall = min(width, 256), min(height, 4)
        return [
            Window(int(column), int(row), wide, tall)
            for row in np.linspace(0, height - tall, 10)
            for column in np.linspace(0, width - wide, min(10, width // wide + 1))
        ]

    def stored(self, window: Window) -> Floats:
        """Return the numbers as they are stored, with NaN where the file declares no data."""
        with self.datasets.use(self.file) as dataset:
            raw = dataset.read(self.index, window=window)
            masks = [dataset.read(index, window=window) for index in self._alphas]
            if MaskFlags.all_valid not in dataset.mask_flag_enums[self.index - 1]:
                masks.append(dataset.read_masks(self.index, window=window))
        if self.driver == "EHdr" and raw.dtype == np.uint16 and self.variable.low < 0:
            raw = raw.view(np.int16)  # old WorldClim headers do not say that values are signed
        with np.errstate(invalid="ignore"):
            cells = raw.astype(float)
        for mask in masks:
            cells[~(mask > 0)] = np.nan
        return cells

    @cached_property
    def _alphas(self) -> list[int]:
        with self.datasets.use(self.file) as dataset:
            return _alpha_bands(dataset)

    @abstractmethod
    def blank_fills(self, cells: Floats) -> list[float]:
        """Put NaN for the stored values that mean no data though undeclared, and return those."""

    def _read(self, window: Window) -> tuple[Floats, list[float]]:
        cells, scale, offset = self.stored(window), self.scale, self.offset
        fillers = self.blank_fills(cells)
        # Dividing gives 15.3 for 153, which multiplying by 0.1 does not.
        return (cells if (scale, offset) == (1, 0) else cells / (1 / scale) + offset), fillers

    @property
    def stores_integers(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def has_palette(self) -> bool:
        with self.datasets.use(self.file) as dataset:
            return bool(dataset.colorinterp[self.index - 1] == ColorInterp.palette)


class RasterLayer:
    """One variable: a band, or the tiles of a mosaic."""

    def __init__(self, bands: Sequence[Band]) -> None:
        self.bands, self.variable, self.name = bands, bands[0].variable, bands[0].file.name
        first = bands[0].grid
        corners = [(0, 0)] + [self._corner(band) for band in bands[1:]]
        origin = np.min(corners, axis=0)
        self._starts = np.array(corners) - origin
        sizes = np.array([(band.grid.width, band.grid.height) for band in bands])
        self._ends = self._starts + sizes
        a, b, _, d, e, _ = first.transform[:6]
        west, north = first.to_map(*origin[:, None])[0].tolist()
        width, height = self._ends.max(axis=0).tolist()
        self.grid = RasterGrid(first.crs, Affine(a, b, west, d, e, north), width, height)
        # Tiles may share a rim. Two files that share most of their ground are two versions.
        cells = sizes.prod(axis=1)
        for at, band in enumerate(bands):
            low, high = self._overlaps(self._starts[at], self._ends[at])
            twins = np.maximum(high - low, 0).prod(axis=1) > np.minimum(cells, cells[at]) * 0.6
            if twins[:at].any():
                raise two_versions(bands[twins.argmax()], band)

    def _corner(self, band: Band) -> tuple[int, int]:
        corner = band.grid.offset_in(self.bands[0].grid, 0.01)
        if corner is None:
            raise two_versions(self.bands[0], band)
        return corner

    def sample(self) -> Floats:
        return np.concatenate([band.sample() for band in self.bands])

    def _overlaps(self, start: Ints, end: Ints) -> tuple[Ints, Ints]:
        return np.maximum(self._starts, start), np.minimum(self._ends, end)

    def read(self, window: Window) -> Floats:
        """Return any window of the grid; NaN beyond the files, unless they go round the globe."""
        if not (turn := self.grid.columns_round_globe):
            return self._read(window)
        start, end = window.col_off, window.col_off + window.width
        cuts = [start, *range((start // turn + 1) * turn, end, turn), end]
        parts = (Window(a % turn, window.row_off, b - a, window.height) for a, b in pairwise(cuts))
        return np.hstack([self._read(part) for part in parts])

    def _read(self, window: Window) -> Floats:
        start, shape = np.array([window.col_off, window.row_off]), (window.height, window.width)
        low, high = self._overlaps(start, start + shape[::-1])
        parts = {
            at: self.bands[at].read(_window(low[at] - self._starts[at], high[at] - low[at]))
            for at in np.flatnonzero((high > low).all(axis=1)).tolist()
        }
        if [part.shape for part in parts.values()] == [shape]:
            return parts.popitem()[1]
        cells = np.full(shape, np.nan)
        for at, part in parts.items():
            place = _window(low[at] - start, high[at] - low[at]).toslices()
            np.copyto(cells[place], part, where=~np.isnan(part))
        return cells


def _window(start: Ints, size: Ints) -> Window:
    return Window(*start.tolist(), *size.tolist())


def two_versions(one: Band, other: Band) -> InputError:
    alike = one.file.name == other.file.name
    return InputError(
        "{one} and {other} both give {field}, and are not neighbouring tiles of one grid. Give "
        "one period, version and resolution at a time.",
        one=one.file.address if alike else one.file.name,
        other=other.file.address if alike else other.file.name,
        field=one.variable.name,
    )
