"""The Lishui and loblolly studies."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from silvasite.core.errors import InputError
from silvasite.core.methods.site_form.growth_curves import GuideCurve
from silvasite.core.methods.site_form.site_curves import TypeCurve
from silvasite.core.studies.lishui_curves import expression
from silvasite.core.tools import RepeatStudy

CURVES = [
    GuideCurve("korf", 40, 5, 0.5),
    GuideCurve("schumacher", 25, 12, 1),
    GuideCurve("richards", 25, 1.2, 0.05),
    GuideCurve("logistic", 22, -0.3, 0.15),
    GuideCurve("gompertz", 23, 2.2, 0.1),
    GuideCurve("weibull", 24, 0.04, 1.1),
]


@given(
    st.sampled_from(CURVES),
    st.sampled_from(["proportional", "paper"]),
    st.floats(8, 30),
    st.floats(4, 20),
)
def test_the_written_equation_gives_the_site_form(curve, form, dbh, height):
    grading = TypeCurve(curve, form, 14.0, (8, 12), (5, 40), 5, (0, 1000))
    code = expression(grading).replace("·", "*").replace("−", "-").replace("^", "**")
    found = eval(code, {"exp": np.exp, "ln": np.log, "H": height, "D": dbh})
    assert found == pytest.approx(grading.site_form(np.array(dbh), np.array(height)), rel=1e-5)


def noise_stands(path, count):
    """Stands whose site fields say nothing of their height."""
    random = np.random.default_rng(1)
    dbh = random.uniform(8, 26, count)
    height = 22 * np.exp(-10 / dbh) * random.normal(1, 0.12, count)
    site = {name: random.uniform(5, 20, count) for name in ("bio1", "bio2", "slope", "soil_depth")}
    stands = pd.DataFrame({"dbh": dbh, "height": height, **site, "sheet": np.arange(count) % 12})
    stands.to_csv(path, index=False)
    return path


@pytest.mark.slow
def test_smote_before_the_split_scores_on_noise_and_held_out_blocks_do_not(tmp_path):
    stands = noise_stands(tmp_path / "s.csv", 900)
    summary = RepeatStudy(study="lishui", stands=stands, output=tmp_path / "out").run()
    forest, tables = summary["scores"]["rf"], summary["tables"]
    assert forest["paper"]["balanced_accuracy"] > 0.55
    assert forest["held_out"]["balanced_accuracy"] == pytest.approx(1 / 3, abs=0.08)
    assert any("unreliable" in warning for warning in summary["warnings"])
    assert {"bio12", "humus"} <= summary["left_out"].keys()
    assert [row[1] for row in tables["11"]["rows"]] == ["RF", "SVM", "KNN", "XGBoost"]

    frequencies = tables["10"]
    assert sum(row[3] for row in frequencies["rows"]) == 900
    for _, _, least, total, *counts in frequencies["rows"]:
        held = [float(c) for c, n in zip(frequencies["header"][4:], counts, strict=True) if n]
        assert sum(filter(None, counts)) == total
        assert least is None or min(held) - 1 <= least < max(held) + 1


def test_small_types_without_blocks_are_studied_as_advised(tmp_path, monkeypatch):
    monkeypatch.setattr("silvasite.core.jobs.repeat_study.figure_files", lambda _: {"svg": b""})
    monkeypatch.setattr("silvasite.core.reports.page._image", lambda _: "")
    stands = pd.read_csv(path := noise_stands(tmp_path / "s.csv", 45))
    stands.rename(columns={"sheet": "x"}).assign(forest_type=list("abc") * 15).to_csv(path)
    given, events = {"study": "lishui", "stands": path, "output": tmp_path / "out"}, []
    with pytest.raises(InputError, match="--forest-type none"):
        RepeatStudy(**given).run(events.append)
    assert "with --stand-block" in str(events)
    summary = RepeatStudy(**given, forest_type="none", stand_block="x").run()
    assert (summary["modelled_stands"], summary["held_out"]) == (45, "blocks")
    assert "written as SVG only" in str(summary["warnings"])


def test_too_few_stands_are_refused(tmp_path):
    with pytest.raises(InputError, match="at least 30 stands"):
        RepeatStudy(
            study="lishui", stands=noise_stands(tmp_path / "s.csv", 25), output=tmp_path
        ).run()


@pytest.mark.slow
def test_loblolly_gives_every_table_and_figure_in_the_papers_order(county, tmp_path):
    trees = pd.read_csv(county / "trees.csv", nrows=5000)
    trees.assign(thinned=trees.stand_age % 2).to_csv(tmp_path / "t.csv", index=False)
    out = tmp_path / "out"
    summary = RepeatStudy(study="loblolly", trees=tmp_path / "t.csv", output=out).run()
    page = (out / "report.html").read_text("utf-8")
    shown = re.findall(r"caption>(Table|Figure) (\d\w*)\.", page)
    assert " ".join(kind[0] + number for kind, number in shown) == (
        "F1 F2 T1 F3a T2a F3b T2b F4a F4b T3 T4"
    )
    sheets = openpyxl.load_workbook(out / "tables.xlsx").sheetnames
    assert sheets == [f"Table {number}" for number in summary["tables"]]
    assert len(list((out / "figures").iterdir())) == 2 * len(summary["figures"])
    assert "dmax" in summary["left_out"]

    stepwise = [row for row in summary["tables"]["1"]["rows"] if row[0] == "Stepwise"]
    bic = min(float(row[2].replace(",", "")) for row in stepwise)
    assert bic == pytest.approx(summary["models"]["stepwise"]["bic"], abs=0.06)
    # Cut points are of survival, and hardly a tree has a 99 % chance of that.
    youden = {row[1]: row[2] for row in summary["tables"]["3"]["rows"]}
    assert youden["0.99"] == pytest.approx(1, abs=0.02)


def test_trees_without_any_predictor_of_the_paper_are_refused(tmp_path):
    trees = pd.DataFrame({"plot": [1, 1, 2, 2], "dead": [0, 1, 0, 1], "x1": [1, 2, 3, 4]})
    trees.assign(dbh_cm=10, dead=[0, 1, 0, 0]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="none of the study's predictors"):
        RepeatStudy(study="loblolly", trees=tmp_path / "t.csv", output=tmp_path / "out").run()
