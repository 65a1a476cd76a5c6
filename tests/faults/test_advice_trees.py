"""The advice of each message about models works when it is followed. All data are synthetic."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from tree_advice import (
    AREA,
    DBH,
    DIED,
    FIRST,
    FOREIGN,
    LISTS,
    LIVE,
    MODEL,
    MU,
    ONE_BLOCK,
    PLOT,
    READY,
    ROW,
    SECOND,
    SHARE,
    STANDS,
    SYNONYMS,
    THICK,
    TWO_DATES,
    WIDE,
    cases,
    follow,
    is_predicted,
    mortality,
    renamed,
    stacked,
    trees,
)

import silvasite
from silvasite.core.errors import InputError
from silvasite.core.jobs import raster_map
from silvasite.core.tools import TOOLS

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")

# fmt: off
CASES = [
    *cases(
        "fit-mortality",
        ("Check that 1 marks", trees(READY.assign(dead=0)), trees(READY)),
        ("a median DBH of [\\d.]+ cm\\. Bring", trees(THICK), {"tree_dbh_unit": "cm"}),
        ("--link is for", {"model": "auto", "link": "probit"}, {"model": "glm"}),
        ("--selection is for", {"model": "rf", "selection": "backward"}, {"model": "glm"}),
        ("Penalised fits", {"link": "probit", "selection": "ridge"}, {"selection": None}),
        ("--penalty-loss is for", {"penalty_loss": "mse"}, {"selection": "ridge"}),
        ("A glmm needs", {"model": "glmm", "intercepts": "none"}, {"model": "glm"}),
        ("--intercepts is for", {"intercepts": "plot"}, {"model": "glmm"}),
        ("No predictor varies", {"predictors": "tph"}, {"predictors": "dbh"}),
        ("too few to tune", trees(READY[:150], model="rf"),
         ({"model": "glm"}, lambda summary: summary["trees"] == 150)),
        ("has 2 plots", trees(READY[:50], model="glmm"),
         ({"model": "glm"}, lambda summary: summary["trees"] == 50)),
        ("no blocks for", trees(READY.assign(zone=PLOT % 6), model="glmm", intercepts="block"),
         {"block": "zone"}),
        ("at least two groups", trees(ONE_BLOCK, model="glmm", intercepts="block_plot"),
         {"intercepts": "plot"}),
        ("Separation", trees(READY.assign(rare=DIED.argmin() == ROW), predictors="dbh,rare"),
         {"predictors": "dbh"}),
        ("either no tree died or all did", trees(READY.assign(dead=PLOT % 2), model="glmm"),
         ({"model": "glm"}, lambda summary: summary["deaths"] == 150)),
        ("names of training plots", {"test_trees": READY},
         {"test_trees": READY.assign(plot=PLOT + 20)}),
    ),
    *cases(
        "predict-mortality",
        ("lacks predictors", trees(renamed(LIVE, tph="factor")), {"weight": "factor"}),
        ("no trees a hectare", trees(renamed(LIVE, tph="factor"), model="RATIOS"),
         ({"weight": "factor"}, is_predicted)),
        ("get no prediction", trees(LIVE.assign(plot_ba_m2ha=AREA)[20:]), trees(LIVE)),
        ("to join them", {"model": "WARM"}, (trees(LIVE.assign(bio1=PLOT)), is_predicted)),
        ("no live trees", trees(LIVE.assign(status="d")), {"dead": "none"}),
        ("units seem to differ", trees(LIVE.assign(bal_m2ha=800)), trees(LIVE)),
        ("--observed needs", {"observed": READY},
         ({"model": "GLMM"}, is_predicted)),
        ("Add an interval", {"observed": READY.drop(columns="interval"), "model": "GLMM"},
         ({"observed": READY}, is_predicted)),
    ),
    *cases(
        "stand-risk",
        ("several dates", trees(TWO_DATES), trees(stacked("date", ("2010-04-30", "2010-11-30"),
                                                          LISTS[::2], LISTS))),
        ("all count as alive", trees(stacked("dead", (0, 1), LISTS, LISTS[::3]).assign(interval=5)),
         {"dead": "dead"}),
        ("several stands share a key",
         {"stands": STANDS[:12].assign(stand_id=ROW[:12] % 6, part=ROW[:12] // 6),
          "trees": LISTS.assign(stand_id=(PLOT - 1) % 6, part=(PLOT - 1) // 6)},
         {"key": "stand_id,part"}),
        ("to the tree lists, or leave", {"model": "HEIGHTS"},
         (trees(LISTS.assign(height_m=14)), lambda out: out.stems_lost.notna().all()),
         (trees(None), lambda out: out.stems_lost.notna().all())),
        ("belongs in the tree lists", {"model": "CROWNS"},
         (trees(LISTS.assign(crown_width_m=3)), lambda out: out.stems_lost.notna().all())),
        ("fitted without intervals", {"model": "TIMELESS"}, {"model": "MORTALITY"}),
        ("no stand has all",
         {"stands": STANDS[:12].assign(stems_ha=STANDS.stems_ha[:6], dbh=STANDS.dbh[6:]),
          "trees": None},
         ({"stands": STANDS[:12]}, lambda out: out.stems_lost.notna().all())),
        ("rising fractions", {"risk_limits": "0.02,0.01"}, {"risk_limits": "0.005,0.01,0.02"}),
    ),
    *cases(
        "site-form",
        ("no stems or basal area",
         {"stands": renamed(STANDS, stems_ha="k"), "correct_stocking": True},
         ({"stems": "k"}, lambda out: out.site_form_corrected.notna().all())),
        ("too few stands have stems", {"stands": STANDS.assign(stems_ha=STANDS.stems_ha[:3]),
                                       "correct_stocking": True}, {"correct_stocking": None}),
        ("not corrected for stocking", {"curves": "CURVES", "correct_stocking": True},
         {"correct_stocking": None}),
        ("The saved curves are for", {"curves": "CURVES", "stands": renamed(STANDS, dbh="qmd")},
         {"dbh_kind": "arithmetic"}),
        ("A curve needs", {"stands": STANDS[:9]},
         ({"curves": "CURVES"}, lambda out: out.site_form.count() == 9)),
        ("age classes", {"stands": STANDS.assign(age=STANDS.height // 3)}, {"age": "none"}),
        ("cannot be used with", {"partition_size": 100}, {"partition_size": None}),
    ),
    *cases(
        "forest-types",
        ("has other species", {"stands": FOREIGN, "typing": "TYPING"}, {"species_table": SYNONYMS}),
        ("belongs to a new typing", {"typing": "TYPING", "two_way_table": "t.txt"},
         {"two_way_table": None}, {"typing": None}),
        ("hardly tell shares apart", {"cut_levels": "0,0.2,0.5"}, {"cut_levels": None}),
        ("no stand can be typed", {"stands": STANDS, "cut_levels": "80,90"}, {"cut_levels": None}),
        ("each above the one before", {"cut_levels": "0,40,20"},
         ({"cut_levels": "0,20,40"}, lambda out: out.forest_type.notna().all())),
        ("mixed types were asked for", {"types": 6, "min_type_stands": 60},
         ({"min_type_stands": 10},
          lambda out: out.forest_type[abs(SHARE - 50) < 20].nunique() == 6)),
    ),
    *cases("fit-site-quality", ("too few to hold any out", {"stand_block": None},
                                {"stand_block": "sheet"})),
    *cases("check-stands", ("Give --stands", {"stands": None}, {"stands": STANDS})),
]
# fmt: on


@pytest.mark.parametrize(("tool", "message", "fault", "ways"), CASES)
def test_the_advice_works(run, tool, message, fault, ways):
    follow(run, tool, message, fault, ways)


@pytest.mark.parametrize(
    ("table", "message", "advice"),
    [
        (READY.assign(dead=DIED + 1), "prepare-trees turns", {"dead": "dead"}),
        (WIDE.assign(status=DIED + 1), "run prepare-trees", {}),
    ],
)
def test_prepare_trees_reads_what_a_fit_cannot(run, table, message, advice):
    with pytest.raises(InputError, match=message):
        run("fit-mortality", trees(table, **MODEL))
    prepared, _ = run("prepare-trees", trees(table, alive_codes="1", dead_codes="2", **advice))
    assert run("fit-mortality", trees(prepared, **MODEL))[0]["deaths"] == DIED.sum()


def test_saved_curves_find_their_types_with_the_saved_typing(run, tmp_path):
    typing, curves = tmp_path / "t.silva", tmp_path / "c.silva"
    typed = run("forest-types", {"stands": STANDS, "save_typing": typing})[0]
    first = run("site-form", {"stands": typed, "curve": "richards", "save_curves": curves})[0]
    for given in ({"types": 2}, {"typing": typing}):
        again = run("forest-types", {"stands": STANDS[SHARE < 60], **given})[0]
        found, warnings = run("site-form", {"stands": again, "curves": curves})
        assert ("apply the saved typing" in warnings) == ("types" in given)
    np.testing.assert_allclose(found.site_form, first.site_form[SHARE < 60])


def test_a_copy_of_a_preset_is_a_preset(run, tmp_path):
    (own := tmp_path / "own.toml").write_text("plot = 1")
    with pytest.raises(InputError, match="Start from a copy") as caught:
        run("prepare-trees", trees(WIDE, preset_file=own))
    shutil.copy(str(caught.value).split(" one in ")[1][:-1] + "/general.toml", own)
    assert run("prepare-trees", trees(WIDE, preset_file=own))[0].dead.sum() == DIED.sum()


def test_an_option_that_would_not_help_is_not_advised(run):
    for given in ({}, {"tree_dbh_unit": "cm"}):
        with pytest.raises(InputError, match=r"of the others\.$"):
            run("fit-mortality", trees(THICK.assign(dbh=np.where(PLOT > 10, 10, 1) * DBH), **given))


def test_units_that_read_trees_was_given_hold_for_the_models():
    model = mortality("glm", ["dbh_cm", "bal_m2ha"], silvasite.prepare_trees(WIDE))
    slender = np.where(PLOT > 9, 2.0, 0.7) * DBH.clip(max=10.5)
    for table, given in (
        (LIVE.assign(tph=MU), {"weight_unit": "ha"}),
        (
            LIVE.assign(block=PLOT // 10, dbh=DBH.clip(max=10.5), height=slender),
            {"tree_height_unit": "m"},
        ),
    ):
        with pytest.raises(InputError, match=rf"read_trees\({next(iter(given))}="):
            model.predict(table)
        assert model.predict(silvasite.read_trees(table, **given)).p_dead.notna().all()


@pytest.mark.slow
def test_the_advice_of_whole_runs_and_their_models(county, tmp_path, monkeypatch):
    def refused(message, tool, **options):
        with pytest.raises(InputError, match=message):
            TOOLS[tool](**options).run()

    stands = gpd.read_file(county / "stands.gpkg", rows=300)
    stands.to_file(layer := tmp_path / "s.gpkg")
    for name, table in (("first", FIRST), ("second", SECOND)):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    whole = {"stands": layer, "output": (out := tmp_path / "out"), "dem": county / "dem.tif"}
    whole |= {"site_model": "knn", "mapped_only": True, "curve": "richards"}
    risk = {"second": tmp_path / "second.csv", "years": 5, "link": "probit"}
    refused("--second needs --trees", "assess", **whole, **risk)
    refused("needs --trees to fit", "assess", **whole, mortality_predictors="dbh_cm")
    risk |= {"trees": tmp_path / "first.csv", "mortality_predictors": "dbh_cm"}
    refused("no saved model", "assess", **whole, saved_models=tmp_path)
    risk |= {"stands": layer, "output": tmp_path / "risk", "validation": "random"}
    refused("for the model glm", "assess", **risk)
    risk |= {"mortality_model": "glm", "mapped_only": True}
    summary = TOOLS["assess"](**risk).run()
    assert "stand_risk" in summary and "Give --climate and --dem" in str(summary["warnings"])
    assert "site_quality" in TOOLS["assess"](**whole).run()

    again = whole | {"saved_models": out, "output": tmp_path / "again"}
    (out / "typing.silva").unlink()
    refused("--forest-type", "assess", **again)
    first = gpd.read_file(out / "results.gpkg", layer="site_quality")
    stands.assign(own=first.forest_type).to_file(layer)
    TOOLS["assess"](**again, forest_type="own").run()
    found = gpd.read_file(again["output"] / "results.gpkg", layer="site_quality")
    pd.testing.assert_series_equal(found.site_grade, first.site_grade)

    mapping = {"model": out / "site_quality.silva", "dem": whole["dem"]}
    refused("--raster for a raster", "predict-site-quality", **mapping)
    mapping["raster"] = tmp_path / "map.tif"
    stands[:1].set_geometry(stands[:1].translate(500_000)).to_file(far := tmp_path / "far.gpkg")
    refused("wholly off", "predict-site-quality", **mapping, stands=far)
    monkeypatch.setattr(raster_map, "MAX_CELLS", 2000)
    refused("a smaller area", "predict-site-quality", **mapping, stands=layer)
    stands[:1].to_file(layer)
    TOOLS["predict-site-quality"](**mapping, stands=layer).run()
    assert mapping["raster"].exists()


def test_small_tools_and_arrays(county, tmp_path):
    with pytest.raises(InputError, match="Give --stands"):
        TOOLS["climateap-request"](output=tmp_path / "r.csv").run()
    stands = gpd.read_file(county / "stands.gpkg", rows=3)
    stands.to_file(layer := tmp_path / "s.gpkg")
    assert TOOLS["climateap-request"](stands=layer, output=tmp_path / "r.csv").run()["places"] == 3
    with pytest.raises(InputError, match="such as 5-10"):
        silvasite.join_environment(stands, climate=county / "climate", seasons="summer")
    assert (
        silvasite.join_environment(stands, climate=county / "climate", seasons="5-10")
        .bio1.notna()
        .all()
    )
    table = pd.DataFrame({"pine": [0, 9, 8, 1, 2, 9], "oak": [0, 1, 0, 9, 7, 0]})
    with pytest.raises(InputError, match="Leave them out"):
        silvasite.Twinspan().fit(table)
    assert len(set(silvasite.Twinspan().fit_predict(table[1:]))) == 2
