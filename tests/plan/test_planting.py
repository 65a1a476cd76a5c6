"""Planting advice on a made-up slope with known answers, on the demo county and in Barcelona."""

import json
import subprocess

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import silvasite
from silvasite import InputError, PlantingModel
from silvasite.core import runner
from silvasite.core.inventory.stands.planting import is_species
from silvasite.core.methods.planting.niches import fit_niches
from silvasite.core.reports.maps.plan import Plan
from silvasite.core.tools import MakeMaps, PlanPlanting, WebMap
from streams import both_ways
from support import shared

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")
PINE, OAK, BEECH = "Pinus halepensis", "Quercus ilex", "Fagus sylvatica"
RANKS = ["species_1", "species_2", "species_3"]


def slope(count=900, seed=1):
    """Beech grows below 10 °C. Above, pine and oak are equally common, and oak likes rain."""
    rng = np.random.default_rng(seed)
    warmth, rain = rng.uniform(6, 16, count), rng.uniform(500, 1100, count)
    species = np.where(warmth < 10, BEECH, rng.choice([PINE, OAK], count)).astype(object)
    site = 1 + (rain - 800) / 1500 * np.where(species == OAK, 1, -1) + rng.normal(0, 0.05, count)
    dbh = rng.uniform(12, 35, count)
    columns = {"sp1": species, "pct1": 100.0, "dbh": dbh, "bio1": warmth, "bio12": rain}
    columns |= {"height": site * 25 * np.exp(-12 / dbh), "dem_elev": (17 - warmth) / 0.0065}
    places = geopandas.points_from_xy(*rng.uniform((4e5, 46e5), (4.6e5, 46.6e5), (count, 2)).T)
    return geopandas.GeoDataFrame(columns, geometry=places.buffer(100, 1), crs=25831)


def land(*sites):
    frame = pd.DataFrame(sites, columns=["bio1", "bio12"])
    return frame.assign(dem_elev=(17 - frame.bio1) / 0.0065)


@pytest.fixture(scope="module")
def model():
    return PlantingModel().fit(slope())


@pytest.fixture(scope="module")
def inputs(county):
    sources = {"climate": county / "climate", "dem": county / "dem.tif"}
    return {"stands": county / "stands.gpkg", **sources}


def read(path):
    return geopandas.read_file(path, layer=path.stem)


def test_the_species_that_grows_best_for_its_kind_comes_first(model):
    advice = model.predict(land((14, 600), (14, 1000), (7, 800)))
    assert advice.species_1.tolist() == [PINE, OAK, BEECH]
    assert advice.species_2[:2].tolist() == [OAK, PINE] and pd.isna(advice.species_2[2])
    assert advice.planting_status.eq("ok").all() and "m tall at a DBH of" in advice.reason_1[0]
    found = model.validation_
    assert found["reliable"] and found["grows_there"] > found["grows_there_baseline"] + 0.2
    assert found["growth_gain_interval"][0] > 0


def test_a_species_gains_nothing_by_being_tall(model):
    stands = slope()
    stands.loc[stands.sp1 == OAK, "height"] *= 1.7
    taller = PlantingModel().fit(stands).predict(stands).species_1
    assert (taller.fillna("") == model.predict(stands).species_1.fillna("")).mean() > 0.98


def test_beyond_every_species_there_is_none_and_the_limit_is_named(model):
    advice = model.predict(land((18, 800), (14, 300), (np.nan, 800)))
    assert advice[RANKS].isna().all(axis=None)
    assert advice.planting_status.tolist() == ["no_species", "no_species", "missing_predictor"]
    assert advice.limit_1[0].startswith("Heat: mean") and "is 18.0 °C" in advice.limit_1[0]
    assert advice.limit_1[1].startswith("Drought") and pd.isna(advice.limit_1[2])


def test_a_low_valley_in_a_cold_cell_gets_no_beech(model):
    advice = model.predict(land((9, 800), (9, 800)).assign(dem_elev=[1230, 500]))
    assert advice.species_1[0] == BEECH and BEECH not in advice.loc[1, RANKS].tolist()


