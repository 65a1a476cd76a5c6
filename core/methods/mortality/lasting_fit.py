"""Fits the default mortality model, which tells lasting risk from passing events.

1. A log-linear hazard is fitted, with frailties for each plot visit and each district and period.
2. Trees that an event struck are set aside, and the hazard is fitted again.
3. Boosted trees add what lines miss in tree size, species and stand structure. They never see
   site or climate, whose coarse rasters would serve them as coordinates.
4. The deaths that events caused come back as one rate for the whole region.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ...arrays import Bools, Floats, renumber
from ..learning.ensembles import TreeEnsemble, boost_loss
from ..learning.predictors import Predictor, widths
from ..learning.training_set import TrainingSet
from ..regression.frailty import FrailtyFit, Level, SplitMatrix, by_row, fit_frailty
from .events import EventScan, disturbed
from .lasting import LastingRisk, Term
from .lasting_terms import COMPETITION_SIGNS, SITE_START, Terms, lasting_terms, tree_list_terms
from .predictors import SPECIES
from .records import TreeRecords
from .visits import Visits

# Gamma shapes: a visit's death rate varies by about 45 % of its mean, and a district's by 30 %.
_PLOT_SHAPE, _DISTRICT_SHAPE = 5.0, 10.0
_DISTRICT_M, _MIN_DISTRICTS_ACROSS = 25_000.0, 3
_SCANS = 2
_ROUNDS = 40
_ORDINARY = 0.25  # disturbance over lasting mortality: a fifth of all deaths
_FREEING_SE = 4.0  # standard errors by which competition must lower risk to lift the constraint
_FIXED = 1e9  # a precision that holds a slope at 0
_WEAK = 1e-3  # the precision of the intercept


@dataclass(frozen=True)
class LastingFit:
    """`struck` marks the trees that an event struck; `lasting_p` is their risk without it.

    `fitted_p` is what `model` predicts for the training trees.
    """

    model: LastingRisk
    struck: Bools
    lasting_p: Floats
    fitted_p: Floats
    past_disturbance_rate: float
    competition_freed: bool
    all_deaths: bool  # whether events hold every death, so that none could be set aside


def fit_lasting(
    trees: TreeRecords,
    predictors: Sequence[Predictor],
    x: Floats,
    meanings: Mapping[str, str],
    site: Collection[str],
    seed: int,
) -> LastingFit:
    """Fit to the coded predictors `x`. Those named in `site` describe a place."""
    visits = Visits.of(trees)
    signs = [COMPETITION_SIGNS.get(meanings[p.name], 0) * (not p.width) for p in predictors]
    terms = lasting_terms(predictors, meanings, x)
    of_site = [k > 0 and predictors[t.column].name in site for k, t in enumerate(terms.terms)]
    hazard = _LogLinear(visits, terms, terms.matrix(x), terms.each(of_site).astype(bool))

    species = [j for j, p in enumerate(predictors) if meanings[p.name] == SPECIES and p.width]
    hosts = x[:, species[0]] if species else np.zeros(len(x))
    struck, fit, all_deaths = _find_events(hazard, hosts)
    fit, freed = _keep_signs(hazard, struck, fit, _signs_of(terms, signs))
    signs = [0] * len(signs) if freed else signs
    linear = hazard.x @ fit.coefficients
    del hazard.x  # the largest array, whose room boosting needs

    columns = [j for j, p in enumerate(predictors) if p.name not in site and not p.optional]
    boosted, eta = None, linear
    if columns:
        kinds = widths([predictors[j] for j in columns])
        training = TrainingSet("rate", x[:, columns], kinds, np.zeros((len(x), 1)), np.ones(len(x)))
        directions = [signs[j] for j in columns]
        boosted, added = _boost(hazard, struck, fit, linear, training, directions, seed)
        eta = linear + added
    years = None if trees.interval is None else float(visits.recent_mean(visits.years))
    model = LastingRisk(0.0, terms.with_slopes(fit.coefficients), boosted, columns, 0.0, years)

    intercept = _calibrate(visits, struck, eta)
    lasting_p = model.probability(eta + intercept, trees.years)
    optional = tree_list_terms(predictors, meanings, x)
    further = _tree_list_terms(hazard, struck, eta, optional, x, signs)
    past_rate = _disturbance_rate(visits, struck, lasting_p)
    model = replace(
        model,
        intercept=intercept,
        terms=[*model.terms, *further],
        disturbance_rate=_expected_disturbance(visits, past_rate, lasting_p),
    )
    eta = eta + intercept + sum(term.effect(predictors, x) for term in further)
    fitted_p = model.probability(eta, trees.years)
    return LastingFit(model, struck, lasting_p, fitted_p, past_rate, freed, all_deaths)


class _LogLinear:
    """The log-linear hazard of the trees that no event struck, with recent visits weighted up."""

    def __init__(self, visits: Visits, terms: Terms, x: SplitMatrix, of_site: Bools) -> None:
        self.visits, self.x, self.of_site = visits, x, of_site
        self.precision = np.where(of_site, SITE_START, terms.precision)
        self.precision[0] = _WEAK
        district = visits.cells(min(_DISTRICT_M, visits.extent_m / _MIN_DISTRICTS_ACROSS))
        district_recency = np.bincount(district, visits.recency) / np.bincount(district)
        self.levels = [
            Level(visits.of_tree, _PLOT_SHAPE * visits.recency),
            Level(district, _DISTRICT_SHAPE * district_recency),
        ]

    def evidence(self, struck: Bools) -> tuple[Floats, Floats]:
        """Return each tree's weighted death and years at risk."""
        trees, weight = self.visits.trees, self.visits.recency[self.visits.of_tree] * ~struck
        return weight * trees.dead, weight * trees.years_at_risk

    def fit(
        self, struck: Bools, start: FrailtyFit | None, held: Bools | bool = False
    ) -> FrailtyFit:
        precision = np.where(held, _FIXED, self.precision)
        deaths, exposure = self.evidence(struck)
        return fit_frailty(self.x, deaths, exposure, self.levels, precision, self.of_site, start)


