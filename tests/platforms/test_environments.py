"""What the installer and the worker's client do with the folders of Windows and macOS."""

import importlib
import sys
import zipfile
from pathlib import Path

import pytest
import without_qgis

from silvasite.core import cli, runner
from silvasite.core.errors import InputError

NO_OPENMP = "dlopen(libxgboost.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib"


@pytest.fixture
def install(monkeypatch, tmp_path):
    for name, module in without_qgis.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    module = importlib.import_module("silvasite.plugin.install")
    monkeypatch.setattr(module.python_env, "home", lambda: tmp_path / "home")
    monkeypatch.delenv("SILVASITE_PYTHON", raising=False)
    return module


def write(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


def test_only_the_certificates_of_osgeo4w_are_withheld(install, monkeypatch, tmp_path):
    root = tmp_path / "QGIS 3.44"
    monkeypatch.setattr(sys, "base_prefix", str(root / "apps/Python312"))
    monkeypatch.setenv("SSL_CERT_FILE", str(root / "bin/curl-ca-bundle.crt"))
    monkeypatch.setenv("SSL_CERT_DIR", str(root / "apps/openssl/certs"))
    assert not {"SSL_CERT_FILE", "SSL_CERT_DIR"} & install.python_env.variables(root).keys()
    monkeypatch.setenv("SSL_CERT_FILE", own := str(tmp_path / "company.pem"))
    assert install.python_env.variables(root)["SSL_CERT_FILE"] == own


def test_an_upgrade_of_qgis_is_named_and_mended_in_place(install, monkeypatch, tmp_path):
    python_env, old = install.python_env, write(tmp_path / "旧 QGIS/apps/Python312/python.exe")
    python = write(python_env.home() / "env-1/Scripts/python.exe")
    settings = write(python.parents[1] / "pyvenv.cfg", f"home = {old.parent}\nuv = 1\n")
    write(python_env.marker_file(), "env-1")
    assert python_env.worker_python() == python

    old.unlink()
    with pytest.raises(InputError, match=r"after an upgrade of QGIS.*Install dependencies"):
        python_env.worker_python()
    new = write(tmp_path / "新 QGIS/apps/Python312/python.exe")
    monkeypatch.setattr(sys, "base_prefix", str(new.parent))
    monkeypatch.setattr(install, "_check_python", without_qgis.nothing)
    install.install(install.InstallDependencies(), without_qgis.Feedback())
    assert python_env.worker_python() == python
    assert settings.read_text("utf-8") == f"home = {new.parent}\nuv = 1\n"


@pytest.mark.parametrize(("tag", "lent"), [("12_0_arm64", True), ("10_13_x86_64", False)])
def test_xgboost_borrows_openmp_where_that_is_new_enough(install, tmp_path, tag, lent):
    libraries = tmp_path / "lib/python3.12/site-packages"
    write(libraries / "scikit_learn-1.9.1.dist-info/WHEEL", f"Tag: cp312-cp312-macosx_{tag}\n")
    found = install.python_env.variables(tmp_path / "bin/python").get("DYLD_LIBRARY_PATH")
    assert found == (str(libraries / "sklearn/.dylibs") if lent else None)


@pytest.mark.parametrize(("kernel", "first"), [("ARM64_T6000", "-macos-aarch64"), ("X86_64", "12")])
def test_apple_silicon_gets_its_own_python(install, monkeypatch, kernel, first):
    monkeypatch.setattr(install.platform, "version", lambda: f"Darwin Kernel RELEASE_{kernel}")
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        bases = install._base_pythons()
    assert bases[0].endswith(first)


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        (NO_OPENMP, "brew install libomp"),
        ("No DLL", "do not load"),
        ("", "Install Python"),
    ],
)
def test_installing_python_is_advised_only_if_there_is_none(install, monkeypatch, cause, advice):
    def run(command, variables, cancelled, on_line, **_):
        if "venv" in command and cause:
            write(command[-1] / "bin/python")
        failed = "check" in command or not cause
        return int(failed), f"Traceback\n{cause}\n\n"

    monkeypatch.setattr(install.processes, "run", run)
    monkeypatch.setattr(install._Installation, "_get_uv", lambda _: Path("uv"))
    with pytest.raises(InputError, match=advice):
        install.install(install.InstallDependencies(), without_qgis.Feedback())


def test_wheels_install_without_pip(install, monkeypatch, tmp_path):
    def run(command, variables, cancelled, on_line, **_):
        if "venv" in command:
            write(command[-1] / "bin/python")
        if "-m" in command:
            on_line("No module named pip")
        return int("-m" in command), ""

    monkeypatch.setattr(install.processes, "run", run)
    with pytest.raises(InputError, match=r"has no pip.*--wheels"):
        install.install(install.InstallDependencies(), without_qgis.Feedback())
    with zipfile.ZipFile(tmp_path / "uv-1.whl", "w") as wheel:
        wheel.writestr(f"uv-1.data/scripts/{install.UV}", "")
    python = install.install(install.InstallDependencies(wheels=tmp_path), without_qgis.Feedback())
    assert install.python_env.worker_python() == python


def test_the_command_line_says_how_to_get_openmp(monkeypatch, capsys):
    def fail(*_):
        raise ValueError(f"\nXGBoost Library could not be loaded.\n{NO_OPENMP}\n")

    monkeypatch.setattr(runner, "run", fail)
    assert cli.main(["demo-data", "--output", "unused"]) == 1
    assert "brew install libomp" in capsys.readouterr().err
