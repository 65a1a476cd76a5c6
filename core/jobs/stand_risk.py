"""Applies a saved mortality model to stands and writes the risk layer."""

from __future__ import annotations

from ..feedback import stage
from ..files.models import load_model
from ..files.reading import read_table
from ..files.staging import Outputs
from ..files.table import Table
from ..learning.inputs import join_predictors
from ..mortality.model import MortalityModel
from ..mortality.risk_report import risk_legends
from ..mortality.stand_risk import assess_risk
from ..mortality.stand_trees import StandFacts
from ..mortality.tree_table import TreeTable
from ..partitions.steps import Layer, Outcome, run_steps
from ..report.blocks import Findings
from ..tools.mortality import StandRisk


def run(tool: StandRisk, outputs: Outputs) -> Findings:
    model = load_model(tool.model, MortalityModel)
    return run_steps(_steps, tool, model, outputs, unstreamed=["trees"]).findings


def _steps(stands: Table, tool: StandRisk, model: MortalityModel) -> Outcome[MortalityModel]:
    listed = None
    if tool.trees:
        trees = read_table(tool.trees, tool.encoding)
        listed = TreeTable(trees, tool, model.fields, all_live_trees=True)
    with stage(0.0, 0.2):
        join_predictors(stands, tool, [predictor.name for predictor in model.hazard.needed])
    with stage(0.2, 1.0):
        findings = assess_risk(StandFacts(stands, tool), model, tool, listed)
    return Outcome([Layer(stands, tool.output, risk_legends(tool))], findings, model)
