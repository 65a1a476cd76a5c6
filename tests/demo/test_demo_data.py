import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit

from silvasite.core.demo import county as county_module
from silvasite.core.demo import truth
from silvasite.core.demo.outlines import Mosaic
from silvasite.core.tools import DemoData


@pytest.fixture(scope="module")
def stands(county):
    return gpd.read_file(county / "stands.gpkg").join(
        pd.read_csv(county / "truth/stands.csv").drop(columns="stand_id")
    )


def trees_with_truth(folder):
    hidden = pd.read_csv(folder / "truth/trees.csv")
    return pd.read_csv(folder / "trees.csv").merge(
        hidden, on=["plot_visit", "tree"], validate="1:1"
    )


def sample(path, points):
    with rasterio.open(path) as raster:
        points = points.to_crs(raster.crs)
        return raster.read(1)[rasterio.transform.rowcol(raster.transform, points.x, points.y)]


@settings(max_examples=15)
@given(st.integers(50, 600), st.integers(0, 10**9))
def test_stands_made_in_runs_tile_one_county_without_gaps(count, seed):
    mosaic = Mosaic(np.random.default_rng(seed), count)
    runs = [slice(at, at + 170) for at in range(0, count, 170)]
    shapes = np.concatenate([mosaic.outlines(run, county_module.CENTRE) for run in runs])
    assert len(shapes) == count
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    whole = shapely.coverage_union_all(shapes)
    assert whole.geom_type == "Polygon"
    assert not whole.interiors


def test_stands_are_like_an_inventory(stands):
    assert stands.stand_id.tolist() == list(range(1, 1501))
    assert stands.area.mean() / 10_000 == pytest.approx(8, rel=0.05)
    assert 25 < stands.count_coordinates().mean() < 60
    stocked = stands.dropna(subset="sp1")
    assert 0 < len(stands) - len(stocked) < 60
    assert (stocked.filter(like="pct").sum(axis=1) == 100).all()
    assert 0.2 < (stocked.pct1 >= 65).mean() < 0.7
    assert stocked.true_type.nunique() >= 12
    assert stands.township.nunique() > 3


def test_species_and_climate_follow_elevation(county, stands):
    elevation = pd.Series(sample(county / "dem.tif", stands.centroid))
    typical = elevation.groupby(stands.sp1).mean()
    assert typical["Pinus taiwanensis"] > typical["Pinus massoniana"] + 200
    bio = {
        n: sample(county / f"climate/wc2.1_30s_bio_{n}.tif", stands.centroid) for n in range(1, 20)
    }
    assert np.corrcoef(elevation, bio[1])[0, 1] < -0.7
    assert 8 < bio[1].min() < bio[1].max() < 20
    np.testing.assert_allclose(bio[7], bio[5] - bio[6], atol=1e-4)
    for rising in ((6, 11, 1, 10, 5), (14, 13, 16, 12)):
        assert (np.diff([bio[n] for n in rising], axis=0) > 0).all()


def test_heights_are_the_true_site_form_and_the_stated_noise(stands):
    expected = stands.true_site_form * truth.guide_curve(stands.mean_dbh_cm)
    noise = np.log(stands.mean_h_m / expected)
    assert (noise.mean(), noise.std()) == pytest.approx((0, truth.HEIGHT_NOISE_SD), abs=0.005)
    assert stands.true_site_factor.corr(stands.soil_depth_cm) > 0.6


def test_plots_lie_in_their_stands_and_nest_in_blocks(county, stands):
    trees = trees_with_truth(county)
    plots = trees.drop_duplicates("plot")
    points = gpd.GeoSeries.from_xy(plots.lon, plots.lat, crs=4326).to_crs(stands.crs)
    assert shapely.contains(stands.geometry.array[plots.stand_id - 1], points.array).all()
    np.testing.assert_allclose(sample(county / "dem.tif", points), plots.elevation, atol=30)
    np.testing.assert_allclose(sample(county / "climate/wc2.1_30s_bio_12.tif", points), plots.bio12)
    assert (trees.groupby("plot").block.nunique() == 1).all()
    assert trees.plot_visit.nunique() > len(plots)
    assert trees.interval_years.nunique() > 3


def test_events_kill_where_they_strike_and_change_nothing_else(tmp_path):
    for events in (True, False):
        DemoData(stands=400, trees=15_000, events=events, output=tmp_path / str(events)).run()
    struck, calm = (trees_with_truth(tmp_path / str(events)) for events in (True, False))
    fire, outbreak = (struck[struck.event == event] for event in ("fire", "outbreak"))
    assert fire.year2.max() <= 2009 and fire.dead.mean() > 0.85 and calm.event.isna().all()
    assert outbreak.year1.min() >= 2008 and outbreak.dead.mean() > 0.45
    assert set(outbreak.species) == {truth.OUTBREAK_HOST}
    spared = struck[~struck["plot"].isin(struck["plot"][struck.event.notna()])]
    both = spared.merge(calm, on=["plot_visit", "tree"])
    assert len(both) > 10_000 and (both.dead_x == both.dead_y).all()


def test_deaths_give_back_the_true_coefficients(tmp_path):
    DemoData(stands=3000, trees=60_000, events=False, output=tmp_path).run()
    trees = trees_with_truth(tmp_path).assign(intercept=1, inv_dbh=lambda t: 1 / t.dbh_cm)
    assert 60_000 <= len(trees) < 60_400
    law = json.loads((tmp_path / "truth/model.json").read_text())["mortality"]
    x, true = trees[list(law["coefficients"])].to_numpy(), np.array([*law["coefficients"].values()])
    offset = (trees.species.map(law["species"]) + trees.plot_effect + trees.block_effect).to_numpy()
    np.testing.assert_allclose(x @ true + offset, logit(trees.true_annual), atol=1e-9)

    basis, to_basis = np.linalg.qr(x)
    dead, years = trees.dead.to_numpy() == 1, trees.interval_years.to_numpy()

    def deviance(weights):
        survival = expit(-(basis @ weights + offset)) ** years
        return -np.log(np.where(dead, 1 - survival, survival)).sum()

    # With the right law, refitting all seven coefficients gains no more than chance allows.
    gain = deviance(to_basis @ true) - minimize(deviance, to_basis @ true, method="L-BFGS-B").fun
    assert 0 < 2 * gain < 24.3  # the 99.9 % point of chi-square with 7 degrees of freedom


def test_the_seed_decides_everything_and_a_rerun_replaces_the_county(tmp_path, monkeypatch):
    monkeypatch.setattr(county_module, "STANDS_AT_ONCE", 25)

    def make(seed):
        DemoData(stands=60, trees=500, seed=seed, output=tmp_path).run()
        files = [tmp_path / name for name in ("trees.csv", "dem.tif", "truth/stands.csv")]
        layer = gpd.read_file(tmp_path / "stands.gpkg")
        assert len(layer) == len(pd.read_csv(files[2])) == 60
        return [layer.to_wkt().to_csv(), *(file.read_bytes() for file in files)]

    first, other, again = make(1), make(2), make(1)
    assert first == again
    assert all(a != b for a, b in zip(first, other, strict=True))
    assert "Synthetic" in (tmp_path / "SYNTHETIC.txt").read_text()
