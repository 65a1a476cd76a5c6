"""The summaries, legends and reports of the site model."""

from __future__ import annotations

import numpy as np

from ...files.table import Table
from ...language import tr
from ...learning import scores
from ...learning.explain import importance, shap_picture
from ...learning.screening import dropped_grid
from ...learning.tuning import learner_title
from ...legends import Legend
from ...partitions.census import census
from ...report.blocks import Block, Findings, Grid, Section
from ...report.layers import class_totals, map_and_classes, status_grid
from ..legends import NUMERALS, grade_change_legend, grade_legend
from .fitting import GRADES, SiteFit, SiteModel
from .verdict import site_verdict

_MEASURES = {"precision": scores.precision, "recall": scores.recall, "f1": scores.f1}


def fit_findings(fit: SiteFit) -> Findings:
    rule, tested = fit.model.rules.pooled, fit.fold >= 0
    truth, predicted = fit.stands.grade[tested], fit.predicted[tested]
    matrix = scores.confusion(truth, predicted, GRADES)
    overall, verdict = _scores(fit), site_verdict(fit.model.balanced_accuracy)
    types = fit.stands.types[tested]
    by_type = {
        name: scores.confusion(truth[own], predicted[own], GRADES)
        for code, name in enumerate(types.levels)
        if (own := types.codes == code).any()
    }
    validation = {
        **{k: v for name, score in overall.items() for k, v in score.figures(name).items()},
        "reliable": verdict.good,
        "verdict": verdict.text,
        "method": "random" if fit.random_split else "blocks",
        "block_size_m": fit.block_size_m,
        "groups": len(np.unique(fit.stands.block[tested])),
        "confusion": matrix,
        "by_grade": {name: measure(matrix) for name, measure in _MEASURES.items()},
        "by_type": {
            name: {"balanced_accuracy": scores.balanced_accuracy(own), "confusion": own}
            for name, own in by_type.items()
        },
    }
    names = [predictor.name for predictor in rule.predictors]
    summary = {
        "stands": len(fit.stands),
        "predictors": [predictor.name for predictor in fit.model.rules.predictors],
        "dropped": rule.dropped,
        "learners": [
            {"learner": one.learner, "target": one.target, "settings": one.settings}
            for one in rule.learners
        ],
        "inner_log_loss": rule.inner_losses,
        "types_with_own_model": list(fit.model.rules.by_type),
        "importance": dict(zip(names, importance(fit.shap[1]), strict=True)),
        "validation": validation,
    }

    def sections() -> list[Section]:
        blocks: list[Block] = [
            verdict,
            _method(fit),
            _score_grid(overall),
            *_grade_grids(matrix, by_type),
        ]
        return [Section(tr("How well the site model predicts"), blocks), _drivers(fit)]

    return Findings(summary, sections)


def _scores(fit: SiteFit) -> dict[str, scores.Score]:
    tested = fit.fold >= 0
    cells = fit.stands.grade[tested] * GRADES + fit.predicted[tested]
    matrices = fit.resampler.totals(cells, GRADES**2).reshape(-1, GRADES, GRADES)
    # Guessing: the same calls, dealt out to the stands at random.
    guessed = np.outer(matrices[0].sum(axis=1), matrices[0].sum(axis=0))
    commonest = matrices[0].sum(axis=1).max() / tested.sum()
    found = {
        "balanced_accuracy": fit.model.balanced_accuracy,
        "accuracy": fit.resampler.score(scores.accuracy(matrices), commonest),
    }
    for name in ("precision", "f1"):
        measure = scores.macro(_MEASURES[name])
        found[name] = fit.resampler.score(measure(matrices), float(measure(guessed)))
    return found


def _method(fit: SiteFit) -> str:
    stands, blocks = len(fit.stands), len(np.unique(fit.stands.block))
    if fit.random_split:
        return tr(
            "A random 30 % of {stands:,} stands was held out. Their neighbours trained the model, "
            "so expect less of it on new land.",
            stands=stands,
        )
    if fit.block_size_m:
        return tr(
            "{stands:,} stands lie in {blocks:,} blocks of {size:g} km. Screening, tuning and the "
            "choice of learner were repeated without each fold of blocks.",
            stands=stands,
            blocks=blocks,
            size=fit.block_size_m / 1000,
        )
    return tr(
        "{stands:,} stands lie in {blocks:,} blocks. Screening, tuning and the choice of learner "
        "were repeated without each fold of blocks.",
        stands=stands,
        blocks=blocks,
    )