def test_strays_mixtures_and_a_few_lucky_stands_are_not_offered():
    stands = slope()
    warm = stands.index[stands.bio1.between(11, 15)]
    stands.loc[warm[0], "sp1"] = BEECH
    stands.loc[warm[1:150], "sp1"] = "Other broadleaves"
    stands.loc[warm[150:159], ["sp1", "height"]] = "Populus alba", 22.0
    stands.loc[warm[159:171], "sp1"] = "Pinus pinea"
    stands.loc[warm[159:171], "height"] *= np.linspace(0.6, 1.6, 12)
    model = PlantingModel().fit(stands)
    assert set(model.species_.index) == {PINE, OAK, BEECH, "Pinus pinea"}
    assert model.species_.bio1_max[BEECH] < 10
    assert (model.predict(stands).species_1 == "Pinus pinea").mean() < 0.01


def test_groups_of_species_are_told_from_species():
    groups = ["针阔混", "硬阔", "阔叶", "其它松类", "杂木", "Otras frondosas", "hardwoods", "999"]
    assert not any(map(is_species, groups))
    assert all(map(is_species, ["杉木", "栎", "Quercus suber", "FD"]))


@given(st.integers(0, 1000), st.floats(-3, 6), st.floats(0.5, 1.5))
def test_no_species_suits_a_climate_beyond_all_its_stands(seed, warming, wetter):
    rng = np.random.default_rng(seed)
    leading = rng.integers(0, 3, 60)
    today = {"bio1": rng.normal(10 + leading, 2), "bio12": rng.uniform(400, 900, 60)}
    today["dem_elev"] = rng.uniform(0, 2000, 60)
    niches = fit_niches(today, "abc", leading, np.eye(3)[leading])
    later = {"bio1": today["bio1"] + warming, "bio12": today["bio12"] * wetter}
    for species, suits in enumerate(niches.match(niches.sites(today, later)).suits.T):
        assert (later["bio1"][suits] < today["bio1"][leading == species].max()).all()
        assert (later["bio12"][suits] > today["bio12"][leading == species].min()).all()


def test_species_that_ignore_the_site_make_the_ranking_unreliable():
    stands = slope()
    stands["sp1"] = np.random.default_rng(2).permutation(stands.sp1.to_numpy())
    with pytest.warns(silvasite.SilvasiteWarning, match="did not clearly beat naming the common"):
        model = PlantingModel().fit(stands)
    assert model.predict(stands).planting_status.str.contains("unreliable_model").all()


def test_warming_moves_species_uphill_and_marks_those_that_last(model):
    advice = model.predict(land((9, 1000), (12, 1000), (15.5, 1000), (6.5, 800)), warming=2)
    assert advice.future_species_1.fillna("").tolist() == [OAK, OAK, "", BEECH]
    assert advice.species_both.fillna("").tolist() == ["", OAK, "", BEECH]
    assert advice.suits_both_1.tolist() == [0, 1, 0, 1]
    assert advice.planting_status[2] == "no_future_species"


def test_a_species_must_suit_most_of_the_futures(model):
    advice = model.predict(land((12, 1000), (13.5, 1000), (14.5, 1000)), warming=[1, 2, 3])
    assert advice.futures_agreeing_1.fillna(0).tolist() == [3, 2, 0]
    assert advice.future_species_1.notna().tolist() == [True, True, False]


