"""Nothing of an earlier run passes for this one's."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from mishaps import sql

from silvasite.core import runner
from silvasite.core.errors import InputError
from silvasite.core.inventory.outdated import with_new_result
from silvasite.core.io.table import Table
from silvasite.core.results import Result
from silvasite.core.tools import TOOLS

RISK = {"annual_mortality": [0.1], "risk_drivers": ["size"]}
GRADES = {"pred_grade": [1], "p_grade1_pine": [0.5]}
TYPES = {"twin_group": [2], "forest_type": ["a"]}
FORM = {"site_form_common": [9.0], "site_grade": [1]}
DEM = {"dem_elev": [500.0], "dem_cover": [1.0]}


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        (RISK | GRADES | {"future_mortality": [0.2]}, RISK, {"future_mortality"}),
        (GRADES | {"future_grade": [2]}, {"pred_grade": [1]}, {"p_grade1_pine", "future_grade"}),
        (FORM | {"site_form_corrected": [9.0]}, FORM, {"site_form_corrected"}),
        ({"p_dead": [0.1], "pred_dead": [0]}, {"p_dead": [0.2]}, {"pred_dead"}),
        (TYPES | FORM | GRADES | RISK, TYPES, set()),
        (TYPES | FORM | GRADES | RISK, TYPES | {"forest_type": ["b"]}, {*FORM, *GRADES}),
        ({"site_grade": [1]}, TYPES, set()),  # the user's own
        (DEM | RISK | {"dem_wetness": [3.0]}, DEM, set()),
        (DEM | RISK | {"dem_wetness": [3.0]}, DEM | {"dem_elev": [9.0]}, {*RISK, "dem_wetness"}),
    ],
)
def test_only_outdated_fields_give_way(old, new, stale):
    table = with_new_result(Table(old, "t"), Result({n: np.array(v) for n, v in new.items()}))
    assert {field for field in old if field not in table} == stale
    assert all(f"{field}_in" in table for field in stale)


@pytest.fixture(scope="module")
def first(county, tmp_path_factory):
    """A small run on raw surveys."""
    folder = tmp_path_factory.mktemp("first")
    gpd.read_file(county / "stands.gpkg", rows=400).to_file(folder / "stands.gpkg")
    trees = pd.read_csv(county / "trees.csv", nrows=3000)
    trees["status"] = trees.pop("dead").map({0: "alive", 1: "dead"})
    trees.drop(columns="interval_years").to_csv(folder / "raw.csv", index=False)
    summary = assess(
        folder / "stands.gpkg",
        folder / "out",
        trees=folder / "raw.csv",
        climate=county / "climate",
        future_climate=county / "climate",
        mortality_predictors="dbh_cm,bal_m2ha,bio1",
    )
    assert summary["prepared_trees"]["trees"] == 3000
    return folder / "out"


def assess(stands, output, **options):
    quick = {"site_model": "knn", "mortality_model": "glm"}
    return TOOLS["assess"](stands=stands, output=output, **quick, **options).run()


@pytest.mark.slow
@pytest.mark.parametrize("partition_size", [None, 150])
def test_an_earlier_output_loses_its_future(first, tmp_path, partition_size):
    stands = gpd.read_file(first / "results.gpkg", layer="mortality_risk")
    stands.assign(status="disputed_change").to_file(tmp_path / "old.gpkg")
    assess(tmp_path / "old.gpkg", tmp_path, saved_models=first, partition_size=partition_size)
    for name in ("site_quality", "mortality_risk"):
        layer = gpd.read_file(tmp_path / "results.gpkg", layer=name)
        assert "future_mortality_in" in layer and "future_mortality" not in layer
        assert ("annual_mortality" in layer) == (name == "mortality_risk")
        assert not layer.status.str.contains("disputed_change").any()


@pytest.mark.slow
def test_a_folder_holds_the_models_of_one_run(first, tmp_path):
    folder = shutil.copytree(first, tmp_path / "again")
    stands = gpd.read_file(first.parent / "stands.gpkg", rows=200)
    stands.filter(regex=r"stand_id|mean_|^sp\d|pct\d|geometry").to_file(tmp_path / "bare.gpkg")
    (folder / "maps.pdf").touch()
    maps = {"results": folder / "results.gpkg", "output": folder}
    sql(maps["results"], "DELETE FROM site_quality WHERE fid = 7")
    with pytest.raises(InputError, match="run assess again"):
        runner.run(TOOLS["make-maps"](**maps))
    summary = assess(tmp_path / "bare.gpkg", folder, report=tmp_path / "r.html")
    assert "Run make-maps again" in str(summary["warnings"])
    assert "Name a field with --unit" in str(runner.run(TOOLS["make-maps"](**maps))["notes"])
    assert len(gpd.read_file(folder / "maps.gpkg", layer="stands")) == 200
    runner.run(TOOLS["make-maps"](**maps, unit="site_grade"))
    assert {"1", "2", "3"} <= set(pd.read_excel(folder / "hectares.xlsx").Unit.astype(str))
    assert (folder / "report.html").read_bytes() == (tmp_path / "r.html").read_bytes()
    for name in ("site_quality", "mortality"):
        assert not (folder / f"{name}.silva").exists()
        kept = folder / f"{name}_earlier1.silva"
        assert kept.read_bytes() == (first / f"{name}.silva").read_bytes()
    shutil.copy(first / "site_quality.silva", folder)
    with pytest.raises(InputError, match=r"different runs: site_quality\.silva"):
        assess(tmp_path / "bare.gpkg", tmp_path / "next", saved_models=folder)
    (folder / "site_quality.silva").unlink()
    again = assess(tmp_path / "bare.gpkg", tmp_path / "next", saved_models=folder)
    assert again["grades"] == summary["grades"]
    (folder / "typing.silva").unlink()
    with pytest.raises(InputError, match=r"without the typing\.silva"):
        assess(tmp_path / "bare.gpkg", tmp_path / "next", saved_models=folder)


@pytest.mark.slow
def test_a_site_model_refuses_another_typing(first, tmp_path):
    stands = gpd.read_file(first / "results.gpkg", layer="site_quality")
    stands.assign(forest_type=stands.forest_type + " 2").to_file(tmp_path / "s.gpkg")
    files = {"stands": tmp_path / "s.gpkg", "model": first / "site_quality.silva"}
    tool = TOOLS["predict-site-quality"]
    with pytest.raises(InputError, match="another typing"):
        tool(**files, output=tmp_path / "p.csv").run()
    tool(**files, output=tmp_path / "p.csv", forest_type="none").run()
    assert pd.read_csv(tmp_path / "p.csv").pred_grade.count() == stands.pred_grade.count()
    typed = tmp_path / "typed.gpkg"
    TOOLS["forest-types"](stands=files["stands"], typing=first / "typing.silva", output=typed).run()
    tool(**files | {"stands": typed}, output=tmp_path / "p.csv").run()
    assert pd.read_csv(tmp_path / "p.csv").pred_grade.tolist() == stands.pred_grade.tolist()


@pytest.mark.slow
def test_predicted_grades_owe_nothing_to_the_curves_that_graded_the_layer(first, tmp_path):
    stands = gpd.read_file(first / "results.gpkg", layer="site_quality")
    other = {"site_grade": 4 - stands.site_grade, "site_form": stands.site_form / 2}
    stands.assign(**other).to_file(tmp_path / "s.gpkg")
    files = {"stands": tmp_path / "s.gpkg", "model": first / "site_quality.silva"}
    TOOLS["predict-site-quality"](**files, output=tmp_path / "p.csv").run()
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").p_grade1, stands.p_grade1, atol=1e-6)
