"""The default `assess` on 95,730 stands and 40,000 trees, beside the papers' recipes.

The peer is spared TWINSPAN, site form, stand risk and the report, and its two grid searches are
timed on samples and scaled in proportion to the rows, although forests and SVMs grow faster.
"""

import tempfile
import time
from pathlib import Path

import geopandas
import pandas as pd
from exactextract import exact_extract
from measure import SILVASITE, run_command, show_ratio
from recipes import site_recipe, stack_search
from sklearn.preprocessing import scale

from silvasite.core.tools import DemoData

SAMPLE_TREES = 4000


def peer_files(folder, out):
    start = time.perf_counter()
    stands = geopandas.read_file(folder / "stands.gpkg")
    options = {"ops": "mean", "output": "pandas", "strategy": "raster-sequential"}
    shapes = stands[["geometry"]]
    climate = sorted(map(str, (folder / "climate").glob("*.tif")))
    stands = stands.join(exact_extract(climate, shapes.to_crs(4326), **options))
    stands = stands.join(exact_extract(str(folder / "dem.tif"), shapes, **options))
    for layer in ("site_quality", "mortality_risk"):
        stands.to_file(out / "peer.gpkg", layer=layer)
    return time.perf_counter() - start


def peer_site_model(out):
    stands = geopandas.read_file(out / "results.gpkg", layer="site_quality", ignore_geometry=True)
    stands = stands.dropna(subset=["site_grade", "forest_type"])
    x = pd.get_dummies(stands.filter(regex="^(bio|soil|humus|dem_(elev|slope|north|east))"))
    sizes = stands.forest_type.value_counts()
    sample = sizes.index[[len(sizes) // 3, len(sizes) // 2]]
    seconds = 0
    for name in sample:
        own = stands.forest_type == name
        rows = x[own].fillna(0).to_numpy(float)
        seconds += site_recipe(rows, stands.site_grade[own].astype(int) - 1, rows[:1], tries=2)[0]
    return seconds * len(stands) / sizes[sample].sum()


def peer_mortality(folder):
    trees = pd.read_csv(folder / "trees.csv")
    sample = trees.sample(SAMPLE_TREES, random_state=1)
    names = ["dbh_cm", "height_m", "plot_ba_m2ha", "bal_m2ha", "elevation", "slope_pct", "species"]
    x = scale(pd.get_dummies(sample[names]).to_numpy(float))
    return stack_search(x, sample.dead, tries=3)[0] * len(trees) / SAMPLE_TREES


def main(folder):
    DemoData(stands=95_730, seed=12, output=folder).run()
    names = {"stands": "stands.gpkg", "trees": "trees.csv", "climate": "climate", "dem": "dem.tif"}
    inputs, out = [f"--{option}={folder / name}" for option, name in names.items()], folder / "out"
    seconds, memory = run_command(SILVASITE, "assess", *inputs, "--output", out)
    parts = {
        "files and joins": peer_files(folder, out),
        "site model": peer_site_model(out),
        "mortality": peer_mortality(folder),
    }
    show_ratio("assess, 95,730 stands", seconds, sum(parts.values()), "the papers' recipes", 10)
    print("The peer's parts:", ", ".join(f"{name} {part:.0f} s" for name, part in parts.items()))
    print(
        f"Peak memory {memory:.2f} GB; report {(out / 'report.html').stat().st_size / 1e6:.1f} MB."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
