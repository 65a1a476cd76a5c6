"""Equality with R on every case of the shared reference folder, within its tolerances."""

import numpy as np
import pytest

from silvasite.core.regression.glm import fit_glm
from silvasite.core.regression.model import INTERCEPT


def ordered(model, named):
    return np.array([named.get(name, 0.0) for name in (INTERCEPT, *model.names)])


def assert_same_glm(model, expected):
    sign = -1 if expected["response"] == "alive" else 1
    se = ordered(model, expected["se"])
    assert model.converged
    assert (abs(sign * model.coefficients - ordered(model, expected["coef"])) <= 1e-4 * se).all()
    assert model.se == pytest.approx(se, rel=1e-4)
    assert model.log_likelihood == pytest.approx(expected["logLik"], abs=1e-6)
    assert (model.aic, model.bic) == pytest.approx((expected["AIC"], expected["BIC"]), abs=2e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit", "cloglog_survival"])
def test_glm_equals_r(case, link):
    assert_same_glm(fit_glm(case.sample(), link=link), case.expected["glm"][link])


@pytest.mark.parametrize(
    ("name", "link"), [("cloglog_offset", "cloglog"), ("logit_power", "logit")]
)
def test_glm_with_intervals_equals_r(case, name, link):
    sample = case.sample(dead=case.spec["interval_response"], interval="interval")
    assert_same_glm(fit_glm(sample, link=link), case.expected["glm"][name])


def test_weighted_glm_and_its_clustered_errors_equal_r(case):
    model, expected = fit_glm(case.sample(weight="weight")), case.expected["glm"]["logit_weighted"]
    assert_same_glm(model, expected)
    assert model.clustered_se == pytest.approx(ordered(model, expected["se_cluster"]), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "link", "selection"),
    [
        ("logit_from_full", "logit", "stepwise"),
        ("logit_from_null", "logit", "stepwise_from_empty"),
        ("cloglog_survival_from_full", "cloglog_survival", "stepwise"),
    ],
)
def test_stepwise_makes_the_moves_of_r(case, name, link, selection):
    model = fit_glm(case.sample("candidates"), link=link, selection=selection)
    expected = case.expected["step"][name]
    signs = {"add": "+", "drop": "-"}
    assert [f"{signs[step.move]} {step.term}" for step in model.steps[1:]] == expected["moves"]
    assert [step.bic for step in model.steps] == pytest.approx(expected["bic_path"], abs=1e-4)
    assert set(model.used_terms) == set(expected["selected"])
    assert_same_glm(model, expected)
