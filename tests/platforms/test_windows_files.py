"""Open files, drives, slashes and DLLs. On Windows they are real; elsewhere they are imitated."""

import string
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath

import geopandas
import pytest
from mishaps import FIRST, contents, run

from silvasite.core import runner
from silvasite.core.errors import InputError
from silvasite.core.io.formats import layer_address, split_layer
from silvasite.core.io.sheets import choose_layer
from silvasite.core.tools import TOOLS

WINDOWS = sys.platform == "win32"
STANDS = FIRST / "stands.csv"


@pytest.fixture
def open_in_excel(monkeypatch):
    held, rename = [], Path.rename

    def as_on_windows(source, target):
        if source in held:
            error = PermissionError(13, "The file is being used by another process")
            error.winerror = 32
            raise error
        return rename(source, target)

    if not WINDOWS:
        monkeypatch.setattr(Path, "rename", as_on_windows)
    with ExitStack() as files:
        yield lambda file: (held.append(file), files.enter_context(file.open()))


@pytest.mark.parametrize(
    ("tool", "options", "name"),
    [
        ("check-stands", {"stands": STANDS, "output": "out.csv"}, "out.csv"),
        ("assess", {"stands": STANDS, "output": "."}, "summary.json"),
        ("make-maps", {"results": STANDS, "output": "."}, "maps.pdf"),
    ],
)
def test_an_open_output_stops_the_run_at_once(
    tmp_path, monkeypatch, open_in_excel, tool, options, name
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("earlier")
    open_in_excel(tmp_path / name)
    events = []
    with pytest.raises(InputError, match=f"{name} is open in another program"):
        runner.run(TOOLS[tool](**options), events.append)
    assert (events, contents(tmp_path)) == ([], {Path(name): b"earlier"})


def test_an_output_that_is_opened_during_the_run_leaves_no_draft(tmp_path, open_in_excel):
    (output := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(InputError, match="is open in another program"):
        run("check-stands", lambda _: open_in_excel(output), stands=STANDS, output=output)
    assert contents(tmp_path) == {Path("out.csv"): b"earlier"}
    run("check-stands", stands=STANDS, output=tmp_path / "other.csv")
    assert "checked_dbh" in (tmp_path / "other.csv").read_text("utf-8")


def test_a_missing_drive_is_named(tmp_path, monkeypatch):
    if WINDOWS:
        drives = (Path(f"{letter}:/") for letter in string.ascii_uppercase[3:])
        output = next(drive for drive in drives if not drive.exists()) / "results/out.csv"
    else:
        output, exists = tmp_path / "out.csv", Path.exists
        monkeypatch.setattr(Path, "exists", lambda p: p not in output.parents and exists(p))
    with pytest.raises(InputError, match=r"The drive .* was not found"):
        run("check-stands", stands=STANDS, output=output)
    monkeypatch.undo()  # the drive is connected, or on Windows another is chosen
    run("check-stands", stands=STANDS, output=tmp_path / "out.csv")
    assert "checked_dbh" in (tmp_path / "out.csv").read_text("utf-8")


def test_a_slash_in_a_layer_s_name_stays(tmp_path):
    assert split_layer(PureWindowsPath(r"C:\a\b.gpkg|layername=2020/21"))[1] == "2020/21"
    address = f"{tmp_path / 'out.gpkg'}|layername=2020/21"
    assert layer_address(Path(address)) == address
    run("check-stands", stands=STANDS, output=address)
    assert "2020/21" in set(geopandas.list_layers(tmp_path / "out.gpkg").name)
    run("check-stands", stands=address, output=tmp_path / "again.csv")


def test_a_layer_with_a_backslash_can_still_be_named():
    file, layer = split_layer(PureWindowsPath(r"b.gpkg|layername=a\b"))
    assert choose_layer(file, ["c", r"a\b"], layer) == r"a\b"
    assert choose_layer(file, [r"a\b", "a/b"], "a/b") == "a/b"


@pytest.mark.slow
def test_wetness_needs_no_visual_c_runtime_of_the_system():
    """scikit-learn brings one. Under Wine there is no other, so the import itself would fail."""
    script = """
import sys, numpy
from silvasite.core.methods.environment.wetness import _upslope_cells
print(_upslope_cells(numpy.arange(9.0).reshape(3, 3)).max())
print(*(name for name in sys.modules if name in ("sklearn", "topotoolbox")))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["9.0", "sklearn", "topotoolbox"]
