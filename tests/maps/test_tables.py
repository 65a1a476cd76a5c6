"""The worker's half of make-maps, which needs no QGIS."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from mishaps import SAVED

from silvasite.core import cli, runner
from silvasite.core.errors import InputError
from silvasite.core.reports.maps import workbook
from silvasite.core.reports.maps.management_units import Units, survey
from silvasite.core.reports.maps.plan import Plan
from silvasite.core.reports.maps.priority import priority, priority_legend
from silvasite.core.reports.maps.relief import hillshade
from silvasite.core.reports.mortality.stand_risk import risk_legend
from silvasite.core.reports.site_legends import grade_legend
from silvasite.core.tools import MakeMaps


def prepare(results, folder, **options):
    runner.run(MakeMaps(results=results, output=folder, **options))
    return Plan.read(folder / "plan.json")


def both_layers(results):
    site, risk = (geopandas.read_file(results, layer=n) for n in ("site_quality", "mortality_risk"))
    return site.assign(ha=site.area / 1e4, risk_class=risk.risk_class, loss=risk.ba_lost_m2ha)


@pytest.fixture(scope="module")
def prepared(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    return folder, prepare(results, folder, unit="township")


def test_workbook_totals_equal_the_layers(results, prepared):
    stands = both_layers(results)
    book = pd.read_excel(prepared[0] / "hectares.xlsx", sheet_name=None, engine="openpyxl")
    crossed = book["Hectares"]
    assert crossed.Stands.sum() == len(stands)
    # The summary page cuts its lists short with "More: see the workbook".
    for rows, sheet in (
        (prepared[1].visit_table, "Stands to visit"),
        (prepared[1].spare_table, "By type"),
    ):
        assert len(rows) > 1 and {row[0] for row in rows[1:-1]} <= set(
            book[sheet].astype(str).values.flat
        )
    grades = {swatch.value: swatch.label for swatch in grade_legend().swatches}
    expected = stands.groupby(
        [
            stands.township,
            stands.forest_type.fillna("No type"),
            stands.site_grade.map(grades).fillna("Not graded"),
            stands.risk_class.fillna(0).astype(int),
        ]
    ).ha.sum()
    risk = crossed["Risk class"].str[0].replace("N", "0").astype(int)
    found = crossed.groupby(["Unit", "Forest type", "Site grade", risk]).Hectares.sum()
    assert found.to_dict() == pytest.approx(expected.to_dict())
    for name in ("By unit", "By type"):
        sheet = book[name].set_index(book[name].columns[0])
        assert sheet.Hectares["Total"] == pytest.approx(stands.ha.sum())
        assert sheet.drop("Total").sum().to_numpy() == pytest.approx(sheet.loc["Total"].to_numpy())
        by_risk = sheet.filter(like="Mortality risk").sum(axis=1)
        assert by_risk.to_numpy() == pytest.approx(sheet.Hectares.to_numpy())


def test_visits_are_the_greatest_losses_and_say_why(results, prepared):
    stands = both_layers(results).set_index("stand_id")
    visits = pd.read_csv(prepared[0] / "stands_to_visit.csv").set_index("stand")
    worst = stands.nlargest(-(-stands.loss.count() // 20), "loss")
    assert list(visits.index) == list((worst.ha * worst.loss).nlargest(50).index)
    assert f"in 10 years: {stands.loss[visits.index[0]]:.1f} m²/ha" in visits.reason.iloc[0]
    assert "picked by basal area alone" in prepared[1].findings[1]
    points = geopandas.points_from_xy(visits.longitude, visits.latitude, crs=4326)
    assert shapely.contains(stands.geometry[visits.index].values, points.to_crs(stands.crs)).all()


@pytest.mark.parametrize("visits", [7, 200])
def test_the_list_is_as_long_as_asked(results, tmp_path, visits):
    plan = prepare(results, tmp_path, visits=visits)
    assert len(pd.read_csv(tmp_path / "stands_to_visit.csv")) == visits
    assert f"To visit first: {visits} stands" in plan.figures["headline"]


def test_stands_without_stocking_get_a_risk_map_but_no_priorities(results, tmp_path):
    file = shutil.copy(results, tmp_path)
    risk = geopandas.read_file(file, layer="mortality_risk")
    risk.assign(ba_lost_m2ha=np.nan).to_file(file, layer="mortality_risk")
    plan = prepare(file, tmp_path / "maps")
    assert plan.sheets == [["site_grade", "risk_class", "type_number"]]
    assert "no basal area or stems" in plan.findings[0]
    assert pd.read_csv(tmp_path / "maps/stands_to_visit.csv").empty


def test_a_model_with_no_stand_score_advises_nothing_for_unlike_stands(tmp_path):
    file = tmp_path / "results.gpkg"
    file.write_bytes(gzip.decompress((SAVED / "results_0.1.0.gpkg.gz").read_bytes()))
    risk = geopandas.read_file(file, layer="mortality_risk")
    risk.assign(status="outside_training").to_file(file, layer="mortality_risk")
    assert "unreliable here: 100%" in prepare(file, tmp_path / "maps").trust[0][0]
    assert pd.read_csv(tmp_path / "maps/stands_to_visit.csv").empty


@pytest.mark.slow
def test_the_future_is_set_against_predictions_for_the_same_stands(awkward, tmp_path):
    plan, site = prepare(awkward, tmp_path), geopandas.read_file(awkward, layer="site_quality")
    both = site[site.future_grade.notna()].to_crs(32650)
    good = plan.theme("future_grade").classes[0]
    for figure, field in ((good.today, "pred_grade"), (good.figure, "future_grade")):
        hectares = both.area[both[field] == 1].sum() / 1e4
        assert float(plan.figures[figure].replace(",", "")) == pytest.approx(hectares, rel=0.002)
    assert f"today: {(both.pred_grade == 1).sum()} stands" in plan.figures["future_headline"]
    assert pd.read_csv(tmp_path / "stands_to_visit.csv").empty  # its deaths are random


def test_stored_facts_are_no_layer_and_the_hillshade_covers_the_stands(results, prepared):
    layers = set(pyogrio.list_layers(results)[:, 0])
    assert layers == {"site_quality", "mortality_risk", "layer_styles"}
    with rasterio.open(prepared[0] / "hillshade.tif") as relief:
        assert shapely.box(*relief.bounds).contains(shapely.box(*both_layers(results).total_bounds))
        assert relief.read(1).std() > 20


@pytest.mark.slow
def test_names_stay_text_in_the_workbook(awkward, names, tmp_path):
    prepare(awkward, tmp_path)
    book = openpyxl.load_workbook(tmp_path / "hectares.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell.value for cell in cells if cell.data_type == "f"]
    texts = {cell.value.strip() for cell in cells if isinstance(cell.value, str)}
    assert {*filter(None, names[0]), *names[1], "No 乡镇 given"} <= texts
    assert sum(row[-2].value for row in list(book["Hectares"])[1:]) == 1500


@pytest.mark.slow
def test_an_unreliable_model_lists_no_stands_to_thin_and_its_map_says_so(awkward, tmp_path):
    prepare(awkward, tmp_path)
    book = openpyxl.load_workbook(tmp_path / "hectares.xlsx")
    assert "Stands to thin" not in book
    assert any("no stands to thin" in note for (note,) in book["Notes"].values)
    page = awkward.with_name("report.html").read_text(encoding="utf-8")
    assert "no stands to thin" in page and "thinning saves the most" not in page
    assert "is unreliable" in page.split("Mortality risk</h2>")[1].split("<img")[0]
    assert "</script>" not in page and "<img src=x" not in page and "[% 6*7 %]" in page


@pytest.mark.slow
def test_layers_saved_into_another_file_still_call_their_model_unreliable(awkward, tmp_path):
    for layer in ("site_quality", "mortality_risk"):
        geopandas.read_file(awkward, layer=layer).to_file(tmp_path / "copy.gpkg", layer=layer)
    said = runner.run(MakeMaps(results=tmp_path / "copy.gpkg", output=tmp_path / "maps"))
    assert "Copy the whole file" in str(said["warnings"])  # as the fixture `results` does
    plan = Plan.read(tmp_path / "maps/plan.json")
    assert plan.trust[0] == [
        "The mortality model is unreliable. Do not act on its risk classes.",
        False,
    ]
    assert plan.theme("risk_class").classes[0].label == "Class 1"


def test_a_risk_layer_written_since_does_not_get_the_old_limits_or_score(results, tmp_path):
    file = shutil.copy(results, tmp_path)
    risk = geopandas.read_file(file, layer="mortality_risk")
    risk["risk_class"] = np.digitize(risk.annual_mortality, [0.013]) + 1
    risk.to_file(file, layer="mortality_risk")
    plan = prepare(file, tmp_path / "maps")
    assert [entry.label for entry in plan.theme("risk_class").classes] == ["Class 1", "Class 2"]
    assert "not stored" in plan.trust[0][0]


@pytest.mark.slow
def test_a_dem_adds_relief_to_results_without_one(site_alone, county, tmp_path):
    prepare(site_alone, tmp_path)
    assert not (tmp_path / "hillshade.tif").exists()
    assert "dem.tif" in " ".join(prepare(site_alone, tmp_path, dem=county / "dem.tif").sources)
    assert (tmp_path / "hillshade.tif").exists()


@pytest.mark.parametrize(
    ("unit", "message"),
    [("parish", "no field 'parish'.*township"), ("stand_id", "1,500 different values.*1,000")],
)
def test_a_wrong_unit_is_refused(results, tmp_path, unit, message):
    with pytest.raises(InputError, match=message):
        prepare(results, tmp_path / "maps", unit=unit)
    assert not list(tmp_path.iterdir())


def test_other_files_and_layers_out_of_step_are_refused(results, county, tmp_path):
    for other in ("stands.gpkg", "trees.csv", "climate"):
        with pytest.raises(InputError, match=f"{other} is not the results"):
            prepare(county / other, tmp_path / "maps")
    file = shutil.copy(results, tmp_path)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM site_quality WHERE fid = 7")
    with pytest.raises(InputError, match="no longer hold the same stands"):
        prepare(file, tmp_path / "maps")


def test_the_command_line_points_to_qgis(capsys, tmp_path):
    assert cli.main(["make-maps", "--results", "a.gpkg", "--output", str(tmp_path)]) == 1
    assert cli.main(["make-maps"]) == 1
    said = capsys.readouterr().err
    assert said.count("needs QGIS") == said.count("qgis_process run silvasite:makemaps --") == 2


@given(
    st.lists(st.tuples(st.floats(0, 30) | st.just(np.nan), st.floats(0, 50)), max_size=300),
    st.none() | st.integers(0, 40),
)
def test_priority_follows_loss_and_the_list_is_short(stands, visits):
    loss, hectares = np.array(stands).reshape(-1, 2).T
    ranks = priority(loss, hectares, visits)
    assert (np.isnan(ranks) == np.isnan(loss)).all()
    for rank in (2, 3):
        assert loss[ranks <= rank].min(initial=99) >= loss[ranks > rank].max(initial=0)
    whole, known = loss * hectares, np.isfinite(loss).sum()
    assert whole[ranks == 1].min(initial=9999) >= whole[ranks == 2].max(initial=0)
    assert (ranks == 1).sum() == (-(-known // 20) if visits is None else min(visits, known))


@pytest.mark.parametrize(
    "legend", [priority_legend(), grade_legend(), risk_legend([1, 2, 3]), risk_legend([1, 2, 3, 4])]
)
def test_ordered_classes_keep_their_order_in_grey(legend):
    greys = [np.dot(list(bytes.fromhex(s.colour[1:])), [0.3, 0.59, 0.11]) for s in legend.swatches]
    steps = np.diff(greys)
    assert (steps > 35).all() or (steps < -35).all()


def test_lone_specks_get_dots_but_a_block_of_small_stands_does_not():
    block = [
        shapely.box(x, y, x + 50, y + 50) for x in range(0, 500, 50) for y in range(0, 500, 50)
    ]
    lone = [shapely.box(x, x, x + 50, x + 50) for x in (9000, 9000, 20_000)]
    ground = survey(np.array([*block, *lone, None]), Units(["one"], np.zeros(104, dtype=int)))
    assert np.flatnonzero(ground.dotted).tolist() == [100, 101, 102]
    assert ground.outlines[0].area < 1.2 * shapely.union_all([*block, *lone]).area


def test_slopes_that_face_north_west_are_lit():
    rising_south_east = np.add.outer(np.arange(9.0), np.arange(9.0)) * 10
    lit, level, shaded = (hillshade(rising_south_east * k, 30)[4, 4] for k in (1, 0, -1))
    assert lit > level > shaded


@given(
    st.lists(st.tuples(*[st.integers(0, 2000)] * 2, st.integers(5, 900)), min_size=1, max_size=9)
)
def test_an_outline_holds_its_stands_even_if_they_overlap(squares):
    shapes = np.array([shapely.box(x, y, x + side, y + side) for x, y, side in squares])
    (outline,) = survey(shapes, Units(["one"], np.zeros(len(shapes), dtype=int))).outlines
    assert outline.is_valid
    assert shapely.contains(outline, shapely.centroid(shapes)).all()


@pytest.mark.parametrize(("count", "sizes"), [(0, [0]), (3, [3]), (7, [3, 3, 1])])
def test_rows_beyond_a_sheet_go_on_in_the_next(tmp_path, monkeypatch, count, sizes):
    monkeypatch.setattr(workbook, "_MAX_ROWS", 3)
    with workbook.new_workbook(tmp_path / "b.xlsx", "2020-01-01") as book:
        workbook.add_sheet(book, "Parcels", [("n", np.arange(count), "0")])
    sheets = pd.read_excel(tmp_path / "b.xlsx", sheet_name=None, engine="openpyxl")
    assert list(sheets) == ["Parcels", "Parcels (2)", "Parcels (3)"][: len(sizes)]
    assert list(map(len, sheets.values())) == sizes
    assert [n for sheet in sheets.values() for n in sheet.n] == list(range(count))
