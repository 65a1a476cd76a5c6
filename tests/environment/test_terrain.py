"""Terrain on planes and hills whose true slope and aspect are known."""

import sys

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from geodata import NORTH, WEST, box, join, raster
from hypothesis import given
from hypothesis import strategies as st

from silvasite.core.errors import InputError
from silvasite.core.methods.environment.terrain import heat_load

CELLS = Affine(10, 0, WEST, 0, -10, NORTH)
SOUTH, EAST = np.mgrid[5:1000:10, 5:1000:10].astype(float)  # metres from the corner


def plane(east, north, slope, aspect):
    facing = np.radians(aspect)
    return 2000 - np.tan(np.radians(slope)) * (east * np.sin(facing) + north * np.cos(facing))


def apart(one, other):
    return abs((one - other + 180) % 360 - 180)


@pytest.mark.parametrize("aspect", [90, 45, 200])
@pytest.mark.parametrize(
    ("crs", "cell", "lon", "lat"),
    [
        (4326, 1 / 3600, 10, 60),
        (4326, 1 / 3600, 150, -35),
        (3857, 30, 119, 28),  # its metres are 13 % too long
        (3413, 30, 10, 70),  # its north is 55 degrees off
        (3035, 30, 30, 62),  # it does not keep angles
        (2263, 100, -74, 40.8),  # feet
    ],
)
def test_slope_and_aspect_are_true_in_any_crs(tmp_path, crs, cell, lon, lat, aspect):
    local = pyproj.CRS(proj="aeqd", lon_0=lon, lat_0=lat, datum="WGS84")
    to_local = pyproj.Transformer.from_crs(crs, local, always_xy=True)
    x, y = to_local.transform(0, 0, direction="INVERSE")
    steps = (np.arange(40) - 19.5) * cell
    heights = plane(*to_local.transform(*np.meshgrid(x + steps, y - steps)), 20, aspect)
    transform = Affine(cell, 0, x - 20 * cell, 0, -cell, y + 20 * cell)
    dem = raster(tmp_path / "dem.tif", heights, transform, crs)
    stand = join(tmp_path, [shapely.Point(0, 0).buffer(100)], local, dem=dem, dem_unit="m").iloc[0]
    assert (stand.dem_slope, stand.dem_aspect, stand.dem_elev) == pytest.approx(
        (20, aspect, 2000), abs=0.05
    )
    assert stand.dem_northness == pytest.approx(np.cos(np.radians(aspect)), abs=0.001)
    assert stand.dem_eastness == pytest.approx(np.sin(np.radians(aspect)), abs=0.001)


def test_rows_may_run_south_to_north(tmp_path):
    heights = plane(EAST, -SOUTH, 20, 0)
    upward = Affine(10, 0, WEST, 0, 10, NORTH - 1000)
    for cells, transform in [(heights, CELLS), (heights[::-1], upward)]:
        stand = join(tmp_path, dem=raster(tmp_path / "dem.tif", cells, transform)).iloc[0]
        assert (stand.dem_aspect, stand.dem_aspect_class) == (0, 1)


def test_aspect_is_a_circular_mean(tmp_path):
    def fold(one, other):
        halves = [plane(EAST - 500, -SOUTH, 20, aspect) for aspect in (one, other)]
        dem = raster(tmp_path / "dem.tif", np.where(EAST < 500, *halves), CELLS)
        return join(tmp_path, [box(300, 700)], dem=dem).iloc[0]

    north, opposed = fold(350, 10), fold(90, 270)
    assert apart(north.dem_aspect, 0) < 0.01
    assert (north.dem_aspect_class, north.status) == (1, "ok")
    assert np.isnan(opposed.dem_aspect)
    assert opposed.dem_aspect_strength == pytest.approx(0, abs=1e-6)
    assert (opposed.dem_aspect_class, opposed.status) == (9, "no_aspect")


@pytest.mark.parametrize(
    ("slope", "aspect", "code"),
    [(9, 22, 1), (9, 23, 2), (9, 338, 1), (9, 337, 8), (9, 180, 5), (4, 180, 9)],
)
def test_aspect_classes(tmp_path, slope, aspect, code):
    dem = raster(tmp_path / "dem.tif", plane(EAST, -SOUTH, slope, aspect), CELLS)
    assert join(tmp_path, dem=dem).dem_aspect_class[0] == code


