"""The real dialog, in QGIS's window under Xvfb."""

import pyogrio
import pytest

pytestmark = pytest.mark.slow


def drive_the_dialog(county, folder):
    import os
    import signal

    from qgis.PyQt.QtWidgets import QDialogButtonBox, QTextEdit

    project, seen = QgsProject.instance(), {}

    def press_run(dialog):
        button = dialog.buttonBox().button(QDialogButtonBox.StandardButton.Ok)
        ended = []
        dialog.algorithmFinished.connect(lambda succeeded, _: ended.append(succeeded))
        dialog.findChild(QTextEdit, "txtLog").clear()
        button.click()
        return ended

    def log(dialog):
        return dialog.findChild(QTextEdit, "txtLog").toPlainText()

    project.addMapLayer(QgsVectorLayer(county + "/stands.gpkg", "stands"))
    dialog = processing.createAlgorithmDialog("silvasite:siteform")
    dialog.show()
    panel = dialog.mainWidget()
    pickers = {name: panel.wrappers[name].wrappedWidget() for name in ("DBH", "HEIGHT", "AGE")}
    seen["filled"] = [picker.currentText() for picker in pickers.values()]
    seen["offered"] = [pickers["DBH"].itemText(i) for i in range(pickers["DBH"].count())]
    pickers["AGE"].setCurrentIndex(0)  # the empty entry
    seen["sent"] = [panel.createProcessingParameters()[name] for name in pickers]
    pickers["DBH"].activated.emit(pickers["DBH"].currentIndex())
    seen["picked"] = [panel.createProcessingParameters()["DBH"], pickers["HEIGHT"].currentText()]
    stands = panel.wrappers["STANDS"].parameterValue()
    seen["twice"] = []
    for _ in range(2):
        dialog.setParameters({"STANDS": stands})
        ended = press_run(dialog)
        seen["twice"].append(wait_for(lambda ended=ended: ended)[0])
    seen["styles"] = [
        [
            layer.renderer().classAttribute(),
            layer.attributeAlias(layer.fields().indexOf("site_form")),
        ]
        for layer in project.mapLayers().values()
        if layer.name() != "stands"
    ]
    dialog.close()

    values = {"STANDS": 200_000, "OUTPUT": folder + "/large"}
    dialog = processing.createAlgorithmDialog("silvasite:demodata", values)
    dialog.show()
    for way in ("cancel", "kill"):
        ended = press_run(dialog)
        wait_for(lambda: list(Path(folder).glob(".silvasite-*/*")))  # it is midway through writing
        (worker,) = children()
        if way == "cancel":
            dialog.cancelButton().click()
        else:
            os.kill(worker, signal.SIGKILL)
        wait_for(lambda ended=ended: ended)
        seen[way] = {"succeeded": ended[0], "log": log(dialog), "processes": children()}
        seen[way]["files"] = list(Path(folder).iterdir())
    dialog.setParameters({"STANDS": 100})
    ended = press_run(dialog)
    seen["afterwards"] = wait_for(lambda: ended)[0]
    return seen


def test_dialog_runs_twice_and_survives_a_cancel_and_a_killed_worker(qgis, county, tmp_path):
    seen = qgis.call(drive_the_dialog, county, tmp_path, desktop=True)
    assert seen["filled"] == ["mean_dbh_cm", "mean_h_m", "age"]
    assert "stems_ha" in seen["offered"]
    assert "township" not in seen["offered"]
    assert seen["sent"] == [None, None, "none"]
    assert seen["picked"] == ["mean_dbh_cm", ""]
    assert seen["twice"] == [True, True]
    assert seen["styles"] == 2 * [["site_grade", "Site form (m)"]]
    for way, words in ("cancel", "Cancelled"), ("kill", "The calculation stopped unexpectedly"):
        assert words in seen[way]["log"]
        assert "Traceback" not in seen[way]["log"]
        assert not seen[way]["succeeded"]
        assert seen[way]["processes"] == seen[way]["files"] == []
    assert seen["afterwards"]


def open_the_demo_then_run_a_batch(folder):
    import os

    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
    from qgis.PyQt.QtWidgets import QMenu, QPushButton

    project = QgsProject.instance()
    (menu,) = [m for m in iface.pluginMenu().findChildren(QMenu) if m.title() == "Silvasite"]
    demo = next(action for action in menu.actions() if action.text() == "Open the demo county")
    python, offered = os.environ.pop("SILVASITE_PYTHON"), []
    processing.execAlgorithmDialog = offered.append  # the real one would wait for the user
    demo.trigger()
    iface.messageBar().currentItem().findChild(QPushButton).click()
    os.environ["SILVASITE_PYTHON"] = python
    demo.trigger()
    wait_for(lambda: project.mapLayersByName("Mortality risk"))
    layers = {layer.name(): layer for layer in project.mapLayers().values()}
    styles = [
        layers[name].renderer().classAttribute() for name in ("Site quality", "Mortality risk")
    ]
    on_map = iface.mapCanvas().extent().contains(layers["Site quality"].extent())

    algorithm = QgsApplication.processingRegistry().createAlgorithmById("silvasite:foresttypes")
    batch = BatchAlgorithmDialog(algorithm, iface.mainWindow())
    panel, outputs = batch.mainWidget(), [f"{folder}/{row}.gpkg" for row in range(2)]
    panel.addRow(2 - panel.batchRowCount())
    for row, output in enumerate(outputs):
        values = {"STANDS": layers["Stands (synthetic)"].id(), "LEVELS": row + 1}
        panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"]).setValue(
            output
        )
        for name, value in values.items():
            wrapper = panel.wrappers[row][panel.parameter_to_column[name]]
            wrapper.setParameterValue(value, QgsProcessingContext())
    batch.runAlgorithm()
    wait_for(lambda: Path(outputs[1]).exists())
    return {"styles": styles, "on_map": on_map, "offered": offered}


def test_menu_opens_the_demo_county_and_batch_mode_runs_on_it(qgis, tmp_path):
    seen = qgis.call(open_the_demo_then_run_a_batch, tmp_path, desktop=True)
    assert seen.pop("offered") == ["silvasite:installdependencies"]
    assert seen == {"styles": ["site_grade", "risk_class"], "on_map": True}
    groups = [
        pyogrio.read_dataframe(tmp_path / f"{row}.gpkg", str(row)).twin_group.max()
        for row in range(2)
    ]
    assert groups == [3, 7]  # the last group of the first level, and of the second
