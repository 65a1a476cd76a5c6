"""How far to trust a model, in one sentence for a manager."""

from __future__ import annotations

from ..feedback import warn
from ..language import tr
from ..report.blocks import Verdict
from .scores import Score


def site_verdict(score: Score) -> Verdict:
    figures = {"score": score.value, "low": score.low, "high": score.high, "guess": score.baseline}
    if not score.clears_baseline:
        return Verdict(
            tr(
                "The site model is unreliable: on land that it had not seen it got {score:.0%} of "
                "each grade right ({low:.0%} to {high:.0%}), not clearly better than the "
                "{guess:.0%} of guessing. Do not act on predicted grades.",
                **figures,
            ),
            good=False,
        )
    scored = tr(
        "On land that it had not seen, the site model got {score:.0%} of each grade right "
        "({low:.0%} to {high:.0%}); guessing gets {guess:.0%}.",
        **figures,
    )
    return Verdict(f"{scored} {_advice(score)}", good=True)


def mortality_verdict(auc: Score) -> Verdict:
    figures = {"score": auc.value, "low": auc.low, "high": auc.high, "guess": auc.baseline}
    if not auc.clears_baseline:
        return Verdict(
            tr(
                "The mortality model is unreliable: on plots that it had not seen it rated a tree "
                "that died above a survivor {score:.0%} of the time ({low:.0%} to {high:.0%}), not "
                "clearly better than the {guess:.0%} of guessing. Do not act on its risk classes.",
                **figures,
            ),
            good=False,
        )
    scored = tr(
        "On plots that it had not seen, the mortality model rated a tree that died above a "
        "survivor {score:.0%} of the time ({low:.0%} to {high:.0%}); guessing gets {guess:.0%}.",
        **figures,
    )
    return Verdict(f"{scored} {_advice(auc)}", good=True)


def warn_if_unreliable(verdict: Verdict) -> None:
    if not verdict.good:
        warn("{verdict}", verdict=verdict.text)


def _advice(score: Score) -> str:
    if score.value - score.baseline < 0.3 * (1 - score.baseline):
        return tr("That shows broad patterns, but not the truth about any one stand.")
    return tr("That is enough to set priorities; check a stand in the field before acting on it.")