def _find_events(hazard: _LogLinear, species: Floats) -> tuple[Bools, FrailtyFit, bool]:
    """Alternate the scan and the fit. Return the struck trees and the fit without them.

    The last value is True if events hold every death, which leaves no lasting risk to fit.
    """
    visits, trees = hazard.visits, hazard.visits.trees
    struck = wiped_out = disturbed(visits.of_tree, trees.dead)
    if not trees.dead[~struck].any():
        none = np.zeros_like(struck)
        return none, hazard.fit(none, None), True
    scan, fit = EventScan.of(visits, species.astype(np.int64)), hazard.fit(struck, None)
    for _ in range(_SCANS):
        eta = hazard.x @ fit.coefficients
        rate = np.exp(eta + _calibrate(visits, struck, eta))
        dead, expected = trees.dead * ~wiped_out, rate * trees.years_at_risk * ~wiped_out
        found = wiped_out | scan.struck(dead, expected, _PLOT_SHAPE)
        if not trees.dead[~found].any():
            return struck, fit, True
        if np.array_equal(found, struck):
            break
        struck, fit = found, hazard.fit(found, fit)
    return struck, fit, False


def _signs_of(terms: Terms, signs: Sequence[int]) -> Floats:
    return terms.each([signs[term.column] * (term.power == 1) for term in terms.terms])


def _keep_signs(
    hazard: _LogLinear, struck: Bools, fit: FrailtyFit, signs: Floats
) -> tuple[FrailtyFit, bool]:
    """Constrain competition never to lower risk, and say whether the constraint was lifted.

    It is lifted when all measures of competition, rising together, significantly lower the risk.
    """
    if signs @ fit.coefficients < -_FREEING_SE * np.sqrt(signs @ fit.covariance @ signs):
        return fit, True
    return _constrain_signs(fit, signs, lambda start, held: hazard.fit(struck, start, held)), False


def _constrain_signs(
    fit: FrailtyFit, signs: Floats, refit: Callable[[FrailtyFit, Bools], FrailtyFit]
) -> FrailtyFit:
    """Hold at 0 the slopes whose sign is wrong, and `refit` from the last fit, until none is."""
    held = np.zeros(len(signs), dtype=bool)
    while (wrong := (signs * fit.coefficients < 0) & ~held).any():
        held |= wrong
        fit = refit(fit, held)
    fit.coefficients[held] = 0
    return fit


