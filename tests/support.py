"""Helpers that tests of every subject use."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("SILVASITE_SHARED", ROOT.parent / "shared"))


def missing(reason):
    """Skip a test that cannot run here. Under CI everything must run, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_chinese_font():
    if not (shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=zh"])):
        missing("needs a Chinese font, such as fonts-noto-cjk")


def shared(relative):
    """Return a path in the folder of real data and reference cases that lies beside the clone."""
    if not (SHARED / relative).exists():
        missing(f"needs {relative} in the shared folder (SILVASITE_SHARED, default ../shared)")
    return SHARED / relative


def assess_arguments(county):
    """Return the inputs of `assess` in a folder that `demo-data` wrote."""
    files = {"stands": "stands.gpkg", "trees": "trees.csv", "climate": "climate", "dem": "dem.tif"}
    return {name: county / file for name, file in files.items()}
