"""An imported equation in the tools: applied, marked, tested on plots and recalibrated."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import silvasite
from silvasite import InputError
from silvasite.core.reports.maps.assessment_results import read_results
from silvasite.core.tools import TOOLS

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")

CURVES = """\
citation = "Made up (2020), Table 2"
dbh_unit = "in"
height_unit = "ft"
dbh_kind = "arithmetic"

[curves.pine]
curve = "richards"
a = 90
b = 1.2
c = 0.11
base = 4.5
range = [3, 20]
reference_dbh = 8
grade_limits = [45, 55]
"""
STANDS = pd.DataFrame({"dbh": [12.0, 20.32, 35, 20], "height": [8.0, 15, 29, 14]}).assign(
    forest_type=["pine", "Pine", "pine", "oak"]
)


def annual_survival(trees, level=0.0, slope=1.0):
    """By the made-up equation, with its logit of death moved."""
    x = 3.5 - 4 * 2.54 / trees.dbh_cm - 0.008 * 4.356 * trees.bal_m2ha
    return (1 / (1 + np.exp(level - slope * x))) ** (1 / 5)


def plots(level=0.0, slope=1.0, count=60):
    random = np.random.default_rng(1)
    trees = pd.DataFrame({"plot": np.repeat(np.arange(count), 50), "trees_per_ha": 25.0})
    trees["dbh_cm"] = 6 + random.gamma(3, 3, len(trees)) * (0.6 + trees["plot"] / count)
    area = (np.pi * (trees.dbh_cm / 200) ** 2 * 25).iloc[np.argsort(-trees.dbh_cm)]
    trees["bal_m2ha"] = area.groupby(trees["plot"]).cumsum() - area
    trees["interval_years"] = 6.0 + trees["plot"] % 5
    survival = annual_survival(trees, level, slope) ** trees.interval_years
    return trees.assign(dead=(random.random(len(trees)) > survival).astype(int))


def test_tree_lists_give_the_mean_of_the_equation_and_no_interval(typed):
    trees = plots(count=3).drop(columns=["dead", "interval_years"]).eval("stand_id = plot")
    stands = trees.groupby("stand_id").dbh_cm.mean().rename("dbh").reset_index()
    stands = stands.assign(height=15.0, stems_ha=1250.0)
    model = silvasite.import_equation(typed())
    listed = model.predict_stands(stands, trees=trees, key="stand_id")
    wanted = 1 - annual_survival(trees).groupby(trees.stand_id).mean()
    np.testing.assert_allclose(listed.annual_mortality, wanted, 1e-6)
    recovered = model.predict_stands(stands)
    np.testing.assert_allclose(recovered.annual_mortality, wanted, 0.15)
    assert recovered.mortality_low.isna().all() and recovered.mortality_high.isna().all()
    assert set(recovered.risk_status) == {"unreliable_model;not_validated"}
    assert model.validation_["auc"] is None and not model.validation_["reliable"]


def test_stands_give_slope_and_climate_and_other_species_are_flagged(typed, county):
    more = 'S = { is = "slope", unit = "°", range = [0, 60] }\nA = { is = "aspect_cos", range = '
    more += '[-1, 1] }\nT = { is = "bio1", unit = "°C", range = [5, 25] }\n[terms]\n"S*A" = 0.01'
    path = typed('"all"', '["Pinus massoniana"]', "[terms]", more + '\n"T - 15" = -0.1')
    stands = silvasite.read_stands(county / "stands.gpkg")[:150]
    stands = silvasite.join_environment(stands, climate=county / "climate", dem=county / "dem.tif")
    risk = silvasite.import_equation(path).predict_stands(stands, warming=2)
    known = risk.annual_mortality.notna()
    assert known.mean() > 0.8 and (risk.mortality_change[known] > 0).all()
    renamed = stands.rename(columns={"bio1": "own"})
    with pytest.raises(InputError, match="name them in the equation"):
        silvasite.import_equation(path).predict_stands(renamed)
    path = typed('is = "bio1"', 'field = "own"', text=path.read_text("utf-8"))
    again = silvasite.import_equation(path).predict_stands(renamed)
    np.testing.assert_allclose(again.annual_mortality, risk.annual_mortality)
    pine = stands.filter(like="share_").pipe(
        lambda s: s.filter(like="massoniana").sum(axis=1) / s.sum(axis=1)
    )
    flagged = risk.risk_status.str.contains("new_category")
    assert flagged[known & (pine < 0.49)].all() and not flagged[pine > 0.51].any()
    assert 0 < flagged.sum() < known.sum()


def test_a_right_equation_passes_its_test_and_keeps_its_predictions(typed):
    trees = plots()
    model = silvasite.import_equation(typed(), trees=trees)
    found = model.predict(trees)
    np.testing.assert_allclose(
        found.p_dead, 1 - annual_survival(trees) ** trees.interval_years, 1e-6
    )
    np.testing.assert_allclose(model.held_out_.p_dead, found.p_dead)
    assert model.validation_["reliable"] and model.stand_validation_["stands"] == 60
    assert set(found.tree_status) == {"ok"}


def test_an_equation_at_the_wrong_level_is_unreliable_until_it_is_recalibrated(typed, tmp_path):
    trees = plots(level=-1.0)
    silvasite.import_equation(typed(), trees=trees).save(tmp_path / "m.silva")
    with pytest.warns(silvasite.SilvasiteWarning, match=r"expects 2\.\d+ times"):
        found = silvasite.load_model(tmp_path / "m.silva").predict(trees)
    assert set(found.tree_status) == {"unreliable_model"}

    model = silvasite.import_equation(typed(), trees=trees, recalibrate=True)
    equation = model.model_.hazard.equation
    assert (equation.level, equation.slope) == (pytest.approx(-1, abs=0.2), 1)
    assert model.predict(trees).p_dead.sum() == pytest.approx(trees.dead.sum(), rel=1e-3)
    # Each fold was predicted at the level of the other folds.
    held = trees[model.held_out_.fold == 1]
    rest = silvasite.import_equation(typed(), trees=trees.drop(held.index), recalibrate=True)
    np.testing.assert_allclose(rest.predict(held).p_dead, model.held_out_.p_dead[held.index])


def test_the_slope_is_recalibrated_where_the_plots_show_another(typed):
    model = silvasite.import_equation(typed(), trees=plots(1.5, 2.0), recalibrate=True)
    equation = model.model_.hazard.equation
    assert (equation.level, equation.slope) == pytest.approx((1.5, 2.0), abs=0.35)
    stand = pd.DataFrame({"dbh": [15.0], "height": 14.0, "stems_ha": 1250.0})
    risk = model.predict_stands(stand).iloc[0]
    assert risk.mortality_low < risk.annual_mortality < risk.mortality_high


def test_an_equation_without_a_period_gets_none_from_the_plots(typed):
    path = typed("period_years = 5", 'period_years = "none"')
    model = silvasite.import_equation(path, trees=plots(count=20), recalibrate=True)
    assert not model.summary_["annual"] and model.stand_validation_ is None
    with pytest.raises(InputError, match="recalibrate needs trees"):
        silvasite.import_equation(path, recalibrate=True)


@pytest.mark.parametrize(
    ("curve", "formula"),
    [
        ('"richards"\na = 90\nb = 1.2\nc = 0.11', lambda d: 90 * (1 - np.exp(-0.11 * d)) ** 1.2),
        ('"korf"\na = 150\nb = 4\nc = 0.6', lambda d: 150 * np.exp(-4 * d**-0.6)),
        ('"schumacher"\na = 90\nb = 5', lambda d: 90 * np.exp(-5 / d)),
        ('"logistic"\na = 80\nb = 2\nc = 0.3', lambda d: 80 / (1 + np.exp(2 - 0.3 * d))),
        ('"gompertz"\na = 80\nb = 3\nc = 0.2', lambda d: 80 * np.exp(-3 * np.exp(-0.2 * d))),
        ('"weibull"\na = 80\nb = 0.07\nc = 1.2', lambda d: 80 * (1 - np.exp(-0.07 * d**1.2))),
    ],
)
def test_published_curves_give_site_form_in_metres(typed, curve, formula):
    path = typed('"richards"\na = 90\nb = 1.2\nc = 0.11', curve, text=CURVES)
    found = silvasite.import_equation(path).predict(STANDS)
    feet = 4.5 + (STANDS.height / 0.3048 - 4.5) * formula(8) / formula(STANDS.dbh / 2.54)
    np.testing.assert_allclose(found.site_form[:3], feet[:3] * 0.3048)
    assert found.site_grade[:3].tolist() == (3 - np.digitize(feet[:3], [45, 55])).tolist()
    assert found.form_status[1] == "published_curve" and found.form_status[3] == "no_curve"
    assert np.isnan(found.site_form[3])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b = 1.2\nc = 0.11", "b = 0.11\nc = 1.2", "letters are those of"),
        ("[45, 55]", "[14, 17]", "far from the curve's height"),
        ("reference_dbh = 8", "reference_dbh = 25", "outside the range"),
        ("richards", "schumacher", "'curves.pine.c': This key is unknown"),
        ('dbh_kind = "arithmetic"', "", "'dbh_kind': It is missing"),
        ("pine", "larch", "none of the curves' forest types: larch"),
    ],
)
def test_a_slip_in_the_curves_is_named(typed, old, new, message):
    with pytest.raises(InputError, match=message):
        silvasite.import_equation(typed(old, new, text=CURVES)).predict(STANDS)


@pytest.mark.parametrize(
    ("slip", "message", "mend"),
    [
        (("1.2\nc = 0.11", "0.11\nc = 1.2"), "the letters", ("0.11\nc = 1.2", "1.2\nc = 0.11")),
        (
            ("45, 55", "14, 17"),
            "Check them",
            ("14, 17", "45, 55"),
        ),
        (("dbh = 8", "dbh = 25"), "Check both", ("dbh = 25", "dbh = 8")),
        (("55]", "55]\n[curves.Pine]"), "Keep one", ("[curves.Pine]", "")),
        (
            ("pine", "larch"),
            "add a curve for all",
            ("55]", "55]\n[curves.all" + CURVES.split("pine")[1]),
        ),
    ],
)
def test_curves_that_are_mended_as_advised_grade_the_stands(typed, slip, message, mend):
    with pytest.raises(InputError, match=message):
        silvasite.import_equation(typed(*slip, text=CURVES)).predict(STANDS)
    found = silvasite.import_equation(typed(*slip, *mend, text=CURVES)).predict(STANDS)
    assert found.site_form[1] == pytest.approx(15)  # its DBH is the reference


def test_options_that_do_not_suit_the_file_say_what_does(typed, tmp_path):
    path, stands = typed(text=CURVES), STANDS.assign(own=STANDS.forest_type, forest_type="fir")
    with pytest.raises(InputError, match="Leave out trees"):
        silvasite.import_equation(path, trees=plots(count=2))
    curves = silvasite.import_equation(path)
    with pytest.raises(InputError, match="holds them with forest_type"):
        curves.predict(stands)
    assert curves.set_params(forest_type="own").predict(stands).site_form[1] == pytest.approx(15)

    files = {"equation": typed(), "output": tmp_path / "m.silva", "held_out": tmp_path / "h.csv"}
    with pytest.raises(InputError, match="--held-out needs --trees"):
        TOOLS["import-equation"](**files).run()
    plots(count=6).to_csv(tmp_path / "t.csv", index=False)
    TOOLS["import-equation"](**files, trees=tmp_path / "t.csv").run()
    held = pd.read_csv(files["held_out"])
    np.testing.assert_allclose(held.p_dead, 1 - annual_survival(held) ** held.interval_years, 0.05)


def test_an_unusual_equation_has_curves_in_its_report(typed, tmp_path):
    files = {"output": tmp_path / "m.silva", "report": tmp_path / "r.html"}
    summary = TOOLS["import-equation"](equation=typed("3.5", "9.5"), **files).run()
    assert "Compare the report's curves" in str(summary["warnings"])
    assert "<img" in files["report"].read_text("utf-8")


@pytest.mark.slow
def test_assess_applies_an_equation_and_curves_and_says_so(typed, county, tmp_path):
    (tmp_path / "saved").mkdir()
    report, curves = tmp_path / "r.html", tmp_path / "saved/curves.silva"
    path = typed("Made up", "<b>Made up</b>")
    summary = TOOLS["import-equation"](
        equation=path, output=tmp_path / "m.silva", report=report
    ).run()
    assert not summary["validated"] and "not validated here" in summary["warnings"][0]
    assert "&lt;b&gt;Made up" in report.read_text("utf-8")
    path = typed("pine", "all", text=CURVES)
    TOOLS["import-equation"](equation=path, output=curves, report=report).run()
    stands = gpd.read_file(county / "stands.gpkg", rows=40)
    stands.to_file(tmp_path / "s.gpkg")
    saved = {"saved_models": tmp_path / "saved", "saved_mortality": tmp_path / "m.silva"}
    given = {"stands": tmp_path / "s.gpkg", "thin": 0.3, "output": tmp_path / "out"}
    with pytest.raises(InputError, match="give --trees or --saved-mortality"):
        TOOLS["assess"](**given, saved_models=saved["saved_models"]).run()
    with pytest.raises(InputError, match="not both"):
        TOOLS["assess"](**given, **saved, trees=county / "trees.csv").run()
    summary = TOOLS["assess"](**given, **saved).run()
    risk = summary["stand_risk"]
    assert risk["status"]["not_validated"] == risk["assessed"] > 30 and not risk["advises_visits"]
    assert summary["site_form"]["status"]["published_curve"] > 30
    facts = read_results(tmp_path / "out/results.gpkg").facts
    assert "not validated here" in facts.risk_verdict.text
    layer = gpd.read_file(tmp_path / "out/results.gpkg", layer="mortality_risk")
    assert layer.volume_saved_m3ha.max() > 0 and layer.ba_to_remove_m2ha.notna().any()
