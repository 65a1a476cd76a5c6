"""How far to trust a site model, in words for a manager."""

from __future__ import annotations

from ...language import tr
from ...learning.scores import Score
from ...report.blocks import Verdict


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


def _advice(score: Score) -> str:
    if score.value - score.baseline < 0.3 * (1 - score.baseline):
        return tr("That shows broad patterns, but not the truth about any one stand.")
    return tr("That is enough to set priorities; check a stand in the field before acting on it.")
