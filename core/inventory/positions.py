"""Whether positions make sense: the order of their axes, and strays far from all the others."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyproj
import shapely

from ..arrays import Bools, Floats, Ints
from ..crs import WGS84, outside_area, refuse_zone_prefix, reproject_or_nan, with_own_zone_prefix
from ..errors import InputError
from ..feedback import warn
from ..io.geometry import Geometry
from ..io.table import Table
from ..options.environment import Coordinates
from ..results import Result, count_rows_where, warn_of
from .missing import read_numbers

METRES_IN_A_DEGREE = 111_000.0
STRAY = "bad_coordinates"
_REGION_GAP_DEGREES = 2
_NEAR_DEGREES = 6  # a forest may lie this far off, across the equator or the prime meridian
_FEW = 0.25  # strays are at most this share of the other places
# A lost sign, digit or decimal point, as the factors on x and y that undo it.
_DIGIT_SLIPS = np.array([(10, 1), (1, 10), (0.1, 1), (1, 0.1)])
_SLIPS = np.vstack([[(-1, 1), (1, -1), (-1, -1)], _DIGIT_SLIPS])

Box = tuple[float, float, float, float]


class PositionSchema(msgspec.Struct, frozen=True):
    """How a table is placed: by its shapes, or by two `fields` in `crs`."""

    fields: tuple[str, ...] = ()
    crs: str = WGS84
    swapped: bool = False
    strays: tuple[Box, ...] = ()  # where the strays lie, once the axes are in order

    @classmethod
    def infer(cls, table: Table) -> PositionSchema:
        """Judge shapes, or else longitude and latitude. A table that has no use of them passes."""
        with suppress(InputError):  # work that needs the positions says what is wrong
            if table.geometry:
                return cls.of_shapes(table.geometry)
            known = (Coordinates.parameters()[name].known for name in ("longitude", "latitude"))
            east, north = map(table.find, known)
            if east and north and np.isfinite(_numbers(table, (east, north))).any():
                return cls.of_fields(table, (east, north), WGS84)
        return cls()

    @classmethod
    def of_shapes(cls, geometry: Geometry) -> PositionSchema:
        xy, crs = geometry.middles, geometry.horizontal_crs
        xy = xy[np.isfinite(xy).all(axis=1)]
        known = xy[xy.any(axis=1)]
        swapped = not _fits(known, crs) and _fits(known[:, ::-1], crs)
        if swapped:
            warn(
                "{table}: x and y are swapped. They are put in order for the calculations, and "
                "written out as they came. Mend the layer with 'Swap X and Y coordinates' in QGIS.",
                table=geometry.name,
            )
        drawn = bool((shapely.get_dimensions(geometry.sample(20).shapes) > 0).any())
        strays = _stray_boxes(xy[:, ::-1] if swapped else xy, crs, drawn=drawn)
        return cls(swapped=swapped, strays=strays)

    @classmethod
    def of_fields(cls, table: Table, fields: tuple[str, str], crs_name: str) -> PositionSchema:
        xy, crs = _numbers(table, fields), pyproj.CRS(crs_name)
        xy = xy[~np.isnan(xy[:, 0])]
        for swapped in (False, True):
            ordered = with_own_zone_prefix(xy[:, ::-1] if swapped else xy, crs)
            if _fits(ordered, crs):
                if swapped:
                    warn(
                        "{table}: '{east}' holds the northing or latitude, and '{north}' the "
                        "easting or longitude. They are read that way round.",
                        table=table.name,
                        east=fields[0],
                        north=fields[1],
                    )
                return cls(fields, crs_name, swapped, _stray_boxes(ordered, crs))
        x, y = np.quantile(xy, 0.5, axis=0, method="lower")
        if max(x, y) > 1e7:  # more than any northing
            refuse_zone_prefix(max(x, y), crs, table.name)
        raise InputError(
            "{table}: {x:.8g} in '{east}' and {y:.8g} in '{north}' lie outside the area of {crs}, "
            "even if they are swapped. Give the plots' CRS with --coordinate-crs, or make the "
            "table a layer of points in QGIS.",
            table=table.name,
            x=x,
            y=y,
            east=fields[0],
            north=fields[1],
            crs=crs.name,
        )

    def coordinates(self, table: Table) -> Floats:
        """Return the fields' x and y in `crs`; NaN where there are none."""
        xy = _numbers(table, self.fields)
        return with_own_zone_prefix(xy[:, ::-1] if self.swapped else xy, pyproj.CRS(self.crs))

    def points(self, xy: Floats, name: str) -> Geometry:
        shapes = shapely.points(xy)
        shapes[np.isnan(xy[:, 0])] = None
        return self._without_strays(replace(Geometry.of(shapes, self.crs, "Point"), name=name))

    def read(self, table: Table) -> tuple[Table, Result]:
        """Return any rows with the positions to calculate with, and what is wrong with them."""
        table = table.copy()
        table.positions_judged = True
        if self.fields and not table.geometry and all(field in table for field in self.fields):
            table.points = self.points(self.coordinates(table), table.name)
        elif table.geometry and not self.fields:
            shapes = replace(table.geometry, swapped=True) if self.swapped else table.geometry
            table.geometry = self._without_strays(shapes)
        return table, stray_rows(table.geometry or table.points)

    def _without_strays(self, geometry: Geometry) -> Geometry:
        if not self.strays:
            return geometry
        xy, strays = geometry.middles, np.zeros(len(geometry.wkb), bool)
        for box in self.strays:
            strays |= ((xy >= box[:2]) & (xy <= box[2:])).all(axis=1)
        return replace(geometry, strays=strays)


