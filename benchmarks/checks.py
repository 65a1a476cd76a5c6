"""How much the checks against misreading add to each tool's time.

    python benchmarks/checks.py [--stands 1500 95730]

Each tool runs as a command whose stack is sampled every millisecond. The figure is the time spent
within `CHECKS` over all the rest of the run. The inputs are Barcelona's and synthetic ones.
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import SHARED, SILVASITE

# The functions, by module, that judge what was read: marks, units, plausibility, history, places.
CHECKS = {
    "missing": "find_marks|_marks_apart|is_mark|_among|stands_apart",
    "units": "find_units|refuse_mixture",
    "measures": "size_units|within_limits",
    "size_units": ".*",
    "size_limits": ".*",
    "stocking": "stocking_units",
    "whole_stands": "find_totals|has_hectares|is_believable",
    "mixed_units": ".*",
    "site_units": "with_recoding",
    "site_fields": r"SiteSchema\.(_judge|_check|doubts)",
    "land": r"LandSchema\..*",
    "positions": r"PositionSchema\.(infer|of_.*|_without_strays)",
    "possible": ".*",
    "prepare": "_drop_impossible",
    "history": ".*",
    "renumbering": ".*",
    "linking": "_refuse_.*",
    "visits": "numbers_restart|_refuse_reversed|are_cohorts",
    "keys": "has_spellings",
    "enclosing": ".*",
    "status": "worded_status",
    "intervals": "interval_unit",
    "lists": r"ListSchema\._agreeing",
    "outdated": ".*",
    "fills": r"CheckedBand\.blank_fills",
    "plausibility": "refuse_cliffs",
}
# Every tool needs the shapes and their bounds, though the check of positions asks for them first.
NEEDED = ("Geometry.shapes", "Geometry.middles", "Geometry.horizontal_crs")


def is_check(frame):
    while frame:
        code = frame.f_code
        if code.co_qualname in NEEDED:
            return False
        names = CHECKS.get(Path(code.co_filename).stem) if "inventory" in code.co_filename else None
        if names and re.fullmatch(names, code.co_qualname):
            return True
        frame = frame.f_back
    return False


def sampled(arguments):
    """Run a tool here, and print its seconds outside the checks and in them."""
    last, seconds = time.perf_counter(), [0.0, 0.0]

    # Python takes a signal once a library returns, so a sample stands for all the time since.
    def sample(_, frame):
        nonlocal last
        since = time.perf_counter() - last
        seconds[is_check(frame)] += since
        last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, 0.001)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    from silvasite.core.cli import main

    status = main(arguments)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    print(*seconds)
    sys.exit(status)


def jobs(stands, raw, trees, climate, dem, work):
    rasters, model = f"--climate={climate} --dem={dem}", work / "m.silva"
    out = f"--output={work / 'out.gpkg'}"
    for tool in ("check-stands", "forest-types", "site-form", "crowding"):
        yield f"{tool} --stands={stands} {out}"
    yield f"join-environment --stands={stands} {rasters} {out}"
    yield f"prepare-trees {raw} --output={work / 'out.csv'}"
    yield f"summarise-plots {raw.split()[0]} --output={work / 'out.csv'}"
    yield f"fit-mortality --trees={trees} --for-stands --output={model}"
    yield f"predict-mortality --trees={trees} --model={model} --output={work / 'out.csv'}"
    yield f"stand-risk --stands={stands} --model={model} {out}"
    yield f"assess --stands={stands} --trees={trees} {rasters} --output={work / 'all'}"


def show(name, *inputs):
    with tempfile.TemporaryDirectory() as work:
        for job in jobs(*inputs, Path(work)):
            Path(work, "out.gpkg").unlink(missing_ok=True)
            command = [sys.executable, __file__, "--sample", *job.split()]
            run = subprocess.run(command, capture_output=True, text=True)
            if run.returncode:
                raise SystemExit(run.stderr)
            rest, checks = map(float, run.stdout.split()[-2:])
            print(f"| {name} | {job.split()[0]} | {rest + checks:.1f} s | {checks / rest:.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stands", nargs="*", type=int, default=[1500, 95_730])
    plots, data = SHARED / "data/ifn_barcelona", SHARED / "data"
    raw = f"--trees={plots / 'trees_ifn3.csv.gz'} --second={plots / 'trees_ifn4.csv.gz'}"
    raw += f" --plots={plots / 'plots.csv'}"
    rasters = data / "catalonia_climate", data / "catalonia_dem/ESP_msk_alt.tif"
    stands = parser.parse_args().stands
    show("Barcelona", plots / "plot_stands_ifn3.gpkg", raw, plots / "trees_tidy.csv", *rasters)
    for count in stands:
        with tempfile.TemporaryDirectory() as name:
            demo = Path(name)
            sizes = f"--stands={count}", f"--trees={10 * count}", f"--output={demo}"
            subprocess.run([SILVASITE, "demo-data", *sizes], capture_output=True, check=True)
            splitter = Path(__file__).with_name("prepare_trees.py")
            subprocess.run([sys.executable, splitter, "make_surveys", demo], check=True)
            raw = f"--trees={demo / '1.csv'} --second={demo / '2.csv'}"
            files = (demo / name for name in ("trees.csv", "climate", "dem.tif"))
            show(f"{count:,} stands", demo / "stands.gpkg", raw, *files)


if __name__ == "__main__":
    sampled(sys.argv[2:]) if sys.argv[1:2] == ["--sample"] else main()