def test_level_cells_do_not_vote_on_aspect(tmp_path):
    dem = raster(tmp_path / "dem.tif", np.minimum(EAST, 500) * 0.5, CELLS)
    stand = join(tmp_path, [box(400, 900)], dem=dem).iloc[0]
    assert (stand.dem_aspect, stand.dem_aspect_strength) == pytest.approx((270, 1))


def test_slope_is_right_at_the_edge_and_beside_voids(tmp_path):
    heights = plane(EAST, -SOUTH, 20, 130)
    heights[2:5, 3:6] = -32768  # not declared
    joined = join(
        tmp_path, [box(-100, 100, 0, 100)], dem=raster(tmp_path / "dem.tif", heights, CELLS)
    )
    assert (joined.dem_slope[0], joined.dem_aspect[0]) == pytest.approx((20, 130), abs=0.01)
    assert (joined.dem_cover[0], joined.status[0]) == (0.455, "part_dem")
    assert "-32768" in joined.attrs["warnings"][0]


def test_slope_is_horn_s(tmp_path):
    z = np.random.default_rng(1).integers(0, 30, (3, 3)).astype(float)
    weights = np.array([1, 2, 1]) / 80
    expected = np.hypot((z[:, 2] - z[:, 0]) @ weights, (z[2] - z[0]) @ weights)
    stand = join(tmp_path, [box(11, 19, 11, 19)], dem=raster(tmp_path / "dem.tif", z, CELLS))
    assert stand.dem_slope[0] == pytest.approx(np.degrees(np.arctan(expected)), abs=1e-4)


def test_tiles_of_a_dem_leave_no_seam(tmp_path):
    heights = np.random.default_rng(1).normal(500, 5, (100, 100))
    whole = join(tmp_path, [box(400, 600)], dem=raster(tmp_path / "dem.tif", heights, CELLS))
    raster(tmp_path / "tiles/b.tif", heights[:, :51], CELLS)
    raster(tmp_path / "tiles/a.tif", heights[:, 50:], Affine(10, 0, WEST + 500, 0, -10, NORTH))
    assert join(tmp_path, [box(400, 600)], dem=tmp_path / "tiles").equals(whole)


def test_heights_in_feet(tmp_path):
    dem = raster(tmp_path / "dem.tif", (plane(EAST, -SOUTH, 20, 90) + 2000) / 0.3048, CELLS)
    with pytest.raises(InputError, match="--dem-unit"):
        join(tmp_path, dem=dem)
    assert join(tmp_path, dem=dem, dem_unit="ft").dem_slope[0] == pytest.approx(20, abs=0.01)
    with rasterio.open(dem, "r+") as dataset:
        dataset.units = ["ft"]
    assert join(tmp_path, dem=dem).dem_slope[0] == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(("unit", "metres"), [("dm", 0.1), ("ft", 0.3048)])
def test_low_hills_in_a_smaller_unit_are_too_steep(tmp_path, unit, metres):
    dem = raster(tmp_path / "dem.tif", (plane(EAST, -SOUTH, 22, 90) - 1500) / metres, CELLS)
    with pytest.raises(InputError, match=r"steeper than.*--dem-unit"):
        join(tmp_path, dem=dem)
    assert join(tmp_path, dem=dem, dem_unit=unit).dem_slope[0] == pytest.approx(22, abs=0.01)
    named = dem.rename(tmp_path / f"dem_{unit}.tif")
    assert join(tmp_path, dem=named).dem_slope[0] == pytest.approx(22, abs=0.01)


def test_a_cell_size_in_the_name_is_no_unit_of_heights(tmp_path):
    dem = raster(tmp_path / "dem_30_ft.tif", plane(EAST, -SOUTH, 22, 90), CELLS)
    assert join(tmp_path, dem=dem).dem_slope[0] == pytest.approx(22, abs=0.01)