def stray_rows(geometry: Geometry | None) -> Result:
    if geometry is None:
        return Result()
    if geometry.strays is None:  # this replaces the code of an earlier run
        return Result(flags={STRAY: np.zeros(len(geometry.wkb), bool)})
    first = geometry.take(np.array([geometry.strays.argmax()]))
    x, y = shapely.bounds(first.shapes_as_read())[0, :2]
    count = count_rows_where(
        geometry.strays,
        "{table}: positions far from all the others are not used: {count:,}, such as ({x:.8g}, "
        "{y:.8g}). Look for a lost sign or digit. If they are right, run them in a table of their "
        "own.",
        table=geometry.name,
        x=x,
        y=y,
    )
    return Result(flags={STRAY: geometry.strays}, counts={STRAY: count})


def with_positions(table: Table) -> Table:
    """Return a table that no schema has read with the positions to calculate with."""
    if table.positions_judged:
        return table
    table, doubts = PositionSchema.infer(table).read(table)
    warn_of(doubts.counts, len(table))
    return table


def distinct_xy(xy: Floats) -> tuple[Floats, Ints]:
    """Return the distinct places, and each row's place among them."""
    pairs = np.ascontiguousarray(xy).view(complex).ravel()
    starts = np.append(True, pairs[1:] != pairs[:-1])  # a plot's trees usually follow one another
    places, of_run = np.unique(pairs[starts], return_inverse=True)
    return np.column_stack([places.real, places.imag]), of_run[starts.cumsum() - 1]


def _numbers(table: Table, fields: tuple[str, ...]) -> Floats:
    xy = np.column_stack([read_numbers(table, field) for field in fields])
    xy[np.isnan(xy).any(axis=1) | ~xy.any(axis=1)] = np.nan  # an empty position is often 0, 0
    return xy


def _lonlat(xy: Floats, crs: pyproj.CRS) -> Floats:
    lonlat = reproject_or_nan(xy, crs, WGS84)
    lonlat[(np.abs(lonlat) > (360, 90)).any(axis=1)] = np.nan
    return lonlat


