"""make-maps in a real QGIS: the PDF as a reader gets it, and the project as a user opens it."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import geopandas
import matplotlib.image
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from real_qgis import Qgis
from silvasite.core import runner
from silvasite.core.errors import InputError
from silvasite.core.protocol import Request, as_line
from silvasite.core.reports.site_legends import GRADE_COLOURS
from silvasite.core.tools import MakeMaps
from silvasite.core.tools.maps import needs_qgis
from support import ROOT, missing, need_chinese_font

pytestmark = pytest.mark.slow


def poppler(program, *arguments):
    command = [shutil.which(program) or missing("needs poppler-utils"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def pages_of(pdf):
    return [
        " ".join(page.split()) for page in poppler("pdftotext", "-raw", pdf, "-").split("\f")[:-1]
    ]


def picture_sizes(pdf, page):
    rows = map(str.split, poppler("pdfimages", "-list", "-f", page, "-l", page, pdf).splitlines())
    return [(int(row[3]), int(row[4])) for row in rows if row[2:3] == ["image"]]


@pytest.fixture(scope="module")
def printed(results, own_layers, tmp_path_factory):
    qgis, before = Qgis(tmp_path_factory.mktemp("qgis")), results.read_bytes()
    own = {name.upper(): path for name, path in own_layers.items()}
    qgis.process("silvasite:makemaps", RESULTS=results, UNIT="township", OUTPUT="maps", **own)
    assert results.read_bytes() == before
    return (qgis.home / "maps").rename(tmp_path_factory.mktemp("moved") / "maps")


def test_a_summary_then_a_page_for_each_township_with_its_own_hectares(results, printed):
    stands = geopandas.read_file(results, layer="site_quality")
    summary, *pages = pages_of(printed / "maps.pdf")
    assert f"1,500 stands ({stands.area.sum() / 1e4:,.0f} ha)" in summary
    for page, (name, own) in zip(pages, stands.groupby("township"), strict=True):
        assert name in summary
        assert set(re.findall(r"Township \d+", page)) == {name}
        assert f"I: good for its type {own.area[own.site_grade == 1].sum() / 1e4:,.0f} " in page
        for words in (
            *("Priority: the greatest expected loss", "Mortality risk", "Forest types", " km"),
            *("Site grade, within the forest type", "Not graded", "extrapolated", "1: under 0.5 %"),
            *("stands in later years", "the site model got", "trees.csv", "Synthetic data"),
        ):
            assert words in page
        assert re.search(r"Mapped \d{4}-\d\d-\d\d", page)
        assert "unreliable" not in page.lower()
    assert {file.name for file in printed.iterdir()} == {
        *("maps.pdf", "maps.qgz", "maps.gpkg", "hillshade.tif"),
        *("hectares.xlsx", "stands_to_visit.csv", "stands_to_visit.gpx", "stands_to_visit.kml"),
    }


def has_grid_figures(pdf, page, folder):
    """Say whether there is ink to the left of the page's first map, and below it."""
    poppler("pdftoppm", "-r", 127, "-f", page, "-l", page, "-png", "-singlefile", pdf, folder / "g")
    ink = matplotlib.image.imread(folder / "g.png")[..., 1] < 0.7  # five pixels a millimetre
    return ink[200:680, 35:52].sum() > 50 and ink[693:704, 60:680].sum() > 50


def test_each_page_has_the_areas_name_a_key_to_own_layers_and_a_grid(printed, tmp_path):
    for page in pages_of(printed / "maps.pdf"):
        assert "Boundaries Roads Villages" in page and "Pine & Fir county" in page
    assert has_grid_figures(printed / "maps.pdf", 3, tmp_path)


def test_the_legend_prints_the_number_of_every_forest_type(results, printed):
    types = geopandas.read_file(results, layer="site_quality").forest_type.nunique()
    legend = pages_of(printed / "maps.pdf")[1].split("Forest type ha ")[1]
    assert types > 10 and legend.startswith(" ".join(map(str, range(1, min(types, 15) + 1))))


def grade_shares(pdf, page, folder, left=850):
    """Return the share of each grade's hue in the page's map of site quality."""
    frame = ("-x", left, "-y", 160, "-W", 470, "-H", 380)
    poppler(
        "pdftoppm",
        "-r",
        100,
        "-f",
        page,
        "-l",
        page,
        *frame,
        "-png",
        "-singlefile",
        pdf,
        folder / "p",
    )
    pixels = matplotlib.image.imread(folder / "p.png")[..., :3].reshape(-1, 3)
    hues = np.array([list(bytes.fromhex(colour[1:])) for colour in GRADE_COLOURS], dtype=float)
    hues, pixels = (v / np.linalg.norm(v, axis=1, keepdims=True).clip(1e-9) for v in (hues, pixels))
    return (pixels @ hues.T > 0.995).mean(axis=0)


