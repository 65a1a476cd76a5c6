"""Runs in QGIS's own Python, headless or in the desktop, and calls the function of a test."""

import faulthandler
import json
import os
import sys
import time
import traceback
from pathlib import Path

import qgis.core
import qgis.utils
from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QSettings, QTimer

JOB = json.loads(os.environ["SILVASITE_TEST_JOB"])
faulthandler.dump_traceback_later(400, exit=True)  # a modal dialog would wait for ever


def wait_for(condition, seconds=240):
    """Keep QGIS's events flowing until `condition()` is true, and return that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        QgsApplication.processEvents()
        time.sleep(0.01)
    return value


def children():
    """Return the ids of the Python processes that this QGIS has started and not yet reaped."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, rest = stat.read_text().rsplit(")", 1)
        except OSError:
            continue
        if "python" in name and int(rest.split()[1]) == os.getpid():
            found.append(int(stat.parent.name))
    return found


def answer():
    try:
        import processing

        names = {**vars(qgis.core), "Path": Path, "processing": processing}
        names.update(iface=qgis.utils.iface, wait_for=wait_for, children=children)
        exec(compile(JOB["source"], JOB["name"], "exec"), names)
        text = json.dumps({"result": names[JOB["name"]](*JOB["arguments"])}, default=str)
    except BaseException:
        text = json.dumps({"error": traceback.format_exc()})
    Path(JOB["answer"]).write_text(text)
    os._exit(0)  # QGIS would ask whether to save the project


if qgis.utils.iface:
    QTimer.singleShot(0, answer)
else:
    profile = os.environ["QGIS_CUSTOM_CONFIG_PATH"] + "/profiles/default"
    # Without these, an older QGIS keeps a script's settings in the user's home.
    QgsApplication.setOrganizationName("QGIS")
    QgsApplication.setApplicationName("QGIS3")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, profile)
    application = QgsApplication([], False, profile)
    application.initQgis()
    from processing.core.Processing import Processing

    Processing.initialize()
    sys.path.insert(0, JOB["plugins"])
    import silvasite

    plugin = silvasite.classFactory(None)
    plugin.initProcessing()
    answer()
