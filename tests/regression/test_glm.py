from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from silvasite.core.errors import InputError
from silvasite.core.methods.regression import newton
from silvasite.core.methods.regression.bayes import fit_bayes
from silvasite.core.methods.regression.glm import fit_glm
from silvasite.core.methods.regression.links import LINKS, death_probability
from silvasite.core.methods.regression.mixed import fit_glmm
from silvasite.core.methods.regression.sample import Sample
from silvasite.core.methods.regression.selection import TermSelector

FITS = {
    **{link: lambda sample, link=link: fit_glm(sample, link=link) for link in LINKS},
    "glmm": fit_glmm,
    "bayes": lambda sample: fit_bayes(sample, effective_draws=100),
}
every_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def adding(sample, term=None, **columns):
    return replace(
        sample,
        x=np.column_stack([sample.x, *columns.values()]),
        names=(*sample.names, *columns),
        terms=(*sample.terms, *(term or name for name in columns)),
    )


@pytest.mark.parametrize("link", LINKS)
def test_bic_finds_the_link_and_its_annual_coefficients(link):
    rng = np.random.default_rng(1)
    x, years = rng.integers(-4, 5, (60_000, 1)) / 2, rng.choice([1.0, 3.0], 60_000)
    dead = rng.random(len(x)) < death_probability(link, x[:, 0] - 1, years)
    model = fit_glm(Sample(x, ("x",), dead, interval=years), link="auto")
    assert model.link == link == min(model.link_bic, key=model.link_bic.get)
    assert (abs(model.coefficients - [-1, 1]) < 3.5 * model.se).all()


@every_fit
def test_a_rare_species_without_deaths_is_named_and_gets_a_sane_risk(simulate, fit, cautions):
    sample = simulate(60)
    yew = np.isin(np.arange(len(sample)), np.flatnonzero(~sample.dead)[::150])
    model = fit(adding(sample, yew=yew))
    assert (model.separated, model.converged) == (("yew",), True)
    assert len(cautions) == 1
    assert "Separation" in cautions[0]
    assert "yew" in cautions[0]
    of_yew, of_others = model.predict(np.array([[15, 0, 1.0], [15, 0, 0]]), 10)
    assert 0 < of_yew < of_others
    assert abs(model.coefficients[-1]) < 5
    assert model.se[-1] < 2.6


def test_a_baseline_species_without_deaths_is_separation_too(simulate):
    sample = simulate(60)
    species = np.arange(len(sample)) % 2 + 1
    species[np.flatnonzero(~sample.dead)[::100]] = 0
    model = fit_glm(adding(sample, "species", oak=species == 1, pine=species == 2))
    assert model.separated == ("oak", "pine")
    assert model.predict(np.array([[15.0, 0, 0, 0]])) > 0.002


@every_fit
def test_complete_separation_by_a_measurement_is_named(simulate, fit):
    sample = simulate(30)
    model = fit(replace(sample, dead=sample.x[:, 0] < 12))
    assert "dbh" in model.separated
    small, large = model.predict(np.array([[8.0, 0], [40, 0]]), 8)
    assert small > 0.5 > large


def test_one_exception_ends_the_separation(simulate, cautions):
    sample = simulate(30, plain=True)
    dead = sample.x[:, 0] < 12
    dead[np.argsort(sample.x[:, 0])[dead.sum() + 30]] = True
    assert fit_glm(replace(sample, dead=dead)).separated == ()
    assert not cautions


@every_fit
def test_aliased_columns_are_named_and_change_nothing(simulate, fit, cautions):
    sample = simulate(40)
    wide = adding(sample, total=sample.x @ [0.3, 7] + 2, flat=np.full(len(sample), 0.1))
    model = fit(wide)
    assert model.aliased == ("total", "flat")
    assert "total, flat" in cautions[0]
    assert model.predict(wide.x) == pytest.approx(fit(sample).predict(sample.x))


def test_non_convergence_is_named(simulate, monkeypatch, cautions):
    monkeypatch.setattr(newton, "_MAX_STEPS", 3)
    assert not fit_glm(simulate(40), link="cauchit").converged
    assert "did not converge" in cautions[-1]
    monkeypatch.setattr(newton, "_MAX_STEPS", 5)
    assert not fit_glm(simulate(40), link="cauchit").converged
    assert fit_glm(simulate(40).with_terms([]), link="cauchit").converged


