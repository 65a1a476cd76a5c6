"""Finds or installs a QGIS for development, and says how to start it in a profile of our own."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

CACHED = Path.home() / ".cache/silvasite/qgis-3.44"
# Without the bound on sqlite, the solver may choose one on which QGIS cannot start.
PACKAGES = ["qgis=3.44", "python=3.12", "sqlite>=3.45"]
# The plugin is on, and QGIS fetches no fonts, news or updates.
SETTINGS = r"""[PythonPlugins]
silvasite=true
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
"""


def find() -> Path | None:
    """Return `qgis_process`: the one under SILVASITE_QGIS, else ours, else the one on PATH."""
    named = os.environ.get("SILVASITE_QGIS")
    prefix = Path(named or CACHED)
    folders = [prefix / "bin", prefix / "Library/bin"]
    if not named:
        folders += map(Path, os.get_exec_path())
    for folder in folders:
        # Debian 12's wrapper passes a flag that the program itself rejects.
        for name in ("qgis_process.bin", "qgis_process"):
            if program := shutil.which(name, path=folder):
                return Path(program)
    return None


def install() -> Path | None:
    """Install QGIS from conda-forge, if there is a tool that can and the user named no other."""
    if os.environ.get("SILVASITE_QGIS"):
        return None
    if conda := next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None):
        print(f"Installing QGIS 3.44 (about 3 GB) into {CACHED}", flush=True)
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "-qy", "-p", CACHED, *channel, *PACKAGES], check=False)
    return find()


def environment(program: Path, home: Path) -> dict[str, str]:
    """Return the variables that start that QGIS with no display and its settings under `home`."""
    prefix = program.parents[1]
    variables = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(home), "PROJ_NETWORK": "OFF"}
    variables["QT_QPA_PLATFORM"] = "offscreen"
    python = prefix / "share/qgis/python"
    variables["PYTHONPATH"] = os.pathsep.join([str(python), str(python / "plugins")])
    if prefix.is_relative_to(CACHED) or (prefix / "conda-meta").is_dir():  # as activation would
        variables["PATH"] = os.pathsep.join([str(program.parent), variables["PATH"]])
        variables["QGIS_PREFIX_PATH"] = str(prefix)
        variables["QT_PLUGIN_PATH"] = str(prefix / "plugins")
        variables["GDAL_DATA"] = str(prefix / "share/gdal")
        variables["PROJ_DATA"] = str(prefix / "share/proj")
    return variables


def plugin_folder(home: Path) -> Path:
    """Make a profile under `home` with Silvasite enabled, and return where the plugin must lie."""
    profile = home / "profiles/default"
    for folder in ("QGIS", "python/plugins"):
        (profile / folder).mkdir(parents=True, exist_ok=True)
    for settings in ("QGIS3.ini", "QGIS4.ini"):
        (profile / "QGIS" / settings).write_text(SETTINGS)
    return profile / "python/plugins/silvasite"
