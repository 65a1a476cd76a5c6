"""The site model beside the paper's recipe and a plain forest: speed, scores, and pure noise.

Also its spatial residual on a million stands, and site form beside stocking and height for age.
"""

import json
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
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
    """Return the held-out stands, all default predictors coded plainly, and the summary."""
    files = {"output": folder / "m.silva", "held_out": folder / "held.csv"}
    summary = tools.FitSiteQuality(stands=graded, **files, **options).run()
    held = pd.read_csv(files["held_out"]).dropna(subset="fold")
    x = pd.get_dummies(held[[*summary["predictors"], *summary["dropped"]]], drop_first=True)
    return held, x.fillna(x.median()).to_numpy(float), summary


def county(folder):
    """The county has seven pure types, so eight mixed ones make fifteen."""
    tools.DemoData(stands=95_730, seed=11, output=folder).run()
    graded = grade(folder / "stands.gpkg", folder / "climate", folder / "dem.tif", folder, types=8)
    files = ["--stands", graded, "--output", folder / "m.silva", "--summary", folder / "m.json"]
    seconds, memory = run_command(SILVASITE, "fit-site-quality", *files)
    held, x, _ = fit(graded, folder)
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
        held, x, summary = fit(graded, folder, block_size=10_000, seed=seed)
        forest = RandomForestClassifier(500, n_jobs=-1, random_state=seed)
        plain = cross_val_predict(forest, x, held.site_grade, cv=PredefinedSplit(held.fold))
        both = [balanced_accuracy_score(held.site_grade, p) for p in (held.pred_grade, plain)]
        alone = summary["spatial_residual"]["balanced_accuracy_without"]
        scores.append([*both, alone, *summary["validation"]["by_grade"]["recall"]])
    print(
        "Barcelona, five seeds: ours {:.3f}, a plain forest {:.3f}, ours without the spatial "
        "residual {:.3f}. Our recalls: {:.2f}, {:.2f}, {:.2f}.".format(*np.mean(scores, 0))
    )
    gaps = fit(graded, folder, block_size=1000)[2]
    print(
        f"Gaps of 1 km: {gaps['validation']['balanced_accuracy']:.3f}, without the residual "
        f"{gaps['spatial_residual']['balanced_accuracy_without']:.3f}."
    )


def million(folder):
    """Synthetic stands 200 m apart, whose site follows one predictor and patches of some 10 km."""
    random = np.random.default_rng(1)
    (x, y), warmth = random.uniform(0, 200_000, (2, 1_000_000)), random.normal(15, 1, 1_000_000)
    site = warmth + 2 * np.sin(x / 3000) * np.sin(y / 3000) + random.normal(size=len(x))
    columns = {"bio1": warmth, "site_grade": 3 - pd.qcut(site, 3, labels=False)}
    stands, model, summary = folder / "s.parquet", folder / "m.silva", folder / "m.json"
    points = gpd.points_from_xy(x + 400_000, y + 3e6, crs=32650)
    gpd.GeoDataFrame(columns, geometry=points).to_parquet(stands)
    for option in ("--no-spatial-residual", "--spatial-residual"):
        files = ["--stands", stands, "--output", model, "--summary", summary]
        fitting, _ = run_command(SILVASITE, "fit-site-quality", *files, option)
        files = ["--stands", stands, "--model", model, "--output", folder / "p.parquet"]
        predicting, memory = run_command(SILVASITE, "predict-site-quality", *files)
        score = json.loads(summary.read_text())["validation"]["balanced_accuracy"]
        print(
            f"{option}: {score:.3f}; fit {fitting:.0f} s, {model.stat().st_size / 1e6:.1f} MB; "
            f"predict {predicting:.0f} s, {memory:.1f} GB."
        )


def later_growth(stands):
    """Set site form against the mean DBH growth of a plot's survivors until the next survey."""
    keys = ["id_unique_code", "tree_ifn3"]
    first, later = (pd.read_csv(SHARED / f"data/ifn_barcelona/trees_ifn{n}.csv.gz") for n in (3, 4))
    later = later[later.tree_ifn3.between(1, 74) & later.tree_ifn4.between(1, 74)]
    both = first.merge(later, on=keys)
    growth = stands.id_unique_code.map((both.dbh_y - both.dbh_x).groupby(both[keys[0]]).mean())
    stands = stands.assign(growth=growth).dropna(subset="growth")
    types = [own for _, own in stands.groupby("forest_type") if len(own) >= 10]
    fields = ["site_form", "site_form_corrected"]
    found = [own[fields].corrwith(own.growth, method="spearman") for own in types]
    means = np.average(found, axis=0, weights=list(map(len, types)))
    print("  With later DBH growth: site form {:.2f}, corrected {:.2f}.".format(*means))


def stocking(folder):
    """Rank correlations within types."""
    for name in (
        "ifn_barcelona/plot_stands_ifn3.gpkg",
        "bc_vri_tfl6/stands.csv",
        "china_forestat/forestData.csv",
    ):
        stands = SHARED / "data" / name
        if "china" not in name:  # which has no composition
            tools.ForestTypes(stands=stands, output=folder / "typed.csv").run()
            stands = folder / "typed.csv"
        summary = tools.SiteForm(stands=stands, output=folder / "graded.csv").run()
        print(
            "{}: site form with stocking {correlation:.2f}, corrected "
            "{corrected_correlation:.2f}.".format(name, **summary["stocking"])
        )
        if "barcelona" in name:
            later_growth(pd.read_csv(folder / "graded.csv"))
        if found := summary.get("site_index"):
            print(
                "  With its site index: site form {within_types:.2f}, corrected "
                "{corrected_within_types:.2f}, height for age "
                "{from_age_within_types:.2f}.".format(**found)
            )


def noise(folder):
    for learner in ("xgboost", "rf", "svm", "knn", "auto"):
        found = []
        for seed in range(5):
            random = np.random.default_rng(100 + seed)
            table = pd.DataFrame(random.normal(size=(4840, 15))).add_prefix("n")
            names = list(table)
            table["site_grade"] = random.permutation(np.repeat([1, 2, 3], [123, 4035, 682]))
            places = gpd.points_from_xy(*random.uniform(4e5, 5e5, (2, 4840)), crs=32650)
            gpd.GeoDataFrame(table, geometry=places).to_parquet(folder / "noise.parquet")
            options = {"predictors": names, "model": learner, "output": folder / "m.silva"}
            found.append(
                tools.FitSiteQuality(stands=folder / "noise.parquet", **options).run()["validation"]
            )
        mean = np.mean([one["balanced_accuracy"] for one in found])
        print(
            f"Noise, {learner}: {mean:.3f}; reliable in {sum(o['reliable'] for o in found)} of 5."
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (county, barcelona, noise, million, stocking)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
