"""Timing and memory for the benchmarks. Every ratio is to a peer run beside us."""

import os
import subprocess
import sys
import time
from pathlib import Path

SHARED = Path(os.environ.get("SILVASITE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
SILVASITE = str(Path(sys.executable).with_name("silvasite"))
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def best_of(repeats, job):
    """Return the least wall time of `job()` in seconds, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_command(*command, **options):
    """Run a command and return its wall time in seconds and its peak memory in GB (Linux)."""
    start = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def show_ratio(job, ours, peer, peer_name, target):
    """Print one line of a results table."""
    print(f"| {job} | {ours:.3g} s | {peer_name} {peer:.3g} s | {peer / ours:.1f}x | {target:g}x |")
