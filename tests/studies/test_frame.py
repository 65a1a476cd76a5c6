"""What all studies share: numbering, files for a journal, and the protocols."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from silvasite.core.errors import InputError
from silvasite.core.jobs.tree_tables import open_remeasured
from silvasite.core.reports import journal
from silvasite.core.reports.blocks import ReportFigure, ReportTable
from silvasite.core.studies import loblolly
from silvasite.core.studies.protocols import protocols, score
from silvasite.core.studies.study import Numbered, Part, Study, lay_out
from silvasite.core.studies.trees import StudyTrees
from silvasite.core.tools import RepeatStudy
from support import need_chinese_font


def titled(text, width=3.5):
    return ReportFigure("A figure", lambda figure: figure.add_subplot(title=text), (width, 1.2))


def pixels(files):
    return Image.open(io.BytesIO(files["png"]))


def test_what_the_paper_lacks_is_numbered_as_a_supplement():
    table = ReportTable("Counts", ["n"], [[1]])
    blocks = [table, Numbered("10", table), Numbered("2b", titled("")), table]
    paper = lay_out(Study(["Paper"], [], [Part("Results", blocks)], {}, {"age": "No"}), seed=7)
    assert list(paper.tables) == ["S1", "S2", "10", "S3"]
    assert paper.tables["S1"].rows == [["Age", "No"]]
    assert paper.figures["2b"].caption == "Figure 2b. A figure"
    assert "seed 7" in paper.summary["methods"]


@pytest.mark.parametrize(("inches", "millimetres"), [(3, 90), (5, 140), (8.4, 190)])
def test_figures_have_a_column_width_at_300_dpi(inches, millimetres):
    image = pixels(journal.figure_files(titled("Height", inches)))
    assert image.info["dpi"][0] == pytest.approx(300, abs=0.1)
    assert image.width / 300 * 25.4 == pytest.approx(millimetres, abs=0.2)


def test_text_that_does_not_fit_widens_the_figure():
    assert pixels(journal.figure_files(titled("wide " * 30))).width > 1.5 * journal.COLUMN * 300


def test_chinese_is_drawn_with_a_font_and_is_never_boxes_without(monkeypatch):
    need_chinese_font()
    # The font was installed, as advised, after matplotlib had made its list.
    manager = journal.font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [f for f in manager.ttflist if "DejaVu" in f.name])
    monkeypatch.setattr(journal, "_fonts", journal._fonts.__wrapped__)
    assert set(journal.figure_files(titled("马尾松"))) == {"svg", "png"}
    monkeypatch.setattr(journal, "_fonts", lambda: ["DejaVu Sans"])
    files = journal.figure_files(titled("马尾松"))
    assert set(files) == {"svg"}
    assert "马尾松" in files["svg"].decode()


def test_the_workbook_keeps_numbers_whole_and_names_as_text(tmp_path):
    table = ReportTable("=A1", ["Name", "n", "x", "y"], [["=evil()", np.int64(3), 1 / 3, np.nan]])
    journal.write_tables(tmp_path / "t.xlsx", {"2a": table})
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx")["Table 2a"]
    assert [cell.value for cell in sheet[3]] == ["=evil()", 3, pytest.approx(1 / 3), None]
    assert sheet["A1"].data_type == sheet["A3"].data_type == "s"


def test_a_rerun_leaves_no_stale_figure_and_spares_the_users(county, tmp_path, monkeypatch):
    def run(*numbers):
        part = Part("Results", [Numbered(number, titled("")) for number in numbers])
        monkeypatch.setattr(loblolly, "repeat", lambda *_: Study(["Paper"], [], [part], {}))
        RepeatStudy(study="loblolly", trees=county / "trees.csv", output=tmp_path).run()

    run("1", "2b")
    (tmp_path / "figures/figure_2b_edited.svg").write_text("mine")
    run("1")
    names = {path.name for path in (tmp_path / "figures").iterdir()}
    assert names == {"figure_1.svg", "figure_1.png", "figure_2b_edited.svg"}
    assert list(json.loads((tmp_path / "summary.json").read_text())["figures"]) == ["1"]


@pytest.mark.parametrize(("study", "option"), [("lishui", "--stands"), ("loblolly", "--trees")])
def test_a_study_names_the_input_that_it_lacks(study, option, tmp_path):
    with pytest.raises(InputError, match=f"{study} needs {option}"):
        RepeatStudy(study=study, output=tmp_path).run()


def study_trees(path, wanted):
    tool = RepeatStudy(study="loblolly", trees=path, output="unused")
    return StudyTrees.of(open_remeasured(path, tool)[0], tool, wanted)


def test_predictors_that_cannot_be_used_are_left_out_with_a_reason(county, tmp_path):
    trees = pd.read_csv(county / "trees.csv", nrows=3000)
    age = trees.stand_age.where(trees.index % 2 == 0)
    trees.assign(stand_age=age, thinned=0, hegyi=trees.dead).to_csv(tmp_path / "t.csv", index=False)
    names = ("stand_age", "thinned", "hegyi", "crown_width_m")
    rivals = {"RD": ["rd", "height_m"], "D": ["hegyi", "dbh_cm"]}
    study = study_trees(tmp_path / "t.csv", rivals | {n: [n] for n in names})
    assert study.found == {"RD": "rd", "D": "dbh_cm"}  # whole plots give their competition
    assert len({study.left_out[name] for name in names}) == 4


def test_strict_protocols_never_test_what_they_fitted_to(county):
    study = study_trees(county / "trees.csv", {"D": ["dbh_cm"]})
    by, trees = protocols(study, 0.3, both=True), study.records
    assert list(by) == ["paper", "plots", "blocks", "forward"]
    for fitted, tested in by["plots"].splits + by["blocks"].splits:
        assert not set(trees.plot[fitted]) & set(trees.plot[tested])
    ((before, after),) = by["forward"].splits
    assert trees.start[before].max() < trees.start[after].min()

    (scored,) = score(study, {"glm": study.fitter(model="glm")}, by).values()
    sizes = [len(validation.trees) for validation in scored.by.values()]
    assert sizes == [len(trees) - len(scored.trained), len(trees), len(trees), after.sum()]
    assert sizes[0] == pytest.approx(0.3 * len(trees), abs=1)
    assert all(v.scores["glm"]["auc"].value > 0.55 for v in scored.by.values())