def test_the_map_shows_the_grades_of_that_township_alone(results, printed, tmp_path):
    stands = geopandas.read_file(results, layer="site_quality")
    for page, (_, own) in list(enumerate(stands.groupby("township"), 2))[::2]:
        shares, areas = (
            grade_shares(printed / "maps.pdf", page, tmp_path),
            own.area.groupby(own.site_grade).sum(),
        )
        assert shares.sum() > 0.15
        assert shares / shares.sum() == pytest.approx(areas / areas.sum(), abs=0.03)


def print_as_a_large_layer(results, folder):
    from silvasite.plugin.maps import project_layers

    project_layers._MAX_BY_RULES = 100
    processing.run("silvasite:makemaps", {"RESULTS": results, "UNIT": "township", "OUTPUT": folder})


def test_a_large_layer_is_drawn_by_category_to_the_same_map(qgis, results, printed, tmp_path):
    qgis.call(print_as_a_large_layer, results, tmp_path / "maps")
    with zipfile.ZipFile(tmp_path / "maps/maps.qgz") as project:
        assert b"categorizedSymbol" in project.read("maps.qgs")
    by_rules, by_category = (
        grade_shares(folder / "maps.pdf", 3, tmp_path) for folder in (printed, tmp_path / "maps")
    )
    assert by_category == pytest.approx(by_rules, abs=0.005)


def open_and_export(folder, pdf):
    project = QgsProject.instance()
    project.read(folder + "/maps.qgz")
    layout = project.layoutManager().layoutByName("Atlas")
    layout.atlas().setFilterFeatures(True)
    layout.atlas().setFilterExpression('"unit_number" = 1')
    processing.run("native:atlaslayouttopdf", {"LAYOUT": "Atlas", "TEXT_FORMAT": 1, "OUTPUT": pdf})
    exporter = QgsLayoutExporter(project.layoutManager().layoutByName("Summary"))
    exporter.exportToPdf(pdf + ".summary.pdf", QgsLayoutExporter.PdfExportSettings())
    placed = [label for map in exporter.labelingResults().values() for label in map.allLabels()]
    return {
        "labels": [label.labelText for label in placed if not label.isUnplaced],
        "layers": [(layer.isValid(), layer.source()) for layer in project.mapLayers().values()],
        "layouts": [layout.name() for layout in project.layoutManager().layouts()],
        "items": [type(item).__name__ for item in layout.items()],
    }


def test_the_moved_project_opens_and_qgis_exports_the_same_page(qgis, printed, tmp_path):
    found = qgis.call(open_and_export, printed, tmp_path / "own.pdf")
    assert all(valid and source.startswith(str(printed)) for valid, source in found["layers"])
    assert {"Upper Mill", "[% 7*6 %]"} <= set(found["labels"])
    assert sorted(found["layouts"]) == ["Atlas", "Summary"]
    for kind, count in {"Map": 5, "ScaleBar": 4, "Picture": 4, "Legend": 10}.items():
        assert found["items"].count(f"QgsLayoutItem{kind}") == count
    with zipfile.ZipFile(printed / "maps.qgz") as project:
        sources = re.findall(rb"<datasource>([^|<]+)", project.read("maps.qgs"))
    assert set(sources) == {b"./maps.gpkg", b"./hillshade.tif"}
    (page,) = pages_of(tmp_path / "own.pdf")
    assert set(pages_of(printed / "maps.pdf")[1].split()) <= set(page.split())
    ours = grade_shares(printed / "maps.pdf", 2, tmp_path)
    assert grade_shares(tmp_path / "own.pdf", 1, tmp_path) == pytest.approx(ours, abs=0.01)


def letters_on_first_page(folder):
    """Return the middle of each visit's letter, in millimetres."""
    project = QgsProject.instance()
    project.read(folder + "/maps.qgz")
    layout = project.layoutManager().layoutByName("Atlas")
    layout.atlas().beginRender()
    layout.atlas().first()
    exporter = QgsLayoutExporter(layout)
    exporter.exportToPdf(folder + "/page.pdf", QgsLayoutExporter.PdfExportSettings())
    return {
        label.labelText: [xy * 1000 / layout.itemByUuid(map).scale() for xy in (at.x(), at.y())]
        for map, results in exporter.labelingResults().items()
        for label in results.allLabels()
        if label.labelText in list("ABCDE") and not label.isUnplaced
        for at in [label.labelRect.center()]
    }


@pytest.mark.parametrize("spread_m", [1, 150])
def test_the_discs_of_neighbouring_visits_do_not_overlap(qgis, printed, tmp_path, spread_m):
    folder = shutil.copytree(printed, tmp_path / "maps")
    units = geopandas.read_file(folder / "maps.gpkg", layer="units")
    middle = units[units.unit_number == 1].centroid.item()
    x, y = np.random.default_rng(1).normal((middle.x, middle.y), spread_m, (5, 2)).T
    visits = geopandas.read_file(folder / "maps.gpkg", layer="first_visits").iloc[[0] * 5]
    visits = visits.assign(letter=list("ABCDE"), unit_number=1).reset_index(drop=True)
    visits.geometry = geopandas.points_from_xy(x, y, crs=units.crs)
    visits.to_file(folder / "maps.gpkg", layer="first_visits")
    letters = qgis.call(letters_on_first_page, folder)
    assert sorted(letters) == list("ABCDE")
    assert pdist(list(letters.values())).min() > 4.2  # a disc's diameter


