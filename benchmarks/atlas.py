"""make-maps on 95,730 synthetic stands in 30 townships, beside QGIS's own atlas export.

The peer exports the very layout that make-maps saved, from the data that it prepared. Our time is
the whole run, so it also holds the preparing, the workbook, the project and the summary page.
"""

import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL

from measure import SILVASITE, run_command, show_ratio

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts"))
import find_qgis  # noqa: E402

QUIET = {"stdout": DEVNULL, "stderr": DEVNULL}


def assess(county, stands, output, *options):
    run_command(SILVASITE, "demo-data", "--stands", stands, "--output", county, **QUIET)
    inputs = ["--stands", county / "stands.gpkg", "--climate", county / "climate"]
    inputs += ["--dem", county / "dem.tif"]
    run_command(SILVASITE, "assess", *inputs, *options, "--output", output, **QUIET)


def main(folder):
    program = find_qgis.find() or sys.exit("needs QGIS: run `python scripts/dev.py test`")
    find_qgis.plugin_folder(folder).symlink_to(ROOT, target_is_directory=True)
    variables = find_qgis.environment(program, folder) | {"SILVASITE_PYTHON": sys.executable}
    small, models, results, maps = (folder / name for name in ("small", "models", "out", "maps"))
    quick = ("--site-model", "xgboost", "--mortality-model", "glm")
    assess(small, 1500, models, "--trees", small / "trees.csv", *quick)
    assess(folder / "large", 95_730, results, "--saved-models", models)

    def qgis(*arguments):
        return run_command(program, "run", *arguments, env=variables, **QUIET)

    values = [f"RESULTS={results / 'results.gpkg'}", "UNIT=township", f"OUTPUT={maps}"]
    ours, memory = qgis("silvasite:makemaps", "--", *values)
    values = ["LAYOUT=Atlas", "TEXT_FORMAT=1", f"OUTPUT={folder / 'peer.pdf'}"]
    peer, _ = qgis("native:atlaslayouttopdf", f"--project_path={maps / 'maps.qgz'}", "--", *values)
    show_ratio("make-maps, 95,730 stands in 30 units", ours, peer, "QGIS's atlas export", 0.91)
    files = (maps / "maps.pdf", folder / "peer.pdf", results / "report.html")
    sizes = ", ".join(f"{file.name} {file.stat().st_size / 1e6:.1f} MB" for file in files)
    print(f"Peak memory {memory:.2f} GB; {sizes}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
