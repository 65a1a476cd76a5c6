"""Rasters with undeclared fills, declared units, CHELSA's names, and seams."""

from contextlib import closing

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from geodata import BIO, BIO_NAMES, NORTH, RAIN, TMAX, TMIN, WEST, box, even, join, raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.enums import ColorInterp
from rasterio.windows import Window
from scipy.io import netcdf_file

from silvasite.core.errors import InputError
from silvasite.core.inventory.environment.naming import parse_name
from silvasite.core.inventory.environment.sources import open_dem
from silvasite.core.io.rasters import Datasets
from silvasite.core.methods.environment.aspect import aspect_components

CELLS = Affine(30, 0, WEST, 0, -30, NORTH)
COLUMN = np.tile(np.arange(40.0), (40, 1))
MONTH_DAYS = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


def declare(path, **facts):
    with rasterio.open(path, "r+") as dataset:
        for name, value in facts.items():
            setattr(dataset, name, value if isinstance(value, list) else [value] * dataset.count)
    return path


@pytest.mark.parametrize(("dtype", "nodata"), [("float32", None), ("int16", -1)])
def test_an_alpha_band_hides_cells_and_is_no_field(tmp_path, dtype, nodata):
    bands = [np.where(COLUMN < 20, 12, 7), 255 * (COLUMN < 20)]
    path = raster(tmp_path / "depth.tif", bands, CELLS, dtype=dtype, nodata=nodata, alpha="YES")
    declare(path, colorinterp=[ColorInterp.gray, ColorInterp.alpha])
    stand = join(tmp_path, [box(450, 750)], dem=path).iloc[0]
    assert (stand.dem_elev, stand.dem_slope, stand.dem_cover) == (12, 0, 0.5)
    assert join(tmp_path, [box(450, 750)], rasters=path).depth[0] == pytest.approx(12)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("lowland", [False, True])
def test_a_filled_edge_is_no_cliff(tmp_path, turned, lowland):
    heights = np.where(COLUMN < 35, 700, 0)
    heights[0, 0] = 5 if lowland else 700
    dem = raster(tmp_path / "dem.tif", heights.T if turned else heights, CELLS)
    joined = join(tmp_path, [box(900, 1050, 900, 1050), box(1100, 1150, 1100, 1150)], dem=dem)
    assert (joined.dem_slope[0], joined.dem_tpi[0]) == pytest.approx((0, 0), abs=1e-6)
    assert joined.status[1] == "no_dem"


@pytest.mark.parametrize("rise", [1, 40])
def test_the_sea_stays_at_zero(tmp_path, rise):
    dem = raster(tmp_path / "dem.tif", np.maximum(COLUMN - 19.5, 0) * rise, CELLS)
    joined = join(tmp_path, dem=dem)
    assert (joined.dem_elev[0], joined.dem_cover[0], joined.attrs["warnings"]) == (0, 1, [])


@pytest.mark.parametrize(
    ("name", "fill", "dtype", "kept"),
    [
        *(("depth", fill, "float32", False) for fill in (9999, 999, -99.9, 99999, 9.96921e36)),
        ("depth", 255, "uint8", False),
        ("depth", 0, "uint8", True),
        ("bio14", 0, "float32", True),
        ("bio1", 0, "float32", False),
    ],
)
def test_fills_are_left_out_and_real_zeros_kept(tmp_path, name, fill, dtype, kept):
    cells = np.where(COLUMN < 20, fill, 10 + COLUMN / 8)
    path = raster(tmp_path / f"{name}.tif", cells, CELLS, dtype=dtype)
    joined = join(tmp_path, [box(100, 300), box(900, 930)], rasters=path)
    assert joined.status.tolist() == ["ok" if kept else "no_raster", "ok"]


@pytest.mark.parametrize("value", [999, 9999, 32767])
def test_a_mark_among_its_like_is_a_measurement(tmp_path, value):
    path = raster(tmp_path / "sun.tif", value - COLUMN, CELLS)
    assert join(tmp_path, [box(5, 25)], rasters=path).sun[0] == pytest.approx(value)


def test_codes_for_no_aspect_are_not_north():
    cos, _ = aspect_components(np.array([-1, -9999, 999, 0]), np.nan)
    np.testing.assert_equal(cos, [0, np.nan, np.nan, 1])


