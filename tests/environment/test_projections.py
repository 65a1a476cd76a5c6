"""Which files of a future climate are one projection, and which are several. All are synthetic."""

import shutil

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from geodata import BIO, DEGREES, RAIN, TMAX, TMIN, box, even, layer

from silvasite.core.api.estimator import stands_of
from silvasite.core.errors import InputError
from silvasite.core.inventory.environment.future import FutureJoin
from silvasite.core.inventory.environment.join import join_stands
from silvasite.core.inventory.environment.projections import split_projections
from silvasite.core.options.environment import EnvironmentSources
from silvasite.core.options.stands import SiteCodes
from silvasite.core.tools.modelling import FutureClimate, future_sources

CMIP6 = "wc2.1_2.5m_bioc_{}_ssp245_2041-2060.tif"


def futures(folder, *paths):
    """Return the names of the futures, and the first stand's bio1 and bio12 in each."""
    stands = layer(folder / "s.gpkg", [box(100, 300), box(1100, 1300)], stand=["a", "b"])
    stands = stands_of(stands, SiteCodes())
    sources = future_sources(FutureClimate(future_climate=[folder / path for path in paths]))
    join, climates = FutureJoin.infer(stands, sources, names=["bio1", "bio12"])
    np.testing.assert_equal(join.read(stands), climates)
    return list(join.names), [(round(one["bio1"][0]), round(one["bio12"][0])) for one in climates]


def pairs(folder, pattern):
    for model, values in (("1", (17, 1500)), ("2", (18, 1400))):
        for name, value in zip(("bio1", "bio12"), values, strict=True):
            even(folder / pattern.format(model=model, name=name), value + 0.1)


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("gcm{model}/{name}.tif", ["gcm1", "gcm2"]),
        ("all/gcm{model}/{name}.tif", ["all"]),
        ("all/gcm{model}/{name}/{name}.tif", ["all"]),
        ("{name}/gcm{model}/{name}.tif", ["bio1", "bio12"]),
        ("all/{name}_gcm{model}.tif", ["all"]),
        ("{name}_m{model}.tif", ["bio1_m1.tif", "bio1_m2.tif", "bio12_m2.tif", "bio12_m1.tif"]),
    ],
)
def test_files_that_repeat_a_variable_are_paired_by_their_paths(tmp_path, pattern, paths):
    pairs(tmp_path, pattern)
    assert futures(tmp_path, *paths)[1] == [(17, 1500), (18, 1400)]


def test_variables_and_tiles_in_several_paths_are_one_climate(tmp_path):
    pairs(tmp_path, "{name}/gcm{model}/{name}.tif")
    even(tmp_path / "east/bio1.tif", 30.5, transform=Affine.translation(1, 0) @ DEGREES)
    assert futures(tmp_path, "bio1/gcm1", "east", "bio12/gcm2", "bio1/gcm1")[1] == [(17, 1400)]


def test_worldclim_s_models_are_named_in_a_folder_a_zip_or_one_by_one(tmp_path):
    models = ["ACCESS-CM2", "MIROC6", "UKESM1-0-LL"]
    for warmer, model in enumerate(models, 1):
        even(tmp_path / "all" / CMIP6.format(model), [BIO[0] + warmer, *BIO[1:]])
    even(tmp_path / "all/wc2.1_2.5m_elev.tif", 300)
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "all")
    for paths in (["all"], ["packed.zip"], [f"all/{CMIP6.format(model)}" for model in models]):
        names, values = futures(tmp_path, *paths)
        assert names == [f"{model.lower()}_ssp245_2041-2060" for model in models]
        assert values == [(17, 1630), (18, 1630), (19, 1630)]
    even(tmp_path / "all/wc2.1_2.5m_bio_1.tif", 16.2)
    with pytest.raises(InputError, match=r"observed climate \(wc2.1_2.5m_bio_1.tif\)"):
        futures(tmp_path, "all")


def test_a_projection_never_borrows_a_variable_from_another(tmp_path):
    pairs(tmp_path, "gcm{model}/{name}.tif")
    (tmp_path / "gcm2/bio12.tif").unlink()
    with pytest.raises(InputError, match=r"gcm2: the future climate lacks.*bio12"):
        futures(tmp_path, "gcm1", "gcm2")


