"""Applies a saved site model to stands, to bare land or to a raster grid."""

from __future__ import annotations

from ..errors import InputError
from ..feedback import stage
from ..files.models import load_model
from ..files.staging import Outputs
from ..files.writing import write_table
from ..learning.inputs import join_predictors
from ..report.blocks import Findings
from ..site.model import SiteModel
from ..site.model_grades import compared_types, put_grades
from ..site.model_inputs import model_columns, read_types
from ..site.model_raster import map_grades
from ..site.model_report import predicted_legends, prediction_findings, raster_findings
from ..stands.reading import read_stands
from ..tools.site_model import PredictSiteQuality


def run(tool: PredictSiteQuality, outputs: Outputs) -> Findings:
    if not (tool.output and tool.stands) and not (tool.raster and not tool.output):
        raise InputError("Give --stands and --output for a layer, or --raster for a raster map.")
    model = load_model(tool.model, SiteModel)
    predictors, compared = model.rules.predictors, compared_types(model, tool.planting_types)
    stands = read_stands(tool, tool.encoding) if tool.stands else None
    found, share = {}, 0.2 if tool.raster else 1.0
    if stands is not None and tool.output:
        with stage(0.0, 0.3 * share):
            join_predictors(stands, tool, [predictor.name for predictor in predictors])
        with stage(0.3 * share, share, "Predicting site grades"):
            columns = model_columns(stands, predictors, model.facts, tool)
            types = read_types(stands, tool)
            put_grades(stands, model, columns, types, tool, compared, everywhere=tool.planting)
        write_table(stands, tool.output, outputs, predicted_legends(stands))
        found["layer"] = prediction_findings(stands, model)
    if tool.raster:
        with stage(share, 1.0, "Mapping site grades cell by cell"):
            bands = map_grades(model, tool, compared, stands, outputs.draft(tool.raster))
        found["raster"] = raster_findings(model, bands)
    return Findings.merged(*found.values())