DEGREES = {"K": (1, 273.15), "degC": (1, 0), "°C*10": (10, 0), "degrees_F": (1.8, 32)}
DEGREES |= {"K/10": (10, 2731.5), "0.01 Celsius": (100, 0)}
WATER = {"mm": 1, "m": 0.001, "inches": 1 / 25.4, "kg m-2 month-1": 1, "mm/day": 1 / MONTH_DAYS}
WATER |= {"kg m-2 s-1": 1 / MONTH_DAYS / 86_400, "kg m-2 month-1/100": 100}


@settings(max_examples=10, deadline=None)
@given(st.sampled_from(list(DEGREES)), st.sampled_from(list(WATER)), st.booleans())
def test_declared_units_give_the_same_climate(tmp_path_factory, degrees, water, upper):
    folder, (factor, shift) = tmp_path_factory.mktemp("units"), DEGREES[degrees]
    for name, values, unit in (
        ("tasmin", TMIN * factor + shift, degrees),
        ("tasmax", TMAX * factor + shift, degrees),
        ("pr", RAIN * WATER[water], water),
    ):
        path = even(folder / f"climate/{name}.tif", values, dtype="float64")
        declare(path, units=unit.upper() if upper else unit)
    stand = join(folder, climate=folder / "climate").iloc[0]
    assert stand[BIO_NAMES].tolist() == pytest.approx(BIO, abs=0.006)


def test_a_range_in_kelvins_is_not_shifted(tmp_path):
    assert join(tmp_path, climate=declare(even(tmp_path / "bio7.tif", 30), units="K")).bio7[0] == 30


def test_rain_in_tenths_of_a_millimetre_is_read_once_that_is_declared(tmp_path):
    path = even(tmp_path / "bio12.tif", 16_300)
    with pytest.raises(InputError, match="declare that unit") as caught:
        join(tmp_path, climate=path)
    assert "--temperature-scale" not in str(caught.value)
    assert join(tmp_path, climate=declare(path, units="0.1 mm")).bio12[0] == pytest.approx(1630)


def test_undeclared_kelvins_can_be_named(tmp_path):
    path = even(tmp_path / "bio1.tif", 288.15)
    with pytest.raises(InputError, match="--temperature-scale"):
        join(tmp_path, climate=path)
    joined = join(tmp_path, climate=path, temperature_scale="kelvin")
    assert joined.bio1[0] == pytest.approx(15, abs=1e-4)


@pytest.mark.parametrize(("unit", "stored"), [("dm", 3048), ("centimetres", 30480), ("ftUS", 1000)])
def test_heights_in_the_band_s_unit(tmp_path, unit, stored):
    dem = declare(raster(tmp_path / "dem.tif", stored + 0 * COLUMN, CELLS), units=unit)
    assert join(tmp_path, dem=dem).dem_elev[0] == pytest.approx(304.8)


def test_heights_in_the_unit_of_the_crs(tmp_path):
    dem = raster(tmp_path / "dem.tif", 1000 + 0 * COLUMN, CELLS, "EPSG:26910+6360")
    assert join(tmp_path, crs=26910, dem=dem).dem_elev[0] == pytest.approx(304.8)


@pytest.mark.parametrize(
    ("stem", "field"),
    {
        "CHELSA_bio10_01": "bio1",
        "CHELSA_bio10_1_clip": "bio1",
        "CHELSA_bio10_1981-2010_V.2.1": "bio10",
        "CHELSA_tmin10_01_1979-2013_V1.2_land": "Tmin01",
        "CHELSA_temp10_10_1979-2013_V1.2_land": "Tave10",
        "CHELSA_prec_07_V1.2_land": "PPT07",
        "CHELSA_tas_02_1981-2010_V.2.1": "Tave02",
        "CHELSA_gfdl-esm4_r1i1p1f1_w5e5_ssp126_pr_03_2011_2040_norm": "PPT03",
    }.items(),
)
def test_chelsa_s_names(stem, field):
    assert parse_name(stem.lower()).variable.name == field


def test_chelsa_1_is_in_tenths_however_cold(tmp_path):
    even(tmp_path / "c/CHELSA_bio10_01.tif", 25, dtype="int16")
    even(tmp_path / "c/CHELSA_bio10_03.tif", 284, dtype="int16")
    stand = join(tmp_path, climate=tmp_path / "c").iloc[0]
    assert (stand.bio1, stand.bio3) == pytest.approx((2.5, 28.4))


