"""Child processes that can be cancelled, and that see nothing of QGIS's own libraries."""

from __future__ import annotations

import os
import queue
import signal
import subprocess  # nosec B404: programs get lists of arguments, and no shell is used
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_QGIS_VARIABLES = ("PYTHON", "PROJ_", "GDAL_", "GEOTIFF_", "OGR_", "CPL_", "QT_", "MPLBACKEND")
_LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_", "__PYVENV_LAUNCHER__")


class Cancelled(Exception):  # noqa: N818
    """The user pressed Cancel."""


def clean_environment() -> dict[str, str]:
    """Return our variables, less those that would point a library at QGIS's copy of it."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_QGIS_VARIABLES + _LIBRARY_PATHS)
    }
    if sys.platform == "win32":
        variables["PATH"] = os.pathsep.join([str(_system32()), str(_system32().parent)])
    return variables


def run(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    cancelled: Callable[[], bool],
    hear: Callable[[str], None],
    request: bytes = b"",
) -> tuple[int, str]:
    """Run `command`, pass each line of its output to `hear`, and return its status and error text.

    Standard input gets `request` and stays open, so that the child can tell when QGIS is gone.
    However this function ends, neither the child nor any child of its own is left running.
    """
    process = subprocess.Popen(  # nosec B603
        [str(part) for part in command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    errors: list[str] = []
    readers = [_read(process.stdout, lines.put), _read(process.stderr, errors.append)]
    # A child that dies before it reads breaks the pipe; its status then tells the story.
    with suppress(OSError), process:
        try:
            if process.stdin:
                process.stdin.write(request)
                process.stdin.flush()
        except OSError:
            pass
        try:
            while process.poll() is None:
                if cancelled():
                    raise Cancelled
                with suppress(queue.Empty):
                    hear(lines.get(timeout=0.05))
        finally:
            _kill_family(process)
            for reader in readers:
                reader.join()
    while not lines.empty():
        hear(lines.get())
    return process.wait(), "\n".join(errors)


def _read(stream: IO[bytes] | None, keep: Callable[[str], None]) -> threading.Thread:
    def read() -> None:
        for line in stream or ():
            keep(line.decode(errors="replace").rstrip())

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


def _kill_family(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        subprocess.run(  # nosec B603
            [_system32() / "taskkill.exe", "/F", "/T", "/PID", str(process.pid)],
            capture_output=True,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
        process.kill()
    process.wait()


def _system32() -> Path:
    return Path(os.environ["SYSTEMROOT"], "System32")