def test_files_that_cannot_be_paired_are_refused(tmp_path):
    for name in ("bio1_a", "bio1_b", "bio12_c", "bio12_d"):
        even(tmp_path / f"all/{name}.tif", 17.5)
    with pytest.raises(InputError, match="in a folder of its own"):
        futures(tmp_path, "all")
    for name, folder in {"bio1_a": "x", "bio12_c": "x", "bio1_b": "y", "bio12_d": "y"}.items():
        even(tmp_path / f"{folder}/{name}.tif", 900 if "12" in name else 17.1 + (folder == "y"))
    assert futures(tmp_path, "x", "y") == (["x", "y"], [(17, 900), (18, 900)])


@pytest.mark.parametrize("field", ["GCM", "Year"])
def test_climateap_s_scenarios_in_one_table_or_in_several(tmp_path, field):
    names = [f"8GCMs_ensemble_ssp{ssp}_2041-2070" for ssp in (126, 585)]
    table = pd.DataFrame({field: np.repeat([f"{n}.gcm" for n in names], 2), "ID1": ["a", "b"] * 2})
    table = table.assign(bio1=[17, 10, 19, 12], bio12=[1500, 900, 1400, 800])
    table.to_csv(tmp_path / "both.csv", index=False)
    assert futures(tmp_path, "both.csv") == (names, [(17, 1500), (19, 1400)])
    (tmp_path / "all").mkdir()
    for name, (_, rows) in zip(names, table.groupby(field), strict=True):
        for kind, variable in (("Y", "bio1"), ("S", "bio12")):
            rows[["ID1", variable]].to_csv(tmp_path / f"all/in_{name}{kind}.csv", index=False)
    table[:2].drop(columns=field).to_csv(tmp_path / "again.csv", index=False)
    parts = [f"all/in_{names[0]}{kind}.csv" for kind in "YS"]
    assert futures(tmp_path, *parts, "again.csv")[1] == [(17, 1500)]
    assert futures(tmp_path, "all")[1] == [(17, 1500), (19, 1400)]


def test_a_shift_of_monthly_rasters_is_what_shifted_rasters_give(tmp_path):
    for folder, warming, wetting in (("now", 0, 0.4), ("later", 2, 0.36)):
        months = {"tmin": TMIN - 6 + warming, "tmax": TMAX - 6 + warming, "prec": RAIN * wetting}
        for element, values in months.items():
            even(tmp_path / folder / f"wc2.1_2.5m_{element}.tif", values)
    present = EnvironmentSources(climate=tmp_path / "now")
    stands = stands_of(layer(tmp_path / "s.gpkg", [box(100, 300)]), SiteCodes())
    stands = join_stands(stands, present)
    names = [variable.name for variable in stands.joined if variable.group == "climate"]

    def future(**options):
        sources = future_sources(FutureClimate(**options), present)
        return FutureJoin.infer(stands, sources, names=names)[0].read(stands)[0]

    found, wanted = future(warming=2, rain_change=-10), future(future_climate=tmp_path / "later")
    assert {"CMD", "Eref", "SHM", "PPT_May_Oct", "bio19"} <= set(names)
    for name in names:
        assert found[name] == pytest.approx(wanted[name], rel=0.005), name


def test_future_tables_are_read_in_the_encoding_given(tmp_path):
    path = tmp_path / "future.csv"
    path.write_bytes("ID1,GCM,MAT\n1,ciepły,12\n".encode("cp1250"))
    present = EnvironmentSources(encoding="cp1250")
    files = future_sources(FutureClimate(future_climate=path), present).files
    assert [one.name for one in split_projections(files, ["MAT"])] == ["ciepły"]


@pytest.mark.parametrize(
    ("scale", "name", "value", "dtype", "wanted"),
    [
        ("tenths", "bio1.tif", 17, "int16", 1.7),
        ("degrees", "bio1.tif", 17, "int16", 17),
        ("kelvin", "bio1.tif", 290.65, "float32", 17.5),
        ("tenths", "bio1.tif", 17.5, "float32", 17.5),
        ("kelvin", "bio1.tif", 17.5, "float32", 17.5),
        ("tenths", "wc2.1_30s_bio_1.tif", 17, "float32", 17),
        ("degrees", "bc45bi501.tif", 175, "int16", 17.5),
    ],
)
def test_the_temperature_scale_holds_for_futures_that_do_not_show_their_own(
    tmp_path, scale, name, value, dtype, wanted
):
    stands = stands_of(layer(tmp_path / "s.gpkg", [box(100, 300)], stand=["a"]), SiteCodes())
    future = FutureClimate(future_climate=[even(tmp_path / name, value, dtype=dtype)])
    sources = future_sources(future, EnvironmentSources(temperature_scale=scale))
    _, (climate,) = FutureJoin.infer(stands, sources, names=["bio1"])
    assert climate["bio1"][0] == pytest.approx(wanted, abs=0.001)
