"""The papers' recipes in plain scikit-learn, as peers for the benchmarks.

A full grid search takes hours, so `grid_search` times a random sample of its fits and scales up.
Fits run on one core and the total is divided by the number of cores, as `n_jobs=-1` would at best.
"""

import os
import time

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterGrid, ParameterSampler, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

CORES = len(os.sched_getaffinity(0))
FOLDS = 5

# The site-quality paper does not print its grids; these are small, usual ones.
SITE_GRIDS = {
    "rf": (
        RandomForestClassifier(random_state=1),
        {"n_estimators": [100, 200], "max_depth": [10, None]},
    ),
    "knn": (KNeighborsClassifier(), {"n_neighbors": [3, 5, 9, 15]}),
    "svm": (SVC(), {"C": [1, 10], "gamma": [0.01, 0.1]}),
    "xgboost": (
        XGBClassifier(n_jobs=1, learning_rate=0.1),
        {"n_estimators": [100, 200], "max_depth": [3, 6]},
    ),
}
# The stacking paper's own grids.
STACK_GRIDS = {
    "rf": (
        RandomForestClassifier(random_state=1),
        {"n_estimators": range(100, 1001, 100), "max_features": range(1, 11)},
    ),
    "svm": (
        SVC(),
        [
            {"kernel": ["linear"], "C": [0.1, 1, 10]},
            {"kernel": ["rbf", "poly"], "C": [0.1, 1, 10], "gamma": [0.001, 0.01, 0.1]},
        ],
    ),
    "xgboost": (
        XGBClassifier(n_jobs=1),
        {
            "learning_rate": [0.001, 0.01, 0.1],
            "n_estimators": [100, 500, 1000],
            "max_depth": [1, 3, 5, 7, 9],
        },
    ),
}


def grid_search(learner, grid, x, y, tries, score):
    """Return the seconds of a five-fold search of `grid`, the best tried model and its score."""
    x_fit, x_check, y_fit, y_check = train_test_split(x, y, test_size=1 / FOLDS, random_state=1)
    size, trials = len(ParameterGrid(grid)), []
    for settings in ParameterSampler(grid, min(tries, size), random_state=1):
        start = time.perf_counter()
        model = clone(learner).set_params(**settings).fit(x_fit, y_fit)
        trials.append((score(model, x_check, y_check), time.perf_counter() - start, model))
    best_score, _, best = max(trials, key=lambda trial: trial[0])
    return np.mean([trial[1] for trial in trials]) * size * FOLDS / CORES, best, best_score


def screen_by_vif(x):
    """Return the columns that are left when the highest VIF is dropped until none is over 10."""
    kept = list(np.flatnonzero(x.std(axis=0) > 0))
    while (
        vif := np.linalg.inv(np.corrcoef(x[:, kept].T) + 1e-9 * np.eye(len(kept))).diagonal()
    ).max() > 10:
        del kept[vif.argmax()]
    return kept


def site_recipe(x, grade, new_x, tries=4):
    """SMOTE, then a search of four learners. Return its seconds and the best one's predictions."""
    kept = screen_by_vif(x)
    scale = StandardScaler().fit(x[:, kept])
    x, grade = SMOTE(random_state=1).fit_resample(scale.transform(x[:, kept]), grade)
    searches = [
        grid_search(*pair, x, grade, tries, lambda model, x, y: model.score(x, y))
        for pair in SITE_GRIDS.values()
    ]
    best = max(searches, key=lambda search: search[2])[1].fit(x, grade)
    return sum(search[0] for search in searches), best.predict(scale.transform(new_x[:, kept]))


def stack_search(x, dead, tries):
    """Return the seconds of the stacking paper's three searches, and the best of each."""
    from sklearn.metrics import get_scorer

    searches = {
        name: grid_search(*pair, x, dead, tries, get_scorer("roc_auc"))
        for name, pair in STACK_GRIDS.items()
    }
    return sum(s[0] for s in searches.values()), [(name, s[1]) for name, s in searches.items()]
