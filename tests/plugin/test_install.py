"""From the plugin zip in a clean profile to a first result."""

import http.server
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import package
import wheels
from real_qgis import Qgis
from support import assess_arguments

pytestmark = pytest.mark.slow

QUICK = {"SITE_MODEL": "xgboost", "MORTALITY_MODEL": "glm"}


@pytest.fixture
def clean(tmp_path):
    """A QGIS that has just installed the zip, in a profile whose path is awkward."""
    qgis = Qgis(tmp_path / "my 档案", from_zip=True)
    del qgis.variables["SILVASITE_PYTHON"]
    qgis.variables["UV_PYTHON_DOWNLOADS"] = "never"
    return qgis


def refusals_then_a_cancelled_install(folder):
    import shutil

    from qgis.PyQt.QtCore import QLockFile

    registry, context = QgsApplication.processingRegistry(), QgsProcessingContext()
    refusals = {
        algorithm.name(): algorithm.checkParameterValues({}, context)[1]
        for algorithm in registry.providerById("silvasite").algorithms()
        if algorithm.needs_worker
    }

    def refusal(wheels):
        try:
            processing.run("silvasite:installdependencies", {"WHEELS": str(wheels)})
        except QgsProcessingException as error:
            return str(error)

    # Each obstacle is then removed as its message says.
    (home := Path(QgsApplication.qgisSettingsDirPath(), "silvasite")).touch()
    obstacles = [refusal(folder)]
    home.unlink()
    home.mkdir()
    (lock := QLockFile(str(home / "lock"))).lock()
    obstacles.append(refusal(folder))
    lock.unlock()
    (few := Path(folder).with_name("few")).mkdir()
    obstacles.append(refusal(few))
    shutil.copy(next(Path(folder).glob("uv-*.whl")), few)
    obstacles.append(refusal(few))

    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent >= 20 and feedback.cancel())
    installer = registry.createAlgorithmById("silvasite:installdependencies")
    _, succeeded = installer.run({"WHEELS": folder}, context, feedback)
    seen = {"refusals": refusals, "obstacles": obstacles}
    return seen | {"succeeded": succeeded, "log": feedback.textLog()}


def test_zip_installs_offline_after_an_interrupted_try_and_runs_the_demo(clean, tmp_path):
    version = subprocess.check_output([clean.program.with_name("python3"), "-V"], text=True)
    folder = tmp_path / "my wheels"
    wheels.download("linux", version.split()[1], folder)
    seen = clean.call(refusals_then_a_cancelled_install, folder)
    assert "assess" in seen["refusals"]
    assert all("Plugins > Silvasite > Install dependencies" in t for t in seen["refusals"].values())
    advice = ["may write", "Wait for it", "scripts/wheels.py", "Prepare the folder for this system"]
    for words, said in zip(advice, seen["obstacles"], strict=True):
        assert words in said
    assert not seen["succeeded"]
    assert "Cancelled" in seen["log"]
    home = clean.home / "profiles/default/silvasite"
    assert not list(home.glob("env-*"))

    (home / "env-killed/bin").mkdir(parents=True)  # as a power cut would leave it
    clean.process("silvasite:installdependencies", WHEELS=folder)
    assert len(list(home.glob("env-*"))) == 1
    clean.process("silvasite:demodata", STANDS=400, TREES=2000, OUTPUT=tmp_path / "demo")
    values = {name.upper(): path for name, path in assess_arguments(tmp_path / "demo").items()}
    results = clean.process("silvasite:assess", **values, **QUICK, OUTPUT=tmp_path / "out")[
        "results"
    ]
    assert {"SITE_QUALITY", "MORTALITY_RISK", "REPORT_FILE"} <= results.keys()
    assert "auc" in json.loads(Path(results["SUMMARY_FILE"]).read_text())["mortality"]["validation"]


def choose_environments(bare, whole, folder):
    try:
        processing.run("silvasite:installdependencies", {"ENVIRONMENT": bare})
    except QgsProcessingException as error:
        processing.run("silvasite:installdependencies", {"ENVIRONMENT": whole})
        return str(error), processing.run("silvasite:demodata", {"STANDS": 50, "OUTPUT": folder})


def test_an_existing_environment_is_checked_then_used(clean, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    error, results = clean.call(
        choose_environments, tmp_path / "bare", sys.prefix, tmp_path / "demo"
    )
    assert "cannot run Silvasite: ModuleNotFoundError: No module named" in error
    assert Path(results["STANDS"]).is_file()


def test_installers_ask_the_mirror_through_the_proxy_of_qgis(clean, tmp_path):
    """One local server is both. It has only uv, so the libraries then fail, readably."""
    download = [sys.executable, "-m", "pip", "download", "-q", "-d", tmp_path / "index/simple/uv"]
    subprocess.run([*download, "-c", package.ROOT / "constraints.txt", "uv"], check=True)
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            asked.append((path, self.headers["Proxy-Authorization"]))
            return str(tmp_path / "index" / path.removeprefix(address).lstrip("/"))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        clean.configure(
            "[proxy]\nproxyEnabled=true\nproxyType=HttpProxy\n"
            f"proxyHost=127.0.0.1\nproxyPort={server.server_port}\n"
            "proxyUser=ranger\nproxyPassword=p@ss\n"
        )
        clean.variables.update(NO_PROXY="", no_proxy="")
        finished = clean.attempt("silvasite:installdependencies", MIRROR=address + "/simple")
        server.shutdown()
    assert finished.returncode == 1
    assert "The libraries cannot be downloaded" in finished.stderr
    assert "'Offline folder of wheels' (WHEELS)" in finished.stderr
    paths, logins = zip(*asked, strict=True)
    assert {f"{address}/simple/uv/", f"{address}/simple/jinja2/"} <= set(paths)
    assert set(logins) == {"Basic cmFuZ2VyOnBAc3M="}  # ranger:p@ss
