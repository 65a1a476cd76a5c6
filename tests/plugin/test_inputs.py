"""What the user sees in QGIS is what the core gets."""

import openpyxl
import pandas as pd
import pyogrio
import pytest

from silvasite.core.tools import TOOLS

pytestmark = pytest.mark.slow

AWKWARD = (
    "Inventory of 2020;;;\n"
    "stand_id;composition;dbh;height\n"
    "007;7 pine 3 oak;21,5;15,25\n"
    "07;10 oak;18,5;12,5\n"
    "12;10 pine;30,5;20,75\n"
)


def check_layers_in_every_state(county, folder):
    project, errors = QgsProject.instance(), {}

    def stands():
        layer = QgsVectorLayer(county + "/stands.gpkg", "My stands")
        return project.addMapLayer(layer)

    def check(name, value):
        try:
            processing.run(
                "silvasite:checkstands", {"STANDS": value, "OUTPUT": f"{folder}/{name}.gpkg"}
            )
        except QgsProcessingException as error:
            errors[name] = str(error)

    layer = stands()
    check("whole", layer)
    check("no_selection", QgsProcessingFeatureSourceDefinition(layer.id(), True))
    layer.selectByIds([900, 5, 41])
    check("selected", QgsProcessingFeatureSourceDefinition(layer.id(), True))
    check("limited", QgsProcessingFeatureSourceDefinition(layer.id(), False, 7))

    layer = stands()
    layer.setSubsetString("fid <= 20")
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32649"))
    layer.addExpressionField("fid * 2", QgsField("doubled", layer.fields().field("fid").type()))
    owners = project.addMapLayer(
        QgsVectorLayer("None?field=id:int&field=owner:text", "o", "memory")
    )
    row = QgsFeature(owners.fields())
    row.setAttributes([3, "林场"])
    owners.dataProvider().addFeature(row)
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(owners)
    join.setJoinFieldName("id")
    join.setTargetFieldName("fid")
    join.setPrefix("")
    layer.addJoin(join)
    layer.startEditing()
    layer.changeAttributeValue(2, layer.fields().indexOf("township"), "Edited")
    layer.deleteFeature(20)
    bow_tie = "MultiPolygon(((500000 3e6, 500100 3000100, 500100 3e6, 500000 3000100, 500000 3e6)))"
    layer.addFeature(QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromWkt(bow_tie)))
    check("changed", layer.id())
    layer.rollBack()

    twice = processing.run(
        "native:mergevectorlayers", {"LAYERS": [stands(), stands()], "OUTPUT": "memory:"}
    )
    check("memory", twice["OUTPUT"])

    layer = QgsVectorLayer("None?field=dbh:double&field=a:int&field=A:int", "Typed in", "memory")
    layer.startEditing()
    row = QgsFeature(layer.fields())
    row.setAttributes([20, "x", 1])
    layer.addFeature(row)
    check("like_names", layer)
    layer.renameAttribute(2, "b")
    check("bad_value", layer)
    layer.changeAttributeValue(next(layer.getFeatures()).id(), 1, 5)
    check("corrected", layer)
    return errors


def test_selections_filters_edits_joins_and_overrides_reach_the_core(qgis, county, tmp_path):
    before = (county / "stands.gpkg").read_bytes()
    copy = tmp_path / "county"
    copy.mkdir()
    (copy / "stands.gpkg").write_bytes(before)
    errors = qgis.call(check_layers_in_every_state, copy, tmp_path)
    TOOLS["check-stands"](stands=county / "stands.gpkg", output=tmp_path / "direct.gpkg").run()

    def read(name):
        return pyogrio.read_dataframe(tmp_path / f"{name}.gpkg", layer=name, fid_as_index=True)

    assert list(errors) == ["no_selection", "like_names", "bad_value"], errors
    assert "field A" in errors["like_names"] and "rename the field" in errors["like_names"]
    assert "(x)" in errors["bad_value"] and "Correct the value" in errors["bad_value"]
    assert read("corrected")[["checked_dbh", "a", "b"]].values.tolist() == [[20, 5, 1]]
    assert "No feature of My stands is selected" in errors["no_selection"]
    pd.testing.assert_frame_equal(read("whole"), read("direct"))
    assert list(read("selected").index) == [5, 41, 900]
    assert len(read("limited")) == 7
    changed = read("changed")
    assert len(changed) == 20
    assert changed.crs == "EPSG:32649"
    assert not changed.is_valid.all()
    changed = changed.dropna(subset="fid").set_index("fid")
    assert sorted(changed.index) == list(range(1, 20))
    assert (changed.township[2], changed.owner[3], changed.doubled[4]) == ("Edited", "林场", 8)
    assert list(read("memory").fid) == 2 * list(range(1, 1501))