def _fits(xy: Floats, crs: pyproj.CRS) -> bool:
    """Say whether at least half of the places lie in the area that the CRS is meant for."""
    lonlat = _lonlat(xy[:: len(xy) // 500 + 1], crs)
    return 2 * (np.isnan(lonlat[:, 0]) | outside_area(lonlat, crs)).sum() <= len(lonlat)


def _stray_boxes(xy: Floats, crs: pyproj.CRS, *, drawn: bool = False) -> tuple[Box, ...]:
    """Return the bounds of the places that are off the Earth, alone, or misplaced by a slip.

    Places that are `drawn`, as polygons are, were not typed one by one.
    """
    unit = 1 if crs.is_geographic else METRES_IN_A_DEGREE / crs.axis_info[0].unit_conversion_factor
    if not len(xy) or np.ptp(xy, axis=0).max() < unit:  # as in most inventories
        return ()
    if _lie_together(xy, crs, unit / 2):
        return ()
    xy = distinct_xy(xy)[0]
    lonlat = _lonlat(xy, crs)
    lost = np.isnan(lonlat[:, 0])
    if 2 * lost.sum() > len(xy):  # the CRS is at fault
        return ()
    squares = np.unique(xy[lost] // (unit / 2), axis=0) * (unit / 2)
    boxes = list(np.hstack([squares, squares + unit / 2]))
    for region in _stray_regions(xy[~lost], lonlat[~lost], drawn=drawn):
        # The margin takes in neighbours that a large layer's sample lacks.
        boxes.append(np.append(region.min(axis=0) - unit / 2, region.max(axis=0) + unit / 2))
    return tuple(tuple(box.tolist()) for box in boxes)


def _lie_together(xy: Floats, crs: pyproj.CRS, side: float) -> bool:
    """Say whether the places are one region, going by a single place in each square of `side`."""
    squares = pa.array(np.floor(xy / side) @ [2**20, 1]).dictionary_encode()
    some = np.zeros(len(squares.dictionary), np.int64)
    some[squares.indices.to_numpy()] = np.arange(len(xy))
    lonlat = _lonlat(xy[some], crs)
    return not np.isnan(lonlat).any() and len(_regions(lonlat)) == 1


def _stray_regions(xy: Floats, lonlat: Floats, *, drawn: bool) -> list[Floats]:
    middle = np.quantile(lonlat[:, 0], 0.5, method="lower")
    lonlat[:, 0] = (lonlat[:, 0] - middle + 180) % 360 - 180  # a region may cross the date line
    regions = _regions(lonlat)
    largest = max(regions, key=len)
    main, low, high = xy[largest], lonlat[largest].min(axis=0), lonlat[largest].max(axis=0)
    near = np.hypot(*(lonlat - lonlat.clip(low, high)).T) < _NEAR_DEGREES

    def is_slipped(rows: Ints) -> bool:
        if not xy[rows].any():
            return True
        if len(rows) > _FEW * len(main) or (drawn and near[rows].any()):
            return False
        forest = len(rows) > 1 if near[rows].any() else drawn and len(rows) > 2
        return _is_slip(xy[rows], main, _DIGIT_SLIPS if forest else _SLIPS)

    slipped = list(map(is_slipped, regions))
    others = [rows for rows, slip in zip(regions, slipped, strict=True) if not slip]
    alone = [rows for rows in others if len(rows) == 1 and not (drawn and near[rows[0]])]
    # Many single places are a network of far sites.
    if len(alone) > min(max(2, 0.02 * len(xy)), _FEW * (len(xy) - len(alone))):
        alone = []
    bodies = [lonlat[rows] for rows in others if len(rows) > 1]
    for body in bodies if alone else ():  # an outlying plot of a wide region is no stray
        width = np.ptp(body, axis=0).max()
        alone = [rows for rows in alone if np.hypot(*(body - lonlat[rows]).T).min() > width]
    return [xy[rows] for rows, slip in zip(regions, slipped, strict=True) if slip] + [
        xy[rows] for rows in alone
    ]


def _regions(lonlat: Floats) -> list[Ints]:
    """Return the rows of each group of places that a wide gap parts from the others."""
    cells, of_place = np.unique(np.floor(lonlat) @ [1, 1j], return_inverse=True)
    x, y, reach = cells.real, cells.imag, _REGION_GAP_DEGREES / 2 + 0.1
    areas = shapely.get_parts(
        shapely.union_all(shapely.box(x - reach, y - reach, x + reach, y + reach))
    )
    return [np.flatnonzero(shapely.contains_xy(area, x, y)[of_place]) for area in areas]


def _is_slip(xy: Floats, main: Floats, slips: Floats) -> bool:
    """Say whether one slip of the pen would move most of these places from the main region."""
    low, high = main.min(axis=0), main.max(axis=0)
    margin = np.minimum(high - low, 0.01 * np.abs(high)) + 1e-3 * np.abs(high)
    mended = np.array([xy[:, ::-1], *(xy * factors for factors in slips)])
    inside: Bools = ((mended >= low - margin) & (mended <= high + margin)).all(axis=2)
    return bool((inside.any(axis=0) | (xy == 0).any(axis=1)).mean() > 0.5)