def test_a_dem_laid_out_in_feet_must_say_the_unit_of_its_heights(tmp_path):
    dem = raster(tmp_path / "dem.tif", np.ones((9, 9)), Affine(100, 0, 1e6, 0, -100, 2e5), 2263)
    with pytest.raises(InputError, match="--dem-unit ft or m"):
        join(tmp_path, dem=dem)


def test_slope_position_down_a_hillside(tmp_path):
    east = np.tile(np.arange(5, 3000, 10.0), (100, 1))
    heights = np.where(
        east < 1800, 100 * np.abs((east - 300) % 600 - 300) / 300, 0
    )  # a ridge every 600 m
    dem = raster(tmp_path / "dem.tif", heights, CELLS)
    stands = [box(x - 10, x + 10) for x in (900, 985, 1050, 1115, 1200, 2600)]
    joined = join(tmp_path, [*stands, box(900, 1200)], dem=dem, detailed_fields=True)
    assert joined.dem_position[:6].tolist() == [1, 2, 3, 4, 5, 6]
    assert joined.dem_tpi[[0, 2, 4]].tolist() == pytest.approx([49, 0, -49], abs=1)
    assert joined.filter(like="dem_share").sum(axis=1).tolist() == pytest.approx([1] * 7)
    assert joined.dem_share_ridge[6] == pytest.approx(joined.dem_share_valley[6])


@pytest.mark.parametrize(("radius", "above"), [(50, 0), (200, 20)])
def test_a_plateau_stands_out_only_if_the_radius_reaches_past_its_edge(tmp_path, radius, above):
    """The plateau is 21 cells wide and 41 m high, so 20 of the 41 columns within 200 m are low."""
    dem = raster(tmp_path / "dem.tif", 100 + 41 * (abs(EAST - 505) <= 100), CELLS)
    joined = join(tmp_path, [box(500, 510)], dem=dem, position_radius=radius, detailed_fields=True)
    assert joined.dem_tpi[0] == pytest.approx(above, abs=0.01)


def test_wetness_on_a_plane_follows_the_length_of_slope_above(tmp_path):
    dem = raster(tmp_path / "dem.tif", plane(EAST, -SOUTH, 10, 180), CELLS)
    strips = [box(400, 600, 100, 110), box(400, 600, 790, 800)]
    expected = np.log(np.array([110, 800]) / np.tan(np.radians(10)))
    found = join(tmp_path, strips, dem=dem, wetness=True).dem_wetness
    assert found.tolist() == pytest.approx(expected, abs=0.001)


def test_a_pit_does_not_stop_the_water_in_a_valley(tmp_path):
    heights = plane(EAST, -SOUTH, 10, 180) + np.abs(EAST - 505) * 0.3

    def below_pit():
        dem = raster(tmp_path / "dem.tif", heights, CELLS)
        return join(tmp_path, [box(500, 510, 400, 410)], dem=dem, wetness=True).dem_wetness[0]

    without = below_pit()
    heights[35, 50] -= 20
    assert below_pit() == pytest.approx(without)
    assert without > 11


@given(st.floats(0, 60), st.floats(0, 360), st.floats(-60, 60))
def test_heat_load_is_mccune_and_keon_s_equation(slope, aspect, latitude):
    fold = abs(180 - abs(aspect - (315 if latitude < 0 else 225)))
    s, a, f, lat = np.radians([slope, aspect, fold, abs(latitude)])
    expected = -1.467 + 1.582 * np.cos(lat) * np.cos(s) - 1.5 * np.cos(f) * np.sin(s) * np.sin(lat)
    expected += -0.262 * np.sin(lat) * np.sin(s) + 0.607 * np.sin(f) * np.sin(s)
    found = heat_load(-np.tan(s) * np.sin(a), -np.tan(s) * np.cos(a), np.array(latitude))
    assert found == pytest.approx(np.exp(expected))


def test_without_its_library_only_the_wetness_index_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "topotoolbox", None)
    dem = raster(tmp_path / "dem.tif", [[100, 500, 900]] * 2)
    with pytest.raises(InputError, match="leave --wetness off"):
        join(tmp_path, dem=dem, wetness=True)
    assert join(tmp_path, dem=dem).dem_elev[0] == 100
