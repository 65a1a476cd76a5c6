"""Climate rasters as they are downloaded. All pixels here are synthetic."""

import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from geodata import BIO, BIO_NAMES, RAIN, TMAX, TMIN, box, even, join, raster
from hypothesis import given
from hypothesis import strategies as st

from silvasite.core.errors import InputError
from silvasite.core.inventory.environment.join import join_table
from silvasite.core.inventory.environment.naming import parse_name
from silvasite.core.inventory.environment.plausibility import contradictions
from silvasite.core.io.reading import read_table
from silvasite.core.methods.environment.monthly import derive, months_of
from silvasite.core.methods.environment.variables import describe
from silvasite.core.options.environment import EnvironmentSources
from support import shared

TEXT_ORDER = np.argsort(BIO_NAMES)
WORLDCLIM_1 = {1: 153, 3: 28, 4: 7400, 6: -55, 12: 1716}
MEANT = [15.3, 28, 740, -5.5, 1716]


def bil(path, value):
    """Write a file like WorldClim 1.4's, whose header gives no CRS and no sign."""
    path.parent.mkdir(exist_ok=True)
    np.array([value, value, value, -9999], "<i2").tofile(path)
    path.with_suffix(".hdr").write_text(
        "BYTEORDER I\nLAYOUT BIL\nNROWS 2\nNCOLS 2\nNBANDS 1\nNBITS 16\n"
        "ULXMAP 119.25\nULYMAP 28.25\nXDIM 0.5\nYDIM 0.5\n"
    )


def monthly(folder, low=TMIN, high=TMAX, rain=RAIN):
    for name, values in {"tmin": low, "tmax": high, "prec": rain}.items():
        even(
            folder / f"wc2.1_2.5m_{name}_ACCESS-CM2_ssp245_2041-2060.tif",
            values,
            transform=Affine(1, 0, 119, 0, -1, 28.5),
        )  # centred on 28 N
    return folder


def year(low, high, rain):
    months = {"Tmin": low, "Tmax": high, "PPT": rain}
    return {
        name: np.array([float(v)])
        for e, values in months.items()
        for name, v in zip(months_of(e), values, strict=True)
    }


@pytest.mark.parametrize(
    ("stem", "field"),
    {
        "bio1": "bio1", "bio_12": "bio12", "bio1_29": "bio1", "bio12_210": "bio12",
        "tmean7": "Tave07", "prec1_29": "PPT01", "bc45bi501": "bio1", "bc45bi5012": "bio12",
        "he85tn7010": "Tmin10",
        "wc2.0_bio_30s_01": "bio1", "wc2.0_bio_10m_05": "bio5", "wc2.0_5m_tmax_10": "Tmax10",
        "wc2.1_10m_bio_10": "bio10", "wc2.1_2.5m_tmin_01": "Tmin01", "wc2.1_30s_bio_4_clip": "bio4",
        "wc2.1_30s_elev": "climate_elev", "alt": "climate_elev", "lishui_BIO05": "bio5",
        "wc2.1_5m_bioc_MRI-ESM2-0_ssp585_2061-2080_7": "bio7", "CHELSA_bio10_12": "bio12",
        "biomass": None, "bio20": None, "tile_34_wc2.1_30s_bio": None,
    }.items(),
)  # fmt: skip
def test_file_names(stem, field):
    variable = parse_name(stem).variable
    assert (variable and variable.name) == field


@pytest.mark.parametrize(
    ("field", "name"),
    {
        "BIO_01": "bio1", "mat": "MAT", "DD<18": "DD_18", "DD>18": "DD18", "dd_18": "DD_18",
        "DD18_01": "DD18_01", "DD_0_wt": "DD_0_wt", "DDsub0": "DD_0", "Tmax_JJA": "Tmax_sm",
        "Prec_01": "PPT01", "tave_may_oct": "Tave_May_Oct", "DD5_approx": "DD5_approx",
        "DEM_SLOPE": "dem_slope", "Sand": "sand", "dbh": None, "dem_cover": None, "Tmax13": None,
    }.items(),
)  # fmt: skip
def test_field_names(field, name):
    variable = describe(field)
    assert (variable and variable.name) == name


