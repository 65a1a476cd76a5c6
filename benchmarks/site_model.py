"""The site model beside the paper's recipe and a plain forest: speed, scores, and pure noise."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import SHARED, SILVASITE, run_command, show_ratio
from recipes import site_recipe
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from silvasite.core import tools


def grade(stands, climate, dem, folder, **typing):
    joined, typed, graded = (folder / f"{name}.gpkg" for name in ("joined", "typed", "graded"))
    tools.JoinEnvironment(stands=stands, climate=climate, dem=dem, output=joined).run()
    tools.ForestTypes(stands=joined, output=typed, **typing).run()
    tools.SiteForm(stands=typed, output=graded).run()
    return graded


def fit(graded, folder, **options):
    """Return the held-out stands, and all default predictors as a plain script would code them."""
    files = {"output": folder / "m.silva", "held_out": folder / "held.csv"}
    summary = tools.FitSiteQuality(stands=graded, **files, **options).run()
    held = pd.read_csv(files["held_out"]).dropna(subset="fold")
    x = pd.get_dummies(held[[*summary["predictors"], *summary["dropped"]]], drop_first=True)
    return held, x.fillna(x.median()).to_numpy(float)


def county(folder):
    """The county has seven pure types, so eight mixed ones make fifteen."""
    tools.DemoData(stands=95_730, seed=11, output=folder).run()
    graded = grade(folder / "stands.gpkg", folder / "climate", folder / "dem.tif", folder, types=8)
    files = ["--stands", graded, "--output", folder / "m.silva", "--summary", folder / "m.json"]
    seconds, memory = run_command(SILVASITE, "fit-site-quality", *files)
    held, x = fit(graded, folder)
    # Four types that span the sizes stand for all; the peer's cost grows faster than their rows.
    sizes = held.forest_type.value_counts()
    sample = sizes.index[[2, len(sizes) // 3, len(sizes) // 2, 3 * len(sizes) // 4]]
    peer_seconds, truth, theirs, ours = 0, [], [], []
    for name in sample:
        own = held.forest_type == name
        train, test = own & (held.fold != 1), own & (held.fold == 1)
        taken, predicted = site_recipe(x[train], held.site_grade[train].astype(int) - 1, x[test])
        peer_seconds += taken
        truth += list(held.site_grade[test])
        ours += list(held.pred_grade[test])
        theirs += list(predicted + 1)
    peer_seconds *= len(held) / sizes[sample].sum()
    show_ratio(f"Site model, {len(sizes)} types", seconds, peer_seconds, "the paper's recipe", 10)
    overall = json.loads((folder / "m.json").read_text())["validation"]["balanced_accuracy"]
    scores = [balanced_accuracy_score(truth, found) for found in (ours, theirs)]
    print(f"Peak memory {memory:.2f} GB. Balanced accuracy {overall:.3f} over all blocks;")
    print(
        "on the same {} held-out stands, ours {:.3f}, the recipe's {:.3f}.".format(
            len(truth), *scores
        )
    )


def barcelona(folder):
    data = SHARED / "data"
    stands, dem = (
        data / "ifn_barcelona/plot_stands_ifn3.gpkg",
        data / "catalonia_dem/ESP_msk_alt.tif",
    )
    graded, scores = grade(stands, data / "catalonia_climate", dem, folder), []
    for seed in range(1, 6):
        held, x = fit(graded, folder, block_size=10_000, seed=seed)
        forest = RandomForestClassifier(500, n_jobs=-1, random_state=seed)
        plain = cross_val_predict(forest, x, held.site_grade, cv=PredefinedSplit(held.fold))
        scores.append(
            [balanced_accuracy_score(held.site_grade, p) for p in (held.pred_grade, plain)]
        )
    print("Barcelona, five seeds: ours {:.3f}, a plain forest {:.3f}.".format(*np.mean(scores, 0)))


def noise(folder):
    for learner in ("xgboost", "rf", "svm", "knn", "auto"):
        found = []
        for seed in range(5):
            random = np.random.default_rng(100 + seed)
            table = pd.DataFrame(random.normal(size=(4840, 15))).add_prefix("n")
            names = list(table)
            table["site_grade"] = random.permutation(np.repeat([1, 2, 3], [123, 4035, 682]))
            table.assign(block=np.arange(4840) // 50).to_csv(folder / "noise.csv", index=False)
            options = {"predictors": names, "model": learner, "output": folder / "m.silva"}
            found.append(
                tools.FitSiteQuality(stands=folder / "noise.csv", **options).run()["validation"]
            )
        mean = np.mean([one["balanced_accuracy"] for one in found])
        print(
            f"Noise, {learner}: {mean:.3f}; reliable in {sum(o['reliable'] for o in found)} of 5."
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("county", "barcelona", "noise"):
        with tempfile.TemporaryDirectory() as scratch:
            {"county": county, "barcelona": barcelona, "noise": noise}[name](Path(scratch))
