"""Joins climate, terrain and other rasters to stands."""

from __future__ import annotations

from ..environment.join import join_environment
from ..files.staging import Outputs
from ..files.table import Table
from ..language import tr
from ..partitions.steps import Layer, Outcome, run_steps
from ..report.blocks import Findings, Section
from ..report.layers import status_grid
from ..tools.environment import JoinEnvironment


def run(tool: JoinEnvironment, outputs: Outputs) -> Findings:
    return run_steps(_steps, tool, None, outputs).findings


def _steps(stands: Table, tool: JoinEnvironment, _: None) -> Outcome[None]:
    found = join_environment(stands, tool).findings
    findings = Findings(
        {**found.summary, "status": stands.status_counts()},
        lambda: [*found.sections(), Section(tr("Status"), [status_grid(stands)])],
    )
    return Outcome([Layer(stands, tool.output)], findings, None)
