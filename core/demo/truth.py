"""The invented laws that the demo county obeys. They describe no real forest."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..arrays import Floats

REFERENCE_DBH_CM = 14.0
HEIGHT_NOISE_SD = 0.06  # of the logarithm of a stand's mean height
PLOT_SD, BLOCK_SD = 0.35, 0.25  # of intercepts of the annual logit

# Logit of the annual probability of death.
MORTALITY = {
    "intercept": -6.9,
    "inv_dbh": 9.0,
    "bal_m2ha": 0.035,
    "plot_ba_m2ha": 0.02,
    "slope_pct": 0.008,
    "bio1": 0.2,
    "bio12": -0.0016,
}
SPECIES_MORTALITY = {
    "Betula luminifera": 0.6,
    "Castanopsis eyrei": -0.3,
    "Castanopsis sclerophylla": -0.3,
    "Cryptomeria japonica": -0.2,
    "Cunninghamia lanceolata": 0.0,
    "Fagus lucida": -0.1,
    "Liquidambar formosana": 0.2,
    "Machilus thunbergii": -0.2,
    "Pinus massoniana": 0.7,
    "Pinus taiwanensis": 0.4,
    "Quercus glauca": -0.2,
    "Quercus serrata": 0.2,
    "Schima superba": -0.4,
}

# The share of the plots that each event reaches, and of the trees, or hosts, that it kills there.
EVENTS = {"fire": {"plots": 0.02, "kills": 0.9}, "outbreak": {"plots": 0.08, "kills": 0.5}}
OUTBREAK_HOST = "Pinus massoniana"

# Logarithm of site form over that of the forest type, as term: (coefficient, neutral value).
SITE_FORM = {
    "soil_depth_cm": (0.005, 60.0),
    "humus_cm": (0.007, 10.0),
    "slope_deg": (-0.003, 20.0),
    "shade": (0.04, 0.0),
    "loam": (0.06, 0.5),
    "bio1": (0.018, 15.0),
    "bio12": (0.0002, 1800.0),
}


def site_factor(site: Mapping[str, Floats]) -> Floats:
    """Return site form as a multiple of the forest type's usual one."""
    return np.exp(sum(slope * (site[term] - mid) for term, (slope, mid) in SITE_FORM.items()))


def guide_curve(dbh_cm: Floats) -> Floats:
    """Return height as a multiple of that at the reference DBH: a Richards curve."""
    return (np.expm1(-0.055 * dbh_cm) / np.expm1(-0.055 * REFERENCE_DBH_CM)) ** 1.1


def mortality_logit(trees: Mapping[str, Floats]) -> Floats:
    """Return the annual logit of death, before the effects of species, plot and block."""
    terms = {**trees, "intercept": np.ones(1), "inv_dbh": 1 / trees["dbh_cm"]}
    return np.asarray(sum(slope * terms[term] for term, slope in MORTALITY.items()))


def description(*, events: bool) -> dict[str, object]:
    """Return the laws as `truth/model.json` holds them."""
    return {
        "synthetic": True,
        "site_form": {
            "reference_dbh_cm": REFERENCE_DBH_CM,
            "log_height_noise_sd": HEIGHT_NOISE_SD,
            "log_coefficients": {term: slope for term, (slope, _) in SITE_FORM.items()},
        },
        "mortality": {
            "coefficients": MORTALITY,
            "species": SPECIES_MORTALITY,
            "variances": {"plot": PLOT_SD**2, "block": BLOCK_SD**2},
        },
        "events": {**EVENTS, "outbreak_host": OUTBREAK_HOST} if events else None,
    }
