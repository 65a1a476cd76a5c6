"""The advice about fitting and applying models works. Cases are as in test_advice_stands.py.

All inputs are synthetic.
"""

from functools import cache

import geopandas
import numpy as np
import pandas as pd
import pytest
from advice import follow, run, tif
from forests import forest
from geodata import NORTH, WEST, ZONE

FIT, RISK = "fit-mortality", "stand-risk"
SITE, PLANT, CROWD = "fit-site-quality", "plan-planting", "crowding"
ROW = np.arange(240)
TREES = pd.DataFrame({"plot": ROW // 20, "dbh_cm": 10 + ROW * 7 % 23, "interval_years": 1})
TREES = TREES.assign(dead=1 * (ROW % 20 <= ROW // 80), trees_per_ha=25, warmth=14 + ROW // 80)
GLM = {"model": "glm", "predictors": "dbh_cm", "output": "m.silva"}
TWO_PLOTS = TREES.assign(dead=TREES.dead * (ROW < 40))
# The one death outside the burnt plot falls into that plot's fold.
BURNT = TREES.assign(plot=np.digitize(ROW, [100, 130, 160, 190, 220]), dead=1 * (ROW < 100))
BURNT.loc[239, "dead"] = 1
ADDED = TREES.assign(plot=TREES["plot"] + 20)
STAND = pd.DataFrame({"dbh": [20], "height": 15, "stems_ha": 900, "lon": 119.5, "lat": 28.01})
FOREST = forest(count=60).drop(columns=["township", "volume"])
GRADED = FOREST.assign(site_grade=1 + FOREST.index % 3, sheet=FOREST.index % 6, flat=40)
GRADED = GRADED.assign(depth=90 - 25 * GRADED.site_grade + FOREST.index % 5)
KNN = {"stands": GRADED, "model": "knn", "target": "site-form", "output": "m.silva"}
DENSE = pd.DataFrame({"qmd": [25], "stems_ha": 600, "forest_type": "a"})
MAXIMA = "forest_type,max_sdi,unit,slope,source|"
CROWDED = {"relative_density": 0.4}

# Beech grows where it is cold, and the first stand is there.
BIO1 = np.linspace(6, 16, 60)
GROWN = FOREST[["qmd", "height"]].assign(sp1=np.where(BIO1 < 11, "Fagus sylvatica", "Pinus nigra"))
GROWN = GROWN.assign(pct1=100, bio1=BIO1, bio12=800 + FOREST.index % 7, sheet=GRADED.sheet)
GROWN = GROWN.assign(dem_elev=1700 - 100 * BIO1, soil_depth=10 * BIO1)
PLACES = geopandas.points_from_xy(WEST + 99 + 30 * FOREST.index, [NORTH - 500] * 60, crs=ZONE)
MAPPED = geopandas.GeoDataFrame(GROWN.drop(columns="sheet"), geometry=PLACES.buffer(10, 1))
COLD = GROWN.loc[[9], ["bio1", "bio12", "dem_elev", "soil_depth"]]
LAND = {"stands": GROWN, "parcels": COLD, "stand_block": "sheet"}
BEECH = {"species_1": "Fagus sylvatica"}


@cache
def by(predictors, scale=1):
    """Return a model in which 1, 2 and 3 trees of 20 die a year at 14, 15 and 16 of a field.

    Any second predictor has no effect.
    """
    fields = dict(zip(predictors.split(","), [scale * TREES.warmth, ROW // 20 % 2], strict=False))
    options, fitted = GLM | {"trees": TREES.assign(**fields), "predictors": predictors}, []

    def model(folder):
        if not fitted:
            run(folder / "fit", FIT, options)
            fitted.append(folder / "fit/m.silva")
        return fitted[0]

    return model


def warmed(predictors, *values):
    fields = dict(zip(predictors.split(","), values or (15, 0.5), strict=False))
    return {"model": by(predictors), "stands": STAND.assign(**fields), "warming": 1}


# The fitted rates at the middle value and at the highest.
MIDDLE = {"annual_mortality": 0.092}
WARMER = MIDDLE | {"future_mortality": 0.154}

# One case a line.
# ruff: noqa: E501
# fmt: off
CASES = [
    # Fits
    ("0 of these", FIT, GLM | {"trees": BURNT}, {"trees": pd.concat([BURNT, ADDED])}, {"deaths": 125}),
    ("one fold of plots", FIT, GLM | {"trees": TWO_PLOTS, "selection": "ridge"}, {"selection": "none"}, {"deaths": 2}),
    ("no predictor varies", SITE, KNN | {"predictors": "flat"}, {"predictors": "depth"}, {"stands": 60}),
    ("no longer derived", FIT, GLM | {"trees": TREES, "predictors": "dbh_cm,DD5_approx"}, [GLM, {"trees": TREES.assign(DD5_approx=100 * TREES.warmth)}], {"deaths": 24}),
    # Future climates
    ("Give either it", RISK, warmed("bio1") | {"future_climate": tif("bio1", 16)}, {"warming": ()}, WARMER),
    ("one for each", RISK, warmed("bio1") | {"warming": "1,1,1", "rain_change": "1,2"}, {"rain_change": "1"}, WARMER),
    ("Give --climate", RISK, warmed("bio1") | {"stands": STAND}, {"climate": tif("bio1", 15)}, WARMER),
    ("Convert the field", RISK, warmed("bio1", 150) | {"model": by("bio1", 10)}, warmed("bio1"), WARMER),
    ("several definitions", RISK, warmed("aridity"), {"warming": (), "future_climate": tif("aridity", 16)}, WARMER),
    ("standard name", RISK, warmed("mean_temp"), warmed("bio1"), WARMER),
    ("under another name", RISK, warmed("bio1,snow_fence"), warmed("bio1,fence"), WARMER),
    ("raster with --rasters", RISK, warmed("bio1,fence") | {"stands": STAND, "climate": [tif("bio1", 15), tif("fence", 0.5)]}, {"climate": tif("bio1", 15), "rasters": tif("fence", 0.5)}, WARMER),
    # Stand risk
    ("and age --age", RISK, {"model": by("stand_age"), "stands": STAND.assign(x=15)}, {"age": "x"}, MIDDLE),
    ("Competition needs", RISK, {"model": by("plot_ba_m2ha"), "stands": STAND.drop(columns="stems_ha").assign(x=15)}, {"basal_area": "x"}, MIDDLE),
    ("For 30 %, give 0.3", RISK, {"model": by("bio1"), "stands": STAND.assign(bio1=15), "thin": 30}, {"thin": 0.3}, MIDDLE),
    # Crowding
    ("Name the fields with", CROWD, {"stands": DENSE.set_axis(["x", "y", "forest_type"], axis=1), "maxima": MAXIMA + "a,1500,ha,,z"}, {"dbh": "x", "dbh_kind": "quadratic", "stems": "y"}, CROWDED),
    ("a usual one is assumed", CROWD, {"stands": DENSE}, {"maxima": MAXIMA + "a,1500,ha,,z"}, CROWDED),
    ("Its types are: a", CROWD, {"stands": DENSE, "maxima": MAXIMA + "b,1500,ha,,z"}, {"maxima": MAXIMA + "a,1500,ha,,z"}, CROWDED),
    ("counts stems on.*mu", CROWD, {"stands": DENSE, "maxima": MAXIMA + "a,100,亩地,,z"}, {"maxima": MAXIMA + "a,100,mu,,z"}, CROWDED),
    ("no forest's maximum", CROWD, {"stands": DENSE, "maxima": MAXIMA + "a,1500,mu,,z"}, {"maxima": MAXIMA + "a,1500,ha,,z"}, CROWDED),
    ("is no slope", CROWD, {"stands": DENSE, "maxima": MAXIMA + "a,1500,ha,-0.6,z"}, [{"maxima": MAXIMA + f"a,1500,ha,{slope},z"} for slope in ("-1.6", "")], CROWDED),
    # Planting
    ("Give --output", PLANT, LAND | {"output": None}, {"output": "o.csv"}, BEECH),
    ("no bare stands", PLANT, LAND | {"parcels": None}, {"parcels": COLD}, BEECH),
    ("Without --dem", PLANT, {"stands": MAPPED.drop(columns="dem_elev"), "parcels": MAPPED[9:10].drop(columns="dem_elev"), "block_size": 300}, {"dem": tif("dem", 900)}, BEECH),
    ("smaller --block-size", PLANT, {"stands": MAPPED, "parcels": COLD, "block_size": 9000}, {"block_size": 300}, BEECH),
    ("field of more blocks", PLANT, LAND | {"stand_block": "pct1"}, {"stand_block": "sheet"}, BEECH),
    (r"map sheet with --stand-block\.$", PLANT, LAND | {"stands": GROWN.rename(columns={"sheet": "x"}), "stand_block": None}, {"stand_block": "x"}, BEECH),
    ("--climate that has both", PLANT, {"stands": MAPPED.drop(columns="bio12"), "parcels": MAPPED[9:10], "block_size": 300}, {"climate": tif("bio12", 803)}, BEECH),
    ("Add stands from", PLANT, LAND | {"stands": GROWN[::4]}, LAND, BEECH),
    (r"or add the fields\.$", PLANT, LAND | {"parcels": COLD.drop(columns="dem_elev")}, LAND, BEECH),
    ("name others with", PLANT, LAND | {"parcels": COLD.drop(columns="soil_depth"), "predictors": "soil_depth"}, {"predictors": "bio1"}, BEECH),
    ("leave out --model", PLANT, {"stands": MAPPED, "parcels": MAPPED[9:10], "block_size": 300, "model": by("bio5")}, {"climate": tif("bio5", 15)}, BEECH),
]
# fmt: on


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_the_advice_works(tmp_path, case):
    follow(tmp_path, *case)
