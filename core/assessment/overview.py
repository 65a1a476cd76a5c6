"""The report of the whole job: findings for a manager first, then each step for the analyst."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..arrays import Bools
from ..files.table import Table
from ..language import tr
from ..partitions.census import census
from ..report.blocks import Block, Findings, Picture, Section, Verdict
from ..report.layers import class_totals, map_and_classes
from ..site.legends import grade_legend

_ORDER = (
    "stand_risk",
    "site_quality",
    "mortality",
    "predicted_grades",
    "forest_types",
    "site_form",
    "environment",
    "checks",
)


def overview(stands: Table, risk: Table | None, found: Mapping[str, Findings]) -> Findings:
    steps = {name: found[name].summary for name in _ORDER if name in found}
    summary = {"stands": stands.layer_size, "grades": class_totals(stands, grade_legend()), **steps}

    def sections() -> list[Section]:
        caption = tr(
            "Site quality, from each stand's height for its DBH. A grade compares a stand with "
            "others of its forest type."
        )
        site = map_and_classes(stands, grade_legend(), caption)
        rest = [section for name in _ORDER if name in found for section in found[name].sections()]
        findings = Section(tr("Findings"), _findings(stands, risk, found))
        return _without_repeats([findings, Section(tr("Site quality"), site), *rest])

    return Findings(summary, sections)


def _without_repeats(sections: list[Section]) -> list[Section]:
    """Show each map, table and verdict once, though several steps report on the same layer."""
    seen: list[object] = []

    def is_new(block: Block) -> bool:
        content = block.draw if isinstance(block, Picture) else block
        repeated = not isinstance(block, str) and content in seen
        seen.append(content)
        return not repeated

    return [Section(s.title, list(filter(is_new, s.blocks))) for s in sections]


def _findings(stands: Table, risk: Table | None, found: Mapping[str, Findings]) -> list[Block]:
    whole = census(stands)
    grade = whole.table.numbers("site_grade")

    def amount(rows: Bools) -> str:
        if not whole.has_area:
            return tr("{stands:,} stands", stands=whole.count(rows))
        figures = {"stands": whole.count(rows), "area": whole.hectares(rows)}
        return tr("{stands:,} stands ({area:,.0f} ha)", **figures)

    blocks: list[Block] = [
        tr(
            "Of {all}, {good} are on good sites for their forest type and {poor} on poor ones.",
            all=amount(np.ones(len(grade), bool)),
            good=amount(grade == 1),
            poor=amount(grade == 3),
        )
    ]
    if "predicted_grades" not in found:
        blocks.append(
            tr("No site model could be fitted, so young stands and bare land have no grade.")
        )
    elif np.isnan(grade).any():
        blocks.append(
            tr(
                "{ungraded} have no trees large enough to grade; the layer gives the grade that "
                "their site predicts.",
                ungraded=amount(np.isnan(grade)),
            )
        )
    if risk is not None:
        figures = found["stand_risk"].summary
        top = census(risk).table.numbers("risk_class") == len(figures["risk_limits"]) + 1
        blocks.append(
            tr(
                "About {mean:.1%} of stems are expected to die each year. {top} are expected to "
                "lose {limit:.1%} or more. Of those, {both} are on good sites: visit them first.",
                mean=figures["mean_annual_mortality"],
                top=amount(top),
                limit=figures["risk_limits"][-1],
                both=amount(top & (grade == 1)),
            )
        )
    trust = [found[name].summary for name in ("predicted_grades", "stand_risk") if name in found]
    return [*blocks, *(Verdict(part["verdict"], part["reliable"]) for part in trust)]
