import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import rankdata

from silvasite.core.errors import InputError
from silvasite.core.jobs import repeat_study
from silvasite.core.methods.learning.scores import average_precision
from silvasite.core.methods.mortality.thresholds import measures, rank_sums
from silvasite.core.tools import RepeatStudy

PLOTS, EACH = 60, 30


def plots(slope=40.0):
    """Synthetic plots in six blocks from west to east, on which small trees die."""
    random, plot = np.random.default_rng(1), np.repeat(np.arange(PLOTS), EACH)
    dbh = random.uniform(8, 40, len(plot))
    eta = -1.7 + slope * (1 / dbh - 0.05) + random.normal(0, 0.6, PLOTS)[plot]
    return pd.DataFrame(
        {
            "block": [f"B{number}" for number in plot // 10],
            "plot": plot,
            "dbh_cm": dbh,
            "height_m": (2 + 0.5 * dbh) * random.uniform(0.7, 1.3, len(plot)),
            "trees_per_ha": 25.0,
            "dead": (random.random(len(plot)) < expit(eta)).astype(int),
            "interval_years": 10.0,
            "lon": 2 + 0.02 * plot,
            "lat": random.uniform(41, 41.3, PLOTS)[plot],
            "bio12": random.uniform(500, 900, PLOTS)[plot],
        }
    )


@pytest.fixture
def repeat(tmp_path, monkeypatch):
    """Run a study. Its figures are drawn, but not rendered, which is slow."""

    def drawn(block):
        block.draw(figure := Figure())
        assert any(axes.has_data() for axes in figure.axes)
        return {"png": b""}

    def run(study, trees, listener=None, **options):
        trees.to_csv(file := tmp_path / "trees.csv", index=False)
        return RepeatStudy(study=study, trees=file, output=tmp_path / "out", **options).run(
            listener
        )

    monkeypatch.setattr(repeat_study, "figure_files", drawn)
    monkeypatch.setattr("silvasite.core.reports.page._image", lambda _: "")
    return run


def table(summary, number):
    return pd.DataFrame(
        summary["tables"][number]["rows"], columns=summary["tables"][number]["header"]
    )


def own(numbers):
    return [number for number in numbers if not number.startswith("S")]


@pytest.mark.slow
def test_the_oak_study_finds_the_law_and_calls_trees_by_each_rule(repeat):
    found = repeat("pyrenean-oak", plots())
    assert own(found["tables"]) == ["I", "II", "III", "IV", "V", "VI"]
    assert own(found["figures"]) == ["1", "2a", "2b", "3", "4"]
    terms = found["model"]["coefficients"]
    assert terms["inv_dbh"]["estimate"] > 20
    assert all(abs(t["estimate"]) > 1.96 * t["se"] for t in list(terms.values())[1:])
    assert list(found["scores"]["glmm"]) == ["paper", "region", "plots", "blocks"]
    assert found["test_trees"] == 8 * EACH
    assert found["model"]["converged"] and "easternmost" in found["methods"]
    _, equal, random = table(found, "VI").query("`Scored on` == 'Paper: training trees'").values
    assert equal[5] == pytest.approx(equal[6], abs=4)
    assert random[4] == pytest.approx(random[3], rel=0.1)


def test_the_oak_study_leaves_out_harvested_and_sparse_plots_unless_told(repeat):
    trees = plots()
    area = np.pi / 4e4 * trees.dbh_cm**2 * trees.trees_per_ha
    trees["plot_ba_m2ha"] = area.groupby(trees["plot"]).transform("sum")
    trees["share_removed"] = 0.1 * (trees["plot"] == 0)
    trees = trees.drop(trees.index[trees["plot"] == 1][:10])  # felled, and shown only by the sum
    trees.loc[trees["plot"] == 2, ["trees_per_ha", "plot_ba_m2ha"]] *= 0.2
    unnamed, events = trees.rename(columns={"trees_per_ha": "x"}), []
    with pytest.raises(InputError, match="in block Z"):
        repeat("pyrenean-oak", unnamed, events.append, test_blocks=["Z"])
    assert "trees a hectare in --weight" in str(events)
    found = repeat("pyrenean-oak", unnamed, test_blocks=["B2"], weight="x")
    assert found["visits_left_out"] == {"harvested": 2, "sparse": 1}
    assert (found["plots"], found["test_trees"]) == (PLOTS - 3, 10 * EACH)
    assert "h/Ho" in found["predictors"]
    found = repeat("pyrenean-oak", trees, keep_harvested=True, min_sdi=0)
    assert found["plots"] == PLOTS
    assert "N" in found["left_out"]  # the rows' total would reveal the felling


@pytest.mark.slow
def test_the_larch_study_has_every_set_at_every_level(repeat):
    found = repeat("larch", plots())
    assert own(found["tables"]) == ["1", "2", "3", "4"]
    assert own(found["figures"]) == ["1", "2", "3"]
    sets = table(found, "3").set_index("Model")
    assert list(sets.index) == ["I", "S", "C", "I + S", "I + C", "S + C", "I + S + C"]
    assert sets["AUC (Held-out blocks)"]["I"] > 0.65 > sets["AUC (Held-out blocks)"]["C"]
    levels = table(found, "4").set_index(["Model", "Form"])
    assert len(levels) == 21
    assert "; DBH (cm)" not in found["methods"]
    assert levels.DIC["I", "two-level"] < levels.DIC["I", "base"] - 5
    assert levels.loc["I", "Variance between plots"].notna().tolist() == [False, False, True]
    assert levels["DBH over quadratic mean DBH"]["I", "base"].startswith("-")
    assert "DBH (cm)" not in levels


def test_the_larch_study_says_what_period_its_equations_and_baseline_have(repeat, tmp_path):
    trees = plots().query("plot < 20")[["plot", "dbh_cm", "dead"]]
    struck = trees.groupby("plot").dead.transform("mean") > trees.dead.mean()
    for records, said in ((trees, False), (trees.assign(interval_years=5 + 5 * struck), True)):
        repeat("larch", records, predictors=["dbh_cm"])
        report = (tmp_path / "out/report.html").read_text("utf-8")
        assert ("Equations are for one year" in report) == said
        assert ("AUC is not 0.5" in report) == said


def test_the_larch_study_takes_a_sample_of_plots_visited_once(repeat):
    trees = plots()[["plot", "dbh_cm", "dead"]]
    found = repeat("larch", trees, max_trees=20 * EACH + 5, predictors=["dbh_cm"])
    assert (found["plots"], found["trees"]) == (20, 20 * EACH)
    assert list(found["models"]) == ["I, none", "I, plot"]
    assert "20 of the 60 plots" in found["methods"]
    assert "give --max-trees 0" in str(found["notes"])
    assert repeat("larch", trees[: 21 * EACH], max_trees=0, predictors=["dbh_cm"])["plots"] == 21


@pytest.mark.slow
def test_the_pine_study_scores_every_model_by_every_rule(repeat):
    trees = plots().query("plot < 50").assign(year1=2001, slope_pct=lambda t: t["plot"])
    found = repeat("yunnan-pine", trees)
    listed = table(found, "1").set_index("Plot").loc["7"]
    assert listed.tolist() == [7, "2001", EACH, trees.dead[trees["plot"] == 7].sum()]
    assert own(found["tables"]) == ["1", "2", "3", "4", "5", "6"]
    assert own(found["figures"]) == ["1", "2", "3a", "3b", "3c", "4", *(f"5{x}" for x in "abcdef")]
    fates = table(found, "2").set_index("Variable").loc["DBH (cm)"]
    assert fates["Dead: Mean"] == pytest.approx(trees.dbh_cm[trees.dead == 1].mean())
    assert fates["Living: SD"] == pytest.approx(trees.dbh_cm[trees.dead == 0].std())
    rules = table(found, "6")
    assert len(rules.groupby(["Model", "Rule", "Scored on"])) == len(rules) == 6 * 5 * 3
    for scores in found["scores"].values():
        assert scores["blocks"]["auprc"] > 1.5 * trees.dead.mean()
    assert "Hegyi" in found["left_out"]


def test_the_loblolly_study_computes_stocking_and_puts_it_into_words(repeat):
    found = repeat("loblolly", plots().query("plot < 30"))
    assert {"gsample", "dg", "hdom"} <= found["predictors"].keys()
    assert "Stand age (years) [age]" in str(found["tables"]["S1"])
    assert "plot_" not in str(found["tables"]) + found["methods"]
    assert "left out: Stand age (years) [age];" in str(found["notes"])
    assert found["figures"]["4a"].startswith("Figure 4a. Paper: random trees. ROC")
    picked = table(found, "4").query("Rule == 'Best of Table 3'")
    assert set(picked["Scored on"]) == {"Paper: random trees"}


def test_the_oak_methods_name_the_sparse_plots_of_a_table_without_weights(repeat):
    trees = plots().drop(columns="trees_per_ha").assign(sdi=lambda t: 150 + 10 * t["plot"])
    found = repeat("pyrenean-oak", trees, predictors=["dbh_cm"])
    assert found["visits_left_out"]["sparse"] == 5
    assert "index under 200" in found["methods"]


def test_the_oak_study_runs_once_its_advice_is_taken(repeat):
    trees = plots().query("plot < 30").assign(share_removed=0.5)
    trees = trees.drop(columns=["lon", "lat"])
    trees.loc[trees.block == "B0", "dead"] = 0
    given = {"predictors": ["dbh_cm"], "test_blocks": ["Z"]}
    for message, advice in [
        ("Give --keep-harvested and --min-sdi 0", {"keep_harvested": True, "min_sdi": 0}),
        ("among B0, B1", {"test_blocks": ["B0"]}),
        ("Name other blocks", {"test_blocks": ["B1"]}),
    ]:
        with pytest.raises(InputError, match=message):
            repeat("pyrenean-oak", trees, **given)
        given |= advice
    found = repeat("pyrenean-oak", trees, **given)
    assert (found["plots"], found["test_trees"]) == (30, 10 * EACH)


def test_a_table_too_thin_for_a_study_is_told_what_will_do(repeat):
    trees = plots().query("plot < 5")[["plot", "dead", "dbh_cm"]]
    trees = trees.assign(x=trees.dbh_cm, dbh_cm=10)
    with pytest.raises(InputError, match="choose the study loblolly"):
        repeat("yunnan-pine", trees, predictors=["x"])
    with pytest.raises(InputError, match="name your own with --predictors"):
        repeat("loblolly", trees)
    assert repeat("loblolly", trees, predictors=["x"])["trees"] == 5 * EACH


@pytest.mark.parametrize(
    ("study", "change", "options", "message"),
    [
        ("pyrenean-oak", lambda t: t.assign(share_removed=0.5), {}, "--keep-harvested"),
        ("pyrenean-oak", lambda t: t, {"test_blocks": ["Z"]}, "in block Z"),
        ("pyrenean-oak", lambda t: t.assign(dead=(t.index % 400 == 0) * 1), {}, "test region"),
        ("loblolly", lambda t: t[t["plot"] < 2], {}, "add more plots"),
        ("larch", lambda t: t[t["plot"] < 2], {}, "add more plots"),
        ("larch", lambda t: t.assign(dead=0), {}, "needs both"),
        ("yunnan-pine", lambda t: t[t["plot"] < 5], {}, "too few to tune"),
    ],
)
def test_data_that_cannot_support_a_study_are_refused(repeat, study, change, options, message):
    with pytest.raises(InputError, match=message):
        repeat(study, change(plots()), **options)


@pytest.mark.parametrize("study", ["pyrenean-oak", "larch"])
def test_predictors_without_any_effect_give_no_skill(repeat, study):
    found = repeat(
        study, plots(slope=0).drop(columns=["block", "lon", "lat"]), predictors=["bio12"]
    )
    assert all(one["plots"]["auc"] < 0.56 for one in found["scores"].values())


@given(st.lists(st.integers(1, 30), min_size=16, max_size=16))
def test_rank_sums_are_those_of_scipy(counts):
    matrix = np.reshape(counts, (4, 2, 2)).astype(float)
    m = measures(matrix)
    six = [m[k] for k in ("accuracy", "sensitivity", "specificity", "f1", "kappa")]
    ranks = rankdata(-np.array([*six, m["sensitivity"] + m["specificity"]]), "min", axis=1)
    assert rank_sums(matrix).tolist() == ranks.sum(axis=0).tolist()


def test_average_precision_is_the_mean_precision_at_each_event():
    event, score = np.array([True, False, True, False]), np.array([0.9, 0.8, 0.7, 0.1])
    assert average_precision(event, score) == pytest.approx((1 + 2 / 3) / 2)
