"""The user's own layers on the maps, and the report's visits and units beside the maps' own."""

import datetime
import html
import re
from urllib.parse import unquote

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from silvasite.core import runner
from silvasite.core.errors import InputError
from silvasite.core.methods.labels import predictor_label
from silvasite.core.reports.maps.management_units import Units, survey
from silvasite.core.reports.maps.plan import BOUNDARIES, ROADS, VILLAGES, Plan
from silvasite.core.tools import Assess, MakeMaps


def prepare(results, folder, **options):
    summary = runner.run(MakeMaps(results=results, output=folder, **options))
    return Plan.read(folder / "plan.json"), summary["warnings"]


def tables_of(page):
    """Return a report's tables by their captions."""
    found = {}
    for caption, table in re.findall(r"<caption>(.*?)</caption>(.*?)</table>", page, re.S):
        head, *rows = (
            list(map(html.unescape, re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row)))
            for row in re.findall(r"<tr>(.*?)</tr>", table, re.S)
        )
        found[caption] = pd.DataFrame(rows, columns=head)
    return found


def test_own_layers_arrive_in_the_stands_crs_and_cut_to_the_area(results, own_layers, tmp_path):
    plan, warnings = prepare(results, tmp_path, **own_layers)
    assert (plan.context, warnings) == ([BOUNDARIES, ROADS, VILLAGES], [])
    stands = geopandas.read_file(results, layer="site_quality")
    edges, roads, villages = (
        geopandas.read_file(tmp_path / "maps.gpkg", layer=name) for name in plan.context
    )
    assert edges.crs == roads.crs == villages.crs == stands.crs
    assert list(villages["name"]) == ["Upper Mill", "[% 7*6 %]"]
    assert villages.distance(stands.centroid[:2]).max() < 0.01
    west, south, east, north = stands.total_bounds
    assert edges.length.sum() == pytest.approx(2 * (east - west) + 3 * (north - south), rel=0.01)
    assert len(roads) == 1 and roads.length[0] < 3 * (north - south)
    assert roads.distance(stands.centroid[0])[0] < 1


def test_a_layer_of_another_place_is_left_out_and_points_are_no_roads(
    results, own_layers, tmp_path
):
    lines, points = (geopandas.read_file(own_layers[name]) for name in ("boundaries", "villages"))
    lines.set_crs(3035, allow_override=True).to_file(tmp_path / "far.gpkg")
    points.rename(columns={"NAME": "x"}).to_file(tmp_path / "points.gpkg")
    given = {"boundaries": tmp_path / "far.gpkg", "villages": tmp_path / "points.gpkg"}
    said = runner.run(MakeMaps(results=results, output=tmp_path / "maps", **given))
    assert Plan.read(tmp_path / "maps/plan.json").context == [VILLAGES]
    assert "far.gpkg has nothing near the stands" in said["warnings"][0]
    assert "name a field with --village-name" in str(said["notes"])
    lines.to_file(tmp_path / "far.gpkg")
    plan, warnings = prepare(results, tmp_path / "maps", **given, village_name="x")
    assert (plan.context, warnings) == ([BOUNDARIES, VILLAGES], [])
    assert geopandas.read_file(tmp_path / "maps/maps.gpkg", layer=VILLAGES).name[0] == "Upper Mill"
    with pytest.raises(InputError, match="no lines or polygons"):
        prepare(results, tmp_path / "maps", roads=own_layers["villages"])


def test_plots_in_pairs_get_dots_as_large_as_the_gaps_between_the_pairs_allow():
    grid = 5000.0 * np.indices((8, 8)).reshape(2, -1).T
    for xy, spacing in ((grid, 5000), (np.vstack([grid, grid + 100]), 2000)):
        units = Units(["all"], np.zeros(len(xy), dtype=np.int64))
        found = survey(shapely.buffer(shapely.points(xy), 10), units).dot_spacing_m
        assert found == pytest.approx(spacing, rel=0.05)


def test_the_report_has_the_visits_and_units_of_the_maps(assessment, results, tmp_path):
    page = (assessment / "report.html").read_text(encoding="utf-8")
    assert "<h1>Pine &amp; Fir county</h1>" in page
    assert any(str(datetime.date.today() - datetime.timedelta(days)) in page for days in (0, 1))
    plan, _ = prepare(results, tmp_path)
    assert plan.area_name == "Pine & Fir county"
    visits, units = list(tables_of(page).values())[:2]
    listed = pd.read_csv(tmp_path / "stands_to_visit.csv", dtype=str)
    assert list(visits.Stand) == list(listed.stand[:10]) == [r[0] for r in plan.visit_table[1:11]]
    units = units.set_index("Unit").drop("Total")
    assert units["Stands to visit"].astype(int).to_dict() == listed.unit.value_counts().to_dict()
    risk = geopandas.read_file(results, layer="mortality_risk")
    lost = (risk.volume_lost_m3ha * risk.area / 1e4).groupby(risk.township).sum()
    for unit in geopandas.read_file(tmp_path / "maps.gpkg", layer="units").itertuples():
        volume, span = units.loc[unit.name, ["Expected to die (m³)", "90 % range (m³)"]]
        assert float(volume.replace(",", "")) == pytest.approx(lost[unit.name], rel=0.005)
        assert f"in 10 years: {volume} m³ (90 % range {span})" in unit.headline


def test_a_report_without_trees_says_that_it_has_no_risk(site_alone):
    page = site_alone.with_name("report.html").read_text(encoding="utf-8")
    assert "Mortality risk was not assessed" in page


def test_the_reports_charts_and_coefficients_have_words(assessment):
    page = unquote((assessment / "report.html").read_text(encoding="utf-8"))
    terms = tables_of(page)["Coefficients, on the scale of the input"].Term
    drawn = re.findall(r">([^<>]*)</text>", page)
    assert "DBH (cm)" in set(terms) and any("Soil depth, as surveyed (cm)" in t for t in drawn)
    assert not [text for text in (*terms, *drawn) if re.search(r"_|bio\d", text)]


def test_a_table_without_shapes_gets_its_units_counted(county, tmp_path):
    stands = geopandas.read_file(county / "stands.gpkg").drop(columns="geometry")
    stands.to_csv(tmp_path / "stands.csv", index=False)
    given = {"stands": tmp_path / "stands.csv", "site_model": "knn", "output": tmp_path / "out"}
    with pytest.raises(InputError, match="no field 'parish'"):
        Assess(**given, unit="parish").run()
    Assess(**given, forest_type="sp1").run()
    tables = tables_of((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    (units,) = (table for table in tables.values() if "Good sites" in table)
    counts = units.set_index("Unit").Stands.drop("Total").astype(int)
    assert counts.to_dict() == stands.township.value_counts().to_dict()


@pytest.mark.parametrize(
    ("field", "label"),
    [
        ("bio12", "Annual precipitation (mm)"),
        ("inv_dbh", "1 / DBH (1/cm)"),
        ("species=Pinus_nigra", "Species = Pinus_nigra"),
        ("Tmin_wt", "Mean minimum temperature, months 12 to 2 (°C)"),
        ("DD5_07", "Degree-days above 5 °C, month 7 (°C days)"),
        ("my_index", "my_index"),
    ],
)
def test_a_predictors_label(field, label):
    assert predictor_label(field) == label
