"""Runs tests under the oldest and the newest libraries that `pyproject.toml` allows.

Run it with the Python of `.venv`. Without further arguments for pytest, it opens the saved models.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RESOLUTIONS = {"oldest": "lowest-direct", "newest": "highest"}


def uv(*arguments: object) -> str:
    command = [sys.executable, "-m", "uv", "--quiet", *map(str, arguments)]
    return subprocess.check_output(command, text=True, cwd=ROOT)


def interpreter(end: str, folder: Path) -> Path:
    """Return the oldest Python that we allow, or the newest, from conda-forge."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = project["requires-python"]
    wanted = wanted.replace(">=", "=") if end == "oldest" else wanted
    micromamba = shutil.which("micromamba") or sys.exit("This needs micromamba on the PATH.")
    create = [micromamba, "create", "-qy", "-p", str(folder), "-c", "conda-forge"]
    subprocess.run([*create, f"python{wanted}"], check=True)
    return folder


def passes(end: str, folder: Path, tests: list[str]) -> bool:
    venv, pins = folder / "venv", folder / "pins.txt"
    uv("venv", "--python", interpreter(end, folder / "python"), venv)
    install = ("pip", "install", "--python", venv)
    uv(*install, "--only-binary=:all:", "--resolution", RESOLUTIONS[end], "-r", "pyproject.toml")
    python = venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    listed = subprocess.check_output([sys.executable, "-m", "uv", "pip", "freeze", "-p", python])
    pins.write_bytes(listed)
    print(f"{end}:", *listed.decode().split(), flush=True)
    package = [".[dev]"] if tests else [".", "hypothesis", "pytest"]
    uv(*install, "--constraint", pins, "--editable", *package)
    tests = tests or ["tests/faults/test_saved_models.py"]
    return not subprocess.run([python, "-m", "pytest", "-q", *tests], cwd=ROOT).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RESOLUTIONS)
    options, tests = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        ends = [options.only] if options.only else RESOLUTIONS
        return sum(not passes(end, Path(folder, end), tests) for end in ends)


if __name__ == "__main__":
    sys.exit(main())