def test_worldclim_1_and_cmip6_come_out_in_one_unit(tmp_path):
    for number, value in WORLDCLIM_1.items():
        bil(tmp_path / f"present/bio{number}.bil", value)
    archive = shutil.make_archive(tmp_path / "present/bio_10m_bil", "zip", tmp_path / "present")
    future = even(tmp_path / "wc2.1_2.5m_bioc_ACCESS-CM2_ssp245_2041-2060.tif", [17.3, *BIO[1:]])
    for source in (archive, tmp_path / "present"):  # the folder holds the zip and its files
        present = join(tmp_path, climate=source)
        assert present.filter(like="bio").iloc[0].tolist() == pytest.approx(MEANT)
    assert join(tmp_path, climate=future).bio1[0] - present.bio1[0] == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize("name", ["bio{}.tif", "bio{}_29.tif", "bc45bi50{}.tif"])
def test_tenths_in_geotiffs(tmp_path, name):
    for number, value in {**WORLDCLIM_1, 6: 15}.items():  # 15 alone could be degrees
        even(tmp_path / "climate" / name.format(number), value, dtype="int16")
    joined = join(tmp_path, climate=tmp_path / "climate")
    assert joined.filter(like="bio").iloc[0].tolist() == pytest.approx([15.3, 28, 740, 1.5, 1716])


def test_the_scale_comes_from_the_file_and_not_from_the_stands(tmp_path):
    path = raster(tmp_path / "bio1.tif", [[25, 90, 150]], dtype="int16")
    assert join(tmp_path, climate=path).bio1[0] == 2.5


def test_a_cold_tile_of_worldclim_1_is_known_by_its_name(tmp_path):
    path = even(tmp_path / "bio1_19.tif", 25, dtype="int16")
    assert join(tmp_path, climate=path).bio1[0] == pytest.approx(2.5)


def test_a_stray_cell_does_not_stop_the_run(tmp_path):
    cells = np.full((20, 20), 1600)
    cells[0, 0] = -7
    stands = [box(100, 200), box(900, 1100)]
    joined = join(tmp_path, stands, climate=raster(tmp_path / "bio12.tif", cells))
    np.testing.assert_allclose(joined.bio12, [np.nan, 1600])
    assert joined.status.tolist() == ["no_climate", "part_climate"]
    assert "left out" in joined.attrs["warnings"][0]


def test_whole_numbers_that_could_be_either_are_refused(tmp_path):
    path = even(tmp_path / "bio1.tif", 25, dtype="int16")
    with pytest.raises(InputError, match="--temperature-scale"):
        join(tmp_path, climate=path)
    assert join(tmp_path, climate=path, temperature_scale="degrees").bio1[0] == pytest.approx(25)
    assert join(tmp_path, climate=path, temperature_scale="tenths").bio1[0] == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("name", "value"),
    [("wc2.1_30s_bio_1", 153), ("bio1", 288.15), ("bio12", 17160), ("bio3", 0.28)],
)
def test_a_wrong_scale_is_refused(tmp_path, name, value):
    with pytest.raises(InputError, match=f"{name}.tif.*{value}"):
        join(tmp_path, climate=even(tmp_path / f"{name}.tif", value))


@pytest.mark.parametrize("filler", [-9999, -32768, -3.4e38, 65535])
def test_undeclared_nodata_is_left_out(tmp_path, filler):
    path = raster(tmp_path / "bio12.tif", [[1500, 1700, filler]])
    joined = join(tmp_path, [box(0, 3000)], climate=path)
    assert (joined.bio12[0], joined.climate_cover[0]) == pytest.approx((1600, 2 / 3), abs=1e-6)
    assert joined.status[0] == "part_climate"
    assert "nodata" in joined.attrs["warnings"][0]


def test_bands_in_text_order(tmp_path):
    for number, value in enumerate(BIO, 1):
        even(tmp_path / f"files/wc2.1_30s_bio_{number}.tif", value)
    stack = tmp_path / "tile_34_wc2.1_30s_bio.tif"
    named = [f"wc2.1_30s_bio_{band + 1}" for band in TEXT_ORDER]
    for source in (tmp_path / "files", even(stack, BIO[TEXT_ORDER], labels=named)):
        assert join(tmp_path, climate=source)[BIO_NAMES].iloc[0].tolist() == pytest.approx(BIO)
    for labels in (None, BIO_NAMES):
        with pytest.raises(InputError, match="order"):
            join(tmp_path, climate=even(stack, BIO[TEXT_ORDER], labels=labels))


