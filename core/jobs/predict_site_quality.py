"""Applies a saved site model to stands, to bare land or to a raster grid."""

from __future__ import annotations

from ..errors import InputError
from ..feedback import stage
from ..files.models import load_model
from ..files.staging import Outputs
from ..files.table import Table
from ..learning.inputs import join_predictors
from ..partitions.steps import Layer, Outcome, run_steps
from ..report.blocks import Findings
from ..site.model.fitting import SiteModel
from ..site.model.grades import compared_types, put_grades
from ..site.model.inputs import model_columns, read_types
from ..site.model.raster import map_grades
from ..site.model.report import predicted_legends, prediction_findings, raster_findings
from ..stands.reading import read_stands
from ..tools.site_model import PredictSiteQuality


def run(tool: PredictSiteQuality, outputs: Outputs) -> Findings:
    if not (tool.output and tool.stands) and not (tool.raster and not tool.output):
        raise InputError("Give --stands and --output for a layer, or --raster for a raster map.")
    model = load_model(tool.model, SiteModel)
    compared = compared_types(model, tool.planting_types)
    found, share = [], 0.2 if tool.raster else 1.0
    if tool.output:
        with stage(0.0, share):
            done = run_steps(_steps, tool, model, outputs)
        found.append(done.findings)
        stands: Table | None = done.layers[0].table
    else:
        stands = read_stands(tool, tool.encoding) if tool.stands else None
    if tool.raster:
        with stage(share, 1.0, "Mapping site grades cell by cell"):
            bands, trust = map_grades(model, tool, compared, stands, outputs.draft(tool.raster))
        found.append(raster_findings(model, bands, trust))
    return Findings.merged(*found)


def _steps(stands: Table, tool: PredictSiteQuality, model: SiteModel) -> Outcome[SiteModel]:
    assert tool.output
    predictors, compared = model.rules.predictors, compared_types(model, tool.planting_types)
    with stage(0.0, 0.3):
        join_predictors(stands, tool, [predictor.name for predictor in predictors])
    with stage(0.3, 1.0, "Predicting site grades"):
        columns = model_columns(stands, predictors, model.facts, tool)
        types = read_types(stands, tool)
        trust = put_grades(stands, model, columns, types, tool, compared, everywhere=tool.planting)
    layer = Layer(stands, tool.output, predicted_legends(stands))
    return Outcome([layer], prediction_findings(stands, trust), model)
