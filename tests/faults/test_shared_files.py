"""Outputs that are also inputs, and GeoPackages that someone else is using."""

import shutil
import sqlite3
from contextlib import closing

import geopandas
import pytest
from mishaps import FIRST, contents, run, sql

from silvasite.core.errors import InputError
from silvasite.core.io import geopackage as packages
from silvasite.core.io.staging import Outputs


@pytest.fixture
def folder(county, tmp_path, monkeypatch):
    stands = geopandas.read_file(county / "stands.gpkg", rows=120)
    stands.to_file(tmp_path / "stands.gpkg")
    stands[["stand_id", "geometry"]].to_file(tmp_path / "stands.shp")
    for name in ("stands.gpkg", "shared.gpkg"):
        stands[["age", "geometry"]].to_file(tmp_path / name, layer="mine")
    shutil.copytree(county / "climate", tmp_path / "climate")
    shutil.copytree(FIRST, tmp_path / "saved")
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/normal.csv").write_text("ID1,ID2,Latitude,Longitude,Elevation,MAT\n")
    (tmp_path / "link.gpkg").symlink_to("stands.gpkg")
    (tmp_path / "hard.gpkg").hardlink_to(tmp_path / "stands.gpkg")
    (tmp_path / "alias").symlink_to(tmp_path / "saved")
    monkeypatch.chdir(tmp_path)
    return tmp_path


RASTER = "climate/wc2.1_30s_bio_1.tif"
LAYER = "stands.gpkg|layername=stands"


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("check-stands", {"output": "stands.gpkg"}),
        ("check-stands", {"output": "climate/../stands.gpkg"}),
        ("check-stands", {"output": "link.gpkg"}),
        ("check-stands", {"output": "hard.gpkg"}),
        ("check-stands", {"stands": LAYER, "output": "link.gpkg|layername=STANDS"}),
        ("check-stands", {"stands": "saved/stands.csv", "output": "alias/stands.csv"}),
        (
            "check-stands",
            {"stands": "saved/stands.csv|layername=a", "output": "saved/stands.csv|layername=b"},
        ),
        ("check-stands", {"stands": "stands.shp", "summary": "stands.dbf"}),
        ("check-stands", {"stands": "stands.shp", "report": "stands.prj"}),
        ("join-environment", {"climate": "tables", "output": "tables/normal.csv"}),
        (
            "predict-site-quality",
            {"model": "saved/site_svm.silva", "climate": "climate", "raster": RASTER},
        ),
        ("assess", {"saved_models": "saved", "output": "alias"}),
    ],
)
def test_an_input_is_never_overwritten(folder, tool, options):
    if options.get("output", "").startswith(("link", "alias")) and not (folder / "alias").exists():
        pytest.skip("Wine makes no symbolic links")
    earlier = contents(folder)
    with pytest.raises(InputError, match="is an input"):
        run(tool, **{"stands": "stands.gpkg", "output": "out.csv"} | options)
    assert contents(folder) == earlier


def test_a_neighbour_of_the_inputs_may_be_written_twice(folder):
    for output in ["climate/joined.csv", "stands.gpkg|layername=joined"] * 2:
        run("join-environment", stands=LAYER, climate="climate", output=output)
    assert "bio1" in geopandas.read_file("stands.gpkg", layer="joined")
    assert "bio1" not in geopandas.read_file("stands.gpkg", layer="stands")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"output": "a.csv", "summary": "A.CSV"}, "two outputs"),
        ({"output": "a.gpkg|layername=b", "summary": "a.gpkg"}, "two outputs"),
        ({"output": "a.csv", "report": "shared.gpkg"}, "only tables and layers"),
        ({"output": "text.gpkg"}, "not a GeoPackage"),
        ({"output": "text.gpkg/a.csv"}, "cannot be written"),
    ],
)
def test_outputs_that_would_destroy_another_file_are_refused(folder, options, words):
    (folder / "text.gpkg").write_text("Not a database, whatever its name.")
    earlier = contents(folder)
    with pytest.raises(InputError, match=words):
        run("check-stands", stands="stands.gpkg", **options)
    assert contents(folder) == earlier


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_edits_saved_at_any_moment_of_a_run_survive(folder, journal):
    sql("shared.gpkg", f"PRAGMA journal_mode = {journal}")
    sql("shared.gpkg", "CREATE TABLE visits (fraction)")
    edits = []

    def edit(event):
        edits.append((event.fraction,))
        sql("shared.gpkg", f"INSERT INTO visits VALUES ({event.fraction})")

    run("site-form", edit, stands="stands.gpkg", output="shared.gpkg")
    assert edits[-1] == (1.0,)  # after the layer was drafted
    assert sql("shared.gpkg", "SELECT * FROM visits") == edits
    assert geopandas.read_file("shared.gpkg", layer="shared").site_grade.max() == 3
    assert sql("shared.gpkg", "SELECT styleName FROM layer_styles") == [("site_grade",)]