def test_two_bands_swapped_are_refused(tmp_path):
    swapped = BIO[[*range(11), 12, 11, *range(13, 19)]]
    with pytest.raises(InputError, match="wrong order"):
        join(tmp_path, climate=even(tmp_path / "CHN_wc2.1_30s_bio.tif", swapped))


def test_months_in_text_order_are_refused(tmp_path):
    order = np.argsort([str(month) for month in range(1, 13)])
    with pytest.raises(InputError, match="1, 10, 11, 12, 2"):
        join(tmp_path, climate=monthly(tmp_path / "climate", TMIN[order], TMAX[order], RAIN[order]))


def test_files_that_contradict_each_other_are_flagged(tmp_path):
    joined = join(
        tmp_path, climate=[even(tmp_path / "bio12.tif", 200), even(tmp_path / "bio13.tif", 290)]
    )
    assert joined.status[0] == "doubtful_climate"


def test_tiles_are_mosaicked(tmp_path):
    for tile, west, rise in [(34, 119, 0), (35, 120, 1)]:
        path = tmp_path / f"tiles/tile_{tile}_wc2.1_30s_bio.tif"
        even(path, BIO + rise, transform=Affine(0.5, 0, west, 0, -0.5, 28.5))
    across = shapely.box(119.99, 28.1, 120.03, 28.11)
    joined = join(tmp_path, [across], 4326, climate=tmp_path / "tiles")
    assert joined[BIO_NAMES].iloc[0].tolist() == pytest.approx(BIO + 0.75)


def test_two_periods_in_one_folder_are_refused(tmp_path):
    even(tmp_path / "climate/now/bio1.tif", 16.5)
    even(tmp_path / "climate/2050/bio1.tif", 18.5)
    with pytest.raises(InputError, match="one period"):
        join(tmp_path, climate=tmp_path / "climate")


def test_climateap_grids_in_tenths_and_without_a_crs(tmp_path):
    header = "ncols 1\nnrows 1\nxllcorner 119\nyllcorner 27.5\ncellsize 1\nNODATA_value -9999\n"
    (tmp_path / "Normal_1961_1990Y").mkdir()
    for name, value in {"mat": 36, "td": 237, "map": 500, "dd_18": 5260, "dd18": 22}.items():
        (tmp_path / f"Normal_1961_1990Y/{name}.asc").write_text(f"{header}{value}\n")
    stand = join(tmp_path, climate=tmp_path / "Normal_1961_1990Y").iloc[0]
    assert stand[["MAT", "TD", "MAP", "DD_18", "DD18"]].tolist() == pytest.approx(
        [3.6, 23.7, 500, 5260, 22]
    )


def test_monthly_layers_give_the_worked_case(tmp_path):
    joined = join(tmp_path, climate=monthly(tmp_path / "climate"), seasons="5-10,12-2")
    stand = joined.iloc[0]
    assert stand[BIO_NAMES].tolist() == pytest.approx(BIO, abs=0.006)
    expected = {
        "Tave_May_Oct": 137 / 6,
        "PPT_May_Oct": 1040,
        "PPT_Dec_Feb": 190,
        "MWMT": 27,
        "TD": 22,
        "MSP": 970,
        "AHM": 16.053,
    }
    assert stand[list(expected)].tolist() == pytest.approx(list(expected.values()), abs=0.001)
    assert (stand.Eref, stand.CMD) == pytest.approx((1122, 17.8), abs=0.6)
    assert "Tmin01" not in joined


