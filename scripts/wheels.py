"""Downloads a folder of wheels for installing on a computer that has no network.

Run it with the Python of `.venv`, on any system, and give the folder to "Install dependencies".
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The oldest macOS for which every library has a wheel.
MACOS = {"macos": "14.0", "macos-intel": "15.0"}
# Each system's name for uv, and its wheel tags for pip.
SYSTEMS = {
    "windows": ("x86_64-pc-windows-msvc", ["win_amd64"]),
    "macos": ("aarch64-apple-darwin", ["macosx_14_0_arm64"]),
    "macos-intel": ("x86_64-apple-darwin", ["macosx_15_0_x86_64"]),
    "linux": (
        "x86_64-manylinux_2_28",
        [f"manylinux{glibc}_x86_64" for glibc in ("_2_28", "_2_27", "_2_24", "_2_17", "2014")],
    ),
}


def resolve(system: str, python: str) -> list[str]:
    """Return the pinned libraries for that system; fail unless each has a wheel there."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "-", "--quiet"]
    command += ["-c", "constraints.txt", "--only-binary=:all:", "--no-header", "--no-annotate"]
    command += ["--python-platform", SYSTEMS[system][0], "--python-version", python]
    command += ["--python", sys.executable]
    variables = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": MACOS.get(system, "")}
    return subprocess.check_output(command, input="uv", text=True, cwd=ROOT, env=variables).split()


def download(system: str, python: str, folder: Path) -> None:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", str(folder)]
    command += ["--only-binary=:all:", "--python-version", python]
    command += [f"--platform={tag}" for tag in SYSTEMS[system][1]]
    subprocess.run([*command, *resolve(system, python)], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", choices=SYSTEMS, required=True)
    parser.add_argument("--python", default="3.12", help="as in QGIS's Help > About; default 3.12")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    download(options.system, options.python, options.output)