def test_odd_names_a_future_climate_and_an_unreliable_model(qgis, awkward, names, tmp_path):
    need_chinese_font()
    qgis.process("silvasite:makemaps", RESULTS=awkward, AREA_NAME="[% 2+3 %]", OUTPUT=tmp_path)
    summary, *pages = pages_of(tmp_path / "maps.pdf")
    today, future = pages[::2], pages[1::2]
    assert len(today) == len(future) == len(names[0])
    for name in [*filter(None, names[0]), "No 乡镇 given"]:
        assert sum(name in page for page in today) == 1, name
    for name in names[1]:
        assert name.replace(" ", "") in today[0].replace(" ", "")
    assert all("Change in mortality risk" in page for page in future)
    assert all("Places stand in for time" in page and "On good" not in page for page in future)
    for page in [summary, *pages]:
        assert "[% 2+3 %]" in page
        assert "The mortality model is unreliable" in page
        assert "Unreliable model: do not act on this map" in page
    assert summary.count("Unreliable model: do not act on this map") == 2  # the small map's too
    assert "To visit first" not in summary
    assert "Grid: degrees" in summary and has_grid_figures(tmp_path / "maps.pdf", 2, tmp_path)
    assert "None can be advised" in summary
    sizes = [size for size in picture_sizes(tmp_path / "maps.pdf", 2) if size[0] > 1000]
    assert (len(sizes), len(set(sizes))) == (4, 1)


def test_site_quality_alone_with_no_unit_shows_tiny_stands_as_dots(qgis, site_alone, tmp_path):
    # The command that the command line advises, for stands without a township.
    algorithm, _, *values = str(needs_qgis()).split("qgis_process run ")[1].split()
    files = {"RESULTS": site_alone, "OUTPUT": tmp_path / "maps"}
    qgis.process(algorithm, **dict(value.split("=") for value in values) | files)
    summary, page = pages_of(tmp_path / "maps/maps.pdf")
    assert "Mortality risk was not assessed" in summary
    assert summary.count(", predicted I") > 10  # in the room that a table of units would take
    assert "Whole area" in page
    assert "Priority" not in page
    assert "Dots stand for" in page
    # With no hillshade too, the frames are pictures: as vectors they grow with the stands.
    assert sum(width > 1000 for width, _ in picture_sizes(tmp_path / "maps/maps.pdf", 2)) == 4
    assert grade_shares(tmp_path / "maps/maps.pdf", 2, tmp_path, left=50).min() > 0.01


def cancel_then_run_twice(results, folder):
    values = {"RESULTS": results, "UNIT": "none", "OUTPUT": folder}
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda per_cent: per_cent > 40 and feedback.cancel())
    try:
        processing.run("silvasite:makemaps", values, feedback=feedback)
    except QgsProcessingException:
        left = [path.name for path in Path(folder).parent.iterdir()]
    processing.run("silvasite:makemaps", values)
    own = {"INPUT": folder + "/maps.gpkg|layername=units"}
    own["OUTPUT"] = f"ogr:dbname='{folder}/maps.gpkg' table=\"mine\" (geom)"
    processing.run("native:centroids", own)
    answer = processing.run("silvasite:makemaps", values)
    return left, answer["PDF"], len(QgsProject.instance().mapLayers())


def test_in_the_desktop_cancel_leaves_nothing_and_a_run_can_be_repeated(qgis, results, tmp_path):
    left, pdf, layers = qgis.call(cancel_then_run_twice, results, tmp_path / "maps", desktop=True)
    assert (left, layers) == ([], 0)
    assert len(pages_of(pdf)) == 2
    counts = [
        len(geopandas.read_file(tmp_path / "maps/maps.gpkg", layer=n)) for n in ("mine", "stands")
    ]
    assert counts == [1, 1500]


def test_the_worker_holds_the_output_while_qgis_draws_and_clears_up_if_it_dies(results, tmp_path):
    values = {"results": results, "output": tmp_path / "maps"}
    command = [sys.executable, "-I", ROOT / "plugin/launcher.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdin.write(as_line(Request("make-maps", values, "en", {}, [], "")))
        worker.stdin.flush()
        assert any(json.loads(line)["kind"] == "draw" for line in worker.stdout)
        with pytest.raises(InputError, match="Another run"):
            runner.run(MakeMaps(**values))
    assert worker.returncode != 0
    assert list(tmp_path.iterdir()) == []
