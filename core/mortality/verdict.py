"""How far to trust a mortality model, in words for a manager."""

from __future__ import annotations

from ..language import tr
from ..learning.scores import Score
from ..report.blocks import Verdict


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


def _advice(score: Score) -> str:
    if score.value - score.baseline < 0.3 * (1 - score.baseline):
        return tr("That shows broad patterns, but not the truth about any one stand.")
    return tr("That is enough to set priorities; check a stand in the field before acting on it.")