@pytest.mark.parametrize("declared", [True, False])
def test_chelsa_2_gives_bioclim_with_or_without_its_scale(tmp_path, declared):
    for name, values in {"tasmin": TMIN + 273.2, "tasmax": TMAX + 273.2, "pr": RAIN}.items():
        for month, value in enumerate(values, 1):
            file = tmp_path / f"c/CHELSA_{name}_{month:02}_1981-2010_V.2.1.tif"
            even(file, round(value * 10), dtype="uint16")
            if declared:
                declare(file, scales=0.1, offsets=-273.15 * (name != "pr"))
    stand = join(tmp_path, climate=tmp_path / "c").iloc[0]
    assert stand[BIO_NAMES].tolist() == pytest.approx(BIO, abs=0.06)


def test_chelsa_s_rain_alone_must_declare_its_scale(tmp_path):
    path = even(tmp_path / "CHELSA_bio12_1981-2010_V.2.1.tif", 8000, dtype="uint16")
    with pytest.raises(InputError, match="declares no scale"):
        join(tmp_path, climate=path)
    assert join(tmp_path, climate=even(tmp_path / "bio12.tif", 800, dtype="uint16")).bio12[0] == 800
    assert join(tmp_path, climate=declare(path, scales=0.1)).bio12[0] == 800


@pytest.mark.parametrize("west", [0, -180, -180.5, 20])
def test_a_world_raster_has_no_seam(tmp_path, west):
    cells = np.tile(np.arange(100, 460), (4, 1))
    path = raster(tmp_path / "world.tif", cells, Affine(1, 0, west, 0, -1, 46), 4326)
    seam = (west + 180) % 360 - 180
    across = shapely.box(seam - 0.01, 43.4, seam + 0.03, 43.42)
    joined = join(tmp_path, [across, across.reverse()], 4326, rasters=path)
    assert joined.world.tolist() == pytest.approx([(459 + 3 * 100) / 4] * 2)
    assert set(joined.status) == {"ok"}


def test_an_outline_that_jumps_the_date_line(tmp_path):
    path = raster(tmp_path / "world.tif", [[1, 2, 3, 4]], Affine(90, 0, -180, 0, -180, 90), 4326)
    joined = join(tmp_path, [shapely.box(179.99, -17, -179.97, -16.99)], 4326, rasters=path)
    assert joined.world[0] == pytest.approx(1.75)


def test_a_stand_torn_by_a_projected_world_map_gets_no_value(tmp_path):
    cells = Affine(1.002e7, 0, -2.004e7, 0, -1e7, 5e6)
    path = raster(tmp_path / "world.tif", [[1, 2, 3, 4]], cells, 3857)
    shapes = [shapely.box(east - 0.02, -17, east, -16.99) for east in (180.01, 170)]
    assert join(tmp_path, shapes, 4326, rasters=path).status.tolist() == ["bad_coordinates", "ok"]


def netcdf(path, names):
    with netcdf_file(path, "w") as file:
        for axis, unit, values in (("lat", "north", [27, 29]), ("lon", "east", [118, 120])):
            file.createDimension(axis, 2)
            variable = file.createVariable(axis, "d", (axis,))
            variable[:], variable.units = values, f"degrees_{unit}"
        for name in names:
            data = file.createVariable(name, "h", ("lat", "lon"))
            data[:], data.scale_factor, data.add_offset, data.units = 630, 0.5, -27.0, "K"
    return path


def test_packed_netcdf_with_axes_but_no_crs(tmp_path):
    joined = join(tmp_path, climate=netcdf(tmp_path / "bio1.nc", ["bio1"]))
    assert joined.bio1[0] == pytest.approx(14.85)
    with pytest.raises(InputError, match="several rasters: bio1, bio5"):
        join(tmp_path, climate=netcdf(tmp_path / "two.nc", ["bio1", "bio5"]))
    rasterio.shutil.copy(f'NETCDF:"{tmp_path / "two.nc"}":bio1', tmp_path / "bio1.tif", "GTiff")
    assert join(tmp_path, climate=tmp_path / "bio1.tif").bio1[0] == pytest.approx(14.85)


HILLS = 600 + 5 * COLUMN + COLUMN.T


