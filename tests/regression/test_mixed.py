from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit

from silvasite.core.errors import InputError
from silvasite.core.methods.regression.glm import fit_glm
from silvasite.core.methods.regression.laplace import Laplace
from silvasite.core.methods.regression.local import predict_on_plots
from silvasite.core.methods.regression.mixed import fit_glmm
from silvasite.core.methods.regression.nesting import NestedDesign


@pytest.mark.parametrize("levels", ["block", "plot", "block_plot"])
def test_gradient_equals_differences_with_weights_and_intervals(simulate, levels):
    nesting = NestedDesign(simulate(40, plot_var=1, block_var=0.5), levels)
    laplace = Laplace(nesting)
    at = np.r_[nesting.glm.coefficients + 0.2, [0.9, 0.6][: len(nesting.names)]]
    steps = 1e-4 * np.eye(len(at))
    differences = [
        (laplace.evaluate(at + s).loss - laplace.evaluate(at - s).loss) / 2e-4 for s in steps
    ]
    assert laplace.evaluate(at).gradient == pytest.approx(differences, rel=1e-5, abs=1e-5)


def test_weights_and_intervals_recover_the_truth_with_honest_errors(simulate):
    models = [
        fit_glmm(simulate(300, blocks=30, plot_var=0.5, block_var=0.3, seed=s), levels="block_plot")
        for s in range(40)
    ]
    errors = np.array([(model.coefficients - simulate.truth) / model.se for model in models])
    assert all(model.converged for model in models)
    assert abs(errors.mean(axis=0)).max() < 0.5
    assert errors.std(axis=0) == pytest.approx(1, abs=0.3)
    assert np.mean([model.variances["plot"] for model in models]) == pytest.approx(0.5, abs=0.06)
    assert np.mean([model.variances["block"] for model in models]) == pytest.approx(0.3, abs=0.06)


def test_concentric_weights_do_not_invent_a_plot_variance(simulate):
    sample = simulate(1000)
    assert sample.weight.max() / sample.weight.min() > 24
    assert fit_glmm(sample).variances["plot"] < 0.05


def test_weights_tilt_the_fit_towards_the_trees_that_they_favour(simulate):
    sample = simulate(300, plot_var=0.3)
    sample = replace(sample, x=sample.x[:, 1:], names=("dryness",), terms=())
    weighted, plain = fit_glmm(sample), fit_glmm(replace(sample, weight=None))
    assert weighted.coefficients[0] > plain.coefficients[0] + 0.15  # small trees die more


def test_plots_numbered_afresh_in_each_block_are_kept_apart(simulate):
    sample = simulate(100, plot_var=0.5, block_var=0.5)
    renumbered = fit_glmm(replace(sample, plot=sample.plot // 10), levels="block_plot")
    assert renumbered.variances == pytest.approx(fit_glmm(sample, levels="block_plot").variances)


def test_a_variance_of_zero_gives_the_glm(simulate):
    alike = simulate(1, trees=200, plain=True).with_terms(["dbh"]).rows(np.tile(np.arange(200), 8))
    sample = replace(alike, plot=np.arange(1600) // 200)
    model, glm = fit_glmm(sample), fit_glm(sample)
    assert (model.variances, model.converged) == ({"plot": 0}, True)
    assert model.coefficients == pytest.approx(glm.coefficients, rel=1e-5)
    assert model.se == pytest.approx(glm.se, rel=1e-3)


def test_new_plots_get_the_observed_deaths_even_after_fires(simulate):
    sample = simulate(600, trees=10, plot_var=0.3)
    assert fit_glmm(sample).new_plot_shift == 0
    rare = sample.dead & (np.random.default_rng(0).random(len(sample)) < 0.05)
    burnt = replace(sample, dead=rare | (sample.plot % 25 == 0))
    model = fit_glmm(burnt)
    assert model.new_plot_shift != 0
    expected = model.predict(burnt.x, burnt.interval) @ burnt.weight
    assert expected == pytest.approx(burnt.dead @ burnt.weight, rel=1e-3)


def test_plots_that_live_or_die_whole_bring_a_warning(simulate, cautions):
    sample = simulate(40)
    fit_glmm(replace(sample, dead=sample.plot % 4 == 0))
    assert any("either no tree died or all did" in text for text in cautions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"block": np.zeros(200, int)}, "10 members fall in 1"),
        ({"plot": np.arange(200)}, "200 members fall in 200"),
    ],
)
def test_groups_that_cannot_give_a_variance_are_refused(simulate, change, message):
    with pytest.raises(InputError, match=message):
        fit_glmm(replace(simulate(10, blocks=2), **change), levels="block_plot")


def test_a_plots_own_observations_give_the_exact_posterior_prediction(simulate):
    sample = replace(simulate(100, plot_var=1, block_var=0.5), weight=None)
    model = fit_glmm(sample, levels="block_plot")
    seen, tree = sample.rows(sample.plot == 7), np.array([[20.0, 0.3]] * 2)
    sd = sum(model.variances.values()) ** 0.5

    def density(u):
        alive = expit(-model.linear_predictor(seen.x) - u) ** seen.interval
        return np.where(seen.dead, 1 - alive, alive).prod() * stats.norm.pdf(u, scale=sd)

    def dead(u):
        return (1 - expit(-model.linear_predictor(tree)[0] - u) ** 5) * density(u)

    top, bottom = (integrate.quad(f, -8, 8, epsabs=0)[0] for f in (dead, density))
    known, new = predict_on_plots(model, tree, 5.0, np.array([7, 999]), seen)
    assert known == pytest.approx(top / bottom, rel=1e-4)
    assert new == model.predict(tree, 5.0)[1]


def test_a_plots_own_observations_improve_its_other_trees(simulate):
    model = fit_glmm(simulate(200, plot_var=1.5))
    elsewhere = simulate(200, plot_var=1.5, seed=1)
    seen, rest = (elsewhere.rows(np.arange(half, len(elsewhere), 2)) for half in (0, 1))
    local = predict_on_plots(model, rest.x, rest.interval, rest.plot, seen)
    average = model.predict(rest.x, rest.interval)
    assert np.mean((local - rest.dead) ** 2) < 0.9 * np.mean((average - rest.dead) ** 2)
    with pytest.raises(InputError, match="interval"):
        predict_on_plots(model, rest.x, 1.0, rest.plot, replace(seen, interval=None))


@pytest.mark.slow
def test_small_weighted_samples_with_huge_variances_keep_valid_errors(simulate):
    for seed in range(30):
        model = fit_glmm(simulate(40, trees=2, plot_var=30, seed=seed))
        assert (np.linalg.eigvalsh(model.covariance) > 0).all()