def _boost(
    hazard: _LogLinear,
    struck: Bools,
    fit: FrailtyFit,
    linear: Floats,
    training: TrainingSet,
    signs: list[int],
    seed: int,
) -> tuple[TreeEnsemble, Floats]:
    """Boost the marginal likelihood, with each visit's gamma frailty integrated out."""
    visits, (deaths, exposure) = hazard.visits, hazard.evidence(struck)
    districts = by_row(hazard.levels, [np.zeros(len(visits)), fit.log_frailties[1]])
    start = exposure * np.exp(linear + districts)
    shape = hazard.levels[0].shape
    died = visits.total(deaths) + shape

    def derivatives(predictions: Floats) -> tuple[Floats, Floats]:
        mean = start * np.exp(predictions)
        mean *= (died / (visits.total(mean) + shape))[visits.of_tree]
        return mean - deaths, mean

    return boost_loss(training, derivatives, signs, _ROUNDS, seed)


def _calibrate(visits: Visits, struck: Bools, eta: Floats) -> float:
    """Return the intercept at which as many stems are expected to die as did, events aside."""
    from scipy.optimize import brentq

    trees = visits.trees
    weight = trees.stems * visits.recency[visits.of_tree] * ~struck
    hazard, died = np.exp(eta) * trees.years, weight @ trees.dead

    def surplus(intercept: float) -> float:
        return float(weight @ -np.expm1(-np.exp(intercept) * hazard) - died)

    least = float(np.log(died / (weight @ hazard)))  # exact if no tree's probability is near 1
    if surplus(least + 10) < 0:
        return least + 10
    return brentq(surplus, least - 0.01, least + 10, xtol=1e-6)


def _disturbance_rate(visits: Visits, struck: Bools, lasting_p: Floats) -> float:
    """Return the yearly rate at which events kill, each plot standing for as much forest."""
    spared = np.maximum(visits.mean(1 - lasting_p), 1e-9)
    killed = visits.mean(struck * (visits.trees.dead - lasting_p)) / spared
    share, years = visits.recent_mean(killed), visits.recent_mean(visits.years)
    return float(-np.log1p(-np.clip(share, 0, 0.99)) / years)


def _expected_disturbance(visits: Visits, past_rate: float, lasting_p: Floats) -> float:
    """Return the rate to expect. An ordinary one counts in full.

    One great fire in a short record does not show that it comes that often. So the part above the
    ordinary is weighted by n / (n + 1) for a record of n intervals, as a flood's return period is.
    """
    lasting = visits.recent_mean(visits.mean(lasting_p) / visits.years)
    length = 1 + np.quantile(visits.age, 0.9) / visits.years.mean()
    return float(past_rate - max(past_rate - _ORDINARY * lasting, 0) / (length + 1))


def _tree_list_terms(
    hazard: _LogLinear, struck: Bools, eta: Floats, terms: Terms, x: Floats, signs: Sequence[int]
) -> list[Term]:
    """Fit what only tree lists have as a correction, so that the model is whole without it."""
    if not terms.terms:
        return []
    deaths, exposure = hazard.evidence(struck)
    exposure = exposure * np.exp(eta)
    # Whether a tree has a value may follow from its fate, so missingness itself gets no effect.
    empty = np.isnan(x[:, [term.column for term in terms.terms]])
    gaps = renumber(empty @ 2.0 ** np.arange(len(terms.terms)))
    exposure *= ((np.bincount(gaps, deaths) + 1e-9) / (np.bincount(gaps, exposure) + 1e-9))[gaps]
    matrix, none = terms.matrix(x), np.zeros(len(terms.precision), dtype=bool)

    def fit(_: FrailtyFit | None, held: Bools) -> FrailtyFit:
        precision = np.where(held, _FIXED, terms.precision)
        return fit_frailty(matrix, deaths, exposure, [], precision, none)

    slopes = _constrain_signs(fit(None, none), _signs_of(terms, signs), fit).coefficients
    return _centred(terms.with_slopes(slopes), terms.predictors, x, exposure)


def _centred(
    terms: list[Term], predictors: Sequence[Predictor], x: Floats, expected: Floats
) -> list[Term]:
    """Make each predictor leave the `expected` deaths as they are, since any may be missing."""
    centred = []
    for column in dict.fromkeys(term.column for term in terms):
        level, *others = (term for term in terms if term.column == column)
        has = np.isfinite(x[:, column])
        factor = np.exp(sum(term.effect(predictors, x) for term in others))
        mean = (expected @ (has * factor) + 1e-12) / (expected @ has + 1e-12)
        expected = expected * np.where(has, factor / mean, 1)
        centred += [replace(level, slopes=(-float(np.log(mean)),)), *others]
    return centred