@pytest.mark.parametrize(
    ("name", "fill"), [*(("dem", fill) for fill in (-1, -100, -500, 1, 9000)), ("bio12", -1)]
)
def test_any_repeated_extreme_may_be_a_fill(tmp_path, name, fill):
    path = raster(tmp_path / f"{name}.tif", np.where(COLUMN < 12, fill, HILLS), CELLS)
    option = {"dem" if name == "dem" else "climate": path}
    joined = join(tmp_path, [box(100, 200), box(900, 930)], **option)
    assert joined["dem_elev" if name == "dem" else name].isna().tolist() == [True, False]


def test_a_resampled_fill_goes_with_its_rim(tmp_path):
    dem = raster(tmp_path / "dem.tif", HILLS * np.interp(COLUMN, [11, 12, 14], [0, 0.03, 1]), CELLS)
    joined = join(tmp_path, [box(100, 200), box(300, 480)], dem=dem)
    assert joined.status[0] == "no_dem"
    assert joined.dem_elev[1] > 660


@pytest.mark.parametrize("fill", [-9999 * 0.3048, -9999 + COLUMN * 0.7])
def test_a_fill_that_was_converted_or_resampled_is_no_ground(tmp_path, fill):
    heights = np.select([COLUMN < 5, COLUMN == 5], [fill, -200], 600)
    found = join(tmp_path, [box(0, 600)], dem=raster(tmp_path / "dem.tif", heights, CELLS))
    assert found.dem_elev[0] == 600 and "part_dem" in found.status[0]


@pytest.mark.parametrize(("mark", "least", "kept"), [(-1, 40, 0), (255, 40, 0), (-1, -5, 1)])
def test_marks_in_a_raster_of_ones_own(tmp_path, mark, least, kept):
    depths = np.where(COLUMN < 12, mark, least + COLUMN - 12)
    path = raster(tmp_path / "depth.tif", depths, CELLS, dtype="int16")
    assert join(tmp_path, [box(0, 90), box(600, 690)], rasters=path).depth.count() == 1 + kept


def test_a_raster_of_aspects_is_averaged_round_the_compass(tmp_path):
    aspects = raster(tmp_path / "aspect.tif", np.where(COLUMN % 2, 350, 30), CELLS)
    assert join(tmp_path, [box(0, 120)], rasters=aspects).aspect[0] == pytest.approx(10)


@pytest.mark.parametrize("rise", [1, 40, 70])
def test_a_lake_stays(tmp_path, rise):
    heights = 600 + np.maximum(COLUMN - 19, 0) * rise
    assert join(tmp_path, dem=raster(tmp_path / "dem.tif", heights, CELLS)).dem_elev[0] == 600


@pytest.mark.parametrize(
    ("bio5", "dtype", "expected"), [(180, "int16", 3), (18, "float32", 3), (38, "int16", 30)]
)
def test_a_set_shows_that_declared_degrees_are_tenths(tmp_path, bio5, dtype, expected):
    (folder := tmp_path / "set").mkdir()
    declare(raster(folder / "bio1.tif", 30 + 0 * COLUMN, CELLS, dtype="int16"), units="°C")
    declare(raster(folder / "bio5.tif", bio5 + COLUMN // 8, CELLS, dtype=dtype), units="°C")
    assert join(tmp_path, climate=folder).bio1[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("north", "dtype", "factor"), [(50, "int16", 0.1), (50, "float32", 0.1), (14, "int16", 1)]
)
def test_latitude_shows_that_a_lone_bio1_is_in_tenths(tmp_path, north, dtype, factor):
    grid = Affine(0.5, 0, 125, 0, -0.5, north)
    path = declare(raster(tmp_path / "bio1.tif", [[28, 31]] * 2, grid, 4326, dtype), units="°C")
    joined = join(tmp_path, [shapely.Point(125.2, north - 0.2)], 4326, climate=path)
    assert joined.bio1[0] == pytest.approx(28 * factor)


@pytest.mark.parametrize("fill", [0, -500])
def test_the_rim_of_a_fill_is_the_same_in_any_window(tmp_path, fill):
    column = np.tile(np.arange(400), (30, 1))
    heights = fill + (800 - fill + column % 23) * np.clip((column - 19) / 3, 0, 1)
    with closing(Datasets()) as datasets:
        dem = open_dem(datasets, raster(tmp_path / "dem.tif", heights, CELLS), "m")
        whole = dem.read(Window(0, 0, 400, 30))
        assert np.isnan(whole[:, :22]).all() and np.isfinite(whole[:, 22:]).all()
        for left in range(18, 24):
            part = dem.read(Window(left, 0, 400 - left, 30))
            np.testing.assert_array_equal(part, whole[:, left:])