def test_a_geopackage_that_appears_during_a_run_keeps_its_layers(folder):
    def save(event):
        if event.fraction == 1:
            shutil.copy("shared.gpkg", "new.gpkg")

    run("site-form", save, stands="stands.gpkg", output="new.gpkg")
    assert {"mine", "new"} <= set(geopandas.list_layers("new.gpkg").name)


def test_a_draft_that_cannot_be_made_again_gives_way_to_an_edit(folder):
    with pytest.raises(InputError, match="was edited"), Outputs() as outputs:
        sql(outputs.draft(folder / "shared.gpkg"), "CREATE TABLE ours (a)")
        sql("shared.gpkg", "CREATE TABLE theirs (a)")
    assert sql("shared.gpkg", "SELECT * FROM theirs") == []
    with Outputs() as outputs:
        sql(outputs.draft(folder / "shared.gpkg"), "CREATE TABLE ours (a)")
    assert sql("shared.gpkg", "SELECT * FROM theirs, ours") == []


@pytest.mark.parametrize("statement", ["BEGIN IMMEDIATE", "BEGIN; SELECT * FROM mine"])
def test_a_locked_geopackage_stops_every_output(folder, monkeypatch, statement):
    monkeypatch.setattr(packages, "_TIMEOUT_S", 0.1)
    earlier = contents(folder)
    with closing(sqlite3.connect("shared.gpkg")) as other:

        def lock(event):
            if event.fraction == 1 and not other.in_transaction:
                other.executescript(statement)

        with pytest.raises(InputError, match=r"shared\.gpkg is locked"):
            run("site-form", lock, stands="stands.gpkg", output="shared.gpkg", summary="s.json")
    assert contents(folder) == earlier
    run("check-stands", stands="stands.gpkg", output="shared.gpkg")
    assert sql("shared.gpkg", "SELECT count(*) FROM shared") == [(120,)]


@pytest.mark.slow
def test_a_geopackage_that_is_open_and_being_edited_in_qgis(folder, qgis):
    def scene(stands, package):
        def grade():
            try:
                output = f"{package}|layername=graded"
                processing.run("silvasite:siteform", {"STANDS": stands, "OUTPUT": output})  # noqa: F821
            except Exception as error:
                return str(error)

        from qgis.core import Qgis, QgsProject, QgsVectorLayer

        project, mine = QgsProject.instance(), QgsVectorLayer(f"{package}|layername=mine", "mine")
        project.addMapLayer(mine)
        mine.startEditing()
        mine.changeAttributeValue(1, 1, 901)
        mine.commitChanges(False)
        mine.changeAttributeValue(2, 1, 902)
        answers = [grade(), mine.commitChanges()]
        # In this mode QGIS holds the file's lock until the edits are saved.
        project.setTransactionMode(Qgis.TransactionMode.AutomaticGroups)
        mine.startEditing()
        mine.changeAttributeValue(3, 1, 903)
        return [*answers, grade(), mine.commitChanges()]

    failure, saved, refusal, saved_again = qgis.call(scene, folder / LAYER, folder / "shared.gpkg")
    assert (failure, saved, saved_again) == (None, True, True)
    assert "locked by another program" in refusal
    assert sql("shared.gpkg", "PRAGMA integrity_check") == [("ok",)]
    assert sql("shared.gpkg", "SELECT age FROM mine LIMIT 3") == [(901,), (902,), (903,)]
    assert sql("shared.gpkg", "SELECT count(*) FROM graded") == [(120,)]
    assert not list(folder.glob(".silvasite-*"))