@every_fit
def test_units_of_predictors_and_weights_do_not_matter(simulate, fit):
    sample = simulate(40, plot_var=0.5)
    other = replace(sample, x=sample.x * [1e-4, 1e5] + [0, 4e6], weight=sample.weight * 1024)
    model = fit(sample)
    slack = 0.25 if model.posterior else 1e-4
    assert fit(other).predict(other.x) == pytest.approx(model.predict(sample.x), rel=slack)


def test_whole_weights_equal_repeated_trees(simulate):
    sample = simulate(40)
    copies = np.random.default_rng(0).integers(1, 4, len(sample))
    repeated = replace(sample, weight=None).rows(np.repeat(np.arange(len(sample)), copies))
    weighted = fit_glm(replace(sample, weight=copies.astype(float)))
    assert weighted.coefficients == pytest.approx(fit_glm(repeated).coefficients, rel=1e-5)
    assert weighted.clustered_se == pytest.approx(fit_glm(repeated).clustered_se, rel=1e-5)


@pytest.mark.parametrize("selection", ["stepwise", "stepwise_from_empty", "backward"])
def test_selection_keeps_true_terms_and_moves_dummies_together(simulate, selection):
    sample, rng = simulate(150), np.random.default_rng(3)
    sample = replace(sample, weight=None)
    species, soil = rng.integers(0, 3, (2, len(sample)))
    sample = replace(sample, dead=sample.dead | ((species == 1) & (rng.random(len(sample)) < 0.2)))
    sample = adding(sample, "species", oak=species == 1, ash=species == 2)
    sample = adding(sample, "soil", clay=soil == 1, sand=soil == 2)
    model = fit_glm(adding(sample, twice=2 * sample.x[:, 0]), selection=selection)
    assert list(model.summary()["coefficients"])[1:] in (
        ["dbh", "dryness", "oak", "ash"],
        ["dryness", "oak", "ash", "twice"],
    )
    assert model.steps[-1].bic == pytest.approx(model.bic)
    assert not model.aliased


def test_backward_selection_uses_the_wald_test(simulate):
    sample = simulate(50)
    sample = adding(sample, noise=np.random.default_rng(2).normal(size=len(sample)))
    full, step = fit_glm(sample), fit_glm(sample, selection="backward").steps[1]
    assert step.term == "noise"
    assert step.p_value == pytest.approx(2 * stats.norm.sf(abs(full.coefficients / full.se)[-1]))


@every_fit
def test_a_model_without_predictors_gives_the_death_rate(simulate, fit):
    sample = simulate(40, plain=True).with_terms([])
    assert fit(sample).predict(sample.x[:1]) == pytest.approx(sample.dead.mean(), rel=0.04)


@every_fit
def test_no_deaths_is_refused(simulate, fit):
    sample = simulate(10)
    with pytest.raises(InputError, match="0 of these 200 died"):
        fit(replace(sample, dead=np.zeros(200)))


def test_missing_predictors_and_empty_intervals_are_refused(simulate):
    sample = simulate(10)
    with pytest.raises(ValueError, match="no value of height"):
        adding(sample, height=np.where(sample.dead, np.nan, 12))
    with pytest.raises(ValueError, match="above 0"):
        replace(sample, interval=sample.interval * ~sample.dead)


@pytest.mark.parametrize("link", ["logit", "cloglog", "cauchit"])
@pytest.mark.parametrize("selection", ["stepwise", "stepwise_from_empty"])
def test_passing_over_hopeless_moves_changes_no_selection(simulate, monkeypatch, link, selection):
    samples = []
    for seed in range(4):
        base, rng = simulate(30, plot_var=1, seed=seed), np.random.default_rng(seed)
        dbh, rare = base.x[:, 0], rng.random(600) < 0.01 + 0.05 * base.dead
        wild = base.dead + rng.normal(0, 0.5, 600)
        wild[base.dead.argmax()] = 500  # an outlier that hides how much the column tells
        samples.append(adding(base, inv=1 / dbh, sq=dbh**2, rare=rare, wild=wild))

    def paths():
        fits = [fit_glm(sample, link=link, selection=selection) for sample in samples]
        return [[step.term for step in fit.steps] for fit in fits]

    quick = paths()
    monkeypatch.setattr(TermSelector, "_can_prune", lambda *_: False)
    assert quick == paths()