def test_monthly_files_of_worldclim_1(tmp_path):
    for name, values in {"tmin": TMIN * 10, "tmax": TMAX * 10, "prec": RAIN}.items():
        for month, value in enumerate(values, 1):
            bil(tmp_path / f"climate/{name}{month}.bil", value)
    stand = join(tmp_path, climate=tmp_path / "climate", detailed_fields=True).iloc[0]
    assert stand[[*BIO_NAMES, "Tmin01"]].tolist() == pytest.approx([*BIO, 1], abs=0.006)
    (tmp_path / "climate/prec7.bil").unlink()
    joined = join(tmp_path, climate=tmp_path / "climate")
    assert ("bio1" in joined, "bio12" in joined, joined.PPT06[0]) == (True, False, 290)
    assert "twelve months" in joined.attrs["warnings"][0]


def test_bioclim_is_derived_for_each_cell_before_averaging(tmp_path):
    cells = np.stack([RAIN, np.roll(RAIN, 6), np.where(RAIN == 90, np.nan, RAIN)], axis=1)[:, None]
    joined = join(tmp_path, [box(0, 3000)], climate=raster(tmp_path / "wc2.1_30s_prec.tif", cells))
    assert (joined.bio13[0], joined.climate_cover[0]) == pytest.approx((290, 2 / 3), abs=1e-6)


def test_a_model_s_predictors_switch_their_options_on(tmp_path, county):
    stands = read_table(county / "stands.gpkg").take(np.arange(5))
    climate = tmp_path / "climate"
    even(climate / "wc2.1_30s_prec.tif", RAIN, transform=Affine(9, 0, 110, 0, -9, 36))
    sources = EnvironmentSources(climate=climate, dem=county / "dem.tif")
    joined, result = join_table(
        stands, sources, wanted=["PPT_Nov_Jan", "PPT06", "dem_wetness", "age"]
    )
    assert [result.columns[name][0] for name in ("PPT_Nov_Jan", "PPT06")] == pytest.approx(
        [160, 290]
    )
    predictors = {
        variable.name: variable.unit for variable in joined.variables if variable.predictor
    }
    assert predictors["bio12"] == "mm"
    assert "dem_wetness" in predictors
    assert not {"dem_aspect", "dem_cover", "PPT06", "MAP"} & predictors.keys()


def twelve(low, high):
    return st.lists(st.integers(low, high), min_size=12, max_size=12).map(np.array)


@given(twelve(-40, 25), twelve(1, 15), twelve(0, 600), st.integers(-80, 80))
def test_derived_variables_are_finite_and_agree_with_each_other(low, span, rain, latitude):
    found = derive(year(low, low + span, rain), np.array([float(latitude)]), [(1, 12)])
    assert all(np.isfinite(values).all() for values in found.values())
    assert not contradictions(found, dict.fromkeys(found, ""), set()).any()
    assert found["Tave_Jan_Dec"] == pytest.approx(found["bio1"])
    assert 0 <= found["CMD"] <= found["Eref"] + 1e-9


@pytest.fixture
def climatena():
    """ClimateNA's output for two sites, and what is derived here from its months."""
    table = pd.read_csv(shared("data/climatena_output/xyz_Normal_1961_1990MSY.csv"))
    months = {
        name: table[name].to_numpy(float) for e in ("Tmin", "Tmax", "PPT") for name in months_of(e)
    }
    return table, derive(months, table.Latitude.to_numpy(), ())


def test_variables_with_published_definitions_equal_climatena_s_own(climatena):
    table, found = climatena
    for name in ("MAT", "MWMT", "MCMT", "TD", "MAP", "MSP", "AHM", "SHM", "Eref", "CMD"):
        assert found[name] == pytest.approx(table[name], rel=0.025, abs=0.1), name


def test_variables_of_different_periods_are_refused(tmp_path):
    even(tmp_path / "climate/wc2.1_2.5m_tmin_MIROC6_ssp245_2041-2060.tif", TMIN)
    even(tmp_path / "climate/wc2.1_2.5m_tmax_MIROC6_ssp585_2081-2100.tif", TMAX)
    with pytest.raises(InputError, match=r"different periods or models.*ssp245"):
        join(tmp_path, climate=tmp_path / "climate")
    next(tmp_path.glob("climate/*ssp585*")).unlink()
    even(tmp_path / "climate/wc2.1_2.5m_tmax_MIROC6_ssp245_2041-2060.tif", TMAX)
    assert join(tmp_path, climate=tmp_path / "climate").MAT[0] == pytest.approx(TMIN.mean() + 4)
