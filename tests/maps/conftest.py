"""Results to print. All are of the synthetic county."""

import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio

from silvasite.core.tools import Assess
from support import assess_arguments

QUICK = {"site_model": "knn", "mortality_model": "glm"}
UNIT_NAMES = [
    "浙江省丽水市景宁畲族自治县大漈乡山水林田湖草生态保护修复示范区国有林场第一作业区",
    "<b>Bold</b> & <img src=x>",
    "=1+1",
    "[% 6*7 %] $CURRENT_DATE",
    "O'Neil\"; DROP TABLE units; --",
    None,
]
TYPE_NAMES = [
    "杉木马尾松木荷青冈甜槠针阔混交林（海拔八百米以上山地黄壤）",
    "[% 'a' || 100+11 %]",
    "=SUM(A1:A9)",
    "<r><t>rich</t></r>",
]


@pytest.fixture(scope="session")
def names():
    return UNIT_NAMES, TYPE_NAMES


@pytest.fixture(scope="session")
def results(county, tmp_path_factory):
    """An ordinary assessment, copied away from everything else."""
    folder = tmp_path_factory.mktemp("assessed")
    Assess(**assess_arguments(county), **QUICK, output=folder).run()
    return shutil.copy(folder / "results.gpkg", tmp_path_factory.mktemp("alone") / "results.gpkg")


@pytest.fixture(scope="session")
def awkward(county, tmp_path_factory, names):
    """Odd names, degrees, a stand with no shape, a future climate and random deaths."""
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(1)
    stands = geopandas.read_file(county / "stands.gpkg")
    bands = pd.qcut(stands.centroid.x, len(UNIT_NAMES), labels=False)
    stands["乡镇"] = np.array(UNIT_NAMES, dtype=object)[bands]
    stands["kind"] = rng.choice(TYPE_NAMES, len(stands))
    stands.loc[3, "geometry"] = None
    stands.drop(columns="township").to_crs(4326).to_file(folder / "stands.gpkg")
    trees = pd.read_csv(county / "trees.csv")
    trees.assign(dead=rng.permutation(trees.dead)).to_csv(folder / "trees.csv", index=False)
    shutil.copytree(county / "climate", folder / "future")
    with rasterio.open(folder / "future/wc2.1_30s_bio_1.tif", "r+") as raster:
        raster.write(raster.read() + 1.5)
    inputs = assess_arguments(county) | {
        name: assess_arguments(folder)[name] for name in ("stands", "trees")
    }
    Assess(
        **inputs,
        **QUICK,
        forest_type="kind",
        future_climate=folder / "future",
        site_predictors="bio1,dem_slope,soil_depth_cm",
        mortality_predictors="dbh_cm,bio1",
        output=folder / "out",
    ).run()
    return folder / "out/results.gpkg"


@pytest.fixture(scope="session")
def site_alone(county, tmp_path_factory):
    """No trees and no DEM, and stands that are small, scattered circles."""
    folder = tmp_path_factory.mktemp("site")
    stands = geopandas.read_file(county / "stands.gpkg").drop(columns="township")
    stands.set_geometry(stands.centroid.buffer(10, 3)).to_file(folder / "plots.gpkg")
    Assess(stands=folder / "plots.gpkg", climate=county / "climate", **QUICK, output=folder).run()
    return folder / "results.gpkg"