def test_a_species_that_dies_drops_in_the_ranking(model):
    rng = np.random.default_rng(1)
    trees = pd.DataFrame({"species": rng.choice([PINE, OAK], 3000), "plot": np.arange(3000) // 30})
    trees["dead"] = (rng.random(3000) < np.where(trees.species == PINE, 0.5, 0.02)).astype(int)
    trees = trees.assign(interval_years=10, dbh_cm=rng.uniform(10, 40, 3000))
    deaths = silvasite.MortalityModel(model="glm", predictors=["species", "dbh_cm"]).fit(trees)
    with pytest.warns(silvasite.SilvasiteWarning, match="mean survival: Fagus sylvatica"):
        advice = PlantingModel(model=deaths).fit(slope()).predict(land((14, 700), (7, 800)))
    assert model.predict(land((14, 700))).species_1[0] == PINE
    assert advice.species_1.tolist() == [OAK, BEECH]
    assert 8 <= int(advice.reason_2.str.extract(r"(\d+)% survive 30").iloc[0, 0]) <= 17  # 0.5³


def test_each_lacking_input_is_named(model):
    for stands, message in [
        (slope().drop(columns="bio12"), "lacks the mean annual temperature or precipitation"),
        (slope().drop(columns=["sp1", "pct1"]), "no species composition"),
        (slope().drop(columns="height"), "the height is lacking"),
        (slope(15), "no single species leads 10 stands"),
    ]:
        with pytest.raises(InputError, match=message):
            PlantingModel().fit(stands)
    with pytest.raises(InputError, match=r"lacks predictors .* dem_elev"):
        model.predict(land((12, 800)).drop(columns="dem_elev"))


def test_only_bare_forest_land_gets_advice_and_a_second_run_leaves_nothing_stale(tmp_path):
    stands = slope().assign(land_use="forest")
    stands.loc[:19, ["sp1", "pct1", "dbh", "height"]] = None
    stands.loc[:4, "land_use"] = "lake"
    stands.to_file(tmp_path / "s.gpkg")
    first, second = tmp_path / "a.gpkg", tmp_path / "b.gpkg"
    PlanPlanting(stands=tmp_path / "s.gpkg", output=first, warming=1).run()
    found = read(first)
    assert found.status[:5].eq("not_forest").all() and found.status[20:].eq("stocked").all()
    advised = found.filter(regex="species_|reason|limit").notna().any(axis=1)
    assert found.index[advised].tolist() == list(range(5, 20))
    PlanPlanting(stands=first, output=second).run()
    assert read(second).species_1.equals(found.species_1)
    assert "future_species_1" not in read(second)


def test_a_named_land_class_may_be_the_parcels_alone_and_they_stream(tmp_path):
    slope().to_file(tmp_path / "s.gpkg")
    parcels = slope(400, seed=2).drop(columns=["sp1", "pct1", "dbh", "height"])
    parcels.assign(kind=["rock", "forest"] * 200).to_file(tmp_path / "p.gpkg")
    given = {"stands": tmp_path / "s.gpkg", "parcels": tmp_path / "p.gpkg", "land_class": "kind"}
    found, summary = both_ways("plan-planting", tmp_path, ".gpkg", **given, warming=1)
    assert summary["status"]["not_forest"] == 200 and found.species_1[::2].isna().all()
    assert found.species_1[1::2].notna().mean() > 0.9


@pytest.mark.slow
def test_tool_python_and_raster_agree_and_a_lake_is_empty(inputs, tmp_path):
    with rasterio.open(inputs["dem"]) as dem:
        middle = dem.height // 2, dem.width // 2
        xy = [dem.xy(middle[0] + 7 * k, middle[1] - 5 * k) for k in range(-10, 10)]
        points, side = geopandas.GeoSeries.from_xy(*zip(*xy, strict=True), crs=dem.crs), dem.res[0]
    kinds = {"land_use": ["lake"] + ["forest"] * 19}
    parcels = geopandas.GeoDataFrame(kinds, geometry=points.buffer(side / 50))
    parcels.to_file(tmp_path / "bare.gpkg")
    files = {"output": tmp_path / "plan.gpkg", "raster": tmp_path / "plan.tif"}
    summary = PlanPlanting(**inputs, parcels=tmp_path / "bare.gpkg", **files, warming=0.5).run()
    found, sources = read(files["output"]), {name: inputs[name] for name in ("climate", "dem")}
    model = PlantingModel().fit(silvasite.join_environment(inputs["stands"], **sources))
    advice = model.predict(silvasite.join_environment(parcels, **sources), warming=0.5)
    advice = advice.drop(columns="planting_status")
    pd.testing.assert_frame_equal(advice, found[advice.columns], check_dtype=False)
    assert model.validation_ == summary["validation"]
    with rasterio.open(files["raster"]) as raster:
        cells = pd.DataFrame(raster.sample(xy), columns=raster.descriptions)
    assert cells.iloc[0].isna().all() and found.species_1.count() > 15
    for field in ("species_1", "future_species_1", "species_both"):
        names = cells[field].map({int(k): v for k, v in summary["species_codes"].items()})
        assert names.fillna("").tolist() == found[field].fillna("").tolist()


def test_the_printed_plan_adds_up_and_keeps_the_verdict(tmp_path):
    slope().assign(township=["North", "South"] * 450).to_file(stands := tmp_path / "s.gpkg")
    summary = PlanPlanting(
        stands=stands, parcels=stands, output=tmp_path / "p.gpkg", warming=2
    ).run()
    runner.run(MakeMaps(results=tmp_path / "p.gpkg", output=tmp_path / "maps"))
    plan, found = Plan.read(tmp_path / "maps/plan.json"), read(tmp_path / "p.gpkg")
    assert plan.sheets == [["species_1", "future_species_1", "species_both"]]
    with pytest.raises(InputError, match="Print it with make-maps"):
        WebMap(results=tmp_path / "p.gpkg", output=tmp_path / "map.html").run()
    assert plan.trust[0] == [summary["validation"]["verdict"], True]
    hectares = (
        (found.area / 10_000).groupby(found.future_species_1.fillna("No species suits")).sum()
    )
    printed = {e.label: plan.figures[e.figure] for e in plan.theme("future_species_1").classes}
    assert printed == {name: f"{area:,.0f}" for name, area in hectares.items()}
    book = pd.read_excel(tmp_path / "maps/hectares.xlsx", None)
    assert book["Parcels"]["First species"].equals(found.species_1)
    assert book["By unit"].Stands.tolist() == [450, 450, 900]
    assert (
        len(pd.read_csv(tmp_path / "maps/stands_to_visit.csv")) == found.species_both.isna().sum()
    )
    waypoints = geopandas.read_file(tmp_path / "maps/stands_to_visit.gpx", layer="waypoints")
    assert waypoints.desc.str.contains("No species suits").sum() == found.species_both.isna().sum()


@pytest.mark.slow
def test_qgis_plans_and_prints(qgis, inputs):
    given = {name.upper(): path for name, path in inputs.items()}
    qgis.process("silvasite:planplanting", **given, WARMING=1, OUTPUT="p.gpkg", SUMMARY="p.json")
    qgis.process("silvasite:makemaps", RESULTS="p.gpkg", UNIT="none", OUTPUT="maps")
    text = subprocess.check_output(["pdftotext", qgis.home / "maps/maps.pdf", "-"], text=True)
    first = json.loads((qgis.home / "p.json").read_text())["species_1"][0]["value"]
    assert all(words in text for words in (first, "What to plant", "Best species for both"))


@pytest.mark.slow
def test_barcelona_keeps_species_and_types_within_their_climate():
    sources = {"climate": "data/catalonia_climate", "dem": "data/catalonia_dem/ESP_msk_alt.tif"}
    stands = silvasite.join_environment(
        shared("data/ifn_barcelona/plot_stands_ifn3.gpkg"),
        **{name: shared(path) for name, path in sources.items()},
    )
    model = PlantingModel().fit(stands)
    assert model.validation_["gain_interval"][0] > 0.15
    stands = stands.join(silvasite.ForestTypeModel().fit(stands).predict(stands))
    stands = stands.join(silvasite.SiteFormModel().fit_predict(stands))
    quick = {"model": "svm", "target": "site-form", "spatial_residual": False}
    site = silvasite.SiteQualityModel(predictors=["bio1", "bio12"], **quick).fit(stands)
    tallest, advice = site.predict(stands, planting=True).tallest_type, model.predict(stands)
    for named, own in [(tallest, stands.forest_type), *((advice[r], stands.sp1) for r in RANKS)]:
        assert not (stands.bio1 > named.map(stands.bio1.groupby(own).max()) + 1e-4).any()
        assert not (stands.bio12 < named.map(stands.bio12.groupby(own).min()) - 1e-3).any()
    assert advice.species_1.mode()[0] == PINE and (tallest == PINE).mean() > 0.1
    assert not tallest.str.startswith("Other").any()


@pytest.mark.parametrize(
    "fields",
    [
        {"Species1": "Oak"},
        {"sp1": "Oak", "species_1_in": "Pine", "suitability_1_in": 0.5},
        {"species_1_in": "Oak"},
        {"species_1_in": "Oak", "species_1_in_in": "Pine", "suitability_1_in": 0.5},
    ],
)
def test_planned_stands_keep_their_own_composition(fields):
    planned = pd.DataFrame(fields | {"pct1": [100], "species_1": "Pine", "suitability_1": 0.5})
    assert silvasite.infer_stand_schema(planned).describe()["species"] == "Oak"
