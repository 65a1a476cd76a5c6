"""A saved site model, and the step that fits and scores one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints, sample_rows
from ...errors import InputError
from ...feedback import stage
from ...files.models import Record
from ...files.table import Table
from ...learning.applicability import Applicability, fit_applicability
from ...learning.explain import explain_sample, importance
from ...learning.folds import OUTER_FOLDS, group_folds
from ...learning.inputs import Provenance
from ...learning.predictors import Categories, Columns, Predictor, gaps, take, varies, widths
from ...learning.scores import Resampler, Score, balanced_accuracy, confusion
from ...learning.tuning import MOST_ROWS
from ...learning.verdict import warn_if_unreliable
from ...parallel import in_parallel
from ...tools.site_model import SiteFitting
from .inputs import TooLittleDataError, choose_columns, read_blocks, read_grades, read_types
from .rule import TYPE, GradedStands, GradeRule, Recipe, fit_rule, likeliest
from .verdict import site_verdict

GRADES = 3
_FEWEST_STANDS, _FEWEST_BLOCKS = 30, 3
_OWN_RULE_STANDS = 200  # a smaller type is better served by what all types have in common
_TEST_SHARE = 0.3  # of the paper's random split


class Rules(Record, frozen=True):
    """The rule for all forest types, and those of the types that have their own."""

    pooled: GradeRule
    by_type: dict[str, GradeRule]

    @property
    def predictors(self) -> list[Predictor]:
        """The site predictors that any rule uses."""
        rules = [*self.by_type.values(), self.pooled]
        return list({p.name: p for r in rules for p in r.predictors if p.name != TYPE}.values())

    def of(self, forest_type: str) -> GradeRule:
        return self.by_type.get(forest_type, self.pooled)

    def predict(self, columns: Columns, types: Categories) -> tuple[Floats, Ints]:
        """Return each stand's chances of the grades, and its predicted grade from 0."""
        chances, grades = np.empty((len(types), GRADES)), np.empty(len(types), dtype=np.int64)
        own = {code: self.by_type[n] for code, n in enumerate(types.levels) if n in self.by_type}
        parts = [(rule, types.codes == code) for code, rule in own.items()]
        for rule, rows in [*parts, (self.pooled, ~np.isin(types.codes, list(own)))]:
            if rows.any():
                chances[rows] = rule.probabilities(rule.encode(take(columns, rows), types[rows]))
                grades[rows] = likeliest(chances[rows], rule.shares)
        return chances, grades


class KnownType(Record, frozen=True):
    """A forest type of the training stands, and the sites on which it was seen."""

    stands: int
    applicability: Applicability
    heights_m: Floats  # at the common DBH, the mean of each grade; NaN if unknown


class SiteModel(Record, frozen=True):
    rules: Rules
    types: dict[str, KnownType]
    facts: dict[str, str]  # the predictors that are surveyed site facts, and which fact each is
    balanced_accuracy: Score
    provenance: Provenance


@dataclass(frozen=True)
class SiteFit:
    """A model with the evidence for it. Arrays follow `stands`, which are the table's `rows`."""

    model: SiteModel
    stands: GradedStands
    rows: Ints
    fold: Ints  # -1 for stands that were never held out
    chances: Floats
    predicted: Ints
    resampler: Resampler
    block_size_m: float | None
    random_split: bool
    shap: tuple[Floats, Floats]


def can_fill(columns: Columns, count: int) -> Bools:
    """Mark the stands that lack at most a fifth of the predictors."""
    return gaps(columns, count) <= len(columns) / 5


def fit_site_model(
    table: Table,
    options: SiteFitting,
    learner: str,
    names: Sequence[str] = (),
    joined: Sequence[str] = (),
) -> SiteFit:
    """Fit on the graded stands, and score the whole procedure on held-out ones."""
    grade, types = read_grades(table, options), read_types(table, options)
    rows = _enough(table, np.flatnonzero((grade >= 0) & (types.codes >= 0)), grade)
    chosen = choose_columns(table, options, names, joined, rows)
    blocks, size = read_blocks(table, options, rows)
    usable = (blocks >= 0) & can_fill(take(chosen.columns, rows), len(rows))
    rows, blocks = _enough(table, rows[usable], grade), blocks[usable]
    site_form, common = (
        table.numbers_or_nan(field)[rows] for field in ("site_form", "site_form_common")
    )
    columns = take(chosen.columns, rows)
    if not any(map(varies, columns.values())):
        raise TooLittleDataError(
            "{table}: no predictor varies among the graded stands. Join finer rasters, or name "
            "other predictors.",
            table=table.name,
        )
    stands = GradedStands(columns, types[rows], grade[rows], GRADES, site_form, blocks)
    max_vif = (None if names else 10.0) if options.max_vif is None else options.max_vif
    spared = () if options.max_vif else tuple(map(table.named, options.extra_predictors))
    recipe = Recipe(learner, options.target, options.smote, max_vif, spared, options.seed)

    fold = _folds(table, stands, options)
    with stage(0.0, 0.95, "Fitting and scoring the site model"):
        rules, chances, predicted, guessed = _cross_validate(stands, fold, recipe, options.by_type)
    tested = fold >= 0
    truth, resampler = stands.grade[tested], Resampler(blocks[tested], options.seed)
    matrices = resampler.totals(truth * GRADES + predicted[tested], GRADES**2)
    # Where types differ in their share of good sites, the type alone beats pure chance.
    by_type_alone = float(balanced_accuracy(confusion(truth, guessed[tested], GRADES)))
    score = resampler.score(
        balanced_accuracy(matrices.reshape(-1, GRADES, GRADES)),
        max(1 / len(np.unique(truth)), by_type_alone),
    )
    warn_if_unreliable(site_verdict(score))

    shap = _explain(rules.pooled, stands, options.seed)
    known = _known_types(rules.pooled, stands, fold, common, importance(shap[1]), options.seed)
    provenance = Provenance.of(table, len(rows), options.seed, rules.predictors)
    model = SiteModel(rules, known, chosen.facts, score, provenance)
    at_random = options.validation == "random"
    return SiteFit(model, stands, rows, fold, chances, predicted, resampler, size, at_random, shap)


