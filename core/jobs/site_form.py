"""Reads stands, grades them by site form and writes them."""

from __future__ import annotations

from ..files.models import load_model, save_model
from ..files.staging import Outputs
from ..files.writing import write_table
from ..report.blocks import Findings
from ..site.legends import grade_legend
from ..site.site_curves import SiteCurves
from ..site.site_form import grade_stands
from ..stands.reading import read_stands
from ..tools.site_form import SiteForm


def run(tool: SiteForm, outputs: Outputs) -> Findings:
    saved = load_model(tool.curves, SiteCurves) if tool.curves else None
    stands = read_stands(tool, tool.encoding)
    curves, findings = grade_stands(stands, tool, saved)
    write_table(stands, tool.output, outputs, [grade_legend()])
    if tool.save_curves:
        save_model(curves, outputs.draft(tool.save_curves))
    return findings