def check_sheets(folder):
    def check(name, value):
        processing.run("silvasite:checkstands", {"STANDS": value, "OUTPUT": f"{folder}/{name}.csv"})

    def opened(*source):
        return QgsProject.instance().addMapLayer(QgsVectorLayer(*source))

    check("path", folder + "/in.csv")
    check("dropped", opened(folder + "/in.csv", "in"))
    check("workbook", opened(folder + "/in.xlsx", "in"))
    address = f"file://{folder}/in.csv?type=csv&delimiter=;&skipLines=1&decimalPoint=,"
    layer = opened(address + "&detectTypes=yes&geomType=none", "in", "delimitedtext")
    check("delimited", layer)
    layer.selectAll()
    check("selected", QgsProcessingFeatureSourceDefinition(layer.id(), True))
    layer = opened(folder + "/untitled.csv", "untitled")
    layer.setSubsetString("dbh <> ''")
    check("filtered", layer)


def test_sheets_that_qgis_misreads_give_the_command_lines_values(qgis, tmp_path):
    (tmp_path / "in.csv").write_text(AWKWARD)
    (tmp_path / "untitled.csv").write_text(AWKWARD.partition("\n")[2])
    book = openpyxl.Workbook()
    for line in AWKWARD.splitlines():
        book.active.append([cell or None for cell in line.split(";")])
    book.save(tmp_path / "in.xlsx")
    TOOLS["check-stands"](stands=tmp_path / "in.csv", output=tmp_path / "direct.csv").run()
    qgis.call(check_sheets, tmp_path)
    expected = (tmp_path / "direct.csv").read_text()
    assert '"007","7 pine 3 oak",21.5,15.25' in expected
    for name in ("path", "dropped", "workbook", "delimited", "selected", "filtered"):
        assert (tmp_path / f"{name}.csv").read_text() == expected, name


def provoke_errors(stands, folder):
    import os

    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(stands, "North block / 北区"))
    cases = {
        "field": {"DBH": "girth", "DHB": "girth"},
        "choice": {"DBH_UNIT": "furlong"},
        "overwrite": {"OUTPUT": stands},
        "absent": {"STANDS": folder + "/absent.gpkg"},
        "left_out": {"STANDS": None},
    }
    errors, feedback = {}, QgsProcessingFeedback()

    def attempt(name, values):
        try:
            values = {"STANDS": layer, "OUTPUT": folder + "/out.gpkg", **values}
            processing.run("silvasite:siteform", values, feedback=feedback)
        except QgsProcessingException as error:
            errors[name] = str(error)

    python, os.environ["SILVASITE_PYTHON"] = os.environ["SILVASITE_PYTHON"], folder + "/absent"
    attempt("python", {})
    os.environ["SILVASITE_PYTHON"] = python  # the errors below come from the worker
    for name, values in cases.items():
        attempt(name, values)
    return errors | {"log": feedback.textLog()}


def test_errors_speak_of_layers_and_parameters_and_leave_nothing(qgis, county, tmp_path):
    stands = tmp_path / "stands.gpkg"
    stands.write_bytes((county / "stands.gpkg").read_bytes())
    errors = qgis.call(provoke_errors, stands, tmp_path)
    assert errors.pop("log").count("no parameter DHB. Check the spelling") == 1
    assert "Correct or remove the environment variable" in errors["python"]
    assert errors["field"].startswith("North block / 北区 has no field 'girth'")
    assert "(DBH_UNIT) cannot be 'furlong'. Choose from: auto, cm" in errors["choice"]
    assert "stands.gpkg is an input" in errors["overwrite"]
    assert errors["absent"].startswith("'Stands' (STANDS): ")
    assert errors["left_out"].startswith("'Stands' (STANDS) is required")
    assert not any("Traceback" in text or "--" in text for text in errors.values())
    assert "site_form" not in pyogrio.read_info(stands, "stands")["fields"]
    assert [file.name for file in tmp_path.iterdir() if "stands" not in file.name] == []
