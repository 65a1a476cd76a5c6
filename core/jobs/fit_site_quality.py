"""Reads graded stands, fits and scores a site model, and saves it."""

from __future__ import annotations

import numpy as np

from ..feedback import stage
from ..files.models import save_model
from ..files.staging import Outputs
from ..files.table import Table
from ..files.writing import write_table
from ..learning.inputs import join_predictors
from ..report.blocks import Findings
from ..site.model import SiteFit, fit_site_model
from ..site.model_report import fit_findings
from ..stands.reading import read_stands
from ..tools.site_model import FitSiteQuality


def run(tool: FitSiteQuality, outputs: Outputs) -> Findings:
    stands = read_stands(tool, tool.encoding)
    with stage(0.0, 0.1):
        joined = join_predictors(stands, tool, tool.predictors)
    with stage(0.1, 1.0):
        fit = fit_site_model(stands, tool, tool.model, tool.predictors, joined)
    save_model(fit.model, outputs.draft(tool.output))
    if tool.held_out:
        _put_held_out(stands, fit)
        write_table(stands, tool.held_out, outputs)
    return fit_findings(fit)


def _put_held_out(stands: Table, fit: SiteFit) -> None:
    tested = fit.fold >= 0
    rows = fit.rows[tested]
    stands.put_rows("fold", rows, fit.fold[tested] + 1, whole=True)
    stands.put_rows("pred_grade", rows, fit.predicted[tested] + 1, whole=True)
    for grade, chances in enumerate(fit.chances[tested].T, 1):
        stands.put_rows(f"p_grade{grade}", rows, chances)
    stands.flag("not_held_out", ~np.isin(np.arange(len(stands)), rows))