def _score_grid(overall: dict[str, scores.Score]) -> Grid:
    labels = [tr("Balanced accuracy (mean recall)"), tr("Accuracy"), tr("Precision"), tr("F1")]
    rows = [[label, str(s), s.baseline] for label, s in zip(labels, overall.values(), strict=True)]
    header = [tr("Score"), tr("Held out (95 % interval)"), tr("Baseline")]
    return Grid(tr("Scores of the site model"), header, rows)


def _grade_grids(matrix: np.ndarray, by_type: dict[str, np.ndarray]) -> list[Grid]:
    predicted = [tr("Predicted {grade}", grade=numeral) for numeral in NUMERALS]
    rows = [
        [numeral, *matrix[g], *(measure(matrix)[g] for measure in _MEASURES.values())]
        for g, numeral in enumerate(NUMERALS)
    ]
    header = [tr("Measured grade"), *predicted, tr("Precision"), tr("Recall"), tr("F1")]
    grids = [Grid(tr("Held-out stands by measured and predicted grade"), header, rows)]
    if len(by_type) > 1:
        recalls = [tr("Recall of {grade}", grade=numeral) for numeral in NUMERALS]
        rows = [
            [name, own.sum(), float(scores.balanced_accuracy(own)), *scores.recall(own)]
            for name, own in sorted(by_type.items(), key=lambda item: -item[1].sum())
        ]
        header = [tr("Forest type"), tr("Stands"), tr("Balanced accuracy"), *recalls]
        grids.append(Grid(tr("Held-out scores by forest type"), header, rows))
    return grids


def _drivers(fit: SiteFit) -> Section:
    rule = fit.model.rules.pooled
    caption = tr("SHAP values for a sample of stands, and each predictor's share of them.")
    effect = tr("Effect on the expected grade (right is better)")
    targets, rows = {"grade": tr("grade"), "site-form": tr("site form")}, []
    used = {f"{one.learner}:{one.target}" for one in rule.learners}
    for name, loss in rule.inner_losses.items():
        learner, target = name.split(":")
        rows.append([learner_title(learner), targets[target], loss, "✓" * (name in used)])
    header = [tr("Learner"), tr("Learnt"), tr("Log loss"), tr("Used")]
    blocks: list[Block] = [shap_picture(caption, effect, rule.predictors, *fit.shap)]
    blocks += [Grid(tr("The learners on inner folds; a lower loss is better"), header, rows)]
    return Section(tr("What drives the site grade"), [*blocks, *dropped_grid(rule.dropped)])


def predicted_legends(stands: Table) -> list[Legend]:
    legends = [grade_legend("pred_grade", tr("Predicted grade, within the forest type"))]
    if "grade_change" in stands.output_fields:
        legends += [
            grade_legend("future_grade", tr("Grade in the future climate")),
            grade_change_legend(),
        ]
    return legends


def prediction_findings(stands: Table, model: SiteModel) -> Findings:
    present, *future = predicted_legends(stands)
    verdict = site_verdict(model.balanced_accuracy)
    summary = {
        "stands": stands.layer_size,
        "classes": class_totals(stands, present),
        "reliable": verdict.good,
        "verdict": verdict.text,
        "status": stands.status_counts(),
    }
    if future:
        summary["change"] = class_totals(stands, future[-1])

    def sections() -> list[Section]:
        caption = tr("The grade that site and climate predict, whatever grows there now.")
        blocks: list[Block] = [verdict, *map_and_classes(stands, present, caption)]
        for legend in future[-1:]:
            caption = tr("How the predicted grade changes in the future climate.")
            blocks += map_and_classes(stands, legend, caption)
        if "tallest_type" in stands.output_fields:
            caption = tr(
                "The type that would be tallest at one common DBH. Grades do not compare across "
                "types, and this is not a comparison of yield."
            )
            rows = census(stands).commonest("tallest_type")
            blocks.append(Grid(caption, [tr("Forest type"), tr("Stands")], rows))
        return [Section(tr("Predicted site quality"), [*blocks, status_grid(stands)])]

    return Findings(summary, sections)


def raster_findings(model: SiteModel, bands: list[str]) -> Findings:
    def sections() -> list[Section]:
        caption = tr(
            "The codes in the band tallest_type: the type that would be tallest at one common DBH. "
            "This is not a comparison of yield."
        )
        blocks: list[Block] = [
            site_verdict(model.balanced_accuracy),
            Grid(tr("The raster's bands"), [tr("Band"), tr("Name")], list(enumerate(bands, 1))),
            Grid(caption, [tr("Code"), tr("Forest type")], list(enumerate(model.types, 1))),
        ]
        return [Section(tr("Raster map"), blocks)]

    return Findings({"bands": bands, "type_codes": dict(enumerate(model.types, 1))}, sections)
