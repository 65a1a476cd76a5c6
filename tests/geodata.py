"""Small synthetic rasters and layers for the tests of the raster join."""

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

from silvasite.core.tools import JoinEnvironment

WEST, NORTH, ZONE = 450_000, 3_100_000, 4549  # a Gauss-Krüger zone without prefix
KILOMETRES = Affine(1000, 0, WEST, 0, -1000, NORTH)
DEGREES = Affine(0.5, 0, 119, 0, -0.5, 28.5)  # two cells each way surround the kilometre grid

TMIN = np.array([1, 3, 7, 12, 16, 20, 23, 22, 19, 13, 8, 2], float)
TMAX = TMIN + 8
RAIN = np.array([60, 90, 150, 190, 230, 290, 150, 170, 130, 70, 60, 40], float)
BIO = np.array(
    [16.17, 8, 26.67, 794.11, 31, 1, 30, 20, 7.67, 25.67, 6, 1630, 290, 40, 55.87, 710, 160,
     610, 190]
)  # fmt: skip
BIO_NAMES = [f"bio{number}" for number in range(1, 20)]


def raster(path, cells, transform=KILOMETRES, crs=ZONE, dtype="float32", labels=None, **options):
    cells = np.asarray(cells, dtype)
    cells = cells.reshape(-1, *cells.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    size = dict(zip(("count", "height", "width"), cells.shape, strict=True))
    with rasterio.open(
        path, "w", transform=transform, crs=crs, dtype=dtype, **size, **options
    ) as f:
        f.write(cells)
        if labels:
            f.descriptions = labels
    return path


def even(path, values, **options):
    """Write a raster in degrees with one band for each value, the same in every cell."""
    cells = np.multiply.outer(np.atleast_1d(values), np.ones((2, 2)))
    return raster(path, cells, **{"transform": DEGREES, "crs": 4326, **options})


def box(west, east, top=400, bottom=600):
    """A rectangle in metres east and south of the kilometre grid's corner."""
    return shapely.box(WEST + west, NORTH - bottom, WEST + east, NORTH - top)


def layer(path, shapes, crs=ZONE, **fields):
    path.unlink(missing_ok=True)
    geopandas.GeoDataFrame(fields, geometry=list(shapes), crs=crs).to_file(path)
    return path


def join(folder, shapes=None, crs=ZONE, stands=None, **options):
    """Run join-environment. The summary is in the result's `attrs`."""
    shapes = [box(100, 300)] if shapes is None else shapes
    stands = stands or layer(folder / "stands.gpkg", shapes, crs)
    summary = JoinEnvironment(stands=stands, output=folder / "joined.gpkg", **options).run()
    joined = geopandas.read_file(folder / "joined.gpkg")
    joined.attrs = summary
    return joined
