"""Reads stands, grades them by site form and writes them."""

from __future__ import annotations

from ..files.models import load_model, save_model
from ..files.staging import Outputs
from ..files.table import Table
from ..partitions.steps import Layer, Outcome, run_steps
from ..report.blocks import Findings
from ..site.form.assign import grade_stands
from ..site.form.site_curves import SiteCurves
from ..site.legends import grade_legend
from ..tools.site_form import SiteForm


def run(tool: SiteForm, outputs: Outputs) -> Findings:
    saved = load_model(tool.curves, SiteCurves) if tool.curves else None
    done = run_steps(_steps, tool, saved, outputs)
    if tool.save_curves:
        save_model(done.models, outputs.draft(tool.save_curves))
    return done.findings


def _steps(stands: Table, tool: SiteForm, saved: SiteCurves | None) -> Outcome[SiteCurves]:
    curves, findings = grade_stands(stands, tool, saved)
    return Outcome([Layer(stands, tool.output, [grade_legend()])], findings, curves)