def _enough(table: Table, rows: Ints, grade: Ints) -> Ints:
    grades = len(np.unique(grade[rows]))
    if len(rows) < _FEWEST_STANDS or grades < 2:
        raise TooLittleDataError(
            "{table} has {count:,} graded stands with site data, in {grades} grades. A site model "
            "needs at least {fewest} stands in 2 grades.",
            table=table.name,
            count=len(rows),
            grades=grades,
            fewest=_FEWEST_STANDS,
        )
    return rows


def _folds(table: Table, stands: GradedStands, options: SiteFitting) -> Ints:
    if options.validation == "random":
        tenths = group_folds(stands.block, stands.grade, 10, options.seed)
        return np.where(tenths < 10 * _TEST_SHARE, 0, -1)
    if (count := len(np.unique(stands.block))) < _FEWEST_BLOCKS:
        raise InputError(
            "{table}: the graded stands lie in {count} blocks, too few to hold any out. Give a "
            "smaller --block-size.",
            table=table.name,
            count=count,
        )
    return group_folds(stands.block, stands.grade, OUTER_FOLDS, options.seed)


def _fit_rules(stands: GradedStands, rows: Ints, recipe: Recipe, by_type: bool) -> Rules:
    def rule(rows: Ints) -> GradeRule:
        # No learner takes more, and folds run side by side, each with its own copy.
        return fit_rule(stands.take(rows[sample_rows(len(rows), MOST_ROWS, recipe.seed)]), recipe)

    codes = stands.types.codes[rows]
    counts = np.bincount(codes)
    own = np.flatnonzero(by_type & (counts >= _OWN_RULE_STANDS) & (counts < len(rows)))
    return Rules(rule(rows), {stands.types.levels[code]: rule(rows[codes == code]) for code in own})


def _cross_validate(
    stands: GradedStands, fold: Ints, recipe: Recipe, by_type: bool
) -> tuple[Rules, Floats, Ints, Ints]:
    """Return the final rules; held-out chances and grades; and grades guessed from type alone."""
    chances = np.full((len(stands), GRADES), np.nan)
    predicted, guessed = np.full((2, len(stands)), -1)

    def run(out: Bools) -> Rules:
        rules = _fit_rules(stands, np.flatnonzero(~out), recipe, by_type)
        chances[out], predicted[out] = rules.predict(take(stands.columns, out), stands.types[out])
        tally = np.zeros((len(stands.types.levels), GRADES))
        np.add.at(tally, (stands.types.codes[~out], stands.grade[~out]), 1)
        guessed[out] = likeliest(tally, rules.pooled.shares)[stands.types.codes[out]]
        return rules

    held_out = [np.zeros(len(stands), bool), *(fold == k for k in np.unique(fold[fold >= 0]))]
    return in_parallel(run, held_out)[0], chances, predicted, guessed


def _explain(rule: GradeRule, stands: GradedStands, seed: int) -> tuple[Floats, Floats]:
    def goodness(x: Floats) -> Floats:
        return -rule.probabilities(x) @ np.arange(GRADES)

    return explain_sample(goodness, rule.encode(stands.columns, stands.types), seed)


def _known_types(
    rule: GradeRule, stands: GradedStands, fold: Ints, common: Floats, weights: Floats, seed: int
) -> dict[str, KnownType]:
    x, kinds = rule.encode(stands.columns, stands.types), widths(rule.predictors)
    weights = weights * [predictor.name != TYPE for predictor in rule.predictors]
    known = {}
    for code in np.unique(stands.types.codes):
        rows = np.flatnonzero(stands.types.codes == code)
        measured = rows[np.isfinite(common[rows])]
        grade = stands.grade[measured]
        counts = np.bincount(grade, minlength=GRADES)
        seen, heights = np.flatnonzero(counts), np.full(GRADES, np.nan)
        if len(seen):
            means = np.bincount(grade, common[measured])[seen] / counts[seen]
            heights = np.interp(np.arange(GRADES), seen, means)
        area = fit_applicability(x[rows], kinds, weights, fold[rows], seed)
        known[stands.types.levels[code]] = KnownType(len(rows), area, heights)
    return known
